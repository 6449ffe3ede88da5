"""The `twinrail` command. A command's code is loaded only when it is called."""

from __future__ import annotations

import sys

from twinrail.cli.arguments import Command
from twinrail.cli.front import Front

_POSITION = "--position is the start of the position's hash as you read it; a later counter makes the command refuse."
_TARGETS = "TARGET is MACHINE, MACHINE/agent, @capability or ALL. --force sends to a machine that has not synced yet."

DECISION_COMMANDS = [
    Command(
        "propose SUBJECT [--details D] [--tier N] [--id ID] [--owner M] [--quorum Q]",
        "Open a decision",
        "decisions:propose",
        "--details is JSON or text. --tier is 0 (local, reversible), 1 (shared, reversible; the default) or\n"
        "2 (money, deletion, secrets, publishing: needs the human). --owner is the one machine that may commit,\n"
        "or any. --quorum is how many other machines must accept: a number, majority or all.",
    ),
    Command(
        "respond ID accept|counter|reject [TEXT] [--details D] [--tier N] [--position HASH]",
        "Answer the current position",
        "decisions:respond",
        f"--details and --tier go with a counter.\n{_POSITION}",
    ),
    Command(
        "commit ID [--position HASH]",
        "Record that this machine applies the agreed position",
        "decisions:commit",
        _POSITION,
    ),
    Command(
        "verify ID PROOF | ID [--timeout SECONDS] --run -- CMD...",
        "Vouch for a commit, in words or by running a check",
        "decisions:verify",
        "A check runs here, without a shell, for 600 s at most unless --timeout says otherwise.\n"
        "A failing check is recorded, exits 1 and blocks done until this machine runs one that passes.",
    ),
    Command("escalate ID REASON", "Put a decision to the human", "decisions:escalate"),
    Command(
        "approve ID PROOF [--position HASH]", "The human releases the current position", "human:approve", _POSITION
    ),
    Command("deny ID REASON [--position HASH]", "The human refuses it", "human:deny", _POSITION),
    Command(
        "settle ID MACHINE|HASH [REASON]", "The human ends a conflict by naming the commit that stands", "human:settle"
    ),
    Command("status ID", "Show a decision, a task, or a message's receipts", "overview:status"),
    Command("list [--all]", "List the decisions that are neither done nor rejected", "decisions:list_decisions"),
    Command("pending", "List all that awaits this machine", "overview:pending"),
    Command("tick [--dry]", "Act on timeouts, chase tasks, and let the rails catch up", "overview:tick"),
]

COMMANDS = [
    Command(
        "init [NAME] [--bus DIR] [--capability C]... [--drop C]...",
        "Join a fleet, and save this machine's name and folder",
        "setup:init",
        "Run it again to add or --drop a capability. --bus none uses the other rails alone.",
    ),
    Command(
        "send [TARGET] TEXT [--force]",
        "Send a message over every rail",
        "mail:send",
        f"{_TARGETS}\nOne quoted text alone goes to ALL. Exits 1 if it was delivered but a rail is down.",
    ),
    Command("read [--peek]", "Show new mail, and mark it read", "mail:read", "--peek leaves it unread."),
    Command("watch [--timeout SECONDS] [--peek]", "Wait for mail on every rail, then show it", "mail:watch"),
    *DECISION_COMMANDS,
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
    Command(
        "rail add URL [--name N] [--alerts] | list | test [NAME] | remove NAME",
        "Set up, list, test or remove a chat or NATS rail",
        "setup:rail",
        "--alerts makes it the human-alert channel. A URL of - is read from standard input, which keeps its token\n"
        "out of the shell's history. URLs:\n"
        "  matrixs://TOKEN@HOST/!ROOM   ntfys://HOST/TOPIC   nats://TOKEN@HOST\n"
        "  tgram://BOT_TOKEN/CHAT_ID    slack://BOT_TOKEN/CHANNEL_ID   discord://BOT_TOKEN/CHANNEL_ID",
    ),
    Command("whoami", "Show this machine's name, bus folder and local state", "setup:whoami"),
    Command("version", "Show the version", "setup:version"),
]

TWINRAIL = Front("twinrail", "Messages, tasks and verified decisions for agents on several machines.", COMMANDS)


def run() -> None:
    TWINRAIL.exit(sys.argv[1:])
