"""A `Front` picks a `Command` and runs its handler with a `CommandCall`: its words, its node and its answer."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence

from twinrail.cli import terminal
from twinrail.cli.parser import Arguments, before_dashes, wants_help
from twinrail.fleet.settings import Settings, is_agents_shell
from twinrail.node.node import FrontNode, shell_actor
from twinrail.protocol.codec import STRICT_JSON
from twinrail.protocol.errors import BadInput, Refused, TwinrailError
from twinrail.protocol.events import MAX_DEPTH
from twinrail.protocol.record import Record, plain
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.files import failed_afterwards, reportable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn, TypeVar

    T = TypeVar("T")
    Handler = Callable[["CommandCall"], "int | None"]
    Groups = Mapping[str, Sequence[str]]
    """For each heading of the help, the names of the commands under it."""

# Help that the commands of several features share.
TARGET_HELP = (
    "TARGET is MACHINE, MACHINE/agent, an agent's name, @capability, '#channel' or ALL.\n"
    "--force sends to a machine that has not synced yet."
)
KEY_HELP = "--key is a registered human's private SSH key, or its .pub file if ssh-agent holds the private half."

_HELP_WORDS = ("--help", "-h", "help", "--all")
_CONVENTIONS = """Every command takes --json and --help. An ID may be any unambiguous start of one.
Text may be several words, or - for standard input.
Exit codes: 0 done, 1 refused, 2 bad usage or input, 3 nothing delivered."""


class Command(Record):
    usage: str
    """The name, then the grammar that `Arguments` follows."""
    summary: str
    handler: Handler
    """Returns the exit code, or nothing for 0."""
    notes: str = ""
    example: str = ""
    """One or more lines, each as it is typed after the program's name."""
    fails_with: int | None = None
    """The exit code of every failure, for a caller to which the usual ones mean something else."""

    @property
    def name(self) -> str:
        return self.usage.partition(" ")[0]


class Commands(dict[str, Command]):
    """By name."""

    @classmethod
    def of(cls, *commands: Command) -> Commands:
        """Of two with one name, the later counts."""
        return cls((each.name, each) for each in commands)

    def add(
        self, usage: str, summary: str, notes: str = "", *, example: str, fails_with: int | None = None
    ) -> Callable[[Handler], Handler]:
        """Decorates the handler."""

        def register(handler: Handler) -> Handler:
            command = Command(usage, summary, handler, notes, example, fails_with)
            self[command.name] = command
            return handler

        return register


class CommandCall:
    def __init__(self, args: Arguments, program: str, term_files: Sequence[str]) -> None:
        self.args, self.program = args, program
        self.as_json = args.flag("--json")
        self.answered = False
        self._term_files = term_files
        self._node: FrontNode | None = None
        self.is_gone: Callable[[], bool] = bool
        """Whether the agent's host that started this command has ended. It is known once the node is open."""

    @property
    def node(self) -> FrontNode:
        """Made on first use, so that bad usage touches nothing."""
        return self._node or self.open_node()

    def open_node(
        self,
        env: Mapping[str, str] | None = None,
        on_warning: Callable[[str], None] = terminal.warn,
        work_dir: str = "",
    ) -> FrontNode:
        """In a shell that a host started it acts as that agent, unless it is given an `env` of its own."""
        settings = Settings.from_env(env).replace(term_files=self._term_files, work_dir=work_dir)
        if env is None and is_agents_shell(os.environ):
            actor = shell_actor(settings)
            settings, self.is_gone = actor.settings, actor.is_gone
        self._node = FrontNode(settings, on_warning=on_warning, on_progress=terminal.ProgressLine())
        return self._node

    def require_host(self) -> None:
        if self.is_gone():
            raise Refused("host-gone", "the agent's host has ended; its mail waits for the next conversation")

    def text(self, what: str, *, required: bool = True) -> str:
        """All the remaining words, so that none is dropped for want of quotes; `-` alone reads standard input."""
        words = self.args.rest()
        if len(words) > 1 and self.args.trails("--force"):
            terminal.warn("--force is taken as an option; if it belongs to the text, quote the text")
        if required and not words:
            raise self.args.error(f"{what} is missing")
        return terminal.read_text() if words == ["-"] else " ".join(words)

    def tier(self, default: int) -> int:
        given = self.args.value("--tier")
        if given is not None and given.strip() not in ("0", "1", "2"):
            raise self.args.error(f"--tier is 0 (local), 1 (shared) or 2 (irreversible), not '{one_line(given, 20)}'")
        return default if given is None else int(given)

    def details(self) -> object:
        """JSON if it is an object or a list; any other text stays text."""
        given = self.args.value("--details")
        if given is None or not given.lstrip().startswith(("{", "[")):
            return given
        try:
            return STRICT_JSON.decode(given)
        except RecursionError:
            raise self.args.error(f"--details nests more than {MAX_DEPTH} deep; flatten it") from None
        except ValueError as error:
            terminal.warn(f"--details is kept as text, since it is not JSON ({error})")
            return given

    def answer(self, value: T, text: str | Callable[[T], str], write: Callable[[str], None] = terminal.write) -> None:
        """Print `value` under --json, and else `text`, or what it makes of `value`."""
        self.answered = True
        if self.as_json:
            write(json.dumps(plain(value)))
        elif output := text if isinstance(text, str) else text(value):
            write(output)

    def answer_rows(self, values: Sequence[T], row: Callable[[T], str], nothing: str = "", gap: str = "\n") -> None:
        self.answer(values, lambda values: gap.join(map(row, values)) or nothing)

    def confirm(self, value: T, text: str | Callable[[T], str]) -> None:
        """As `answer`, for a verb that has taken effect. To fail now would invite a retry, and a second event."""
        self.answer(value, text, terminal.write_or_tell)

    def afterwards(self, step: Callable[[], T]) -> T | None:
        """A step that follows a verb which has taken effect. If it fails there is a warning, and no result."""
        try:
            return step()
        except (TwinrailError, OSError) as error:
            terminal.warn(failed_afterwards(error))
            return None

    def close(self) -> None:
        if self._node:
            if self.is_gone():
                self.afterwards(self._node.leave_seat)
            self.afterwards(self._node.close)


class Front:
    """One program's commands, with their help and exit codes."""

    def __init__(
        self,
        program: str,
        about: str,
        commands: Mapping[str, Command],
        default: str | None = None,
        *,
        groups: Groups | None = None,
        everyday: Groups | None = None,
    ) -> None:
        """`default` names the command to run when none is given. A front's only command has the empty name.

        `--help` lists the `everyday` commands, if there are any, and `--help --all` those of the `groups`.
        """
        self._program, self._about, self._commands, self._default = program, about, commands, default
        self._groups, self._everyday = groups or {"Commands": list(commands)}, everyday

    def exit(self, argv: Sequence[str], term_files: Sequence[str] = ()) -> NoReturn:
        """Run as the whole of this process."""
        terminal.speak_utf8()
        # Everything is flushed and closed by then, and the interpreter's own tear-down would add a tenth.
        os._exit(self.main(argv, term_files))

    def main(self, argv: Sequence[str], term_files: Sequence[str] = ()) -> int:
        call = command = None
        try:
            command, rest = self._choose(list(argv))
            if command is None or wants_help(rest):
                self._show_help(command, rest, as_json="--json" in argv)
                return 0 if command or argv else 2
            call = CommandCall(Arguments(command.usage, rest, self._program), self._program, term_files)
            return command.handler(call) or 0
        except (TwinrailError, OSError) as error:
            code = _fail(reportable(error), "--json" in before_dashes(argv) and not (call and call.answered))
        except terminal.OutputLost as error:
            terminal.tell(f"error: the output was not taken ({error}); any mail in it stays unread")
            code = 3
        except KeyboardInterrupt:
            code = 130
        finally:
            if call:
                call.close()
        return code if command is None or command.fails_with is None else command.fails_with

    def _choose(self, argv: list[str]) -> tuple[Command | None, list[str]]:
        """The command, if one is named, and the words that are meant for it."""
        if "" in self._commands:
            return self._commands[""], argv
        words = [word for word in argv if word != "--json"]
        if self._default and not wants_help(argv) and (not words or words[0].startswith("--")):
            return self._commands[self._default], argv
        if not words or words[0] in _HELP_WORDS:
            names = [word for word in words if word not in _HELP_WORDS]
            return self._named(names[0]) if names else None, ["--help", *(each for each in words if each == "--all")]
        argv.remove(words[0])
        return self._named(words[0]), argv

    def _named(self, word: str) -> Command:
        name = "version" if word == "--version" else word.lower()
        if name not in self._commands:
            hint = suggestion(name, self._commands) or f"`{self._program} --help --all` lists them"
            raise BadInput(f"there is no command '{one_line(name, 40)}'; {hint}")
        return self._commands[name]

    def _show_help(self, command: Command | None, rest: Sequence[str], *, as_json: bool) -> None:
        if sum(not word.startswith("-") for word in rest) > 2:
            raise BadInput("--help stands among other words, so nothing was done; quote the text if it is text")
        parts = self._help_of(command) if command else self._overview(everything="--all" in rest)
        text = "\n\n".join(filter(None, parts))
        terminal.write(json.dumps({"help": text}) if as_json else text)

    def _help_of(self, command: Command) -> list[str]:
        usage = f"usage: {self._program} {command.usage.strip()}".rstrip()
        examples = "".join(f"\n  {self._program} {line}" for line in command.example.splitlines())
        return [f"{usage} [--json]", command.summary, examples and f"For example:{examples}", command.notes]

    def _overview(self, *, everything: bool) -> list[str]:
        groups, footer = self._groups, _CONVENTIONS
        if self._everyday and not everything:
            groups = self._everyday
            footer = (
                f"`{self._program} COMMAND --help` explains one, with an example.\n"
                f"`{self._program} --help --all` lists all {len(self._commands)} commands."
            )
        lists = [
            "\n".join([f"{heading}:", *(f"  {name:<12}{self._commands[name].summary}" for name in names)])
            for heading, names in groups.items()
        ]
        return [f"usage: {self._program} COMMAND ...", self._about, *lists, footer]


def _fail(error: TwinrailError, as_json: bool) -> int:
    terminal.tell(f"{'refused' if error.exit_code == 1 else 'error'}: {error}")
    if as_json:
        try:
            terminal.write(json.dumps({"error": error.code, "message": str(error), **error.extras}))
        except terminal.OutputLost:
            pass  # It has been said on standard error.
    return error.exit_code
