"""Rail URLs, in the style of Apprise. A URL holds a token, so no error repeats any part of one."""

from __future__ import annotations

import os
import re

from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record
from twinrail.rails.rail import Rail

_HOST = r"(?P<host>[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
_LOGIN = r"(?:(?P<login>[^/]+)@)?"
_TOPIC = r"(?P<place>[A-Za-z0-9_-]{1,64})"
_BOT_INSTEAD = "a webhook cannot read, so make a bot as docs/RAILS.md says, or post to the webhook from a command"


class _Service(Record):
    name: str
    form: str
    pattern: str
    options: tuple[str, ...] = ()
    api: str = ""


_MATRIX = _Service(
    "matrix",
    "matrixs://ACCESS_TOKEN@HOST[:PORT]/!ROOM_ID or /#ALIAS:SERVER (a token, not a password; matrix:// for plain HTTP)",
    rf"(?P<login>[^/:]+)@{_HOST}/(?P<place>(?:[!#]|%2[13])[^/]+)",
)
_NTFY = _Service(
    "ntfy",
    "ntfys://[USER:PASSWORD@|TOKEN@]HOST[:PORT]/TOPIC (ntfy:// for plain HTTP), or ntfy://TOPIC for ntfy.sh",
    # "ntfy://localhost" lacks its topic; it does not ask for a public one.
    rf"(?:{_LOGIN}{_HOST}/|(?!(?i:localhost)$)){_TOPIC}",
    api="https://ntfy.sh",
)
_TELEGRAM = _Service(
    "telegram",
    "tgram://BOT_TOKEN/CHAT_ID, where CHAT_ID is a number",
    r"(?:bot)?(?P<login>[0-9]+(?::|%3[Aa])[A-Za-z0-9_-]+)/(?P<place>-?[0-9]{1,19})",
    ("api",),
    "https://api.telegram.org",
)
_SLACK = _Service(
    "slack",
    f"slack://xoxb-BOT_TOKEN/CHANNEL_ID, with an id such as C0123456789, not a name ({_BOT_INSTEAD})",
    r"(?P<login>xox[A-Za-z0-9_.-]+)/(?P<place>[CGD][A-Z0-9]+)",
    ("api",),
    "https://slack.com/api",
)
_DISCORD = _Service(
    "discord",
    f"discord://BOT_TOKEN/CHANNEL_ID, where CHANNEL_ID is a number ({_BOT_INSTEAD})",
    r"(?P<login>[A-Za-z0-9_.-]+)/(?P<place>[0-9]{1,20})",
    ("api",),
    "https://discord.com/api/v10",
)
_NATS = _Service(
    "nats",
    "nats://[TOKEN@|USER:PASSWORD@]HOST[:PORT][/STREAM], or nats+tls://...[?ca=FILE]",
    rf"{_LOGIN}{_HOST}(?:/{_TOPIC})?",
    ("ca",),
)
_SCHEMES = {
    "matrix": _MATRIX,
    "matrixs": _MATRIX,
    "ntfy": _NTFY,
    "ntfys": _NTFY,
    "tgram": _TELEGRAM,
    "slack": _SLACK,
    "discord": _DISCORD,
    "nats": _NATS,
    "nats+tls": _NATS,
}


class _Address(Record):
    scheme: str
    user: str
    secret: str
    """The user's password, or a token when there is no user."""
    host: str
    port: str
    place: str
    option: str
    """The value of the one option that the service has."""

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def open_rail(url: str, *, name: str | None = None, two_way: bool = True) -> Rail:
    """The rail that `url` names. Nothing is contacted before its first push or pull."""
    address = _parse(url)
    service = _SCHEMES[address.scheme]
    name = name or service.name
    tls = address.scheme in ("matrixs", "ntfys", "nats+tls")
    api = f"{'https' if tls else 'http'}://{address.server}" if address.host else address.option or service.api
    if service is _MATRIX:
        from twinrail.rails.chat.matrix import MatrixRail

        return MatrixRail(name, two_way, api, address.secret, address.place)
    if service is _NTFY:
        from twinrail.rails.chat.ntfy import NtfyRail

        return NtfyRail(name, two_way, api, address.user, address.secret, address.place)
    if service is _TELEGRAM:
        from twinrail.rails.chat.telegram import TelegramRail

        return TelegramRail(name, two_way, api, address.secret, int(address.place))
    if service is _SLACK:
        from twinrail.rails.chat.slack import SlackRail

        return SlackRail(name, two_way, api, address.secret, address.place)
    if service is _DISCORD:
        from twinrail.rails.chat.discord import DiscordRail

        return DiscordRail(name, two_way, api, address.secret, address.place)
    if not two_way:
        raise BadInput("people do not read NATS, so it cannot carry alerts; give a chat's URL")
    from twinrail.rails.nats.rail import NatsRail
    from twinrail.rails.nats.wire import Server

    host, port = address.host.strip("[]"), int(address.port or 4222)
    server = Server(host, port, address.user, address.secret, tls or bool(address.option), address.option)
    return NatsRail(name, server, address.place or "twinrail")


def masked(url: str) -> str:
    """`url` as it may be shown. Of one that cannot be parsed, any part may be the secret."""
    try:
        address = _parse(url)
    except BadInput:
        scheme = url.strip().partition("://")[0].lower()
        return f"{scheme}://***" if scheme in _SCHEMES else "***"
    service = _SCHEMES[address.scheme]
    login = f"{address.user}:***" if address.user else "***" if address.secret else ""
    # Whoever knows an open topic's name can read and write it.
    place = address.place[: len(address.place) // 4] + "***" if service is _NTFY and not login else address.place
    path = "/".join(filter(None, ("@".join(filter(None, (login, address.server))), place)))
    return f"{address.scheme}://{path}" + (f"?{service.options[0]}={address.option}" if address.option else "")


def _parse(url: str) -> _Address:
    scheme, _, rest = url.strip().lstrip("\ufeff").partition("://")
    scheme = scheme.lower()
    service = _SCHEMES.get(scheme)
    if service is None:
        if scheme in ("http", "https") and re.search(r"hooks\.slack\.com/|/api/webhooks/", rest):
            raise BadInput(f"that is a webhook's URL: {_BOT_INSTEAD}")
        raise BadInput(f"that is not a rail URL; it should start with one of {', '.join(s + '://' for s in _SCHEMES)}")
    path, _, query = rest.partition("?")
    found = re.fullmatch(service.pattern, path.rstrip("/"))
    parts = found.groupdict("") if found else {}
    user, colon, secret = parts.get("login", "").partition(":")
    if not colon or service is _TELEGRAM:
        user, secret = "", parts.get("login", "")
    host, port, place = parts.get("host", ""), parts.get("port", ""), _decoded(parts.get("place", ""))
    user, secret = _decoded(user), _decoded(secret)
    # A token goes into a header as it is. A password is encoded first, so it may hold anything.
    token_fits = user or service is _NATS or re.fullmatch(r"[!-~]*", secret)
    if not (found and token_fits and (user + secret + place).isprintable() and _is_server(host, port)):
        raise BadInput(f"that {service.name} URL should look like {service.form}; percent-encode / ? % in a secret")
    return _Address(scheme, user, secret, host, port, place, _option(service, query))


def _option(service: _Service, query: str) -> str:
    if not query:
        return ""
    key, _, value = query.partition("=")
    if key not in service.options or "&" in value:
        allowed = f"only ?{service.options[0]}=" if service.options else "nothing"
        raise BadInput(f"a {service.name} URL takes {allowed} after its path; it should look like {service.form}")
    value = _decoded(value)
    if key == "ca":
        value = os.path.expanduser(value) if value.isprintable() else value
        if not (os.path.isabs(value) and value.isprintable()):
            raise BadInput("?ca= needs the full path of a certificate file, since commands run from any folder")
        return value
    base = re.fullmatch(rf"https?://{_HOST}(?:/[A-Za-z0-9_./~-]*)?", value)
    if not base or not _is_server(base["host"], base["port"]):
        raise BadInput("?api= should look like https://HOST[:PORT][/PATH]")
    return value.rstrip("/")


def _is_server(host: str, port: str) -> bool:
    if host.startswith("["):
        import ipaddress

        try:
            ipaddress.IPv6Address(host[1:-1])
        except ValueError:
            return False
    return 0 < int(port or 1) < 65536


def _decoded(text: str) -> str:
    """Undo percent-encoding, without the cost of importing urllib."""
    return re.sub(
        r"(?:%[0-9A-Fa-f]{2})+", lambda run: bytes.fromhex(run[0].replace("%", "")).decode("utf-8", "replace"), text
    )
