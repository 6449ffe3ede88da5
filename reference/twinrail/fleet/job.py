"""The settings of the scheduled monitor. A scheduler gives it none, and other users can read a command line."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Mapping

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import BadInput, DamagedState
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.edited_files import MAX_FILE_BYTES
from twinrail.system.files import Files, decode, describe
from twinrail.system.local_state import CacheFile, DurableFile, Lock, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LOG = "monitor.log"
FOLLOW_LOG = "follow.log"
_MAX_LOG_BYTES = 1024 * 1024
_REMEDY = "run `twinrail schedule --install` again"
# Besides twinrail's own: what the user's commands, proxies and certificates commonly depend on.
_PASSED_ON = """PATH HOME LANG LC_ALL SSL_CERT_FILE SSL_CERT_DIR
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy"""


class Installed(Record, omit_empty=("follow",)):
    using: str
    every_min: int
    at_s: float
    follow: bool = False


class Job(Record, omit_empty=("installed",), frozen=False):
    variables: Mapping[str, str]
    """Empty until `schedule` has run."""
    cwd: str
    installed: Installed | None
    """None if its entry was only shown."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Job:
        if not stored:
            return cls({}, "", None)
        variables = {name: expect(value, str) for name, value in stored["variables"].items()}
        job = cls(variables, expect(stored["cwd"], str), None)
        if entry := stored.get("installed"):
            using, follow = expect(entry["using"], str), entry.get("follow") is True
            job.installed = Installed(using, int(entry["every_min"]), float(entry["at_s"]), follow)
        return job


class _LastRun(Record):
    at_s: float


def job_file(state: State) -> DurableFile[Job]:
    return DurableFile(state, "schedule", Job.parse, _REMEDY)


def follower_lock(state: State) -> Lock:
    """`monitor --follow` holds it for as long as it runs."""
    return state.named_lock("follow")


def own_variables(settings: Settings) -> dict[str, str]:
    return {
        "MACHINE_KEY": settings.machine,
        "MACHINE_BUS_DIR": os.fspath(settings.bus_dir),
        "TWINRAIL_STATE_DIR": os.fspath(settings.state_dir),
        "BUS_RAIL2_CMD": settings.rail2_cmd,
        "BUS_RAIL2_READ_CMD": settings.rail2_read_cmd,
        "HUMAN_ALERT_CMD": settings.alert_cmd,
        "CONSENSUS_NO_BUS": "1" if settings.folder_only else "",
        "SYNC_API": settings.sync_api,
        "SYNC_APIKEY": settings.sync_apikey,
        "CONFLICT_SWEEPER_CMD": settings.sweeper_cmd,
        "SSH_KEYGEN": settings.ssh_keygen,
    }


def variables(settings: Settings, keep: Collection[str], earlier: Mapping[str, str]) -> dict[str, str]:
    """One that is unset keeps its earlier value, so a run from a barer shell does not silence the alerts."""
    for name in keep:
        if name not in os.environ and name not in earlier:
            raise BadInput(f"--keep takes the name of a variable that is set, and '{one_line(name[:20])}' is none")
    found = {**earlier, **{x: os.environ[x] for x in (*_PASSED_ON.split(), *earlier, *keep) if x in os.environ}}
    found.update({name: value for name, value in own_variables(settings).items() if value or name in os.environ})
    return {name: value for name, value in found.items() if value}


def record_run(settings: Settings) -> None:
    """A pass by hand says nothing of whether the scheduler works, so the entry's own runs are recorded apart."""
    _runs_file(State(Files(), settings.local_folder)).write(_LastRun(time.time()), in_place=True)


def last_run_s(state: State) -> float:
    """0 for never."""
    return _runs_file(state).read().at_s


def forget(state: State) -> None:
    job_file(state).remove()
    _runs_file(state).remove()


def enter(path: str) -> None:
    """Give this process the variables and the working folder that `schedule` saved."""
    try:
        job = Job.parse(json.loads(decode(Files().read(path, 0, MAX_FILE_BYTES))))
        if not job.variables:
            raise ValueError("it holds no settings")
        os.environ.update(job.variables)
    except OSError as error:
        raise BadInput(f"cannot read {path} ({describe(error)}); {_REMEDY}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise DamagedState(f"{path} is damaged; correct it, or delete it and {_REMEDY}") from None
    try:
        os.chdir(job.cwd)
    except OSError:
        pass  # Only a command with a relative path needs it, and that then fails as a rail that is down.


def _runs_file(state: State) -> CacheFile[_LastRun]:
    return CacheFile(state, "schedule-ran", lambda stored: _LastRun(float(stored.get("at_s", 0))))


class ServiceLog:
    """A service keeps its own, since the Windows task scheduler keeps none."""

    def __init__(self, settings: Settings) -> None:
        self._state = State(Files(), settings.local_folder)

    def add(self, line: str) -> None:
        """Raises `OSError`."""
        trim_log(self._state, FOLLOW_LOG)
        stamped = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}\n"
        self._state.files.append(self._state.path(FOLLOW_LOG), stamped.encode(errors="replace"))


def trim_log(state: State, name: str = LOG) -> None:
    """For one that is only ever appended to, as by launchd. Raises `OSError`."""
    if (stamp := state.files.stamp(state.path(name))) and stamp[0] > _MAX_LOG_BYTES:
        state.files.truncate(state.path(name), 0)
