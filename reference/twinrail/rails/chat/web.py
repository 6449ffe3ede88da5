"""HTTP for the chat services: limited in time and size, never redirected, and with no token in any error."""

from __future__ import annotations

import http.client
import json
import re
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence

from twinrail import __version__
from twinrail.protocol.record import Record
from twinrail.rails.defusing import describe_fault, quoted
from twinrail.rails.rail import Deadline, RailDown, Throttled
from twinrail.system.json_input import number_at, parse_reply, text_at

MAX_REPLY_BYTES = 16 << 20
DEFAULT_PAUSE_S = 5.0
MAX_PAUSE_S = 3600.0
_NTFY_DAILY_QUOTA = 42908  # It comes with status 429, but no pause ends it.

_ADVICE = {
    401: "check the token in the rail's URL",
    403: "check that the account may read and post there",
    404: "check the rail's URL",
}


class HttpReply(Record):
    status: int
    body: bytes
    json: object
    """None when the body is not one JSON value."""


class ChatApi:
    """One service's base address and credentials. `secrets` are struck from whatever an error quotes."""

    def __init__(self, base: str, headers: Mapping[str, str], secrets: Sequence[str]) -> None:
        address = urllib.parse.urlsplit(base)
        self._base = base
        self._host = address.netloc
        self._headers = {"User-Agent": f"twinrail/{__version__}", **headers}
        self._secrets = [form for secret in secrets for form in (secret, urllib.parse.quote(secret, safe=""))]
        # With no redirect or error handler, every status comes back as a reply and credentials go nowhere else.
        self._opener = urllib.request.OpenerDirector()
        if not re.fullmatch(r"localhost|127\.[0-9.]+|::1", address.hostname or ""):
            self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        if address.scheme == "https":
            self._opener.add_handler(urllib.request.HTTPSHandler())

    def call(
        self,
        method: str,
        path: str,
        deadline: Deadline,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | bytes | None = None,
        first_bytes: int | None = None,
    ) -> HttpReply:
        """The reply, whatever its status, except that 429 raises. With `first_bytes`, a longer one is cut there."""
        url = self._base + path + ("?" + urllib.parse.urlencode(query) if query else "")
        headers = dict(self._headers)
        if isinstance(body, Mapping):
            body = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
            headers["Content-Type"] = "application/json; charset=utf-8"
        try:
            request = urllib.request.Request(url, body, headers, method=method)
            with self._opener.open(request, timeout=deadline.left_s()) as response:
                data = _read(response, first_bytes or MAX_REPLY_BYTES + 1, deadline)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            raise RailDown(f"no answer from {self._host} ({describe_fault(cause)})") from None
        if len(data) > MAX_REPLY_BYTES:
            raise RailDown(f"{self._host} sent a reply of over {MAX_REPLY_BYTES >> 20} MiB; check the rail's URL")
        reply = HttpReply(response.status, data, parse_reply(data))
        if reply.status == 429:
            if number_at(reply.json, "code") == _NTFY_DAILY_QUOTA:
                raise self.refusal(reply, "wait for the next day, or use an account or a server with a higher quota")
            pause_s = _pause_s(reply.json, response.headers.get("Retry-After", ""))
            raise Throttled(f"{self._host} asked for a pause of {pause_s:.3g} s", pause_s)
        return reply

    def refusal(self, reply: HttpReply, advice: str = "") -> RailDown:
        """The error for a reply that is not what was asked for."""
        said = next(filter(None, (text_at(reply.json, key) for key in ("error", "description", "message"))), "")
        if 300 <= reply.status < 400:
            advice = "redirects are not followed, so put the final address in the rail's URL"
        elif reply.status == 200 and not said:
            said, advice = "not what this service sends", "check the rail's URL"
        advice = advice or _ADVICE.get(reply.status, "")
        cause = f"{self._host} answered {reply.status}" + (f" ({quoted(said, self._secrets)})" if said else "")
        return RailDown(f"{cause}; {advice}" if advice else cause)


def _read(response: http.client.HTTPResponse, limit_bytes: int, deadline: Deadline) -> bytes:
    data = bytearray()
    while len(data) < limit_bytes:
        chunk = response.read1(min(1 << 16, limit_bytes - len(data)))
        if not chunk:
            if response.length:
                raise http.client.IncompleteRead(b"")
            break
        data += chunk
        deadline.left_s()
    return bytes(data)


def _pause_s(body: object, header: str) -> float:
    asked_s = (
        number_at(body, "retry_after_ms") / 1000  # Matrix
        or number_at(body, "parameters", "retry_after")  # Telegram
        or number_at(body, "retry_after")  # Discord
        or (float(header) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header) else 0)
    )
    return min(asked_s, MAX_PAUSE_S) if asked_s > 0 else DEFAULT_PAUSE_S
