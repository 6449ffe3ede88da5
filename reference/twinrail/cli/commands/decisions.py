"""Decisions."""

from twinrail.cli.arguments import Command

_POSITION = "--position is the start of the position's hash as you read it; a later counter makes the command refuse."
_KEY = "--key is a registered human's private SSH key, or its .pub file if ssh-agent holds the private half."


COMMANDS = [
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
    Command("asks", "List what waits for the human", "human:asks"),
    Command(
        "approve ID PROOF [--key FILE] [--position HASH] [--hours N]",
        "The human releases the current position",
        "human:approve",
        f"{_KEY}\n{_POSITION}\nA signed approval has to be committed within 24 hours, or --hours.",
    ),
    Command(
        "deny ID REASON [--key FILE] [--position HASH]", "The human refuses it", "human:deny", f"{_KEY}\n{_POSITION}"
    ),
    Command(
        "settle ID MACHINE|HASH [REASON] [--key FILE]",
        "The human ends a conflict by naming the commit that stands",
        "human:settle",
        _KEY,
    ),
    Command("status ID", "Show a decision, a task, or a message's receipts", "overview:status"),
    Command("list [--all]", "List the decisions that are neither done nor rejected", "decisions:list_decisions"),
    Command("pending", "List all that awaits this machine", "overview:pending"),
    Command("tick [--dry]", "Act on timeouts, chase tasks, and let the rails catch up", "overview:tick"),
    Command(
        "keys [ACTION] [--key FILE] [--replace] [--account A]... [--recorder MACHINE]... [--off]",
        "Sign this machine's events, and register the humans",
        "keys:keys",
        "  list                            show every key and the state of the gate (the default)\n"
        "  init [--replace]                make this machine's key; --replace is for one that is lost or revoked\n"
        "  rotate                          hand over to a new key\n"
        "  revoke MACHINE                  nothing more counts in its name; takes --key, unless run on that machine\n"
        "  trust NAME FINGERPRINT          accept a replaced key, or choose among rivals\n"
        "  add-human NAME PUBLIC_KEY_FILE  all but the first take --key; --replace is for when every one is lost\n"
        "  remove-human NAME|FINGERPRINT   takes --key\n"
        "  phone --account A --recorder M  let replies from a chat account count, or --off; takes --key\n" + _KEY,
    ),
    Command("audit", "Check every chain and signature again; exit 1 if one is bad", "keys:audit"),
]
