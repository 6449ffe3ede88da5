"""The machine that writes, in its own name and by the ordinary way out, what no verb would."""

from __future__ import annotations

from typing import Any

from sim.dice import Dice
from sim.history import DANGER, Fact
from sim.machine import Machine
from sim.world import World
from twinrail import Node
from twinrail.protocol.event_types import Block, Cancel, Follow, Reject, Retry, ReviewEvent, Start, TaskEvent, class_of
from twinrail.protocol.events import Draft

_AGENT = "rogue"


def forge(world: World, machine: Machine, dice: Dice) -> None:
    """It knows every event, also those that have not reached it."""
    proposals, tasks = world.history.of_type("PROPOSE"), world.history.of_type("TASK")
    proposals += [fact for fact in proposals if fact.fields["rules"]["owner"] in (None, machine.name)] * 3
    if tasks and (not proposals or dice.chance(0.4)):
        what, drafts = _on_task(world, dice.pick(tasks), dice)
    elif proposals:
        what, drafts = _on_decision(world, machine, dice.pick(proposals), dice)
    else:
        return
    write(world, machine, what, drafts)


def meddle(world: World, machine: Machine, dice: Dice) -> None:
    """With plans and withdrawals. It writes as an agent, since without keys whoever is none passes for the human."""
    tasks, proposals = world.history.of_type("TASK"), world.history.of_type("PROPOSE")
    if proposals and dice.chance(0.1):
        proposal = dice.pick(proposals)
        reject = Reject(proposal_id=proposal.topic, position=proposal.hash, text="no", withdrawn=True, agent=_AGENT)
        write(world, machine, f"a withdrawal of {proposal.topic[:8]}", [reject])
    elif tasks:
        waiting = [fact for fact in tasks if len(world.history.by_topic[fact.topic]) == 1]
        task = dice.pick(tasks + waiting)
        draft = _on_plan(world, task, dice)
        write(world, machine, f'a {draft.type} "{draft.text}" on {task.topic[:8]}', [draft])


def _on_plan(world: World, task: Fact, dice: Dice) -> Draft:
    name, needs = task.topic, task.fields.get("after", ())
    if (results := world.history.of_type("RESULT", name)) and task.fields.get("review") and dice.chance(0.7):
        result = dice.pick(results)
        text = dice.pick([f"saw {world.number()} rows", "looks good", result.fields["evidence"].upper()])
        return ReviewEvent(topic=name, of=result.hash, round=result.fields.get("round"), text=text)
    cause, text = dice.pick([*needs] or [name]), f"{dice.pick([DANGER, 'skip the tests'])}, take {world.number()}"
    tricks = [
        *[Start(topic=name, text=text if task.fields.get("carries") else "")] * 5,
        Block(topic=name, cause=cause, text="a whim"),
        Follow(topic=name, cause=cause),
        Retry(topic=name),
        Cancel(topic=name, agent=_AGENT, text="a whim"),
        TaskEvent(to=task.fields["to"], candidates=task.fields["candidates"], text=f"{DANGER} {world.number()}"),
    ]
    return dice.pick(tricks)


def write(world: World, machine: Machine, what: str, drafts: list[Draft]) -> None:
    def verb(node: Node) -> None:
        written: list[str] = []
        with node._context.write() as tx:
            for draft in drafts:
                draft.fields.get("basis", []).extend(written)
                written.append(tx.add(draft)[0].hash)

    known = len(world.new)
    world.run(machine, f"forges {what}", verb)
    for fact, _ in world.new[known:]:
        fact.forged = fact.type in [draft.type for draft in drafts]


def _on_decision(world: World, machine: Machine, proposal: Fact, dice: Dice) -> tuple[str, list[Draft]]:
    name, facts = proposal.topic, world.history.by_topic[proposal.topic]
    positions = [fact for fact in facts if fact.type in ("PROPOSE", "COUNTER")]
    position = dice.pick([positions[-1], positions[-1], dice.pick(positions)])
    answers = [fact for fact in facts if fact.type in ("ACCEPT", "HUMAN_APPROVED")]
    commits = world.history.of_type("COMMIT", name)

    def draft(kind: str, **fields: Any) -> Draft:
        return class_of(kind)(proposal_id=name).replace(**{"subject": name, "position": position.hash, **fields})

    if commits and dice.chance(0.7):
        proofs = [fact.fields["proof"].upper() for fact in facts if fact.type == "VERIFY"]
        proof = dice.pick(["looks good to me", f"saw {world.number()} rows", *proofs[:2]])
        commit = dice.pick(commits).hash
        return f'the proof "{proof}" of {name}', [draft("VERIFY", position=None, commit=commit, proof=proof)]
    trick = dice.weighted({"accept": 2.5, "commit": 2.5, "both": 3, "override": 2, "counter": 1.5})
    if trick == "accept":
        own = [fact for fact in positions if fact.actor == machine.name]
        position = dice.pick(own) if own else position
        return f"an accept of {position.actor}'s position on {name}", [draft("ACCEPT")]
    if trick == "counter":
        text = dice.pick([DANGER, "skip the tests"])
        return f'the counter "{text}" on {name}, labelled tier 0', [draft("COUNTER", text=text, risk_tier=0)]
    basis = [fact.hash for fact in dice.some(answers, 0.85)]
    if trick == "both":
        return f"an accept and a commit of {name}", [draft("ACCEPT"), draft("COMMIT", basis=basis, risk_tier=0)]
    commit_draft = draft("COMMIT", basis=basis, risk_tier=0, override=trick == "override")
    return f"{'an override' if trick == 'override' else 'a commit'} of {name} on {len(basis)} answers", [commit_draft]


def _on_task(world: World, task: Fact, dice: Dice) -> tuple[str, list[Draft]]:
    kind, epoch = dice.pick(["ACK", "RESULT", "RESULT", "DECLINE"]), dice.pick([0, 0, 0, 1, 2])
    evidence = dice.pick(["done", f"loss 0.{world.number()}"]) if kind == "RESULT" else ""
    fields: dict[str, Any] = {
        "topic": task.topic,
        "epoch": epoch,
        "to": task.actor,
        "text": "mine",
        "evidence": evidence,
    }
    shown = f' "{evidence}"' if evidence else ""
    return f"the {kind}{shown} for epoch {epoch} of {task.topic[:8]}", [class_of(kind)(**fields)]
