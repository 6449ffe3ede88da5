import json
import threading

from support.browser import Client


def line_of(process):
    limit = threading.Timer(60, process.kill)
    limit.start()
    try:
        return process.stdout.readline().decode().strip()
    finally:
        limit.cancel()


def test_the_console_prints_its_url_first_and_hears_of_other_processes(shell):
    shell.join("HUB", "LAPTOP")
    client = Client(line_of(shell.start("HUB", "console", "--port", "0")))
    assert client.url.startswith("http://127.0.0.1:") and len(client.token) > 40
    before = client.get("state")["revision"]
    shell.json("LAPTOP", "send", "HUB", "hello")
    assert client.get("changes", after=before)["revision"] > before
    assert [each["text"] for each in client.get("state")["latest"]] == ["hello"]
    taken = shell("HUB", "console", "--port", client.port)
    assert (taken.code, taken.out) == (2, "") and "choose another" in taken.err
    other = json.loads(line_of(shell.start("HUB", "console", "--port", "0", "--json")))
    assert Client(other["url"]).token != client.token


def test_it_does_not_start_for_an_agent_or_with_a_bad_option(shell):
    shell.join("HUB")
    key = shell.home / "key"
    assert shell("HUB", "console", env={"TWINRAIL_AGENT": "coder"}).code == 1
    for words in (["--port", "70000"], ["--port", "1.5"], ["--port", "x"], ["--key", key], ["extra"]):
        assert shell("HUB", "console", *words).code == 2
    key.write_text("a key")
    assert "keys add-human" in shell("HUB", "console", "--key", key).err


def test_log_shows_the_transcript_follows_it_and_marks_nothing_read(shell):
    shell.join("HUB", "LAPTOP")
    for target, text in (("HUB", "first \x1b[2J"), ("ALL", "second")):
        shell.json("LAPTOP", "send", target, text)
    shown = shell("HUB", "log").out
    assert shown.index("first") < shown.index("second") and "\x1b" not in shown
    follower = shell.start("HUB", "log", "ALL", "--follow", "--json")
    assert json.loads(line_of(follower))["text"] == "second"
    for target, text in (("HUB", "elsewhere"), ("ALL", "third")):
        shell.json("LAPTOP", "send", target, text)
    assert json.loads(line_of(follower))["text"] == "third"
    assert len(shell.json("HUB", "read")) == 4
