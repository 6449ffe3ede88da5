"""parse_everything.py BUS MACHINE: the baseline `pending`, which parses and groups every event on every run."""

from __future__ import annotations

import glob
import json
import os
import sys


def main(bus: str, machine: str) -> None:
    topics: dict[str, list[dict[str, str]]] = {}
    for path in glob.glob(os.path.join(glob.escape(bus), "_*", "log-*.jsonl")):
        with open(path, encoding="utf-8") as shard:
            for line in shard:
                event = json.loads(line)
                topics.setdefault(event.get("proposal_id") or event.get("topic") or event["event_id"], []).append(event)
    for topic, events in topics.items():
        last = max(events, key=lambda event: event["ts"])
        if last["type"] in ("PROPOSE", "COUNTER") and last["actor"] != machine:
            print(f"AWAIT-MY-RESPONSE #{topic[:8]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
