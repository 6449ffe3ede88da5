"""Notes and claims."""

import random

import pytest

from support.agents import agents, refusal
from twinrail import BadInput


def test_notes_last_and_wake_nobody(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    first = api.note("use port 5433", "DB")
    fleet.advance(180)
    api.note("the index is built", "db")
    api.note("lunch is at one")
    fleet.sync()
    assert web.read() == []
    assert [x.text for x in web.notes("db")] == ["use port 5433", "the index is built"]
    for since in ("2h", first.id[:8]):
        assert [x.topic for x in web.notes(since=since)] == ["db", "general"]
    assert [len(web.notes(since=since)) for since in (first.ts, first.ts[:10], first.ts[:16])] == [3, 3, 3]
    assert [x.topic for x in web.notes(limit=1)] == ["general"]
    with pytest.raises(BadInput, match="2h"):
        web.notes(since="last week")


def test_a_claim_covers_what_is_within_until_it_is_released_or_runs_out(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    api.claim(["./src/db/**", "README.md"], reason="schema")
    fleet.sync()
    for path in ("src\\DB\\x.py", "src", ".", "docs/../readme.md"):
        assert refusal("claimed", web.claim, ["free", path])["holder"] == "HUB/api"
    assert [x.path for x in web.claim(["src/dbx"])] == ["src/dbx"]
    assert (web.release(["README.md"]), [x.path for x in api.release(["src"])]) == ([], ["src/db"])
    fleet.advance(50)
    api.claim(["README.md"])
    fleet.advance(50)
    fleet.sync()
    assert [(x.path, x.reason) for x in web.claims()] == [("README.md", "schema")]
    fleet.advance(11)
    assert web.claims() == []
    with pytest.raises(BadInput):
        api.claim(["../elsewhere"])


@pytest.mark.parametrize("seed", range(5))
def test_claims_made_in_a_partition_have_one_winner_and_each_loser_is_told_once(fleet, seed):
    chance, nodes = random.Random(seed), agents(fleet, "HUB/a", "LAPTOP/b", "NAS/c")
    for node in chance.sample(nodes, 3):
        node.skew_s = chance.uniform(-300, 300)
        node.claim([chance.choice(["src", "src/db", "src/db/x.py"])])
    told = {node.name: [] for node in nodes}
    for pair in [chance.sample(nodes, 2) for _ in range(3)] + [nodes, nodes]:
        fleet.sync(*pair)
        for node in pair:
            told[node.name] += node.texts()
    ((winner,),) = {tuple(x.holder for x in node.claims()) for node in nodes}
    assert {name: len(texts) for name, texts in told.items()} == {x: int(not winner.startswith(x)) for x in told}
    next(node for node in nodes if winner.startswith(node.name)).release()
    fleet.sync()
    assert nodes[0].claims() == []
