"""What an engine holds, and what it adds up, does not depend on how long it has run."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest

import holdtrue
from holdtrue.rules.engine.archive import Archive
from tests.support import START, at, links, one_rule, rules_file, tiny_buffers

TIMED = 's = source("s", time="t"); w = s.window("50s")'


def stretch(first, values):
    seconds = np.arange(first, first + len(values))
    times = pa.array((seconds + int(START.timestamp())) * 10**6, pa.timestamp("us", "UTC"))
    return pa.table({"t": times, "k": seconds // 2, "x": values})


@pytest.mark.parametrize(
    "body",
    [
        "all(any(b.k == a.k and a.t <= b.t <= a.t + seconds(50) for b in s) for a in s)",
        "all(sum(b.x for b in s if b.k == a.k and a.t - seconds(50) <= b.t <= a.t) < 9 for a in s)",
        "all(len([b for b in w if b.k == k]) < 3 for k in {r.k for r in w})",
        "all(a.x == b.x for a in s for b in s if a.k == b.k and abs(a.t - b.t) < seconds(50))",
    ],
)
def test_bounded_rules_keep_few_rows_and_keys(body):
    with rules_file(one_rule(body, TIMED)) as path:
        monitor = holdtrue.Monitor(path, compile="always")
        for first in range(0, 200_000, 2000):
            assert monitor.push(stretch(first, np.ones(2000))) == []
    state = monitor._checker.engine.state
    assert max(map(len, state.all_stores)) < 10_000
    assert max(len(state.dictionary(key)) for store in state.all_stores for key in store.keys) < 10_000


def test_a_huge_value_leaves_no_trace_in_a_sliding_sum():
    values = np.full(5000, 0.1)
    values[100] = 1e18
    with rules_file(
        one_rule("all(sum(b.x for b in s if a.t - seconds(30) < b.t <= a.t) == 3 for a in s)", TIMED)
    ) as path:
        result = holdtrue.check(path, stretch(0, values), compile="always")
    assert [time for time, _, _ in links(result)] == [at(n) for n in (*range(29), *range(100, 130))]


def test_single_records_give_what_a_batch_gives():
    """After the first few they take the path that makes no arrays, but for those of a new type."""
    values = [None if n % 7 == 0 else 2.5 if n == 6000 else n % 11 for n in range(12_000)]
    records = [{"t": at(n // 2), "k": "é" * (n % 3), "x": x} for n, x in enumerate(values)]
    with rules_file(one_rule("all(r.x - previous(r, per='k').x != 3 or r.x < 10 for r in s)", TIMED)) as path:
        monitor = holdtrue.Monitor(path, compile="always")
        findings = [finding for record in records for finding in monitor.push(record)]
        assert monitor._ready
        *last, summary = monitor.close()
        expected = holdtrue.check(path, records)
    assert findings + last == list(expected.violations) != []
    assert summary.evidence["sources"] == expected.summary.evidence["sources"]


def test_a_feed_may_bring_ever_more_keys_that_reference_data_lacks(form):
    declarations = 's = source("s", time="t")\nref = source("ref")'
    body = "all(any(r.k == a.k for r in ref) and sum(r.x for r in ref if r.k == a.k) == 1 for a in s)"
    with rules_file(one_rule(body, declarations)) as path:
        monitor = holdtrue.Monitor(path)
        found = monitor.push([{"k": 0, "x": 1}], source="ref")
        for first in range(0, 600, 100):
            found += monitor.push([{"t": at(key), "k": key} for key in range(first, first + 100)], source="s")
        assert len([each for each in found + monitor.close() if each.kind == "violation"]) == 599


def test_a_source_that_is_ahead_keeps_its_records_and_no_others(tmp_path, small_batches, form):
    """Its batches are parted at the other's times, so some records come before their rows."""
    for name, step, lacking in (("s", 1, ()), ("u", 3, (300, 2400))):
        lines = (f"{at(n).isoformat()},{n}\n" for n in range(0, 3000, step) if n not in lacking)
        (tmp_path / f"{name}.csv").write_text("".join(["t,k\n", *lines]))
    body = "all(any(b.k == a.k and a.t <= b.t <= a.t + seconds(9) for b in u) for a in s if a.k % 3 == 0)"
    with (
        rules_file(one_rule(body, 's = source("s", time="t"); u = source("u", time="t")')) as path,
        tiny_buffers(),
        patch.object(Archive, "thin", autospec=True, side_effect=Archive.thin) as thin,
    ):
        result = holdtrue.check(path, {name: tmp_path / f"{name}.csv" for name in "su"})
    assert [each.evidence["bindings"]["a"]["record"]["k"] for each in result.violations] == [300, 2400]
    assert 0 < max(len(call.args[0].chunks) for call in thin.call_args_list) < 20
