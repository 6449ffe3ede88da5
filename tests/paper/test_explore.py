import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from twinrail.protocol.decisions import drafts as decision_drafts
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.decisions import guards

PAPER = Path(__file__).resolve().parents[2] / "paper"


@pytest.fixture
def explorer(monkeypatch):
    monkeypatch.syspath_prepend(str(PAPER))
    return lambda name: importlib.import_module(f"explorer.{name}")


def test_no_promise_breaks_at_a_small_depth(tmp_path):
    command = [sys.executable, str(PAPER / "explore.py"), "--depth", "2", "--json", "out.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    results = json.loads((tmp_path / "out.json").read_text())
    assert results["failures"] == [] and f"{results['states']:,} states" in done.stdout
    assert results["states"] == sum(row["states"] for row in results["setups"]) < results["transitions"]
    reached = {status for row in results["setups"] for status in row["reached"]}
    assert reached == {"proposed", "countered", "agreed", "rejected", "escalated", "committed", "conflict"}


def test_the_search_goes_on_to_done(explorer):
    results = explorer("runner").explore(2, [explorer("setups").Setup(2, "A", 1, committed=True)])
    assert results["failures"] == [] and "done" in results["setups"][0]["reached"]


def test_the_reductions_lose_no_outcome(explorer):
    for setup in (each for each in explorer("setups").SETUPS if (each.tier, each.owner, each.quorum) == (0, None, 1)):
        depth = 1 if setup.committed and setup.forging else 2
        reduced, whole = (explorer("search").Search(setup, depth, reduced=each) for each in (True, False))
        reduced.run()
        whole.run()
        assert reduced.views.outcomes == whole.views.outcomes and reduced.states < whole.states


def allow(*_):
    return None


def first_come(events):
    folding = decision_fold._DecisionFold(events := list(events))
    folding.events = list(dict.fromkeys(events))
    return folding.run()


def vetoed(events, fold=decision_fold.fold):
    state = fold(events)
    if state and state.position.rejects:
        state.commits, state.status = [], "rejected"
    return state


def on_nothing(state, me, commit=decision_drafts.commit, **options):
    return [each.replace(basis=[]) for each in commit(state, me, **options)]


def at_tier_1(position, tier, *rest, check=guards.check_commit):
    return check(position, min(tier, 1), *rest)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "setup", "promise", "events"),
    [
        (guards, "check_accept", allow, {}, "SECOND_MACHINE", 3),
        (guards, "check_owner", allow, {}, "ONE_COMMIT", 3),
        (guards, "check_commit", at_tier_1, {"tier": 2, "forging": True}, "TIER_2", 3),
        (guards, "check_commit", allow, {"forging": True}, "SECOND_MACHINE", 2),
        (guards, "check_override", allow, {"forging": True}, "SECOND_MACHINE", 2),
        (guards, "is_done", bool, {"committed": True}, "TWO_PROOFS", 4),
        (guards, "check_proof", allow, {"committed": True}, "TWO_PROOFS", 5),
        (decision_fold._DecisionFold, "_one_act", lambda *_: True, {"owner": None, "committed": True}, "ONE_COMMIT", 4),
        (decision_fold, "fold", first_come, {}, "ANY_ORDER", 3),
        (decision_fold, "fold", vetoed, {"committed": True}, "STAYS", 4),
        (decision_drafts, "commit", on_nothing, {}, "COUNTED", 3),
        (decision_drafts, "ask", lambda state, *_: [decision_drafts.escalation(state, "asked", "")], {}, "ONCE", 2),
    ],
)
def test_a_planted_fault_gives_a_shortest_counter_example(
    explorer, monkeypatch, owner, name, fault, setup, promise, events
):
    monkeypatch.setattr(owner, name, fault)
    chosen = explorer("setups").Setup(**{"tier": 1, "owner": "A", "quorum": 1, **setup})
    (failure,) = explorer("runner").explore(3, [chosen])["failures"]
    assert failure["promise"] == getattr(explorer("oracle"), promise)
    assert len(failure["trace"]) == events + 1 and failure["trace"][0].startswith("#1 A writes PROPOSE")
