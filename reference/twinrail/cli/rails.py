"""`twinrail rail`."""

from __future__ import annotations

from twinrail.cli.call import Call
from twinrail.node.operations.views import RailStatus
from twinrail.protocol.text import one_line


def rail(call: Call) -> int:
    args = call.args
    action = args.word("the action").lower() if args.words else "list"
    if action not in ("add", "list", "test", "remove"):
        # It may be a URL with a token in it, so it is not repeated.
        raise args.error("the first word is add, list, test or remove")
    if action != "add" and (args.flag("--name") or args.flag("--alerts")):
        raise args.error("--name and --alerts go with add")
    if action == "add":
        url = call.text("the URL")
        added = call.node.add_rail(url, name=args.value("--name"), alerts=args.flag("--alerts"))
        call.answer(added, lambda: f"added and tested: {_row(added)}")
        return 0
    name = args.word("the rail's name") if action == "remove" or (action == "test" and args.words) else None
    args.end()
    if action == "remove":
        call.node.remove_rail(name or "")
    found = call.node.test_rails(name) if action == "test" else call.node.rails()
    call.answer(found, lambda: "\n".join(map(_row, found)))
    return int(action == "test" and any(each.status == "down" for each in found))


def _row(status: RailStatus) -> str:
    kind = "alerts" if status.alerts else "two-way" if status.two_way else "one-way"
    parts = (f"{status.name:<8}", status.status, kind, status.url, f"{status.behind} behind" if status.behind else "")
    return "  ".join(part for part in (*parts, one_line(status.reason)) if part)
