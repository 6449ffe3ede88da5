"""Many questions on one look."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from twinrail.node.site import Site


@contextmanager
def snapshot(site: Site) -> Iterator[None]:
    thread = threading.get_ident()
    if thread in site.still:
        yield
        return
    site.look()
    site.still.add(thread)
    try:
        yield
    finally:
        site.still.discard(thread)
