"""One run of one program, and the patterns with which the tables describe such runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from twinrail.protocol.record import Record, cached_property

TWINRAIL = "twinrail|consensus.py|machine_bus.py|fleet_sign.py"
"""Its own programs: the command, and the classic scripts that can act for a machine."""
_HARMLESS_OPTIONS = "--help|--dry-run|--dryrun|--dry|--what-if|-whatif|-help|--just-print|--preview-only|--noop"
_NOT_DRY = "--dry-run=none|--dry-run=false|-whatif:*"
# They have no dry run, and on BSD and macOS they take an option after the first file for one more file.
_FILE_TOOLS = "rm|rmdir|unlink|shred|truncate|mv|cp|ln|tee|dd|chmod|chown|chgrp"


class Call(Record):
    """What is not known of an argument stays as it was written, such as `$NAME`."""

    program: str
    args: Sequence[str] = ()
    folder: str = "."
    """Relative to where the line starts, unless `cd` has led elsewhere."""
    remote: bool = False
    """It runs on another machine or in a container."""
    environment: Mapping[str, str] = {}
    """The variables that the line has set or unset."""
    stdin: Sequence[str] = ()
    """As far as it is known. Of a program that lists files, patterns for their names."""
    piped: Sequence[Call] = ()
    """The calls whose output reaches its standard input."""
    substituted: Sequence[Call] = ()
    """The calls whose output is among its arguments."""
    writers: Sequence[Call] = ()
    """The calls, earlier in the line, that made the files which it names."""
    redirects: Sequence[tuple[str, str]] = ()
    """Each as `<`, `>` or `>>`, and a path."""

    @cached_property
    def name(self) -> str:
        """As the tables spell it: `/usr/bin/python3.12` is `python`, and `mkfs.ext4` is `mkfs`."""
        name = self.program.replace("\\", "/").rpartition("/")[2].lower()
        name = name.rpartition("@")[0] or name
        if name.startswith(("python", "pip", "pypy")):
            return name.removesuffix(".exe").rstrip("0123456789.")
        if name.startswith(("mkfs.", "newfs_")):
            return "mkfs"
        return name[:-4] if name.endswith((".exe", ".cmd", ".com")) else name

    @cached_property
    def options(self) -> list[str]:
        """In every spelling that a pattern may use: `-rf x` gives `-rf`, `-rf=x`, `-r`, `-f` and `-f=x`."""
        found: list[str] = []
        for arg, following in zip(self.args, [*self.args[1:], ""]):
            if arg == "--":
                break
            if arg.startswith("-") and len(arg) > 1:
                name, equals, value = arg.partition("=")
                name, value = name.lower() if len(name) > 2 else name, (value if equals else following).lower()
                found += (name, f"{name}={value}")
                if _is_cluster(arg):
                    found += (*(f"-{letter}" for letter in arg[1:]), f"-{arg[-1]}={value}", f"{arg[:2]}={name[2:]}")
        return found

    def has(self, options: str) -> bool:
        return any_like(self.options, options)

    def operands(self, valued: str = "") -> list[str]:
        """The arguments that are no options. `valued` are the options that take the next one as their value."""
        found: list[str] = []
        args, takers = iter(self.args), valued.split("|")
        for arg in args:
            if arg == "--":
                found += args
            elif not arg.startswith("-") or arg == "-":
                found.append(arg)
            elif takes_value(arg, takers):
                next(args, "")
        return found

    def values(self, options: str) -> list[str]:
        """What is given to these options, as in `-o x`, `-so x` and `--output=x`."""
        takers = options.split("|")
        found = [value for arg, value in zip(self.args, self.args[1:]) if takes_value(arg, takers)]
        return found + [arg.partition("=")[2] for arg in self.args if "=" in arg and arg.partition("=")[0] in takers]

    @property
    def is_rehearsal(self) -> bool:
        """It only shows its help, or what it would do."""
        if len(self.args) > 1 and self.args[0] != "--help" and like(self.name, _FILE_TOOLS):
            return self.has("-whatif") and not self.has(_NOT_DRY)  # In PowerShell, these names are aliases.
        asks = "help" in self.args[:1] or "/?" in self.args or (self.name == "aws" and "help" in self.args[-1:])
        short = "-h" in self.args[-1:] and self.name != "shutdown"
        return (
            asks
            or short
            or list(self.args) == ["--version"]
            or (self.has(_HARMLESS_OPTIONS) and not self.has(_NOT_DRY))
        )

    def matches(self, pattern: str) -> bool:
        """Whether a row of a table describes this call. The package's docstring explains the fields."""
        programs, *fields = pattern.split()
        if self.name not in programs.split("|"):
            return False
        subcommand = [field for field in fields if field[0] not in "-~$!"]
        conditions = [field for field in fields if field[0] in "-~$!"]
        return self.after(subcommand) is not None and all(map(self._meets, conditions))

    def after(self, subcommand: Sequence[str]) -> Sequence[str] | None:
        """The arguments that follow these words. A word straight after an option may be its value, and is passed."""
        starts, anywhere = [0], False
        for wanted in subcommand:
            if wanted != "...":
                reached = self._operands_from(set(starts), anywhere)
                starts = [at + 1 for at in reached if like(self.args[at].lower(), wanted)]
            anywhere = wanted == "..."
        return self.args[starts[0] :] if starts else None

    def _operands_from(self, starts: set[int], anywhere: bool) -> Iterator[int]:
        """The places of those that could be the next word of a subcommand."""
        is_reached, before = False, ""
        for at, arg in enumerate(self.args):
            is_reached = is_reached or at in starts
            if is_reached and not arg.startswith(("-", "+")):
                yield at
                is_reached = anywhere or (before.startswith("-") and "=" not in before)
            before = arg

    def _meets(self, field: str) -> bool:
        if field[0] == "!":
            return not self._meets(field[1:])
        if field[0] == "-":
            return self.has(field)
        if field[0] == "$":
            return any_like((f"{name}={value}".lower() for name, value in self.environment.items()), field[1:])
        return any_like(map(str.lower, self.args), field[1:])

    def __str__(self) -> str:
        return " ".join([self.program, *self.args, *(f"{mark} {path}" for mark, path in self.redirects)]).strip()


class Table:
    """Rows of patterns under headings. Most calls need only the few rows that name their program."""

    def __init__(self, rows_by_heading: Mapping[str, str]) -> None:
        self.rows_by_heading = rows_by_heading

    def heading_of(self, call: Call) -> str:
        for heading, rows in self.rows_by_heading.items():
            lines = rows.strip().splitlines() if call.name and call.name in rows else ()
            if any(call.matches(row) for row in lines if call.name in row):
                return heading
        return ""


def takes_value(option: str, takers: Sequence[str]) -> bool:
    """In a cluster of letters, as in `-sSo`, the last one may."""
    spellings = [option, option.lower()] if len(option) > 2 else [option]
    return any(each in takers for each in spellings) or (_is_cluster(option) and f"-{option[-1]}" in takers)


def _is_cluster(option: str) -> bool:
    """As `-rf` is, and PowerShell's `-Force` is not."""
    is_word = len(option) > 4 and option.istitle()
    return option[:1] == "-" and option[1:].isalnum() and 2 < len(option) <= 8 and not is_word


def like(text: str, pattern: str) -> bool:
    """`pattern` is alternatives parted by `|`, in which `*` stands for any text."""
    plain, wild = _alternatives(pattern)
    return text in plain or (bool(wild) and any(_fits(text, pieces) for pieces in wild))


def any_like(texts: Iterable[str], pattern: str) -> bool:
    return any(like(text, pattern) for text in texts)


@cache
def _alternatives(pattern: str) -> tuple[set[str], list[list[str]]]:
    plain = set(pattern.split("|"))
    return plain, [each.split("*") for each in plain if "*" in each]


def _fits(text: str, pieces: Sequence[str]) -> bool:
    if not text.startswith(pieces[0]):
        return False
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.endswith(pieces[-1], at)


def words_of(text: str) -> list[str]:
    """In lower case, without whatever stands between them."""
    return "".join(char if char.isalnum() else " " for char in text.lower()).split()
