"""The human is asked once, reminded once, and then sent one digest a day."""


def hours(fleet, count):
    for _ in range(count):
        fleet.advance(60)
        fleet.tick()


def test_a_counter_that_crosses_the_reject_of_a_tasks_question_is_asked_about_once(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    fleet.tick()
    hub.task("LAPTOP", "train the ranker", tier=2)
    fleet.sync()
    (ask,) = hub.asks()
    laptop.counter(ask.id, "train the small ranker")
    hub.reject(ask.id, "not needed")
    fleet.sync()
    assert fleet.tick() + fleet.tick() == []


def test_a_question_gets_one_reminder_and_then_a_line_in_the_daily_digest(fleet):
    hub, _, _ = fleet("HUB", "LAPTOP", "ANCHOR")
    fleet.tick()
    names = [hub.propose(subject, tier=2).id for subject in ("pay the invoice", "renew the domain")]
    fleet.sync()
    hours(fleet, 3)
    assert len(fleet.alerts) == 2
    hours(fleet, 24)
    (reminder,) = fleet.alerts[2:]
    assert all(
        part in reminder for part in ("reminder: 2", "pay the invoice", "HUB", f"twinrail approve {names[1][:8]}")
    )
    hub.deny(names[0], "no")
    hours(fleet, 47)
    assert [("daily digest: 1" in each, "renew" in each) for each in fleet.alerts[3:]] == [(True, True)] * 2
    hub.deny(names[1], "no")
    hours(fleet, 26)
    assert len(fleet.alerts) == 5


def test_a_heap_of_stale_questions_makes_one_message(fleet):
    (hub,) = fleet("HUB")
    for number in range(113):
        fleet.classic("OLD", "PROPOSE", f"p{number}", subject=f"question {number}", risk_tier=2)
        fleet.classic("OLD", "ESCALATE", f"p{number}", text="tier 2")
    fleet.advance(5 * 60)
    assert (len(hub.tick(dry=True).actions), fleet.alerts) == (113, [])
    hours(fleet, 3)
    assert [("reminder: 113" in each, "more: twinrail asks" in each) for each in fleet.alerts] == [(True, True)]


def test_asks_lists_what_waits_with_all_that_an_answer_needs(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("reindex")
    name = hub.propose("pay 10 EUR", tier=2).id
    fleet.sync()
    position = laptop.counter(name, "pay 20 EUR", details={"to": "the registrar"}).position_hash
    fleet.sync()
    (ask,) = hub.asks()
    assert (ask.id, ask.cause, ask.author, ask.position) == (name, "tier-2", "LAPTOP", "pay 20 EUR")
    assert (ask.details, len(ask.why), position[:8] in ask.yes) == ({"to": "the registrar"}, 1, True)
    hub.approve(name, "fine")
    assert hub.asks() == []
