"""Parsing a command line. `argparse` alone would use a third of the start-up budget."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, suggestion


class Option(Record):
    takes_value: bool = False
    repeats: bool = False


def options_in(usage: str) -> dict[str, Option]:
    """The usage line is the grammar: `[--tier N]` takes a value, `[--all]` does not, `...` allows repeats."""
    found, words = {"--json": Option()}, usage.split()
    for word, following in zip(words, [*words[1:], ""]):
        name = word.strip("[]")
        if name.startswith("--") and name != "--":
            takes_value = not word.endswith("]") and following[:1].isupper()
            found[name] = Option(takes_value, repeats=takes_value and following.endswith("..."))
    return found


class Arguments:
    """Options may stand anywhere before `--`. Every other word is kept."""

    def __init__(self, usage: str, argv: Sequence[str], program: str) -> None:
        self._usage = f"usage: {program} {usage}".rstrip()
        self._options = options_in(usage)
        self._values: dict[str, list[str]] = {}
        self.words: list[str] = []
        self._flags_at: dict[str, int] = {}
        """For each option without a value, how many words came before it."""
        self.dashes_at: int | None = None
        """How many words came before `--`."""
        rest = iter(argv)
        for word in rest:
            name = word.partition("=")[0]
            if word == "--":
                self.dashes_at = len(self.words)
                self.words += rest
            elif name.startswith("--") and name[2:3].isalpha() and len(name.split()) == 1:
                self._take_option(word, rest)
            else:
                self.words.append(word)
        self._word_count = len(self.words)

    def _take_option(self, word: str, rest: Iterator[str]) -> None:
        name, equals, value = word.partition("=")
        option = self._options.get(name)
        if option is None:
            hint = suggestion(name, self._options) or "put -- before text that starts with a dash"
            raise self.error(f"unknown option {one_line(name, 40)}; {hint}")
        if not option.takes_value:
            if equals:
                raise self.error(f"{name} takes no value")
            self._flags_at[name] = len(self.words)
        elif not equals:
            value = next(rest, "--")
            if value == "--" or value in self._options:
                raise self.error(f"{name} needs a value")
        if not option.repeats and self.value(name) not in (None, value):
            raise self.error(f"{name} is given twice")
        self._values.setdefault(name, []).append(value)

    def rest(self) -> list[str]:
        """The words that are left, as one text. A flag in their midst was probably meant as one of them."""
        words, self.words = self.words, []
        for name, at in self._flags_at.items():
            if self._word_count - len(words) < at < self._word_count:
                raise self.error(f"{name} stands inside the text; quote the text, or move the option to its end")
        return words

    def before(self, name: str) -> list[str]:
        """Takes the words that are left before a flag, if others follow it."""
        count = self._flags_at[name] - (self._word_count - len(self.words))
        taken = self.words[:count] if 0 < count < len(self.words) else []
        del self.words[: len(taken)]
        return taken

    def trails(self, name: str) -> bool:
        return self._flags_at.get(name) == self._word_count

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

    def count(self, name: str) -> int | None:
        number = self.number(name)
        if number is not None and (number < 1 or number % 1):
            raise self.error(f"{name} takes a whole number, 1 or more")
        return None if number is None else int(number)

    def port(self) -> int | None:
        number = self.number("--port")
        if number is not None and (number > 65535 or number % 1):
            raise self.error("--port takes a whole number from 0 to 65535")
        return None if number is None else int(number)

    def action(self, default: str, *others: str) -> str:
        """The first word. A wrong one is not repeated in the error, since it may be a URL with a token in it."""
        action = self.words.pop(0).lower() if self.words else default
        if action not in (default, *others):
            raise self.error(f"the first word is {', '.join([default, *others[:-1]])} or {others[-1]}")
        return action

    def word(self, what: str) -> str:
        if not self.words:
            raise self.error(f"{what} is missing")
        return self.words.pop(0)

    def last_word(self, what: str) -> str:
        word = self.word(what)
        self.end()
        return word

    def end(self) -> None:
        if self.words:
            raise self.error(f"'{one_line(self.words[0], 40)}' is one word too many")


def wants_help(argv: Sequence[str]) -> bool:
    """Among other words, `-h` is one of them, as in `df -h`."""
    return "--help" in before_dashes(argv) or [word for word in argv if word != "--json"] == ["-h"]


def before_dashes(argv: Sequence[str]) -> Sequence[str]:
    return argv[: argv.index("--")] if "--" in argv else argv
