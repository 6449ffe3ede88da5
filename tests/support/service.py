"""An always-on monitor, started as a scheduler would start it."""

import re
from pathlib import Path

from support.shell import eventually


class Service:
    def __init__(self, shell, machine):
        settings = shell.json(machine, "schedule", "--follow")["settings_file"]
        self.folder = Path(settings).parent
        self.process = shell.start(None, "monitor", "--settings", settings, "--follow", "--every", "60")
        eventually(lambda: (self.folder / "monitor.json").exists())

    def log(self):
        return (self.folder / "follow.log").read_text()

    def pids(self):
        return [int(each) for each in re.findall(r"as process (\d+)", self.log())]
