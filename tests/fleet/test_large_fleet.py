"""A read takes no longer for each further machine's card and presence."""

from pathlib import Path

from support.fleet import Disk


class Watched(Disk):
    def __init__(self):
        self.read_from = set()

    def read_spans(self, path, spans):
        self.read_from.add("/".join(Path(path).parts[-2:]))
        return super().read_spans(path, spans)


def test_reading_mail_opens_no_card_or_presence_of_another_machine(fleet):
    disk = Watched()
    _, laptop, _ = fleet("HUB", "LAPTOP", "GPU")
    hub = fleet.node("HUB", files=disk)
    hub.init(capabilities=["docker"])
    fleet.sync()
    laptop.send("@docker", "build the image")
    fleet.sync()
    disk.read_from.clear()
    assert [each.text for each in hub.read()] == ["build the image"]
    assert hub.pending() == []
    opened = {path for path in disk.read_from if path.startswith(("_machines/", "_presence/"))}
    assert "_machines/HUB.json" in opened and opened <= {"_machines/HUB.json", "_presence/HUB.json"}


def test_a_read_leaves_the_others_in_the_copy_for_when_the_folder_is_gone(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.init(capabilities=["gpu"])
    fleet.sync()
    hub.peers()
    hub.read()
    hub.lose_folder()
    assert {each.name: list(each.capabilities) for each in hub.peers()} == {"HUB": [], "LAPTOP": ["gpu"]}
