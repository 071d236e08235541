"""Does this still hold, and if not, why?

The names in `__all__` are the public library. Each other checker has its own, as in `from holdtrue import reach`.
Every other module below this package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holdtrue._testing import assert_holds
    from holdtrue.core._errors import HoldtrueError
    from holdtrue.core._finding import Finding
    from holdtrue.core._result import Result
    from holdtrue.rules._api import Monitor, check
    from holdtrue.rules._language.declarations import rule, source
    from holdtrue.rules._language.functions import before, days, distance_km, hours, implies, inside, minutes, seconds

__all__ = [
    "Finding",
    "HoldtrueError",
    "Monitor",
    "Result",
    "assert_holds",
    "before",
    "check",
    "days",
    "distance_km",
    "hours",
    "implies",
    "inside",
    "minutes",
    "rule",
    "seconds",
    "source",
]

# Each is imported on first use, so that `holdtrue --help` does not wait for NumPy.
_HOMES = {
    "_testing": ("assert_holds",),
    "core._errors": ("HoldtrueError",),
    "core._finding": ("Finding",),
    "core._result": ("Result",),
    "rules._api": ("Monitor", "check"),
    "rules._language.declarations": ("rule", "source"),
    "rules._language.functions": ("before", "days", "distance_km", "hours", "implies", "inside", "minutes", "seconds"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"{__name__}.{home}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
