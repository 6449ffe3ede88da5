import json
import sys
import time

import pytest

from support.rail_ends import End, arrived, long_parcel, parcel
from twinrail.rails.chat import command as command_module
from twinrail.rails.chat.command import CommandRail


def python(code):
    return f'"{sys.executable}" -S -c "{code}"'


def test_the_text_is_one_last_argument_that_no_shell_reads(tmp_path):
    saved, touched = tmp_path / "argv", tmp_path / "touched"
    script = python("import json, sys; json.dump(sys.argv[2:], open(sys.argv[1], 'w'))")
    line = f'HUB: it\'s "done"; $(touch {touched}) `touch {touched}` 😀'
    End(CommandRail("chat", f'{script} "{saved}" --room "two words"')).send(parcel(1, headline=line))
    assert json.loads(saved.read_text()) == ["--room", "two words", line]
    assert not touched.exists()


def test_without_a_read_command_nothing_is_run_for_a_pull_or_for_bookkeeping():
    end = End(CommandRail("chat", "no-such-program", " "))
    assert not end.rail.two_way
    assert end.read() == []
    assert end.push([parcel(1, headline="")]) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_read_command_may_print_in_any_encoding(command, tmp_path, encoding):
    End(CommandRail("chat", command.post_command, command.read_command)).send(parcel(1, "größer"))
    (tmp_path / "out").write_text(command.texts()[0], encoding=encoding)
    cat = python("import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())")
    assert End(CommandRail("chat", "unused", f'{cat} "{tmp_path / "out"}"')).read() == arrived([parcel(1, "größer")])


def test_a_long_event_is_read_through_a_window_of_the_last_few_posts(command):
    tail = python("import sys; print(*open(sys.argv[1]).readlines()[-3:])")
    hub, laptop = (End(CommandRail("chat", command.post_command, f'{tail} "{command.path}"')) for _ in range(2))
    sent, got = long_parcel(1, 20_000), []
    while not hub.push([sent]):
        got += laptop.read()
    assert got + laptop.read() + laptop.read() == arrived([sent])
    assert max(len(text.encode()) for text in command.texts()) <= 1900


def test_a_command_that_leaves_a_child_holding_its_output_does_not_hold_us(tmp_path):
    release = tmp_path / "release"
    child = tmp_path / "child.py"
    child.write_text(
        "import os, sys, time\n"
        "for _ in range(3000):\n"
        "    if os.path.exists(sys.argv[1]): break\n"
        "    time.sleep(0.02)\n"
        "os.remove(sys.argv[1])\n"
    )
    spawn = python("import subprocess, sys; subprocess.Popen([sys.executable, *sys.argv[1:]])")
    assert End(CommandRail("chat", f'{spawn} "{child}" "{release}"')).push([parcel(1)]) == 1
    release.touch()
    deadline = time.monotonic() + 30
    while release.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("line", ["post.bat", "C:/tools/POST.CMD. --room x", "cmd /c post"])
def test_a_batch_file_gets_nothing_that_cmd_exe_would_run(monkeypatch, line):
    posted = []
    monkeypatch.setattr("shutil.which", lambda name: None)
    monkeypatch.setattr(command_module, "_run", lambda what, command, arguments, deadline: posted.extend(arguments))
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        hub = End(CommandRail("chat", line, "read"))
    sent = [parcel(1, headline='HUB -> ALL: " & calc | %PATH% !x! ^ (a) <b'), parcel(2, headline="")]
    hub.send(sent[0])
    hub.send(sent[1])
    assert not set("".join(posted)) & set('"&|%!^()<>\r\n')
    monkeypatch.setattr(command_module, "_run", lambda *_: "\r\n".join(posted).encode())
    assert hub.read() == arrived(sent)
