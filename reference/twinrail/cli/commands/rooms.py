"""Agents working together."""

from twinrail.cli.arguments import Command

_AGENT = "TWINRAIL_AGENT names the agent."

COMMANDS = [
    Command(
        "join [--project DIR] [--status TEXT]",
        "Become visible as an agent",
        "people:join",
        f"{_AGENT} Others see the name of the project's folder and its branch, never its path.",
    ),
    Command("leave", "Become invisible, and give up channels, floors and claims", "people:leave", _AGENT),
    Command("set-status [TEXT]", "Say in one line what this agent is doing", "people:set_status", "No text clears it."),
    Command(
        "ping NAME", "Show how an agent or machine is, without waking it", "people:ping", "Exits 1 if it is quiet."
    ),
    Command(
        "channel list | join NAME | leave NAME | topic NAME TEXT",
        "List, join or leave channels, or set a topic",
        "people:channel",
        "Members get what is sent to '#NAME' from when they joined. Quote the #, or the shell drops the rest.",
    ),
    Command(
        "floor status | take REASON | pass [AGENT] | drop | raise | clear [--channel NAME]",
        "Keep the other agents quiet, everywhere or in one channel",
        "floor:floor",
        "pass defaults to the first raised hand. The floor is free again ten minutes after its holder's last sign\n"
        "of life. clear is the human's.",
    ),
    Command("stop [REASON] [--channel NAME]", "Halt all agents and workers, or one channel", "floor:stop"),
    Command(
        "resume [--channel NAME]",
        "Lift every stop, or one channel's",
        "floor:resume",
        "It also lets agents go on that have reached the turn cap. Not for agents.",
    ),
    Command(
        "ask QUESTION [--option O]... [--multiple] [--allow-other] [--fields JSON]",
        "Put a form to the human; the answer comes as mail",
        "forms:ask",
        "With --option it is a choice of one, or of several with --multiple. --fields is a list such as\n"
        '  [{"name": "env", "type": "radio", "options": ["test", "live"], "required": true}]\n'
        "or - for standard input. Types: radio, checkbox, text, textarea. A field may have a label and allow_other.",
    ),
    Command("forms [ID] [--all]", "List the open forms, or show one", "forms:list_forms"),
    Command(
        "answer ID [FIELD=VALUE]... [--refuse]",
        "Answer a form, as the human",
        "forms:answer",
        "Repeat a checkbox's field for each choice. A form with one field takes the bare answer.\n"
        "With --refuse, the words are the reason.",
    ),
    Command("withdraw ID", "Take back a form that you asked", "forms:withdraw"),
    Command("note TEXT [--topic T]", "Put a lasting note on the blackboard", "sharing:note"),
    Command(
        "notes [--topic T] [--since WHEN] [--limit N]",
        "Show the notes",
        "sharing:notes",
        "WHEN is an age such as 2h or 3d, a UTC date or time, or a note's ID. The newest 100 unless --limit says.",
    ),
    Command("handoff FILE TARGET [TEXT]", "Hand over a file of up to 25 MiB", "sharing:handoff"),
    Command(
        "claim PATH... [--reason R] [--minutes N]",
        "Take an advisory lease on files or folders",
        "sharing:claim",
        "It lasts 60 minutes; claiming again renews it. Paths count from the top of the Git work tree.",
    ),
    Command("release [PATH]...", "End your claims on these paths, or all", "sharing:release"),
    Command("claims", "List the claims", "sharing:claims"),
    Command(
        "launcher add NAME --exec CMD --trust MACHINE... [--project DIR] | list | remove NAME",
        "Set the command with which `task --new NAME` starts an agent here",
        "launchers:launcher",
        "CMD runs in DIR (default: this folder) without a shell, and gets the task on standard input.",
    ),
    Command(
        "transcript [CONVERSATION] [--before CURSOR] [--limit N]",
        "Show all that was said, with receipts",
        "people:transcript",
        "CONVERSATION is '#channel', @capability, ALL, HUMAN, or two names such as HUB/api LAPTOP/web.",
    ),
]
