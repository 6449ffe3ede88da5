"""Setting a machine up, and keeping it running."""

from twinrail.cli.arguments import Command

COMMANDS = [
    Command(
        "init [NAME] [--bus DIR] [--capability C]... [--drop C]... [--sleeper] [--no-sleeper] "
        "[--syncthing] [--syncthing-home DIR] [--syncthing-folder ID] [--no-syncthing]",
        "Join a fleet, and save this machine's name and folder",
        "setup:init",
        "Run it again to add or --drop a capability. --bus none uses the other rails alone.\n"
        "--sleeper marks a machine that is often off, so that no monitor reports it.\n"
        "--syncthing lets twinrail call the Syncthing whose config.xml is in its usual place, or in\n"
        "--syncthing-home. --syncthing-folder is for a Syncthing that sees other paths, as in a container.",
    ),
    Command(
        "rail add URL [--name N] [--alerts] | list | test [NAME] | remove NAME",
        "Set up, list, test or remove a chat or NATS rail",
        "rails:rail",
        "--alerts makes it the human-alert channel. A URL of - is read from standard input, which keeps its token\n"
        "out of the shell's history. URLs:\n"
        "  matrixs://TOKEN@HOST/!ROOM   ntfys://HOST/TOPIC   nats://TOKEN@HOST\n"
        "  tgram://BOT_TOKEN/CHAT_ID    slack://BOT_TOKEN/CHANNEL_ID   discord://BOT_TOKEN/CHANNEL_ID",
    ),
    Command(
        "monitor [--settings FILE]",
        "Tick, check the sync and the peers, and announce what changed",
        "operations:monitor",
        "One pass, made for cron. It is silent while all is well, and exits 1 while anything is wrong.\n"
        "--settings is the file that `schedule` saves.",
    ),
    Command(
        "schedule [--install] [--remove] [--using SCHEDULER] [--every MINUTES] [--keep VARIABLE]...",
        "Print, install or remove the entry that runs the monitor",
        "operations:schedule",
        "SCHEDULER is cron, systemd, launchd or schtasks. It runs every 5 minutes unless --every says otherwise.\n"
        "This shell's twinrail settings are saved for it in a private file; --keep saves another variable too.",
    ),
    Command(
        "doctor [--dismiss]",
        "Check everything, and give each problem's fix",
        "operations:doctor",
        "It exits 1 if there is a problem. --dismiss stops the reports of the damage, forgeries, forks and gaps that\n"
        "there are now, which an append-only log keeps for ever.",
    ),
    Command("whoami", "Show this machine's name, bus folder and local state", "setup:whoami"),
    Command("version", "Show the version", "setup:version"),
]
