"""`--console`: the real console, on a small fleet that keeps working in real time."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
import webbrowser
from contextlib import closing
from pathlib import Path

import twinrail
from tour.crew import Crew
from tour.narrator import show
from tour.scene import Scene

STEP_S = 2.5
# Nothing else is passed on, so that the user's own fleet and chat stay out of it.
_KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "HOME", "USERPROFILE", "LOCALAPPDATA")


def run() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="twinrail-demo-") as folder, closing(Scene(Path(folder))) as scene:
            crew = Crew(scene)
            crew.set_the_scene()
            return _serve(scene, crew)
    except KeyboardInterrupt:
        return 0


def _serve(scene: Scene, crew: Crew) -> int:
    settings = scene.hub.settings
    env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    env.update(MACHINE_KEY=settings.machine, MACHINE_BUS_DIR=str(settings.bus_dir))
    env.update(TWINRAIL_STATE_DIR=str(settings.state_dir), PYTHONPATH=str(Path(twinrail.__file__).parents[1]))
    command = [sys.executable, "-B", "-m", "twinrail", "console", "--port", "0"]
    command += ["--key", str(scene.key)] if scene.key else []
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as console:
        try:
            url = console.stdout.readline().strip() if console.stdout else ""
            if not url:
                return 1
            show(f"{url}\nThe agents are scripted. Approve, answer, speak in #release, or stop them all.")
            # With no screen, `webbrowser` would start a text browser in this terminal.
            has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
            if sys.stdout.isatty() and has_screen:
                webbrowser.open(url)
            while console.poll() is None:
                crew.step()
                time.sleep(STEP_S)
            return 0 if console.returncode == 130 else 1
        finally:
            console.terminate()
