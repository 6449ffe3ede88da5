"""A real ntfy server: `with ntfy_server() as server: server.room().url("HUB")`."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import uuid

from support.servers import ServerProcess, find_program, free_port, http


@contextlib.contextmanager
def ntfy_server(request_burst=1_000_000, private=False, daily_messages=None):
    """A limit of None is ntfy's own. A private server admits only the accounts that `add_user` makes."""
    program = find_program("ntfy")
    limits = {"visitor-request-limit-burst": request_burst, "visitor-message-daily-limit": daily_messages}
    with tempfile.TemporaryDirectory() as folder, Ntfy(program, folder, limits, private) as server:
        yield server


class Ntfy(ServerProcess):
    def __init__(self, program, folder, limits, private):
        self.address = f"127.0.0.1:{free_port()}"
        self._program = program
        self._config = os.path.join(folder, "server.yml")
        config = {
            "listen-http": self.address,
            "cache-file": os.path.join(folder, "cache.db"),
            "cache-startup-queries": "pragma synchronous = off;",
            **{name: limit for name, limit in limits.items() if limit},
        }
        if private:
            config.update({"auth-file": os.path.join(folder, "auth.db"), "auth-default-access": "deny-all"})
        with open(self._config, "w") as file:
            json.dump(config, file)
        health = f"http://{self.address}/v1/health"
        argv = [program, "serve", "--config", self._config]
        super().__init__(argv, os.path.join(folder, "log"), lambda: http("GET", health))

    def add_user(self, name, password):
        """Returns an access token of the new account."""
        self.run("user", "add", "--role=admin", name, password=password)
        return re.search(r"tk_\w+", self.run("token", "add", name))[0]

    def run(self, command, *arguments, password=""):
        argv = [self._program, command, "--config", self._config, *arguments]
        env = {**os.environ, "NTFY_PASSWORD": password}
        return subprocess.check_output(argv, env=env, stderr=subprocess.STDOUT, text=True, timeout=60)

    def room(self):
        return Topic(self.address)


class Topic:
    person = None
    """ntfy does not say who posted."""

    def __init__(self, address):
        self._place = f"{address}/{uuid.uuid4().hex}"

    def url(self, machine):
        return f"ntfy://{self._place}"

    def say(self, text):
        http("POST", f"http://{self._place}", text.encode())

    def messages(self):
        return [json.loads(line) for line in http("GET", f"http://{self._place}/json?poll=1").splitlines()]

    def texts(self):
        return [message["message"] for message in self.messages()]

    def buttons(self):
        """Those of each notification that has any, by their label."""
        return [{each["label"]: each for each in x["actions"]} for x in self.messages() if "actions" in x]


def press(button):
    """What the app does with an `http` action."""
    assert button["action"] == "http" and "headers" not in button
    http(button.get("method", "POST"), button["url"], button["body"].encode())
