"""Files that are hard to cut give the same findings, errors and warnings as in one pass."""

import gzip
import zipfile

import pytest

from holdtrue.rules._cluster.pool import Pool
from tests.rules.cluster.comparing import outcome, tiny_parts
from tests.support import one_rule, rules_file

RULE = one_rule(
    "all(a.v != b.v for a in w for b in w if before(a, b))", 's = source("s", time="t")\nw = s.window("5s")'
)
ROWS = [f"{1_700_000_000 + second},{second % 4},note {second}" for second in range(60)]
OBJECTS = [f'{{"t": {1_700_000_000 + second}, "v": {second % 4}}}' for second in range(60)]


def csv(changed=None, *, rows=ROWS, header="t,v,note", end="\n"):
    return end.join([header, *((changed or {}).get(at, row) for at, row in enumerate(rows)), ""]).encode()


def jsonl(changed):
    return "\n".join(changed.get(at, line) for at, line in enumerate(OBJECTS)).encode()


def valued(cells):
    return {at: f"{1_700_000_000 + at},{cell},x" for at, cell in cells.items()}


CUT = {
    "plain.csv": csv(),
    "windows.csv": b"\xef\xbb\xbf" + csv(end="\r\n"),
    "blank lines.csv": csv(end="\n\n"),
    "breaks.csv": csv(rows=[row.replace("note", '"a\n1,2,""3""\n') + '"' for row in ROWS]),
    "reversed.csv": csv(rows=ROWS[::-1]),
    "one instant.csv": csv(rows=[f"1700000000,{at % 30},x" for at in range(60)]),
    "late float.csv": csv(valued({50: 2.5})),
    "late text.csv": csv(valued({10: "NA", 50: "007"})),
    "late NA.csv": csv(valued(dict.fromkeys(range(30, 60), "NA"))),
    "bools, then text.csv": csv(valued(dict.fromkeys(range(60), "true") | {40: "maybe"})),
    "bools, then ints.csv": csv(valued(dict.fromkeys(range(30), "true"))),
    "bad records.csv": csv({0: "1,2", 25: "soon,1,x", 26: "t,v,note", 59: ",1,x"}),
    "late bad record.csv": csv({45: "1,2,3,4"}),
    "all bad.csv": csv(rows=["soon,1,x"] * 60),
    "no time.csv": csv(header="time,v,note"),
    "misspelt.csv": csv(header="t,vv,note"),
    "tabs.tsv": csv().replace(b",", b"\t"),
    "bad records.jsonl": jsonl({20: "{", 21: "", 40: '{"v": 1}', 41: "[1]"}),
    "mixed.jsonl": jsonl({40: '{"t": 1700000040, "v": "0"}'}),
    "no time.jsonl": jsonl({}).replace(b'"t"', b'"time"'),
}
WHOLE = {
    "packed.csv.gz": gzip.compress(csv()),
    "cut short.csv.gz": gzip.compress(csv())[:-20],
    "open quote.csv": csv({30: '1700000030,1,"oops'}),
    "stray quote.csv": csv({5: '1700000005,1,5" pipe'}, rows=[row.replace("note", '"a\nb') + '"' for row in ROWS]),
    "empty.csv": b"",
    "header.csv": csv(rows=[]),
    "not.parquet": csv(),
}
OTHERS = {
    "utf-16.csv": csv().decode().encode("utf-16"),
    "latin.csv": csv({50: "1700000050,é,x"}).decode().encode("cp1252"),
    "returns.csv": csv(end="\r"),
    "late return.csv": csv({30: f"{ROWS[30]}\r{ROWS[30]}"}),
    "semicolons.csv": csv().replace(b",", b";"),
    "decimal commas.csv": csv(valued({50: 2.5})).replace(b",", b";").replace(b".", b","),
    "title.csv": b"Report\n\n" + csv(),
    "footer.csv": csv() + b",,\n,,\n\x1a",
    "array.json": b"[\n" + ",\n".join(OBJECTS).encode() + b"\n]\n",
    "pretty.json": jsonl({}).replace(b", ", b",\n"),
}


def compared(folder, contents, text=RULE, **options):
    """How many parts the files were surveyed in, and the notes."""
    paths, parts, notes = [folder / name for name in contents], [], []
    for path, content in zip(paths, contents.values(), strict=True):
        path.write_bytes(content)

    def watched(function, items):
        parts.extend(part for batch in items if isinstance(batch, list) for part in batch if hasattr(part, "extent"))
        return map(function, items)

    with rules_file(text) as rules, tiny_parts():
        shared = outcome(rules, {"s": paths}, Pool(4, watched), notes=notes, **options)
        assert shared == outcome(rules, {"s": paths}, **options)
    return len(parts), notes


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize("name", [*CUT, *WHOLE, *OTHERS])
def test_one_file(name, on_error, folder):
    parts, notes = compared(folder, {name: (CUT | WHOLE | OTHERS)[name]}, on_error=on_error)
    if name in CUT:
        assert parts > 4
        assert notes == []


@pytest.mark.parametrize(
    ("name", "reason"), [("packed.csv.gz", "it is compressed"), ("stray quote.csv", "it has stray quotes")]
)
def test_a_file_that_is_read_whole_is_named(name, reason, folder):
    _, (note,) = compared(folder, {name: WHOLE[name]})
    assert f"{name} is read whole by each worker that needs it: {reason}" in note


def test_files_of_all_kinds_for_one_source(folder):
    names = ["late text.csv", "packed.csv.gz", "empty.csv", "bad records.jsonl", "misspelt.csv", "breaks.csv"]
    compared(folder, {name: (CUT | WHOLE)[name] for name in names}, on_error="skip")


def test_a_type_error_names_the_cell_that_caused_it(folder):
    text = RULE.replace("a.v != b.v", "a.v > 0")
    compared(folder, {"data.csv": CUT["late text.csv"]}, text)
    with rules_file(text) as rules, tiny_parts():
        assert "'007' at data.csv:52 makes column 'v' text" in outcome(rules, {"s": ["data.csv"]}, Pool(4))


def test_urls(folder):
    (folder / "data.csv").write_bytes(csv())
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write("data.csv")
    with rules_file(RULE) as rules, tiny_parts():
        expected = repr(outcome(rules, {"s": ["data.csv"]}))
        for url in (f"file://{folder}/data.csv", f"zip://data.csv::file://{folder}/all.zip"):
            assert repr(outcome(rules, {"s": [url]}, Pool(3))).replace(url, "data.csv") == expected
        assert "Protocol not known: nosuch" in outcome(rules, {"s": ["nosuch://data.csv"]}, Pool(3))
        assert "absent.csv: error: no such file" in outcome(rules, {"s": [f"file://{folder}/absent.csv"]}, Pool(3))


def test_a_file_that_changes_between_the_passes(folder):
    path = folder / "data.csv"
    path.write_bytes(csv())

    def meddling(function, items):
        if items and hasattr(items[0], "sources"):
            path.write_bytes(csv(rows=ROWS[:40]))
        return map(function, items)

    with rules_file(RULE) as rules, tiny_parts():
        assert "changed while it was being read" in outcome(rules, {"s": [path]}, Pool(3, meddling))
