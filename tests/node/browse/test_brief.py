"""The morning after: `brief`, and the log with decisions and results."""

import pytest

from support.projects import project
from twinrail import BadInput
from twinrail.text import render


def test_a_brief_goes_by_when_things_ended_and_says_who_is_waited_for(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    old, plain, bad, dropped = (hub.task("LAPTOP", text).id for text in ("old", "plain", "bad", "dropped"))
    checked, slow = hub.task("LAPTOP", "checked", review="HUB").id, hub.task("LAPTOP", "slow").id
    vat, refused = hub.propose("prices include VAT").id, hub.propose("free shipping").id
    risky = hub.propose("close the shop", tier=2).id
    fleet.sync()
    laptop.result(old, "long ago", evidence="runs/0.json")
    fleet.advance(3 * 24 * 60)
    for job in (plain, checked, bad):
        laptop.result(job, "no disk" if job == bad else "0.91", evidence="runs/1.json", failed=job == bad)
    laptop.accept(vat)
    laptop.reject(refused, "too costly")
    fleet.sync()
    laptop.read()
    hub.verify(checked, "runs/1.json says 0.91 on line 3")
    hub.cancel(dropped, "not needed")
    hub.commit(vat)
    form = hub.ask("Which region?").id
    fleet.sync()

    brief = hub.brief()
    assert [(x.id, x.verified) for x in brief.decided] == [(vat, False)]
    assert [(x.id, x.verified, x.outcome) for x in brief.done] == [(checked, True, "0.91"), (plain, False, "0.91")]
    assert [(x.id, x.status, x.outcome) for x in brief.failed] == [
        (dropped, "cancelled", "not needed"),
        (refused, "rejected", "too costly"),
        (bad, "failed", "no disk"),
    ]
    assert [(x.id, x.waits_for) for x in brief.waiting] == [
        (form, ["HUMAN"]),
        (risky, ["HUMAN"]),
        (vat, ["HUB", "LAPTOP"]),
        (slow, ["LAPTOP"]),
    ]
    assert f"  task #{plain[:8]} [done, unreviewed] plain => 0.91" in render.brief(brief).splitlines()
    assert [x.id for x in hub.brief("1w").done] == [checked, plain, old]
    short = hub.brief(limit=1)
    assert short.more == {"done": 1, "failed": 2, "waiting": 3}
    assert "failed: 3, of which 1 are shown" in render.brief(short)
    hub.lose_index()
    assert hub.brief().replace(since="") == brief.replace(since="")
    assert render.brief(hub.brief("2026-07-11")).startswith("since 2026-07-11 00:00:00Z")
    with pytest.raises(BadInput, match="no time"):
        hub.brief("lately")


def test_an_agents_brief_leaves_out_other_projects(fleet, tmp_path):
    hub, _ = fleet("HUB", "LAPTOP")
    shop, blog = (fleet.node("HUB", agent=name, work_dir=project(tmp_path, name)) for name in ("shop", "blog"))
    for node, name in ((hub, "none"), (shop, "shop"), (blog, "blog")):
        node.cancel(node.task("LAPTOP", name).id, "not needed")
        node.propose(name)
    brief = shop.brief(limit=2)
    assert ([x.text for x in (*brief.failed, *brief.waiting)], brief.more) == (["shop", "none"] * 2, {})
    assert len(hub.brief().failed) == 3


def test_a_brief_takes_the_same_steps_after_a_long_past(fleet):
    hub, _ = fleet("HUB", "LAPTOP")

    def steps(past):
        for _ in range(past):
            hub.cancel(hub.task("LAPTOP", "evaluate").id, "not needed")
        fleet.advance(2 * 24 * 60)
        hub.brief()
        count = []
        hub._context.messages._index.db.set_progress_handler(lambda: count.append(1), 1)
        assert not hub.brief().failed
        return len(count)

    assert 1.1 * steps(2) >= steps(40)


def test_the_log_can_include_decisions_and_results_and_follow_them(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name, job = hub.propose("reindex").id, hub.task("LAPTOP", "evaluate").id
    stream = hub.follow(last=5, outcomes=True)

    def shown(entries):
        return [(each.kind, each.text, each.status) for each in entries]

    assert shown(next(stream)) == [("decision", "reindex", "proposed"), ("task", "evaluate", "sent")]
    fleet.sync()
    laptop.result(job, "0.91", evidence="runs/1.json")
    fleet.sync()
    assert shown(next(stream)) == [("result", "0.91", "done")]
    laptop.accept(name)
    fleet.sync()
    hub.commit(name)
    assert shown(next(stream)) == [("decision", "reindex", "committed")]
    first = hub.transcript(outcomes=True, limit=2)
    rest = hub.transcript(outcomes=True, before=first.older)
    assert ([x.kind for x in (*first.entries, *rest.entries)], rest.older) == (["decision", "result", "task"], None)
    assert [x.kind for x in hub.transcript().entries] == ["task"]
