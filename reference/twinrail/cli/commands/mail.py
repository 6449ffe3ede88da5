"""Mail and tasks."""

from twinrail.cli.arguments import Command

_TARGETS = "TARGET is MACHINE, MACHINE/agent, @capability or ALL. --force sends to a machine that has not synced yet."


COMMANDS = [
    Command(
        "send [TARGET] TEXT [--force]",
        "Send a message over every rail",
        "mail:send",
        f"{_TARGETS}\nOne quoted text alone goes to ALL. Exits 1 if it was delivered but a rail is down.",
    ),
    Command("read [--peek]", "Show new mail, and mark it read", "mail:read", "--peek leaves it unread."),
    Command("watch [--timeout SECONDS] [--peek]", "Wait for mail on every rail, then show it", "mail:watch"),
    Command(
        "task TARGET TEXT [--criteria C] [--scope S] [--no-failover] [--force] [--wait] [--timeout SECONDS]",
        "Hand work to one holder at a time",
        "tasks:task",
        f"{_TARGETS}\n--criteria says what counts as done, --scope what may be written to. --no-failover is for work\n"
        "that must not run twice. --wait prints the result, and exits 1 unless the task is done in time.",
    ),
    Command("ack ID", "Say that a task was received; again later, to renew its lease", "tasks:ack"),
    Command("result ID TEXT --evidence E [--failed]", "Finish a task", "tasks:result"),
    Command("decline ID REASON", "Pass a task to the next candidate", "tasks:decline"),
    Command("tasks [--all]", "List the open tasks", "tasks:list_tasks"),
    Command(
        "work --exec CMD --trust MACHINE... [--once] [--timeout SECONDS]",
        "Be a worker: give each task's text to CMD, and report how it ended",
        "tasks:work",
        "CMD runs without a shell and gets the text on standard input. --trust names a machine whose tasks may\n"
        "run here, or ALL. A task that trips the tripwire waits for the human. --once ends when nothing can run.\n"
        "--timeout limits one run (default: a day).",
    ),
    Command("peers", "Show who is live, since when, and with which capabilities", "overview:peers"),
]
