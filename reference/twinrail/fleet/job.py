"""The settings of the scheduled monitor. A scheduler gives it none, and other users can read a command line."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Mapping

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line
from twinrail.system.files import Files, decode, describe
from twinrail.system.json_input import MAX_FILE_BYTES
from twinrail.system.state import State

NOTE = "schedule"
RUNS_NOTE = "schedule-ran"
# Besides twinrail's own: what the user's commands, proxies and certificates commonly depend on.
_PASSED_ON = """PATH HOME LANG LC_ALL SSL_CERT_FILE SSL_CERT_DIR
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy"""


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
    """A pass by hand says nothing of whether the scheduler works, so the entry's own runs are noted apart."""
    State(Files(), settings.local_folder).jot(RUNS_NOTE, {"at_s": time.time()})


def last_run_s(state: State) -> float:
    return float(state.load(RUNS_NOTE).get("at_s", 0))


def enter(path: str) -> None:
    """Give this process the variables and the working folder that `schedule` saved."""
    try:
        job = json.loads(decode(Files().read(path, 0, MAX_FILE_BYTES)))
        os.environ.update(job["variables"])
        folder = os.fspath(job["cwd"])
    except OSError as error:
        raise BadInput(f"cannot read {path} ({describe(error)}); run `twinrail schedule --install` again") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise BadInput(f"{path} is damaged; run `twinrail schedule --install` again") from None
    try:
        os.chdir(folder)
    except OSError:
        pass  # Only a command with a relative path needs it, and that then fails as a rail that is down.
