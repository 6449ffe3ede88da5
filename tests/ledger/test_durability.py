"""Nothing rests on lines that a power cut could still take."""

import errno

import pytest

from twinrail import Files, StorageError


class FailingSync(Files):
    """A log with `part` in its path takes lines, but cannot be synced afterwards."""

    def __init__(self, part):
        self.part = part

    def append(self, path, data, *, durable=False):
        if durable and not data and self.part and self.part in path:
            raise OSError(errno.EIO, "Input/output error")
        return super().append(path, data, durable=durable)


class FullForCopies(Files):
    def append(self, path, data, *, durable=False):
        if data and ".heard." in path:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().append(path, data, durable=durable)


@pytest.mark.parametrize("log", ["heard", "recovered", "memory"])
def test_a_commit_is_not_written_unless_the_events_behind_it_are_durable(fleet, log):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    if log == "recovered":
        hub = hub.lose_state()
    with pytest.raises(StorageError, match="No space|free space" if log == "memory" else f"{log}.*Input/output error"):
        fleet.node("HUB", files=FullForCopies() if log == "memory" else FailingSync(log)).commit(name)
    assert [each["type"] for each in hub.written()] == ["PROPOSE"]
    assert hub.commit(name).status == "committed"


def test_a_rail_is_not_given_journal_lines_that_are_not_durable(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "first")
    fleet.node("HUB").send("LAPTOP", "by a writer that was killed before its fsync")
    files, posted = FailingSync("messages.journal"), len(fleet.room.lines)
    shaky = fleet.node("HUB", chat=True, files=files)
    shaky.tick()
    assert len(fleet.room.lines) == posted
    assert any("Input/output error" in each for each in shaky.warnings)
    files.part = None
    shaky.tick()
    assert "killed before its fsync" in fleet.room.lines[posted]


def test_a_rail_is_read_again_when_what_it_brought_is_not_durable(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    hub.send("LAPTOP", "by the chat")
    shaky = fleet.node("LAPTOP", chat=True, files=FailingSync("messages.heard"))
    shaky.tick()
    assert any("Input/output error" in each for each in shaky.warnings)
    shaky.close()
    (shaky.local / "messages.heard.jsonl").write_bytes(b"")
    laptop = fleet.node("LAPTOP", chat=True)
    laptop.tick()
    assert laptop.texts() == ["by the chat"]


def test_the_folder_is_not_given_journal_lines_that_are_not_durable(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.lose_folder()
    hub.send("LAPTOP", "by a writer that was killed before its fsync", force=True)
    hub.regain_folder()
    files = FailingSync("messages.journal")
    shaky = fleet.node("HUB", files=files, alert_rails=[])
    shaky.tick()
    assert hub.written("messages") == []
    files.part = None
    shaky.tick()
    assert "killed before its fsync" in hub.written("messages")[0]["text"]
