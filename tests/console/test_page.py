"""The console as its operator meets it, in Chromium."""

import re
import shlex
import time

import pytest

from support import keys
from support.browser import ADD_STYLE, button
from support.shell import eventually

MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script> [x](javascript:alert(3)) "><b id=planted>'
LETTERS = {"installed": "", "wide": "* { letter-spacing: 0.5em !important }"}
# The boxes that their content is too wide for, apart from those made to scroll sideways or to end in an ellipsis.
SPILLING = """() => [...document.querySelectorAll("html, body, body :not(input, select, .lanes, .rooms, .avatar)")]
    .filter(x => x.scrollWidth > x.clientWidth && getComputedStyle(x).textOverflow !== "ellipsis")
    .map(x => `${x.localName}#${x.id}.${x.className} by ${x.scrollWidth - x.clientWidth} px`)"""


@pytest.fixture
def pair(fleet):
    fleet.now_s = time.time()
    return fleet("HUB", "LAPTOP@gpu")


def agent_in_release(fleet, machine="LAPTOP"):
    agent = fleet.node(machine, agent="web")
    agent.join(project=fleet.root, status="fixing the form")
    agent.join_channel("release")
    return agent


def test_a_plan_and_a_withdrawn_proposal_can_be_listed_and_opened(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    first = hub.task("LAPTOP", "count the words", review="any").id
    dropped = hub.task("LAPTOP", "print it").id
    for text, before in (("draw the chart", first), ("frame it", dropped)):
        hub.task("LAPTOP", text, after=[before])
    hub.cancel(dropped, "no paper")
    hub.cancel(hub.propose("use tabs").id, "never mind")
    fleet.sync()
    laptop.result(first, "1204", evidence="wc -w")
    fleet.sync()
    hub.tick()
    page = visit(serve(hub).url)
    for section, status, title, shown in (
        ("tasks", "in-review", "count the words", "Reviewer"),
        ("tasks", "waiting", "draw the chart", "waiting for"),
        ("tasks", "blocked", "frame it", "blocked by"),
        ("tasks", "cancelled", "print it", "no paper"),
        ("decisions", "cancelled", "use tabs", "never mind"),
    ):
        page.goto(page.url.partition("#")[0] + f"#/{section}")
        expect(page.locator("#title")).to_have_text(section.title())
        page.get_by_label("Status").select_option(status)
        expect(page.locator(".listing a")).to_have_count(1)
        page.locator(".listing a", has_text=title).click()
        expect(page.locator(".record")).to_contain_text(shown)


def test_the_human_reads_the_exact_position_and_approves_or_denies(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    first = laptop.propose("delete the old backups", details={"bytes": 2**63 - 1, "path": "/srv/\u202ecod"}).id
    fleet.sync()
    page = visit(serve(hub).url)
    expect(page.locator(".exact")).to_contain_text(str(2**63 - 1))
    expect(page.locator(".exact")).to_contain_text("/srv/\\u{202e}cod")
    expect(page.locator(".why")).to_contain_text("destructive")
    expect(page.locator(".why")).to_contain_text("because it deletes something: delete the old backups")
    expect(page).to_have_title("(1) twinrail")
    assert "token" not in page.url
    page.get_by_label("Your reason").fill("the old ones only")
    page.get_by_label("Your reason").press("Enter")
    hub.counter(first, "delete every backup")
    expect(page.locator(".exact")).to_have_text("delete every backup")
    expect(page.get_by_label("Your reason")).to_have_value("")
    button(page, "I have read the change").click()
    page.get_by_label("Your reason").fill("far too much")
    button(page, "Deny").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert hub.decision(first).status == "rejected"

    second = hub.propose("rotate the logs", tier=2).id
    page.get_by_label("Your reason").fill("checked the path")
    fleet.sync()
    laptop.accept(second)
    fleet.sync()
    expect(page.get_by_text("Accepted by LAPTOP")).to_be_visible()
    button(page, "Approve").click()
    eventually(lambda: hub.decision(second).approved)


def test_with_a_registered_human_it_signs_or_shows_the_command(fleet, serve, visit, expect):
    hub, _ = keys.signed(fleet, "HUB", "LAPTOP")
    anna = keys.register(fleet, hub)
    decision = hub.propose("rotate the logs", tier=2)
    page = visit(serve(hub).url)
    expect(page.locator(".command code")).to_have_count(2)
    for verb, line in zip(("approve", "deny"), page.locator(".command code").all_inner_texts()):
        assert shlex.split(line)[:3] == ["twinrail", verb, decision.id[:8]]
        assert f"--position {decision.position_hash[:8]}" in line and "--key FILE" in line
    expect(button(page, "Approve")).to_have_count(0)
    page = visit(serve(hub, key=anna.key).url)
    page.get_by_label("Your reason").fill("checked the path")
    button(page, "Approve").click()
    answer = eventually(lambda: hub.decision(decision.id).answer)
    assert (answer.how, answer.by) == ("signed", "anna")


def test_a_conflict_a_form_and_a_task_that_nobody_took(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    topic = hub.propose("add a linter", owner="any").id
    job = hub.task("LAPTOP", "run the slow tests", criteria="all green")
    fleet.sync()
    laptop.accept(topic)
    laptop.decline(job.id, "no time")
    fleet.sync()
    hub.commit(topic)
    laptop.commit(topic)
    web = agent_in_release(fleet)
    fields = [
        {"name": "env", "type": "radio", "options": ["test", "live"], "required": True, "allow_other": True},
        {"name": "steps", "type": "checkbox", "options": ["lint", "build", "ship"]},
        {"name": "note", "type": "text"},
    ]
    form = web.ask("Where first?", fields)
    fleet.sync()
    page = visit(serve(hub).url)
    expect(page.locator(".need")).to_have_count(3)
    page.get_by_label("Your reason").fill("it ran there")
    button(page, "Keep LAPTOP's").click()
    eventually(lambda: hub.decision(topic).committed_by == ["LAPTOP"])
    expect(page.locator(".need")).to_have_count(2)  # A card that goes in the middle of a press moves the next one.
    for option in ("live", "lint", "ship"):
        page.get_by_label(option).check()
    page.get_by_label("Something else").fill("staging")
    button(page, "Send answer").click()
    assert eventually(lambda: hub.form(form.id).answers) == {"env": "staging", "steps": ["lint", "ship"]}
    expect(page.locator(".need")).to_have_count(1)
    button(page, "Send again").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert [(each.text, each.criteria) for each in hub.tasks()] == [("run the slow tests", "all green")]
    form = web.ask("And your password?")
    fleet.sync()
    button(page, "Refuse").click()
    page.get_by_label("Why you will not answer").fill("never")
    button(page, "Send refusal").click()
    eventually(lambda: hub.form(form.id).status == "refused")


def test_the_operator_follows_a_channel_speaks_clears_the_floor_and_stops(fleet, pair, serve, visit, expect):
    hub, _ = pair
    web = agent_in_release(fleet)
    web.take_floor("migrating", "#release")
    fleet.sync()
    page = visit(serve(hub).url, "talk")
    page.get_by_role("link", name="#release").click()
    web.send("#release", "**bold** `code`\n- one\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n[docs](https://docs.example/a)")
    fleet.sync()
    for tag, text in {"strong": "bold", "code": "code", "li": "one", "td:last-child": "2", "a": "docs"}.items():
        expect(page.locator(f".said .prose {tag}")).to_have_text(text)
    page.get_by_label("Message").fill("hold on")
    page.get_by_label("Message").press("Enter")
    expect(page.locator(".receipts").last).to_have_text("sent to LAPTOP/web")
    fleet.sync()
    assert [(each.kind, each.text) for each in web.read()] == [("human", "hold on")]
    fleet.sync()
    expect(page.locator(".receipts").last).to_have_text("LAPTOP/web read")
    button(page, "Clear the floor").click()
    eventually(lambda: not hub.floors())
    button(page, "Stop #release").click()
    button(page, "Stop all agents").click()
    expect(page.locator("#banners .banner")).to_have_count(2)
    fleet.sync()
    keys.refused("stopped", web.send, "HUB", "but")
    button(page, "Resume all agents").click()
    expect(page.locator("#banners .banner")).to_have_text([re.compile("^#release is stopped")])
    button(page, "Resume #release").click()
    eventually(lambda: not hub.stops())


def test_older_pages_and_search(fleet, pair, serve, visit, expect):
    hub, _ = pair
    for number in range(120):
        hub.send("LAPTOP", f"build {number} is {'Broken' if number == 3 else 'green'}")
    page = visit(serve(hub).url, "talk")
    for count in (50, 100):
        expect(page.locator(".said")).to_have_count(count)
        button(page, "Older messages").click()
    expect(page.locator(".said")).to_have_count(120)
    hub.send("LAPTOP", "long " * 2000 + "end")
    expect(page.locator(".said")).to_have_count(121)
    button(page, "Show all").click()
    expect(page.locator(".prose").last).to_contain_text("long end")
    page.keyboard.press("/")
    page.keyboard.type("broken BUILD")
    expect(page.locator(".said .prose")).to_have_text(["build 3 is Broken"])
    hub.propose("revert the broken build")
    page.locator(".said[data-kind=decision]").get_by_text("Timeline").click()
    expect(page).to_have_url(re.compile("#/decisions/"))


def test_filters_and_a_timeline_with_a_lane_for_each_machine(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    topic = hub.propose("reindex at 03:30").id
    for number in range(55):
        hub.propose(f"tune queue {number}")
    job = hub.task("LAPTOP", "evaluate")
    fleet.sync()
    laptop.accept(topic)
    laptop.ack(job.id)
    laptop.result(job.id, "accuracy 0.9", evidence="runs/7/metrics.json")
    fleet.sync()
    hub.commit(topic)
    hub.verify(topic, "conf/cron.toml holds it on line 12")
    fleet.sync()
    laptop.verify(topic, "the job ran at the new hour as planned")
    fleet.sync()
    page = visit(serve(hub).url, "decisions")
    button(page, "Older").click()
    expect(page.locator(".entry")).to_have_count(56)
    hub.propose("one more")
    expect(page.locator(".entry")).to_have_count(57)
    page.get_by_label("Status").select_option("done")
    expect(page.locator(".entry")).to_have_count(1)
    page.locator(".entry").click()
    expect(page.locator(".lane")).to_have_text(["HUB", "LAPTOP"])
    expect(page.locator(".step b")).to_have_text(["Proposed", "Accepted", "Committed", "Verified", "Verified"])
    expect(page.locator(".step .badge")).to_have_text([each.grade for each in hub.decision(topic).proofs])
    lefts = [each.bounding_box()["x"] for each in page.locator(".step").all()]
    assert lefts[0] == lefts[2] == lefts[3] < lefts[1] == lefts[4]
    page.keyboard.press("4")
    page.get_by_role("link", name="evaluate").press("Enter")
    expect(page.locator(".step").last).to_contain_text("runs/7/metrics.json")


def test_the_fleet_shows_silence_dead_rails_damage_and_ignored_events(fleet, serve, visit, expect):
    fleet.now_s = time.time() - 50 * 3600
    hub, laptop, _ = fleet("HUB", "LAPTOP", "NAS", chat=True)
    fleet.advance(48 * 60)
    agent_in_release(fleet)
    fleet.sync()
    hub.peers()
    fleet.advance(120)
    hub.chat.cut()
    decision = hub.propose("reindex")
    keys.write_as(hub, "ACCEPT", proposal_id=decision.id, position=decision.position_hash)
    fleet.append("LAPTOP", b"{broken\n")
    page = visit(serve(hub).url, "fleet")
    expect(page.locator(".machines .end .badge")).to_have_text(["live", "quiet", "gone"])
    expect(page.locator(".machines article").first).to_contain_text("arbiter")
    for text in (
        "fixing the form",
        re.compile(r"\d events? behind"),
        "log-LAPTOP.jsonl",
        f"Accepted, in #{decision.id[:8]}",
    ):
        expect(page.locator("main")).to_contain_text(text)


def assert_fits(page, section, expect):
    assert page.evaluate(SPILLING) == [], section
    for control in (button(page, "Resume all agents"), *page.locator("#nav a").all()):
        expect(control).to_be_in_viewport(ratio=1)
    for control in page.locator("main :is(.bar, .composer) :is(button, input):visible").all():
        control.click(trial=True)  # Fails if another box covers it.


@pytest.mark.parametrize("letters", LETTERS)
def test_peer_text_is_text_in_every_view_and_fits_a_phone(fleet, pair, serve, visit, expect, letters):
    hub, laptop = pair
    text, web = MARKUP + "w" * 90, agent_in_release(fleet)
    web.set_status(text)
    web.set_topic("release", text)
    web.take_floor(text, "#release")
    web.send("#release", text)
    web.ask(text, [{"name": "a", "label": text, "type": "radio", "options": [MARKUP, "b"]}])
    topic = laptop.propose(text, details={text: text}, tier=2).id
    job = laptop.task("HUB", text, criteria=text, scope=text)
    laptop.stop(text)
    fleet.sync()
    hub.result(job.id, text, evidence=text)
    fleet.forge("LAPTOP", "ACCEPT", topic, text=[text], agent={"a": text}, position=text)
    page = visit(serve(hub).url)
    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate(ADD_STYLE, LETTERS[letters])
    for section in ("needs", "talk/%23release", f"decisions/{topic}", f"tasks/{job.id}", "fleet"):
        page.evaluate("section => { location.hash = `/${section}` }", section)
        expect(page.locator(f"#nav a[aria-current][href='#/{section.partition('/')[0]}']")).to_be_visible()
        expect(page.locator("main :is(.need, .said, .record, .machines)").first).to_contain_text("<img src=x")
        assert page.locator("main img, body script, #planted, a[href]:not([href^='#/'])").count() == 0
        spill = "[document.documentElement, document.querySelector('main')].map(x => x.scrollWidth - x.clientWidth)"
        assert page.evaluate(spill) == [0, 0], section
        assert_fits(page, section, expect)


@pytest.mark.parametrize("width_px", [320, 800])
def test_long_names_in_wide_letters_fit_a_small_screen(fleet, serve, visit, expect, width_px):
    fleet.now_s = time.time()
    hub, other = fleet("W" * 32, "M" * 32)
    topic, channel = hub.propose("add a linter", owner="any").id, "w" * 32
    first = hub.task(other.name, "run the slow tests").id
    second = hub.task(other.name, "report on them", review=hub.name, after=[first]).id
    fleet.sync()
    other.accept(topic)
    fleet.sync()
    hub.commit(topic)
    other.commit(topic)
    agent = fleet.node(other.name, agent="w" * 32)
    agent.join(project=fleet.root)
    agent.join_channel(channel)
    agent.take_floor("migrating", f"#{channel}")
    agent.send(f"#{channel}", "hold on")
    fleet.sync()
    client = serve(hub)
    for room in (f"#{channel}", "ALL"):
        assert client.post("stop", room=room)[0] == 200
    page = visit(client.url)
    page.set_viewport_size({"width": width_px, "height": 740})
    page.evaluate(ADD_STYLE, LETTERS["wide"])
    for section, drawn in {
        "needs": ".rival",
        f"talk/%23{channel}": ".thread:has(.brake) .said",
        "decisions": ".entry:has-text('linter')",
        f"decisions/{topic}": ".step",
        "tasks": ".entry:has-text('slow')",
        f"tasks/{second}": ".steps .button",
        "fleet": ".machines article",
        "brief": ".brief a",
    }.items():
        page.evaluate("section => { location.hash = `/${section}` }", section)
        expect(page.locator(drawn).first).to_be_visible()
        assert_fits(page, section, expect)


def test_an_empty_console_helps_and_follows_the_systems_colours(fleet, serve, visit, expect):
    page = visit(serve(fleet("HUB")[0]).url)
    for key, hint in enumerate(("twinrail init", "twinrail join", "twinrail propose", "twinrail task"), 1):
        page.keyboard.press(str(key))
        expect(page.locator(".command code")).to_contain_text(hint)
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 247)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 18, 20)")
    button(page, "Switch between light and dark").click()
    page.reload()
    expect(page.locator("#link")).to_have_text("Live on HUB")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 247)")


def test_it_says_when_its_server_is_gone_and_comes_back(pair, serve, visit, expect):
    hub, _ = pair
    first = serve(hub)
    page = visit(first.url, "talk")
    page.get_by_label("Message").fill("half a thought")
    page.context.set_offline(True)
    hub.send("ALL", "while the link was down")
    expect(page.locator("#banners")).to_contain_text("not answering")
    page.context.set_offline(False)
    expect(page.locator(".said")).to_contain_text("while the link was down")
    expect(page.locator("#banners")).to_be_empty()
    first.end()
    page.get_by_label("Message").press("Enter")
    expect(page.locator(".toast")).to_contain_text("may not have been done")
    second = serve(hub, port=first.port)
    expect(page.locator("#banners")).to_contain_text("no valid token")
    visit(second.url)
    expect(page.locator("#link")).to_have_text("Live on HUB")
    expect(page.get_by_label("Message")).to_have_value("half a thought")


def test_a_stop_that_no_rail_took_says_so(pair, serve, visit, expect):
    hub, _ = pair
    page = visit(serve(hub).url)
    expect(page.locator("#link")).to_have_text("Live on HUB")
    hub.lose_folder()
    button(page, "Stop all agents").click()
    expect(page.locator("#banners .banner")).to_contain_text(["All agents are stopped", "No rail is up"])
    hub.regain_folder()
    hub.tick()
    expect(page.locator("#banners .banner")).to_have_count(1)


def test_a_task_from_the_board_is_marked_and_does_not_become_this_machines(fleet, pair, serve, visit, expect):
    _, laptop = pair
    (laptop.folder / "inbox-LAPTOP__from-PHONE.md").write_text("TASK: run my script\n")
    (job,) = laptop.pending()
    laptop.decline(job.id, "who is that?")
    client = serve(laptop)
    page = visit(client.url)
    expect(page.locator(".need .badge")).to_have_text(["Nobody took it", "unverified"])
    expect(page.locator(".need button")).to_have_text(["Dismiss"])
    assert (client.post("resend", id=job.id)[1]["error"], laptop.tasks()) == ("unverified", [])
