"""How each kind of rule is split, and that its slices agree with one pass."""

import random

import pytest

from holdtrue.rules._cluster.pool import Pool
from holdtrue.rules._cluster.splits import split_of
from holdtrue.rules._language.loading import load
from tests.rules.cluster.comparing import outcome, tiny_parts, write
from tests.support import at, one_rule, rules_file

DECLARATIONS = """
s = source("s", time="t")
ref = source("ref")
short, long = s.window("3s"), s.window("8s")
due = s.window("2s", after="5s")
last_3 = s.window(last=3)
last_rare = s.window(last=2, where=lambda r: r.x == 0)
latest = s.window(last=1, per="k")
fresh = s.window("9s", last=1, per="k")
"""
SPLITS = {
    "all(a.x > 0 for a in s)": "by time, with no halo",
    "all(any(r.k == a.k for r in ref) for a in s)": "by time, with no halo",
    "all(1 / a.x < 1 for a in due)": "by time, with a halo of 5s",
    "all(a.x - b.x < 7 for a in short for b in long)": "by time, with a halo of 8s",
    "all(any(a.k == b.k and a != b for b in short) for a in long)": "by time, with a halo of 16s",
    "all(any(a.k == b.k and a.x < b.x for b in long) for a in due)": "by time, with a halo of 10s",
    "any(a.x > 5 for a in short)": "by time, with a halo of 3s",
    "all(any(a.k == r.k for a in long) for r in ref)": "by time, with a halo of 8s",
    "all(a.x - b.x < 7 for a in fresh for b in fresh)": "by time, with a halo of 9s",
    "all(a.x - b.x < 7 for a in last_3 for b in last_3)": "by time, with a halo back to the oldest row in last_3",
    "all(any(a.k == b.k for b in last_3) for a in last_rare)": "by time, with a halo back to the oldest row in last_r",
    "all(a.x - b.x < 9 for a in s for b in s if a.k == b.k)": "by key (s.k): no halo is exact, for s keeps its rows",
    "all(a.x - b.x < 7 for a in latest for b in long if a.k == b.k)": "by key (s.k): no halo is exact, for latest",
    "all(a.x < 1 for a in ref for b in ref if a.k == b.k)": "by key (ref.k): it reads no source that has a time",
    "all(a.x - b.x < 9 for a in latest for b in latest)": "by rule: no halo is exact, for latest keeps each key's last",
    "all(any(a.k == b.k and a.x < b.x for b in short) for a in s)": "by key (s.k)",
}  # fmt: skip


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """With ties, and quiet stretches longer than any window."""
    folder, chance, now, records = tmp_path_factory.mktemp("data"), random.Random(1), 0, []
    for _ in range(150):
        now += chance.choice([0, 0, 1, 1, 1, 2, 3, chance.choice([1, 50])])
        records.append({"t": at(now), "k": chance.choice("abcd"), "x": chance.randrange(10)})
    reference = [{"k": key, "x": number} for number, key in enumerate("abce")]
    return {"s": [write(folder / "s.csv", records)], "ref": [write(folder / "ref.csv", reference)]}


@pytest.mark.parametrize(("body", "split"), SPLITS.items())
def test_kinds_of_rule(body, split, files):
    with rules_file(one_rule(body, DECLARATIONS)) as path, tiny_parts(200):
        assert split_of(*load(path).formulas).description.startswith(split)
        alone = outcome(path, files)
        assert alone[0][-1].evidence["violations"] > 1
        assert outcome(path, files, Pool(12)) == alone


def test_slices_read_little_more_than_their_own_parts(files):
    sizes = []

    def watched(function, items):
        for work in items:
            if hasattr(work, "sources"):
                sizes.append(sum(stretch.records for stretch in work.sources["s"].stretches))
        return map(function, items)

    with rules_file(one_rule("all(a.x < b.x + 7 for a in short for b in short)", DECLARATIONS)) as path, tiny_parts():
        outcome(path, files, Pool(3, watched))
    assert len(sizes) == 3
    assert max(sizes) < 65


def test_a_rule_that_fails_in_a_slice_is_checked_again_whole(files):
    text = DECLARATIONS + (
        "def fine(t, x):\n    assert t.minute < 5\n    return x > 0\n"
        "@rule\ndef failing():\n    return all(fine(a.t, a.x) for a in short)\n"
        "@rule\ndef other():\n    return all(a.x > 0 for a in short)\n"
    )
    notes = []
    with rules_file(text) as path, tiny_parts():
        alone = outcome(path, files)
        assert outcome(path, files, Pool(4), notes=notes) == alone
    assert [finding.kind for finding in alone[0][-3:]] == ["violation", "unknown", "summary"]
    assert notes == ["checking again unsplit, since a slice could not decide: failing"]
