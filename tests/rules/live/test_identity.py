"""A saved state knows its rules by a text, which must not change with the way that they are compiled."""

import pytest

from holdtrue.rules.language.loading import load
from holdtrue.rules.live.identity import meaning
from tests.support import one_rule, rules_file

DECLARED = 'import numpy as np; s = source("s", time="t", tz="Europe/Berlin"); w = s.window("1h")'


@pytest.mark.parametrize(
    ("test", "in_format_1", "called"),
    [
        ("r.a < r.b < r.c", "r.a < r.b and r.b < r.c", ""),
        ("r.t.hour < 3", "local(r.t).hour < 3", ""),
        ("r.s.strip()", None, ""),
        ("r.s != ''", None, ""),
        ("not math.isnan(r.a)", None, ""),
        ("math.isfinite(r.a)", None, ""),
        ("np.isnan(r.a)", None, "; np.isnan = unknown code"),
        ("sum((r.a, r.b)) > 0", None, "; sum = python"),
        ("divmod(r.a, 2)[0] > 0", None, "; divmod = python"),
        ("(r.a, r.b) <= (r.c, r.d)", None, ""),
    ],
)
def test_it_is_what_a_state_of_format_1_has(test, in_format_1, called):
    with rules_file(one_rule(f"all({test} for r in w)", DECLARED)) as path:
        assert meaning(load(path).formulas[0]) == f"all({in_format_1 or test} for r in w); w = s(length=1h){called}"
