"""Files that people edit or sync tools carry, and rail URLs."""

from __future__ import annotations

import json
from pathlib import Path

from fuzzer import machine
from fuzzer.case import bomb
from fuzzer.machine import attempt
from fuzzer.target import MIB, Target, require, text_of
from twinrail import BadInput, Files, Settings
from twinrail.fleet import shared_files
from twinrail.fleet.fleet import Presence
from twinrail.fleet.syncthing import link, status
from twinrail.fleet.workplace import PROJECT_FILE, Workplace
from twinrail.rails import registry
from twinrail.system import edited_files
from twinrail.system.files import decode

_SECRET = "SECRETSECRET"
_JSON_BOMBS = (bomb("", "["), bomb("", '{"a":', "1", "}"), bomb("{", '"key@N@":1,', '"a":1}'), bomb('{"a":', "9", "}"))
_MEMBER = {"label": "hub", "role": "x", "capabilities": ["gpu"], "deviceID": "A-B", "board": False, "sleeper": "yes"}
_POLICY = {"leader": "HUB", "arbiter_order": "HUB, ME", "peer_timeout_min": {"ME": 5}, "require_evidence": True}
_POLICY.update(dict.fromkeys((key for key in shared_files.POLICY_KEYS if key not in _POLICY), 3))
_PRESENCE = Presence("HUB", machine.START_S, machine.START_S, machine.START_S, ["gpu"], "x", True).encode()
_FILES = {
    "machines.json": json.dumps({"machines": {"HUB": _MEMBER, "ME": {}}}).encode(),
    "_decisions/consensus.json": json.dumps(_POLICY).encode(),
    "_machines/HUB.json": json.dumps(_MEMBER).encode(),
    "_presence/HUB.json": _PRESENCE,
    "tier_tripwire.txt": "# ours\nprod-db\nfreigeben # release\n\u524a\u9664\n".encode(),
}


def rules(data: bytes) -> None:
    json.dumps(
        shared_files.Policy(edited_files.parse_settings(decode(data), "file", lambda _: None)).pinned(["HUB"]),
        allow_nan=False,
    )


def rule_seeds() -> list[bytes]:
    return [_FILES["_decisions/consensus.json"], json.dumps(_POLICY, indent=1).encode("utf-16")]


def members(data: bytes) -> None:
    machines = edited_files.parse_settings(decode(data), "file", lambda _: None).section("machines")
    for name in machines.names():
        shared_files.RosterEntry(name).take(machines.section(name))


def member_seeds() -> list[bytes]:
    return [_FILES["machines.json"]]


def shared_file(data: bytes) -> None:
    """The first line names the file. A slip in it may stop a verb, with an error that says so."""
    name, _, content = data.partition(b"\n")
    machine.lay_out({**_FILES, text_of(name) if text_of(name) in _FILES else "machines.json": content})
    with machine.node("ME") as me:
        attempt(me.peers)
        attempt(me.propose, "reindex prod-db")
        attempt(me.task, "@gpu", "build")
        attempt(me.tick)


def shared_seeds() -> list[bytes]:
    return [name.encode() + b"\n" + content for name, content in _FILES.items()]


def saved(data: bytes) -> None:
    Path("settings.json").write_bytes(data)
    Path(Settings.from_env({"TWINRAIL_STATE_DIR": ".", "HOME": "home"}).checked().local_folder).exists()


def saved_seeds() -> list[str]:
    return ['{"machine": "HUB", "bus_dir": "~/bus"}', '{"machine": "hub", "bus_dir": "none"}']


def project(data: bytes) -> None:
    """A file that is there names a project or is refused, so that work never strays into no project."""
    Path(PROJECT_FILE).write_bytes(data)
    require(Workplace(Files(), str(Path.cwd()), "api", lambda _: None).project().name, "it passes for no project")


def project_seeds() -> list[bytes]:
    reviewed = json.dumps({"project": "shop", "review": "@gpu"}, indent=1)
    return [
        b'{"project": "blog"}',
        b'{"project": "a-1", "review": "any"}',
        reviewed.encode(),
        reviewed.encode("utf-16"),
    ]


def syncthing(data: bytes) -> None:
    Path("config.xml").write_bytes(data)
    config = status.read_config(Files(), "config.xml")
    link.innermost_folder(config.folders.items() if config else (), "bus")


def syncthing_seeds() -> list[str]:
    gui = '<gui enabled="true" tls="false"><address>0.0.0.0:8384</address><apikey>k</apikey></gui>'
    return [f'<?xml version="1.0" encoding="utf-8"?><configuration><folder id="a" path="~/b"/>{gui}</configuration>']


def url(data: bytes) -> None:
    registry.masked(text_of(data))
    try:
        registry.open_rail(text_of(data))
    except BadInput as error:
        require(_SECRET not in str(error) + registry.masked(text_of(data)), "the refusal shows the token")
        raise


def url_seeds() -> list[str]:
    return [
        f"matrix://{_SECRET}@localhost:8008/%23room:localhost",
        f"ntfy://me:{_SECRET}@[::1]:80/topic",
        f"tgram://1:{_SECRET}/-5?api=http://localhost/a",
        f"slack://xoxb-{_SECRET}/C1?api=http://localhost",
        f"discord://{_SECRET}/1?api=http://localhost",
        f"nats+tls://{_SECRET}@localhost/stream?ca=~/ca.pem",
        f"git+https://me:{_SECRET}@localhost:8443/team/my%20fleet.git",
    ]


TARGETS = (
    Target("policy", rules, rule_seeds, (BadInput,), shared_files.POLICY_KEYS, _JSON_BOMBS, bomb_bytes=MIB // 32),
    Target("roster", members, member_seeds, (BadInput,), shared_files.MEMBER_KEYS, _JSON_BOMBS),
    Target("shared-files", shared_file, shared_seeds, share=0.05, memory_floor_bytes=2 * MIB),
    Target(
        "project-file", project, project_seeds, (BadInput,), ["HUB", "none"], _JSON_BOMBS, memory_floor_bytes=2 * MIB
    ),
    Target("saved-settings", saved, saved_seeds, (BadInput,), share=0.5, memory_floor_bytes=2 * MIB),
    Target(
        "syncthing",
        syncthing,
        syncthing_seeds,
        (BadInput,),
        ["&#0;", "&a;", "<!DOCTYPE a [", '<!ENTITY a "b">', "<![CDATA["],
        (bomb("", "<a>", "", "</a>"),),
        share=0.5,
        # The file is read into a buffer of its greatest size.
        memory_floor_bytes=status.MAX_CONFIG_BYTES + MIB,
    ),
    Target(
        "urls",
        url,
        url_seeds,
        (BadInput,),
        ["%00", "%ff", "%2F", "?api=", "?ca=", "://"],
        (
            bomb("ntfy://", "a@"),
            bomb("nats://", "%41", "@a"),
            bomb("ntfy://", "a@[1", "/"),
            bomb("matrix://a@a/!", "/"),
        ),
    ),
)
