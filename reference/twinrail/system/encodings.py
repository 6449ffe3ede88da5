"""Text files as people really save them."""

from __future__ import annotations


def wide_encoding(start: bytes) -> str | None:
    """The codec of a UTF-16 file, told from its first bytes, with or without a byte order mark."""
    if start[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "utf-16"
    if len(start) >= 4 and start[0] and start[2] and not start[1] and not start[3]:
        return "utf-16-le"
    if len(start) >= 4 and start[1] and start[3] and not start[0] and not start[2]:
        return "utf-16-be"
    return None


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, else Windows' ANSI. Line endings become `\\n`."""
    wide = wide_encoding(data)
    try:
        text = data.decode(wide, "replace") if wide else data.decode()
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
