"""A machine's rails, and keeping it running unattended."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail import __version__
from twinrail.cli import terminal
from twinrail.cli.command import Call, Commands
from twinrail.fleet import job
from twinrail.protocol.names import inbox
from twinrail.protocol.text import one_line, printable, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.operations.views import Archive, RailStatus, Report

COMMANDS = Commands()


@COMMANDS.add("whoami", "Show this machine's name, bus folder, local state and project")
def whoami(call: Call) -> None:
    call.args.end()
    capabilities = next(peer.capabilities for peer in call.node.peers() if peer.name == call.node.name)
    show_identity(call, capabilities, call.node.whoami().project)


def show_identity(call: Call, capabilities: Sequence[str], project: str = "") -> None:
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
)
def rail(call: Call) -> int:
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


@COMMANDS.add("tick [--dry]", "Act on timeouts, chase tasks, and let the rails catch up")
def tick(call: Call) -> None:
    """Prints nothing when there is nothing to do, so that cron sends no mail."""
    call.args.end()
    done = call.node.tick(dry=call.args.flag("--dry"))
    lead, report = ("would ", call.answer) if done.dry else ("", call.confirm)
    lines = [f"{lead}{each.action} #{short(each.id)}: {one_line(each.reason)}" for each in done.actions]
    report(done, "\n".join(lines))


@COMMANDS.add(
    "monitor [--settings FILE]",
    "Tick, check the sync and the peers, and announce what changed",
    "One pass, made for cron. It is silent while all is well, and exits 1 while anything is wrong.\n"
    "--settings is the file that `schedule` saves.",
)
def monitor(call: Call) -> int:
    """Says nothing while all is well, warnings included: a gap that a sync is about to fill is one."""
    call.args.end()
    path = call.args.value("--settings")
    if path is not None:
        job.enter(path)
    warnings: list[str] = []
    node = call.open_node(on_warning=warnings.append)
    if path is not None:
        job.record_run(node.settings)
    report = node.monitor()
    return _show_report(call, report, warnings if report.problems else [], verdict="")


@COMMANDS.add(
    "doctor [--dismiss]",
    "Check everything, and give each problem's fix",
    "It exits 1 if there is a problem. --dismiss stops the reports of the damage, forgeries, forks and gaps that\n"
    "there are now, which an append-only log keeps for ever. Guards then stop waiting for the missing events.",
)
def doctor(call: Call) -> int:
    call.args.end()
    warnings: list[str] = []
    node = call.open_node(on_warning=warnings.append)
    report = node.doctor(dismiss=call.args.flag("--dismiss"))
    count = len(report.problems)
    return _show_report(call, report, warnings, f"{count or 'no'} problem{'s' * (count != 1)} on {node.name}")


def _show_report(call: Call, report: Report, warnings: list[str], verdict: str) -> int:
    labelled = [*(("problem", each) for each in report.problems), *(("note", each) for each in report.notes)]
    for warning in warnings:
        cause = warning.partition(";")[0]
        if not any(each.what in warning or cause in each.what for _, each in labelled):
            terminal.warn(warning)
    lines = [f"{label}: {printable(each.what)}\n  fix: {printable(each.fix)}" for label, each in labelled]
    call.answer(report, "\n".join(filter(None, [*lines, verdict])))
    return int(bool(report.problems))


@COMMANDS.add(
    "schedule [--install] [--remove] [--using SCHEDULER] [--every MINUTES] [--keep VARIABLE]...",
    "Print, install or remove the entry that runs the monitor",
    "SCHEDULER is cron, systemd, launchd or schtasks. It runs every 5 minutes unless --every says otherwise.\n"
    "This shell's twinrail settings are saved for it in a private file; --keep saves another variable too.",
)
def schedule(call: Call) -> None:
    args = call.args
    args.end()
    install, using, every_min = args.flag("--install"), args.value("--using"), args.number("--every")
    if args.flag("--remove"):
        if install or every_min is not None or args.flag("--keep"):
            raise args.error("--remove goes with --using alone")
        removed = call.node.unschedule(using=using)
        call.answer({"removed": removed}, "removed the entry" if removed else "there was no entry")
        return
    made = call.node.schedule(install=install, using=using, every_min=every_min, keep=args.names("--keep"))
    call.answer(made, made.entry)
    if install:
        terminal.tell(f"installed: {made.using} runs the monitor every {made.every_min} min")
    else:
        terminal.tell("hint: this is not installed; add it yourself, or run this again with --install")
    if install and made.using == "systemd":
        terminal.tell("hint: run `loginctl enable-linger`, or the timer stops when you log out")


@COMMANDS.add(
    "archive [--older-than DAYS] [--prune-messages DAYS] [--include-unread] [--dry]",
    "Compress this machine's old segments, and on request erase its old chat",
    "Closed segments older than 30 days, or --older-than, are compressed and stay readable.\n"
    "--prune-messages erases for good this machine's plain messages of that age that all recipients have read,\n"
    "or with --include-unread all of them. Every run erases the local copies of what others have pruned.\n"
    "--dry only says what would be done.",
)
def archive(call: Call) -> None:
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


@COMMANDS.add("version", "Show the version")
def version(call: Call) -> None:
    call.answer({"version": __version__}, f"twinrail {__version__}")
