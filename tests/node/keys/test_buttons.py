"""A press counts once the human has turned the buttons on: once, and for the question that it came with."""

import pytest

from support.fleet import RoomRail
from support.keys import refused, register, settle, signed, unsigned, write_as
from support.projects import outdate
from twinrail import BadInput, Haul, Talk
from twinrail.protocol.names import BUTTON

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


class Topic(RoomRail):
    has_buttons = True

    def __init__(self, fleet):
        super().__init__(fleet.alert_room, "alert", two_way=False)
        self.fleet, self.talk, self.buttons = fleet, [], []

    def push(self, parcels, memo, timeout_s):
        self.buttons += [{button.label: button.text for button in each.buttons} for each in parcels if each.buttons]
        return super().push(parcels, memo, timeout_s)

    def pull(self, memo, timeout_s):
        """Everything, every time."""
        return Haul(talk=self.talk)

    def post(self, text):
        self.fleet.now_s += 1
        self.talk.append(Talk(f"m{len(self.talk)}", BUTTON, text, self.fleet.now_s))


@pytest.fixture
def scene(fleet):
    """One machine, which has no key until the human turns the buttons on."""
    unsigned(fleet, "HUB")
    topic = Topic(fleet)
    hub = fleet.node("HUB", alert_rails=[topic])
    anna = register(fleet, hub)
    hub.set_phone(buttons=True, own_requests=True, key=anna.key)
    return hub, anna, topic, hub.propose("pay 10 EUR", tier=2).id


def press(hub, topic, *texts):
    """Returns the reasons that the human is then given for what did not count."""
    before = len(hub.fleet.alerts)
    for text in texts:
        topic.post(text)
    hub.tick(), hub.tick()
    return [alert for alert in hub.fleet.alerts[before:] if "does not count" in alert]


@pytest.mark.parametrize(("label", "status"), [("Approve", "agreed"), ("Deny", "rejected")])
def test_a_questions_buttons_work_once(scene, label, status):
    hub, _, topic, name = scene
    (buttons,) = topic.buttons
    assert press(hub, topic, buttons[label]) == []
    found = hub.status(name)
    assert (found.status, found.answer.how, found.answer.own_request) == (status, "button", True)
    assert ["has had its answer" in each for each in press(hub, topic, *buttons.values())] == [True, True]
    assert (hub.status(name).answer, hub.status(name).status, hub.audit().ok) == (found.answer, status, True)


def test_of_two_presses_that_come_together_the_first_counts(scene):
    hub, _, topic, name = scene
    assert len(press(hub, topic, topic.buttons[0]["Deny"], topic.buttons[0]["Approve"])) == 1
    assert hub.status(name).status == "rejected"


def test_what_is_altered_or_typed_does_nothing_and_makes_one_notice(scene):
    hub, _, topic, name = scene
    other = hub.propose("pay 9000 EUR", tier=2).id
    yes, no = topic.buttons[0].values()
    forged = ["ok" + no[2:], yes[:-1], f"{yes} now", yes.upper(), yes.replace(name[:8], other[:8]), f"ok {name[:8]}"]
    assert ["only the buttons count" in each for each in press(hub, topic, *forged, "lunch?")] == [True]
    assert [hub.status(each).status for each in (name, other)] == ["escalated"] * 2
    assert (press(hub, topic, yes), hub.status(name).status) == ([], "agreed")


@pytest.mark.parametrize(
    ("verb", "why", "status"),
    [("counter", "countered", "agreed"), ("escalate", "newer question", "agreed"), ("cancel", "closed", "cancelled")],
)
def test_a_stale_button_does_nothing_and_says_so(scene, verb, why, status):
    hub, _, topic, name = scene
    getattr(hub, verb)(name, "it is 9000 EUR now")
    assert [why in each for each in press(hub, topic, topic.buttons[0]["Approve"])] == [True]
    assert hub.status(name).answer is None
    press(hub, topic, topic.buttons[-1]["Approve"])
    assert hub.status(name).status == status


@pytest.mark.parametrize(
    ("now", "why"),
    [
        ({}, "buttons are off"),
        ({"accounts": ["@anna:example.org"], "own_requests": True}, "buttons are off"),
        ({"recorders": ["HUB"], "buttons": True}, "--own-requests"),
    ],
)
def test_once_an_option_is_taken_back_a_press_does_not_count_then_or_later(scene, now, why):
    hub, anna, topic, name = scene
    hub.set_phone(**now, key=anna.key)
    hub.propose("pay 20 EUR", tier=2)
    (buttons,) = topic.buttons
    assert [why in each for each in press(hub, topic, buttons["Approve"])] == [True]
    hub.set_phone(buttons=True, own_requests=True, key=anna.key)
    assert (press(hub, topic), hub.status(name).status) == ([], "escalated")


def test_a_press_whose_approval_has_lapsed_is_not_recorded_again(scene):
    hub, anna, topic, name = scene
    press(hub, topic, topic.buttons[0]["Approve"])
    hub.set_phone(["@anna:example.org"], buttons=True, own_requests=True, key=anna.key)
    assert (press(hub, topic), len(press(hub, topic, topic.buttons[0]["Approve"]))) == ([], 1)
    refused("needs-human", hub.commit, name)


def test_a_press_that_skips_the_verb_does_not_count_while_the_buttons_are_off(scene):
    hub, anna, topic, name = scene
    press(hub, topic, topic.buttons[0]["Approve"])
    terms = hub.written()[-1]["warrant"]
    hub.set_phone(["@anna:example.org"], own_requests=True, key=anna.key)
    (grant,) = hub._context.ledgers.trust().keyring.gate.phones().values()
    answer = {"proposal_id": name, "position": hub.status(name).position_hash}
    write_as(hub, "HUMAN_APPROVED", **answer, warrant={**terms, "grant": grant.id})
    assert hub.status(name).status == "escalated"
    write_as(hub, "HUMAN_APPROVED", **answer, warrant={**terms, "grant": grant.id, "account": "@anna:example.org"})
    assert hub.status(name).status == "agreed"


def test_another_machine_records_a_press_that_overtakes_its_question(fleet):
    hub, _ = signed(fleet, "HUB", "PI")
    hub.set_phone([], ["PI"], buttons=True, key=register(fleet, hub).key)
    settle(fleet)
    topic = Topic(fleet)
    hub, pi = (fleet.node(name, alert_rails=[topic]) for name in ("HUB", "PI"))
    name = hub.propose("pay 10 EUR", tier=2).id
    assert press(pi, topic, topic.buttons[0]["Approve"], "ok 0123abcd") == []
    fleet.sync()
    assert press(pi, topic) == []
    fleet.sync(hub, pi)
    assert (hub.commit(name).answer.how, hub.status(name).answer.own_request) == ("button", False)
    fleet.advance(6)
    assert len(press(pi, topic)) == 1


def test_only_the_humans_key_turns_them_on_and_doctor_says_what_they_mean(fleet, scene):
    hub, anna, _, _ = scene
    refused("needs-signature", hub.set_phone, buttons=True, own_requests=True)
    for wrong in ({"buttons": True}, {"own_requests": True}, {"accounts": [BUTTON], "own_requests": True}):
        with pytest.raises(BadInput):
            hub.set_phone(**wrong, key=anna.key)
    assert [each.kind for each in hub.doctor().notes].count("weak-approvals") == 2
    assert ["no-phone-rail" in [x.kind for x in each.doctor().problems] for each in (hub, fleet.node("HUB"))] == [0, 1]


def test_a_press_is_not_recorded_for_an_owner_that_would_not_see_it(fleet, scene):
    hub, _, topic, _ = scene
    (old,) = fleet("OLD")
    outdate(fleet, old)
    name = hub.propose("pay 20 EUR", tier=2, owner="OLD").id
    assert ["OLD would not see it" in each for each in press(hub, topic, topic.buttons[-1]["Approve"])] == [True]
    assert hub.status(name).status == "escalated"
