"""Pairs the entries and exits of Daikon's traces into calls."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from holdtrue.contracts._language.expressions import is_field
from holdtrue.contracts._traces.columns import Column, objects, stacked
from holdtrue.contracts._traces.daikon_declarations import ProgramPoint
from holdtrue.contracts._traces.trace import Calls, Routine, Samples, Trace

_NO_PACKAGE = "main"


@dataclass(frozen=True, slots=True)
class Batch:
    """Samples of one program point."""

    point: ProgramPoint
    positions: Column  # among all records
    nonces: list[bytes]
    columns: dict[str, Column]


def trace_of(batches: list[Batch], warnings: list[str]) -> Trace:
    trace = Trace(warnings=warnings)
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
    if any(batch.point.is_entry for batch in entries):
        starts, ends = _paired(entries, exits)
    else:  # a plain program point, whose facts come out as preconditions
        starts, ends, after = np.arange(sum(len(batch.nonces) for batch in entries)), np.arange(0), {}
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
    )


def _paired(entries: list[Batch], exits: list[Batch]) -> tuple[Column, Column]:
    """An exit ends the latest open entry with its nonce. An entry without an exit is dropped, as Daikon does."""
    nonces = [nonce for batch in (*entries, *exits) for nonce in batch.nonces]
    entry_count = sum(len(batch.nonces) for batch in entries)
    waiting: dict[bytes, list[int]] = defaultdict(list)
    starts, ends = [], []
    for event in np.concatenate([batch.positions for batch in (*entries, *exits)]).argsort(kind="stable").tolist():
        if event < entry_count:
            waiting[nonces[event]].append(event)
        elif stack := waiting.get(nonces[event]):
            starts.append(stack.pop())
            ends.append(event - entry_count)
    return np.array(starts, np.int64), np.array(ends, np.int64)
