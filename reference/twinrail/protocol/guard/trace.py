"""Follows a line through its variables, folders, pipes and wrappers, and lists every call that it could make.

Every branch counts as taken, and every function as called.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from twinrail.protocol.guard.call import Call, like
from twinrail.protocol.guard.guesses import guessed_commands
from twinrail.protocol.guard.outputs import UNKNOWN_FILES, printed_by
from twinrail.protocol.guard.paths import joined
from twinrail.protocol.guard.shell import Budget, Part, Script, ShellCommand, Word, parse, source
from twinrail.protocol.guard.wrappers import inner_commands, takes_shell_input
from twinrail.protocol.record import Record

_CALL_STEPS = 300
_ARGUMENT_STEPS = 100
_LOOP_TURNS = 3
"""The rest of a loop's values share one turn."""
_COPIERS = "tar|zip|7z|cp|gpg"
_MARK_OF_REDIRECT = {"<": "<", "<>": ">>", ">>": ">>", "&>>": ">>", ">": ">", ">|": ">", "&>": ">", ">&": ">"}


class _Shell(Record, frozen=False):
    """What one shell process remembers."""

    variables: dict[str, Sequence[str]]
    """One that is set by a loop or by `read` may have several values at once."""
    folder: str = "."
    previous_folder: str = "."
    remote: bool = False

    def forked(self) -> _Shell:
        return self.replace(variables=dict(self.variables))


class _Stream(Record):
    text: Sequence[str] = ()
    sources: Sequence[Call] = ()


_NOTHING = _Stream()


def calls_of(line: str) -> list[Call]:
    """Wrappers are listed with what they run. Raises `TooComplex`."""
    tracer = _Tracer()
    tracer.script(parse(line, tracer.budget), _Shell({}), _NOTHING)
    return tracer.calls


class _Tracer:
    def __init__(self) -> None:
        self.budget = Budget()
        self.calls: list[Call] = []
        self._files: dict[str, _Stream] = {}
        """What the line has written or downloaded so far, in case it goes on to run or send that."""
        self._substitutions: dict[str, Sequence[Call]] = {}
        """By their source, which is what a variable holds when their output is not known."""

    def script(self, script: Script, shell: _Shell, stdin: _Stream) -> _Stream:
        start = len(self.calls)
        printed: list[str] = []
        with self.budget:
            for pipeline in script:
                stream = stdin
                for command in pipeline:
                    stream = self._command(command, shell.forked() if len(pipeline) > 1 else shell, stream)
                printed += stream.text
        return _Stream(printed, self.calls[start:])

    def _command(self, command: ShellCommand, shell: _Shell, stdin: _Stream) -> _Stream:
        start = len(self.calls)
        if stdin.sources:
            shell.variables["_"] = stdin.text or [UNKNOWN_FILES]  # PowerShell's name for each thing that is piped.
        if len(command.words) > 2 and source(command.words[1]) == "=" and source(command.words[0])[:1] == "$":
            return self._assign(command, shell, stdin)
        fields = [field for word in command.words for field in self._fields(word, shell)]
        substituted = self.calls[start:]
        redirects, stdin = self._redirects(command, shell, stdin)
        printed: Sequence[str] = ()
        if command.body or command.loop_variable:
            printed = self._body(command, fields, shell.forked() if command.subshell else shell, stdin)
            fields = fields if fields and not command.loop_variable else ["{"]
        call = Call("", substituted=substituted, redirects=redirects)
        printed = self._run(fields, call, shell, stdin) or printed
        output = _Stream(printed, [*stdin.sources, *self.calls[start:]])
        self.budget.spend(len(output.sources) + sum(map(len, printed)) + sum(map(len, shell.variables)))
        self._files.update((joined(shell.folder, path), output) for mark, path in redirects if mark != "<")
        return output

    def _assign(self, command: ShellCommand, shell: _Shell, stdin: _Stream) -> _Stream:
        """PowerShell's `$name = ...`, which takes a text or what a command prints."""
        name, _, *value = command.words
        with self.budget:
            output = self._command(command.replace(words=value), shell, stdin)
        is_text = len(value) == 1 and any(part.quoted for part in value[0])
        unknown = f"({' '.join(map(source, value))})"
        self._substitutions[unknown] = output.sources
        shell.variables[source(name)[1:]] = self._fields(value[0], shell) if is_text else output.text or [unknown]
        return output

    def _body(self, command: ShellCommand, values: list[str], shell: _Shell, stdin: _Stream) -> Sequence[str]:
        if not command.loop_variable:
            return self.script(command.body, shell, stdin).text
        printed: list[str] = []
        turns = [*([value] for value in values[:_LOOP_TURNS]), values[_LOOP_TURNS:]]
        for turn in [each for each in turns if each] or [[]]:
            shell.variables[command.loop_variable] = turn
            printed += self.script(command.body, shell, stdin).text
        return printed

    def _redirects(self, command: ShellCommand, shell: _Shell, stdin: _Stream) -> tuple[list[tuple[str, str]], _Stream]:
        redirects = []
        for redirect in command.redirects:
            start = len(self.calls)
            target = " ".join(self._fields(redirect.target, shell))
            if redirect.operator.startswith("<<"):
                stdin = _Stream([target], self.calls[start:])
            elif redirect.operator == "<":
                stdin = self._files.get(joined(shell.folder, target), _Stream((), self.calls[start:]))
            is_descriptor = redirect.operator == ">&" and (target.isdigit() or target == "-")
            if redirect.operator in _MARK_OF_REDIRECT and not is_descriptor:
                redirects.append((_MARK_OF_REDIRECT[redirect.operator], target))
        return redirects, stdin

    def _run(self, words: Sequence[str], outer: Call, shell: _Shell, stdin: _Stream) -> Sequence[str]:
        """Records a call and those that it makes, and gives what it prints."""
        self.budget.spend(_CALL_STEPS + len(shell.folder) + _weight(Call("", words, stdin=stdin.text)))
        count = next((at for at, word in enumerate(words) if not _is_assignment(word)), len(words))
        assigned = dict(word.split("=", 1) for word in words[:count])
        program, *args = words[count:] or [""]
        if not program:
            shell.variables.update((name, [value]) for name, value in assigned.items())
        known = {name: " ".join(values[:1]) for name, values in shell.variables.items()}
        written = self._files.get(joined(shell.folder, program)) if outer.program or "/" in program else None
        if written and not any(like(each.name, _COPIERS) for each in written.sources[-1:]):
            # Any other kind of script would be misread as a shell's.
            is_shell = like(outer.name, "sh|bash|zsh|source|.") or program.endswith(".sh")
            stdin, program, args = written if is_shell else _Stream((), written.sources), "sh", ["-s", program]
        named = (joined(shell.folder, arg.rpartition("@")[2]) for arg in args if self._files)
        call = Call(
            program,
            args,
            shell.folder,
            shell.remote,
            environment={**known, **outer.environment, **assigned},
            stdin=stdin.text,
            piped=stdin.sources,
            substituted=outer.substituted,
            writers=[each for path in set(named) for each in self._files.get(path, _NOTHING).sources],
            redirects=() if outer.program else outer.redirects,
        )
        self.budget.spend(sum(_weight(each) for each in [*call.piped, *call.substituted, *call.writers]))
        self.calls.append(call)
        self._remember(call, shell)
        return self._unwrap(call, shell) or printed_by(call)

    def _unwrap(self, call: Call, shell: _Shell) -> Sequence[str]:
        printed: Sequence[str] = ()
        stdin = _Stream(() if call.name in ("xargs", "parallel") else call.stdin, call.piped)
        if takes_shell_input(call):
            stdin = _NOTHING
        with self.budget:
            for inner in chain(inner_commands(call), guessed_commands(call)):
                child = shell if call.name in ("eval", "builtin", "command") else shell.forked()
                child.folder = "." if inner.remote else joined(shell.folder, inner.folder)
                child.remote = shell.remote or inner.remote
                if inner.words:
                    printed = self._run(inner.words, call, child, stdin)
                elif inner.script:
                    child.variables.update((name, [value]) for name, value in call.environment.items())
                    child.variables.update((str(at), [value]) for at, value in enumerate(inner.parameters))
                    child.variables["@"] = inner.parameters[1:]
                    printed = self.script(parse(inner.script, self.budget), child, stdin).text
        return () if call.name == "find" else printed

    def _remember(self, call: Call, shell: _Shell) -> None:
        """What a call changes for those after it."""
        operands = call.operands()
        if call.name in ("cd", "pushd", "popd", "chdir", "set-location"):
            target = "-" if call.name == "popd" else operands[-1] if operands else "~"
            folder = shell.previous_folder if target == "-" else joined(shell.folder, target)
            shell.previous_folder, shell.folder = shell.folder, folder
            self.budget.spend(len(folder) * _ARGUMENT_STEPS)
        elif call.name in ("export", "local", "declare", "readonly", "typeset", "set"):
            pairs = (word.split("=", 1) for word in operands if _is_assignment(word))
            shell.variables.update((name, [value]) for name, value in pairs)
        elif call.name == "unset":
            shell.variables.update((name, [""]) for name in operands)
        elif call.name == "read":
            shell.variables.update(dict.fromkeys(operands, call.stdin or [UNKNOWN_FILES]))
        elif like(call.name, _COPIERS):
            made = operands[-1:] if call.name == "cp" else call.values("-o|--output") or operands[:2]
            self._files.update((joined(shell.folder, name), _Stream((), [call])) for name in made)
        elif call.name in ("curl", "wget", "iwr", "invoke-webrequest"):
            self._files.update((joined(shell.folder, name), _Stream((), [call])) for name in _downloaded_by(call))

    def _fields(self, word: Word, shell: _Shell) -> list[str]:
        """The arguments that a word becomes."""
        fields = [""]
        for part in word:
            values = self._values(part, shell)
            self.budget.spend(len(values) * sum(map(len, fields)) // 8 + len(fields) * sum(len(v) + 1 for v in values))
            fields = [field + value for field in fields for value in values]
        if _is_assignment(source(word[:1])):
            return fields[:1]
        if any("{" in part.text and not (part.quoted or part.variable or part.script) for part in word):
            fields = [each for field in fields for each in self._without_braces(field)]
        if any((part.variable or part.script) and not part.quoted for part in word):
            fields = [each for field in fields for each in ([field] if "(" in field or "`" in field else field.split())]
        return fields

    def _values(self, part: Part, shell: _Shell) -> Sequence[str]:
        if part.script is not None:
            output = self.script(part.script, shell.forked(), _NOTHING)
            self._substitutions[part.text] = output.sources
            return (output.text if part.text[0] not in "<>{" else ()) or [part.text]
        if not (part.variable or part.inner):
            return [part.text]
        with self.budget:
            inner = " ".join(self._fields(part.inner, shell))
        if part.variable == "IFS":
            return [" "]
        if inner.startswith("[") and part.variable in shell.variables:
            return " ".join(shell.variables[part.variable]).split() or [""]
        is_plain = inner[:1] in ":-=?" and inner[:2] != ":+"
        if is_plain and (values := shell.variables.get(part.variable)):
            producers = self._substitutions.get(values[0], ())
            self.budget.spend(sum(_CALL_STEPS + _weight(each) for each in producers))
            self.calls += producers
            return values
        if inner.startswith((":-", ":=")):
            return [inner[2:]]
        is_bare = is_plain and part.variable and not inner.startswith(":?")
        return [f"${part.variable}" if is_bare else part.text]

    def _without_braces(self, text: str) -> list[str]:
        """`a/{b,c}` is `a/b` and `a/c`."""
        done, waiting = [], [text]
        while waiting:
            text = waiting.pop()
            self.budget.spend(len(text) + _ARGUMENT_STEPS)
            head, closed, after = text.partition("}")
            before, opened, choices = head.rpartition("{")
            if opened and closed and "," in choices:
                self.budget.spend(len(text) * choices.count(","))
                waiting += (before + choice + after for choice in reversed(choices.split(",")))
            else:
                done.append(text)
        return done


def _weight(call: Call) -> int:
    """The steps that the rules may take over its words."""
    return _ARGUMENT_STEPS + sum(len(word) + _ARGUMENT_STEPS for word in [*call.args, *call.stdin])


def _is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.removesuffix("+").isidentifier()


def _downloaded_by(call: Call) -> list[str]:
    """The files that it fills from another machine."""
    urls = call.operands()
    if any("://localhost" in url or "://127." in url for url in urls):
        return []
    named = call.values("-o|-O|--output|--output-document|-outfile")
    names = [name.rpartition("/")[2] if "://" in name else name for name in named]
    if call.name == "wget" or call.has("-O"):
        names += (url.rpartition("/")[2] for url in urls)
    return [name for name in names if name]
