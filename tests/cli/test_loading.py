"""The short way to compiled code never runs anything but what Python itself would."""

import os
import py_compile
import sys

import pytest

from twinrail.cli.loading import Finder

pytestmark = pytest.mark.skipif(bool(sys.flags.optimize or sys.pycache_prefix), reason="the short way is off")


def compiled(path, text="VALUE = 1\n", mode=py_compile.PycInvalidationMode.TIMESTAMP):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return py_compile.compile(str(path), invalidation_mode=mode)


def find(folder):
    return Finder.find_spec("twinrail.sample", [str(folder)])


@pytest.mark.parametrize("file", ["sample.py", "sample/__init__.py"])
def test_a_module_comes_out_as_the_general_system_makes_it(tmp_path, file):
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    compiled(tmp_path / file)
    made = []
    for spec in (find(tmp_path), PathFinder.find_spec("twinrail.sample", [str(tmp_path)])):
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        made.append({name: value for name, value in vars(module).items() if name not in ("__spec__", "__loader__")})
    assert made[0] == made[1] and made[0]["VALUE"] == 1


@pytest.mark.parametrize("change", ["edited", "touched", "removed", "moved", "cut short", "other Python", "by hash"])
def test_a_cache_that_may_not_fit_is_left_to_the_general_system(tmp_path, change):
    folder = tmp_path / "here"
    source = folder / "sample.py"
    cache = folder / compiled(source)
    assert find(folder)
    times = source.stat().st_atime, source.stat().st_mtime
    if change == "edited":
        source.write_text("VALUE = 22\n")
        os.utime(source, times)
    elif change == "touched":
        os.utime(source, (times[0], times[1] + 2))
    elif change == "removed":
        source.unlink()
    elif change == "moved":
        folder = folder.rename(tmp_path / "there")
    elif change == "cut short":
        cache.write_bytes(cache.read_bytes()[:-9])
    elif change == "other Python":
        cache.write_bytes(b"\0" + cache.read_bytes()[1:])
    else:
        compiled(source, mode=py_compile.PycInvalidationMode.CHECKED_HASH)
    assert find(folder) is None
