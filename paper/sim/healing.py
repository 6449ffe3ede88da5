"""The end of a run: every fault is mended, cron goes on, and the fleet has to come to rest."""

from __future__ import annotations

from sim import archiving, chat, counting, holders, keys, lapses, outcome, safety, work
from sim.machine import Machine
from sim.promises import ENDS, PLANS_MOVE, require
from sim.world import POLICY, World
from twinrail import Node, Pending

ROUND_MIN = POLICY["leader_down_min"] - 5
MAX_ROUNDS = 24


def heal(world: World) -> None:
    machines = list(world.machines.values())
    survivors = outcome.survivors(world)
    _mend(world)
    keys.reconcile(world)
    # Machines that have not yet seen each other tick may each ask, so the first round takes turns.
    for machine in machines:
        work.tick(world, machine)
        world.sync.everything(machines)
    calm_from, unfinished = len(world.history.by_line), ""
    # They do not see the same until peers have given lost events back, and signs from wrong clocks have aged.
    uneven_rounds = 3 if survivors - outcome.in_the_folder(world) else int(world.counts["step clock skew"] > 0)
    for number in range(MAX_ROUNDS):
        written = len(world.history.by_line)
        calm_from = written if number <= uneven_rounds else calm_from
        if lapses.sign_again(world):
            uneven_rounds = max(uneven_rounds, number + 1)
        world.wait(ROUND_MIN)
        world.say(f"{ROUND_MIN} min pass, and all tick at once")
        for machine in machines:
            work.tick(world, machine)
        for machine in machines if world.setup.diligent else ():
            _do_what_is_pending(world, machine)
        world.sync.everything(machines)
        if written == len(world.history.by_line) and outcome.all_hold(world, survivors):
            safety.check(world)
            unfinished = outcome.unfinished(world)
            if not (unfinished or outcome.stuck(world)):
                break
    require(written == len(world.history.by_line), ENDS, f"the machines still write after {MAX_ROUNDS} rounds")
    outcome.nothing_lost(world, survivors)
    require(not unfinished, ENDS, f"{unfinished} after {MAX_ROUNDS} rounds")
    stuck = outcome.stuck(world)
    require(not stuck, PLANS_MOVE, stuck)
    outcome.asked_once(world, calm_from)
    outcome.same_state(world)
    if world.setup.keys:
        counting.members_count(world)
        lapses.revocations_stand(world)
    if world.setup.archives:
        archiving.newcomer_agrees(world)
    outcome.mail_shown(world)
    outcome.blocks_told(world)


def _mend(world: World) -> None:
    for machine in world.machines.values():
        machine.side, machine.skew_s, machine.disk.unreachable = 0, 0.0, "\0"
        for rail in filter(None, (machine.chat, machine.alerts)):
            rail.condition = chat.WORKS
    # Longer than any rail's back-off.
    world.wait(15)
    world.sync.everything(world.machines.values())
    world.say("every fault is mended, 15 min pass, and the machines tick in turn")


def _do_what_is_pending(world: World, machine: Machine) -> None:
    for item in holders.look(world, machine, machine.node):

        def verb(node: Node, item: Pending = item) -> object:
            figure = f"{world.number()} rows"
            if item.action == "respond":
                return node.accept(item.id)
            if item.action == "commit":
                return node.commit(item.id)
            if item.action in ("verify", "review"):
                return node.verify(item.id, figure)
            return holders.finish(world, machine, item.id, figure, False, node)

        world.run(machine, f"does what is pending on {item.id[:8]} ({item.action})", verb)
