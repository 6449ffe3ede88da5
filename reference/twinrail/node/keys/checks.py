"""What `doctor` says of keys, besides the alarms that every command gives."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.fleet import key_watch
from twinrail.fleet.key_files import REVOKED, key_path
from twinrail.ledger.trust.keybook import CannotSign, KeyBook
from twinrail.ledger.trust.keygen import ADVICE
from twinrail.node.context import Context
from twinrail.protocol.errors import Problem
from twinrail.protocol.keys.machines import SIGNING
from twinrail.protocol.keys.signatures import CANNOT_CHECK
from twinrail.protocol.text import one_line


def problems(context: Context) -> list[Problem]:
    book = context.ledgers.keys()
    found = [*_own(context, book), *_gate(context, book)] if book else []
    if not (book and book.keyring.gate.registered):
        what = "no human key is registered, so approvals are unsigned and any agent could write one"
        found.append(Problem("unsigned-approvals", what, "run `twinrail keys add-human NAME PUBLIC_KEY_FILE`"))
    try:
        found += _files(context, book)
    except OSError:
        pass  # It is among the alarms.
    return found


def _own(context: Context, book: KeyBook) -> Iterator[Problem]:
    if not book.keygen().works():
        yield Problem(CANNOT_CHECK, "ssh-keygen is missing or does not work, so nothing signed counts here", ADVICE)
        return
    try:
        if key := book.own_key():
            book.sign(b"", key)
    except CannotSign as error:
        what, _, fix = str(error).removeprefix("nothing was written").lstrip(":, ").rpartition("; ")
        yield Problem("cannot-sign", f"{context.machine} can write nothing: {what.removeprefix('since ')}", fix)


def _gate(context: Context, book: KeyBook) -> Iterator[Problem]:
    gate = book.keyring.gate
    rivals = [name for each in gate.councils for key, name in each.humans.items() if key not in gate.humans]
    if rivals and not gate.closed:
        what = f"the key of {one_line(', '.join(dict.fromkeys(rivals)))} does not open the gate: no human has added it"
        yield Problem("rival-human", what, "add it with `twinrail keys add-human`, or `remove-human` it")
    if book.keyring.grants_to(context.machine) and not context.bus.cursors:
        what = f"{context.machine} is to record replies from the phone, but reads no chat"
        yield Problem("no-phone-rail", what, "run `twinrail rail add URL --alerts` here")


def _files(context: Context, book: KeyBook | None) -> Iterator[Problem]:
    files = key_watch.key_files(context.state, context.folder)
    if files is None:
        return
    listed, members = files.revoked(), context.fleet().members
    if listed and book is None:
        yield Problem("revoked-list", f"{REVOKED} has no effect while no machine has a key", "run `twinrail keys init`")
    if book is None:
        return
    for name in listed:
        if name not in members and not book.keyring.deeds_of(name):
            what = f"{REVOKED} lists '{one_line(name, 40)}', which is no machine here"
            yield Problem("revoked-list", what, "give one machine's name a line, and put remarks after a #")
    for name, standing in book.keyring.machines.items():
        if standing.status == SIGNING and name not in book.pins.files and files.keys_of(name) is None:
            fix = f"wait for the sync, or run `twinrail keys init` on {name}"
            yield Problem("key-file", f"the key file {key_path(name)} is missing", fix)
