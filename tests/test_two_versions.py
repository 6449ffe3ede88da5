"""A fleet in which one machine, OLD, still runs the first release."""

import json

import pytest

from support.shell import eventually, python

ECHO = python("print(input())")


@pytest.fixture(autouse=True)
def machines(shell, release):
    shell.join("HUB", "NEW@gpu")
    release.join("OLD@gpu")


def test_it_skips_what_it_would_misread_and_still_does_plain_tasks(shell, release):
    plain = shell.json("HUB", "task", "OLD", "count the words")["id"]
    for option in (["--review", "any"], ["--after", plain], ["--tier", "2"], ["--queue"]):
        assert shell.json("HUB", "task", "@gpu", "draw the chart", *option)["candidates"] == ["NEW"]
        refused = shell("HUB", "task", "OLD", "draw the chart", *option, "--json")
        assert (refused.code, json.loads(refused.out)["error"]) == (1, "outdated")
    listed = release("OLD", "tasks", "--json")
    assert ([each["id"] for each in json.loads(listed.out)], "is skipped" in listed.err) == ([plain], True)
    assert "upgrade twinrail on this machine" in release("OLD", "doctor").out
    assert "an older twinrail runs on OLD" in shell("HUB", "doctor").out

    assert [each["id"] for each in release.json("OLD", "work", "--exec", ECHO, "--trust=HUB", "--once")] == [plain]
    assert [each["status"] for each in shell.json("HUB", "tasks")] == ["sent", "sent", "waiting", "sent"]
    back = release.json("OLD", "task", "NEW", "print it")["id"]
    shell.json("NEW", "work", "--exec", ECHO, "--trust=OLD", "--once")
    assert release.json("OLD", "status", back)["result"]["text"] == "print it"


def test_a_cancel_stops_its_worker(shell, release):
    began, name = shell.home / "began", shell.json("HUB", "task", "OLD", "train for ever")["id"]
    endless = python(f"import time; open({str(began)!r}, 'w'); time.sleep(600)")
    worker = release.start("OLD", "work", "--exec", endless, "--trust=HUB", "--once")
    eventually(began.exists)
    shell.json("HUB", "cancel", name, "wrong data")
    assert worker.wait(60) == 0
    found = shell.json("HUB", "status", name)
    assert (found["status"], found["result"]) == ("cancelled", None)
    assert "cancelled: wrong data" in release("OLD", "read").out


def test_a_cancel_stops_its_chasing(shell, release):
    shell.configure(leader="OLD", ack_min=0.0001)
    name, other = (release.json("OLD", "task", "@gpu", text)["id"] for text in ("train", "evaluate"))
    shell.json("HUB", "cancel", name, "wrong data")
    assert {each["id"] for each in release.json("OLD", "tick")["actions"]} == {other}
    assert [each["id"] for each in release.json("OLD", "tasks")] == [other]
