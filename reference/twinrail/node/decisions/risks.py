"""Running the tripwire with the fleet's own terms."""

from __future__ import annotations

from twinrail.fleet.fleet import Fleet
from twinrail.fleet.settings import Settings
from twinrail.protocol.content import redact, wording
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line
from twinrail.protocol.tripwire.scan import scan
from twinrail.system.files import decode, describe
from twinrail.system.json_input import MAX_FILE_BYTES


def risks_in(fleet: Fleet, settings: Settings, *parts: object) -> list[str]:
    """Each as `track: wording`."""
    hits = scan(wording(*parts), _terms(fleet, settings))
    return [f"{hit.track}: {one_line(redact(hit.wording)[0], 60)}" for hit in hits]


def overlooked_risks(fleet: Fleet, settings: Settings, state: DecisionState) -> list[str]:
    """What the tripwire finds in an uncommitted decision that is labelled below tier 2."""
    if state.tier >= 2 or state.commits:
        return []
    return risks_in(fleet, settings, *(part for each in state.positions.values() for part in (each.text, each.details)))


def _terms(fleet: Fleet, settings: Settings) -> list[str]:
    texts = [fleet.terms]
    for path in settings.term_files:
        try:
            texts.append(decode(fleet.state.files.read(path, 0, MAX_FILE_BYTES)))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise BadInput(
                f"cannot read the tripwire terms in {path} ({describe(error)}); fix its permissions"
            ) from None
    lines = (f" {line}".replace("\t", " ").partition(" #")[0].strip() for text in texts for line in text.split("\n"))
    return [line for line in lines if line]
