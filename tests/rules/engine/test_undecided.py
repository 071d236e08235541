"""A record that an aggregate leaves undecided does not count as checked."""

import random

import pytest

import holdtrue
from tests.support import at, one_rule, rules_file, tiny_buffers

DECLARED = 's, ref = source("s", time="t"), source("ref")'
OF_KEY = "o.x for o in ref if o.k == r.k"
EARLIER = "o.x for o in s if o.k == r.k and r.t - seconds(4) <= o.t < r.t"
REFERENCE = [{"k": "a", "x": 2}, {"k": "b", "x": 5}, {"k": "c", "x": None}]


def counts(findings):
    (entry,) = findings[-1].evidence["rules"]
    return entry["violations"], entry["checked"], entry["undecided"]


@pytest.mark.parametrize(
    "body",
    [
        f"r.x < max({OF_KEY})",
        f"r.x == next({OF_KEY})",
        f"r.x + 1 > min({EARLIER})",
        f"r.x > 1 or r.x < mean({EARLIER})",
        f"r.x >= min({EARLIER}) and r.x < max({OF_KEY})",
    ],
)
def test_it_is_counted_once(body, form):
    pick = random.Random(1).choice
    records = [{"t": at(n // 2), "k": pick("abcd"), "x": pick([1, 2, 3, 4, None])} for n in range(80)]
    data = {"s": records, "ref": REFERENCE}
    text = "from statistics import mean\n" + one_rule(f"all({body} for r in s)", DECLARED)
    with rules_file(text.replace("@rule", "@rule(missing='violates')")) as path:
        not_passing = len(holdtrue.check(path, data).violations)
    with rules_file(text) as path:
        violations, checked, undecided = expected = counts(holdtrue.check(path, data).findings)
        assert (undecided, checked) == (not_passing - violations, 80 - undecided)
        with tiny_buffers():
            monitor = holdtrue.Monitor(path)
            monitor.push(REFERENCE, source="ref")
            for record in records:
                monitor.push(record, source="s")
            assert counts(monitor.close()) == expected
