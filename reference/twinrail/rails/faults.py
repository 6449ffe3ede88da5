"""Wording a network fault or a server's complaint so that it is safe to print and to post on other rails."""

from __future__ import annotations

import socket
from collections.abc import Iterable

from twinrail.rails.chat import defusing


def describe(error: object) -> str:
    """The cause in the system's own words. An exception's full text may repeat the address, and so a token."""
    if isinstance(error, (TimeoutError, socket.timeout)):
        return "timed out"
    certificate = getattr(error, "verify_message", None)
    if certificate:
        return f"its certificate is not trusted: {certificate}"
    return str(getattr(error, "strerror", None) or type(error).__name__)


def quoted(said: str, secrets: Iterable[str]) -> str:
    said = defusing.one_line(said)
    for secret in filter(None, secrets):
        said = said.replace(secret, "***")
    return said[:200]
