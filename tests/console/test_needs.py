"""Needs you shows all that waits for the human, and lets them finish with it."""

import shlex

from support import keys
from support.browser import button, wait_until_live
from support.shell import eventually
from twinrail.node.browse import outlook

PUSH = "git push --force origin *main* <b>_x_</b>"
# Headless Chromium has nowhere to show one, so this stands in for the desktop.
NOTIFICATIONS = """window.Notification = class {
  static permission = sessionStorage.allowed ?? "default";
  static requestPermission = async () => (sessionStorage.allowed = this.permission = "granted");
  static shown = [];
  constructor(title) { Notification.shown.push(title) }
  close() { Notification.shown.push("closed") }
}"""


def test_a_task_is_sent_again_once_and_its_result_reaches_the_agent_that_asked(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    asker = fleet.node("HUB", agent="api")
    job = asker.task("LAPTOP", "run the slow tests")
    fleet.sync()
    laptop.decline(job.id, "the disk is full")
    fleet.sync()
    page, other = (visit(serve(each).url) for each in pair)
    expect(other.locator(".need")).to_contain_text("LAPTOP declined: the disk is full")
    button(page, "Send again").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    fleet.sync()
    expect(other.get_by_text("Nothing needs you")).to_be_visible()
    (again,) = laptop.pending()
    laptop.result(again.id, "all 412 pass", evidence="pytest -q")
    fleet.sync()
    assert any("all 412 pass" in each.text for each in asker.read())


def test_past_the_limits_of_the_page_and_of_the_scan_no_task_is_lost(fleet, pair, serve, visit, expect, monkeypatch):
    monkeypatch.setattr(outlook, "_SCAN_TASKS", 3)
    hub, laptop = pair
    given_up = hub.task("LAPTOP", "the first").id
    fleet.sync()
    laptop.decline(given_up, "busy")
    fleet.sync()
    for number in range(52):
        hub.task("LAPTOP", f"job {number}")
    fleet.advance(24 * 60)
    hub.doctor()  # The console's own checkup would bring the banner for the silent peer later, and move the buttons.
    client = serve(hub)
    page = visit(client.url)
    expect(page).to_have_title("(53) twinrail")
    expect(page.locator("main")).to_contain_text("3 more")
    button(page, "Dismiss").first.click()
    expect(page).to_have_title("(52) twinrail")
    for each in client.get("state")["untaken"]:
        assert client.post("dismiss", id=each["id"], mark=each["mark"])[0] == 200
    for each in (page, visit(serve(fleet.node("HUB")).url)):
        expect(each.locator(".need")).to_have_count(2)
        expect(each.locator(".need h3").last).to_have_text("the first")
    fleet.advance(8 * 24 * 60)
    assert [each.status for each in hub.outlook().untaken] == ["sent"]


def test_what_comes_too_late_for_a_commit_reaches_the_human(fleet, serve, visit, expect):
    hub, laptop, nas = fleet("HUB", "LAPTOP", "NAS")
    names = ("objected", "crossed", "afterwards", "answered")
    for name in names:
        hub.propose(f"reindex, {name}", id=name)
    hub.escalate("answered", "is this wise?")
    hub.approve("answered", "it is")
    fleet.sync()
    for name in names:
        laptop.accept(name)
    nas.reject("objected", "the backup runs then")
    nas.escalate("crossed", "ask Anna first")
    fleet.sync(hub, laptop)
    for name in names:
        hub.commit(name)
    hub.verify("afterwards", "conf/cron.toml holds it on line 12")
    fleet.sync()
    laptop.verify("afterwards", "the job ran at 03:30 as planned")
    laptop.escalate("afterwards", "it slows the shop")
    fleet.sync()
    hub.tick()
    assert hub.decision("afterwards").done
    client = serve(hub)
    page = visit(client.url)
    expect(page).to_have_title("(3) twinrail")
    for name, words in zip(names, ("the backup runs then", "ask Anna first", "it slows the shop")):
        card = page.locator(".need", has_text=f"reindex, {name}")
        expect(card.locator(".given")).to_contain_text([words])
    seen = hub.outlook().marks["afterwards"]
    button(card, "Dismiss").click()
    expect(card).to_have_count(0)
    hub.escalate("afterwards", "and the blog")
    expect(card).to_contain_text("and the blog")
    assert client.post("dismiss", id="afterwards", mark=seen)[1]["error"] == "changed"


def test_a_form_goes_only_when_it_is_sent_and_arrives_as_it_was_filled(fleet, pair, serve, visit, expect):
    hub, _ = pair
    agent, token = fleet.node("HUB", agent="api"), "ghp_" + "a1B2" * 9
    fields = [
        {"name": "secret", "label": "Which secret?"},
        {"name": "password", "type": "radio", "options": ["rotate-now-2", "keep"], "required": True},
        {"name": "when", "type": "radio", "options": ["today", "never"]},
        {"name": "steps", "type": "checkbox", "options": ["lint, then build", "ship"]},
        {"name": "note", "type": "textarea"},
    ]
    form = agent.ask("How?", fields)
    page = visit(serve(hub).url)
    for option in ("rotate-now-2", "today", "lint, then build", "ship"):
        page.get_by_label(option, exact=True).check()
    page.get_by_label("note").fill("one\nwhen: never")
    page.get_by_label("Which secret?").fill(token)
    for label in ("Which secret?", "ship"):
        page.get_by_label(label).press("Enter")
    expect(page.locator(".caution")).to_have_count(0)
    button(page, "Clear").click()
    page.reload()
    button(page, "Send answer").click()
    expect(page.locator(".caution")).to_contain_text("“Which secret?” looks like a secret")
    expect(page.locator(".caution button")).to_have_count(0)
    page.get_by_label("Which secret?").fill("shop-db-creds-v2")
    button(page, "Send answer").click()
    expect(page.locator(".caution")).to_be_visible()
    assert hub.form(form.id).status == "open"
    button(page, "It is no secret: send as typed").click()
    (letter,) = eventually(agent.read)
    lines = ["secret: shop-db-creds-v2", "password: rotate-now-2", 'steps: "lint, then build", ship']
    assert letter.text.splitlines()[1:] == [*lines, "note: one", "  when: never"]


def test_enter_in_a_forms_only_field_sends_nothing(pair, serve, visit, expect):
    hub, _ = pair
    form = hub.ask("Which?", [{"name": "city"}])
    page = visit(serve(hub).url)
    page.get_by_label("city").press_sequentially("New\n York")
    button(page, "Send answer").click()
    assert eventually(lambda: hub.form(form.id).answers) == {"city": "New York"}


def test_a_held_command_comes_first_notifies_and_is_approved_once_or_denied(fleet, pair, serve, visit, expect):
    hub, _ = pair
    for number in range(50):
        hub.propose(f"move office {number}", tier=2)
    fleet.advance(1)
    agent, folder = fleet.node("HUB", agent="api"), fleet.root / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/hotfix\n")
    page = visit(serve(hub).url)
    page.add_init_script(NOTIFICATIONS)
    page.reload()
    wait_until_live(page)
    button(page, "Notify me of held commands").click()
    asked = agent.guard(PUSH, folder=folder, timeout_s=0)
    card = page.locator(".need").first
    expect(card.locator("pre")).to_have_text(PUSH)
    expect(card.locator("dd")).to_have_text([str(folder), "hotfix", "HUB", "api"])
    for text in (asked.risks[0], "answer is unsigned"):
        expect(card).to_contain_text(text)
    expect(card.locator("button")).to_have_text(["Approve once", "Deny"])
    button(card, "Approve once").click()
    expect(page.locator(".held")).to_have_count(0)
    assert page.evaluate("Notification.shown") == ["HUB/api asks to run a command", "closed"]
    assert [agent.guard(PUSH, folder=folder, timeout_s=0).status for _ in range(2)] == ["released", "waiting"]
    card.get_by_label("A reason (optional)").fill("open a pull request")
    button(card, "Deny").click()
    expect(page.locator(".held")).to_have_count(0)
    assert "open a pull request" in agent.guard(PUSH, folder=folder, timeout_s=0).reason


def test_an_approval_for_some_hours_is_signed_shown_and_can_be_taken_back(fleet, serve, visit, expect):
    (hub,) = keys.signed(fleet, "HUB")  # A peer's hours of silence would bring a banner, and move the buttons.
    anna, agent, line = keys.register(fleet, hub), fleet.node("HUB", agent="api"), "git push --force m\u0430in"

    def standing():
        return agent.guard(line, folder=fleet.root, timeout_s=0).status

    standing()
    keyless = visit(serve(hub).url)
    expect(keyless.locator(".held")).to_contain_text("U+0430")
    assert shlex.split(keyless.locator(".need .command code").nth(1).inner_text())[-2:] == ["--for", "4"]
    page = visit(serve(hub, key=anna.key).url)
    page.get_by_label("For how long").select_option("4")
    button(page, "Approve for").click()
    expect(page.locator(".repeating")).to_contain_text("signed by anna")
    fleet.advance(3 * 60)
    assert [standing(), standing()] == ["released", "released"]
    button(keyless, "Take it back").click()
    expect(keyless.locator(".repeating")).to_have_count(0)
    assert standing() == "waiting"
    page.bring_to_front()
    expect(page).to_have_title("(1) twinrail")
    button(page, "Approve for").click()
    eventually(lambda: hub.outlook().repeating)
    fleet.advance(61)
    assert (hub.outlook().repeating, standing()) == ([], "waiting")
