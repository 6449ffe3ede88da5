"""Where each platform keeps a user's files. It loads nothing else, as a hook starts with it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def state_dir_in(env: Mapping[str, str]) -> str:
    return os.path.expanduser(env.get("TWINRAIL_STATE_DIR", "").strip() or default_state_dir(env))


def default_state_dir(env: Mapping[str, str]) -> str:
    if sys.platform == "win32":
        base = env.get("LOCALAPPDATA") or os.path.join(home(env), "AppData", "Local")
    elif sys.platform == "darwin":
        base = os.path.join(home(env), "Library", "Application Support")
    else:
        base = env.get("XDG_STATE_HOME", "")
        base = base if os.path.isabs(base) else os.path.join(home(env), ".local", "state")
    return os.path.join(base, "twinrail")


def home(env: Mapping[str, str]) -> str:
    return env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")
