"""A machine's rails, and keeping it running unattended."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail import __version__
from twinrail.cli.front import CommandCall, Commands
from twinrail.protocol.names import inbox
from twinrail.protocol.text import one_line, printable, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.operations.views import Archive, RailStatus

COMMANDS = Commands()


@COMMANDS.add("whoami", "Show this machine's name, bus folder, local state and project", example="whoami")
def whoami(call: CommandCall) -> None:
    call.args.end()
    capabilities = next(peer.capabilities for peer in call.node.peers() if peer.name == call.node.name)
    show_identity(call, capabilities, call.node.whoami().project)


def show_identity(call: CommandCall, capabilities: Sequence[str], project: str = "") -> None:
    settings, found = call.node.settings, call.node.syncthing()
    syncthing = found if found and found.in_use else None
    value = {
        "name": settings.machine,
        "agent": settings.agent,
        "bus_dir": settings.bus_dir,
        "local_state": settings.local_folder,
        "capabilities": capabilities,
        "syncthing": syncthing,
        **({"project": project} if project else {}),
    }
    lines = [
        " ".join([inbox(settings.machine, settings.agent), *(f"@{name}" for name in capabilities)]),
        f"bus folder:  {printable(str(settings.bus_dir))}",
        f"local state: {printable(settings.local_folder)}",
    ]
    if project:
        lines.append(f"project:     {project}")
    if syncthing:
        lines.append(f"syncthing:   {printable(syncthing.api)} {one_line(syncthing.folder)}".rstrip())
    call.answer(value, "\n".join(lines))


@COMMANDS.add(
    "rail add URL [--name N] [--alerts] | list | test [NAME] | remove NAME",
    "Set up, list, test or remove a chat, NATS or Git rail",
    "--alerts makes it the human-alert channel. A URL of - is read from standard input, which keeps its token\n"
    "out of the shell's history. URLs:\n"
    "  matrixs://TOKEN@HOST/!ROOM   ntfys://HOST/TOPIC   nats://TOKEN@HOST\n"
    "  tgram://BOT_TOKEN/CHAT_ID    slack://BOT_TOKEN/CHANNEL_ID   discord://BOT_TOKEN/CHANNEL_ID\n"
    "  git+ssh://USER@HOST/PATH     git+https://HOST/PATH          git+file:///PATH",
    example="rail add git+ssh://git@example.org/fleet.git\nrail test",
)
def rail(call: CommandCall) -> int:
    args = call.args
    action = args.action("list", "add", "test", "remove")
    if action != "add" and (args.flag("--name") or args.flag("--alerts")):
        raise args.error("--name and --alerts go with add")
    if action == "add":
        url = call.text("the URL")
        added = call.node.add_rail(url, name=args.value("--name"), alerts=args.flag("--alerts"))
        call.confirm(added, f"added and tested: {_rail_row(added)}")
        return 0
    if action == "remove":
        name = args.last_word("the rail's name")
        call.node.remove_rail(name)
        left = call.afterwards(call.node.rails)
        call.confirm(left, "\n".join(map(_rail_row, left or ())))
        return 0
    only = args.word("the rail's name") if action == "test" and args.words else None
    args.end()
    found = call.node.test_rails(only) if action == "test" else call.node.rails()
    call.answer_rows(found, _rail_row)
    return int(action == "test" and any(each.status == "down" for each in found))


def _rail_row(rail: RailStatus) -> str:
    kind = "alerts" if rail.alerts else "two-way" if rail.two_way else "one-way"
    behind = f"{rail.behind} behind" if rail.behind else ""
    return "  ".join(filter(None, [f"{rail.name:<8}", rail.status, kind, rail.url, behind, one_line(rail.reason)]))


@COMMANDS.add("tick [--dry]", "Act on timeouts, chase tasks, and let the rails catch up", example="tick --dry")
def tick(call: CommandCall) -> None:
    """Prints nothing when there is nothing to do, so that cron sends no mail."""
    call.args.end()
    done = call.node.tick(dry=call.args.flag("--dry"))
    lead, report = ("would ", call.answer) if done.dry else ("", call.confirm)
    lines = [f"{lead}{each.action} #{short(each.id)}: {one_line(each.reason)}" for each in done.actions]
    report(done, "\n".join(lines))


@COMMANDS.add(
    "archive [--older-than DAYS] [--prune-messages DAYS] [--include-unread] [--dry]",
    "Compress this machine's old events, and on request erase old messages",
    "Closed segments older than 30 days, or --older-than, are compressed and stay readable.\n"
    "--prune-messages erases for good this machine's plain messages of that age that all recipients have read,\n"
    "or with --include-unread all of them. Every run erases the local copies of what others have pruned.\n"
    "--dry only says what would be done.",
    example="archive --prune-messages 90 --dry",
)
def archive(call: CommandCall) -> None:
    args = call.args
    args.end()
    older_days, prune_days = args.number("--older-than"), args.number("--prune-messages")
    done = call.node.archive(
        older_than_days=older_days,
        prune_messages_days=prune_days,
        include_unread=args.flag("--include-unread"),
        dry=args.flag("--dry"),
    )
    report = call.answer if done.dry else call.confirm
    report(done, _archived)


def _archived(done: Archive) -> str:
    compress, leave, prune, keep, drop = (
        ("would compress", "would leave", "would prune", "would keep", "would drop")
        if done.dry
        else ("compressed", "left", "pruned", "kept", "dropped")
    )
    lines = [f"{compress} {printable(path)}" for path in done.compressed]
    lines += [f"{leave} {printable(each.path)}: {each.reason}" for each in done.skipped]
    for verb, count, which in (
        (prune, done.pruned, ""),
        (keep, done.unread, " that a recipient has not read (see --include-unread)"),
        (drop, done.dropped, " that other machines have pruned"),
    ):
        if count:
            lines.append(f"{verb} {count} message{'s' * (count != 1)}{which}")
    return "\n".join(lines) or "nothing to archive"


@COMMANDS.add("version", "Show the version", example="version")
def version(call: CommandCall) -> None:
    call.answer({"version": __version__}, f"twinrail {__version__}")
