"""A real Matrix server.

with synapse() as server:
    room = server.room()
    room.url("HUB")        # a rail URL, with an account of its own
    room.say("ok 1a2b")    # as the person, room.person
"""

import base64
import contextlib
import json
import os
import tempfile
import uuid
from urllib.parse import quote

from support.servers import ServerProcess, find_program, free_port, http

_NO_LIMIT = {"per_second": 10_000, "burst_count": 10_000}
_MEGOLM = {"algorithm": "m.megolm.v1.aes-sha2"}


@contextlib.contextmanager
def synapse(message_limit=_NO_LIMIT):
    program = find_program("synapse_homeserver")
    with tempfile.TemporaryDirectory() as folder, Synapse(program, folder, message_limit) as server:
        yield server


class Synapse(ServerProcess):
    def __init__(self, program, folder, message_limit):
        self.port = free_port()
        self.base = f"http://127.0.0.1:{self.port}"
        self.password = uuid.uuid4().hex
        self._tokens = {}
        listener = {"port": self.port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        config = {
            "server_name": "localhost",
            "report_stats": False,
            "listeners": [{**listener, "resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": os.path.join(folder, "synapse.db")}},
            "media_store_path": os.path.join(folder, "media"),
            "signing_key": "ed25519 a_test " + base64.b64encode(os.urandom(32)).decode().rstrip("="),
            "macaroon_secret_key": uuid.uuid4().hex,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "refreshable_access_token_lifetime": 1,
            "rc_message": message_limit,
            "rc_registration": _NO_LIMIT,
            "rc_room_creation": _NO_LIMIT,
            "rc_joins": {"local": _NO_LIMIT},
            "rc_joins_per_room": _NO_LIMIT,
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _NO_LIMIT),
        }
        path = os.path.join(folder, "homeserver.yaml")
        with open(path, "w") as file:
            json.dump(config, file)
        super().__init__([program, "-c", path], os.path.join(folder, "log"), lambda: http("GET", self.base + "/health"))

    def token(self, name):
        """The access token of an account, which is made on first use."""
        name = name.lower()
        if name not in self._tokens:
            body = {"username": name, "password": self.password, "auth": {"type": "m.login.dummy"}}
            self._tokens[name] = self.call(None, "POST", "/register", body)["access_token"]
        return self._tokens[name]

    def expired_token(self, name):
        """One that comes with a refresh token lasts a millisecond here."""
        self.token(name)
        user = {"type": "m.id.user", "user": name.lower()}
        body = {"type": "m.login.password", "identifier": user, "password": self.password, "refresh_token": True}
        return self.call(None, "POST", "/login", body)["access_token"]

    def call(self, name, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token(name)}"} if name else {}
        return json.loads(http(method, f"{self.base}/_matrix/client/v3{path}", body, headers))

    def room(self):
        return Room(self)


class Room:
    """A private room that the person made."""

    person = "@person:localhost"

    def __init__(self, server):
        self.server = server
        name = uuid.uuid4().hex[:10]
        self.alias = f"#{name}:localhost"
        self.id = server.call("person", "POST", "/createRoom", {"room_alias_name": name})["room_id"]
        self._path = f"/rooms/{quote(self.id, safe='')}"
        self._invited = {"person"}

    def url(self, machine, by_alias=False):
        """The machine's account is invited, and left for the rail to join."""
        token = self.server.token(machine)
        if machine.lower() not in self._invited:
            self.server.call("person", "POST", f"{self._path}/invite", {"user_id": f"@{machine.lower()}:localhost"})
            self._invited.add(machine.lower())
        return f"matrix://{token}@127.0.0.1:{self.server.port}/{self.alias if by_alias else self.id}"

    def say(self, text, name="person", **content):
        """Post as the person, or as @NAME:localhost. Returns the event's id."""
        if name.lower() not in self._invited:
            self.url(name)
            self.server.call(name, "POST", f"{self._path}/join", {})
        path = f"{self._path}/send/m.room.message/{uuid.uuid4().hex}"
        return self.server.call(name, "PUT", path, {"msgtype": "m.text", "body": text, **content})["event_id"]

    def encrypt(self):
        self.server.call("person", "PUT", f"{self._path}/state/m.room.encryption", _MEGOLM)

    def say_encrypted(self):
        path = f"{self._path}/send/m.room.encrypted/{uuid.uuid4().hex}"
        self.server.call("person", "PUT", path, {**_MEGOLM, "ciphertext": "AwgAEn", "session_id": "s"})

    def events(self):
        return self.server.call("person", "GET", f"{self._path}/messages?dir=b&limit=1000")["chunk"][::-1]

    def texts(self):
        """What people see, oldest first."""
        return [event["content"]["body"] for event in self.events() if event["type"] == "m.room.message"]
