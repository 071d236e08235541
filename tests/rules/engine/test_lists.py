"""The items of lists are the same whether Python, the JSON scanner or Arrow has read them."""

import json
import random
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import holdtrue
from holdtrue.tables import Lists
from holdtrue.tables.formats.jsonl import scanned_batch
from tests.support import at, links, one_rule, reference_links, rules_file

BODIES = [
    "sum(n.q * n.price for n in r.lines) < 6",
    "all(n.sku != 'a,]' or n.q > 1 for n in r.lines)",
    "all(size > 0 for n in r.lines for size in n.box.sizes)",
    "all(len(n.box.sizes) < 2 or n.absent > 0 for n in r.lines if n.q > 1) and len(r.lines) != 2",
    "len({tag for tag in r.tags}) == len(r.tags)",
    "'é' not in r.tags and r.tags",
    "r.code in r.words",
    "'' in r.words or 'NA' in r.words",
    "r.n not in r.numbers",
    "r.n in r.mixed or r.n in r.words or r.code in r.numbers",
    "set(r.words) <= {'b', '', 'a text of over sixteen bytes'}",
    "{0, 1, 'b'} >= set(r.numbers)",
    "set(r.words).isdisjoint(['b', 1]) and set(r.mixed).issubset((1, 2))",
    "r.tags is None or r.tags != previous(r).tags",
    "sorted(n.q for n in r.lines) != [1]",
    "all(letter in 'aé1' for letter in r.code)",
    "sum(int(digit) for digit in r.code[2:]) != 3",
]


def orders():
    pick = random.Random(1).choice

    def several(make):
        return pick([None, *([make() for _ in range(count)] for count in (0, 1, 1, 2, 3))])

    def line():
        box = pick([None, {"sizes": several(lambda: pick([0, 1, None]))}])
        return {"q": pick([1, 2, None]), "price": pick([0.1, 2.5]), "sku": pick(["a,]", '"\\', None]), "box": box}

    return [
        {
            "t": at(n),
            "code": pick(["aé1", "é\U0001f60012", "b", "", None]),
            "lines": several(lambda: pick([None, line(), line()])),
            "tags": several(lambda: pick(["é", "[", None])),
            "n": pick([0, 1, 2, None]),
            "words": several(lambda: pick(["b", "b", "", "NA", "1", "a text of over sixteen bytes", None])),
            "numbers": several(lambda: pick([0, 1, 1, 2, None])),
            "mixed": several(lambda: pick([1.0, 2.5])),
        }
        for n in range(120)
    ]


@pytest.mark.parametrize("declared", ['s = source("s")', 's = source("s", time="t")'])
@pytest.mark.parametrize("body", BODIES)
def test_each_format_gives_the_links_of_the_reference(body, declared, tmp_path):
    data = orders()
    (tmp_path / "s.jsonl").write_text("".join(json.dumps(record, default=str) + "\n" for record in data))
    pq.write_table(pa.Table.from_pylist(data), tmp_path / "s.parquet", row_group_size=15)
    with rules_file(one_rule(f"all({body} for r in s)", declared)) as path:
        expected = reference_links(path, {"s": data})
        assert expected
        for given_as in (data, tmp_path / "s.jsonl", tmp_path / "s.parquet"):
            assert links(holdtrue.check(path, given_as, compile="always")) == expected
        unsorted = pa.Table.from_pylist(data[::-1])
        assert links(holdtrue.check(path, unsorted)) == reference_links(path, {"s": data[::-1]})


def test_parts_of_the_times_in_a_list(form):
    table = pa.Table.from_pylist([{"stops": [{"at": at(0)}, {"at": at(0) + timedelta(hours=late)}]} for late in (1, 5)])
    with rules_file(one_rule("all(stop.at.hour < 12 for r in s for stop in r.stops)")) as path:
        assert links(holdtrue.check(path, table)) == [(None, "tested", (("r", 2),))]


def test_a_field_that_is_a_list_and_then_text(form):
    with rules_file(one_rule("all(len(r.x) < 3 for r in s)", 's = source("s", time="t")')) as path:
        monitor, values = holdtrue.Monitor(path), [None, [1, 2, 3], None, [1], "abc", [1, 2, 3, 4], "a"]
        findings = [found for n, x in enumerate(values) for found in monitor.push({"t": at(n), "x": x})]
        assert [link[2] for link in links(findings + monitor.close())] == [(("r", row),) for row in (2, 5, 6)]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text('[]{},"\\ é\n', max_size=3)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("a,"), inner), max_leaves=6
)


@given(st.lists(st.lists(VALUES, max_size=3), min_size=1, max_size=4), st.sampled_from([(",", ":"), (" ,\t", " : ")]))
def test_the_scanner_splits_any_array(arrays, separators):
    text = "".join(json.dumps({"x": array}, separators=separators).replace("[]}", "[ ]}") + "\n" for array in arrays)
    expected = [json.loads(line)["x"] for line in text.splitlines()]
    lists = scanned_batch(bytearray(text.encode()), ["x"]).columns["x"].cells
    assert (lists.tolist(), lists.sizes.tolist()) == (expected, list(map(len, expected)))
    if any(expected):
        found, plain = (each.items(["", ".a"]) for each in (lists, Lists.of(expected)))
        assert [c.count_missing() for c in found.values()] == [c.count_missing() for c in plain.values()]
