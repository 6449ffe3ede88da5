"""The small files in the bus folder that describe the fleet, with a local copy for when the folder is gone."""

from __future__ import annotations

from twinrail.protocol.errors import BadInput, StorageError
from twinrail.system.files import decode, describe
from twinrail.system.json_input import MAX_FILE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.system.state import State

ROSTER = "machines.json"
POLICY = "_decisions/consensus.json"
TERMS = "tier_tripwire.txt"
CARDS = "_machines"
PRESENCE = "_presence"
_NOTE = "last-read"
_MISPLACED = {"consensus.json": POLICY, "_decisions/machines.json": ROSTER}


class SharedFiles:
    """The texts as they are now, by lower-case path within the folder."""

    def __init__(self, state: State, folder: BusFolder, warn: Callable[[str], None]) -> None:
        self._folder, self._files, self._warn = folder, state.files, warn
        self._unreadable: dict[str, str] = {}
        last = {path: text for path, text in state.load(_NOTE).items() if isinstance(text, str)}
        self._texts = last
        if folder.fault() is None:
            self._texts = self._read_all(last)
            if self._texts != last:
                try:
                    state.save(_NOTE, self._texts)
                except StorageError as error:
                    warn(str(error))

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        if path in self._unreadable:
            raise BadInput(self._unreadable[path])
        return self._texts.get(path, "")

    def within(self, folder: str) -> Iterator[tuple[str, str]]:
        """The name, without `.json`, and the text of each machine's own file."""
        for path, text in sorted(self._texts.items()):
            if path.startswith(folder + "/"):
                yield path[len(folder) + 1 : -5], text

    def where(self, path: str) -> str:
        return self._folder.join(path)

    def _read_all(self, last: dict[str, str]) -> dict[str, str]:
        texts = {}
        for path in self._paths(last):
            key, full = path.lower(), self._folder.join(path)
            try:
                stamp = self._files.stamp(full)
                if stamp:
                    texts[key] = decode(self._files.read(full, 0, min(stamp[0], MAX_FILE_BYTES)))
            except FileNotFoundError:
                continue
            except OSError as error:
                fault = f"cannot read {full} ({describe(error)}); fix its permissions"
                self._warn(fault)
                if key in last:
                    texts[key] = last[key]
                else:
                    self._unreadable[key] = fault
        return texts

    def _paths(self, last: dict[str, str]) -> Iterator[str]:
        for folder in ("", "_decisions/", CARDS + "/", PRESENCE + "/"):
            try:
                names = self._files.names(self._folder.join(folder)) or []
            except OSError:
                yield from (path for path in last if path[: path.rfind("/") + 1] == folder)
                continue
            for name in names:
                key = folder + name.lower()
                if key in _MISPLACED:
                    self._warn(f"{self._folder.join(folder + name)} is ignored; move it to {_MISPLACED[key]}")
                elif key in (ROSTER, POLICY, TERMS) or (folder[:-1] in (CARDS, PRESENCE) and key.endswith(".json")):
                    yield folder + name
