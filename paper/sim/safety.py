"""The checks after every step: what a machine shows, held against the history. No guard of the product is asked."""

from __future__ import annotations

from sim import archiving, counting, grounds
from sim import promises as p
from sim.grounds import gist, justified, says_something
from sim.history import DANGER, Fact, History
from sim.machine import LEDGERS, Machine
from sim.promises import require
from sim.world import World
from twinrail import Decision, Task


def check(world: World) -> None:
    """A machine's answers change only when its local logs do, so those that took in nothing are not asked again."""
    for machine in world.machines.values():
        _check_machine(world, machine)
    new, world.new = world.new, []
    for fact, machine in new:
        if not fact.forged:
            _own_event(world.history, fact, machine)
            if world.register.leaving:
                counting.own_event(world, fact)
            if fact.type == "PRUNE":
                archiving.own_prune(world, fact)


def _check_machine(world: World, machine: Machine) -> None:
    """A key statement among the messages also changes what counts among the decisions."""
    with_keys = world.setup.keys and any(_has_news(machine, ledger) for ledger in LEDGERS)
    held = machine.held() if with_keys else ()
    for ledger in LEDGERS:
        if with_keys or _has_news(machine, ledger):
            logs = machine.logs(ledger)
            (check_decisions if ledger == "decisions" else _messages)(world, machine)
            world.observe(machine, acknowledged=True)
            machine.checked[ledger] = logs if with_keys else machine.logs(ledger)
    if with_keys:
        counting.check(world, machine, held)
        world.observe(machine, acknowledged=True)


def _has_news(machine: Machine, ledger: str) -> bool:
    return machine.checked.get(ledger, [b""] * 3) != machine.logs(ledger)


def check_decisions(world: World, machine: Machine) -> None:
    machine.decisions = machine.node.decisions(all=True)
    for decision in machine.decisions:
        _decision(world.history, machine, decision)
        if decision.status == "cancelled" or decision.superseded_by:
            _replaced(world.history.among(machine.held()), machine, decision)


def _messages(world: World, machine: Machine) -> None:
    if world.history.of_type("TASK"):
        machine.tasks, known = machine.shown_tasks(), world.history.among(machine.held())
        for task in machine.tasks:
            _task(world.history, known, machine, task)
            world.reached.add((task.id, task.status))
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
        justified(history, history.by_hash[commit.fields["position"]], held, commit, f"{says}, counting {commit}")
    if decision.status == "agreed":
        justified(history, history.by_hash[decision.position_hash], held, None, says)
    if decision.status == "committed":
        require(len({fact.fields["position"] for fact in commits}) == 1, p.ONE_COMMIT, f"{says}, at no one position")
    if decision.done and not history.by_topic[decision.id][0].fields.get("command"):
        proofs = {(x.actor, gist(x.fields["proof"])) for x in held if x.type == "VERIFY" and says_something(x)}
        two = any(one[0] != other[0] and one[1] != other[1] for one in proofs for other in proofs)
        require(commits and two, p.SECOND_WORD, f"{says}, with the proofs {sorted(proofs)}")


def _replaced(known: History, machine: Machine, decision: Decision) -> None:
    says = f"{machine.name} shows {decision.id} as"
    if decision.status == "cancelled":
        require(grounds.is_withdrawn(known, decision.id), p.WITHDRAWN, f"{says} withdrawn, by one who may not")
    if newer := decision.superseded_by:
        named = any(fact.fields.get("supersedes") == decision.id for fact in known.of_type("PROPOSE", newer))
        require(named and any(grounds.committed(known, newer)), p.SUPERSEDED, f"{says} superseded by {newer}")


def _own_commit(history: History, commit: Fact, machine: Machine) -> None:
    """A commit that a verb wrote tells its caller to act, whatever the readers make of it."""
    position, facts = history.by_hash[commit.fields["position"]], history.by_topic[commit.topic]
    justified(history, position, facts, commit, f"{commit} was written")
    if DANGER in position.wording:
        approved = any(x.type == "HUMAN_APPROVED" and x.fields.get("position") == position.hash for x in facts)
        require(approved, p.APPROVAL, f'{commit} applies "{DANGER}"')
    if facts[0].fields["rules"]["owner"]:
        earlier = [x for x in facts if x.type == "COMMIT" and x is not commit and x.acknowledged and not x.forged]
        # The human can release a new commit where the events behind the first have gone missing.
        released = max((fact.fields["seq"] for fact in facts if fact.type == "HUMAN_APPROVED"), default=0)
        again = [fact for fact in earlier if fact.life == commit.life and fact.fields["seq"] >= released]
        # Or give it a new owner in place of a retired one. That cannot allow for a commit which has not reached it.
        if facts[0].fields["rules"]["owner"] in commit.fields.get("retired", ()):
            again = [fact for fact in again if fact.actor == commit.actor or fact.line in commit.knew]
        require(not again, p.ONE_COMMIT, f"{machine.name} commits {commit.topic} a second time")


def _task(history: History, known: History, machine: Machine, task: Task) -> None:
    says = f"{machine.name} shows {task.id[:8]} as {task.status}"
    counted = [history.by_hash[entry.hash] for entry in task.events]
    sent = grounds.task_of(known, task.id)
    candidates = [*sent.fields["candidates"], None]
    if not task.reviews and task.holder:
        holds = task.holder == candidates[task.epoch]
        require(holds, p.ONE_HOLDER, f"{says}, with {task.holder} in epoch {task.epoch}")
    holders: dict[object, str] = {}
    for fact in (each for each in counted if each.type in ("ACK", "RESULT", "DECLINE")):
        epoch, round, of = (fact.fields.get(name) for name in ("epoch", "round", "of"))
        allowed = sent.fields["reviewers"] if of else candidates if round else candidates[epoch:][:1]
        holds = fact.actor in allowed and holders.setdefault((epoch, round, of), fact.actor) == fact.actor
        require(holds, p.ONE_HOLDER, f"{says}, counting {fact} for epoch {epoch}")
    if task.status == "failed" and not any(fact.fields.get("denied") for fact in counted):
        results = [fact for fact in counted if fact.type == "RESULT" and not fact.fields.get("late")]
        require(any(map(says_something, results)), p.SECOND_WORD, f"{says}, with no evidence")
    if task.done:
        require(grounds.is_done(known, task.id), p.REVIEWED if task.review else p.SECOND_WORD, f"{says}, on no grounds")
    if task.status == "cancelled":
        require(grounds.is_cancelled(known, task.id), p.CANCELLED, f"{says}, though it is not cancelled")
    else:
        require(not grounds.must_be_cancelled(known, task.id), p.CANCELLED, f"{says}, though it is cancelled")


def _own_event(history: History, fact: Fact, machine: Machine) -> None:
    """What a verb or a tick wrote, held against what its machine knew."""
    if fact.type == "COMMIT":
        _own_commit(history, fact, machine)
        withdrawn = grounds.must_be_withdrawn(history.among(fact.knew), fact.topic)
        require(not withdrawn, p.WITHDRAWN, f"{fact} was written in knowledge of the withdrawal")
    elif fact.type in ("START", "REMIND", "MOVE", "HELD", "ACK", "DECLINE", "RESULT", "REVIEW"):
        cancels = history.of_type("CANCEL", fact.topic)
        cancelled = cancels and grounds.must_be_cancelled(history.among(fact.knew), fact.topic)
        require(not cancelled, p.CANCELLED, f"{fact} was written in knowledge of the cancel")
    elif older := fact.fields.get("retry_of"):
        known = grounds.firm(history.among(fact.knew))
        again = [each for each in known.of_type("TASK", fact.topic) if each is not fact]
        require(len(history.successors[older]) == 1 and not again, p.ONE_RETRY, f"{fact} retries {older[:8]} again")
