"""Which bad states of a state machine can be reached right now, by which path, and what to switch off.

The names in `__all__` are public. Every module below this package is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holdtrue.reach._api import Monitor, check

__all__ = ["Monitor", "check"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imported on first use: the command line reads `_options`, and its help must not wait for NumPy."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from holdtrue.reach import _api

        return getattr(_api, name)

    def __dir__() -> list[str]:
        return __all__
