"""Mail and tasks."""

from twinrail.cli.arguments import Command

_TARGETS = "TARGET is MACHINE, MACHINE/agent, an agent's name, @capability, '#channel' or ALL.\n"
_TARGETS += "--force sends to a machine that has not synced yet."
_PAGES = "--peek leaves it unread. --limit shows that many at most; an agent gets 20 at a time unless it says."


COMMANDS = [
    Command(
        "send [TARGET] TEXT [--force] [--human]",
        "Send a message over every rail",
        "mail:send",
        f"{_TARGETS}\nOne quoted text alone goes to ALL. Exits 1 if it was delivered but a rail is down.\n"
        "--human says that a person speaks, not a script, which lets agents at the turn cap go on.",
    ),
    Command("read [--peek] [--limit N]", "Show new mail, and mark it read", "mail:read", _PAGES),
    Command("peek", "Count and preview new mail, without marking it read", "mail:peek"),
    Command(
        "watch [--timeout SECONDS] [--peek] [--limit N]",
        "Wait on every rail for mail or a stop, then show it",
        "mail:watch",
        _PAGES,
    ),
    Command(
        "task TARGET TEXT [--criteria C] [--scope S] [--no-failover] [--force] [--wait] "
        "[--timeout SECONDS] [--new NAME]",
        "Hand work to one holder at a time",
        "tasks:task",
        f"{_TARGETS}\n--criteria says what counts as done, --scope what may be written to. --no-failover is for work\n"
        "that must not run twice. --wait prints the result, and exits 1 unless the task is done in time.\n"
        "--new starts a fresh agent from the receiving machine's launcher NAME; with no TARGET, this machine's.",
    ),
    Command("ack ID", "Say that a task was received; again later, to renew its lease", "tasks:ack"),
    Command("result ID TEXT --evidence E [--failed]", "Finish a task", "tasks:result"),
    Command("decline ID REASON", "Pass a task to the next candidate", "tasks:decline"),
    Command("tasks [--all]", "List the open tasks", "tasks:list_tasks"),
    Command(
        "work --exec CMD --trust MACHINE... | --new NAME [--once] [--timeout SECONDS]",
        "Be a worker: give each task's text to CMD, and report how it ended",
        "tasks:work",
        "CMD runs without a shell and gets the text on standard input. --trust names a machine whose tasks may\n"
        "run here, or ALL. A task that trips the tripwire waits for the human. --once ends when nothing can run.\n"
        "--timeout limits one run (default: a day). --new serves a launcher, which otherwise waits for a tick.",
    ),
    Command("peers", "Show who is live, with which capabilities and agents", "overview:peers"),
]
