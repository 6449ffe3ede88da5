"""One machine's end of a rail, driven as bus_send drives it, and parcels to send along it."""

import base64
import json
import random

from twinrail.rails.rail import FullRail, Home, Parcel
from twinrail.rails.registry import open_rail
from twinrail.system.files import Files
from twinrail.system.local_state import State

TIMEOUT_S = 30
MAX_CALLS = 2000


def parcel(number, text=None, ledger="messages", headline=None, actor="HUB"):
    text = f"message {number}" if text is None else text
    ids = random.Random(number)
    event = {
        "event_id": ids.randbytes(16).hex(),
        "type": "MSG",
        "actor": actor,
        "ts": "2026-07-11T03:30:00.000000Z",
        "v": 1,
        "seq": number,
        "n": number,
        "prev": ids.randbytes(32).hex(),
        "text": text,
    }
    line = json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode()
    return Parcel(ledger, line, f"{actor} -> ALL: {text[:60]} #{number:08x}" if headline is None else headline)


def long_parcel(number, size_bytes):
    """A parcel whose line has exactly that size, and hardly compresses."""
    room = size_bytes - len(parcel(number, "").line)
    text = base64.b64encode(random.Random(number).randbytes(room)).decode()[:room]
    return parcel(number, text, headline=f"HUB -> ALL: a long report #{number:08x}")


def arrived(parcels):
    """The parcels as a reader gets them."""
    return [sent.replace(headline="") for sent in parcels]


class End:
    """Each call gets its memo afresh from JSON, and only a call that returns has it stored."""

    def __init__(self, rail, two_way=True, home=None):
        """`home` is the local state of a rail that needs one: a folder with the machine's name."""
        self.rail = open_rail(rail, two_way=two_way) if isinstance(rail, str) else rail
        self.memos = {"push": "{}", "pull": "{}"}
        self.pushes = 0
        self.talk, self.warnings = [], []
        if isinstance(self.rail, FullRail):
            self.rail.attach(Home(home.name, State(Files(), str(home)), self.warnings.append, self.warnings.append))

    def _call(self, kind, *arguments, timeout_s=TIMEOUT_S):
        memo = json.loads(self.memos[kind])
        result = getattr(self.rail, kind)(*arguments, memo, timeout_s)
        self.memos[kind] = json.dumps(memo, allow_nan=False)
        return result

    def push(self, parcels, **limit):
        self.pushes += 1
        return self._call("push", parcels, **limit)

    def pull(self, **limit):
        return self._call("pull", **limit)

    def send(self, *parcels):
        for _ in range(MAX_CALLS):
            if not parcels:
                return
            parcels = parcels[self.push(parcels) :]
        raise AssertionError("the parcels never got out")

    def read(self):
        """Every parcel that is waiting. Talk is added to `talk`."""
        parcels = []
        for _ in range(MAX_CALLS):
            haul = self.pull()
            parcels += haul.parcels
            self.talk += haul.talk
            if not haul.more:
                return parcels
        raise AssertionError("the rail never ran out of pages")
