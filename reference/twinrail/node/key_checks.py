"""What `doctor` says of keys."""

from __future__ import annotations

from twinrail.node.site import Site
from twinrail.protocol.problem import Problem


def problems(site: Site) -> list[Problem]:
    return []
