"""Setting a machine up, and keeping it running."""

from twinrail.cli.arguments import Command

COMMANDS = [
    Command(
        "init [NAME] [--bus DIR] [--capability C]... [--drop C]...",
        "Join a fleet, and save this machine's name and folder",
        "setup:init",
        "Run it again to add or --drop a capability. --bus none uses the other rails alone.",
    ),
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
