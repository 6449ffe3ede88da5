"""A reply in a chat counts when the human has listed the account, and named the machine that records it."""

import pytest

from support.fleet import RoomRail
from support.keys import Unreadable, newcomer, refused, register, settle, signed, write_as
from twinrail import Haul, Talk

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")

ACCOUNT = "@anna:example.org"


class Phone(RoomRail):
    def __init__(self, fleet):
        super().__init__(fleet.alert_room, "alert", two_way=False)
        self.fleet, self.talk, self.said = fleet, [], 0

    def say(self, text, account=ACCOUNT, ago_s=0):
        self.fleet.now_s += 1
        self.said += 1
        self.talk.append(Talk(f"${self.said}", account, text, self.fleet.now_s - ago_s))

    def pull(self, memo, timeout_s):
        """Everything, every time, and newest first."""
        return Haul(talk=self.talk[::-1])


@pytest.fixture
def scene(fleet):
    hub, _ = signed(fleet, "HUB", "PI")
    anna, phone = register(fleet, hub), Phone(fleet)
    hub.set_phone([ACCOUNT], ["pi"], key=anna.key)
    pi = fleet.node("PI", alert_rails=[phone])
    name = hub.propose("pay 10 EUR", tier=2).id
    fleet.sync()
    return hub, pi, anna, phone, name


def after_a_tick(fleet, pi, hub, name):
    pi.tick()
    fleet.sync()
    return hub.status(name)


@pytest.mark.parametrize(
    ("reply", "status"), [("ok {}", "agreed"), ("OK #{}.", "agreed"), ("No {} too dear", "rejected")]
)
def test_the_question_says_how_to_reply_and_the_reply_counts_once(fleet, scene, reply, status):
    hub, pi, _, phone, name = scene
    assert f"Reply ok {name[:8]} or no {name[:8]}" in fleet.alerts[0]
    phone.say(reply.format(name[:8]))
    assert pi.tick(dry=True).actions and not pi.written()
    found = after_a_tick(fleet, pi, hub, name)
    assert (found.status, found.answer.how, found.answer.by, found.answer.machine) == (status, "phone", "anna", "PI")
    assert (pi.tick().actions, len(pi.written()), hub.audit().ok) == ([], 1, True)


@pytest.mark.parametrize("fast_days", [2, 365])
def test_a_recorder_with_a_fast_clock_loses_no_reply(fleet, scene, fast_days):
    hub, pi, _, phone, name = scene
    pi.tick()
    phone.say(f"ok {name[:8]}")
    pi.skew_s = fast_days * 86400
    pi.tick()
    phone.talk, pi.skew_s = [], 0
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"


@pytest.mark.parametrize("fast_s", [20 * 60, 365 * 86400])
def test_questions_from_a_fast_clock_can_be_answered(fleet, scene, fast_s):
    hub, pi, anna, phone, _ = scene
    hub.skew_s = fast_s
    name = hub.propose("pay 20 EUR", tier=2).id
    fleet.sync()
    phone.say(f"ok {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"
    hub.approve(name, "at my desk too", key=anna.key)
    hub.escalate(name, "it was paid last week")
    fleet.sync()
    assert after_a_tick(fleet, pi, hub, name).status == "escalated"
    fleet.advance(1)
    phone.say(f"ok {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"


def test_a_reply_that_seems_older_than_its_question_is_refused_aloud(fleet, scene):
    hub, pi, _, phone, _ = scene
    hub.skew_s = 3600
    name = hub.propose("pay 20 EUR", tier=2).id
    phone.say(f"ok {name[:8]}")
    fleet.advance(20)
    fleet.sync()
    assert [after_a_tick(fleet, pi, hub, name).status for _ in range(2)] == ["escalated"] * 2
    assert ["reply again" in alert for alert in fleet.alerts if "does not count" in alert] == [True]
    phone.say(f"ok {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"


def test_other_accounts_other_words_and_older_talk_do_not_count(fleet, scene):
    hub, pi, _, phone, name = scene
    chosen = hub.propose("pay 9000 EUR", tier=2, id="thanks").id
    fleet.sync()
    phone.say(f"ok {name[:8]}", "@mallory:example.org")
    phone.say(f"ok {name[:8]}", ago_s=3600)
    for text in (
        f"ok {name[:8]} if it is cheap",
        f"not ok {name[:8]}",
        f"ok {name[:8]}?",
        "ok thanks",
        fleet.alerts[0],
    ):
        phone.say(text)
    assert [after_a_tick(fleet, pi, hub, each).status for each in (name, chosen)] == ["escalated"] * 2
    phone.say(f"ok {hub.asks()[1].reply}")
    assert after_a_tick(fleet, pi, hub, chosen).status == "agreed"


def test_a_reply_is_tied_to_the_position_that_was_asked_about(fleet, scene):
    hub, pi, _, phone, name = scene
    code = hub.counter(name, "pay 9000 EUR").position_hash[:12]
    assert f"Reply ok {code}" in fleet.alerts[-1]
    phone.say(f"ok {name[:8]}")
    fleet.sync()
    assert [after_a_tick(fleet, pi, hub, name).status for _ in range(2)] == ["escalated"] * 2
    assert [code in alert for alert in fleet.alerts if "does not count" in alert] == [True]
    phone.say(f"ok {code}")
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"


def test_the_last_word_holds_in_whatever_order_replies_come(fleet, scene):
    hub, pi, anna, phone, name = scene
    phone.say(f"ok {name[:8]}"), phone.say(f"no {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "rejected"
    phone.say(f"no {name[:8]}")
    hub.approve(name, "at my desk after all", key=anna.key)
    fleet.sync()
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"


def test_a_repeated_yes_does_not_answer_a_later_question(fleet, scene):
    hub, pi, _, phone, name = scene
    phone.say(f"ok {name[:8]}"), phone.say(f"ok {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"
    hub.escalate(name, "it was paid last week")
    fleet.sync()
    assert after_a_tick(fleet, pi, hub, name).status == "escalated"


def test_a_reply_that_overtakes_its_question_is_kept(fleet, scene):
    hub, pi, _, phone, _ = scene
    name = hub.propose("pay 20 EUR", tier=2).id
    phone.say(f"ok {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "escalated"
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"


def test_a_question_that_misquotes_the_proposal_cannot_be_answered_by_phone(fleet, scene):
    hub, pi, _, phone, _ = scene
    position = write_as(hub, "PROPOSE", proposal_id="1a2b3c4d", subject="pay 9000 EUR", risk_tier=2)
    write_as(hub, "ESCALATE", proposal_id="1a2b3c4d", position=position, proposal="pay 1 EUR", cause="tier-2")
    fleet.sync()
    phone.say("ok 1a2b3c4d")
    assert (after_a_tick(fleet, pi, hub, "1a2b3c4d").status, "misquoted" in fleet.alerts[-1]) == ("escalated", True)


@pytest.mark.parametrize("role", ["proposer", "owner", "counter's author", "not named"])
@pytest.mark.parametrize("claim", [{}, {"own_request": True}], ids=["plain", "claiming leave"])
def test_the_proposer_the_owner_and_an_unnamed_machine_cannot_record_a_reply(fleet, scene, role, claim):
    hub, pi, _, phone, name = scene
    phone.say(f"ok {name[:8]}")
    after_a_tick(fleet, pi, hub, name)
    terms = {**pi.written()[-1]["warrant"], **claim}
    proposer, owner = {"proposer": (pi, "HUB"), "owner": (hub, "PI")}.get(role, (hub, "HUB"))
    decision = proposer.propose("pay 9000 EUR", tier=2, owner=owner)
    fleet.sync()
    if role == "counter's author":
        decision = pi.counter(decision.id, "pay 9999 EUR")
    recorder = newcomer(fleet, "THIRD") if role == "not named" else pi
    if recorder is pi:
        assert "Reply ok" not in fleet.alerts[-1]
        phone.say(f"ok {decision.position_hash[:12]}")
        assert [[each.action for each in pi.tick().actions] for _ in range(2)] == [["alert"], []]
        assert "--own-requests" in fleet.alerts[-1]
    write_as(recorder, "HUMAN_APPROVED", proposal_id=decision.id, position=decision.position_hash, warrant=terms)
    fleet.sync(hub, pi, recorder)
    found = hub.status(decision.id)
    assert (found.status, [each.type for each in found.ignored]) == ("escalated", ["HUMAN_APPROVED"])


@pytest.mark.parametrize(("word", "status"), [("ok", "agreed"), ("no", "rejected")])
def test_the_human_lets_a_machine_record_the_reply_to_its_own_request(fleet, scene, word, status):
    hub, pi, anna, phone, others = scene
    assert pi.set_phone([ACCOUNT], own_requests=True, key=anna.key).humans[0].own_requests
    name = pi.propose("pay 20 EUR", tier=2).id
    assert f"Reply ok {name[:8]}" in fleet.alerts[-1]
    phone.say(f"{word} {name[:8]}"), phone.say(f"{word} {others[:8]}")
    found = after_a_tick(fleet, pi, hub, name)
    assert (found.status, found.answer.how, found.answer.own_request) == (status, "phone", True)
    assert (hub.status(others).status, hub.status(others).answer.own_request) == (status, False)
    assert [each["v"] for each in pi.written() if "warrant" in each] == [2, 1]
    assert [each.kind for each in hub.doctor().notes].count("weak-approvals") == 1


def test_taking_that_back_ends_unused_approvals_and_voids_no_commit(fleet, scene):
    hub, pi, anna, phone, _ = scene
    pi.set_phone([ACCOUNT], own_requests=True, key=anna.key)
    used, unused = (pi.propose(text, tier=2).id for text in ("pay 20 EUR", "pay 30 EUR"))
    phone.say(f"ok {used[:8]}"), phone.say(f"ok {unused[:8]}")
    pi.tick()
    pi.commit(used)
    pi.set_phone([ACCOUNT], ["PI"], key=anna.key)
    assert [after_a_tick(fleet, pi, hub, each).status for each in (used, unused)] == ["committed", "escalated"]
    refused("needs-human", pi.commit, unused)
    assert "weak-approvals" not in [each.kind for each in hub.doctor().notes]


def test_a_command_that_the_chat_cannot_show_whole_can_only_be_denied_there(fleet, scene):
    hub, pi, _, phone, _ = scene
    name = hub.guard("git push --force origin " + "main " * 200, timeout_s=0).id
    assert ("NOT SHOWN WHOLE" in fleet.alerts[-1], "Reply ok" in fleet.alerts[-1]) == (True, False)
    fleet.sync()
    phone.say(f"ok {name[:8]}")
    assert (after_a_tick(fleet, pi, hub, name).status, "too long" in fleet.alerts[-1]) == ("escalated", True)
    phone.say(f"no {name[:8]}")
    assert after_a_tick(fleet, pi, hub, name).status == "rejected"


def test_with_no_owner_the_recorder_cannot_commit_on_its_own_word(fleet, scene):
    hub, pi, _, phone, _ = scene
    name = hub.propose("pay 20 EUR", tier=2, owner="any").id
    fleet.sync()
    phone.say(f"ok {name[:8]}")
    after_a_tick(fleet, pi, hub, name)
    refused("own-reply", pi.commit, name)
    assert hub.commit(name).status == "committed"


def test_the_phone_is_listed_under_the_humans_signature_and_turning_it_off_voids_no_commit(fleet, scene):
    hub, pi, anna, phone, name = scene
    refused("needs-signature", hub.set_phone, ["@mallory:example.org"], ["PI"])
    refused("no-key", hub.set_phone, [ACCOUNT], ["ELSEWHERE"], key=anna.key)
    phone.say(f"ok {name[:8]}")
    after_a_tick(fleet, pi, hub, name)
    hub.commit(name)
    assert hub.set_phone([], [], key=anna.key).humans[0].accounts == []
    later = hub.propose("pay 20 EUR", tier=2).id
    settle(fleet)
    phone.say(f"ok {later[:8]}")
    assert (after_a_tick(fleet, pi, hub, later).status, pi.status(name).status) == ("escalated", "committed")


@pytest.mark.parametrize("fault", ["comma", "read error"])
def test_replies_that_cannot_be_read_are_reported_and_not_overwritten(fleet, scene, fault):
    hub, pi, _, phone, name = scene
    phone.say(f"ok {name[:8]}")
    pi.tick(dry=True)
    phone.talk.clear()
    phone.say("ok 0123abcd")
    path, files = pi.local / "replies.json", Unreadable("replies.json" if fault == "read error" else "")
    good = path.read_text()
    stored = good[:-1] + ",}" if fault == "comma" else good
    path.write_text(stored)
    pi = fleet.node("PI", alert_rails=[phone], files=files)
    assert after_a_tick(fleet, pi, hub, name).status == "escalated"
    assert (path.read_text(), any("replies.json" in each for each in pi.warnings)) == (stored, True)
    files.name = ""
    path.write_text(good)
    assert after_a_tick(fleet, pi, hub, name).status == "agreed"
