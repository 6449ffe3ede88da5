"""Parsing a command line. `argparse` alone would use a third of the start-up budget."""

from __future__ import annotations

from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line, suggestion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Command:
    """The usage line is the grammar: `[--tier N]` takes a value, `[--all]` does not, `...` allows repeats."""

    def __init__(self, usage: str, summary: str, handler: str, notes: str = "") -> None:
        self.usage, self.summary, self.handler, self.notes = usage, summary, handler, notes

    @property
    def name(self) -> str:
        return self.usage.partition(" ")[0]

    def options(self) -> dict[str, tuple[bool, bool]]:
        """For each option: whether it takes a value, and whether it may be repeated."""
        found, words = {"--json": (False, False)}, self.usage.split()
        for word, following in zip(words, [*words[1:], ""]):
            name = word.strip("[]")
            if name.startswith("--") and name != "--":
                takes_value = not word.endswith("]") and following[:1].isupper()
                found[name] = takes_value, takes_value and following.endswith("...")
        return found


class Arguments:
    """Options may stand anywhere before `--`. Every other word is kept."""

    def __init__(self, command: Command, argv: Sequence[str], program: str) -> None:
        self._usage = f"usage: {program} {command.usage}".rstrip()
        self._values: dict[str, list[str]] = {}
        self.words: list[str] = []
        self._flags_at: dict[str, int] = {}
        """For each option without a value, how many words came before it."""
        options, rest = command.options(), iter(argv)
        for word in rest:
            name, equals, value = word.partition("=")
            if word == "--":
                self.words += rest
            elif not name.startswith("--") or not name[2:3].isalpha() or len(name.split()) > 1:
                self.words.append(word)
            elif name not in options:
                hint = suggestion(name, options) or "put -- before text that starts with a dash"
                raise self.error(f"unknown option {one_line(name, 40)}; {hint}")
            else:
                takes_value, repeats = options[name]
                if takes_value and not equals:
                    value = next(rest, "--")
                    if value == "--" or value in options:
                        raise self.error(f"{name} needs a value")
                elif equals and not takes_value:
                    raise self.error(f"{name} takes no value")
                if not repeats and self._values.get(name, [value])[0] != value:
                    raise self.error(f"{name} is given twice")
                self._values.setdefault(name, []).append(value)
                if not takes_value:
                    self._flags_at[name] = len(self.words)
        self._count = len(self.words)

    def rest(self) -> list[str]:
        """The words that are left, as one text. A flag in their midst was probably meant as one of them."""
        words, self.words = self.words, []
        for name, at in self._flags_at.items():
            if self._count - len(words) < at < self._count:
                raise self.error(f"{name} stands inside the text; quote the text, or move the option to its end")
        return words

    def trails(self, name: str) -> bool:
        return self._flags_at.get(name) == self._count

    def error(self, problem: str) -> BadInput:
        return BadInput(f"{problem}\n{self._usage}")

    def flag(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str) -> str | None:
        return self._values[name][0] if name in self._values else None

    def values(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def names(self, name: str) -> list[str]:
        """A repeated option, each value of which may be a list with commas."""
        return [part.strip() for value in self.values(name) for part in value.split(",") if part.strip()]

    def number(self, name: str) -> float | None:
        value = self.value(name)
        try:
            number = None if value is None else float(value)
        except ValueError:
            number = -1
        if number is not None and not 0 <= number < 1e9:
            raise self.error(f"{name} takes a number, 0 or more, not '{one_line(value or '', 20)}'")
        return number

    def word(self, what: str) -> str:
        if not self.words:
            raise self.error(f"{what} is missing")
        return self.words.pop(0)

    def end(self) -> None:
        if self.words:
            raise self.error(f"'{one_line(self.words[0], 40)}' is one word too many")


def wants_help(argv: Sequence[str]) -> bool:
    """Among other words, `-h` is one of them, as in `df -h`."""
    return "--help" in before_dashes(argv) or [word for word in argv if word != "--json"] == ["-h"]


def before_dashes(argv: Sequence[str]) -> Sequence[str]:
    return argv[: argv.index("--")] if "--" in argv else argv
