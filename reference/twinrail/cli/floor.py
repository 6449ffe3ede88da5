"""The commands that keep agents quiet: the floor, and a stop."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.choices import action_of
from twinrail.cli.text import rooms as render
from twinrail.protocol.names import ALL, is_name
from twinrail.protocol.text import one_line


def floor(call: Call) -> None:
    args = call.args
    action, room = action_of(args, "status", "take", "pass", "drop", "raise", "clear"), _room(call) or ALL
    reason = call.text("the reason") if action == "take" else ""
    heir = args.word("the agent") if action == "pass" and args.words else None
    args.end()
    node = call.node
    if action == "take":
        now = node.take_floor(reason, room)
    elif action == "pass":
        now = node.pass_floor(heir, room)
    else:
        verbs = {"status": node.floor, "drop": node.drop_floor, "raise": node.raise_hand, "clear": node.clear_floor}
        now = verbs[action](room)
    others = [each for each in node.floors() if each.room != ALL] if action == "status" and room == ALL else []
    call.answer(now, lambda: "\n".join(map(render.floor, [now, *others])))


def stop(call: Call) -> int:
    room, reason = _room(call) or ALL, call.text("the reason", required=False)
    made = call.node.stop(reason, room)
    call.answer(made, lambda: render.stop(made))
    if any(each.status == "ok" and not each.alerts for each in call.node.rails()):
        return 0
    terminal.tell("error: no rail took the stop; it holds on this machine, and reaches the others when one returns")
    return 3


def resume(call: Call) -> None:
    room = _room(call)
    call.args.end()
    lifted, left = call.node.resume(room), call.node.stops()
    rooms = ", ".join(dict.fromkeys(each.room for each in lifted))
    line = f"resumed {one_line(rooms)}" if lifted else "no stop to lift; turns count from nothing again"
    call.answer(lifted, lambda: "\n".join([line, *map(render.stop, left)]))


def _room(call: Call) -> str | None:
    """A first word like `#name` means the channel, as it does in `send`."""
    words = call.args.words
    if call.args.flag("--channel"):
        return "#" + (call.args.value("--channel") or "").removeprefix("#")
    if words and words[0][:1] == "#" and words[0][1:2].isalpha() and is_name(words[0][1:]):
        return words.pop(0)
    return None
