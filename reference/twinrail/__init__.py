"""Messages, tasks and verified decisions for coding agents on several machines.

The names in `__all__` are the whole public library; docs/LIBRARY.md describes them. Every submodule is internal,
except `twinrail.testing`.
"""

__version__ = "0.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.public import *  # noqa: F403
else:
    # Loaded on first use, so that a command starts with only the modules that it needs.
    def _public():
        import twinrail.public

        return twinrail.public

    def __getattr__(name):
        if name == "__all__" or (not name.startswith("_") and name in _public().__all__):
            return getattr(_public(), name)
        raise AttributeError(f"module 'twinrail' has no attribute {name!r}")

    def __dir__():
        return [*_public().__all__, "__version__"]
