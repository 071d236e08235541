"""A dictionary numbers codes as a `dict` would, while its tables grow and are built again."""

import numpy as np
import pytest

from holdtrue.core import Pipeline, Vector
from holdtrue.rules.engine.filling import Dictionary
from holdtrue.rules.kernels.codes import MOMENT, NO_CODE, WHOLE_NUMBER

LOWS = {
    "few": lambda random, done, size: random.integers(-5, 5, size),
    "rising": lambda random, done, size: done + np.arange(size),
    "falling": lambda random, done, size: -7 * (done + np.arange(size)),
    "close": lambda random, done, size: random.integers(0, 60_000, size),
    "scattered": lambda random, done, size: random.integers(-(2**63), 2**63 - 1, size),
    "extreme": lambda random, done, size: random.choice([-(2**63), 2**63 - 1, -(2**62), 2**62, 0], size),
}


@pytest.mark.parametrize("compiled", [False, True], ids=["python", "machine"])
@pytest.mark.parametrize("highs", [[WHOLE_NUMBER], [WHOLE_NUMBER, MOMENT, NO_CODE]], ids=["whole", "mixed"])
@pytest.mark.parametrize("lows", LOWS)
def test_ids_are_in_order_of_first_appearance(lows, highs, compiled):
    dictionary, given, count, ids = Dictionary(), Vector(), Vector(np.int64, 1), Vector(np.int32)
    pipeline = Pipeline([dictionary.numbering(given, count, ids, Vector(np.int64, 1))], compiled=compiled)
    random, known, done = np.random.default_rng(1), {}, 0
    for size in (1, 0, 300, 5000, 40_000 if compiled else 700, 0, 129, 1, 3000):
        if not size:
            dictionary.keep(len(known) // 2)
            known = dict(list(known.items())[: len(known) // 2])
        codes = np.column_stack([LOWS[lows](random, done, size), random.choice(highs, size)])
        given.hold(codes.reshape(-1))
        count.view[0], done = size, done + size
        pipeline.run()
        expected = [
            -1 if high == NO_CODE else known.setdefault((low, high), len(known)) for low, high in codes.tolist()
        ]
        assert ids.array[:size].tolist() == expected
