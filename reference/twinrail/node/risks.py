"""Running the tripwire with the fleet's own terms."""

from __future__ import annotations

from twinrail.fleet.json_file import MAX_FILE_BYTES
from twinrail.protocol.content import wording
from twinrail.protocol.errors import BadInput
from twinrail.protocol.secrets import redact
from twinrail.protocol.text import one_line
from twinrail.protocol.tripwire import scan
from twinrail.system.encodings import decode
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site
    from twinrail.protocol.decision import DecisionState


def risks_in(site: Site, fleet: Fleet, *parts: object) -> list[str]:
    """Each as `track: wording`."""
    hits = scan(wording(*parts), _terms(site, fleet))
    return [f"{hit.track}: {one_line(redact(hit.wording)[0], 60)}" for hit in hits]


def overlooked_risks(site: Site, fleet: Fleet, state: DecisionState) -> list[str]:
    """What the tripwire finds in a decision that is labelled below tier 2."""
    if state.tier >= 2:
        return []
    return risks_in(site, fleet, *(part for each in state.positions.values() for part in (each.text, each.details)))


def _terms(site: Site, fleet: Fleet) -> list[str]:
    texts = [fleet.terms]
    for path in site.settings.term_files:
        try:
            texts.append(decode(site.files.read(path, 0, MAX_FILE_BYTES)))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise BadInput(
                f"cannot read the tripwire terms in {path} ({describe(error)}); fix its permissions"
            ) from None
    lines = (f" {line}".replace("\t", " ").partition(" #")[0].strip() for text in texts for line in text.split("\n"))
    return [line for line in lines if line]
