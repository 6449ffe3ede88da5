"""JSON-RPC 2.0 as MCP uses it: bytes to requests, replies to bytes, and a request's way back to its client."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Union

from twinrail.protocol.codec import STRICT_JSON

MAX_MESSAGE_BYTES = 2 * 1024 * 1024  # The longest text that an event holds, with every character escaped.
MAX_BATCH = 64

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

Id = Union[str, int]
Json = dict[str, Any]


class RpcError(Exception):
    """What is answered with a JSON-RPC error."""

    def __init__(self, code: int, message: str, *, id: Id | None = None, data: object = None) -> None:
        super().__init__(message)
        self.code, self.id, self.data = code, id, data

    def reply(self, id: Id | None = None) -> Json:
        error = {"code": self.code, "message": str(self), **({} if self.data is None else {"data": self.data})}
        return {"jsonrpc": "2.0", "id": self.id if id is None else id, "error": error}


@dataclass(frozen=True)
class Request:
    id: Id | None
    """None for a notification, which is never answered."""
    method: str
    params: Mapping[str, Any]

    @property
    def cancels(self) -> Id | None:
        target = self.params.get("requestId") if self.method == "notifications/cancelled" else None
        return target if _is_id(target) else None


Batch = list[Union[Request, RpcError]]


def parse(data: bytes) -> Request | Batch | None:
    """None for what needs no answer, such as a response. Raises `RpcError`."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise too_large()
    try:
        value = STRICT_JSON.decode(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        raise RpcError(PARSE_ERROR, "this is not UTF-8 JSON; send one JSON-RPC message") from None
    if isinstance(value, list):
        if not 0 < len(value) <= MAX_BATCH:
            raise RpcError(INVALID_REQUEST, f"a batch holds 1 to {MAX_BATCH} messages")
        return [each for each in map(_request, value) if each]
    found = _request(value)
    if isinstance(found, RpcError):
        raise found
    return found


def too_large() -> RpcError:
    return RpcError(INVALID_REQUEST, f"a message holds at most {MAX_MESSAGE_BYTES >> 20} MiB; hand over a file instead")


def encode(reply: Json | list[Json]) -> bytes:
    """ASCII on one line, so that no reader's idea of a line break can split it."""
    return json.dumps(reply, separators=(",", ":")).encode()


def _request(value: object) -> Request | RpcError | None:
    if not isinstance(value, dict):
        return RpcError(INVALID_REQUEST, "a message is a JSON object")
    if "method" not in value and ("result" in value or "error" in value):
        return None
    id, method, params = value.get("id"), value.get("method"), value.get("params")
    if "id" in value and not _is_id(id):
        return RpcError(INVALID_REQUEST, "an id is a string or a whole number")
    if value.get("jsonrpc") != "2.0" or not isinstance(method, str):
        return RpcError(INVALID_REQUEST, 'a message needs "jsonrpc": "2.0" and a method', id=id)
    if params is not None and not isinstance(params, dict):
        return None if id is None else RpcError(INVALID_PARAMS, "params is an object", id=id)
    return Request(id, method, params or {})


def _is_id(value: object) -> bool:
    return type(value) in (str, int)


class Abandoned(Exception):
    """The reply was not written out: the call was cancelled, or the client has left."""


class Exchange:
    """A transport fills in `_write`, and may add to `abandoned` and `waiting`."""

    batched = False

    def __init__(self) -> None:
        self.cancelled = False
        self.answered = False

    def abandoned(self) -> bool:
        return self.cancelled

    def waiting(self) -> bool:
        """A call that blocks asks this again and again; true tells it to give up."""
        return self.abandoned()

    def send(self, reply: Json | list[Json]) -> None:
        """Returns only once the system has taken the whole reply. Raises `Abandoned`."""
        self.answered = True
        try:
            self._write(reply)
        except OSError:
            raise Abandoned from None

    def _write(self, reply: Json | list[Json]) -> None:
        """Raises `Abandoned` if the call is abandoned at the last moment before writing."""
        raise NotImplementedError


class BatchPart(Exchange):
    """Keeps its reply until the batch is complete."""

    batched = True

    def __init__(self, replies: list[Json]) -> None:
        super().__init__()
        self._replies = replies

    def _write(self, reply: Json | list[Json]) -> None:
        self._replies += reply if isinstance(reply, list) else [reply]
