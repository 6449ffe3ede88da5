"""The verbs with which agents work together."""

from __future__ import annotations

from twinrail.node.site import Verbs


class AgentVerbs(Verbs):
    pass
