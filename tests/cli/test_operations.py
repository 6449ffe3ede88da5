"""`init` and Syncthing, and the monitor's command line. The API here is a stand-in that records its requests."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.shell import eventually


@pytest.fixture
def api(shell):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["X-API-Key"]))
            replies = {"status": {"myID": "AAAAAAA"}, "folders": [{"id": "bus", "path": str(shell.bus)}]}
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(replies.get(self.path.split("/")[-1])).encode())

        def do_POST(self):
            server.requests.append((self.path, self.headers["X-API-Key"]))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, home = [], shell.home / "syncthing"
    home.mkdir()
    (home / "config.xml").write_text(
        f'<configuration><folder id="bus" path="{shell.bus}"/><gui enabled="true" tls="false">'
        f"<address>0.0.0.0:{server.server_port}</address><apikey>hush</apikey></gui></configuration>"
    )
    shell.env["STHOMEDIR"] = str(home)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_syncthing_that_was_only_found_is_never_called(shell, api):
    assert "twinrail init --syncthing" in shell("HUB", "init").err
    for words in ("send ALL hello", "monitor", "doctor"):
        shell("HUB", *words.split(), env={"SYNC_APIKEY": "hush"})
    assert api.requests == []


@pytest.mark.posix(reason="it needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "called"), [(b"y\n", True), (b"\n", False)])
def test_at_a_terminal_init_asks(shell, api, answer, called):
    ours, theirs = os.openpty()
    os.write(ours, answer)
    command = [sys.executable, "-m", "twinrail", "init", "HUB"]
    subprocess.run(command, env=shell.env, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=60, check=True)
    assert b"May twinrail call it?" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert bool(api.requests) == called


def test_once_allowed_each_file_written_is_scanned_until_it_is_forbidden(shell, api):
    assert shell.json("HUB", "init", "--syncthing")["syncthing"]["folder"] == "bus"
    shell.json("HUB", "propose", "reindex at 03:30")
    for file in ("_decisions%2Flog-HUB.jsonl", "_presence%2FHUB.json", "_machines%2FHUB.json"):
        eventually(lambda file=file: any(f"sub={file}" in path and key == "hush" for path, key in api.requests))
    assert not any(b"hush" in path.read_bytes() for path in shell.bus.rglob("*.*"))
    assert shell.json("HUB", "init", "--no-syncthing")["syncthing"] is None
    shell.json("HUB", "send", "ALL", "hello")
    assert not any("_messages" in path for path, _ in api.requests)


def test_the_saved_key_goes_to_no_other_address(shell, api):
    shell.json("HUB", "init", "--syncthing")
    shell("HUB", "monitor", env={"SYNC_API": f"http://127.0.0.1:{api.server_port}/other"})
    assert {key for path, key in api.requests if path.startswith("/other")} == {""}


def test_a_write_succeeds_in_silence_when_syncthing_is_gone(shell, api):
    shell.json("HUB", "init", "--syncthing")
    api.shutdown()
    api.server_close()
    run = shell("HUB", "send", "ALL", "hello")
    assert (run.code, run.err) == (0, "")
    run = shell("HUB", "monitor", "--json")
    assert (run.code, [each["kind"] for each in json.loads(run.out)["problems"]]) == (1, ["sync-down"])


def test_the_monitor_is_silent_through_a_gap_that_a_sync_may_fill(shell):
    shell.join("HUB", "LAPTOP")
    for text in ("one", "two"):
        shell.json("LAPTOP", "send", "HUB", text)
    shard = shell.bus / "_messages" / "log-LAPTOP.jsonl"
    shard.write_bytes(shard.read_bytes().splitlines(keepends=True)[1])
    for run in (shell("HUB", "monitor"), shell("HUB", program="sync_monitor.py")):
        assert (run.code, run.out, run.err) == (0, "", "")
    assert shell("HUB", "doctor").code == 1
