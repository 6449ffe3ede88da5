"""A real NATS server with JetStream: `with nats_server() as server: server.url()`, and `server.restart()`."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import uuid

from support.servers import ServerProcess, find_program, free_port
from twinrail.rails.nats.wire import Connection, NatsRequest, Server
from twinrail.rails.rail import Deadline


@contextlib.contextmanager
def nats_server(tls=False, jetstream=True, **settings):
    """`settings` go in the server's configuration, as in `authorization={"token": "t"}` or `max_payload=4096`."""
    program = find_program("nats-server")
    with tempfile.TemporaryDirectory() as folder, Nats(program, folder, tls, jetstream, settings) as server:
        yield server


class Nats(ServerProcess):
    def __init__(self, program, folder, tls, jetstream, settings):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.store = os.path.join(folder, "store")
        config = {"listen": self.address, **settings}
        if jetstream:
            config["jetstream"] = {"store_dir": self.store}
        if tls:
            self.ca_file, key_file = self_signed(folder)
            config["tls"] = {"cert_file": self.ca_file, "key_file": key_file}
        path = os.path.join(folder, "nats.conf")
        with open(path, "w") as file:
            json.dump(config, file, indent=1)
        super().__init__([program, "-c", path], os.path.join(folder, "log"), self._greets)

    def _greets(self):
        with socket.create_connection(("127.0.0.1", self.port), 5) as link:
            return link.recv(4) == b"INFO"

    def restart(self, kill=False):
        self.stop(kill)
        self.start()

    def url(self, stream="twinrail"):
        return f"nats://{self.address}/{stream}"

    def ask(self, subject, body=None):
        """One request to a server that needs no login, such as `$JS.API.STREAM.INFO.twinrail`."""
        payload = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        with contextlib.closing(Connection(Server("127.0.0.1", self.port, tls_context=None), Deadline(10))) as link:
            return json.loads(link.ask([NatsRequest(subject, payload)], Deadline(10))[0].payload)

    def room(self):
        return Stream(self)


class Stream:
    def __init__(self, server):
        self.server = server
        self.name = uuid.uuid4().hex[:10]

    def url(self, machine):
        return self.server.url(self.name)


def self_signed(folder):
    """The paths of a new certificate for 127.0.0.1, and of its key."""
    certificate, key = os.path.join(folder, "certificate.pem"), os.path.join(folder, "key.pem")
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=twinrail test"]
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([find_program("openssl"), "req", *options, *files], check=True, capture_output=True, timeout=60)
    return certificate, key
