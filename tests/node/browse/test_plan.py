"""`Node.plan`, and how the lists and the brief are narrowed."""

import json
import random

import pytest

from twinrail.node.browse import plan


def texts(found):
    return [each.text for each in found]


def test_a_plan_is_the_same_from_each_of_its_steps_also_once_they_are_done(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    build = hub.task("LAPTOP", "build").id
    lint, test = (hub.task("LAPTOP", text, after=[build]).id for text in ("lint", "test"))
    pack = hub.task("LAPTOP", "pack", after=[test, lint]).id
    alone = hub.task("LAPTOP", "water the plants").id
    fleet.sync()
    for name in (build, lint, test, pack):
        laptop.result(name, "fine", evidence="out.log")
        laptop.tick()
    for name in (build, lint, test, pack):
        found = laptop.plan(name)
        assert (found.id, texts(found.steps), found.cut) == (name, ["build", "lint", "test", "pack"], False)
        assert {each.status for each in found.steps} == {"done"}
    assert texts(laptop.plan(alone).steps) == ["water the plants"]


def test_a_retry_takes_the_place_of_the_tries_before_it(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    choice = hub.propose("use tabs").id
    first = latest = hub.task("LAPTOP", "format", after=[choice]).id
    last = hub.task("LAPTOP", "print", after=[first]).id
    for _ in range(2):
        hub.cancel(latest, "not now")
        latest = hub.retry(latest).id
    for name in (choice, first, latest, last):
        steps = hub.plan(name).steps
        assert [each.id for each in steps] == [choice, latest, last]
        assert [each.after for each in steps[1:]] == [[choice], [latest]]
    assert hub.plan(first).id == latest


def test_each_step_follows_what_it_needs_and_a_large_plan_is_cut_to_the_nearest(fleet, monkeypatch):
    hub, _ = fleet("HUB", "LAPTOP")
    chance, ids = random.Random(1), []
    for number in range(25):
        after = chance.sample(ids, min(len(ids), chance.randint(1, 3)))
        ids.append(hub.task("LAPTOP", f"step {number}", after=after).id)
    for limit in (25, 24, 6):
        monkeypatch.setattr(plan, "MAX_STEPS", limit)
        found = hub.plan(ids[12])
        order = [each.id for each in found.steps]
        assert (len(set(order)), found.cut, ids[12] in order) == (limit, limit < 25, True)
        assert all(set(each.after) <= set(order[:place]) for place, each in enumerate(found.steps))


@pytest.mark.parametrize("word", ["laptop", "LAPTOP/web", "p99", "src/cart", "#412a", "412abcde", "count p99"])
def test_the_filter_finds_a_task_by_its_sender_criteria_scope_or_the_start_of_its_id(fleet, word):
    hub, _ = fleet("HUB", "LAPTOP")
    ids = (f"412abcde{number:024x}" for number in range(99))
    web = fleet.node("LAPTOP", agent="web", new_id=lambda: next(ids))
    web.task("HUB", "count the words", criteria="p99 under 200 ms", scope="src/cart")
    hub.task("HUB", "count the sheep")
    fleet.sync()
    assert texts(hub.browse("task", text=word).entries) == ["count the words"]


def test_no_filter_matches_inside_an_id_not_even_one_that_a_text_quotes(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    first = hub.task("LAPTOP", "print it").id
    hub.task("LAPTOP", "frame it", after=[first])
    hub.cancel(first, "no paper")
    held, choice = hub.task("LAPTOP", "pay the rent", tier=2).id, hub.propose("use tabs").id
    hub.tick()
    for kind, name in (("task", first), ("decision", held), ("decision", choice)):
        assert hub.browse(kind, text=name[:8]).entries
        assert [hub.browse(kind, text=part).entries for part in (name[2:8], name[12:20])] == [[], []]


def test_the_lists_and_the_brief_can_be_narrowed_to_one_project(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    for name in ("Shop", "blog", ""):
        folder = fleet.root / f"tree-{name}"
        (folder / ".git").mkdir(parents=True)
        if name:
            (folder / ".twinrail.json").write_text(json.dumps({"project": name}))
        agent = fleet.node("HUB", agent="coder", work_dir=folder)
        agent.task("LAPTOP", f"open {name}")
        agent.cancel(agent.task("LAPTOP", f"dropped {name}").id, "no")
    assert texts(hub.browse("task", project="shop").entries) == ["dropped Shop", "open Shop"]
    brief = hub.brief(project="SHOP")
    assert (texts(brief.failed), texts(brief.waiting), brief.more) == (["dropped Shop"], ["open Shop"], {})
    assert [len(hub.brief(project=name).failed) for name in ("", "*", "nothing")] == [3, 0, 0]
