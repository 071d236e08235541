"""Pairs the entries and exits of Daikon's traces into calls."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from holdtrue.contracts.language.expressions import is_field
from holdtrue.contracts.traces.columns import Column, objects, stacked
from holdtrue.contracts.traces.daikon.declarations import ProgramPoint
from holdtrue.contracts.traces.trace import Calls, Routine, Samples, Trace

_NO_PACKAGE = "main"


@dataclass(frozen=True, slots=True)
class Batch:
    """Samples of one program point."""

    point: ProgramPoint
    positions: Column  # among all records
    nonces: Column  # 0 if the samples have none
    columns: dict[str, Column]


def trace_of(batches: list[Batch], warnings: list[str]) -> Trace:
    trace = Trace(warnings=warnings, has_failed=bool(warnings))
    by_function: dict[str, list[Batch]] = defaultdict(list)
    for batch in batches:
        by_function[batch.point.function].append(batch)
    for own in by_function.values():
        routine = _routine([batch.point for batch in own])
        while routine.point().key in trace.routines:  # an overload
            routine.name += "_"
        routine.calls = _calls(routine, own)
        trace.routines[routine.point().key] = routine
        trace.constants.setdefault(routine.module, {})
        if routine.is_method:
            trace.lineages[routine.point().owner_key] = [routine.point().owner_key]
    return trace


def _routine(points: list[ProgramPoint]) -> Routine:
    """From a name such as `pkg.Stack.push(int)`, or in C `..main()` and `file.c.helper()`."""
    qualified = re.sub(r"^.*\.c\.", "", points[0].function.partition("(")[0].replace("<init>", "__init__"))
    *scopes, name = [re.sub(r"\W", "_", part) for part in re.split(r"\.|::", qualified) if part] or ["_"]
    declared = {variable.declared for point in points for variable in point.variables}
    is_method = bool(scopes) and any(
        variable == b"this" or variable.startswith((b"this.", b"this->")) for variable in declared
    )
    if is_method and name == scopes[-1].rpartition("_")[2]:
        name = "__init__"
    comparable = [group for point in {point.name: point for point in points}.values() for group in point.comparable()]
    module = ".".join(scopes[:-1]) or _NO_PACKAGE
    return Routine(module, ".".join([*scopes[-1:], name]), None, is_method, comparable=comparable)


def _calls(routine: Routine, batches: list[Batch]) -> Calls | None:
    entries, exits = [b for b in batches if not b.point.is_exit], [b for b in batches if b.point.is_exit]
    before, after = (stacked([(len(b.nonces), b.columns) for b in side]) for side in (entries, exits))
    entry_count = sum(len(batch.nonces) for batch in entries)
    if any(batch.point.is_entry for batch in entries):
        nonces = np.concatenate([batch.nonces for batch in (*entries, *exits)])
        positions = np.concatenate([batch.positions for batch in (*entries, *exits)])
        starts, ends = paired(nonces, positions, entry_count)
    else:  # a plain program point, whose facts come out as preconditions
        starts, ends, after = np.arange(entry_count), np.arange(0), {}
    if not (size := len(starts)):
        return None
    columns = {f"old({name})" if is_field(name) else name: column[starts] for name, column in before.items()}
    columns |= {name: column[ends] for name, column in after.items() if is_field(name) or name == "result"}
    return Calls(
        Samples(columns, np.ones(size, np.int64)),
        origins=objects([""]).repeat(size),
        raised=objects([None]).repeat(size),
        classes=objects([routine.point().owner_key]).repeat(size),
        alone=np.full(size, any(batch.point.has_object_parent for batch in batches)),
        overlapped=np.zeros(size, bool),
        unfinished=np.zeros(size, bool),
    )


def paired(nonces: Column, positions: Column, entry_count: int) -> tuple[Column, Column]:
    """The places of matching entries and exits, each among its own kind. The entries come first in the columns.

    An exit ends the latest open entry with its nonce, which is the event before it at the same depth. An entry
    without an exit is dropped, as Daikon does.
    """
    events = np.lexsort((positions, nonces))
    is_exit = events >= entry_count
    depths = np.cumsum(np.where(is_exit, -1, 1)) + is_exit
    order = np.lexsort((depths, nonces[events]))
    first, second = events[order][:-1], events[order][1:]
    is_pair = (
        (first < entry_count)
        & (second >= entry_count)
        & (nonces[first] == nonces[second])
        & (np.diff(depths[order]) == 0)
    )
    return first[is_pair], second[is_pair] - entry_count
