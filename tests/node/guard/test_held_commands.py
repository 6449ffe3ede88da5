"""From a held command to the human's answer and one run. No command here is ever run."""

import hashlib
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fleet import RoomRail
from support.keys import Person, Unreadable, refused, register, settle, signed, write_as
from twinrail import BadInput, Haul, HeldCommand, Talk
from twinrail.protocol.guard.held_command import spelled
from twinrail.rails.chat.command import CommandRail
from twinrail.rails.registry import open_rail
from twinrail.text import render

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")

PUSH = "git push --force origin main"
HOUR_S = 3600


@pytest.fixture
def shop(fleet):
    """A work tree."""
    (fleet.root / "shop" / ".git").mkdir(parents=True)
    (fleet.root / "shop" / ".git" / "HEAD").write_text("ref: refs/heads/cart\n")
    return (fleet.root / "shop").resolve()


@pytest.fixture
def hub(fleet):
    return fleet("HUB", "LAPTOP")[0]


@pytest.fixture
def agent(fleet, hub, shop):
    return fleet.node("LAPTOP", agent="shop", work_dir=shop)


def attempt(node, command=PUSH, **options):
    node.fleet.sync()
    clearance = node.guard(command, timeout_s=0, **options)
    node.fleet.sync()
    return clearance


def approved(hub, agent, command=PUSH, **options):
    name = attempt(agent, command).id
    hub.approve(name, "the branch is mine", **options)
    return name


def test_a_harmless_command_passes_and_leaves_no_trace(fleet, agent):
    assert attempt(agent, "git status").may_run
    assert (agent.command_risks("git status"), len(agent.command_risks(PUSH))) == ([], 1)
    assert (agent.written(), fleet.alerts) == ([], [])


def test_the_human_is_asked_once_and_the_command_passes_once(fleet, hub, agent, shop):
    asked = attempt(agent)
    assert (asked.status, asked.may_run, attempt(agent)) == ("waiting", False, asked)
    (ask,), (alert,) = hub.asks(), fleet.alerts
    assert ask.command == HeldCommand(PUSH, str(shop), "cart", "LAPTOP", "shop", asked.risks)
    for shown in (alert, render.ask(ask)):
        assert [x for x in (PUSH, str(shop), "cart", "LAPTOP", "shop", asked.risks[0]) if x not in shown] == []
    hub.approve(asked.id, "the branch is mine")
    assert attempt(agent) == asked.replace(status="released", reason="")
    again = attempt(agent)
    assert (again.status, again.id != asked.id, len(fleet.alerts)) == ("waiting", True, 2)


def test_it_ends_with_its_use_and_nobody_is_chased(fleet, hub, agent):
    name = approved(hub, agent)
    fleet.sync()
    assert (hub.pending(), agent.pending(), hub.decisions()) == ([], [], [])
    attempt(agent)
    for _ in range(3):
        fleet.now_s += 30 * HOUR_S
        assert fleet.tick() == []
    assert (hub.decision(name).done, hub.decision(name).committed_by) == (True, ["LAPTOP"])
    assert [each for node in (hub, agent) for each in node.read(pending=True) if each.id == name] == []
    assert len(hub.decision(name).events) == 4
    assert [each.verified for each in hub.brief("1w").decided] == [False]


def test_an_approval_is_for_that_command_folder_branch_agent_and_machine(fleet, hub, agent, shop):
    name = approved(hub, agent)
    others = [attempt(agent, command) for command in (f"{PUSH} ", f"{PUSH} dev", f"{PUSH}; ls")]
    others += [attempt(agent, folder=fleet.root), attempt(fleet.node("LAPTOP", agent="blog", work_dir=shop))]
    others += [attempt(fleet.node("HUB", agent="shop", work_dir=shop))]
    (shop / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    others += [attempt(agent)]
    assert [(each.status, each.id == name) for each in others] == [("waiting", False)] * 7
    (shop / ".git" / "HEAD").write_text("ref: refs/heads/cart\n")
    agent.lose_index()
    assert attempt(agent).status == "released"


def test_of_calls_that_race_for_one_approval_one_is_released(fleet, hub, agent, shop):
    name, all_wait = attempt(agent).id, threading.Barrier(5)
    nodes = [fleet.node("LAPTOP", agent="shop", work_dir=shop) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(each.guard, PUSH, timeout_s=60, on_wait=lambda _: all_wait.wait(60)) for each in nodes]
        all_wait.wait(60)
        fleet.node("LAPTOP").approve(name, "go")
    assert sorted(each.result().status for each in calls) == ["denied"] * 3 + ["released"]
    assert len(fleet.alerts) == 1


def test_two_approvals_that_cross_release_it_once(fleet, hub, agent):
    name = approved(hub, agent)
    fleet.node("LAPTOP").approve(name, "here too")
    assert [agent.guard(PUSH, timeout_s=0).status, attempt(agent).status] == ["released", "waiting"]


def test_a_late_approval_wakes_that_agent_alone(fleet, hub, agent, shop):
    name = approved(hub, agent)
    fleet.sync()
    (duty,) = agent.read(pending=True)
    assert (duty.id, duty.kind, "Run the same command again" in duty.text) == (name, "approved", True)
    assert fleet.node("LAPTOP", agent="blog", work_dir=shop).read(pending=True) == []


def test_an_approval_that_is_not_used_lapses(fleet, hub, agent):
    name = approved(hub, agent)
    fleet.sync()
    agent.decision(name)
    fleet.now_s += 25 * HOUR_S
    again = attempt(agent)
    assert (again.status, again.id != name) == ("waiting", True)


def test_a_denial_answers_a_loop_for_an_hour_and_can_be_reversed(fleet, hub, agent):
    name = attempt(agent).id
    hub.deny(name, "others have pulled it")
    for denial in (attempt(agent) for _ in range(3)):
        assert (denial.status, denial.id, "others have pulled it" in denial.reason) == ("denied", name, True)
    assert (len(fleet.alerts), agent.read(pending=True), len(agent.written("messages"))) == (1, [], 2)
    hub.approve(name, "they have not")
    assert attempt(agent).may_run
    hub.deny(attempt(agent).id, "once was enough")
    fleet.now_s += HOUR_S + 60
    assert attempt(agent).status == "waiting"


def test_an_agent_cannot_flood_the_human_by_rewording_or_withdrawing(fleet, hub, agent):
    agent.cancel(attempt(agent).id, "never mind")
    assert attempt(agent).status == "denied"
    assert [attempt(agent, f"{PUSH}{n}").status for n in range(12)] == ["waiting"] * 10 + ["denied"] * 2
    assert len(fleet.alerts) == 11
    hub.deny(hub.asks()[0].id, "no")
    assert attempt(agent, f"{PUSH}12").status == "waiting"


def test_no_machine_or_agent_has_a_say(fleet, hub, agent):
    name = attempt(agent).id
    refused("not-human", agent.approve, name, "I say so")
    for verb in (hub.accept, hub.reject, hub.counter, hub.verify, agent.escalate):
        refused("held-command", verb, name, "12 commits are fine")
    refused("held-command", hub.run_check, name, ["no-such-program"])
    hub.approve(name, "go")
    fleet.sync()
    refused("held-command", agent.commit, name)
    assert attempt(agent).may_run
    with pytest.raises(BadInput, match="a text of its own"):
        agent.task("HUB", after=[name])


def test_a_counter_that_skipped_the_verb_changes_nothing_and_its_approval_releases_nothing(fleet, hub, agent):
    name = attempt(agent).id
    position = hub.decision(name).position_hash
    counter = write_as(hub, "COUNTER", proposal_id=name, position=position, text="git status")
    write_as(hub, "ACCEPT", proposal_id=name, position=position)
    write_as(hub, "HUMAN_APPROVED", proposal_id=name, position=counter, proof="harmless", turn=1)
    assert attempt(agent).status == "waiting"
    assert (hub.decision(name).position_hash, len(hub.decision(name).ignored)) == (position, 3)


def test_a_question_that_copies_the_binding_and_shows_another_command_releases_nothing(fleet, hub, agent):
    attempt(agent)
    real = agent.written()[0]
    fake = {name: real[name] for name in ("subject", "rules", "risk_tier", "guarded")}
    write_as(agent, "PROPOSE", proposal_id="fake", command={**real["command"], "line": "git status"}, **fake)
    fleet.sync()
    hub.approve("fake", "harmless")
    assert attempt(agent).status == "waiting"


def test_a_stop_holds_back_an_approved_command(fleet, hub, agent):
    approved(hub, agent)
    hub.stop("wait for me")
    assert "wait for me" in attempt(agent).reason
    hub.resume()
    assert attempt(agent).status == "released"


@pytest.mark.parametrize("file", ["guard-key.json", "log-HUB.jsonl"])
def test_if_the_disk_fails_only_harmless_commands_pass(fleet, hub, agent, shop, file):
    approved(hub, agent)
    failing = fleet.node("LAPTOP", agent="shop", work_dir=shop, files=Unreadable(file))
    assert (attempt(failing, "ls").may_run, attempt(failing).may_run, attempt(agent).may_run) == (True, False, True)


def test_the_fleets_terms_hold_a_command_also_when_its_files_fail(fleet, hub, agent):
    fleet.put("tier_tripwire.txt", b"zeus\n")
    assert attempt(agent, "ssh zeus uptime").status == "waiting"
    for file in ("_decisions/consensus.json", "machines.json"):
        fleet.put(file, b"{oops")
    assert (agent.guard("ls").may_run, agent.guard("ssh zeus df", timeout_s=0).may_run) == (True, False)
    agent.lose_folder()
    assert (agent.guard("ls").may_run, agent.guard("ssh zeus df", timeout_s=0).may_run) == (True, False)


def test_while_the_terms_cannot_be_read_whatever_could_name_one_is_held(fleet, hub, shop):
    fleet.put("tier_tripwire.txt", b"zeus\n")
    agent = fleet.node("LAPTOP", agent="shop", work_dir=shop, files=Unreadable("tier_tripwire.txt"))
    assert agent.guard("git status && grep -r zeus . 2>/dev/null").may_run
    for command in ("ssh zeus df", "make test", "echo > notes"):
        asked = agent.guard(command, timeout_s=0)
        assert (asked.status, "cannot be read" in asked.risks[0]) == ("waiting", True)


def test_an_agent_with_no_hook_is_held_to_stops_and_claims_too(fleet, hub, agent, shop):
    fleet.node("LAPTOP", agent="zebra", work_dir=shop).claim("src")
    assert "zebra has claimed src" in attempt(agent, "mv src old").reason
    assert attempt(agent, "cat src/a.py > notes").may_run
    hub.stop("lunch")
    assert ("lunch" in attempt(agent, "ls").reason, attempt(hub, "ls").may_run) == (True, True)


# What the human is shown


@pytest.mark.parametrize(
    "template",
    [
        "git push --force https://bo:{}@example.org/shop.git",
        "PGPASSWORD={} git push --force",
        "mysql -u root -p{} shop < seed.sql; git push --force",
        "sshpass -p {} ssh pi true; git push --force",
        "redis-cli -h cache -a '{}' ping; git push --force",
    ],
)
def test_a_secret_is_redacted_and_the_approval_is_still_bound_to_it(fleet, hub, agent, template):
    command = template.format("tr0ub4dor")
    name = approved(hub, agent, command)
    stored = json.dumps([agent.written(), fleet.alerts])
    assert ("tr0ub4dor" in stored, "[redacted" in hub.decision(name).command.command) == (False, True)
    assert "git push --force" in hub.decision(name).risks[0]
    assert hashlib.sha256(command.encode()).hexdigest()[:16] not in stored
    assert [attempt(agent, template.format("h4ckme77")).status, attempt(agent, command).status] == [
        "waiting",
        "released",
    ]


def test_the_binding_cannot_be_worked_out_without_the_machines_own_key(fleet, hub, agent, shop):
    attempt(agent)
    (agent.local / "guard-key.json").unlink()
    attempt(agent)
    assert len({each["command"]["binding"] for each in agent.written() if "command" in each}) == 2


@pytest.mark.parametrize("rest", ['echo "password=" ; id ; echo "x"', 'password="x$(id)"', 'password="x`id`"'])
def test_a_redaction_cannot_hide_a_second_command(fleet, agent, rest):
    clearance = attempt(agent, f"{PUSH}; {rest}")
    assert (clearance.status, "shell syntax" in clearance.reason, fleet.alerts) == ("denied", True, [])


@pytest.mark.parametrize("template", ['--password="{}"', 'PGPASSWORD="{}"', '"https://bo:{}@example.org/shop.git"'])
def test_the_refusal_of_such_a_secret_says_what_works(agent, template):
    assert '"$(cat FILE)"' in attempt(agent, f"{PUSH} {template.format('tr0ub&4dor')}").reason
    assert attempt(agent, f"{PUSH} {template.format('$(cat FILE)')}").status == "waiting"


@pytest.mark.parametrize(
    ("trick", "named"),
    [
        ("\r", "‹return›"),
        ("\x1b[8m", "‹U+001B›[8m"),
        ("\u202e", "‹U+202E›"),
        ("\u200d", "‹U+200D›"),
        ("\u0430", "‹\u0430 U+0430›"),
        ("\udcff", "‹U+FFFD›"),
        (" " * 90, "‹90 spaces›"),
        ("» in «/tmp", "‹U+00BB› in ‹U+00AB›/tmp"),
    ],
)
def test_what_could_hide_or_pass_for_something_else_is_named(fleet, hub, agent, trick, named):
    name = attempt(agent, f"{PUSH} a{trick}b").id
    for shown in (*fleet.alerts, render.ask(hub.asks()[0]), render.decision(hub.decision(name), "")):
        assert f"{PUSH} a{named}b" in shown


def test_no_two_commands_are_spelled_alike():
    dice, parts = random.Random(7), [" ", "\n", "\t", "a", "‹", "›", "newline", "2 spaces", "\\n", "\xa0", "U+00A0"]
    texts = {"".join(dice.choices(parts, k=dice.randrange(6))) for _ in range(5000)}
    assert len(set(map(spelled, texts))) == len(texts)


@pytest.mark.parametrize("filler", ["a", "~", "|", "&", "@a", "*_", "é", "%41", "\n"])
def test_the_longest_command_that_counts_as_shown_survives_the_strictest_chats(fleet, agent, filler):
    held = HeldCommand(PUSH, "/srv/shop", "main", "LAPTOP", "shop", [])
    while (longer := held.replace(command=held.command + filler)).fits():
        held = longer
    line = f"LAPTOP -> HUMAN: ESCALATE {held.question()}. Why you: {'w' * 500}. {'h' * 250}"
    for rail in (open_rail("discord://BOT_TOKEN/1100000000000000001"), CommandRail("chat", "post", "read")):
        assert "»in«" in rail._line(line, 1700).replace(" ", "")


class Phone(RoomRail):
    def __init__(self, fleet):
        super().__init__(fleet.alert_room, "alert", two_way=False)
        self.talk = []

    def pull(self, memo, timeout_s):
        return Haul(talk=self.talk)


def test_a_long_command_is_never_cut_silently_and_cannot_be_answered_from_the_phone(fleet, shop):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    hub.set_phone(["anna"], ["HUB"], key=register(fleet, hub).key)
    agent, phone = fleet.node("LAPTOP", agent="shop", work_dir=shop), Phone(fleet)
    command = f"{PUSH}; echo {'x' * 3000}; reboot"
    name = attempt(agent, command).id
    assert command in render.ask(hub.asks()[0])
    phone.talk.append(Talk("1", "anna", f"ok {name[:8]}", fleet.now_s + 1))
    fleet.now_s += 5 * HOUR_S
    fleet.node("HUB", alert_rails=[phone]).tick()
    fleet.sync()
    fleet.tick(hub)
    question, refusal, reminder = (each for each in fleet.alerts if name[:8] in each)
    assert "too long to be shown" in refusal
    assert [("NOT SHOWN WHOLE" in each, "Reply ok" in each) for each in (question, reminder)] == [(True, False)] * 2
    assert attempt(agent, command).status == "waiting"
    assert "256 KiB" in attempt(agent, f"{PUSH}; echo {'x' * 300_000}").reason


# For some hours


@pytest.fixture
def anna(fleet):
    return register(fleet, signed(fleet, "HUB", "LAPTOP")[0])


@pytest.fixture
def keyed(fleet, anna, shop):
    return fleet.machines["HUB"], fleet.node("LAPTOP", agent="shop", work_dir=shop)


def test_an_approval_for_some_hours_has_each_use_on_record_and_runs_out(fleet, anna, keyed):
    hub, agent = keyed
    name = approved(hub, agent, for_s=2 * HOUR_S, key=anna.key)
    assert [attempt(agent).status for _ in range(3)] == ["released"] * 3
    assert attempt(agent, f"{PUSH} dev").status == "waiting"
    assert (hub.decision(name).committed_by, hub.decision(name).answer.repeats) == (["LAPTOP"] * 3, True)
    fleet.now_s += 2 * HOUR_S + 1
    assert (attempt(agent).status, hub.audit().ok) == ("waiting", True)


@pytest.mark.parametrize("uses", [0, 2])
@pytest.mark.parametrize(("verb", "then"), [("cancel", "waiting"), ("deny", "denied")])
def test_the_human_takes_it_back(fleet, anna, keyed, uses, verb, then):
    hub, agent = keyed
    name = approved(hub, agent, for_s=HOUR_S, key=anna.key)
    assert all(attempt(agent).may_run for _ in range(uses))
    for _ in range(2):
        getattr(hub, verb)(name, "the rebase is over", **{"key": anna.key} if verb == "deny" else {})
    assert (attempt(agent).status, fleet.tick(), hub.decision(name).objections) == (then, [], [])
    assert len(hub.written()) == 2


def test_it_ends_when_its_human_is_removed(fleet, anna, keyed):
    hub, agent = keyed
    bo = Person(fleet.root, "bo")
    hub.add_human("bo", bo.public, key=anna.key)
    approved(hub, agent, for_s=HOUR_S, key=bo.key)
    assert attempt(agent).may_run
    hub.remove_human("bo", key=anna.key)
    settle(fleet)
    assert attempt(agent).status == "waiting"


def test_the_hours_are_part_of_what_is_signed(fleet, anna, keyed):
    hub, agent = keyed
    name = approved(hub, agent, key=anna.key)
    real = hub.written()[-1]
    said = {key: real[key] for key in ("proposal_id", "position", "proof", "guarded")}
    assert attempt(agent).may_run
    write_as(agent, "HUMAN_APPROVED", **said, warrant={**real["warrant"], "repeats": True})
    assert (attempt(agent).status, len(hub.decision(name).ignored)) == ("waiting", 1)


def test_hours_need_a_key_a_held_command_and_a_limit(fleet, anna, keyed):
    hub, agent = keyed
    name, ordinary = attempt(agent).id, hub.propose("pay 10 EUR", tier=2).id
    for id, for_s, key in ((name, 60, None), (name, 0, anna.key), (name, 1e6, anna.key), (ordinary, 60, anna.key)):
        with pytest.raises(BadInput):
            hub.approve(id, "go", for_s=for_s, key=key)
    assert len(hub.asks()) == 2
