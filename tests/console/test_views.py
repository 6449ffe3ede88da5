"""Lists, timelines, plans and the brief, in Chromium."""

import json
import random
import re
import time
import typing

import pytest

from twinrail.protocol import vocabulary
from twinrail.protocol.events import TYPES
from twinrail.protocol.projects import Code

PHONE = {"width": 360, "height": 740}
EVENT_WORDS = (
    """async (events) => { const { eventWords } = await import("/words.js"); return events.map(eventWords) }"""
)
LAY_OUT = """async (plans) => { const { layOut } = await import("/tracks.js"); return plans.map(layOut) }"""


@pytest.fixture
def trio(fleet):
    fleet.now_s = time.time()
    return fleet("HUB", "LAPTOP@gpu", "NAS@gpu")


def go(page, place):
    page.evaluate("place => { location.hash = `#/${place}` }", place)


def agent_in(fleet, project, machine="HUB"):
    folder = fleet.root / f"tree-{project}"
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    (folder / ".twinrail.json").write_text(json.dumps({"project": project}))
    return fleet.node(machine, agent=project, work_dir=folder)


def test_no_type_of_event_and_no_way_of_answering_lacks_its_words(trio, serve, visit):
    client = serve(trio[0])
    page, types = visit(client.url), [*TYPES, "LATER"]
    *known, (unknown, _) = page.evaluate(EVENT_WORDS, [{"type": each} for each in types])
    assert unknown == "Unknown to this version: LATER"
    assert [each for each, (words, _) in zip(types, known) if re.search(r"Unknown|undefined|[A-Z]{3}", words)] == []
    ways = re.search(r"const WAYS = (.*)", client.request("GET", "/timeline.js")[2].decode())[1]
    assert set(re.findall(r"(\w+):", ways)) == set(typing.get_args(vocabulary.AnswerWay))


def test_the_filter_finds_sender_criteria_and_scope_but_nothing_inside_an_id(fleet, trio, serve, visit, expect):
    hub = trio[0]
    web = fleet.node("LAPTOP", agent="web")
    wanted = web.task("NAS", "count the words", criteria="p99 is low", scope="src/cart").id
    hub.task("NAS", "water the plants")
    fleet.sync()
    page = visit(serve(hub).url, "tasks")
    for words in ("laptop/web", "p99", "src/cart", wanted[:8]):
        page.get_by_label("Filter").fill(words)
        expect(page.locator(".listing .title")).to_have_text(["count the words"])
        page.get_by_label("Filter").fill(wanted[9:20])
        expect(page.locator(".listing")).to_contain_text("No match")


def test_a_timeline_says_what_the_human_said_who_won_and_why_a_machine_said_no(fleet, trio, serve, visit, expect):
    hub, laptop, nas = trio
    yes, no = (hub.propose(text, tier=2).id for text in ("buy a disk", "buy a boat"))
    hub.propose("indent with tabs", id="indent")
    laptop.propose("indent with spaces", id="indent")
    job = hub.task("@gpu", "train the model")
    fleet.sync()
    laptop.reject(no, "we have no harbour")
    first, second = (laptop, nas) if job.holder == "LAPTOP" else (nas, laptop)
    first.decline(job.id, "my disk is full")
    fleet.sync()
    hub.approve(yes, "the old one is full")
    hub.deny(no, "too dear")
    hub.settle("indent", "LAPTOP", "the formatter wants them")
    for _ in range(2):
        fleet.advance(21)
        hub.tick()
    page = visit(serve(hub).url)
    for place, facts, steps in (
        (f"decisions/{yes}", "Yes, unsigned", ["The human said yes.*the old one is full"]),
        (f"decisions/{no}", "No, unsigned", ["Rejected.*we have no harbour", "The human said no.*too dear"]),
        ("decisions/indent", "LAPTOP", ["settled the conflict.*LAPTOP's proposal stands: indent with spaces"]),
        (
            f"tasks/{job.id}",
            f"{first.name} declined: my disk is full{second.name} did not answer in time",
            ["Declined.*my disk is full", f"Found nobody else to ask.*{second.name} did not answer in time"],
        ),
    ):
        go(page, place)
        expect(page.locator(".step")).to_contain_text([re.compile(each) for each in steps])
        expect(page.locator(".facts")).to_contain_text(facts)


def test_the_timeline_of_a_held_command_has_all_of_it_and_its_run(fleet, trio, serve, visit, expect):
    hub, agent = trio[0], fleet.node("HUB", agent="web")
    command = f"git push --force origin {'long-' * 200}end"
    held = agent.guard(command, folder=fleet.root, timeout_s=0).id
    hub.approve(held, "go on")
    assert agent.guard(command, folder=fleet.root, timeout_s=0).may_run
    page = visit(serve(hub).url, f"decisions/{held}")
    expect(page.locator(".record .exact")).to_have_text(command)
    words = ["Asked to run a command", "Asked the human", "The human said yes", "Let the command run"]
    expect(page.locator(".step b")).to_have_text(words)


def test_a_task_shows_its_rounds_its_code_a_hold_and_whether_it_was_reviewed(
    fleet, trio, serve, visit, expect, monkeypatch
):
    hub, laptop, nas = trio
    for node, code in ((laptop, Code("a" * 40, "main", dirty=True)), (nas, Code("b" * 40, "", dirty=False))):
        monkeypatch.setattr(node._context, "code", lambda code=code: code)
    checked, unchecked = (hub.task("LAPTOP", "count the words", review=each).id for each in ("NAS", "none"))
    held = hub.task("LAPTOP", "pay the rent", tier=2).id
    fleet.sync()
    laptop.result(unchecked, "1204", evidence="wc -w")
    page = visit(serve(hub).url, f"tasks/{checked}")
    for count, judge, verdict in (("12", nas.reject, "too few"), ("1204", nas.verify, "words.txt line 1 has 1204")):
        laptop.result(checked, count, evidence="wc -w")
        fleet.sync()
        expect(page.locator(".round").last).to_contain_text("It waits for NAS")
        nas.read()
        judge(checked, verdict)
        fleet.sync()
    rounds = [r"Round 1failed.*reported: 12Code.*NAS found: too few", r"Round 2passedreviewed on another commit"]
    expect(page.locator(".round")).to_contain_text([re.compile(each) for each in rounds])
    expect(page.locator(".facts")).to_contain_text("aaaaaaaaaa on main, with uncommitted changes")
    for name, words in ((checked, "done, verified"), (unchecked, "done, unreviewed"), (held, "held for you")):
        go(page, f"tasks/{name}")
        expect(page.locator(".record .badge").first).to_have_text(words)
    page.get_by_role("link", name="Answer it").click()
    expect(page.locator(".need")).to_contain_text("pay the rent")


def test_a_plan_is_walked_retried_and_cancelled_by_keyboard_on_a_phone(fleet, trio, serve, visit, expect):
    hub, laptop, _ = trio
    build = hub.task("LAPTOP", "build <b>it</b>").id
    lint, test = (hub.task("LAPTOP", text, after=[build]).id for text in ("lint", "test " + "x" * 200))
    pack = hub.task("LAPTOP", "pack", after=[lint, test]).id
    fleet.sync()
    laptop.result(build, "no compiler", evidence="build.log", failed=True)
    fleet.sync()
    page = visit(serve(hub).url, f"tasks/{pack}")
    page.set_viewport_size(PHONE)
    steps, statuses = page.locator(".steps li"), page.locator(".steps .badge")
    expect(statuses).to_have_text(["failed", "blocked", "blocked", "blocked"])
    expect(steps).to_contain_text(["build <b>it</b>", "after 1", "after 1", "after 2, 3"])
    assert page.evaluate(
        "() => [...document.querySelectorAll('.detail, .steps')].every(x => x.scrollWidth <= x.clientWidth)"
    )

    steps.last.get_by_role("link").focus()
    expect(page.locator(".unsettled")).to_have_count(0)
    for key in ("Home", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(statuses).to_have_text(["sent", "waiting", "waiting", "waiting"])
    expect(steps.first).to_contain_text("a retry")
    expect(page.locator(".unsettled")).to_have_count(0)
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".question")).to_have_text("lint")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    page.get_by_role("dialog").get_by_label("Your reason").fill("the linter is gone")
    hub.task("LAPTOP", "sign", after=[pack])
    expect(steps).to_have_count(5)
    expect(page.locator(".unsettled")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(statuses).to_have_text(["sent", "cancelled", "waiting", "blocked", "blocked"])
    assert hub.status(lint).events[-1].text == "the linter is gone"


def test_a_wide_plan_stays_narrow_opens_at_its_step_and_takes_one_tab(trio, serve, visit, expect):
    hub = trio[0]
    choice = hub.propose("split the corpus").id
    parts = [hub.task("LAPTOP", f"part {number}", after=[choice]).id for number in range(50)]
    merge = hub.task("LAPTOP", "merge", after=parts).id
    hub.cancel(parts[20], "it is empty")
    page = visit(serve(hub).url, f"tasks/{merge}")
    current = page.locator(".steps [aria-current]")
    expect(current).to_contain_text("after 50 steps")
    expect(current).to_be_in_viewport()
    assert page.locator(".tracks").first.bounding_box()["width"] < 60
    expect(page.locator(".steps a:not([tabindex='-1'])")).to_have_count(1)
    page.get_by_role("link", name="1 cancelled", exact=True).click()
    expect(current).to_contain_text("part 20")
    expect(current).to_be_in_viewport()


def test_the_tracks_join_exactly_the_steps_that_the_plan_joins(trio, serve, visit):
    chance = random.Random(7)
    plans = [
        [
            {"id": str(row), "after": [str(x) for x in chance.sample(range(row), min(row, chance.randint(0, 3)))]}
            for row in range(chance.randint(2, 9))
        ]
        for _ in range(300)
    ]
    for steps, rows in zip(plans, visit(serve(trio[0]).url).evaluate(LAY_OUT, plans)):
        carried = {}
        for step, row in zip(steps, rows):
            assert set().union(*(carried[column] for column in row["from"])) == set(step["after"]), steps
            assert row["dot"] not in row["through"]
            carried = {column: carried[column] for column in row["through"]}
            if row["to"] is not None:
                carried[row["to"]] = {*carried.get(row["to"], ()), step["id"]}
        assert carried == {}


def test_one_choice_of_project_narrows_the_lists_and_the_brief(fleet, trio, serve, visit, expect):
    hub, laptop, _ = trio
    for project in ("shop", "blog"):
        agent = agent_in(fleet, project)
        agent.propose(f"rename the {project}")
        done, failed = (agent.task("LAPTOP", f"{verb} the {project}").id for verb in ("paint", "mend"))
        fleet.sync()
        laptop.result(done, "it is blue", evidence="photo.png")
        laptop.result(failed, "no glue", evidence="shelf.png", failed=True)
    fleet.sync()
    page = visit(serve(hub).url, "brief")
    titles = page.locator("main .title")
    expect(titles).to_have_count(6)
    expect(page.get_by_role("region", name="Went wrong")).to_contain_text("no glue")
    page.get_by_label("Project").select_option("shop")
    expect(titles).to_have_text(["mend the shop", "rename the shop", "paint the shop"])
    page.get_by_role("link", name="paint the shop").click()
    expect(titles).to_have_text(["mend the shop", "paint the shop"])
    go(page, "decisions")
    page.reload()
    expect(titles).to_have_text(["rename the shop"])
    page.get_by_label("Project").select_option("")
    expect(titles).to_have_count(2)
    fleet.advance(120)
    go(page, "brief")
    expect(titles).to_have_count(6)
    page.get_by_label("Since").select_option("1h")
    expect(titles).to_contain_text(["rename", "rename"])
    expect(titles).to_have_count(2)


def test_the_project_filter_narrows_conversations_and_offers_what_no_page_has_listed(fleet, trio, serve, visit, expect):
    hub, laptop, _ = trio
    shop, blog, wiki, docs = (agent_in(fleet, name) for name in ("shop", "blog", "wiki", "docs"))
    wiki.propose("rename the wiki")
    for agent in (shop, blog):
        agent.join(project=fleet.root)
        agent.send("ALL", f"news of {agent.settings.agent}")
        agent.send("LAPTOP", f"a word from {agent.settings.agent}")
    docs.task("LAPTOP", "a task of docs")
    blog.send("HUB/shop", "a word across")
    blog.send("HUB", "a word to the human")
    hub.send("HUB/blog", "from the human", human=True)
    laptop.send("NAS", "of no project")
    fleet.sync()
    page = visit(serve(hub).url, "talk/HUMAN")
    expect(page.get_by_label("Project").locator("option")).to_have_text(["Any project", "blog", "docs", "shop", "wiki"])
    page.get_by_label("Project").select_option("shop")
    go(page, "talk")
    words = ["a word from shop", "a word across", "a word to the human"]
    expect(page.locator(".said .prose")).to_have_text(["news of shop", *words, "from the human", "of no project"])
    page.get_by_label("Search").fill("word")
    expect(page.locator(".said .prose")).to_have_text(words)
    page.get_by_label("Search").fill("news of blog")
    expect(page.locator(".log")).to_contain_text("another project than shop is left out")
    page.get_by_label("Project").select_option("")
    expect(page.locator(".said .prose")).to_have_text(["news of blog"])


def test_a_decision_is_headed_by_its_position_wherever_it_shows(fleet, trio, serve, visit, expect):
    hub, laptop, _ = trio
    topic = hub.propose("Pay 50 USD").id
    hub.task("LAPTOP", "book it", after=[topic])
    fleet.sync()
    laptop.counter(topic, "Pay 5000 USD")
    fleet.sync()
    page = visit(serve(hub).url, f"decisions/{topic}")
    expect(page.locator(".entry .title, .record h2")).to_have_text(["Pay 5000 USD"] * 2)
    expect(page.locator(".steps .title").first).to_have_text("1. Pay 5000 USD")
    expect(page.get_by_text("In place of the first proposal: Pay 50 USD")).to_have_count(2)
