"""The hosts themselves, each set up by `twinrail setup` alone."""

import pytest

from support.real_hosts import NAMES, RealHost, installed
from support.scripted_model import Run, Use
from support.shell import eventually

NOTICE = "twinrail: 1 message is waiting"


@pytest.fixture
def set_up(shell, tmp_path):
    """HUB is named by a variable alone, which Gemini and Codex hold back unless they are told."""

    def start(name):
        shell.json("HUB", "init")
        shell.json("PI", "init")
        project = tmp_path / "shop"
        project.mkdir()
        # Copilot also runs the hooks of Claude Code, one of which waits for hours.
        for host in (name, "claude") if name == "copilot" else (name,):
            shell.json("HUB", "setup", host, "--project", project, "--command", installed(shell, tmp_path))
        return RealHost(name, shell.home, project, {"MACHINE_KEY": "HUB", "MACHINE_BUS_DIR": str(shell.bus)})

    return start


@pytest.mark.parametrize("name", NAMES)
def test_a_host_notices_a_message_in_the_middle_of_a_turn_and_answers_it(shell, set_up, name):
    sent = []

    def peer_sends(text):
        return lambda: sent.append(shell.json("PI", "send", "shop", text, env={"TWINRAIL_AGENT": "zebra"})["id"])

    def until_read():
        """The server marks mail read after it has answered."""
        eventually(lambda: shell.json("PI", "status", sent[0])["status"] == "read")

    turns = [
        *(peer_sends("is the quince ripe?"), Run("true"), Run("true")),
        *(Use("listen"), Use("say", {"to": "PI/zebra", "text": "it is ripe"})),
        *(until_read, peer_sends("and the medlar?"), "Done.", Use("listen"), "Done again."),
    ]
    before, noticed, next_call, listened, answered, held, listened_again, *_ = set_up(name).run("Work.", turns)

    assert [asked.count(NOTICE) for asked in (before, noticed, next_call, answered)] == [0, 1, 1, 1]
    assert "quince" not in next_call and "zebra" not in next_call and "| is the quince ripe?" in listened
    (answer,) = shell.json("PI", "read", env={"TWINRAIL_AGENT": "zebra"})
    assert (answer["from"], answer["text"]) == ("HUB/shop", "it is ripe")
    assert (
        held.count(NOTICE) > answered.count(NOTICE) and "medlar" not in held and "| and the medlar?" in listened_again
    )


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_mail_wakes_a_host_that_is_idle(shell, set_up, name):
    with set_up(name).in_terminal("Work.", ["Done.", Use("listen"), "Read."]) as model:
        eventually(lambda: model.asked and "HUB/shop  idle" in shell("PI", "peers").out, 120)
        shell.json("PI", "send", "shop", "is the quince ripe?")
        eventually(lambda: not model.turns, 120)
    _, woken, listened = model.asked[:3]
    assert woken.count(NOTICE) == 1 and "quince" not in woken and "| is the quince ripe?" in listened


@pytest.mark.parametrize("name", NAMES)
def test_the_server_the_hooks_and_the_shell_of_a_second_conversation_agree(shell, hosts, set_up, tmp_path, name):
    host = set_up(name)
    installed(shell, tmp_path / "shop")
    assert "HUB/shop." in hosts.bare("HUB", "shop")("join")
    turns = [
        lambda: shell.json("PI", "send", "shop-2", "is the quince ripe?"),
        *(Run("./twinrail whoami"), Use("listen"), "Done."),
    ]
    _, in_shell, listened, *_ = host.run("Work.", turns)
    assert "HUB/shop-2" in in_shell and NOTICE in in_shell and "| is the quince ripe?" in listened
