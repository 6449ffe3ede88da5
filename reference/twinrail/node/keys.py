"""The verbs for keys and signatures."""

from __future__ import annotations

from twinrail.node.site import Verbs


class KeyVerbs(Verbs):
    pass
