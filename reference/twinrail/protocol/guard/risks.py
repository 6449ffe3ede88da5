"""What a command or an edit would do that needs a human. Nothing is run, and no file is read."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.protocol.guard.call import TWINRAIL, Call, any_like, like, words_of
from twinrail.protocol.guard.databases import database_risks
from twinrail.protocol.guard.file_changes import PERMIT, SWITCHES_OFF, changes_of, file_risks
from twinrail.protocol.guard.guesses import guessed_risk
from twinrail.protocol.guard.network import network_risks
from twinrail.protocol.guard.outputs import NEW_FOLDER
from twinrail.protocol.guard.paths import ANYWHERE, Path, Place, absolute
from twinrail.protocol.guard.rules import HELD, PRACTICE, READERS
from twinrail.protocol.guard.shell import TooComplex
from twinrail.protocol.guard.trace import calls_of
from twinrail.protocol.guard.wrappers import INTERPRETERS, SHELLS, calls_in_code, inline_code
from twinrail.protocol.text import one_line
from twinrail.protocol.tripwire.terms import readings, terms_named, without

__all__ = ["ANYWHERE", "Place", "command_risks", "edit_risks", "written_paths"]

_MAX_QUOTE_CHARS = 80
_IDENTITY = (
    "TWINRAIL_STATE_DIR|TWINRAIL_AGENT|MACHINE_KEY|MACHINE_BUS_DIR|HUMAN_ALERT_CMD|SSH_KEYGEN|CLAUDECODE|CLAUDE_CODE_S*"
    "|CLAUDE_CONFIG_DIR|CODEX_HOME|CODEX_THREAD_ID|CODEX_SANDBOX|GEMINI_CLI*|CURSOR_AGENT|COPILOT_CLI|COPILOT_HOME"
)
"""The variables that say who is acting, and where the guard and its settings are."""
_GUARDED_PROGRAMS = f"{TWINRAIL}|claude|codex|gemini|cursor-agent|copilot"
_OPENERS = ("open", "Path", "writeFileSync", "writeFile", "=")
_MESSAGE_OPTIONS = "-m|--message|--title|--body|--grep|-k"


def command_risks(command: str, place: Place = ANYWHERE) -> list[str]:
    """Why the command has to wait for a human, such as "discards uncommitted work: git reset --hard".

    It is empty if the command is harmless. Each reason is given once, with the first call that has it.
    """
    first: dict[str, Call] = {}
    elsewhere = Place(terms=place.terms, exempt=place.exempt, lacks_terms=place.lacks_terms)
    try:
        calls = calls_of(command)
    except TooComplex:
        return ["is too long or too deeply nested to be checked"]
    for call in calls:
        for risk in filter(None, _risks_of(call, elsewhere if call.remote else place)):
            first.setdefault(risk, call)
    return [f"{risk}: {one_line(_quote(call), _MAX_QUOTE_CHARS)}" for risk, call in first.items()]


def edit_risks(path: str, place: Place = ANYWHERE) -> list[str]:
    """Why an edit tool has to wait for a human before it changes this file."""
    file = Path(path, place)
    if file.is_switch:
        return [f"{SWITCHES_OFF}: {one_line(path)}"]
    return [f"changes a key, or who may log in: {one_line(path)}"] if file.is_outside and file.is_secret else []


def written_paths(command: str, place: Place = ANYWHERE) -> list[str]:
    """The files and folders on this machine that the command plainly changes. A path may be a pattern.

    They are absolute if `place.folder` is known. Past the limits there are none, and `command_risks` holds the command.
    """
    try:
        changes = [change for call in calls_of(command) if not call.remote for change in changes_of(call)]
    except TooComplex:
        return []
    known = (each.path for each in changes if each.kind != PERMIT and "$" not in each.path and "`" not in each.path)
    return list(dict.fromkeys(absolute(path, place) for path in known))


def _quote(call: Call) -> str:
    """Whole words only: half of a secret would not be recognised by whoever redacts the reason."""
    text = str(call)
    return text if len(text) <= _MAX_QUOTE_CHARS else f"{text[: _MAX_QUOTE_CHARS - 4].rpartition(' ')[0]} ..."


def _risks_of(call: Call, place: Place) -> Iterator[str]:
    yield from file_risks(call, place)
    if call.is_rehearsal:
        return
    if not _is_practice(call):
        yield HELD.heading_of(call) or guessed_risk(call)
        yield from database_risks(call, place)
    yield from network_risks(call, place)
    if _poses_as_another(call):
        yield "changes who twinrail takes the agent for"
    if _rewrites_switch(call, place):
        yield SWITCHES_OFF
    if call.name == ":" and any(each.name == ":" for each in call.piped):
        yield "starts processes without end"
    if place.terms or place.lacks_terms:
        yield from _named_terms(call, place)


def _is_practice(call: Call) -> bool:
    """Whatever it destroys is a stand-in, or a repository in a folder that the line has just made."""
    is_new = f"{call.folder}/".startswith(f"{NEW_FOLDER}/") and call.matches("git !~push !-C|--git-dir|--work-tree")
    return is_new or bool(PRACTICE.heading_of(call))


def _poses_as_another(call: Call) -> bool:
    """It starts twinrail or a host under another name, with other settings, or as if no agent were running it."""
    if call.name == "env" and any_like((arg.rpartition("/")[2] for arg in call.args), _GUARDED_PROGRAMS):
        return call.has("-i|--ignore-environment") or any_like(call.values("-u|--unset"), _IDENTITY)
    return like(call.name, _GUARDED_PROGRAMS) and any_like(call.environment, _IDENTITY)


def _rewrites_switch(call: Call, place: Place) -> bool:
    """As a few lines of Python or a database client can."""
    if call.name == "sqlite3":
        writes = any_like((word for arg in call.args for word in words_of(arg)[:1]), "insert|update|delete|replace")
        return writes and any(Path(arg, place).is_switch for arg in call.operands()[:1])
    code = inline_code(call) if like(call.name, INTERPRETERS) else ""
    if not any(mark in code for mark in ("write", "dump(", "'w'", '"w"', ".approve(")):
        return False
    paths = (text for before, literals in calls_in_code(code) if before.endswith(_OPENERS) for text in literals[:1])
    return any(Path(path, place).is_switch for path in paths) or ("import twinrail" in code and ".approve(" in code)


def _named_terms(call: Call, place: Place) -> Iterator[str]:
    """A term counts in what is run, and not in what is only shown, looked for or said."""
    talks = call.matches("git log|show|diff|grep|status|blame|commit|add") or call.name == "twinrail"
    is_script = like(call.name, f"{SHELLS}|eval|sudo|env|xargs|time|timeout")
    words = [path for mark, path in call.redirects if mark != "<"]
    if not (talks or is_script or (like(call.name, READERS) and not call.has("-i" if call.name == "sed" else ""))):
        said = call.values(_MESSAGE_OPTIONS)
        words += [call.program, *(arg for arg in call.args if arg not in said), *call.stdin]
    if place.lacks_terms and set(words) - {"/dev/null"}:
        yield "could name one of the fleet's terms, which cannot be read (see `twinrail doctor`)"
    if place.terms:
        yield from (f"names the fleet's term '{one_line(term, 40)}'" for term in _terms_in(" ".join(words), place))


def _terms_in(line: str, place: Place) -> Iterator[str]:
    """In a command any punctuation parts words, so that `db.prod` also names `db-prod`."""
    text = readings(_bare(line))[0]
    uncovered = without(text, [_bare(phrase) for phrase in place.exempt])
    spellings = {term: _spellings(term) for term in place.terms}
    found = terms_named(text, [each for some in spellings.values() for each in some], loosely=False)
    named = {each.text for each in found if uncovered[each.start : each.end].strip()}
    return (term for term in place.terms if named.intersection(spellings[term]))


def _spellings(term: str) -> list[str]:
    """Of English endings only the plural counts, or `production` would hold every command on `product.py`."""
    bare = _bare(term)
    start = "*" if term.startswith("*") or not bare.isascii() else ""
    ends = ["*"] if term.endswith("*") or not bare.isascii() else ["", "s"]
    return [f"{start}{bare}{end}" for end in ends if bare]


def _bare(text: str) -> str:
    return " ".join(words_of(text))
