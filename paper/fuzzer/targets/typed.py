"""What people type: command lines, and the names, paths, times and durations in them."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from fuzzer import machine
from fuzzer.case import bomb
from fuzzer.machine import attempt
from fuzzer.target import KIB, Target, require, text_of
from twinrail import BadInput, Node
from twinrail.cli.main import COMMANDS
from twinrail.cli.parser import Arguments, options_in, wants_help
from twinrail.ledger.logs import shards
from twinrail.protocol import names
from twinrail.protocol.events import Damage, format_time, parse_time
from twinrail.protocol.mail import handoff
from twinrail.protocol.rooms import claims
from twinrail.system.processes import split_command


def command_line(data: bytes) -> None:
    """One word a line. It is parsed, and never run."""
    name, *words = text_of(data).split("\n")
    command = COMMANDS.get(name, COMMANDS["send"])
    wants_help(words)
    arguments = Arguments(command.usage, words, "twinrail")
    for option in options_in(command.usage):
        arguments.names(option)
        attempt(arguments.number, option)
    arguments.rest()
    arguments.end()


def command_seeds() -> list[str]:
    seeds = []
    for name, command in COMMANDS.items():
        options = [f"{flag}\n5" if option.takes_value else flag for flag, option in options_in(command.usage).items()]
        seeds.append("\n".join([name, *options, "--", "some", "-text"]))
    return seeds


def word(data: bytes) -> None:
    text, me = text_of(data), _node()
    for check in (names.address, names.room_name, claims.scope, handoff.safe_name, shards.parse_name):
        attempt(check, text)
    attempt(split_command, text, "the command")
    attempt(me.notes, since=text)
    attempt(me.transcript, before=text)
    attempt(me.transcript, text)
    attempt(me.browse, "task", before=text)
    attempt(me.status, text)
    with suppress(Damage):
        require(abs(parse_time(format_time(parse_time(text))) - parse_time(text)) < 1e-3, "a time changes when written")


@cache
def _node() -> Node:
    machine.lay_out({})
    with machine.node("ME") as me:
        me.note("a note")
        return me


def word_seeds() -> list[str]:
    times = ["2h", "2026-07-11", "2026-07-11T03:30", "2026-07-11T03:30:00Z", "2026-07-11 03:30:00.5+0200", "1.5_abc"]
    files = ["src/../a/*.py", "C:\\a\\b", "log-HUB.000002.sync-conflict-1 (2).jsonl.gz", "~/bin/post 'a b' \"c\""]
    return [*times, *files, "HUB/api LAPTOP", "@gpu", "#room"]


TARGETS = (
    Target(
        "command-line",
        command_line,
        command_seeds,
        (BadInput,),
        ["--", "\n--json", "\n--help", "nan", "inf"],
        (bomb("send", "\n--json"), bomb("send\n--", "a"), bomb("send", "\na")),
    ),
    Target("words", word, word_seeds, bombs=(bomb("", "a/"), bomb("", "9", "h")), bomb_bytes=32 * KIB, share=0.2),
)
