"""The page says what is so, and goes on saying it as things change. In Chromium."""

import re
import threading
import time

import pytest

from support import keys
from support.browser import button
from support.shell import eventually
from support.syncthing import connected, mesh
from twinrail import Node, Settings
from twinrail.console import watcher

TOP_OF = "x => Math.round(x.getBoundingClientRect().top)"


@pytest.fixture(autouse=True)
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(watcher, "UPKEEP_EVERY_S", 0.2)


def said(page, text):
    return page.locator(".said", has=page.get_by_text(text, exact=True))


def chatter(node, count, to="LAPTOP", first=0):
    node.send_many((to, f"build {number}") for number in range(first, first + count))


def joined(fleet, name="web"):
    agent = fleet.node("LAPTOP", agent=name)
    agent.join(project=fleet.root)
    return agent


# Outages


def test_a_stop_and_an_approval_go_out_by_themselves_when_the_folder_returns(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    topic = hub.propose("rotate the logs", tier=2).id
    page = visit(serve(hub).url)
    page.get_by_label("Your reason").fill("checked the path")
    hub.lose_folder()
    expect(page.locator("#banners")).to_contain_text("No rail is up")  # It moves the card.
    button(page, "Approve").click()
    expect(page.locator(".need")).to_have_count(0)
    button(page, "Stop all agents").click()
    expect(page.locator("#banners .banner")).to_contain_text(["All agents are stopped", "No rail is up"])
    page.get_by_role("link", name="Fleet").click()
    expect(page.locator(".problem", has_text="is gone")).to_contain_text("mount it")
    expect(page.locator("main")).not_to_contain_text("reads whole")
    hub.regain_folder()
    expect(page.locator("#banners")).not_to_contain_text("No rail is up")
    expect(page.locator("main")).to_contain_text("Every shard reads whole")
    expect(page.locator("#warnings")).to_be_empty()
    fleet.sync()
    assert laptop.decision(topic).approved and laptop.stops()


def test_a_chat_that_was_down_for_long_is_not_left_to_rest(fleet, serve, visit, expect):
    fleet.now_s = time.time()
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.chat.cut()
    for _ in range(12):
        fleet.advance(11)
        hub.send("LAPTOP", "anybody there?")
    page = visit(serve(hub).url, "fleet")
    expect(page.locator(".problem", has_text="the chat rail is down")).to_be_visible()
    hub.chat.mend()
    fleet.advance(0.5)
    eventually(lambda: "HUB" in "".join(fleet.room.lines[-3:]) and not hub.rails()[1].behind)
    laptop.tick()
    assert laptop.texts().count("anybody there?") == 12


def test_looking_at_the_page_spends_none_of_a_chats_requests(fleet, serve):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    hub.lose_folder()
    client, before = serve(hub), hub.chat.calls
    for route in ("state", "transcript") * 20:
        client.get(route)
    assert hub.chat.calls - before < 10


def test_a_real_chat_is_added_fails_and_returns_while_the_console_runs(shell, shared_ntfy, visit, expect):
    url = shared_ntfy.room().url("HUB")
    on = {name: {"MACHINE_BUS_DIR": "none", "TWINRAIL_STATE_DIR": shell.home / name} for name in ("HUB", "LAPTOP")}
    for name in on:
        shell.json(name, "init", env=on[name])
    console = shell.start("HUB", "console", "--port", "0", env=on["HUB"])
    page = visit(console.stdout.readline().decode().strip(), "talk")
    expect(page.locator("#banners")).to_contain_text("No rail is up")
    for name in on:
        shell.json(name, "rail", "add", url, env=on[name])
    shell.json("LAPTOP", "send", "--force", "HUB", "over the new rail", env=on["LAPTOP"])
    expect(said(page, "over the new rail")).to_be_visible()
    expect(page.locator("#banners")).to_be_empty()
    shared_ntfy.stop()
    try:
        button(page, "Stop all agents").click()
        expect(page.locator("#banners")).to_contain_text("No rail is up")
    finally:
        shared_ntfy.start()
    expect(page.locator("#banners .banner")).to_have_text([re.compile("All agents are stopped")])
    assert "stop" in [each["kind"] for each in shell.json("LAPTOP", "log", env=on["LAPTOP"])]
    expect(page.locator("#warnings")).to_be_empty()


def test_real_syncthing_fails_and_returns(tmp_path, monkeypatch, serve, visit, expect):
    monkeypatch.setattr(watcher, "CHECKUP_EVERY_S", 1.0)
    with mesh("HUB", "LAPTOP") as (here, there):
        nodes = [Node(Settings(each.name, each.bus, tmp_path / each.name), on_warning=len) for each in (here, there)]
        with nodes[0] as hub, nodes[1] as laptop:
            for node, instance in zip(nodes, (here, there)):
                node.init()
                node.use_syncthing(home=str(instance.home))
            hub.warnings = []
            client = serve(hub)
            page = visit(client.url, "fleet")
            expect(page.locator(".machines article")).to_have_count(2)
            here.stop()
            expect(page.locator(".problem", has_text="Syncthing").first).to_be_visible()
            button(page, "Stop all agents").click()
            expect(page.locator("#banners .banner")).to_contain_text(["All agents are stopped", "No rail is up"])
            expect(page.locator("main")).not_to_contain_text("reads whole")
            assert not laptop.stops()
            here.start()
            connected(here, there)
            eventually(laptop.stops)
            expect(page.locator("#banners .banner")).to_have_count(1)
            expect(page.locator("main")).to_contain_text("Every shard reads whole")
            client.end()


def test_settings_that_change_are_taken_up_and_warnings_reach_the_page(shell, tmp_path, visit, expect):
    saved = {"MACHINE_BUS_DIR": None}
    shell.join("LAPTOP")
    shell.json(None, "init", "HUB", "--bus", shell.bus, env=saved)
    console = shell.start(None, "console", "--port", "0", env=saved)
    page = visit(console.stdout.readline().decode().strip(), "talk")
    page.get_by_label("Message").fill("the token is ghp_" + "a1B2" * 9)
    page.get_by_label("Message").press("Enter")
    warning = page.locator("#warnings .banner", has_text="a secret was replaced")
    warning.get_by_role("button", name="Hide").click()
    expect(warning).to_have_count(0)
    page.get_by_role("link", name="Fleet").click()
    shell.configure(leader="LAPTOP")
    expect(page.locator(".figures .card", has_text="Arbiter")).to_contain_text("LAPTOP")
    shell.json(None, "init", "DESK", "--bus", tmp_path / "other", env=saved)
    expect(page.locator("#link")).to_have_text("Live on DESK")
    button(page, "Stop all agents").click()
    eventually(lambda: [each["from"] for each in shell.json(None, "log", env=saved)] == ["DESK"])


# Problems and members


@pytest.mark.parametrize("owner", ["LAPTOP", "HUB"])
@pytest.mark.parametrize("line", [1, 2])
def test_the_advice_for_a_damaged_line_ends_once_it_has_been_followed(fleet, pair, owner, line):
    hub, writer = pair[0], fleet.machines[owner]
    chatter(writer, 3, "ALL")
    lines = writer.shard("messages").read_bytes().splitlines(keepends=True)
    writer.shard("messages").write_bytes(b"".join([*lines[:line], b"{broken\n", *lines[line + 1 :]]))
    fleet.sync()
    assert f"tick` on {owner}" in next(each.fix for each in hub.problems() if each.kind == "damage")
    fleet.tick(writer, hub)
    assert [each.fix for each in hub.problems()] == ["no event is missing, so there is nothing to mend"]


def test_a_repaired_shard_loses_its_warning_and_a_problem_is_dismissed_alone(fleet, pair, serve, visit, expect):
    hub, laptop = pair
    chatter(laptop, 3, "HUB")
    laptop.shard("messages").write_bytes(laptop.shard("messages").read_bytes().replace(b'"build 1"', b"?"))
    fleet.sync()
    page = visit(serve(hub).url, "fleet")
    expect(page.locator(".problem", has_text="is damaged")).to_contain_text("twinrail tick")
    expect(page.locator("#nav .count")).to_have_text("2")
    fleet.tick(laptop, hub)
    expect(page.locator(".problem .badge")).to_have_text(["mended"])
    expect(page.locator("#nav .count, #warnings .banner")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text("twinrail tick")
    fleet.append("LAPTOP", b"{broken\n")
    page.locator(".problem", has_text="_decisions").get_by_role("button", name="Dismiss").click()
    expect(page.locator(".problem .badge")).to_have_text(["mended"])
    assert ["_messages" in each.what for each in hub.doctor().problems] == [True]


def test_the_fleet_shows_members_strangers_and_retired_machines(fleet, serve, visit, expect):
    fleet.now_s = time.time()
    hub, *_ = keys.signed(fleet, "HUB", "LAPTOP", "OLD", "ODD")
    anna = keys.register(fleet, hub)
    hub.admit(["HUB", "LAPTOP", "OLD"], key=anna.key)
    hub.retire("OLD", key=anna.key)
    fleet.add("KEYLESS")
    fleet.sync()
    page = visit(serve(hub).url, "fleet")
    expect(page.locator(".machines article:has(.badge:text-is('member')) h3")).to_have_text(["HUB", "LAPTOP"])
    expect(page.locator(".outsiders b")).to_have_text(["KEYLESS", "ODD", "OLD"])
    expect(page.locator(".outsiders .badge")).to_have_text(["stranger", "stranger", "retired"])
    expect(page.locator(".outsiders code").last).to_have_text("twinrail keys admit ODD --key FILE")


def test_neither_the_checkup_nor_a_hits_neighbours_cost_more_on_a_longer_ledger(pair):
    hub, _ = pair
    hit = hub.send("LAPTOP", "the needle").id

    def steps(count):
        chatter(hub, count)
        hub.doctor()
        taken = []
        hub._context.messages._index.db.set_progress_handler(lambda: taken.append(1), 1)
        hub.doctor()
        hub.transcript(around=hit)
        hub._context.messages._index.db.set_progress_handler(None, 1)
        return len(taken)

    assert steps(100) * 1.1 > steps(1000)


# Fresh beyond the newest page


def test_late_messages_receipts_and_stops_show_on_every_page(fleet, pair, serve, visit, expect, monkeypatch):
    hub, laptop = pair
    follow, following = hub.follow, threading.Event()

    def follow_and_tell(**options):
        for entries in follow(**options):
            following.set()
            yield entries

    monkeypatch.setattr(hub, "follow", follow_and_tell)
    laptop.send("HUB", "from before the first page")
    hub.stop("lunch")
    chatter(hub, 30)
    laptop.send("HUB", "from the train")
    chatter(hub, 80, first=30)
    url = serve(hub).url
    paged, fresh = visit(url, "talk"), visit(url, "talk")
    for count in (50, 100):
        expect(paged.locator(".said")).to_have_count(count)
        button(paged, "Older messages").click()
    expect(paged.locator(".said[data-kind=stop]")).to_contain_text("stopped")
    expect(fresh.locator(".said")).to_have_count(50)
    assert following.wait(30)  # What comes before the console's first look is not late.
    hub.resume()
    fleet.sync()
    laptop.read(limit=200)
    fleet.sync()
    expect(said(paged, "from the train").locator("+ .said .prose")).to_have_text("build 30")
    expect(said(paged, "build 0").locator(".receipts")).to_contain_text("read")
    expect(paged.locator(".said[data-kind=stop]")).to_contain_text("lifted")
    fresh.locator(".banner", has_text="2 messages came late").get_by_role("link", name="Show").click()
    expect(said(fresh, "from before the first page")).to_be_in_viewport()


def test_a_filtered_list_is_fresh_to_its_end_and_does_not_grow_by_itself(fleet, pair, serve, visit, expect):
    hub, _ = pair
    topics = [hub.propose(f"tune queue {number}").id for number in range(110)]
    page = visit(serve(hub).url, "decisions")
    page.get_by_label("Status").select_option("proposed")
    expect(page.locator(".entry")).to_have_count(50)
    button(page, "Older").click()
    expect(page.locator(".entry")).to_have_count(100)
    hub.cancel(topics[20], "no need")
    expect(page.get_by_text("tune queue 20", exact=True)).to_have_count(0)
    expect(page.locator(".entry")).to_have_count(99)
    for count in (100, 101):
        hub.propose(f"one more {count}")
        expect(page.locator(".entry")).to_have_count(count)
    button(page, "Older").click()
    expect(page.locator(".entry")).to_have_count(111)


# Who gets what


def test_a_mistyped_agent_is_not_shown_as_sent_and_replies_are_to_you(fleet, pair, serve, visit, expect):
    hub, _ = pair
    web, passing = joined(fleet), fleet.node("LAPTOP", agent="passing")
    passing.send("ALL", "I never joined")
    fleet.sync()
    client = serve(hub)
    page = visit(client.url, "talk")
    page.get_by_label("Message").fill("how far are you?")
    for slip in ("LAPTOP/wbe", "HUB/web"):
        page.get_by_label("To", exact=True).fill(slip)
        page.get_by_label("Message").press("Enter")
        expect(page.locator(".toast")).to_contain_text(f"has no agent {slip.partition('/')[2]}")
    expect(page.get_by_label("Message")).to_have_value("how far are you?")
    assert hub.written("messages") == []
    assert [client.post("say", to=to, text="how far?")[0] for to in ("laptop/web", "LAPTOP/passing")] == [200, 200]
    hub.send("LAPTOP/wbe", "from a terminal")
    expect(said(page, "from a terminal")).to_contain_text("No agent LAPTOP/wbe has joined")

    page.get_by_role("link", name="To you").click()
    web.ask("Which far bucket?")
    web.send("HUB", "as far as the form")
    web.send("LAPTOP/passing", "far from the human")
    fleet.sync()
    expect(page.locator(".said .prose")).to_have_text(["Which far bucket?", "as far as the form"])
    assert [each.text for each in hub.search("far", "HUMAN").entries] == ["as far as the form", "Which far bucket?"]


# Finishing


def test_a_hit_opens_among_its_neighbours_and_back_returns_to_the_search(pair, serve, visit, expect):
    hub, _ = pair
    chatter(hub, 60)
    hub.task("LAPTOP", "mend the needle")
    chatter(hub, 90, first=60)
    page = visit(serve(hub).url, "talk")
    page.get_by_label("Search").fill("needle")
    page.get_by_role("link", name="Show in context").click()
    for text in ("build 59", "mend the needle", "build 60"):
        expect(said(page, text)).to_be_in_viewport()
    expect(page.locator(".said[aria-current]")).to_contain_text("needle")
    for last in (109, 134, 149):
        button(page, "Newer messages").click()
        expect(page.locator(".said .prose").last).to_have_text(f"build {last}")
    expect(button(page, "Newer messages")).to_have_count(0)
    expect(said(page, "build 59")).to_have_count(1)
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("needle")
    expect(page.locator(".said")).to_have_count(1)


def test_escape_clears_the_filter_with_the_box(pair, serve, visit, expect):
    hub, _ = pair
    for text in ("apples", "pears"):
        hub.propose(f"sell {text}")
        hub.task("LAPTOP", f"pick {text}")
    page = visit(serve(hub).url)
    for key, rows, verb in (("2", ".said", "pick"), ("3", ".entry", "sell"), ("4", ".entry", "pick")):
        page.keyboard.press(key)
        expect(page.locator(rows)).to_contain_text([verb, verb])
        page.locator(".search").fill(f"{verb} pears")
        expect(page.locator(rows)).to_have_count(1)
        page.keyboard.press("Escape")
        expect(page.locator(".search")).to_have_value("")
        expect(page.locator(rows)).to_have_count(2)


def test_new_messages_and_back_keep_the_readers_place(pair, serve, visit, expect):
    hub, _ = pair
    for number in range(30):
        hub.task("LAPTOP", f"job {number}")
    chatter(hub, 20)
    page = visit(serve(hub).url, "talk")
    reading = said(page, "job 3")
    reading.evaluate("x => x.scrollIntoView()")
    top = reading.evaluate(TOP_OF)
    chatter(hub, 70, first=20)
    expect(page.locator(".said")).to_have_count(120)
    assert reading.evaluate(TOP_OF) == top
    for link in (reading.get_by_role("link", name="Timeline"), page.get_by_role("link", name="To all")):
        link.click()
        expect(page.locator(".said")).to_have_count(0)
        page.go_back()
        eventually(lambda: reading.evaluate(TOP_OF) == top)
    page.locator(".said").last.evaluate("x => x.scrollIntoView()")
    hub.send("LAPTOP", "and one more")
    expect(said(page, "and one more")).to_be_in_viewport()

    page.keyboard.press("4")
    row = page.locator(".entry", has_text="job 12")
    row.evaluate("x => x.scrollIntoView()")
    top = row.evaluate(TOP_OF)
    page.keyboard.press("1")
    expect(row).to_have_count(0)
    page.go_back()
    eventually(lambda: row.evaluate(TOP_OF) == top)


@pytest.mark.parametrize(("section", "rows"), [("talk", ".said"), ("tasks", ".entry")])
def test_what_comes_before_the_scroll_event_takes_nothing_from_the_reader(pair, serve, visit, expect, section, rows):
    hub, _ = pair
    for number in range(30):
        hub.task("LAPTOP", f"job {number}")
    page = visit(serve(hub).url, section)
    page.evaluate("addEventListener('scroll', (event) => event.stopPropagation(), true)")
    page.locator(rows, has_text="job 12").evaluate("x => x.scrollIntoView()")
    for number in range(30, 60):
        hub.task("LAPTOP", f"job {number}")
    expect(page.locator(rows, has_text="job 59")).to_have_count(1)
    assert page.locator(rows).count() == 60


def test_a_long_channel_leaves_a_phone_its_transcript_and_tab_finds_the_message_box(fleet, pair, serve, visit, expect):
    hub, _ = pair
    web, channel = joined(fleet), "a-rather-long-name-for-a-channel"
    web.join_channel(channel)
    web.set_topic(channel, "what it is about " * 10)
    fleet.sync()
    chatter(hub, 50, f"#{channel}")
    page = visit(serve(hub).url, f"talk/%23{channel}")
    page.set_viewport_size({"width": 390, "height": 664})
    expect(said(page, "build 49")).to_be_in_viewport()
    assert page.locator(".log").bounding_box()["height"] > 250
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Message")).to_be_focused()
    page.get_by_role("link", name="Everything").press("Enter")
    for key in ("Tab", "Tab"):
        page.keyboard.press(key)
    expect(page.get_by_label("Message")).to_be_focused()
