"""Agents on the machines of a test fleet."""

import json

import pytest

from twinrail import Refused
from twinrail.protocol.events import format_time


def agents(fleet, *names, **policy):
    """Joined agents that know each other, from names such as "HUB/api"."""
    fleet(*dict.fromkeys(name.partition("/")[0] for name in names), **policy)
    nodes = [fleet.node(name.partition("/")[0], agent=name.partition("/")[2]) for name in names]
    for node in nodes:
        node.join(project=fleet.root)
    fleet.sync()
    return nodes


def meet(fleet, channel, *nodes):
    for node in nodes:
        node.join_channel(channel)
    fleet.sync()


def refusal(code, verb, *args, **options):
    """Calls `verb`, and returns the extras of the refusal that it must meet."""
    with pytest.raises(Refused) as caught:
        verb(*args, **options)
    assert caught.value.code == code
    return caught.value.extras


def inject(fleet, actor, kind, **fields):
    """An event in every message ledger that no verb has checked."""
    fleet.now_s += 1
    n = round(fleet.now_s) % 1_000_000
    envelope = {"event_id": f"{n:032x}", "type": kind, "actor": actor, "ts": format_time(fleet.now_s)}
    event = {**envelope, "v": 1, "seq": n, "n": n, "prev": "", **fields}
    fleet.append(actor, json.dumps(event).encode() + b"\n", "messages")
    return event["event_id"]
