"""The rails that a machine can have, and those that this one has.

`_SERVICES` leads from a URL's scheme to its rail, whose code is imported only when it is opened. URLs are in the style
of Apprise. One holds a token, so no error repeats any part of it.
"""

from __future__ import annotations

import os
import re

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record
from twinrail.rails.rail import ALERT, CHAT, Address, Rail
from twinrail.system.local_state import DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ssl import SSLContext
    from typing import Any

    from twinrail.fleet.syncthing.api import SyncthingApi

_HOST = r"(?P<host>[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
_LOGIN = r"(?:(?P<login>[^/]+)@)?"
_TOPIC = r"(?P<place>[A-Za-z0-9_-]{1,64})"
_BOT_INSTEAD = (
    "a webhook cannot read, so make a bot as docs/how-to/add-a-rail.md says, or post to the webhook from a command"
)


class _Service(Record):
    name: str
    scheme: str
    rail: str
    """Its class, within this package. That takes a name, whether it is two-way, and an `Address`."""
    form: str
    pattern: str
    tls_scheme: str = ""
    option: str = ""
    api: str = ""
    """For a URL that names no server."""


_SERVICES = (
    _Service(
        "matrix",
        "matrix",
        "chat.matrix.MatrixRail",
        "matrixs://ACCESS_TOKEN@HOST[:PORT]/!ROOM_ID or /#ALIAS:SERVER "
        "(a token, not a password; matrix:// for plain HTTP)",
        rf"(?P<login>[^/:]+)@{_HOST}/(?P<place>(?:[!#]|%2[13])[^/]+)",
        tls_scheme="matrixs",
    ),
    _Service(
        "ntfy",
        "ntfy",
        "chat.ntfy.NtfyRail",
        "ntfys://[USER:PASSWORD@|TOKEN@]HOST[:PORT]/TOPIC (ntfy:// for plain HTTP), or ntfy://TOPIC for ntfy.sh",
        # "ntfy://localhost" lacks its topic; it does not ask for a public one.
        rf"(?:{_LOGIN}{_HOST}/|(?!(?i:localhost)$)){_TOPIC}",
        tls_scheme="ntfys",
        api="https://ntfy.sh",
    ),
    _Service(
        "telegram",
        "tgram",
        "chat.telegram.TelegramRail",
        "tgram://BOT_TOKEN/CHAT_ID, where CHAT_ID is a number",
        r"(?:bot)?(?P<token>[0-9]+(?::|%3[Aa])[A-Za-z0-9_-]+)/(?P<place>-?[0-9]{1,19})",
        option="api",
        api="https://api.telegram.org",
    ),
    _Service(
        "slack",
        "slack",
        "chat.slack.SlackRail",
        f"slack://xoxb-BOT_TOKEN/CHANNEL_ID, with an id such as C0123456789, not a name ({_BOT_INSTEAD})",
        r"(?P<token>xox[A-Za-z0-9_.-]+)/(?P<place>[CGD][A-Z0-9]+)",
        option="api",
        api="https://slack.com/api",
    ),
    _Service(
        "discord",
        "discord",
        "chat.discord.DiscordRail",
        f"discord://BOT_TOKEN/CHANNEL_ID, where CHANNEL_ID is a number ({_BOT_INSTEAD})",
        r"(?P<token>[A-Za-z0-9_.-]+)/(?P<place>[0-9]{1,20})",
        option="api",
        api="https://discord.com/api/v10",
    ),
    _Service(
        "nats",
        "nats",
        "nats.rail.NatsRail",
        "nats://[TOKEN@|USER:PASSWORD@]HOST[:PORT][/STREAM], or nats+tls://...[?ca=FILE]",
        rf"{_LOGIN}{_HOST}(?:/{_TOPIC})?",
        tls_scheme="nats+tls",
        option="ca",
    ),
    _Service(
        "git",
        "git+ssh",
        "git.rail.GitRail",
        "git+ssh://[USER@]HOST[:PORT]/PATH, with a slash after the host and no password",
        rf"(?:(?P<account>[A-Za-z0-9_][A-Za-z0-9_.-]*)@)?{_HOST}/(?P<place>.+)",
    ),
    _Service(
        "git",
        "git+http",
        "git.rail.GitRail",
        "git+https://[USER:PASSWORD@]HOST[:PORT]/PATH (git+http:// for plain HTTP)",
        rf"{_LOGIN}{_HOST}/(?P<place>[^@]+)",
        tls_scheme="git+https",
    ),
    _Service("git", "git+file", "git.rail.GitRail", "git+file:///FULL/PATH", r"(?P<place>/.+)"),
)
_SCHEMES = {scheme: each for each in _SERVICES for scheme in (each.scheme, each.tls_scheme) if scheme}


class SavedRail(Record):
    url: str
    alerts: bool
    """It is a human-alert channel."""


class SavedRails(Record):
    rails: dict[str, SavedRail]
    """By name."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> SavedRails:
        entries = stored["rails"].items() if stored else ()
        return cls({name: SavedRail(expect(each["url"], str), bool(each["alerts"])) for name, each in entries})


def saved_rails(state: State) -> DurableFile[SavedRails]:
    return DurableFile(state, "rails", SavedRails.parse, "add the rails again with `twinrail rail add`")


def open_all(settings: Settings, state: State) -> tuple[list[Rail], list[Rail]]:
    """The rails between machines, and those to the human: the commands in the settings, and the saved URLs."""
    if settings.rail2_read_cmd and not settings.rail2_cmd:
        raise BadInput("BUS_RAIL2_READ_CMD is set without BUS_RAIL2_CMD; set both, or neither")
    rails = [_open_command(CHAT, settings.rail2_cmd, settings.rail2_read_cmd)] if settings.rail2_cmd else []
    alerts = [_open_command(ALERT, settings.alert_cmd, "")] if settings.alert_cmd else []
    for name, saved in saved_rails(state).read().rails.items():
        (alerts if saved.alerts else rails).append(open_rail(saved.url, name=name, two_way=not saved.alerts))
    return rails, alerts


def open_rail(url: str, *, name: str | None = None, two_way: bool = True) -> Rail:
    """The rail that `url` names. Nothing is contacted before its first push or pull."""
    address = _parse(url)
    service = _SCHEMES[address.scheme]
    module, _, kind = service.rail.rpartition(".")
    loaded = __import__(f"twinrail.rails.{module}", fromlist=[kind])  # importlib would add a millisecond.
    rail: Rail = getattr(loaded, kind)(name or service.name, two_way, address)
    return rail


def open_syncthing(address: str, key: str, timeout_s: float) -> SyncthingApi:
    """The API of the Syncthing that carries the folder rail. Raises `BadInput`."""
    if address.lower().startswith("https:"):
        from twinrail.fleet.syncthing.tls import TlsApi

        return TlsApi(address, key, timeout_s)
    from twinrail.fleet.syncthing.api import SyncthingApi

    return SyncthingApi(address, key, timeout_s)


def _open_command(name: str, post_command: str, read_command: str) -> Rail:
    from twinrail.rails.chat.command import CommandRail

    return CommandRail(name, post_command, read_command)


def _tls_context(ca_file: str) -> SSLContext:
    import ssl

    return ssl.create_default_context(cafile=ca_file or None)


def masked(url: str) -> str:
    """`url` as it may be shown. Of one that cannot be parsed, any part may be the secret."""
    try:
        address = _parse(url)
    except BadInput:
        scheme = url.strip().partition("://")[0].lower()
        return f"{scheme}://***" if scheme in _SCHEMES else "***"
    service = _SCHEMES[address.scheme]
    login = f"{address.user}:***" if address.user else "***" if address.secret else ""
    if service.name == "git":  # Over HTTP, hosting services also take a token in place of the user's name.
        login = address.user if address.scheme == "git+ssh" else login and "***"
    # Whoever knows an open topic's name can read and write it.
    place = address.place[: len(address.place) // 4] + "***" if service.name == "ntfy" and not login else address.place
    path = "/".join(filter(None, ("@".join(filter(None, (login, address.server))), place)))
    return f"{address.scheme}://{path}" + (f"?{service.option}={address.option}" if address.option else "")


def _parse(url: str) -> Address:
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
    if not colon:
        user, secret = "", user or parts.get("token", "")
    host, port, place = parts.get("host", ""), parts.get("port", ""), _decoded(parts.get("place", ""))
    user, secret = _decoded(user) or parts.get("account", ""), _decoded(secret)
    # A token goes into a header as it is. A password is encoded first, so it may hold anything.
    token_fits = user or service.name == "nats" or re.fullmatch(r"[!-~]*", secret)
    if not (found and token_fits and (user + secret + place).isprintable() and _is_server(host, port)):
        raise BadInput(f"that {service.name} URL should look like {service.form}; percent-encode / ? % in a secret")
    option, tls = _option(service, query), scheme == service.tls_scheme
    return Address(scheme, user, secret, host, port, place, option, tls, service.api, _tls_context)


def _option(service: _Service, query: str) -> str:
    if not query:
        return ""
    key, _, value = query.partition("=")
    if not key or key != service.option or "&" in value:
        allowed = f"only ?{service.option}=" if service.option else "nothing"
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
