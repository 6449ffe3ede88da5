"""Commands over a Git rail and no folder, less their time with a folder, against git by itself. And what it stores.

`send` is held against git's own commit and push, and `pending` against `git ls-remote`, over a path and over HTTP.
Sizes are of the repacked remote: events at a commit each, and a day of ticks five minutes apart.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.rows import Row, require
from bench.timing import medians
from bench.workbench import Bench
from twinrail import Node, Settings

TEXT = "the build is green on main; the two slow tests are marked"
REF = "refs/twinrail/events/HUB"
TICK_EVERY_S = 300


def measure(bench: Bench) -> Iterator[Row]:
    remotes, many = bench.support("git_remote"), bench.size(10_000, quick=20)
    for events in (10, many):
        with remotes.GitServer(bench.folder()) as server:
            folder = bench.folder()
            _write_history(server, folder, events)
            if events == many:
                yield Row(f"{events:,} events, a commit each, packed", _packed_bytes(server) / 1e6, "MB")
            for way, url in (("a path", remotes.GitFolder.url(server)), ("HTTP", server.url())):
                yield from _compare(bench, folder, url, f"{way}, {events:,} events")
    yield _presence(bench, remotes.GitFolder(bench.folder()))


def _write_history(remote: Any, folder: Path, events: int) -> None:
    """In a bus folder, and at the remote as if each event had been sent alone, a second after the last."""
    with Node(Settings("HUB", folder / "bus", folder / "state")) as hub:
        hub.init()
        hub.send_many([("ALL", f"{TEXT} ({number})") for number in range(events)], force=True)
        hub.pending()
    lines = (line for path in sorted(folder.glob("bus/_messages/*")) for line in path.read_bytes().splitlines())
    commit = b"commit %s\ncommitter HUB <twinrail@invalid> %d +0000\ndata <<END\ntwinrail 1\n\nmessages %s\nEND\n"
    first_s = int(time.time()) - events
    remote.git("fast-import", stdin=b"".join(commit % (REF.encode(), *each) for each in enumerate(lines, first_s)))


def _compare(bench: Bench, folder: Path, url: str, where: str) -> Iterator[Row]:
    install, state, tree = bench.install, bench.folder(), bench.folder()
    with Node(Settings("HUB", "none", state), on_warning=lambda _: None) as hub:
        hub.init()
        hub.add_rail(url)
        require(not hub.problems(), "the history did not come back whole")

    def command_s(bus: object, state: Path, expected: str, *words: str) -> float:
        env = {"MACHINE_KEY": "HUB", "MACHINE_BUS_DIR": str(bus), "TWINRAIL_STATE_DIR": str(state)}
        run = install.run(*install.twinrail, *words, env=env)
        require(expected in run.output, f"`{words[0]}` printed {run.output[:300]!r}")
        return run.time_s

    def git_s(*words: str) -> float:
        return install.run("git", "-C", str(tree), "-c", "user.name=a", "-c", "user.email=a@invalid", *words).time_s

    def commit_and_push_s() -> float:
        (tree / "log").write_text(f"{TEXT} ({next(numbers)})\n")
        return git_s("commit", "-qam", TEXT) + git_s("push", "-q", plain_url, f"HEAD:refs/heads/{tree.name}")

    plain_url, numbers = url.removeprefix("git+"), itertools.count()
    (tree / "log").touch()
    git_s("init", "-q", "--initial-branch=main")
    git_s("add", "log")
    over_git, usual = partial(command_s, "none", state), partial(command_s, folder / "bus", folder / "state")
    send = ("send", "ALL", TEXT, "--force")
    sends = {"git": partial(over_git, "git ok", *send), "usual": partial(usual, "folder ok", *send)}
    yield _row(f"send over {where} / commit and push", medians(bench.rounds, {**sends, "raw": commit_and_push_s}), 1.5)
    checks = {"git": partial(over_git, "", "pending"), "usual": partial(usual, "", "pending")}
    listing = partial(git_s, "ls-remote", plain_url)
    yield _row(f"pending over {where} / ls-remote", medians(bench.rounds, {**checks, "raw": listing}), 1.3)


def _row(name: str, time_s: dict[str, float], target: float) -> Row:
    figures = {f"{trial}_ms": 1000 * each for trial, each in time_s.items()}
    return Row(name, max(0.0, time_s["git"] - time_s["usual"]) / time_s["raw"], "x", at_most=target, figures=figures)


def _presence(bench: Bench, remote: Any) -> Row:
    ticks, late_s = bench.size(86400 // TICK_EVERY_S, quick=2), 0
    with Node(Settings("HUB", "none", bench.folder()), clock=lambda: time.time() + late_s) as hub:
        hub.init()
        hub.add_rail(remote.url())
        before = _packed_bytes(remote)
        for _ in range(ticks):
            late_s += TICK_EVERY_S
            hub.tick()
    require(int(remote.git("rev-list", "--count", REF)) > ticks, "a tick did not show its presence")
    return Row(f"presence of {ticks} ticks, packed", (_packed_bytes(remote) - before) / 1e3, "kB")


def _packed_bytes(remote: Any) -> int:
    """The pack and its index."""
    remote.git("repack", "-adfq", "--no-write-bitmap-index")
    return sum(path.stat().st_size for path in remote.path.glob("objects/pack/*"))
