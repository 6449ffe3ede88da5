"""Running a table of commands: help, dispatch, errors and exit codes. `twinrail` and each launcher is one front."""

from __future__ import annotations

import json
import os
import sys

from twinrail.cli import terminal
from twinrail.cli.arguments import Arguments, before_dashes, wants_help
from twinrail.cli.call import Call
from twinrail.protocol.errors import BadInput, StorageError, TwinrailError
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import NoReturn

    from twinrail.cli.arguments import Command

_FOOTER = """Every command takes --json and --help. An ID may be any unambiguous start of one. Text may be several
words, or - for standard input. Exit codes: 0 done, 1 refused, 2 bad usage or input, 3 nothing delivered."""


class Front:
    def __init__(
        self,
        program: str,
        about: str,
        commands: Sequence[Command] | Callable[[], Iterable[Command]],
        default: str | None = None,
    ) -> None:
        """`default` names the command to run when none is given. A front's only command needs no name."""
        self._program, self._about, self._default = program, about, default
        self._commands = commands if callable(commands) else lambda: commands

    def exit(self, argv: Sequence[str], term_files: Sequence[str] = ()) -> NoReturn:
        """Everything is flushed and closed by now, and the interpreter's own tear-down would add a tenth."""
        os._exit(self.main(argv, term_files))

    def main(self, argv: Sequence[str], term_files: Sequence[str] = ()) -> int:
        call = None
        try:
            try:
                command, rest = self._choose(list(argv))
                if command is None or wants_help(rest):
                    if sum(not word.startswith("-") for word in rest) > 2:
                        raise BadInput(
                            "--help stands among other words, so nothing was done; quote the text if it is text"
                        )
                    text = self._help(command)
                    terminal.write(json.dumps({"help": text}) if "--json" in argv else text)
                    return 0 if command or argv else 2
                call = Call(Arguments(command, rest, self._program), self._program, term_files)
                module, _, function = command.handler.partition(":")
                __import__(f"twinrail.cli.{module}")
                return getattr(sys.modules[f"twinrail.cli.{module}"], function)(call) or 0
            except OSError as error:
                where = f" {error.filename}" if error.filename else ""
                raise StorageError(f"cannot use{where or ' a file'}: {describe(error)}") from None
            finally:
                if call:
                    call.close()
        except TwinrailError as error:
            return _fail(error, "--json" in before_dashes(argv) and not (call and call.answered))
        except terminal.OutputLost as error:
            terminal.tell(f"error: the output was not taken ({error}); any mail in it stays unread")
            return 3
        except KeyboardInterrupt:
            return 130

    def _named(self, name: str) -> Command | None:
        return next((command for command in self._commands() if command.name == name), None)

    def _choose(self, argv: list[str]) -> tuple[Command | None, list[str]]:
        first = next(iter(self._commands()))
        if not first.name:
            return first, argv
        words = [word for word in argv if word != "--json"]
        if self._default and not wants_help(argv) and (not words or words[0].startswith("--")):
            return self._named(self._default), argv
        if not words or words[0] in ("--help", "-h", "help"):
            return self._named(words[1]) if len(words) > 1 else None, ["--help"]
        name = "version" if words[0] == "--version" else words[0].lower()
        command = self._named(name)
        if command is None:
            hint = suggestion(name, [each.name for each in self._commands()]) or f"`{self._program} --help` lists them"
            raise BadInput(f"there is no command '{one_line(name, 40)}'; {hint}")
        argv.remove(words[0])
        return command, argv

    def _help(self, command: Command | None) -> str:
        if command:
            usage = f"usage: {self._program} {command.usage.strip()}".rstrip()
            return "\n\n".join(part for part in (f"{usage} [--json]", command.summary, command.notes) if part)
        rows = "\n".join(f"  {each.name:<12}{each.summary}" for each in self._commands())
        return f"usage: {self._program} COMMAND ...\n\n{self._about}\n\n{rows}\n\n{_FOOTER}"


def _fail(error: TwinrailError, as_json: bool) -> int:
    terminal.tell(f"{'refused' if error.exit_code == 1 else 'error'}: {error}")
    if as_json:
        try:
            terminal.write(json.dumps({"error": error.code, "message": str(error), **error.extras}))
        except terminal.OutputLost:
            pass  # It has been said on standard error.
    return error.exit_code
