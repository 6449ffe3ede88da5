"""The agent hosts. All that differs between them is in `HOSTS`, so another host is another row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, suggestion

# The moments at which a host runs a hook.
START = "start"
PROMPT = "prompt"
WORKING = "working"
STOP = "stop"

FAILED = 1
"""The one exit code for an error that blocks nothing in any host. 2 erases a prompt, and in Gemini so does 3."""
BLOCKING = 2
"""The exit code that blocks a tool call in every host."""
REASON = "{reason}"


class ServerForm(Record):
    """The MCP server's entry."""

    file: str
    project: str = ""
    """What the entry gives as `--project`. `{folder}` is this machine's path."""
    keys: Mapping[str, object] = {}
    forwards: str = ""
    """For a host that holds variables back: `names` if the entry lists them, `references` if it maps them."""


class Guide(Record):
    """Where the agent is told of twinrail."""

    file: str
    head: str = ""
    """The front matter of a file of our own, with `{about}`. Without it, we have a block in a file of the user's."""


class HookFile(Record):
    file: str
    grouped: bool = True
    """An event lists groups of handlers. Otherwise it lists handlers, and the file states its version."""
    timeout_key: str = "timeout"
    units_per_s: int = 1
    powershell: bool = True
    """Whether that runs the command on Windows."""
    served: bool = False
    """After a tool call, the host can ask the running MCP server instead of starting a process."""


class HookPoint(Record):
    name: str
    moment: str
    field: str = ""
    """For a host whose input does not name its event: the field that tells this one from those after it."""


class HookFields(Record):
    """The fields of a hook's JSON."""

    conversation: str = "session_id"
    folder: str = "cwd"
    continued: str = "stop_hook_active"
    """True, or above 0, once a hook has held the turn open."""
    marks: Sequence[str] = ()
    """For a host that also runs the hooks in Claude Code's settings: fields that Claude Code does not send."""


class Output(Record):
    context_key: str = ""
    """The key of a notice. Without one, it goes into `hookSpecificOutput` with the event's name."""
    hold: Mapping[str, str] = {"decision": "block"}
    hold_key: str = "reason"


class Wake(Record):
    """How `hook --wait` starts a turn."""

    background_key: str
    """The handler's key that keeps the host from waiting for it."""
    exit_code: int = 0
    """With this code, the host shows the agent what is on standard error."""
    command: Sequence[str] = ()
    """Or else the host's own command, with `{conversation}` and `{notice}`."""


class Guard(Record):
    """How the host asks before a tool call, and how it is told no."""

    event: str
    shells: Sequence[str]
    """The tools that run a command."""
    editors: Sequence[str]
    """The tools that change a file."""
    denial: Mapping[str, object]
    """Each `REASON` in it stands for what the agent is told."""
    fail_closed: Mapping[str, object] = {}
    """The handler's keys that make a hook which fails block the call."""
    shell_event: str = ""
    """For a host that has an event of its own for commands."""
    silence: str = ""
    """The answer that leaves a call to the host's own permissions. An "allow" would skip them."""
    switches: Mapping[str, bool | None] = {}
    """The settings that turn hooks off, each with the value that does. None is a list of the hooks that are off."""
    settings: Sequence[str] = ()
    """The files that may hold those, the strongest first."""


class Host(Record):
    name: str
    server: ServerForm
    guide: Guide
    hooks: HookFile
    events: Sequence[HookPoint]
    next_step: str
    sandbox: str
    """Where the user names the folders that the agent's shell may write."""
    guard: Guard
    input: HookFields = HookFields()
    output: Output = Output()
    wake: Wake | None = None


_DENIED = {"permissionDecision": "deny", "permissionDecisionReason": REASON}
_DENIED_BEFORE_TOOL_USE = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **_DENIED}}

CLAUDE = Host(
    "claude",
    ServerForm(".mcp.json"),
    Guide(".claude/skills/twinrail/SKILL.md", "name: twinrail\ndescription: {about}"),
    HookFile(".claude/settings.json", powershell=False, served=True),
    (
        HookPoint("SessionStart", START),
        HookPoint("UserPromptSubmit", PROMPT),
        HookPoint("PostToolUse", WORKING),
        HookPoint("PostToolUseFailure", WORKING),
        HookPoint("Stop", STOP),
    ),
    next_step="start Claude Code in this folder and approve the twinrail server",
    sandbox="sandbox.filesystem.allowWrite in ~/.claude/settings.json",
    guard=Guard(
        "PreToolUse",
        ("Bash", "PowerShell", "Monitor"),
        ("Edit", "MultiEdit", "Write", "NotebookEdit"),
        _DENIED_BEFORE_TOOL_USE,
        fail_closed={"onFailure": "block"},
        switches={"disableAllHooks": True},
        settings=(".claude/settings.local.json", ".claude/settings.json", "~/.claude/settings.json"),
    ),
    wake=Wake("asyncRewake", exit_code=2),
)
_CODEX = Host(
    "codex",
    ServerForm(".codex/config.toml", project="{folder}", forwards="names"),
    Guide("AGENTS.md"),
    HookFile(".codex/hooks.json"),
    (
        HookPoint("SessionStart", START),
        HookPoint("UserPromptSubmit", PROMPT),
        HookPoint("PostToolUse", WORKING),
        HookPoint("Stop", STOP),
    ),
    next_step="start Codex in this folder, trust the project, and trust twinrail's hooks in /hooks",
    sandbox="sandbox_workspace_write.writable_roots in ~/.codex/config.toml",
    guard=Guard(
        "PreToolUse",
        ("Bash", "shell", "local_shell", "shell_command", "exec_command"),
        ("apply_patch",),
        _DENIED_BEFORE_TOOL_USE,
        fail_closed={"onFailure": "block"},
        switches={"features.hooks": False, "features.codex_hooks": False},
        settings=(".codex/config.toml", "~/.codex/config.toml"),
    ),
    wake=Wake("async", command=("codex", "queue", "--thread={conversation}", "--message={notice}")),
)
_GEMINI = Host(
    "gemini",
    ServerForm(".gemini/settings.json", forwards="references"),
    Guide("GEMINI.md"),
    HookFile(".gemini/settings.json", units_per_s=1000),
    (
        HookPoint("SessionStart", START),
        HookPoint("BeforeAgent", PROMPT),
        HookPoint("AfterTool", WORKING),
        HookPoint("AfterAgent", STOP),
    ),
    next_step="start Gemini CLI in this folder and trust the folder",
    sandbox="SANDBOX_MOUNTS, each as FOLDER:FOLDER:rw",
    guard=Guard(
        "BeforeTool",
        ("run_shell_command",),
        ("write_file", "replace"),
        {"decision": "deny", "reason": REASON},
        switches={"hooksConfig.enabled": False, "hooksConfig.disabled": None},
        settings=(".gemini/settings.json", "~/.gemini/settings.json"),
    ),
    output=Output(hold={"decision": "deny"}),
)
_CURSOR = Host(
    "cursor",
    ServerForm(".cursor/mcp.json", project="${{workspaceFolder}}"),
    Guide(".cursor/rules/twinrail.mdc", "description: {about}\nalwaysApply: false"),
    HookFile(".cursor/hooks.json", grouped=False),
    (HookPoint("sessionStart", START), HookPoint("postToolUse", WORKING), HookPoint("stop", STOP)),
    next_step="open this folder in Cursor and turn the twinrail server on in its MCP settings",
    sandbox="additionalReadwritePaths in ~/.cursor/sandbox.json",
    guard=Guard(
        "preToolUse",
        ("Shell",),
        ("Write", "Edit", "StrReplace", "Delete", "EditNotebook", "ApplyPatch"),
        {"permission": "deny", "user_message": REASON, "agent_message": REASON},
        fail_closed={"failClosed": True},
        shell_event="beforeShellExecution",
        silence="{}",  # Under `failClosed`, no output is a failure.
    ),
    input=HookFields("conversation_id", "workspace_roots", "loop_count", marks=("conversation_id", "cursor_version")),
    output=Output("additional_context", hold={}, hold_key="followup_message"),
)
_COPILOT = Host(
    "copilot",
    ServerForm(".github/mcp.json", keys={"tools": ["*"]}),
    Guide(".github/instructions/twinrail.instructions.md", 'applyTo: "**"'),
    HookFile(".github/hooks/twinrail.json", grouped=False, timeout_key="timeoutSec"),
    (
        HookPoint("postToolUse", WORKING, "toolName"),
        HookPoint("notification", WORKING, "notification_type"),
        HookPoint("agentStop", STOP, "stopReason"),
        HookPoint("sessionStart", START, "sessionId"),
    ),
    next_step="start Copilot CLI in this folder and trust the folder",
    sandbox="readwritePaths in `copilot help sandbox`",
    guard=Guard(
        "preToolUse",
        ("bash", "powershell"),
        ("create", "edit", "str_replace_editor", "apply_patch"),
        _DENIED,
        switches={"disableAllHooks": True},
        settings=(
            ".github/hooks/twinrail.json",
            ".github/copilot/settings.local.json",
            ".github/copilot/settings.json",
            "~/.copilot/settings.json",
        ),
    ),
    input=HookFields("sessionId", marks=("sessionId", "timestamp")),
    output=Output("additionalContext"),
)
HOSTS = {host.name: host for host in (CLAUDE, _CODEX, _GEMINI, _CURSOR, _COPILOT)}

# What twinrail and the programs that it starts read from the environment, besides what every host passes on.
_VARIABLES = """MACHINE_KEY MACHINE_BUS_DIR TWINRAIL_AGENT TWINRAIL_STATE_DIR XDG_STATE_HOME XDG_CONFIG_HOME
    BUS_RAIL2_CMD BUS_RAIL2_READ_CMD HUMAN_ALERT_CMD CONSENSUS_NO_BUS SYNC_API SYNC_APIKEY STHOMEDIR STCONFDIR
    SSH_KEYGEN SSH_AUTH_SOCK GIT_SSH_COMMAND SSL_CERT_FILE SSL_CERT_DIR HOSTNAME COMPUTERNAME
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy"""
VARIABLES = _VARIABLES.split()


def host_named(given: str) -> Host:
    if host := HOSTS.get(given.lower()):
        return host
    hint = suggestion(given.lower(), HOSTS) or f"name one of {', '.join(HOSTS)}"
    raise BadInput(f"there is no host '{one_line(given, 30)}'; {hint}")
