"""The fleet, its surroundings, and the one way in which a verb is run on it."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sim import signer
from sim.chat import Room, RoomRail
from sim.dice import Dice
from sim.disk import Crash, Disk
from sim.history import Fact, History
from sim.machine import BUS, LEDGERS, Machine
from sim.plan import Setup
from sim.promises import DURABLE, ONE_WRITER, require
from sim.register import HUMANS, Register, key_path
from sim.sync import Sync, shown
from twinrail import BadInput, Node, Refused, StorageError

START_S = 1_790_000_000.0
POLICY = {"timeout_min": 30, "ack_min": 20, "lease_min": 40, "leader_down_min": 70}
CAPABILITY = "gpu"
_WRITES_BEFORE_A_CRASH = (*range(3), *range(3), *range(5), *range(5), *range(8), *range(20))


class Attempt(NamedTuple):
    """At a command that the guard holds."""

    machine: str
    agent: str
    folder: str
    command: str


class World:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.now_s = setup, START_S
        self.room, self.alert_room = Room(), Room()
        self.history = History()
        self.register = Register(self.history)
        self.trace: list[str] = []
        self.counts: Counter[str] = Counter()
        self.crash: Dice | None = None
        """Set while the next verb is to crash."""
        self.new: list[tuple[Fact, Machine]] = []
        """What has been written since the last check."""
        self.displayed: dict[tuple[str, str], list[str]] = {}
        """By inbox and id, the texts that were put before an agent."""
        self.read: dict[tuple[str, ...], list[Fact]] = {}
        """For each letter that a read returned, what that read wrote."""
        self.retried: dict[str, str] = {}
        """The successor of each task, as `retry` returned it."""
        self.attempts: dict[str, Attempt] = {}
        """By the question that each opened."""
        self.released: set[str] = set()
        """The questions that have let their command run."""
        self.reached: set[tuple[str, str]] = set()
        """Each status in which some machine has shown each task."""
        self.early_claims: set[str] = set()
        """Those that some machine held before its own clock reached their stamp."""
        self.machines = {
            name: Machine(
                name,
                self.clock,
                RoomRail(self.room, "chat", two_way=True) if name in setup.on_chat else None,
                RoomRail(self.alert_room, "alert", two_way=False) if name in setup.with_alerts else None,
            )
            for name in setup.machines
        }
        self._disks = {name: machine.disk for name, machine in self.machines.items()}
        self._journals = {(name, ledger): b"" for name in setup.machines for ledger in LEDGERS}
        self._acknowledged = dict(self._journals)
        self._texts = 0
        self.sync = Sync(self._found())
        for machine in () if setup.roster else self.machines.values():
            machine.node.init([CAPABILITY] * (machine.name in setup.workers))
            self.sync.scan(machine)
        self.sync.everything(self.machines.values())

    def keygen(self, machine: str) -> signer.StandIn:
        return signer.StandIn(self._disks[machine], self.register.made)

    def newcomer(self, name: str, disk: Disk) -> Machine:
        """One that comes after the last step, and is not among `machines`."""
        machine = Machine(name, self.clock, None, None)
        self._disks[name] = machine.disk = disk
        return machine

    def clock(self) -> float:
        self.now_s += 0.001
        return self.now_s

    def wait(self, minutes: float) -> None:
        self.now_s += 60 * minutes
        self.room.release()
        self.alert_room.release()
        for machine in self.machines.values():
            machine.disk.flush()

    def number(self) -> int:
        """Makes each text unlike any other."""
        self._texts += 1
        return self._texts

    def say(self, line: str) -> None:
        self.trace.append(line)

    def run(self, machine: Machine, what: str, verb: Callable[[Node], object], agent: str = "") -> list[Fact] | None:
        """Returns what the verb wrote; None if it was refused or crashed. Any other error is a violation."""
        dice, self.crash = self.crash, None
        if dice:
            machine.disk.crash_after(dice.pick(_WRITES_BEFORE_A_CRASH), dice)
        self.say(f"{machine.name}{agent and '/'}{agent} {what}")
        machine.act_as(agent)
        self.counts["verbs"] += 1
        outcome = ""
        try:
            verb(machine.node)
        except (Refused, BadInput) as refusal:
            outcome = f"refused ({refusal.code})"
            self.counts["refusals"] += 1
        except StorageError as error:
            if not self._is_excused(machine, error):
                raise
            outcome = f"failed ({error.code})"
        except Crash:
            outcome = f"killed while writing {machine.disk.crashed_at}"
            self.counts[f"crash at {machine.disk.crashed_at.replace(machine.name, 'NAME')}"] += 1
            machine.crashes += 1
            machine.end_process()
        crashed = bool(machine.disk.crashed_at)
        machine.disk.defuse()
        machine.act_as("")
        facts = self.observe(machine, acknowledged=not crashed)
        results = [outcome] * bool(outcome) + [f"writes {', '.join(map(_brief, facts))}"] * bool(facts)
        self.trace[-1] += f": {'; '.join(results)}" if results else ""
        if dice and crashed and dice.chance(0.5):
            self.cut_power(machine, dice)
        return None if outcome else facts

    def _is_excused(self, machine: Machine, error: StorageError) -> bool:
        """A machine that has lost its standing cannot sign, and nobody can archive without the folder."""
        if error.code == "cannot-sign":
            return machine.name in self.register.leaving
        return not machine.has_folder and "archiv" in str(error)

    def cut_power(self, machine: Machine, dice: Dice) -> None:
        machine.end_process()
        machine.crashes += 1
        damaged = machine.disk.cut_power(dice)
        self.say(f"{machine.name} loses power" + (f", and unsynced writes to {', '.join(damaged)}" if damaged else ""))
        self.observe(machine, acknowledged=False)

    def lose_state(self, machine: Machine) -> None:
        machine.end_process()
        machine.life += 1
        for path in machine.disk.under(machine.local):
            machine.disk.delete(path)
        for ledger in LEDGERS:
            self._journals[machine.name, ledger] = self._acknowledged[machine.name, ledger] = b""

    def observe(self, machine: Machine, *, acknowledged: bool) -> list[Fact]:
        """Take note of what a machine has written, and see that its journal still has all that it acknowledged."""
        found = []
        for ledger in LEDGERS:
            key, journal = (machine.name, ledger), machine.logs(ledger)[0]
            before, self._journals[key] = self._journals[key], journal
            if journal is before:
                continue
            kept = self._acknowledged[key]
            start = before.rfind(b"\n") + 1 if journal.startswith(before) else 0
            for line in journal[start:].split(b"\n")[:-1]:
                if fact := self.history.add(ledger, line, machine.life):
                    fact.acknowledged = acknowledged
                    found.append(fact)
                    if acknowledged:
                        self._acknowledged[key] = journal
            if not journal.startswith(kept):
                lost = set(kept.split(b"\n")[:-1]).difference(journal.split(b"\n"), self.history.pruned())
                require(not any(map(bytes.strip, lost)), DURABLE, f"{machine.name}'s journal lost {ledger}")
        held = machine.held() if found else ()
        for fact in found:
            fact.knew = held
        self.new += [(fact, machine) for fact in found]
        early = (fact for fact in self.history.of_type("CLAIM") if fact.time_s > machine.now_s() + 1)
        self.early_claims.update(fact.topic for fact in early if fact.line in machine.held())
        if machine.disk.written or not acknowledged:
            for path in self.sync.scan(machine):
                require(False, ONE_WRITER, f"{machine.name} wrote to {shown(path)}")
            machine.disk.written.clear()
        return found

    def _found(self) -> list[str]:
        """Write the people's files, and return their paths."""
        setup = self.setup
        policy = {"leader": "HUB", "round_cap": setup.round_cap, **POLICY}
        files: dict[str, object] = {os.path.join(BUS, "_decisions", "consensus.json"): policy}
        if setup.roster:
            roster = {name: {"capabilities": [CAPABILITY] * (name in setup.workers)} for name in setup.roster}
            files[os.path.join(BUS, "machines.json")] = {"machines": roster}
        for path, content in files.items():
            data = json.dumps(content).encode()
            for machine in self.machines.values():
                machine.disk.put(path, data)
        for machine in self.machines.values() if setup.keys else ():
            for name, key in HUMANS.items():
                machine.disk.put(key_path(name), signer.key_file(key))
        return list(files)


def _brief(fact: Fact) -> str:
    cause = fact.fields.get("cause") or ("override" if fact.fields.get("override") else "")
    cause = fact.fields["deed"]["kind"] if fact.type == "KEY" else cause
    cause = fact.topic[:8] if fact.type == "TASK" else cause[:8] if fact.type in ("BLOCK", "FOLLOW") else cause
    return fact.type + (f" ({cause})" if cause else "") + (" for the human" if fact.fields.get("human") else "")
