"""No monitor runs: the command that waits hears the human's answer in a real Matrix room itself."""

from support.keys import Person
from support.shell import eventually

HELD = ("sh", "-c", "echo ran; exit 7; git push --force nowhere")
"""It is held for its last command, which is never reached."""


def test_a_reply_ends_the_wait_and_a_late_one_is_found_by_the_next_call(shell, matrix, tmp_path):
    anna = Person(tmp_path, "anna")
    shell.join("HUB")
    shell.json("HUB", "keys", "init")
    shell.json("HUB", "rail", "add", matrix.url("HUB"), "--alerts")
    shell.json("HUB", "keys", "add-human", "anna", anna.public)
    shell.json("HUB", "keys", "phone", "--account", matrix.person, "--own-requests", "--key", anna.key)

    def start(timeout_s):
        process = shell.start("HUB", "guard", "--timeout", timeout_s, "--", *HELD)
        name = process.stderr.readline().decode().partition("#")[2][:8]
        (question,) = [text for text in matrix.texts() if f"Reply ok {name}" in text]
        assert HELD[-1] in question
        return process, name

    process, name = start(60)
    matrix.say(f"ok {name}")
    assert (process.wait(60), process.stdout.read().strip()) == (7, b"ran")

    process, name = start(0)
    assert (process.wait(60), process.stdout.read()) == (1, b"")
    matrix.say(f"ok {name}")
    assert shell("HUB", "guard", "--timeout", 60, "--", *HELD).code == 7

    process, name = start(60)
    matrix.say(f"no {name}")
    assert (process.wait(60), process.stdout.read()) == (1, b"")
    assert b"the human denied it" in process.stderr.read()


def test_with_no_folder_an_approval_on_another_machine_comes_over_the_rail(shell, matrix):
    shell.env["MACHINE_BUS_DIR"] = "none"
    shell.join("HUB", "LAPTOP")
    for machine in ("HUB", "LAPTOP"):
        shell.json(machine, "rail", "add", matrix.url(machine))
    process = shell.start("LAPTOP", "guard", "--timeout", 60, "--", *HELD)
    (ask,) = eventually(lambda: shell.json("HUB", "asks"))
    shell.json("HUB", "approve", ask["id"], "go")
    assert (process.wait(60), process.stdout.read().strip()) == (7, b"ran")
