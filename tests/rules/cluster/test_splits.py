"""How each kind of rule is split, and that its slices agree with one pass."""

import random
from itertools import pairwise
from unittest.mock import patch

import pytest

from holdtrue.rules.cluster.dealing import batches_in
from holdtrue.rules.cluster.pool import Pool
from holdtrue.rules.cluster.slices import check_share
from holdtrue.rules.cluster.splits import split_of
from holdtrue.rules.cluster.survey import Surveyed
from holdtrue.rules.language.loading import load
from tests.rules.cluster.comparing import comparable, outcome, tiny_parts, write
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
    "all(any(a.t < b.t <= a.t + seconds(4) and b.x > 3 for b in s) for a in s)": "by time, with a halo of 4s",
    "all(a.x - b.x < 5 for a in s for b in s if abs(a.t - b.t) < seconds(3))": "by time, with a halo of 3s",
    "all(sum(b.x for b in s if a.t - seconds(6) <= b.t <= a.t) < 30 for a in s)": "by time, with a halo of 6s",
    "sum(b.x for b in long) < 40": "by time, with a halo of 8s",
    "all(sum(b.x for b in s if b.k == a.k and b.t <= a.t) < 90 for a in s)": "by key (s.k)",
    "all(sum(b.x for b in s if b.t <= a.t) < 90 for a in s)": "by rule",
    "all(a.x - previous(a, per='k').x < 5 for a in s)": "by key (s.k): no halo is exact, for previous()",
    "all(a.x - previous(a).x < 5 for a in s)": "by rule",
    "all(sum(a.x for a in long if a.k == k) < 15 for k in {r.k for r in long})": "by key (s.k): its keys",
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
        assert comparable(outcome(path, files, Pool(12))) == comparable(alone)


@pytest.mark.parametrize("allowance", ["3", "500", "'1%'", "'90%'"])
@pytest.mark.parametrize("body", ["all(a.x > 0 for a in s)", "all(a.x - b.x < 9 for a in s for b in s if a.k == b.k)"])
def test_what_a_rule_tolerates_is_judged_over_all_slices(body, allowance, files):
    text = one_rule(body, DECLARATIONS).replace("@rule", f"@rule(tolerate={allowance})")
    with rules_file(text) as path, tiny_parts(200):
        assert split_of(*load(path).formulas).by != "rule"
        assert outcome(path, files, Pool(12)) == outcome(path, files)


@pytest.mark.parametrize(
    "body",
    [
        "all(a.x - previous(a, per='k').x == 2 for a in s)",
        "all(any(b.x == a.x + 1 and a.t <= b.t <= a.t + seconds(2) for b in s) for a in s)",
    ],
)
def test_a_skipped_record_makes_no_other_look_wrong(body, folder):
    records = [{"t": "?" if now % 9 == 4 else at(now), "k": now % 2, "x": now + (now == 37)} for now in range(60)]
    files = {"s": [write(folder / "s.jsonl", records)]}
    with rules_file(one_rule(body, 's = source("s", time="t")')) as path, tiny_parts(200):
        alone = outcome(path, files, on_error="skip")
        assert "skipped records may be the cause" in alone[0][-2].message
        assert outcome(path, files, Pool(5), on_error="skip") == alone


WINDOWS = ["short", "due", "last_3", "fresh", "last_rare", "short"]
GATED = [
    "all(any(a.k == b.k and a != b for b in {1}) for a in {0})",
    "all(all(a.x <= b.x for b in {1}) or any(a.x < c.x for c in {0}) for a in {0})",
    "all(any(c.x > a.x + b.x - 6 for c in {1}) for a in {0} for b in {1})",
    "all(any(a.k == r.k and not any(b.x > a.x for b in {1}) for a in {0}) for r in ref)",
    "any(all(a.x >= b.x for b in {1}) for a in {0})",
]


@pytest.mark.slow
@pytest.mark.parametrize("windows", list(pairwise(WINDOWS)), ids="-".join)
@pytest.mark.parametrize("body", GATED)
def test_a_cut_every_few_instants(body, windows, files):
    """Each rule is alone, or it would share a longer halo than its own."""
    with rules_file(one_rule(body.format(*windows), DECLARATIONS)) as path, tiny_parts(1000):
        assert comparable(outcome(path, files, Pool(25))) == comparable(outcome(path, files))


@pytest.mark.parametrize(
    "body",
    [
        "all(a.x != b.x for a in s for b in u if a.k == b.k)",
        "all(any(a.k == b.k and a.x < b.x for b in latest) for a in u)",
    ],
)
def test_keys_that_are_equal_across_types_or_missing(body, folder):
    """Runs of one type give parts with typed columns, and the mixed end gives columns of objects."""
    kinds = [[1, 0, 2**53], [1.0, -0.0, 2.0**53], [True, False], [None], ["1", ""], [2**70, 2.0**70, [1], [1.0]]]
    chance, mixed = random.Random(1), [key for keys in kinds for key in keys]
    files = {"ref": [write(folder / "ref.jsonl", [])]}
    for name, runs in {"s": [*kinds, mixed], "u": [mixed, *reversed(kinds)]}.items():
        keys = [chance.choice(keys) for keys in runs for _ in range(8)]
        records = [{"t": at(now), "k": key, "x": now % 3} for now, key in enumerate(keys)]
        files[name] = [write(folder / f"{name}{first}.jsonl", records[first : first + 8]) for first in range(0, 56, 8)]
    with rules_file(one_rule(body, f'{DECLARATIONS}u = source("u", time="t")')) as path:
        assert split_of(*load(path).formulas).by == "key"
        alone = outcome(path, files)
        assert alone[0][-1].evidence["violations"] > 10
        assert outcome(path, files, Pool(5)) == alone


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


FRAGILE = (
    DECLARATIONS + "def fine(x, y=0):\n    for _ in ():\n        pass\n    assert min(x, y) >= 0\n    return x >= y\n"
)


def alone_and_split(text, folder, values):
    records = [{"t": at(now), "k": "a", "x": x} for now, x in values.items()]
    files = {"s": [write(folder / "s.jsonl", records)]}
    with rules_file(FRAGILE + text) as path, tiny_parts():
        alone = outcome(path, files)
        assert outcome(path, files, Pool(5)) == alone
    return alone[0]


def test_a_failure_is_placed_in_its_own_rule(folder):
    """The first rule makes the same call, and so lends its code. Only the second is checked again."""
    text = (
        "@rule\ndef guarded():\n    return all(fine(a.x) for a in short if a.x >= 0)\n"
        "@rule\ndef unguarded():\n    return all(fine(a.x) for a in short)\n"
    )
    unknown, _ = alone_and_split(text, folder, {0: 1, 1: 1, 2: -1, 3: 1})
    assert unknown.subjects == ("unguarded",)
    assert unknown.location.line == (FRAGILE + text).count("\n")


def test_a_call_that_only_looking_ahead_makes_fails_no_rule(folder):
    """The link is reported at 3 s. No instant needs the call on the row of 5 s."""
    kept = "any(a == b and all(fine(a.x, c.x) or c.x == 0 for c in long) for b in long)"
    text = one_rule(f"all({kept} and any(a == d for d in short) for a in long if a.x == 1)", "")
    violation, summary = alone_and_split(text, folder, {0: 1, 1: 0, 4: 0, 5: -1, 7: 0, 9: 0, 20: 0})
    assert violation.evidence["time"] == at(3)
    assert summary.evidence["rules"][0]["complete"]


@pytest.mark.parametrize("workers", [2, 9])
def test_a_split_by_key_parses_each_record_once_however_many_workers_there_are(workers, folder):
    data = write(folder / "s.jsonl", [{"t": at(now), "k": f"key{now % 50}", "x": now % 70} for now in range(400)])
    text = one_rule("all(a.x - b.x < 45 for a in s for b in s if a.k == b.k)", 's = source("s", time="t")')
    parsed, shares, batches = [], [], Surveyed.batches

    def counted(*arguments):
        for batch in batches(*arguments):
            parsed.append(len(batch))
            yield batch

    def weighed(work, parcels):
        shares.append(sum(map(len, batches_in(parcels, "s"))))
        return check_share(work, parcels)

    with (
        rules_file(text) as path,
        tiny_parts(1000),
        patch.object(Surveyed, "batches", counted),
        patch("holdtrue.rules.cluster.run.check_share", weighed),
    ):
        assert outcome(path, {"s": [data]}, Pool(workers)) == outcome(path, {"s": [data]})
    assert (sum(parsed), sum(shares), len(shares)) == (400, 400, workers)
    assert max(*parsed, *shares) < 2 * 400 / workers
