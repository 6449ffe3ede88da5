"""Running the tripwire with the fleet's own terms and exemptions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.settings import Settings
from twinrail.fleet.shared_files import TERMS
from twinrail.protocol.content import redact, wording
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import Problem
from twinrail.protocol.text import one_line, printable
from twinrail.protocol.tripwire.scan import Hit, scan
from twinrail.protocol.tripwire.terms import Terms, parse_terms
from twinrail.system.edited_files import EditedFile

_MAX_LINES_NAMED = 5


def risks_in(fleet: FleetView, settings: Settings, *parts: object) -> list[str]:
    """Each as `track: reason`. Pass redacted `parts`: a secret that a quote cuts short can no longer be found."""
    files, text = fleet.shared.terms(settings.term_files), wording(*parts)
    terms = terms_in(files, fleet.warn)
    risks = [_entry(hit) for hit in scan(text, terms.watched, terms.exempt)]
    # Terms that are put aside raise nothing, and are spoken of only when they alone would have.
    for backup in (each for file in files for each in file.backups if not risks):
        for hit in scan(text, parse_terms(backup.text).watched, terms.exempt)[:1]:
            problem = backup.problem(f'its term "{one_line(redact(hit.wording)[0], 60)}" does not call the human')
            fleet.warn(f"{problem.what}; {problem.fix}")
    if not risks and (others := [x for x in fleet.copies_unlike_ours(TERMS) if TERMS in fleet.presence[x].checksums]):
        step = f"put the fleet's file at {printable(fleet.shared.where(TERMS))}"
        fleet.warn(f"this was not checked against the {TERMS} of {', '.join(others)}, which differs from ours; {step}")
    return risks


def overlooked_risks(fleet: FleetView, settings: Settings, state: DecisionState) -> list[str]:
    """What the tripwire finds in an uncommitted decision that is labelled below tier 2."""
    if state.tier >= 2 or state.commits:
        return []
    return risks_in(fleet, settings, *(part for each in state.positions.values() for part in (each.text, each.details)))


def term_problems(fleet: FleetView, settings: Settings) -> Iterator[Problem]:
    for file in fleet.shared.terms(settings.term_files):
        yield from file.problems
        yield from (backup.problem("its terms do not count") for backup in file.backups)
        yield from _unclear_lines(file.path, parse_terms(file.text))


def _entry(hit: Hit) -> str:
    # A fleet's own term explains itself.
    return f"{hit.track}: {redact(hit.wording if hit.track == 'fleet' else hit.reason)[0]}"


def terms_in(files: Sequence[EditedFile], warn: Callable[[str], None]) -> Terms:
    """A term counts wherever it was found. An exemption counts only from the file itself, as it is now."""
    watched: list[str] = []
    exempt: list[str] = []
    for file in files:
        terms = parse_terms(file.checked(warn).text)
        watched += terms.watched
        watched += (term for text in file.doubtful.values() for term in parse_terms(text).watched)
        exempt += terms.exempt if file.current else ()
        for problem in _unclear_lines(file.path, terms):
            warn(f"{problem.what}; {problem.fix}")
    return Terms(list(dict.fromkeys(watched)), exempt)


def _unclear_lines(path: str, terms: Terms) -> Iterator[Problem]:
    for line in terms.unclear[:_MAX_LINES_NAMED]:
        why, _, fix = line.problem.rpartition("; ")
        what = f"line {line.number} of {printable(path)} is unclear ({one_line(line.text, 60)}): {why}"
        yield Problem("settings", what, fix)
    if (more := len(terms.unclear) - _MAX_LINES_NAMED) > 0:
        yield Problem(
            "settings", f"{more} more lines of {printable(path)} are unclear", "mend the first ones to see them"
        )
