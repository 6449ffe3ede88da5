"""A pytest plugin that runs each test with its guard switched off, and passes it only if it then fails."""

import json
import os
import pkgutil

import pytest


def allow(*_, **__):
    return None


def find_nothing(*_, **__):
    """For a guard that is no `check_`, and returns what stands in the way."""
    return {}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    name = json.loads(os.environ["GUARD_OF_TEST"])[item.nodeid]
    guard = pkgutil.resolve_name(name)
    off = allow if ".check_" in name else find_nothing
    # The code is swapped, not the name, since callers have imported the function itself.
    real, guard.__code__ = guard.__code__, off.__code__
    try:
        yield
    except (Exception, pytest.fail.Exception):
        return None
    finally:
        guard.__code__ = real
    pytest.fail(f"this test passes without {name}")
