"""The two families of MCP: legacy revisions agree on a version once, modern ones name it in every request."""

from __future__ import annotations

from twinrail.mcp.rpc import INVALID_PARAMS, UNSUPPORTED_VERSION, Fault, Request
from twinrail.protocol.text import one_line

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = ("2026-07-28",)
META = "io.modelcontextprotocol/"


def named_version(request: Request) -> object:
    meta = request.params.get("_meta")
    return meta.get(f"{META}protocolVersion") if isinstance(meta, dict) else None


def is_modern(request: Request) -> bool:
    """Raises `Fault` for a revision that is not spoken here."""
    version = named_version(request)
    if version is None or version in LEGACY or request.method == "initialize":
        return request.method == "server/discover"
    if not isinstance(version, str):
        raise Fault(INVALID_PARAMS, "the protocol version is a string")
    if version not in MODERN:
        raise unsupported(version)
    return True


def unsupported(version: str) -> Fault:
    data = {"supported": [*MODERN, *reversed(LEGACY)], "requested": one_line(version, 40)}
    return Fault(UNSUPPORTED_VERSION, "this protocol version is not supported", data=data)


def agreed(offer: object) -> str:
    """The answer to `initialize`. A modern version there would break the client."""
    return str(offer) if offer in LEGACY else LEGACY[-1]
