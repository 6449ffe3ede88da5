"""Keeping the ledgers small."""

from twinrail.cli.arguments import Command

COMMANDS = [
    Command(
        "archive [--older-than DAYS] [--prune-messages DAYS] [--include-unread] [--dry]",
        "Compress this machine's old segments, and on request erase its old chat",
        "retention:archive",
        "Closed segments older than 30 days, or --older-than, are compressed and stay readable.\n"
        "--prune-messages erases for good this machine's plain messages of that age that all recipients have read,\n"
        "or with --include-unread all of them. Every run erases the local copies of what others have pruned.\n"
        "--dry only says what would be done.",
    ),
]
