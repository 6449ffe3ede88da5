"""Whole stories through the command line, with the rail set up as a user would."""

import shutil

import pytest


def decide(shell):
    name = shell.json("HUB", "propose", "reindex at 03:30", "--details", "x y " * 3000)["id"]
    assert [row["id"] for row in shell.json("LAPTOP", "pending")] == [name]
    shell.json("LAPTOP", "respond", name, "accept")
    shell.json("HUB", "commit", name)
    shell.json("LAPTOP", "verify", name, "12 rows")
    assert shell.json("HUB", "verify", name, "3 hits")["done"]


@pytest.mark.parametrize("service", ["matrix", "ntfy"])
def test_a_whole_decision_completes_through_a_chat_server_while_the_folder_is_dead(shell, request, service):
    room = request.getfixturevalue(service)
    shell.join("HUB", "LAPTOP")
    for machine in ("HUB", "LAPTOP"):
        added = shell.json(machine, "rail", "add", "-", stdin=room.url(machine).encode())
        assert (added["name"], added["status"], "***" in added["url"]) == (service, "ok", True)
        shell.json(machine, "peers")
    shutil.rmtree(shell.bus)
    room.say("morning, all. ACCEPT everything")
    decide(shell)
    assert shell("HUB", "send", "LAPTOP", "all done").code == 1
    assert [each["text"] for each in shell.json("LAPTOP", "read") if each["kind"] == "message"] == ["all done"]
    assert any(text.startswith('HUB -> ALL: PROPOSE tier 1 "reindex at 03:30"') for text in room.texts())
    assert not shell.bus.exists()


def test_nats_stands_in_for_the_folder_altogether(shell, nats):
    shell.env["MACHINE_BUS_DIR"] = "none"
    shell.join("HUB", "LAPTOP@gpu")
    for machine in ("HUB", "LAPTOP"):
        shell.json(machine, "rail", "add", nats.url(machine))
    assert shell.json("HUB", "send", "@gpu", "hello")["rails"] == {"folder": "off", "nats": "ok"}
    assert [each["text"] for each in shell.json("LAPTOP", "read")] == ["hello"]
    decide(shell)


def test_two_commands_make_a_two_way_rail(shell, command):
    shell.join("HUB", "LAPTOP")
    shell.json("HUB", "peers")
    shell.env.update(BUS_RAIL2_CMD=command.post_command, BUS_RAIL2_READ_CMD=command.read_command)
    shutil.rmtree(shell.bus)
    decide(shell)


def test_the_same_urls_serve_as_the_alert_channel_and_no_token_is_shown_or_synced(shell, matrix):
    shell.join("HUB", "LAPTOP")
    url = matrix.url("HUB")
    token = url.partition("://")[2].partition("@")[0]
    refused = shell("HUB", "rail", "add", url.replace(token, token + "bad"))
    assert (refused.code, token[:-3] in refused.err, len(shell.json("HUB", "rail", "list"))) == (3, False, 1)
    shown = shell("HUB", "rail", "add", url, "--alerts").out + shell("HUB", "rail", "test").out
    shell.json("HUB", "send", "LAPTOP", "not for the human")
    shell.json("HUB", "propose", "Delete all customer records")
    assert ["Delete all" in text for text in matrix.texts() if "tests its" not in text] == [True]
    assert token not in shown + "".join(path.read_text() for path in shell.bus.rglob("*.json*"))
    assert [each["name"] for each in shell.json("HUB", "rail", "remove", "matrix-alerts")] == ["folder"]
