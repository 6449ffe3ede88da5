"""Clients of `twinrail mcp`: the official SDK's, and a bare one that can send anything."""

import itertools
import json
import subprocess
import threading
from pathlib import Path

from support.servers import find_program

DRIVER = Path(__file__).with_name("mcp_sdk_driver.py")
MODERN = "2026-07-28"


def text_of(result):
    (part,) = result["content"]
    return part["text"]


class Peer:
    """A process that takes and gives JSON lines. Calling it runs a tool that must succeed, and returns the text."""

    def __init__(self, command, key, **options):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.heard, self._key, self._numbers = [], key, itertools.count(1)
        self._news, self._ended = threading.Condition(), False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __call__(self, tool, **arguments):
        return self.text(self.begin(tool, **arguments))

    def text(self, number):
        result = self.reply(number)["result"]
        assert not result["isError"], result
        return text_of(result)

    def refused(self, tool, **arguments):
        result = self.reply(self.begin(tool, **arguments))["result"]
        assert result["isError"], result
        return text_of(result)

    def write(self, message):
        self.process.stdin.write(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def replies(self, number):
        return [each for each in self.heard if isinstance(each, dict) and each[self._key] == number]

    def reply(self, number):
        with self._news:
            self._news.wait_for(lambda: self._ended or self.replies(number), 90)
        (found,) = self.replies(number)
        return found

    def close(self):
        try:
            self.process.stdin.close()
            return self.process.wait(40)
        finally:
            self.process.kill()
            self._reader.join(10)

    def _read(self):
        with self.process.stdout:
            for line in self.process.stdout:
                with self._news:
                    self.heard.append(json.loads(line))
                    self._news.notify_all()
        with self._news:
            self._ended = True
            self._news.notify_all()


class Bare(Peer):
    def __init__(self, command, **options):
        super().__init__(command, "id", **options)

    def send(self, method, **params):
        number = next(self._numbers)
        self.write({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def ask(self, method, **params):
        return self.reply(self.send(method, **params))

    def begin(self, tool, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def cancel(self, number):
        self.write({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}})


class Sdk(Peer):
    def __init__(self, mode, server):
        super().__init__([find_program("mcp-sdk-python"), "-I", str(DRIVER), mode, json.dumps(server)], "n")

    @property
    def version(self):
        return self.reply(0)["result"]

    def begin(self, tool, **arguments):
        number = next(self._numbers)
        self.write({"n": number, "tool": tool, "arguments": arguments})
        return number

    def cancel(self, number):
        self.write({"cancel": number})
        assert self.reply(number)["error"] == "cancelled"


class Hosts:
    """Starts servers as agent hosts do, each in a project folder named after its agent."""

    def __init__(self, shell):
        self._shell, self._clients, self._urls = shell, [], {}

    def project(self, name):
        folder = self._shell.home / "code" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def server(self, machine, name, *words, env=None):
        command, env = self._shell._command(machine, ["mcp", *words], None, env)
        return command, {"env": env, "cwd": str(self.project(name))}

    def bare(self, machine, name, *words, env=None):
        command, options = self.server(machine, name, *words, env=env)
        return self._kept(Bare(command, **options))

    def url(self, machine):
        if machine not in self._urls:
            self._urls[machine] = self._shell.start(machine, "mcp", "--http", "--port=0").stdout.readline().decode()
        return self._urls[machine].strip()

    def token(self, machine, name):
        return self._shell.json(machine, "token", "add", name, "--project", self.project(name))["token"]

    def sdk(self, machine, name, transport="stdio", mode="auto", env=None):
        if transport == "http":
            return self._kept(Sdk(mode, {"token": self.token(machine, name), "url": self.url(machine)}))
        command, options = self.server(machine, name, env=env)
        return self._kept(Sdk(mode, {"command": command[0], "args": command[1:], **options}))

    def close(self):
        for client in self._clients:
            client.close()

    def _kept(self, client):
        self._clients.append(client)
        return client
