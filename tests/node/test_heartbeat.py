"""Every verb that writes shows that its agent lives."""

import pytest

from support.fleet import RoomRail
from twinrail import Node, Settings
from twinrail.fleet.settings import NO_FOLDER

VERBS = {
    "propose": lambda api, given, n: api.propose(f"rotate log {n}"),
    "accept": lambda api, given, n: api.accept(given.decisions[n]),
    "task": lambda api, given, n: api.task("HUB", f"count table {n}"),
    "ack": lambda api, given, n: api.ack(given.tasks[n]),
    "send": lambda api, given, n: api.send("HUB", f"step {n}"),
    "note": lambda api, given, n: api.note(f"step {n}"),
    "claim": lambda api, given, n: api.claim([f"src/{n}"]),
    "ask": lambda api, given, n: api.ask(f"Is step {n} fine?"),
}
ROUNDS = 7


class Given:
    """What the hub has put to the agent beforehand."""

    def __init__(self, hub):
        self.decisions = [hub.propose(f"compress log {n}").id for n in range(ROUNDS)]
        self.tasks = [hub.task("LAPTOP/api", f"count file {n}").id for n in range(ROUNDS)]


@pytest.fixture(params=["folder", "no folder"])
def pair(request, fleet):
    if request.param == "folder":
        hub, _ = fleet("HUB", "LAPTOP")
        return hub, fleet.node("LAPTOP", agent="api")

    def node(machine, agent=""):
        settings = Settings(machine, NO_FOLDER, fleet.root / machine, agent)
        fleet.nodes.append(Node(settings, clock=lambda: fleet.now_s, rails=[RoomRail(fleet.room)], alert_rails=[]))
        return fleet.nodes[-1]

    hub = node("HUB")
    hub.init()
    node("LAPTOP").init()
    return hub, node("LAPTOP", "api")


@pytest.mark.parametrize("verb", VERBS)
def test_an_agent_that_uses_one_verb_alone_stays_busy_and_keeps_the_floor(fleet, pair, verb):
    hub, api = pair
    api.join(project=fleet.root)
    api.take_floor("a long job")
    fleet.sync()
    fleet.advance(1)
    given = Given(hub)
    fleet.sync()
    for n in range(ROUNDS):
        fleet.advance(2)
        VERBS[verb](api, given, n)
    fleet.sync()
    assert (hub.ping("api").state, hub.floor().holder) == ("busy", "LAPTOP/api")
