"""Forms to the human."""

import pytest

from support.agents import agents, inject, refusal
from twinrail import BadInput

FIELDS = [
    {"name": "env", "type": "radio", "options": ["Test", "Live"], "required": True},
    {"name": "steps", "type": "checkbox", "options": ["backup", "migrate"], "allow_other": True},
    {"name": "ticket", "type": "text"},
    {"name": "why", "type": "textarea", "label": "Anything else?"},
]


def test_one_question_from_two_agents_is_asked_once_and_answered_to_both(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    form = api.ask("Where do we deploy?", FIELDS)
    fleet.sync()
    assert web.ask("where do  we deploy?", FIELDS).id == form.id
    fleet.sync()
    hub = fleet.machines["HUB"]
    assert ([x.askers for x in hub.forms()], len(fleet.alerts)) == ([["HUB/api", "LAPTOP/web"]], 1)
    refusal("not-human", web.answer, form.id, {"env": "Live"})
    inject(fleet, "ROGUE", "ANSWER", agent="x", topic=form.id, answers={"env": "Live"})
    inject(fleet, "ROGUE", "ANSWER", topic=form.id, answers={"env": "Moon"})
    answers = {"ENV": "test", "steps": ["backup", "warm the cache"], "why": "two\nlines"}
    assert hub.answer(form.id[:8], answers).answers == {"env": "Test", "steps": answers["steps"], "why": "two\nlines"}
    hub.answer(form.id, answers)
    refusal("form_closed", hub.answer, form.id, {"env": "Live"})
    fleet.sync()
    for node in (api, web):
        (mail,) = node.read()
        assert (mail.kind, mail.id, "env: Test" in mail.text, node.forms()) == ("answer", form.id, True, [])


@pytest.mark.parametrize(
    "answers",
    [{}, {"env": "Moon"}, {"env": ["Test", "Live"]}, {"env": "Test", "nope": "x"}, {"env": "Test", "ticket": "a\nb"}],
)
def test_an_answer_that_does_not_fit_leaves_the_form_open(fleet, answers):
    (hub,) = fleet("HUB")
    form = hub.ask("Where?", FIELDS)
    with pytest.raises(BadInput):
        hub.answer(form.id, answers)
    assert hub.form(form.id).status == "open"


@pytest.mark.parametrize(
    "fields",
    [
        "env",
        ["env"],
        [{"type": "text"}],
        [{"name": "a", "type": "slider"}],
        [{"name": "a", "type": "radio"}],
        [{"name": "a", "type": "radio", "options": "yes"}],
        [{"name": "a", "requird": True}],
        [{"name": "a", "required": "yes"}],
        [{"name": "a"}, {"name": "A"}],
    ],
)
def test_a_malformed_form_is_neither_written_nor_read(fleet, fields):
    (hub,) = fleet("HUB")
    with pytest.raises(BadInput):
        hub.ask("Where?", fields)
    inject(fleet, "ROGUE", "FORM", text="Where?", fields=fields)
    assert hub.forms(all=True) == []


def test_a_refusal_comes_back_and_a_withdrawn_form_is_gone(fleet):
    (api,) = agents(fleet, "HUB/api")
    hub = fleet.machines["HUB"]
    hub.refuse_form(api.ask("May I?").id, "not today")
    assert api.texts() == ['the human refused "May I?": not today']
    assert (api.withdraw_form(api.ask("May I?").id).status, hub.forms()) == ("withdrawn", [])


def test_of_two_answers_in_a_partition_the_same_one_counts_everywhere(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    form = api.ask("Which?")
    fleet.sync()
    for name, machine in fleet.machines.items():
        machine.answer(form.id, {"answer": name})
    fleet.sync()
    assert api.form(form.id).status == "answered"
    assert api.form(form.id) == web.form(form.id)


def test_the_forms_of_a_machine_with_no_alert_channel_are_passed_on_once_by_one_that_has_one(fleet):
    _, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    hub = fleet.machines["HUB"] = fleet.node("HUB", alert_rails=[])
    (hub.local / "rail.alert.push.json").unlink()
    fleet.tick()
    laptop.ask("Heard at once?")
    hub.withdraw_form(hub.ask("Never mind?").id)
    for number in range(7):
        hub.ask(f"Deploy build {number}?")
    fleet.sync()
    assert (len(anchor.tick(dry=True).actions), len(fleet.alerts), hub.warnings) == (5, 1, [])
    assert [len(fleet.tick()) for _ in range(3)] == [5, 2, 0]
    heard = " ".join(fleet.alerts)
    assert [heard.count(f'HUB asks "Deploy build {number}?"') for number in range(7)] == [1] * 7
    assert (len(fleet.alerts), heard.count("Heard at once"), "Never mind" in heard) == (3, 1, False)
