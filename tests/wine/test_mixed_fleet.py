"""One fleet of two machines: HUB runs Linux, and DESK runs the CPython for Windows."""

import pytest

from support.wine import PYTHON, windows_path

pytestmark = pytest.mark.linux(reason="Wine is installed from Debian")
TEXT = "Größe: 5 € — 日本語 🚀"


@pytest.fixture(autouse=True)
def machines(shell, windows):
    shell.join("HUB")
    windows.join("DESK")


def test_messages_keep_their_text_in_both_directions(shell, windows):
    windows.json("DESK", "send", "HUB", TEXT)
    for encoding in ("utf-8", "utf-16"):
        windows.json("DESK", "send", "HUB", "-", stdin=f"{TEXT}\r\nline two\r\n".encode(encoding))
    assert [each["text"] for each in shell.json("HUB", "read")] == [TEXT, *[f"{TEXT}\nline two"] * 2]
    shell.json("HUB", "send", "DESK", TEXT)
    assert TEXT in windows("DESK", "read").out
    assert TEXT[:5] in windows("DESK", "status", TEXT[:5]).err
    shards = [path.read_bytes() for path in shell.bus.glob("_*/log-DESK.jsonl")]
    assert any(shards) and not any(b"\r" in each for each in shards)


def test_a_decision_is_agreed_under_terms_that_notepad_saved(shell, windows):
    (shell.bus / "_decisions/consensus.json").write_bytes('{\r\n  "leader": "DESK"\r\n}\r\n'.encode("utf-8-sig"))
    windows.json("DESK", "propose", f"rename the report to {TEXT}", "--id", "report")
    shell.json("HUB", "respond", "report", "accept")
    windows.json("DESK", "commit", "report")
    shell.json("HUB", "verify", "report", "--run", "--", "true")
    windows.json("DESK", "verify", "report", "--run", "--", windows_path(PYTHON / "python.exe"), "-S", "-c", "print(1)")
    here, there = shell.json("HUB", "status", "report"), windows.json("DESK", "status", "report")
    assert (here["done"], there["done"], here["events"]) == (True, True, there["events"])


def test_a_worker_does_a_task_and_the_other_machine_reviews_it(shell, windows, tmp_path):
    script = tmp_path / "my scripts" / "shout.py"
    script.parent.mkdir()
    script.write_text("import sys; print(sys.stdin.read().upper())")
    name = shell.json("HUB", "task", "DESK", f"{TEXT}\nline two", "--review", "HUB")["id"]
    windows.json("DESK", "work", "--once", "--trust", "HUB", "--exec", f'python -X utf8 "{windows_path(script)}"')
    assert f"| {TEXT.upper()}\n| LINE TWO\n" in shell("HUB", "status", name).out
    shell.json("HUB", "verify", name, "--run", "--", "true")
    assert windows.json("DESK", "status", name)["status"] == "done"
