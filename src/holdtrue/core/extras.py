"""Libraries that a plain install leaves out."""

from __future__ import annotations

import importlib
from types import ModuleType

from holdtrue.core.errors import UsageError


def imported(module: str, *, extra: str, needed_by: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        hint = f'in a clone of holdtrue, run: pip install ".[{extra}]"'
        raise UsageError(f"{needed_by} needs {error.name or module}, which is not installed", hint=hint) from error
