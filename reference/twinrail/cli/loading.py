"""A short way from the name of one of twinrail's modules to its compiled code.

A command loads some eighty of them, and the general import system spends longer finding each than running it. This
reads the same cache file after the same checks. Whatever is not the plain case is left to the general system.
"""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec, SourceFileLoader
    from importlib.util import MAGIC_NUMBER
    from types import CodeType, ModuleType
else:
    # `importlib` hands these on, and loading it would use up a fifth of the gain.
    try:
        from _frozen_importlib import ModuleSpec
        from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader
    except ImportError:
        from importlib.machinery import ModuleSpec, SourceFileLoader
        from importlib.util import MAGIC_NUMBER

_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_MAX_CACHE_BYTES = 120_000
_CACHE_SUFFIX = f".{sys.implementation.cache_tag}.pyc"


class _Loader(SourceFileLoader):
    code: CodeType

    def exec_module(self, module: ModuleType) -> None:
        exec(self.code, module.__dict__)


class Finder:
    @staticmethod
    def find_spec(name: str, path: list[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not (path and name.startswith("twinrail.")):
            return None
        stem = name.rpartition(".")[2]
        if spec := _spec(name, path[0], stem):
            return spec
        if spec := _spec(name, folder := path[0] + os.sep + stem, "__init__"):
            spec.submodule_search_locations = [folder]
        return spec


def _spec(name: str, folder: str, stem: str) -> ModuleSpec | None:
    source, cache = f"{folder}{os.sep}{stem}.py", f"{folder}{os.sep}__pycache__{os.sep}{stem}{_CACHE_SUFFIX}"
    code = _compiled(source, cache)
    if code is None:
        return None
    loader = _Loader(name, source)
    loader.code = code
    spec = ModuleSpec(name, loader, origin=source)
    spec.has_location, spec.cached = True, cache
    return spec


def _compiled(source: str, cache: str) -> CodeType | None:
    """None unless this Python made the cache from the source as it now is, and where it now is."""
    try:
        status, descriptor = os.stat(source), os.open(cache, _READ)
        try:
            data = os.read(descriptor, _MAX_CACHE_BYTES)
        finally:
            os.close(descriptor)
        made_from = (status.st_size << 64 | (int(status.st_mtime) & 0xFFFFFFFF) << 32).to_bytes(12, "little")
        if data[:16] != MAGIC_NUMBER + made_from:
            return None
        code: CodeType = marshal.loads(data[16:])
        return code if code.co_filename == source else None
    except (OSError, EOFError, ValueError, TypeError, OverflowError, AttributeError):
        return None


def install() -> None:
    if not (sys.flags.optimize or sys.pycache_prefix):
        sys.meta_path.insert(0, Finder)  # type: ignore[arg-type]
