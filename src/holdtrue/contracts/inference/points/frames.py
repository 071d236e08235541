"""Which fields a method leaves alone, and which no method changes. The source and the samples must agree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from holdtrue.contracts.language.contract import Contract, Kind
from holdtrue.contracts.language.expressions import is_field, is_part
from holdtrue.contracts.source.path import Path
from holdtrue.contracts.traces.columns import Rows
from holdtrue.contracts.traces.trace import Calls


def seen_to_change(calls: Calls, rows: Rows) -> set[str]:
    """A field changes with its attributes."""
    rows = rows & ~calls.overlapped & ~calls.unfinished
    changed = (name for name in calls.samples.columns if is_field(name) and (calls.changed(name) & rows).any())
    return {name.rpartition(".")[0] if is_part(name) else name for name in changed}


def changed_on(paths: Iterable[Path], fields: Sequence[str]) -> set[str]:
    def is_kept(path: Path, name: str) -> bool:
        return path.final(name) == name and not any(other.startswith(f"{name}.") for other in path.values)

    return {name for path in paths for name in fields if not is_kept(path, name)}


def frame(kind: Kind, changed: set[str], fields: Sequence[str], samples: int) -> Contract:
    return Contract(kind, "", samples=samples).changing((name for name in fields if name in changed), fields)
