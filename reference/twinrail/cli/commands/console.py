"""The operator's view."""

from twinrail.cli.arguments import Command

COMMANDS = [
    Command(
        "console [--port N] [--key FILE]",
        "Serve the operator's page on this machine, and print its URL",
        "console:console",
        "The URL holds a token that lasts as long as this run. --port defaults to 7460, or a free one; 0 picks a\n"
        "free one. With --key, whoever has the URL can approve in your name; without, the page shows the commands.",
    ),
    Command(
        "log [CONVERSATION] [--follow] [--limit N]",
        "Show the latest of all that was said, and with --follow what comes",
        "log:log",
        "CONVERSATION is '#channel', ALL, HUMAN, or the two who talk. Nothing is marked read.\n"
        "--follow --json prints one entry a line.",
    ),
]
