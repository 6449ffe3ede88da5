"""A short text fits into a pipe whole, so that the write succeeds even if its reader wants only the start."""

import io
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from twinrail import Node
from twinrail.cli import terminal
from twinrail.cli.main import TWINRAIL


@pytest.mark.parametrize("words", [["read"], ["read", "--json"], ["watch", "--json", "--timeout", "0"]])
@pytest.mark.parametrize("hangs_up", [True, False])
def test_where_a_pipe_cannot_be_asked_mail_is_read_only_if_its_reader_stays(monkeypatch, tmp_path, words, hangs_up):
    for name, value in (
        ("MACHINE_KEY", "HUB"),
        ("MACHINE_BUS_DIR", tmp_path / "bus"),
        ("TWINRAIL_STATE_DIR", tmp_path),
    ):
        monkeypatch.setenv(name, str(value))
    assert TWINRAIL.main(["send", "HUB", "hello there"]) == 0
    reading, writing = os.pipe()

    def reader(_):
        assert b"hello there" in os.read(reading, 4096)
        if hangs_up:
            os.close(reading)

    with monkeypatch.context() as patch, open(writing, "wb", buffering=0) as pipe:
        patch.setattr(sys, "stdout", io.TextIOWrapper(pipe, write_through=True))
        patch.setattr(terminal, "sys", SimpleNamespace(platform="darwin", stdout=sys.stdout, stderr=sys.stderr))
        patch.setattr(terminal, "time", SimpleNamespace(sleep=reader))
        assert TWINRAIL.main(words) == (3 if hangs_up else 0)
    if not hangs_up:
        assert os.read(reading, 4096) == os.linesep.encode()
        os.close(reading)
    with Node() as hub:
        assert len(hub.read()) == hangs_up


@pytest.mark.linux(reason="elsewhere the reader has only a moment")
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_short_text_that_head_cut_stays_unread(shell, options):
    shell.json("HUB", "send", "HUB", "hello there")
    # A reader that takes longer than this to hang up goes unnoticed.
    code = "from twinrail.cli import main, terminal; terminal._DRAIN_WAIT_S = 60; main.run()"
    command, env = [sys.executable, "-S", "-c", code, "read", *options], {**shell.env, "MACHINE_KEY": "HUB"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as reader:
        os.read(reader.stdout.fileno(), 10)
    assert (reader.returncode, len(shell.json("HUB", "read")), shell.json("HUB", "read")) == (3, 1, [])
