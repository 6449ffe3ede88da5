"""A click acts on what the person read, and on nothing else."""

import time

import pytest

from support.browser import ADD_STYLE, button
from support.shell import eventually

GAP_MS = 300
FONTS = ("font-family: monospace", "font-size: 28px", "font: 22px serif; letter-spacing: 0.4em")


@pytest.fixture
def hurried():
    return False


def posts_of(page):
    found = []
    page.on("request", lambda request: request.method == "POST" and found.append(request.url.rpartition("/")[2]))
    return found


def hold_timers(page):
    """From now on a pause lasts until the test ends, so a slow machine cannot turn a double press into two."""
    page.evaluate(
        "ms => { const real = setTimeout; window.setTimeout = (f, wait) => real(f, wait > ms ? 6e5 : wait) }", GAP_MS
    )


def centre(control):
    control.click(trial=True)
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_counter_that_reaches_the_page_before_the_click_has_to_be_acknowledged(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    topic = hub.propose("Pay 50 USD", tier=2).id
    fleet.sync()
    page = visit(serve(hub).url)
    page.get_by_label("Your reason").fill("small")
    laptop.counter(topic, "Pay 5000 USD")
    fleet.sync()
    expect(page.locator(".need h3")).to_have_text("Pay 5000 USD")
    page.keyboard.type(" enough \n")
    for _ in ("as it came", "after a reload"):
        expect(page.locator(".caution del")).to_have_text("Pay 50 USD")
        expect(button(page, "Approve")).to_be_disabled()
        page.reload()
    button(page, "I have read the change").click()
    laptop.counter(topic, "Pay 5000 USD", details={"to": "another account"})
    fleet.sync()
    expect(page.locator(".caution")).to_contain_text("another account")
    expect(button(page, "Deny")).to_be_disabled()
    button(page, "I have read the change").click()
    page.keyboard.type("as agred")
    page.keyboard.press("ArrowLeft")
    hub.reject(topic, "the invoice says 50")
    expect(page.locator(".need")).to_contain_text("HUB rejected it: the invoice says 50")
    page.keyboard.type("e")
    expect(page.get_by_label("Your reason")).to_have_value("as agreed")
    assert hub.decision(topic).answer is None
    button(page, "Approve").click()
    eventually(lambda: hub.decision(topic).approved)


def test_the_server_refuses_a_press_on_anything_but_what_was_shown(fleet, serve, visit, expect):
    hub, laptop, nas = fleet("HUB", "LAPTOP", "NAS")
    for machine in (hub, laptop):
        machine.propose(f"reindex on {machine.name}", id="reindex")
    nas.propose("do not reindex", id="reindex")
    first, second = (fleet.node("HUB", agent=name) for name in ("first", "second"))
    first.take_floor("migrating")
    hub.stop("lunch")
    fleet.sync(hub, laptop)
    page = visit(serve(hub).url)
    expect(page.locator(".rival")).to_have_count(2)
    stale = page.evaluate("async () => (await import('/api.js')).get('state')")
    page.route("**/api/state?*", lambda route: route.fulfill(json={**stale, "revision": -1}))
    page.route("**/api/changes?*", lambda route: None)
    page.reload()  # A request that is already on its way could still bring the news.
    hub.resume()
    hub.clear_floor()
    second.take_floor("restoring")
    laptop.stop("the disk is failing")
    fleet.sync()
    page.get_by_label("Your reason").fill("it has the disk")
    for name, news in (("Keep HUB's", "another rival"), ("Resume all agents", "another stop")):
        button(page, name).click()
        expect(page.locator(".toast")).to_contain_text(news)
    page.get_by_role("link", name="Conversations").click()
    button(page, "Clear the floor").click()
    expect(page.locator(".toast")).to_contain_text("another agent")
    assert (hub.decision("reindex").status, len(hub.stops()), hub.floor().holder) == ("conflict", 1, "HUB/second")


@pytest.mark.parametrize(
    ("name", "route"), [("Dismiss", "dismiss"), ("Send again", "resend"), ("Send answer", "answer")]
)
def test_a_double_click_does_not_reach_the_next_card(fleet, pair, serve, visit, expect, name, route):
    hub, laptop = pair
    for number in range(2):
        if route == "answer":
            laptop.ask(f"Question {number}?", [{"name": "note", "type": "text"}])
        else:
            job = hub.task("LAPTOP", f"job {number}")
            fleet.sync()
            laptop.decline(job.id, "busy")
    fleet.sync()
    page = visit(serve(hub).url)
    posts, place = posts_of(page), centre(button(page, name).first)
    hold_timers(page)
    page.mouse.click(*place)
    expect(page.locator(".need")).to_have_count(1)
    page.mouse.click(*place)
    page.reload()
    expect(page.locator(".need")).to_have_count(1)
    assert posts == [route]


@pytest.mark.parametrize("by", ["mouse", "Enter", "Space"])
@pytest.mark.parametrize(("name", "after"), [("Stop", "Resume"), ("Resume", "Stop")])
def test_a_double_press_on_the_switch_does_not_undo_itself(pair, serve, visit, expect, by, name, after):
    hub, _ = pair
    if name == "Resume":
        hub.stop()
    page = visit(serve(hub).url)
    switch = button(page, f"{name} all agents")
    posts, place = posts_of(page), centre(switch)
    switch.focus()
    hold_timers(page)
    for _ in range(2):
        page.mouse.click(*place) if by == "mouse" else page.keyboard.press(by)
        expect(button(page, f"{after} all agents")).to_be_visible()
    page.reload()
    assert posts == [name.lower()]


def test_what_comes_under_the_pointer_by_itself_takes_no_press_at_once(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    first, _ = (laptop.ask(f"Question {number}?", [{"name": "note", "type": "text"}]) for number in range(2))
    fleet.sync()
    page = visit(serve(hub).url)
    posts, answer = posts_of(page), centre(button(page, "Send answer").first)
    stop = centre(button(page, "Stop all agents"))
    hold_timers(page)
    laptop.withdraw_form(first.id)
    fleet.sync()
    expect(page.locator(".need")).to_have_count(1)
    page.mouse.click(*answer)
    hub.stop()
    expect(button(page, "Resume all agents")).to_be_visible()
    page.mouse.click(*stop)
    expect(page.locator(".toast")).to_contain_text("not taken: the button had only just come there")
    page.reload()
    assert posts == []


@pytest.mark.parametrize("name", ["Retry", "Clear the floor"])
def test_in_every_view_a_button_that_a_banner_has_moved_takes_no_press(fleet, pair, serve, visit, expect, name):
    hub, laptop = pair
    job = hub.task("LAPTOP", "paint the shop").id
    web = fleet.node("HUB", agent="web")
    web.join_channel("release")
    web.take_floor("migrating")
    fleet.sync()
    laptop.decline(job, "busy")
    fleet.sync()
    page = visit(serve(hub).url, f"tasks/{job}" if name == "Retry" else "talk")
    posts, _ = posts_of(page), centre(button(page, name))
    hold_timers(page)
    hub.stop(room="#release")
    expect(page.locator("#banners")).to_contain_text("is stopped")
    button(page, name).click(force=True)
    expect(page.locator(".toast")).to_contain_text("not taken")
    assert posts == []


def test_hammering_on_stop_does_not_resume(pair, serve, visit, expect):
    hub, _ = pair
    page = visit(serve(hub).url)
    posts, place = posts_of(page), centre(button(page, "Stop all agents"))
    page.clock.install()
    page.clock.pause_at(time.time() + 3600)
    for _ in range(6):
        page.mouse.click(*place)
        eventually(lambda: page.clock.run_for(1) or hub.stops())
        page.clock.run_for(GAP_MS)
    expect(page.locator(".toast")).to_contain_text("not taken")
    assert posts == ["stop"]


def test_cards_that_keep_coming_above_leave_the_readers_card_still_and_alive(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    for number in range(3):
        laptop.ask(f"Question {number}?", [{"name": "note", "type": "text"}])
    fleet.sync()
    page = visit(serve(hub).url)
    page.set_viewport_size({"width": 1280, "height": 480})
    posts, (x, y) = posts_of(page), centre(button(page, "Send answer").first)
    hold_timers(page)
    for number in range(3):
        page.mouse.move(x + number, y)
        hub.propose(f"rotate the logs, part {number}", tier=2)
        expect(page.locator(".need")).to_have_count(4 + number)
    page.mouse.click(x, y)
    expect(page.locator(".toast")).to_have_text("Answer sent")
    assert (posts, [each.title for each in hub.forms()]) == (["answer"], ["Question 1?", "Question 2?"])


def test_a_draft_keeps_its_addressee_over_a_look_elsewhere_and_a_reload(fleet, pair, serve, visit, expect):
    hub, _ = pair
    fleet.node("LAPTOP", agent="web").join_channel("release")
    fleet.sync()
    page = visit(serve(hub).url, "talk/%23release")
    to, message = page.get_by_label("To", exact=True), page.get_by_label("Message", exact=True)
    expect(to).to_have_value("#release")
    message.fill("for you alone")
    to.fill("LAPTOP/web")
    to.press("Enter")
    page.get_by_role("link", name="To all").click()
    expect(to).to_have_value("ALL")
    expect(message).to_have_value("")
    message.fill("for everybody")
    page.reload()
    expect(message).to_have_value("for everybody")
    page.get_by_role("link", name="#release").click()
    expect(to).to_have_value("LAPTOP/web")
    message.press("Enter")
    expect(page.locator(".said")).to_contain_text("for you alone")
    assert [(each.to, each.text) for each in hub.transcript().entries] == [("LAPTOP/web", "for you alone")]
    page.reload()
    page.get_by_role("link", name="#release").click()
    expect(to).to_have_value("#release")
    expect(message).to_have_value("")


def test_resume_stays_on_a_narrow_page_in_any_font(fleet, pair, serve, visit, expect):
    hub, _ = pair
    fleet.node("HUB", agent="web").join_channel("release")
    hub.stop(room="#release")
    hub.stop()
    page = visit(serve(hub).url)
    page.set_viewport_size({"width": 360, "height": 740})
    for font in FONTS:
        page.evaluate(ADD_STYLE, f"body * {{ {font.replace(';', ' !important;')} !important }}")
        for name in ("Resume all agents", "Resume"):
            button(page, name).click(trial=True)
            box = button(page, name).bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= 360, font
        expect(button(page, "Resume all agents")).to_be_in_viewport(ratio=1)
