"""When the bus folder moves or the machine is renamed: carrying the local state over, or saying what is left behind.

A state's own folder never moves. One durable write says which bus folder it now serves, so a crash leaves it whole,
and a running worker or an installed schedule goes on with the same journal and the same lock.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from twinrail.fleet import scheduling
from twinrail.fleet.fleet import MAX_PRESENCE_CHARS, parse_presence
from twinrail.fleet.installation import installation_file
from twinrail.fleet.own_files import own_card, write_card, write_own
from twinrail.fleet.settings import (
    NO_FOLDER,
    FolderMove,
    FoundState,
    Settings,
    local_states,
    move_file,
    real_bus,
    same_bus,
)
from twinrail.fleet.shared_files import (
    PRESENCE,
    await_in_new_folder,
    card_path,
    last_read,
    presence_path,
)
from twinrail.fleet.syncthing.link import link_file
from twinrail.ledger.logs.lines import Inventory, Mark, shard_chunks
from twinrail.ledger.logs.shards import BusFolder, ledger_folder, shards_among
from twinrail.ledger.store import logs_of
from twinrail.node.context import Context
from twinrail.protocol.errors import BadInput, DamagedState, Problem, StorageError
from twinrail.protocol.events import LEDGERS, format_time
from twinrail.rails.bookmark import owing
from twinrail.rails.folder.rail import behind
from twinrail.system.files import Files, decode, describe
from twinrail.system.local_state import MAX_FILE_BYTES, State

_SAMPLE_BYTES = 64 * 1024
_BELONGINGS = {
    "rails.json": "rails",
    "launchers.json": "launchers",
    "mcp-tokens.json": "tokens",
    "syncthing.json": "Syncthing settings",
    "schedule.json": "schedule",
}
_ALSO_COPIED = ("key-", "work.", "pins.json", "deeds.json")


def left_behind(context: Context, *, starting: bool) -> Iterator[Problem]:
    """The other local states that are this fleet's. While this one is `starting`, also those that may be."""
    settings = context.settings
    for other in _others(context):
        try:
            if other.machine != settings.machine:
                yield from _under_another_name(context, other) if starting else ()
            elif not _is_this_fleet(context, other):
                yield from _of_another_folder(context, other) if starting else ()
            elif starting or not _has_another_folder(context, other):
                yield _stranded(context, other)
        except OSError as error:
            what = f"cannot tell whether {other.state.folder} belongs to this fleet ({describe(error)})"
            yield Problem("stranded", what, "mend that, and run `twinrail init`")


def warn_of_left_behind(context: Context, starting: bool) -> None:
    for problem in left_behind(context, starting=starting):
        context.warn(f"{problem.what}; {problem.fix}")


def carry_over(context: Context, moved_from: str | os.PathLike[str] | None) -> bool:
    """Make one local state of all that this machine has of this fleet. If so, the context has to be opened anew."""
    settings = context.settings
    if moved_from is not None:
        moved_from = settings.replace(bus_dir=moved_from).checked().bus_dir
    own = local_states(context.files, settings.state_dir, settings.machine)
    named = [each.state.folder for each in own if moved_from is not None and each.has_served(moved_from)]
    if moved_from is not None and not named:
        known = ", ".join(each.bus for each in own if each.bus) or "none"
        raise BadInput(f"{settings.machine} has no local state of a bus folder at {moved_from}; it has these: {known}")
    try:
        others = [each for each in _others(context) if each.machine == settings.machine]
        in_use = [each for each in own if each.state.folder == context.state.folder and each.bus]
        found = [each for each in others if each.state.folder in named or _follows(context, each, bool(in_use))]
        if found:
            _unite(context, found + in_use)
    except OSError as error:
        cause = f"{error.filename or settings.state_dir} ({describe(error)})"
        raise StorageError(f"cannot carry the local state over: {cause}; mend that, and run this again") from None
    return bool(found)


def follow_move(context: Context) -> None:
    """Mend what still names an old place. It is safe to repeat, so `init` finishes one that was cut short."""
    settings, state = context.settings, context.state
    if not move_file(state).exists():
        return
    saved = scheduling.job_file(state).read()
    if saved.variables and not same_bus(saved.variables.get("MACHINE_BUS_DIR", ""), settings.bus_dir):
        variables = {**saved.variables, "MACHINE_BUS_DIR": os.fspath(settings.bus_dir)}
        scheduling.job_file(state).write(saved.replace(variables=variables))
    if (link := link_file(state).read()) and link.folder and not link.chosen:
        link_file(state).write(link.replace(folder="", prefix=""))


def inherit(old: Context, new: Context) -> None:
    """Give a machine's new name all that the old one had and knew, but its keys. What the new one has stays."""
    files = new.files
    try:
        new.folder.create()
        with new.state.lock:
            for name in files.names(old.state.folder) or ():
                wanted = name in _BELONGINGS or name.startswith(_ALSO_COPIED)
                if wanted and not (
                    name.startswith("key-") or name.endswith(".lock") or files.stamp(new.state.path(name))
                ):
                    data = files.read(old.state.path(name), 0, MAX_FILE_BYTES)
                    files.replace(new.state.path(name), data, durable=True, private=True)
            _copy_events(old.state, new.state, is_own=False)
        write_card(files, new.folder, new.machine, {**own_card(old.fleet()), **own_card(new.fleet())})
        new.fleet().shared.adopt(old.fleet().shared.edited_texts())
    except OSError as error:
        cause = f"{error.filename or new.state.folder} ({describe(error)})"
        raise StorageError(f"cannot carry the local state over: {cause}; mend that, and run this again") from None
    new.bus.reopen()


def unsent(context: Context) -> int:
    return _unsent(FoundState(context.state, context.machine))


# Telling whose a state is


def _others(context: Context) -> list[FoundState]:
    found = local_states(context.files, context.settings.state_dir)
    return [x for x in found if x.bus and x.state.folder != context.state.folder and not (x.move and x.move.merged)]


def _follows(context: Context, other: FoundState, in_use: bool) -> bool:
    """A copy of a folder that is in use beside the original may have become a fleet of its own, so the user says."""
    if not _is_this_fleet(context, other):
        return False
    if in_use and _has_another_folder(context, other):
        problem = _stranded(context, other)
        context.warn(f"{problem.what}; {problem.fix}")
        return False
    return True


def _has_another_folder(context: Context, other: FoundState) -> bool:
    there = other.bus == NO_FOLDER or bool(context.files.names(other.bus))
    return there and not same_bus(other.bus, context.settings.bus_dir)


def _is_this_fleet(context: Context, other: FoundState) -> bool:
    """It is if the bus folder holds an installation's mark or an event that the other state knows. Raises `OSError`."""
    files, folder = context.files, context.folder
    if same_bus(other.bus, context.settings.bus_dir):
        return True
    for machine, mark in _known_marks(other).items():
        path = folder.join(presence_path(machine))
        found = files.stamp(path) and parse_presence(decode(files.read(path, 0, MAX_PRESENCE_CHARS)))
        if found and found.installed == mark:
            return True
    for ledger in LEDGERS:
        shards = shards_among(folder.names(ledger_folder(ledger)))
        theirs = {line for log in logs_of(other.state, ledger) for line in _first_lines(files, log.path)}
        paths = (folder.join(f"{ledger_folder(ledger)}/{shard.name}") for shard in shards if shard.segment == 1)
        if theirs and any(theirs & _first_lines(files, path) for path in paths):
            return True
    return False


def _known_marks(other: FoundState) -> dict[str, str]:
    texts = (text for path, text in last_read(other.state).items() if path.startswith(PRESENCE))
    marks = {each.machine: each.installed for each in map(parse_presence, texts) if each and each.installed}
    born_s = _born_s(other)
    return {**marks, other.machine: format_time(born_s)} if born_s else marks


def _first_lines(files: Files, path: str) -> set[bytes]:
    size = (files.stamp(path) or (0,))[0]
    sample = size if path.lower().endswith(".gz") else min(size, _SAMPLE_BYTES)
    lines = next(shard_chunks(files, path, Mark(), sample), b"").splitlines() if size else []
    return {line for line in lines if b'"event_id"' in line}


def _born_s(other: FoundState) -> float:
    """0 if it is not known."""
    with suppress(DamagedState, StorageError):
        return installation_file(other.state).read().born_s
    return 0.0


# Saying what stays


def _stranded(context: Context, other: FoundState) -> Problem:
    what = f"{other.machine} has left behind {_belongings(other) or 'its local state'}, {_where(other)}"
    return Problem("stranded", what, f"to carry that over, run {_command(context.settings, other)}")


def _under_another_name(context: Context, other: FoundState) -> Iterator[Problem]:
    """Several machines may share a computer, so one that has sent everything matters only if it was the default."""
    if (trust := context.ledgers.trust()) and other.machine in trust.keyring.departed:
        return
    default = other.machine
    with suppress(BadInput):
        default = Settings.from_env({"TWINRAIL_STATE_DIR": os.fspath(context.settings.state_dir)}).machine.upper()
    held = _belongings(other) if other.machine == default or _unsent(other) else ""
    if held and _is_this_fleet(context, other):
        what = f"{context.machine} starts afresh, and {other.machine} keeps {held}, {_where(other)}"
        fix = f"if this is a rename, run `twinrail retire {other.machine} --to {context.machine}`"
        fix += f", or go back to the old name with `twinrail init {other.machine}`"
        yield Problem("renamed", what, fix)


def _of_another_folder(context: Context, other: FoundState) -> Iterator[Problem]:
    """Two fleets that both have their folder are simply two fleets."""
    apart = _has_another_folder(context, other) and _has_peers(context.folder, context.machine)
    if not apart and (held := _belongings(other)):
        what = f"{other.machine} keeps {held}, {_where(other)}, and nothing here shows that this is the same fleet"
        yield Problem("other-folder", what, f"if it is, run {_command(context.settings, other)}")


def _command(settings: Settings, other: FoundState) -> str:
    return f'`twinrail init --bus "{settings.bus_dir}" --moved-from "{other.bus}"`'


def _has_peers(folder: BusFolder, machine: str) -> bool:
    return any(name.upper() != f"{machine}.JSON" for name in folder.names(PRESENCE))


def _where(other: FoundState) -> str:
    origin = "" if other.bus == NO_FOLDER else f"from the bus folder {other.bus}, "
    return f"{origin}in {other.state.folder}"


def _belongings(other: FoundState) -> str:
    names, unsent = other.state.files.names(other.state.folder) or [], _unsent(other)
    held = ["key"] * any(name.startswith("key-") for name in names)
    held += [what for name, what in _BELONGINGS.items() if name in names]
    parts = [f"{unsent} unsent event{'s' * (unsent != 1)}"] * bool(unsent) + [f"its {what}" for what in held]
    return " and ".join(parts)


def _unsent(other: FoundState) -> int:
    journals = {ledger: logs_of(other.state, ledger)[0] for ledger in LEDGERS}
    if other.bus != NO_FOLDER:
        return sum(behind(other.state, ledger, journal) for ledger, journal in journals.items())
    count = 0
    for ledger, journal in journals.items():
        with suppress(DamagedState, StorageError):  # That state's own commands report it.
            starts = owing(other.state, ledger).values()
            count += sum(1 for _ in journal.after(min(starts, default=journal.size()), journal.size()))
    return count


# Carrying over


def _unite(context: Context, states: list[FoundState]) -> None:
    """The oldest takes over. The others are set aside last, and nothing in them is deleted."""
    settings, folder = context.settings, context.folder
    kept, *rest = sorted(states, key=lambda each: _born_s(each) or float("inf"))
    held, bus = _belongings(kept) or "its local state", real_bus(settings.bus_dir)
    if folder.shared:
        context.files.make_folder(folder.path, parents=True)
        _restore_card(context, kept.state)
    with kept.state.lock:
        for other in rest:
            with other.state.lock:
                _copy_events(other.state, kept.state)
                _copy_files(context.warn, other.state, kept.state)
        if rest and folder.shared:
            # It bears another state's mark, and would pass for a twin's.
            context.files.remove(folder.join(presence_path(settings.machine)))
        if folder.shared and not same_bus(kept.bus, bus):
            await_in_new_folder(kept.state, context.warn)
        former = [kept.bus, *(kept.move.former if kept.move else ())]
        move_file(kept.state).write(FolderMove(bus, [each for each in former if not same_bus(each, bus)], merged=False))
    for other in rest:
        move_file(other.state).write(FolderMove(bus, [], merged=True))
    context.warn(f"{settings.machine} has carried over {held} from {kept.bus}; restart agents that are running")


def _restore_card(context: Context, state: State) -> None:
    """A folder that has not synced yet lacks the capabilities, and an empty card would replace them everywhere."""
    path = card_path(context.machine)
    card, there = last_read(state).get(path.lower()), context.folder.join(path)
    text = decode(context.files.read(there, 0, MAX_FILE_BYTES)) if context.files.stamp(there) else ""
    if card and "".join(text.split()) in ("", '{"capabilities":[]}'):
        write_own(context.files, context.folder, path, card.strip().encode(), durable=True)


def _copy_events(source: State, target: State, *, is_own: bool = True) -> None:
    """What `is_own` counts as recovered, which the folder rail writes back. The journal stays one chain."""
    for ledger in LEDGERS:
        ours, (journal, recovered, heard) = logs_of(target, ledger), logs_of(source, ledger)
        present = Inventory(target.files, [log.path for log in ours if log.size()])
        written = ours[1 if is_own else 2]
        for log, into in ((journal, written), (recovered, written), (heard, ours[2])):
            lines = [event.line + b"\n" for event, _ in log.after(0, log.size()) if present.lacks(event)]
            if lines:
                into.append(b"".join(lines), durable=True)


def _copy_files(warn: Callable[[str], None], source: State, target: State) -> None:
    files = target.files
    for name in files.names(source.folder) or ():
        if name == "schedule.json":
            entry = f"twinrail-{os.path.basename(source.folder)}"
            warn(f"remove {entry} from the scheduler if it is there, and run `twinrail schedule --install`")
        elif name in _BELONGINGS or (name.startswith(_ALSO_COPIED) and not name.endswith(".lock")):
            data = files.read(source.path(name), 0, MAX_FILE_BYTES)
            if not files.stamp(target.path(name)):
                files.replace(target.path(name), data, durable=True, private=True)
            elif name in _BELONGINGS and files.read(target.path(name), 0, MAX_FILE_BYTES) != data:
                warn(f"the {_BELONGINGS[name]} in {source.path(name)} are no longer used; add them again")
