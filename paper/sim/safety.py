"""The checks after every step: what a machine shows, held against the history. No guard of the product is asked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from sim import promises as p
from sim.history import Fact, History
from sim.machine import LEDGERS, Machine
from sim.promises import require
from sim.work import DANGER
from sim.world import World
from twinrail import Decision, Task


def check(world: World) -> None:
    """A machine's answers change only when its local logs do, so those that took in nothing are not asked again."""
    for machine in world.machines.values():
        for ledger in LEDGERS:
            if machine.checked.get(ledger, [b""] * 3) != machine.logs(ledger):
                (_decisions if ledger == "decisions" else _messages)(world, machine)
                world.observe(machine, acknowledged=True)
                machine.checked[ledger] = machine.logs(ledger)
    new, world.new = world.new, []
    for fact, machine in new:
        if fact.type == "COMMIT" and not fact.forged:
            _own_commit(world.history, fact, machine)


def _decisions(world: World, machine: Machine) -> None:
    machine.decisions = machine.node.decisions(all=True)
    for decision in machine.decisions:
        _decision(world.history, machine, decision)


def _messages(world: World, machine: Machine) -> None:
    if world.history.of_type("TASK"):
        machine.tasks = machine.node.tasks(all=True)
        for task in machine.tasks:
            _task(world.history, machine, task)
    if len(world.history.of_type("CLAIM")) > 1:
        claims = machine.node.claims()
        for one in claims:
            for other in claims:
                clash = one.holder != other.holder and f"{one.path}/".startswith(f"{other.path}/")
                require(not clash, p.ONE_CLAIM, f"{machine.name} shows {one.holder} and {other.holder} on {one.path}")


def _decision(history: History, machine: Machine, decision: Decision) -> None:
    says = f"{machine.name} shows {decision.id} as {'done' if decision.done else decision.status}"
    counted = [history.by_hash[entry.hash] for entry in decision.events]
    held = [*counted, *(history.by_hash[entry.hash] for entry in (*decision.ignored, *decision.waiting))]
    for fact in history.by_topic[decision.id]:
        own = fact.acknowledged and (fact.actor, fact.life) == (machine.name, machine.life)
        require(not own or fact in held, p.DURABLE, f"{says}, without {fact}")
    commits = [fact for fact in counted if fact.type == "COMMIT"]
    for commit in commits:
        _justified(history, history.by_hash[commit.fields["position"]], held, commit, f"{says}, counting {commit}")
    if decision.status == "agreed":
        _justified(history, history.by_hash[decision.position_hash], held, None, says)
    if decision.status == "committed":
        require(len({fact.fields["position"] for fact in commits}) == 1, p.ONE_COMMIT, f"{says}, at no one position")
    if decision.done:
        proofs = {(x.actor, _gist(x.fields["proof"])) for x in held if x.type == "VERIFY" and _says_something(x)}
        two = any(one[0] != other[0] and one[1] != other[1] for one in proofs for other in proofs)
        require(commits and two, p.SECOND_WORD, f"{says}, with the proofs {sorted(proofs)}")


def _justified(history: History, position: Fact, held: Iterable[Fact], commit: Fact | None, says: str) -> None:
    chain = list(_chain(history, position))
    rules, tier = chain[-1].fields["rules"], max(fact.fields.get("risk_tier", 0) for fact in chain)
    if commit:
        require(rules["owner"] in (None, commit.actor), p.ONE_COMMIT, f"{says}, though {rules['owner']} owns it")
    answers = [fact for fact in held if fact.fields.get("position") == position.hash]
    if any(fact.type == "HUMAN_APPROVED" for fact in answers):
        return
    require(tier < 2, p.APPROVAL, f"{says}, at tier 2")
    if commit and commit.fields.get("override"):
        require(tier == 0 and commit.actor in rules["arbiter_order"], p.AGREEMENT, f"{says}, an override")
        return
    accepters = {fact.actor for fact in answers if fact.type == "ACCEPT"} - {position.actor}
    quorum, voters = rules["quorum"], set(rules["voters"])
    if isinstance(quorum, int):
        enough = len(accepters) >= quorum
    else:
        ayes = len(voters & {position.actor, *accepters})
        enough = bool(voters & accepters) and (ayes == len(voters) if quorum == "all" else 2 * ayes > len(voters))
    require(enough, p.AGREEMENT, f"{says}, with the accepts of {sorted(accepters)} and a quorum of {quorum}")


def _own_commit(history: History, commit: Fact, machine: Machine) -> None:
    """A commit that a verb wrote tells its caller to act, whatever the readers make of it."""
    position, facts = history.by_hash[commit.fields["position"]], history.by_topic[commit.topic]
    _justified(history, position, facts, commit, f"{commit} was written")
    if DANGER in position.fields.get("text", position.fields["subject"]):
        approved = any(x.type == "HUMAN_APPROVED" and x.fields.get("position") == position.hash for x in facts)
        require(approved, p.APPROVAL, f'{commit} applies "{DANGER}"')
    if facts[0].fields["rules"]["owner"]:
        earlier = [x for x in facts if x.type == "COMMIT" and x is not commit and x.acknowledged and not x.forged]
        # The human can release a new commit where the events behind the first have gone missing.
        released = max((fact.fields["seq"] for fact in facts if fact.type == "HUMAN_APPROVED"), default=0)
        again = [fact for fact in earlier if fact.life == commit.life and fact.fields["seq"] >= released]
        require(not again, p.ONE_COMMIT, f"{machine.name} commits {commit.topic} a second time")


def _task(history: History, machine: Machine, task: Task) -> None:
    says = f"{machine.name} shows {task.id[:8]} as {task.status}"
    candidates = [*history.by_topic[task.id][0].fields["candidates"], None]
    require(task.holder == candidates[task.epoch], p.ONE_HOLDER, f"{says}, with {task.holder} in epoch {task.epoch}")
    counted = [history.by_hash[entry.hash] for entry in task.events]
    for fact in counted:
        if fact.type in ("ACK", "RESULT", "DECLINE"):
            epoch = fact.fields["epoch"]
            holds = epoch < len(candidates) and candidates[epoch] == fact.actor
            require(holds, p.ONE_HOLDER, f"{says}, counting {fact} for epoch {epoch}")
    if task.status in ("done", "failed"):
        results = [fact for fact in counted if fact.type == "RESULT" and not fact.fields.get("late")]
        require(any(map(_says_something, results)), p.SECOND_WORD, f"{says}, with no evidence")


def _chain(history: History, position: Fact) -> Iterator[Fact]:
    """A position and those that it replaced, back to the PROPOSE."""
    yield position
    while position.type == "COUNTER":
        position = history.by_hash[position.fields["position"]]
        yield position


def _says_something(fact: Fact) -> bool:
    """Every real proof in a run has a number in it, and no rubber stamp has."""
    return any(char.isdigit() for char in fact.fields.get("proof") or fact.fields.get("evidence", ""))


def _gist(proof: str) -> str:
    return re.sub(r"\W", "", proof.lower())
