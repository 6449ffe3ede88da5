"""The editors of the agent hosts' JSON, TOML and Markdown files."""

from __future__ import annotations

from fuzzer.case import bomb
from fuzzer.target import KIB, Target, require
from twinrail import BadInput
from twinrail.hosts.edits import Block, Edit, HookEntries, ServerEntry
from twinrail.hosts.toml_text import TomlText

_TABLE = ("mcp_servers", "twinrail")
_SERVER = ServerEntry("file", {"command": "twinrail", "args": ["mcp"], "env": {"A": "b"}})
_HOOKS = HookEntries("file", {"Stop": [{"type": "command", "command": "twinrail hook"}]})


def json_file(data: bytes) -> None:
    _put_and_take_out(_SERVER, data)
    _put_and_take_out(_HOOKS, data)


def markdown_file(data: bytes) -> None:
    _put_and_take_out(Block("file", "Read your mail.\n"), data)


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


def json_seeds() -> list[str]:
    return [
        '{"mcpServers": {"other": {"args": [1, null]}, "twinrail": {"args": ["mcp"], "env": {}}}}',
        '{"hooks": {"Stop": [{"hooks": [{"command": "/bin/twinrail hook"}, {"command": "ls"}]}]}}',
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
    Target("host-markdown", markdown_file, markdown_seeds, (BadInput,), bombs=(bomb("", " "), bomb("", " \n"))),
)
