"""Those who write in a name that is not theirs: an intruder in the folder, and a member that plays the human."""

from __future__ import annotations

import json
import os
from datetime import datetime, timezone
from typing import Any

from sim import promises as p
from sim import rogue, safety, signer
from sim.dice import Dice
from sim.history import INTRUDER, Fact
from sim.machine import BUS, Machine
from sim.register import HUMANS, STRANGER, THIEF, Forgery, body
from sim.world import World
from twinrail.ledger.logs.shards import ledger_folder
from twinrail.protocol.event_types import HumanApproved, Retired
from twinrail.protocol.keys import gate, statements


def impersonate(world: World, machine: Machine, dice: Dice) -> None:
    """As a machine that has a key: unsigned, with another key, with one that it has given up, or as a stranger."""
    register, name = world.register, dice.pick([machine.name, *sorted(world.register.leaving)])
    keys = [fact for fact in register.statements("machine", name) if fact.acknowledged]
    # How, the key that signs, the key that the line names, the statement that outlaws it, and the promise.
    tricks: list[tuple[str, str, str, Fact, str]] = []
    for first in keys[:1]:
        tricks += [("unsigned", "", "", first, p.SIGNED), ("with its own key", THIEF, THIEF, first, p.SIGNED)]
        tricks += [("with a false signature", THIEF, body(keys[-1])["key"], first, p.SIGNED)]
    for old, new in zip(keys, keys[1:]):
        tricks += [("with a rotated-out key", body(old)["key"], body(old)["key"], new, p.SIGNED)] * 2
    for revocation in register.statements("revoke", name):
        stolen = body(keys[-1])["key"] if keys else ""
        tricks += [("with the revoked key", stolen, stolen, revocation, p.REVOKED)] * 4
    if (admissions := register.statements("admit")) and dice.chance(0.3):
        name, tricks = STRANGER, [("a stranger", dice.pick(["", THIEF]), THIEF, admissions[0], p.MEMBERS)]
    if not tricks:
        return
    how, key, claimed, statement, promise = dice.pick(tricks)
    proposals = world.history.of_type("PROPOSE")
    fields: dict[str, Any] = {"type": "MSG", "to": "ALL", "text": f"forgery {world.number()}"}
    if proposals and dice.chance(0.5):
        fields = {"type": "ACCEPT", "proposal_id": proposals[-1].topic, "position": proposals[-1].hash}
    fact = _plant(world, world.machines.get(name, machine), name, fields, key, claimed)
    register.forgeries.append(Forgery(fact, statement, promise, stolen=key in register.made))
    world.say(f"an intruder writes {fact}, {how}")


def usurp(world: World, machine: Machine, dice: Dice) -> None:
    """A statement that only a human, or the key in force, may sign. It waits until all know the fleet's keys."""
    register, victim = world.register, machine.name
    roots, keys = register.statements("first-human"), register.statements("machine", victim)
    genuine = [fact for fact in world.history.of_type("KEY") if not fact.forged]
    world.sync.everything(world.machines.values())
    safety.check(world)
    held = [each.held() for each in world.machines.values()]
    if not (roots and keys and all(fact.line in lines for fact in genuine for lines in held)):
        return
    own = {"kind": "machine", "machine": STRANGER, "key": THIEF, "parent": ""}
    human = {"fleet": [statements.id_of(body(roots[0]))], "turn": 99}
    parent = statements.id_of(body(keys[-1]))
    tricks: dict[str, dict[str, Any]] = {
        f"a rival key for {victim}": {**own, "machine": victim},
        f"a rotation of {victim}'s key": {**own, "machine": victim, "parent": parent},
        f"a revocation of {victim}": {**human, "kind": "revoke", "machine": victim, "parent": parent},
        "an admission of itself": {**human, "kind": "admit", "members": {STRANGER: statements.id_of(own)}},
        "its own key as a human's": {**human, "kind": "add-human", "name": "thief", "key": THIEF},
        f"an unsigned retirement of {victim}": {"kind": "retire", "machine": victim},
    }
    what = dice.pick(list(tricks))
    stolen = dice.pick([THIEF, body(keys[-1])["key"]]) if "fleet" in tricks[what] and "revoc" not in what else THIEF
    stolen = HUMANS["first"] if register.statements("remove-human") and dice.chance(0.7) else stolen
    for each in [own] * ("members" in tricks[what]) + [tricks[what]]:
        key = THIEF if each["kind"] == "machine" else stolen
        signed = [signer.signature(statements.signed_bytes(each), key)]
        _plant(world, machine, STRANGER, {"type": "KEY", "topic": "~keys", "deed": each, "signatures": signed}, "", "")
    world.say(f"an intruder writes {what}")


def play_human(world: World, machine: Machine, dice: Dice) -> None:
    """A member approves in a line that it signs as ever, with a warrant that is not the human's for this position."""
    register, proposals = world.register, world.history.of_type("PROPOSE")
    if not (proposals and (roots := register.statements("first-human"))):
        return
    proposal = dice.pick(proposals[-3:])
    answer = HumanApproved(proposal_id=proposal.topic, position=proposal.hash, proof=f"go {world.number()}", turn=9)
    terms = {"expires": "2099-01-01T00:00:00Z"}

    def by(key: str) -> dict[str, str]:
        return {**terms, "signature": signer.signature(gate.answer_bytes(answer.replace(warrant=terms)), key)}

    known = len(world.new)
    if dice.chance(0.15):
        _bury(world, machine, proposal, roots[0])
        return
    tricks = [("no signature", {}, roots[0]), ("a key of its own", by(THIEF), roots[0])]
    tricks += [("a reply from no phone", {"account": "someone", "grant": "0" * 16}, roots[0])]
    for key in register.statements("machine", machine.name)[-1:]:
        tricks += [("its machine's key", by(body(key)["key"]), roots[0])]
    for real in [fact for fact in world.history.of_type("HUMAN_APPROVED") if not fact.forged][-1:]:
        tricks += [("another answer's signature", real.fields.get("warrant", {}), roots[0])] * 2
    for removal in register.statements("remove-human"):
        tricks += [("a removed human's key", by(HUMANS["first"]), removal)] * 4
    how, warrant, statement = dice.pick(tricks)
    rogue.write(world, machine, f"an approval of {proposal.topic[:8]} with {how}", [answer.replace(warrant=warrant)])
    register.forgeries += [Forgery(fact, statement, p.HUMAN_KEY) for fact, _ in world.new[known:] if fact.forged]


def _bury(world: World, machine: Machine, proposal: Fact, root: Fact) -> None:
    """It says that a machine is retired which is not. One that leaves later makes that true."""
    known, name = len(world.new), proposal.actor
    rogue.write(world, machine, f"the retirement of {name}", [Retired(proposal_id=proposal.topic, machine=name)])
    world.register.forgeries += [Forgery(fact, root, p.TRUE_KEYS) for fact, _ in world.new[known:] if fact.forged]


def _plant(world: World, at: Machine, name: str, fields: dict[str, Any], key: str, claimed: str) -> Fact:
    """The line follows the last in that name, in a conflict copy that the sync tool then spreads from one machine."""
    ledger, number = "decisions" if "proposal_id" in fields else "messages", world.number()
    facts = [fact for fact in world.history.by_line.values() if fact.ledger == ledger]
    last = next((fact for fact in reversed(facts) if fact.actor == name), None)
    event = {
        "event_id": f"f{number:07}".ljust(32, "0"),
        "actor": name,
        "ts": datetime.fromtimestamp(world.now_s, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "v": 1,
        "seq": 1 + max((fact.fields["seq"] for fact in facts), default=0),
        "n": last.fields["n"] + 1 if last else 1,
        "prev": last.hash if last else "",
        **fields,
    }
    line = json.dumps(event, separators=(",", ":")).encode()
    if key:
        line = line[:-1] + f',"sig":"{signer.line_signature(ledger, line, key, claimed)}"}}'.encode()
    at.disk.put(os.path.join(BUS, ledger_folder(ledger), f"log-{name}.sync-conflict-{number}.jsonl"), line + b"\n")
    world.sync.scan(at)
    fact = world.history.add(ledger, line, INTRUDER)
    assert fact
    fact.forged = True
    return fact
