"""SHA-256 without the wait for OpenSSL, whose loading takes a command longer than hashing a thousand events."""

from __future__ import annotations

__all__ = ["prepare_for_bulk", "sha256"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hashlib import sha256
else:
    try:
        from _sha256 import sha256
    except ImportError:
        try:
            from _sha2 import sha256  # Python 3.12 and later
        except ImportError:
            pass


def prepare_for_bulk() -> None:
    """From now on `digest.sha256` is OpenSSL's, which gives the same hashes several times as fast."""
    global sha256
    from hashlib import sha256
