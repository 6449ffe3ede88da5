"""Real Syncthing instances on loopback that share one folder: `with mesh("HUB", "LAPTOP") as (hub, laptop)`."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from support.servers import find_program, free_port, http

FOLDER = "fleet bus"
OFFLINE = {
    "globalAnnounceEnabled": "false",
    "localAnnounceEnabled": "false",
    "relaysEnabled": "false",
    "natEnabled": "false",
    "crashReportingEnabled": "false",
    "startBrowser": "false",
    "stunKeepaliveStartS": "0",
    "urAccepted": "-1",
    "autoUpgradeIntervalH": "0",
    "reconnectionIntervalS": "5",
    # At a low priority it would starve among the other tests.
    "setLowPriority": "false",
}


@contextlib.contextmanager
def mesh(*names, tls=False, programs=("syncthing",)):
    """The instances take the `programs` in turn."""
    found = itertools.cycle([find_program(program) for program in programs])
    with tempfile.TemporaryDirectory(prefix="syncthing-") as root, contextlib.ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            instances = list(pool.map(Instance, found, [Path(root) / name for name in names]))
        for instance in instances:
            instance.configure(instances, tls)
            stack.callback(instance.stop)
            instance.start()
        connected(*instances)
        yield instances


def connected(*instances):
    for one in instances:
        wait_for(lambda one=one: all(one.sees(other) for other in instances if other is not one))


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while True:
        with contextlib.suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline, "Syncthing did not get there in time"
        time.sleep(0.03)


class Instance:
    """`user` is a home folder with Syncthing's settings in Linux's usual place, and `bus` is the shared folder."""

    def __init__(self, program, user):
        self.name, self.user, self.home, self.bus = user.name, user, user / ".config" / "syncthing", user / "bus"
        (self.bus / ".stfolder").mkdir(parents=True)
        self.home.mkdir(parents=True)
        self._command = [program, "serve", "--home", self.home, "--no-browser", "--no-restart", "--no-upgrade"]
        self.major = int(re.search(rb" v(\d+)", subprocess.check_output([program, "--version"], timeout=60))[1])
        flags = ["--no-default-folder", "--skip-port-probing"] if self.major == 1 else ["--no-port-probing"]
        generate = [program, "generate", "--home", self.home, *flags]
        subprocess.run(generate, check=True, capture_output=True, timeout=120)
        config = ElementTree.parse(self.home / "config.xml")
        self.id, self.key = config.find("device").get("id"), config.findtext("gui/apikey")
        self.address, self.gui = f"tcp://127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.api = f"http://{self.gui}/rest"
        self._process = None

    def configure(self, instances, tls):
        config = ElementTree.parse(self.home / "config.xml")
        root, self._tls = config.getroot(), tls
        for name, value in {**OFFLINE, "listenAddress": self.address}.items():
            root.find(f"options/{name}").text = value
        root.find("gui/address").text = self.gui
        root.find("gui").set("tls", str(tls).lower())
        watcher = {"fsWatcherEnabled": "true", "fsWatcherDelayS": "10", "rescanIntervalS": "3600"}
        folder = ElementTree.SubElement(root, "folder", id=FOLDER, path=str(self.bus), type="sendreceive", **watcher)
        for other in instances:
            ElementTree.SubElement(folder, "device", id=other.id)
            if other is not self:
                device = ElementTree.SubElement(root, "device", id=other.id, name=other.name)
                ElementTree.SubElement(device, "address").text = other.address
        config.write(self.home / "config.xml")

    def start(self):
        # Without its monitor Syncthing is one process, so nothing holds the database once `stop` has returned.
        env = {**os.environ, "STMONITORED": "yes"}
        with open(self.home / "log", "ab") as log:
            self._process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
        if self._tls:
            wait_for(
                lambda: "Ready to synchronize" in (log := (self.home / "log").read_text()) and "GUI and API" in log
            )
        else:
            wait_for(lambda: self.call("GET", "system/ping"))

    def stop(self):
        """As in a power cut."""
        if self._process:
            self.signal(signal.SIGKILL)
            self._process.wait()
            self._process = None

    def signal(self, number):
        self._process.send_signal(number)

    def call(self, method, path, body=None):
        return json.loads(http(method, f"{self.api}/{path}", body, {"X-API-Key": self.key}) or "{}")

    def sees(self, other):
        return self.call("GET", "system/connections")["connections"][other.id]["connected"]

    def change_folder(self, **settings):
        self.call("PATCH", f"config/folders/{FOLDER.replace(' ', '%20')}", settings)

    def change_device(self, other, **settings):
        self.call("PATCH", f"config/devices/{other.id}", settings)

    def scan(self):
        self.call("POST", "db/scan")


def in_step(*instances):
    """Whether their folders hold the same files."""

    def files(bus):
        paths = (path for path in bus.rglob("*") if path.is_file() and not path.name.startswith("."))
        return {path.relative_to(bus): path.read_bytes() for path in paths}

    first = files(instances[0].bus)
    return all(files(other.bus) == first for other in instances[1:])
