"""A term over whole columns, in machine code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from holdtrue.core import Kernel, kernel_from
from holdtrue.rules.kernels import routines
from holdtrue.rules.kernels.native_terms import Lowered, Shape, array_type, lower, part_of, shape_of
from holdtrue.rules.language.terms import Term
from holdtrue.tables import WHOLE, Column, dtype_of


def compiled_column(term: Term, inputs: Sequence[Column], size: int) -> Column | None:
    """None if machine code cannot work it out exactly."""
    program = _program(term, tuple(map(shape_of, inputs)))
    if program is None:
        return None
    kernel, lowered = program
    cells, status = np.empty(size, dtype_of(lowered.result.kind)), np.empty(size, np.uint8)
    arrays = (part_of(inputs[index], part) for _, index, part in lowered.arrays)
    if kernel.run(size, cells, status, *arrays, *(value for _, value in lowered.constants), compiled=True):
        return None
    return Column(lowered.result.kind, cells, status if status.any() else None)


@lru_cache(maxsize=4096)
def _program(term: Term, shapes: tuple[Shape, ...]) -> tuple[Kernel, Lowered] | None:
    lowered = lower(term, shapes, as_condition=False)
    if lowered is None:
        return None
    result = lowered.result
    parameters = [f"size: int, out: {array_type(result.kind)}, out_status: Bytes"]
    parameters += [f"{part}{index}: {type_name}" for type_name, index, part in lowered.arrays]
    parameters += [f"k{index}: {type_name}" for index, (type_name, _) in enumerate(lowered.constants)]
    body = [
        *(f"at{index} = row" for index in range(len(shapes))),
        *lowered.lines,
        f"out[row] = 0 if {result.status} else {result.code}",
        f"out_status[row] = {result.status} if {result.status} else {WHOLE} if {result.whole} else 0",
    ]
    lines = [
        f"def column({', '.join(parameters)}) -> int:",
        "    inexact = False",
        "    for row in range(size):",
        *(f"        {line}" for line in body),
        "    return inexact",
    ]
    return kernel_from("\n".join(lines), routines), lowered
