"""Connecting agent hosts."""

from twinrail.cli.arguments import Command

COMMANDS = [
    Command(
        "setup claude|codex|gemini|cursor [--project DIR] [--agent NAME] [--command CMD] [--undo]",
        "Add twinrail to a project's agent settings, or take it out",
        "hosts:setup",
        "The agent is named after the project's folder unless --agent says otherwise. The files get this install's\n"
        "full path; for files that other machines share, give --command twinrail.",
    ),
    Command(
        "mcp [--project DIR] [--http] [--port N]",
        "Serve the agents' tools over MCP",
        "serving:mcp",
        "On standard input and output, the agent is TWINRAIL_AGENT, else the name of the project's folder.\n"
        "--http serves 127.0.0.1 (port 7461; 0 takes a free one) and prints its URL; a token names each agent.",
    ),
    Command(
        "token add AGENT [--project DIR] | list | remove AGENT",
        "Give an agent a token for `mcp --http`, or take it back",
        "serving:token",
        "The token is shown once, and replaces the agent's earlier one. Only files in --project can be handed off.",
    ),
    Command(
        "hook [--wait] [--timeout SECONDS]",
        "Tell Claude Code that mail is waiting (`setup claude` installs it)",
        "hook:hook",
        "It reads the hook's JSON on standard input. --wait blocks until there is new mail, then exits 2, which wakes\n"
        "an idle agent; under `claude -p` it waits only if given --timeout. Errors exit 1, which blocks nothing.",
    ),
]
