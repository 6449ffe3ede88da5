"""What the surroundings do: the sync tool, the disk, the chat and the clock."""

from __future__ import annotations

from sim import chat
from sim.dice import Dice
from sim.machine import BUS, Machine
from sim.sync import can_sync, shown
from sim.work import fetch
from sim.world import World


def sync(world: World, machine: Machine, dice: Dice) -> None:
    if dice.chance(0.5):
        fetch(world, machine)
    elif world.sync.everything(world.machines.values()):
        world.say("the folder syncs")


def deliver(world: World, machine: Machine, dice: Dice) -> None:
    """One file overtakes the others."""
    if path := _peer_file(world, machine, dice):
        machine.disk.put(path, world.sync.versions[path][-1])
        world.say(f"{machine.name} gets {shown(path)} alone")


def stale_copy(world: World, machine: Machine, dice: Dice) -> None:
    """A version that was delayed, or is repeated, lands on top of a newer one."""
    if path := _peer_file(world, machine, dice):
        version = dice.below(len(world.sync.versions[path]))
        machine.disk.put(path, world.sync.versions[path][version])
        world.say(f"{machine.name} gets version {version + 1} of {len(world.sync.versions[path])} of {shown(path)}")


def half_synced(world: World, machine: Machine, dice: Dice) -> None:
    if path := _peer_file(world, machine, dice):
        whole = world.sync.versions[path][-1]
        start = whole[: dice.below(len(whole))]
        padded = dice.chance(0.3)
        machine.disk.put(path, start.ljust(len(whole), b"\0") if padded else start)
        world.say(
            f"{machine.name} gets {len(start)} of the {len(whole)} bytes of {shown(path)}" + ", then zeros" * padded
        )


def conflict_copy(world: World, machine: Machine, dice: Dice) -> None:
    if shards := [path for path in machine.shards() if path.count(".") == 1]:
        path = dice.pick(shards)
        machine.disk.put(path.replace(".", f".sync-conflict-{world.number()}."), dice.pick(world.sync.versions[path]))
        _changed(world, machine, f"the sync tool makes a conflict copy of {shown(path)} on {machine.name}")


def corrupt_line(world: World, machine: Machine, dice: Dice) -> None:
    """The line is no longer JSON. An edit that leaves it well formed is a forgery, and a matter for keys."""
    if shards := machine.shards():
        path = dice.pick(shards)
        lines = machine.disk.data[path].split(b"\n")
        number = dice.below(max(1, len(lines) - 1))
        line, cut = lines[number], dice.below(len(lines[number]))
        lines[number] = dice.pick([line[:cut], bytes(len(line)), line[:cut] + b"\xff" + line[cut + 1 :]])
        machine.disk.put(path, b"\n".join(lines))
        _changed(world, machine, f"line {number + 1} of {shown(path)} is corrupted on {machine.name}")


def torn_line(world: World, machine: Machine, dice: Dice) -> None:
    if shards := machine.shards():
        path = dice.pick(shards)
        machine.disk.put(path, machine.disk.data[path][: -1 - dice.below(200)])
        _changed(world, machine, f"the end of {shown(path)} is torn off on {machine.name}")


def rollback(world: World, machine: Machine, dice: Dice) -> None:
    """A backup is restored over the writer's own file, and the sync tool will spread that."""
    if paths := [path for path in world.sync.files_of(machine) if path.endswith(".jsonl")]:
        path = dice.pick(paths)
        version = dice.below(len(world.sync.versions[path]))
        if version:
            machine.disk.put(path, world.sync.versions[path][version - 1])
        else:
            machine.disk.delete(path)
        _changed(world, machine, f"{shown(path)} is rolled back on {machine.name}, to version {version}")


def partition(world: World, _: Machine, dice: Dice) -> None:
    machines = list(world.machines.values())
    apart = [] if any(each.side for each in machines) and dice.chance(0.5) else dice.some(machines, 0.4)
    for each in machines:
        each.side = int(each in apart)
    world.say(f"a partition cuts off {', '.join(each.name for each in apart)}" if apart else "the partition ends")


def dead_folder(world: World, machine: Machine, _: Dice) -> None:
    machine.disk.unreachable = BUS if machine.has_folder else "\0"
    world.say(f"{machine.name}'s folder {'returns' if machine.has_folder else 'is dead'}")


def bad_chat(world: World, machine: Machine, dice: Dice) -> None:
    if world.room.posts and dice.chance(0.2):
        world.room.posts.append(dice.pick(world.room.posts))
        world.say("the chat repeats an old post")
    else:
        _upset(world, machine, machine.chat, dice)


def bad_alert_channel(world: World, machine: Machine, dice: Dice) -> None:
    _upset(world, machine, machine.alerts, dice)


def clock_skew(world: World, machine: Machine, dice: Dice) -> None:
    minutes = dice.pick([-1, 1]) * dice.pick([0, 2, 45, 180, 24 * 60, 365 * 24 * 60])
    machine.skew_s = 60.0 * minutes
    world.say(f"{machine.name}'s clock is set {minutes:+} min from the true time")


def wait(world: World, _: Machine, dice: Dice) -> None:
    minutes = dice.pick([1, 10, 25, 35, 45, 80, 300])
    world.wait(minutes)
    world.say(f"{minutes} min pass")


def restart(world: World, machine: Machine, _: Dice) -> None:
    machine.end_process()
    world.say(f"{machine.name} starts a new process")


def power_cut(world: World, machine: Machine, dice: Dice) -> None:
    world.cut_power(machine, dice)


def lost_index(world: World, machine: Machine, _: Dice) -> None:
    machine.end_process()
    machine.disk.drop_indexes()
    world.say(f"{machine.name} loses its index")


def lost_state(world: World, machine: Machine, _: Dice) -> None:
    world.lose_state(machine)
    world.say(f"{machine.name} loses its local state")


def _peer_file(world: World, machine: Machine, dice: Dice) -> str:
    paths = [path for each in world.machines.values() if can_sync(each, machine) for path in world.sync.files_of(each)]
    return dice.pick(paths + [path for path in paths if path.endswith(".jsonl")] * 2) if paths else ""


def _changed(world: World, machine: Machine, line: str) -> None:
    world.sync.scan(machine)
    world.say(line)


def _upset(world: World, machine: Machine, rail: chat.RoomRail | None, dice: Dice) -> None:
    if rail:
        rail.condition = dice.pick([chat.WORKS, chat.DEAD, chat.DEAD, chat.SLOW, chat.UNSURE])
        world.say(f"{machine.name}'s {rail.name} rail {rail.condition}")
