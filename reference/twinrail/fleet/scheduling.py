"""The scheduled monitor: its saved settings, and its entry in each system's scheduler."""

from __future__ import annotations

import json
import os
import plistlib
import shlex
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from html import escape

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import BadInput, DamagedState
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.edited_files import MAX_FILE_BYTES
from twinrail.system.files import Files, decode, describe
from twinrail.system.local_state import CacheFile, DurableFile, Lock, State, expect
from twinrail.system.processes import PACKAGE_FOLDER, Child
from twinrail.system.spawn import Ended
from twinrail.system.user_folders import home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.protocol.vocabulary import Scheduler

LOG = "monitor.log"
FOLLOW_LOG = "follow.log"
_MAX_LOG_BYTES = 1024 * 1024
_REMEDY = "run `twinrail schedule --install` again"
# Besides twinrail's own: what the user's commands, proxies and certificates commonly depend on.
_PASSED_ON = """PATH HOME LANG LC_ALL SSL_CERT_FILE SSL_CERT_DIR
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy"""
EVERY_MIN = 5
_INTERVALS_MIN = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60)
_CALL_S = 30.0
_RESTART_S = 10
_MAX_CRON_COMMAND_BYTES = 990


class Installed(Record, omit_empty=("follow",)):
    using: str
    every_min: int
    at_s: float
    follow: bool = False


class Job(Record, omit_empty=("installed",), frozen=False):
    """The scheduled monitor's settings. A scheduler gives it none, and other users can read a command line."""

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


def job_variables(settings: Settings, keep: Collection[str], earlier: Mapping[str, str]) -> dict[str, str]:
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


def forget_job(state: State) -> None:
    job_file(state).remove()
    _runs_file(state).remove()


def enter_job(path: str) -> None:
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


class SchedulerEntry:
    """`folder` is the machine's private state folder, whose name tells its entry from those of other fleets."""

    def __init__(self, files: Files, folder: str, command: Sequence[str], every_min: int, follow: bool) -> None:
        self._files, self._folder, self._command, self._every_min = files, folder, command, every_min
        self._follow = follow
        """The command stays, so the scheduler only has to start it, and again when it ends."""
        self._name = f"twinrail-{os.path.basename(folder)}"
        if not all(word.isprintable() for word in (folder, *command)):
            raise BadInput("no scheduler takes a path with a line break or control character in it; rename the folder")

    def text(self) -> str:
        raise NotImplementedError

    def install(self) -> None:
        """Replaces an earlier entry of this machine and fleet."""
        raise NotImplementedError

    def remove(self) -> bool:
        """Whether there was one."""
        raise NotImplementedError

    def _write(self, path: str, data: bytes) -> None:
        self._files.make_folder(os.path.dirname(path), parents=True)
        self._files.replace(path, data, durable=True)


class Cron(SchedulerEntry):
    def text(self) -> str:
        """The output goes to a file, or cron would mail it at every pass of an outage."""
        command = " ".join(map(_cron_word, self._command))
        command += f" >{_cron_word(os.path.join(self._folder, LOG))} 2>&1 # {self._name}"
        if len(os.fsencode(command)) > _MAX_CRON_COMMAND_BYTES:
            raise BadInput("the line is too long for cron; set TWINRAIL_STATE_DIR to a shorter path")
        return f"{'0' if self._every_min == 60 else f'*/{self._every_min}'} * * * * {command}"

    def install(self) -> None:
        self._put([*self._others(self._table()), os.fsencode(self.text())])

    def remove(self) -> bool:
        table = self._table()
        others = self._others(table)
        if others != table:
            self._put(others)
        return others != table

    def _table(self) -> list[bytes]:
        """A table that cannot be read is not an empty one: writing it back would drop the user's other jobs."""
        ended = _call("crontab", "-l")
        table, errors = ended.output, ended.errors
        has_none = not table and (not errors or "no crontab" in errors.lower() or "No such file" in errors)
        if ended.code and not has_none:
            raise BadInput(f"`crontab -l` failed ({errors}), so nothing was changed; add the line by hand")
        return table.removesuffix(b"\n").split(b"\n") if table else []

    def _others(self, table: list[bytes]) -> list[bytes]:
        return [line for line in table if not line.rstrip().endswith(f"# {self._name}".encode())]

    def _put(self, table: list[bytes]) -> None:
        _require("crontab", "-", stdin=b"".join(line + b"\n" for line in table))


class Systemd(SchedulerEntry):
    def text(self) -> str:
        return "\n".join(f"# {path}\n{unit}" for path, unit in self._units().items()).rstrip()

    def install(self) -> None:
        self.remove()
        for path, unit in self._units().items():
            self._write(path, unit.encode())
        _require("systemctl", "--user", "daemon-reload")
        _require("systemctl", "--user", "enable", "--now", f"{self._name}.{'service' if self._follow else 'timer'}")

    def remove(self) -> bool:
        present = [path for kind in ("timer", "service") if self._files.stamp(path := f"{self._stem()}.{kind}")]
        if present:
            _call("systemctl", "--user", "disable", "--now", os.path.basename(present[0]))
            for path in present:
                self._files.remove(path)
            _require("systemctl", "--user", "daemon-reload")
        return bool(present)

    def _stem(self) -> str:
        base = os.environ.get("XDG_CONFIG_HOME") or os.path.join(home(os.environ), ".config")
        return os.path.join(base, "systemd", "user", self._name)

    def _units(self) -> dict[str, str]:
        stem, head = self._stem(), "[Unit]\nDescription=twinrail monitor\n\n"
        words = [word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") for word in self._command]
        # systemd expands variables in the arguments, but not in the program's path.
        command = " ".join(f'"{word}"' for word in (words[0], *(word.replace("$", "$$") for word in words[1:])))
        if self._follow:
            # With `mixed`, only the monitor is asked to end, and it ends its workers.
            service = f"[Service]\nExecStart={command}\nRestart=always\nRestartSec={_RESTART_S}\nKillMode=mixed\n"
            return {f"{stem}.service": f"{head}{service}\n[Install]\nWantedBy=default.target\n"}
        minute = "00" if self._every_min == 60 else f"0/{self._every_min}"
        return {
            f"{stem}.service": f"{head}[Service]\nType=oneshot\nExecStart={command}\nSuccessExitStatus=1\n"
            "TimeoutStartSec=30min\n",
            f"{stem}.timer": f"{head}[Timer]\nOnCalendar=*:{minute}\nAccuracySec=1s\n\n"
            "[Install]\nWantedBy=timers.target\n",
        }


class Launchd(SchedulerEntry):
    def text(self) -> str:
        when = {"KeepAlive": True} if self._follow else {"StartInterval": 60 * self._every_min}
        job = {"Label": self._name, "ProgramArguments": list(self._command), **when}
        log = dict.fromkeys(("StandardOutPath", "StandardErrorPath"), os.path.join(self._folder, LOG))
        # Without the last key, a job cannot read a file that a cloud folder has evicted.
        return plistlib.dumps({**job, **log, "RunAtLoad": True, "MaterializeDatalessFiles": True}).decode().rstrip()

    def install(self) -> None:
        """With `bootstrap`, since `load` exits 0 when it fails."""
        self.remove()
        self._write(self._path(), self.text().encode() + b"\n")
        _call("launchctl", "enable", f"{self._domain()}/{self._name}")
        _require("launchctl", "bootstrap", self._domain(), self._path())

    def remove(self) -> bool:
        present = self._files.stamp(self._path()) is not None
        if present:
            _call("launchctl", "bootout", f"{self._domain()}/{self._name}")
            self._files.remove(self._path())
        return present

    def _domain(self) -> str:
        if sys.platform == "win32":
            raise BadInput("Windows has no launchd; leave --using out")
        return f"gui/{os.getuid()}"

    def _path(self) -> str:
        return os.path.join(home(os.environ), "Library", "LaunchAgents", f"{self._name}.plist")


class TaskScheduler(SchedulerEntry):
    def text(self) -> str:
        """As XML, since `schtasks /TR` takes 261 characters and makes a task that stops on battery.

        No second instance is started while one runs, so a trigger in each minute restarts a monitor that follows.
        """
        every_min, limit = (1, "PT0S") if self._follow else (self._every_min, "PT30M")
        return f"""<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <TimeTrigger>
      <Repetition><Interval>PT{every_min}M</Interval></Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>{limit}</ExecutionTimeLimit>
  </Settings>
  <Actions>
    <Exec>
      <Command>{escape(self._program(), quote=False)}</Command>
      <Arguments>{escape(subprocess.list2cmdline(self._command[1:]), quote=False)}</Arguments>
    </Exec>
  </Actions>
</Task>"""

    def install(self) -> None:
        path = os.path.join(self._folder, "task.xml")
        self._write(path, f'<?xml version="1.0" encoding="UTF-16"?>\n{self.text()}\n'.encode("utf-16"))
        _require("schtasks", "/Create", "/F", "/TN", self._name, "/XML", path)
        _call("schtasks", "/End", "/TN", self._name)  # One that follows would go on with its old settings.
        if self._follow:
            _require("schtasks", "/Run", "/TN", self._name)

    def remove(self) -> bool:
        present = _call("schtasks", "/Query", "/TN", self._name).code == 0
        if present:
            _call("schtasks", "/End", "/TN", self._name)
            _require("schtasks", "/Delete", "/F", "/TN", self._name)
        return present

    def _program(self) -> str:
        """pythonw opens no window."""
        windowless = os.path.join(os.path.dirname(self._command[0]), "pythonw.exe")
        return windowless if self._files.stamp(windowless) else self._command[0]


SCHEDULERS: dict[Scheduler, type[SchedulerEntry]] = {
    "cron": Cron,
    "systemd": Systemd,
    "launchd": Launchd,
    "schtasks": TaskScheduler,
}
_USUAL = {"win32": "schtasks", "darwin": "launchd"}.get(sys.platform, "cron")


def scheduler_name(given: str | None, *, follow: bool = False) -> Scheduler:
    """By default, this system's usual one."""
    name = (given or ("systemd" if follow and _USUAL == "cron" else _USUAL)).lower()
    if follow and name == "cron":
        raise BadInput("cron cannot keep a monitor running; leave out --follow, or choose another with --using")
    if name not in SCHEDULERS:
        raise BadInput(f"there is no scheduler '{one_line(name, 40)}'; there are: {', '.join(SCHEDULERS)}")
    return name


def entry_for(scheduler: str, state: State, every_min: float = EVERY_MIN, *, follow: bool = False) -> SchedulerEntry:
    """The entry that runs the monitor with this machine's saved settings."""
    if every_min not in _INTERVALS_MIN:
        raise BadInput(f"the minutes between passes must divide an hour: {', '.join(map(str, _INTERVALS_MIN))}")
    launcher = os.path.join(PACKAGE_FOLDER, "cli", "by_path.py")
    command = [os.path.abspath(sys.executable), launcher, "monitor", "--settings", job_file(state).path]
    command += ["--follow", "--every", str(int(every_min))] if follow else []
    return SCHEDULERS[scheduler_name(scheduler)](state.files, state.folder, command, int(every_min), follow)


def _cron_word(word: str) -> str:
    """cron ends a command at a bare `%`. Escaped outside the quotes, it reads the same to cron and to a shell."""
    return "\\%".join(shlex.quote(part) for part in word.split("%"))


def _call(*argv: str, stdin: bytes = b"") -> Ended:
    try:
        with Child(argv, stdin=stdin, merge_stderr=False, env={**os.environ, "LC_ALL": "C"}) as child:
            code = child.wait(_CALL_S)
            if code is None:
                raise BadInput(f"{argv[0]} did not finish in {_CALL_S:.0f} s; add the entry by hand")
            return Ended(code, b"".join(child.output()), one_line(child.error_text()))
    except OSError as error:
        raise BadInput(
            f"cannot run {argv[0]} ({describe(error)}); install it, or choose with --using {'|'.join(SCHEDULERS)}"
        ) from None


def _require(*argv: str, stdin: bytes = b"") -> None:
    ended = _call(*argv, stdin=stdin)
    if ended.code:
        what = f"`{shlex.join(argv)}` exited with code {ended.code} ({ended.errors})"
        raise BadInput(f"{what}; fix that, or add the entry by hand")
