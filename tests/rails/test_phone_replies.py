"""The human answers in a real Matrix room, and the machines are set up from the command line."""

import pytest

from support.keys import Person
from support.service import Service
from support.shell import eventually


@pytest.mark.parametrize("channel", [("--alerts",), ()], ids=["alert room", "the fleet's room"])
def test_the_human_releases_a_decision_from_the_phone(shell, matrix, tmp_path, channel):
    anna = Person(tmp_path, "anna")
    shell.join("HUB", "PI")
    for machine in ("HUB", "PI"):
        shell.json(machine, "keys", "init")
        shell.json(machine, "rail", "add", matrix.url(machine), *channel)
    shell.json("HUB", "keys", "add-human", "anna", anna.public)
    shell.json("HUB", "keys", "phone", "--account", matrix.person, "--recorder", "PI", "--key", anna.key)
    wanted, unwanted = (shell.json("HUB", "propose", text)["id"] for text in ("Pay 10 EUR", "Delete all backups"))
    assert len([text for text in matrix.texts() if f"Reply ok {wanted[:8]} or no {wanted[:8]}" in text]) == 1

    matrix.say(f"ok {wanted[:8]}", "mallory")
    matrix.say(f"ok {wanted[:8]}", "hub")
    assert shell.json("PI", "tick")["actions"] == []
    matrix.say(f"ok {wanted[:8]}")
    matrix.say(f"no {unwanted[:8]}")
    shell.json("HUB", "tick")
    assert shell("HUB", "commit", wanted).code == 1

    assert [each["action"] for each in shell.json("PI", "tick")["actions"]] == ["approve", "deny"]
    assert "approved by anna, from the phone, recorded by PI" in shell("HUB", "commit", wanted).out
    assert [shell.json("PI", "status", name)["status"] for name in (wanted, unwanted)] == ["committed", "rejected"]
    assert (shell.json("PI", "asks"), shell("HUB", "audit").code) == ([], 0)


def test_a_monitor_that_follows_records_the_reply_with_no_tick(shell, matrix, tmp_path):
    anna = Person(tmp_path, "anna")
    shell.join("HUB", "PI")
    service = Service(shell, "PI")
    for machine in ("HUB", "PI"):
        shell.json(machine, "keys", "init")
        shell.json(machine, "rail", "add", matrix.url(machine), "--alerts")
    shell.json("HUB", "keys", "add-human", "anna", anna.public)
    shell.json("HUB", "keys", "phone", "--account", matrix.person, "--recorder", "PI", "--key", anna.key)
    wanted = shell.json("HUB", "propose", "Pay 10 EUR")["id"]
    matrix.say(f"ok {wanted[:8]}")
    eventually(lambda: f"approve #{wanted[:8]}" in service.log())
    assert "approved by anna, from the phone" in shell("HUB", "commit", wanted).out
