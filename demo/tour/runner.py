"""The demo's command line."""

from __future__ import annotations

import argparse
import importlib
import json
import pkgutil
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tour import live, stories
from tour.narrator import Failed, Skip, show
from tour.stage import Stage

ABOUT = """Each machine below is a real twinrail node with a folder of its own, and nothing travels between folders
until a `sync` line. The chat and the human's alert channel are in memory, and the clock moves when told."""


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=f"{ABOUT} Exits 1 if a story's check fails.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write each story's outcome and checks here")
    parser.add_argument(
        "--console", action="store_true", help="instead, open the console on a fleet that keeps working"
    )
    options = parser.parse_args(argv)
    if options.console:
        if options.json:
            parser.error("--console tells no stories, so --json has nothing to write; give one of them")
        return live.run()
    report = options.json
    show(ABOUT)
    results = [_tell(module.name) for module in pkgutil.iter_modules(stories.__path__)]
    count = Counter(result["status"] for result in results)
    show(f"\n{count['passed']} passed, {count['failed']} failed, {count['skipped']} skipped")
    if report:
        try:
            report.write_text(json.dumps({"ok": not count["failed"], "scenarios": results}, indent=2) + "\n")
        except OSError as error:
            print(f"error: cannot write {report} ({error.strerror}); give --json another path", file=sys.stderr)
            return 2
    return 1 if count["failed"] else 0


def _tell(name: str) -> dict[str, object]:
    story = importlib.import_module(f"{stories.__name__}.{name}")
    title, status, reason = str(story.__doc__).splitlines()[0], "passed", ""
    show(f"\n== {name.partition('_')[0].upper()}. {title}")
    with tempfile.TemporaryDirectory(prefix="twinrail-demo-") as folder, closing(Stage(Path(folder))) as stage:
        try:
            story.play(stage)
            if not stage.checks:
                raise Failed("the story checked nothing")
        except Skip as error:
            status, reason = "skipped", str(error)
        except Failed as error:
            status, reason = "failed", str(error)
        except Exception as error:
            # One story that breaks must not hide how the others fare.
            traceback.print_exc()
            status, reason = "failed", f"{type(error).__name__}: {error}"
        if reason:
            stage.line(status.upper(), reason)
    return {"name": name, "title": title, "status": status, "reason": reason, "checks": stage.checks}
