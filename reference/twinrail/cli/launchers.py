"""`twinrail launcher`."""

from __future__ import annotations

from twinrail.cli.call import Call
from twinrail.cli.choices import action_of
from twinrail.node.tasks.views import Launcher
from twinrail.protocol.text import printable, shell_word
from twinrail.system.processes import split_command


def launcher(call: Call) -> None:
    args = call.args
    action = action_of(args, "list", "add", "remove")
    name, command = args.word("the name") if action != "list" else "", args.value("--exec")
    args.end()
    if action == "add":
        if command is None:
            raise args.error("--exec is missing")
        words, folder = split_command(command, "--exec"), args.value("--project")
        added = call.node.add_launcher(name, words, trust=args.names("--trust"), folder=folder)
        call.answer(added, lambda: _launcher(added))
        return
    if command is not None or args.flag("--trust") or args.flag("--project"):
        raise args.error("--exec, --trust and --project go with add")
    if action == "remove":
        call.node.remove_launcher(name)
    found = call.node.launchers()
    call.answer(found, lambda: "\n".join(map(_launcher, found)) or "no launchers")


def _launcher(each: Launcher) -> str:
    return printable(
        f"{each.name}  trusts {', '.join(each.trust)}  in {each.folder}: {' '.join(map(shell_word, each.command))}"
    )
