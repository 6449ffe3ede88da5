import sys

import pytest

from support.reader import Reader
from support.syncthing import mesh


@pytest.fixture
def reader(shell):
    if sys.platform == "win32":
        pytest.skip("the stand-ins are shell scripts")
    return Reader(shell)


@pytest.fixture(scope="module")
def syncthing():
    with mesh("HUB") as (instance,):
        yield instance
