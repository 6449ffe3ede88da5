"""The verbs that keep a machine running unattended."""

from __future__ import annotations

from twinrail.node.site import Verbs


class OperationVerbs(Verbs):
    pass
