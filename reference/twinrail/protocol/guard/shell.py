"""Parses a command line as a POSIX shell does, and the common forms of PowerShell and cmd too.

No line is refused for its syntax: a shell runs what comes before a mistake, so whatever is open at the end is closed.
"""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.record import Record

MAX_STEPS = 1_000_000
"""A character that is read or expanded is one step."""
MAX_DEPTH = 40
_WORD_STEPS = 20

_BLANKS = " \t\r"
_WORD_ENDS = _BLANKS + "\n;&|()<>"
_REDIRECTS = ("<<<", "<<-", "&>>", "<<", ">>", "&>", ">&", "<&", "<>", ">|", "<", ">")
_CLOSER_OF = {"if": "fi", "while": "done", "until": "done", "{": "}"}
_JOINING_WORDS = ("then", "elif", "else", "do", "!", "coproc")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "v": "\v"}
_HEX_DIGITS_OF = {"x": 2, "u": 4, "U": 8}
_CMDLET_VERBS = "get set new remove clear copy move rename invoke start stop add out foreach where select format test"
_WINDOWS_PROGRAMS = "rd del erase ri gci iex iwr irm cmd powershell pwsh icacls robocopy exist foreach % try catch"


class TooComplex(Exception):
    """The line is past `MAX_STEPS` or `MAX_DEPTH`."""


class Budget:
    """Bounds all the work on one line, with the scripts that it hands to other shells."""

    def __init__(self) -> None:
        self._steps = self._depth = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS or self._depth > MAX_DEPTH:
            raise TooComplex

    def __enter__(self) -> None:
        self._depth += 1
        self.spend(_WORD_STEPS)

    def __exit__(self, *error: object) -> None:
        self._depth -= 1


class Part(Record):
    """A piece of a word: plain text, a variable, or commands whose output stands in its place."""

    text: str
    """For a variable or a substitution, its source."""
    quoted: bool = False
    variable: str = ""
    inner: Sequence[Part] = ()
    """What follows the name in `${name:-word}`, or the elements of an array."""
    script: Script | None = None


class Redirect(Record, frozen=False):
    operator: str
    target: Word
    """For a here-document, its text."""


class ShellCommand(Record, frozen=False):
    words: list[Word]
    redirects: list[Redirect]
    body: Script = ()
    """The commands of a group, a condition, a loop or a function."""
    subshell: bool = False
    loop_variable: str = ""
    """It takes each of `words` as its value."""


Word = Sequence[Part]
Pipeline = Sequence[ShellCommand]
Script = Sequence[Pipeline]


def parse(text: str, budget: Budget) -> Script:
    budget.spend(len(text))
    return _Parser(text, budget).script()


def source(word: Word) -> str:
    """The word without its quotes, and with nothing expanded."""
    return "".join(part.text for part in word)


def unescape(text: str) -> str:
    """Reads backslashes as `$'...'` and `printf` do."""
    pieces, at = [], 0
    while 0 <= (found := text.find("\\", at)) < len(text) - 1:
        pieces.append(text[at:found])
        mark = text[found + 1]
        is_hex = mark in _HEX_DIGITS_OF
        start = found + 1 + is_hex
        ahead = text[start : start + _HEX_DIGITS_OF.get(mark, 3)]
        digits = ahead[: len(ahead) - len(ahead.lstrip("0123456789abcdefABCDEF" if is_hex else "01234567"))]
        pieces.append(chr(min(int(digits, 16 if is_hex else 8), 0x10FFFF)) if digits else _ESCAPES.get(mark, mark))
        at = start + len(digits) if digits else found + 2
    return "".join(pieces) + text[at:]


def _is_windows_program(name: str) -> bool:
    verb, dash, _ = name.lower().removesuffix(".exe").partition("-")
    return verb in (_CMDLET_VERBS if dash else _WINDOWS_PROGRAMS).split()


class _Parser:
    def __init__(self, text: str, budget: Budget) -> None:
        self._text, self._at, self._budget = text, 0, budget
        self._documents: list[Redirect] = []
        """The here-documents that start after this line."""
        self._windows = False
        """In such a command a backslash parts folders, and braces hold commands."""

    def script(self, *closers: str) -> Script:
        """Reads up to and including one of `closers`."""
        pipelines: list[list[ShellCommand]] = []
        piped, windows = False, self._windows
        with self._budget:
            while self._skip_blanks() and not any(map(self._take_closer, closers)):
                if self._take("\n"):
                    self._read_documents()
                elif self._take("||"):
                    piped = False
                elif self._take("|&", "|"):
                    piped = bool(pipelines)
                elif not self._sees("&>") and self._take(";", "&", ")"):
                    piped = False
                elif not self._take_keyword(*_JOINING_WORDS):
                    if not piped:
                        pipelines.append([])
                    pipelines[-1].append(self._command(closers))
                    piped = False
        self._windows = windows
        return pipelines

    def _command(self, closers: Sequence[str]) -> ShellCommand:
        self._windows = False
        command = self._compound() or ShellCommand([], [])
        while self._skip_blanks():
            brace = "}" if self._windows and "}" in closers else ""
            ends = f"\n;&|){brace}"
            if redirect := self._redirect():
                command.redirects.append(redirect)
            elif self._sees(*ends) or (command.body and self._keyword("{", *closers, *_JOINING_WORDS)):
                break
            elif len(command.words) == 1 and self._take("()", "( )"):
                return ShellCommand([], [])  # The body of a function follows, and is judged as if it ran.
            else:
                command.words.append(self._word(_WORD_ENDS + brace))
                if len(command.words) == 1:
                    self._windows = _is_windows_program(source(command.words[0]))
                    if source(command.words[0]) in ("time", "else") and self._skip_blanks() and self._sees("(", "{ "):
                        return self._command(closers)
        return command

    def _compound(self) -> ShellCommand | None:
        if self._sees("(("):
            return ShellCommand([[Part(":")], self._arithmetic()], [])
        if self._take("("):
            return ShellCommand([], [], self.script(")"), subshell=True)
        keyword = self._take_keyword(*_CLOSER_OF, "for", "select", "case", "function", "[[")
        if keyword in _CLOSER_OF:
            return ShellCommand([], [], self.script(_CLOSER_OF[keyword]))
        if keyword == "[[":
            return ShellCommand([[Part("[[")], *self._words_until("]]", "\n;")], [])
        if keyword == "case":
            return self._case()
        if keyword == "function":
            self._skip_blanks()
            self._word()
            return ShellCommand([], [], [[self._function_body()]])
        if keyword:
            self._skip_blanks()
            name, *values = [self._arithmetic()] if self._sees("((") else self._words_until("do", "\n;") or [[]]
            return ShellCommand(values[1:], [], self.script("done"), loop_variable=source(name) or "_")
        return None

    def _function_body(self) -> ShellCommand:
        while self._skip_blanks() and self._take("()", "\n"):
            pass
        with self._budget:
            return self._compound() or ShellCommand([], [])

    def _case(self) -> ShellCommand:
        body: list[Pipeline] = [[ShellCommand([[Part(":")], *self._words_until("in", ";")], [])]]
        while self._skip_blanks() and not self._take_keyword("esac"):
            if not self._take("\n", ";", "&"):
                self._words_until("", ")")
                body += self.script(";;", ";&", "esac")
                if self._text.endswith("esac", 0, self._at):
                    break
        return ShellCommand([], [], body)

    def _words_until(self, keyword: str, ends: str) -> list[Word]:
        """For the places where `<`, `|` and `(` are no operators."""
        words = []
        while self._skip_blanks() and not self._take(*ends) and not (keyword and self._take_keyword(keyword)):
            if not self._take(*_WORD_ENDS):
                words.append(self._word())
        return words

    def _arithmetic(self) -> Word:
        self._take("((")
        word = self._parts(")", quoted=True)
        while self._take(")") and not self._take(")"):
            word += self._parts(")\n;", quoted=True)
        self._take(")")
        return word

    def _redirect(self) -> Redirect | None:
        start = self._at
        if self._text[start].isdigit():
            self._at += 1
        operator = "" if self._sees("<(", ">(") else self._take(*_REDIRECTS)
        if not operator:
            self._at = start
            return None
        self._skip_blanks()
        redirect = Redirect(operator, self._word())
        if operator in ("<<", "<<-"):
            self._documents.append(redirect)
        return redirect

    def _read_documents(self) -> None:
        documents, self._documents = self._documents, []
        for document in documents:
            lines, mark = [], source(document.target)
            while self._at < len(self._text):
                line = self._until("\n")
                if (line.lstrip("\t") if document.operator == "<<-" else line).rstrip("\r") == mark:
                    break
                lines.append(line)
            text = "\n".join(lines)
            if any(part.quoted for part in document.target):
                document.target = [Part(text, True)]
            else:
                self._budget.spend(len(text))
                document.target = _Parser(text, self._budget)._parts("", quoted=True)

    def _word(self, ends: str = _WORD_ENDS) -> Word:
        start = self._at
        if opener := self._take("<(", ">(", "(", "@(") or (self._windows and self._take("{")):
            script = self.script("}" if opener == "{" else ")")
            return [Part(self._text[start : self._at], script=script)]
        parts = self._parts(ends)
        if self._text.endswith("=", start, self._at) and self._take("("):
            elements = [part for word in self._words_until("", ")") for part in (*word, Part(" "))]
            parts += elements[:-1]
        elif self._text.endswith(("!", "*", "?", "+"), start, self._at) and self._take("("):
            parts.append(Part(f"*({self._until(')')})"))
        return parts

    def _parts(self, ends: str, quoted: bool = False) -> list[Part]:
        parts: list[Part] = []
        text, start = self._text, self._at
        special = ends + ("\\$`" if quoted else "\\$`'\"")
        self._budget.spend(_WORD_STEPS)
        while self._at < len(text) and text[self._at] not in ends:
            self._budget.spend(_WORD_STEPS // 4)
            if text[self._at] not in special:
                end = self._at
                while end < len(text) and text[end] not in special:
                    end += 1
                parts.append(Part(text[self._at : end], quoted))
                self._at = end
            elif self._take("'"):
                parts.append(Part(self._until("'"), True))
            elif self._take('"'):
                parts += self._parts('"', quoted=True) or [Part("", True)]
                self._take('"')
            elif self._take("\\"):
                parts.append(self._escaped(quoted, text[start : start + 5]))
            else:
                parts.append(self._expansion(quoted))
        return parts

    def _escaped(self, quoted: bool, word_start: str) -> Part:
        following = self._text[self._at : self._at + 1]
        is_path = word_start[1:3] == ":\\" or word_start.startswith((".\\", "..\\", "~\\", "$env:"))
        if quoted and (following not in '$`"\\\n' or (self._windows and is_path)):
            return Part("\\", True)
        if not quoted and (self._windows or is_path) and following != "\n":
            return Part("\\", True)
        self._at += len(following)
        return Part("") if following == "\n" else Part(following, True)

    def _expansion(self, quoted: bool) -> Part:
        start = self._at
        name, script = "", None
        inner: Word = ()
        with self._budget:
            if self._take("`"):
                script = parse(self._until_unescaped("`").replace("\\`", "`"), self._budget)
            elif self._sees("$(("):
                self._take("$")
                inner = self._arithmetic()
            elif self._take("$("):
                script = self.script(")")
            elif self._take("${"):
                name, inner = self._name(), self._parts("}")
                self._take("}")
            elif not quoted and self._take("$'"):
                return Part(unescape(self._until_unescaped("'")), True)
            elif not quoted and self._sees('$"'):
                self._take("$")
                return Part("")
            else:
                self._take("$env:", "$Env:", "$ENV:", "$")
                name = self._name()
                self._take(".FullName", ".Path")
        return Part(self._text[start : self._at], quoted, name, inner, script)

    def _name(self) -> str:
        if special := self._take(*"@*#?$!0123456789"):
            return special
        start = self._at
        while (char := self._text[self._at : self._at + 1]).isalnum() or char == "_":
            self._at += 1
        return self._text[start : self._at]

    def _until(self, end: str) -> str:
        start, found = self._at, self._text.find(end, self._at)
        self._at = len(self._text) if found < 0 else found + 1
        return self._text[start:] if found < 0 else self._text[start:found]

    def _until_unescaped(self, end: str) -> str:
        start = self._at
        while self._at < len(self._text) and self._text[self._at] != end:
            self._at += 2 if self._text[self._at] == "\\" else 1
        found = self._text[start : self._at]
        self._take(end)
        return found

    def _skip_blanks(self) -> bool:
        """Also skips a comment. False at the end of the text."""
        self._budget.spend(_WORD_STEPS // 4)
        while self._take(*_BLANKS, "\\\n", "\\\r\n"):
            pass
        if self._sees("#"):
            found = self._text.find("\n", self._at)
            self._at = len(self._text) if found < 0 else found
        return self._at < len(self._text)

    def _sees(self, *marks: str) -> bool:
        return self._text.startswith(marks, self._at)

    def _take(self, *marks: str) -> str:
        if not self._text.startswith(marks, self._at):
            return ""
        mark = next(mark for mark in marks if self._text.startswith(mark, self._at))
        self._at += len(mark)
        return mark

    def _keyword(self, *words: str) -> str:
        for word in words:
            end = self._at + len(word)
            if self._text.startswith(word, self._at) and self._text[end : end + 1] in _WORD_ENDS:
                return word
        return ""

    def _take_keyword(self, *words: str) -> str:
        word = self._keyword(*words)
        self._at += len(word)
        return word

    def _take_closer(self, closer: str) -> str:
        return self._take_keyword(closer) if closer.isalpha() else self._take(closer)
