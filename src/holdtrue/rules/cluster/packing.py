"""Rules as bytes, for workers that do not have the rules file.

The file is run once, by the driver, so all workers get the same constants. Its functions travel as code.
"""

from __future__ import annotations

import io
import pickle
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from holdtrue.core import Location, SourceError, describe_exception
from holdtrue.rules.language.loading import RuleSet

_Cached = type(lru_cache(len))


def packed(rules: RuleSet) -> bytes:
    folders = {Path(formula.location.file).absolute().parent for formula in rules.formulas}
    neighbours = [module for name, module in list(sys.modules.items()) if _is_in(folders, name, module)]
    stream = io.BytesIO()
    try:
        for module in neighbours:
            cloudpickle.register_pickle_by_value(module)
        _Packer(stream).dump(rules)
    except Exception as error:
        hint = "a function that stays in Python takes its globals along: let it open files and connections itself"
        message = f"the rules cannot be sent to the workers: {describe_exception(error)}"
        raise SourceError(message, Location(rules.formulas[0].location.file), hint) from error
    finally:
        for module in neighbours:
            cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


def unpacked(rules: bytes) -> RuleSet:
    """The same objects again for a thread's next slice: the engine's caches find equal terms far more slowly."""
    return _unpacked(rules, threading.get_ident())


@lru_cache(maxsize=32)
def _unpacked(rules: bytes, _thread: int) -> RuleSet:
    # Each thread has a copy, for the user's functions need not be thread-safe.
    try:
        found: RuleSet = pickle.loads(rules)
    except ImportError as error:
        hint = "install it on the workers too"
        raise SourceError(f"the rules use {error.name or error}, which a worker does not have", None, hint) from None
    return found


def _is_in(folders: set[Path], name: str, module: object) -> bool:
    """Whether it is a package that was imported from beside a rules file."""
    places = getattr(module, "__dict__", {}).get("__path__") or ()  # it need not have an __init__.py
    return name != "holdtrue" and "." not in name and any(folder / name in map(Path, places) for folder in folders)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Cached) and not _is_installed(value):
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _is_installed(function: Any) -> bool:
    by_value = function.__module__.partition(".")[0] in cloudpickle.list_registry_pickle_by_value()
    return not by_value and getattr(sys.modules.get(function.__module__), function.__qualname__, None) is function


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
