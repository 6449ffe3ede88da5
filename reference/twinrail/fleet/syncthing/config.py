"""Syncthing's own settings file. Reading it calls nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree

from twinrail.fleet.settings import home
from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record
from twinrail.system.files import Files, decode, describe

MAX_CONFIG_BYTES = 8 << 20
_EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class Config(Record):
    path: str
    api: str
    key: str
    folders: Mapping[str, str]
    """Each folder's path, by id."""


def usual_places(env: Mapping[str, str]) -> list[str]:
    user = home(env)
    if sys.platform == "win32":
        places = [os.path.join(env.get("LOCALAPPDATA") or os.path.join(user, "AppData", "Local"), "Syncthing")]
    elif sys.platform == "darwin":
        places = [os.path.join(user, "Library", "Application Support", "Syncthing")]
    else:
        bases = (env.get("XDG_CONFIG_HOME"), f"{user}/.config", env.get("XDG_STATE_HOME"), f"{user}/.local/state")
        places = [os.path.join(base, "syncthing") for base in bases if base]
    return [place for place in (env.get("STHOMEDIR"), env.get("STCONFDIR"), *places) if place]


def read(files: Files, place: str) -> Config | None:
    """`place` is `config.xml` or its folder. None if it is not there. Raises `BadInput`."""
    path = os.path.abspath(os.path.expanduser(place))
    path = path if path.lower().endswith(".xml") else os.path.join(path, "config.xml")
    try:
        root = ElementTree.fromstring(decode(files.read(path, 0, MAX_CONFIG_BYTES)).lstrip())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BadInput(f"cannot read {path} ({describe(error)}); set SYNC_API and SYNC_APIKEY instead") from None
    except (ElementTree.ParseError, ValueError) as error:
        raise BadInput(f"{path} is not Syncthing's settings ({error}); set SYNC_API and SYNC_APIKEY instead") from None
    gui, address = root.find("gui"), root.findtext("gui/address", "").strip()
    host, _, port = address.rpartition(":")
    if gui is None or gui.get("enabled") == "false" or not port.isdigit():
        raise BadInput(f"{path} gives Syncthing's API no TCP address; turn its GUI on, at 127.0.0.1 and a port")
    api = f"{'https' if gui.get('tls') == 'true' else 'http'}://{_EVERY_ADDRESS.get(host, host)}:{port}/rest"
    folders = {folder.get("id", ""): folder.get("path", "") for folder in root.findall("folder")}
    return Config(path, api, gui.findtext("apikey", "").strip(), folders)


def holding(folders: Iterable[tuple[str, str]], bus_dir: str) -> tuple[str, str] | None:
    """Of these (id, path) pairs, the innermost folder that holds the bus folder: its id, and the way down from it."""
    bus, found = os.path.join(os.path.realpath(bus_dir), ""), []
    for name, path in folders:
        try:
            root = os.path.join(os.path.realpath(os.path.expanduser(path)), "")
        except ValueError:
            continue  # A path that this system cannot spell is not the bus folder's.
        if name and path and os.path.normcase(bus).startswith(os.path.normcase(root)):
            found.append((name, bus[len(root) :].replace(os.sep, "/")))
    return min(found, key=lambda each: len(each[1]), default=None)
