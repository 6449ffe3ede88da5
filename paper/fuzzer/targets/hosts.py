"""The editors of the agent hosts' JSON, TOML and Markdown files, and the reader of their tool calls."""

from __future__ import annotations

from fuzzer.case import bomb
from fuzzer.target import KIB, Target, require
from twinrail import BadInput
from twinrail.hosts import guard_hook
from twinrail.hosts.edits import Edit, HookEntries, MarkedBlock, ServerEntry
from twinrail.hosts.setup import guard_entries
from twinrail.hosts.table import CLAUDE, HOSTS
from twinrail.hosts.toml_text import TomlText

_TABLE = ("mcp_servers", "twinrail")
_SERVER = ServerEntry("file", {"command": "twinrail", "args": ["mcp"], "env": {"A": "b"}})
_HOOKS = HookEntries("file", {"Stop": [{"type": "command", "command": "twinrail hook"}]})
_GUARD = guard_entries(CLAUDE, ["twinrail"], "", shared=True, wanted=True)


def json_file(data: bytes) -> None:
    _put_and_take_out(_SERVER, data)
    _put_and_take_out(_HOOKS, data)
    _put_and_take_out(_GUARD, data)


def markdown_file(data: bytes) -> None:
    _put_and_take_out(MarkedBlock("file", "Read your mail.\n"), data)


def _put_and_take_out(edit: Edit, data: bytes) -> None:
    text = edit.put(data.decode(errors="replace"), "\n")
    try:
        require(edit.put(text, "\n") == text, "a second run changes the file again")
        edit.put(edit.take_out(text, "\n"), "\n")
    except BadInput as error:
        raise AssertionError(f"the editor refuses what it wrote: {error}") from None


def toml_file(data: bytes) -> None:
    document = TomlText(data.decode(errors="replace"), "\n")
    document.set((*_TABLE, "command"), "twinrail", table=_TABLE)
    require(document.written((*_TABLE, "command")) == '"twinrail"', "the key is not where it was put")
    document.remove(_TABLE)
    require(not document.has(_TABLE), "the table is still there")


def tool_call(data: bytes) -> None:
    for host in HOSTS.values():
        call = guard_hook.parse_call(host, data)
        require(not (call and call.edit) or (call and call.paths), "an edit changes no file")


def tool_call_seeds() -> list[str]:
    return [
        '{"session_id": "s", "cwd": "/", "tool_name": "Bash", "tool_input": {"command": ["sh", "-c", "ls"]}}',
        '{"tool_name": "apply_patch", "tool_input": {"command": "*** Add File: ~/a\\n+b", "workdir": "c"}}',
        '{"timestamp": 1, "toolName": "edit", "toolArgs": "{\\"path\\": \\"a\\"}"}',
        '{"workspace_roots": ["/"], "command": "ls", "cwd": ""}',
    ]


def json_seeds() -> list[str]:
    return [
        '{"mcpServers": {"other": {"args": [1, null]}, "twinrail": {"args": ["mcp"], "env": {}}}}',
        '{"hooks": {"Stop": [{"hooks": [{"command": "/bin/twinrail hook"}, {"command": "ls"}]}]}}',
        '{"hooks": {"PreToolUse": [{"hooks": [{"command": "twinrail guard --hook claude --timeout 9"}]}]}}',
        '// mine\n{\n\t"a": "\\"", /* b */\n\t"mcpServers": {\n\t\t"c": [], // d\n\t},\n}\n',
    ]


def toml_seeds() -> list[str]:
    return [
        '# mine\nmodel = "a\\"b"\nwhen = 1979-05-27 07:32:00\n\n[mcp_servers.twinrail]\ncommand = \'x\' # c\n',
        'a."b.c" = [1, {d = true},\n # e\n]\n[[list]]\ntext = """\n[f]\\\n"""\nraw = \'\'\'g\'\'\'\n[mcp_servers.h]\n',
    ]


def markdown_seeds() -> list[str]:
    return ["# Notes\n\n<!-- twinrail: begin -->\nold\n<!-- twinrail: end -->\nmore\n", "# Notes"]


TARGETS = (
    Target(
        "host-json",
        json_file,
        json_seeds,
        (BadInput,),
        ["/*", "*/", "//", "hooks", "command", "mcpServers", "twinrail"],
        (bomb('{"a":', "["), bomb("{", "/*"), bomb("{", " ", "}"), bomb('{"a":"', "x", '"}')),
        share=0.3,
        memory_factor=400,
    ),
    Target(
        "host-toml",
        toml_file,
        toml_seeds,
        (BadInput,),
        ['"""', "'''", "[[", "]]", "\\u", "\\U", "mcp_servers.twinrail", " = "],
        (bomb("a = ", "["), bomb('a = """', "x"), bomb("", "#\n"), bomb("[", "a.", "a]\n", "b@N@ = 1\n")),
        bomb_bytes=64 * KIB,
        share=0.5,
        memory_factor=400,
    ),
    Target("host-tool-call", tool_call, tool_call_seeds, (BadInput,), bombs=(bomb('{"a":', "["),), share=0.3),
    Target("host-markdown", markdown_file, markdown_seeds, (BadInput,), bombs=(bomb("", " "), bomb("", " \n"))),
)
