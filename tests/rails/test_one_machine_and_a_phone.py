"""One machine, a real chat server, and a command that waits behind the guard for the human's phone."""

import pytest

from support.keys import Person
from support.ntfy_server import press
from support.shell import eventually


@pytest.fixture
def anna(shell, tmp_path):
    person = Person(tmp_path, "anna")
    shell.join("HUB")
    shell.json("HUB", "keys", "add-human", "anna", person.public)
    shell.cwd = shell.home
    (shell.home / "photos").mkdir()
    (shell.bus / "_decisions" / "tier_tripwire.txt").write_text("photos\n")  # Scratch files alone are not held.
    return person


def removal(shell):
    """Returns the waiting guard, and the id of its question."""
    guard = shell.start("HUB", "guard", "--timeout", "60", "--", "rm", "-rf", "photos")
    (ask,) = eventually(lambda: shell.json("HUB", "asks"))
    return guard, ask["id"]


def has_said(room, words):
    return eventually(lambda: [text for text in room.texts() if words in text])


def test_a_button_releases_a_command_once_and_the_other_blocks_it(shell, ntfy, anna):
    shell.json("HUB", "rail", "add", ntfy.url("HUB"), "--alerts")
    shell.json("HUB", "keys", "phone", "--buttons", "--own-requests", "--key", anna.key)
    guard, name = removal(shell)
    (first,) = eventually(ntfy.buttons)
    press(first["Approve"])
    assert (guard.wait(60), (shell.home / "photos").exists()) == (0, False)
    assert (
        "by anna, with an ntfy button, unsigned, recorded by HUB, which itself asked"
        in shell("HUB", "status", name).out
    )

    (shell.home / "photos").mkdir()
    guard, _ = removal(shell)
    press(first["Approve"])
    has_said(ntfy, "has had its answer")
    press(ntfy.buttons()[1]["Deny"])
    assert (guard.wait(60), (shell.home / "photos").exists(), shell("HUB", "audit").code) == (1, True, 0)


def test_a_button_that_was_turned_off_releases_nothing(shell, ntfy, anna):
    shell.json("HUB", "rail", "add", ntfy.url("HUB"), "--alerts")
    shell.json("HUB", "keys", "phone", "--buttons", "--own-requests", "--key", anna.key)
    command = ("HUB", "guard", "--timeout", "0", "--", "rm", "-rf", "photos")
    assert shell(*command).code == 1
    shell.json("HUB", "keys", "phone", "--off", "--key", anna.key)
    press(ntfy.buttons()[0]["Approve"])
    shell.json("HUB", "tick")
    has_said(ntfy, "the buttons are off")
    assert (shell(*command).code, (shell.home / "photos").exists()) == (1, True)


def test_after_the_guard_has_given_up_a_press_lets_the_next_try_pass_and_typing_does_not(shell, ntfy, anna):
    shell.json("HUB", "rail", "add", ntfy.url("HUB"), "--alerts")
    shell.json("HUB", "keys", "phone", "--buttons", "--own-requests", "--key", anna.key)
    command = ("HUB", "guard", "--timeout", "0", "--", "rm", "-rf", "photos")
    assert shell(*command).code == 1
    ntfy.say(f"ok {shell.json('HUB', 'asks')[0]['id'][:8]}")
    assert shell(*command).code == 1
    has_said(ntfy, "only the buttons count")
    press(ntfy.buttons()[0]["Approve"])
    assert (shell(*command).code, (shell.home / "photos").exists()) == (0, False)


def test_a_reply_releases_a_command_only_once_the_human_has_allowed_it(shell, matrix, anna):
    shell.json("HUB", "rail", "add", matrix.url("HUB"), "--alerts")
    phone = ("HUB", "keys", "phone", "--account", matrix.person, "--key", anna.key)
    shell.json(*phone, "--recorder", "HUB")
    guard, name = removal(shell)
    has_said(matrix, "photos")
    matrix.say(f"ok {name[:8]}")
    has_said(matrix, "--own-requests")
    shell.json(*phone, "--own-requests")
    assert (shell.json("HUB", "status", name)["status"], guard.poll()) == ("escalated", None)
    matrix.say(f"ok {name[:8]}")
    assert (guard.wait(60), (shell.home / "photos").exists()) == (0, False)

    (shell.home / "photos").mkdir()
    guard, name = removal(shell)
    has_said(matrix, f"Reply ok {name[:8]}")
    matrix.say(f"no {name[:8]}")
    assert (guard.wait(60), (shell.home / "photos").exists()) == (1, True)


def test_the_first_release_skips_such_an_answer_and_is_not_left_to_act_on_one(shell, release, ntfy, anna):
    release.join("OLD")
    shell.json("HUB", "rail", "add", ntfy.url("HUB"), "--alerts")
    shell.json("HUB", "keys", "phone", "--buttons", "--own-requests", "--key", anna.key)
    mine, olds = (shell.json("HUB", "propose", "Pay 10 EUR", "--owner", owner)["id"] for owner in ("HUB", "OLD"))
    for buttons in ntfy.buttons():
        press(buttons["Approve"])
    shell.json("HUB", "tick")
    has_said(ntfy, "OLD would not see it")
    assert shell.json("HUB", "commit", mine)["answer"]["how"] == "button"

    seen = release.json("OLD", "status", mine)
    assert (seen["status"], seen["answer"], seen["ignored"]) == ("escalated", None, [])
    assert (release("OLD", "commit", olds).code, release.json("OLD", "tick")["actions"]) == (1, [])
    doctor = release("OLD", "doctor").out
    assert ("upgrade twinrail on this machine" in doctor, "ignored" in doctor) == (True, False), doctor
    assert shell.json("HUB", "status", mine)["status"] == "committed"
