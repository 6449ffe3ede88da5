"""Running the tripwire with the fleet's own terms and exemptions."""

from __future__ import annotations

from twinrail.fleet.fleet import Fleet
from twinrail.fleet.settings import Settings
from twinrail.fleet.shared_files import TERMS
from twinrail.protocol.content import redact, wording
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line
from twinrail.protocol.tripwire.scan import Hit, scan
from twinrail.protocol.tripwire.terms import Terms, parse_terms
from twinrail.system.files import decode, describe
from twinrail.system.json_input import MAX_FILE_BYTES

_MAX_LINES_NAMED = 5


def risks_in(fleet: Fleet, settings: Settings, *parts: object) -> list[str]:
    """Each as `track: reason`. Pass redacted `parts`: a secret that a quote cuts short can no longer be found."""
    terms = _terms(fleet, settings)
    return [_entry(hit) for hit in scan(wording(*parts), terms.watched, terms.exempt)]


def overlooked_risks(fleet: Fleet, settings: Settings, state: DecisionState) -> list[str]:
    """What the tripwire finds in an uncommitted decision that is labelled below tier 2."""
    if state.tier >= 2 or state.commits:
        return []
    return risks_in(fleet, settings, *(part for each in state.positions.values() for part in (each.text, each.details)))


def _entry(hit: Hit) -> str:
    # A fleet's own term explains itself.
    return f"{hit.track}: {redact(hit.wording if hit.track == 'fleet' else hit.reason)[0]}"


def _terms(fleet: Fleet, settings: Settings) -> Terms:
    watched: list[str] = []
    exempt: list[str] = []
    for path, text in _term_files(fleet, settings).items():
        terms = parse_terms(text)
        watched += terms.watched
        exempt += terms.exempt
        for line in terms.unclear[:_MAX_LINES_NAMED]:
            fleet.warn(f"line {line.number} of {path} is unclear ({one_line(line.text, 60)}): {line.problem}")
        if len(terms.unclear) > _MAX_LINES_NAMED:
            fleet.warn(f"{len(terms.unclear) - _MAX_LINES_NAMED} more lines of {path} are unclear")
    return Terms(watched, exempt)


def _term_files(fleet: Fleet, settings: Settings) -> dict[str, str]:
    texts = {fleet.shared.where(TERMS): fleet.terms}
    for path in settings.term_files:
        try:
            texts[path] = decode(fleet.state.files.read(path, 0, MAX_FILE_BYTES))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise BadInput(
                f"cannot read the tripwire terms in {path} ({describe(error)}); fix its permissions"
            ) from None
    return texts
