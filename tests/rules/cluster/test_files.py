"""Files that are hard to cut give the same findings, errors and warnings as in one pass."""

import gzip
import io
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from holdtrue.rules.cluster.pool import Pool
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
    "semicolons.csv": csv().replace(b",", b";"),
    "decimal commas.csv": csv(valued({10: "1.250", 50: 2.5})).replace(b",", b";").replace(b".", b","),
    "title.csv": b'"Report,\nsecond line"\n\n' + csv({30: "1,2", 50: "soon,1,x"}),
    "spaces.csv": csv(valued({20: "1 ", 50: "x"})),
    "late return.csv": csv({30: f"{ROWS[30]}\r{ROWS[30]}"}),
    "footer.csv": csv() + b",,\n,,\n\x1a",
    "tabs.tsv": csv().replace(b",", b"\t"),
    "bad records.jsonl": jsonl({20: "{", 21: "", 40: '{"v": 1}', 41: "[1]"}),
    "mixed.jsonl": jsonl({40: '{"t": 1700000040, "v": "0"}'}),
    "no time.jsonl": jsonl({}).replace(b'"t"', b'"time"'),
}
UNCUT = {
    "packed.csv.gz": gzip.compress(csv()),
    "cut short.csv.gz": gzip.compress(csv())[:-20],
    "open quote.csv": csv({30: '1700000030,1,"oops'}),
    "stray quote.csv": csv({5: '1700000005,1,5" pipe'}, rows=[row.replace("note", '"a\nb') + '"' for row in ROWS]),
    "empty.csv": b"",
    "header.csv": csv(rows=[]),
    "not.parquet": csv(),
    "latin.csv": csv({50: "1700000050,é,x"}).decode().encode("cp1252"),
    "utf-16.csv": csv().decode().encode("utf-16"),
    "returns.csv": csv(end="\r"),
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
@pytest.mark.parametrize("name", [*CUT, *UNCUT])
def test_one_file(name, on_error, folder):
    parts, notes = compared(folder, {name: (CUT | UNCUT)[name]}, on_error=on_error)
    if name in CUT:
        assert parts > 4
        assert notes == []


@pytest.mark.parametrize(
    ("name", "reason"), [("packed.csv.gz", "it is compressed"), ("stray quote.csv", "it has stray quotes")]
)
def test_a_file_that_is_read_whole_is_named(name, reason, folder):
    _, (note,) = compared(folder, {name: UNCUT[name]})
    assert f"{name} is read whole by each worker that needs it: {reason}" in note


def test_files_of_all_kinds_for_one_source(folder):
    names = ["late text.csv", "packed.csv.gz", "empty.csv", "bad records.jsonl", "misspelt.csv", "breaks.csv"]
    compared(folder, {name: (CUT | UNCUT)[name] for name in names}, on_error="skip")


def dated(days, form="{day:02}/{month:02}/2025 10:00:{second:02}"):
    cells = (form.format(day=day, month=3, second=second) for day in days for second in range(6))
    return csv(rows=[f"{cell},{at % 4},x" for at, cell in enumerate(cells)])


AMERICAN = "{month:02}/{day:02}/2025 10:00:{second:02}"


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize(
    "contents",
    [
        [dated(range(5, 16))],
        [dated(range(1, 9))],
        [dated([1, 2]), dated([13, 14])],
        [dated([13]), dated([14], AMERICAN), dated([1, 2]), dated([15])],
        [dated([13, 14]) + dated([15, 16], AMERICAN).partition(b"\n")[2]],
    ],
    ids=["later in the file", "nowhere", "in a later file", "in the last file before", "both"],
)
def test_the_order_of_day_and_month_shows(contents, on_error, folder):
    compared(folder, {f"{at}.csv": content for at, content in enumerate(contents)}, on_error=on_error)


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("first", range(0, 40, 5))
@pytest.mark.parametrize("step", [20, 60])
def test_local_times_while_the_clocks_change(step, first, files, folder):
    start, zone = datetime(2025, 10, 25, 20, tzinfo=UTC), ZoneInfo("Europe/Berlin")
    times = [start + timedelta(minutes=step * at) for at in range(480 // step) for _ in range(step // 20)]
    cells = ["2024-03-31 02:30:00", *(f"2024-04-01 10:00:{at:02}" for at in range(first)), "2025-03-30 02:30:00"]
    cells += [f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S}" for time in times]
    rows = [f"{cell},{at % 2},x" for at, cell in enumerate(cells)]
    groups = [rows] if files == 1 else [rows[:-10], rows[-10:]]
    text = RULE.replace('time="t"', 'time="t", tz="Europe/Berlin"').replace("5s", "2h")
    compared(folder, {f"{at}.csv": csv(rows=group) for at, group in enumerate(groups)}, text)


def test_a_workbook(folder):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["Report"], [], ["t", "v"], *([1_700_000_000 + second, second % 4] for second in range(60))]:
        book.active.append(row)
    book.save(content)
    assert compared(folder, {"data.xlsx": content.getvalue()})[0] == 1


def test_the_skipped_lines_of_several_sources(folder, small_batches):
    (folder / "s.csv").write_bytes(csv({5: "early", 55: "late"}))
    (folder / "u.jsonl").write_bytes(jsonl({30: "between"}))
    files = {"u": ["u.jsonl"], "s": ["s.csv"]}
    with rules_file(f'{RULE}u = source("u", time="t")') as rules, tiny_parts():
        alone = outcome(rules, files, on_error="skip")
        assert outcome(rules, files, Pool(3), on_error="skip") == alone
    assert alone[1] == b"t,v,note\nearly\nlate\nbetween\n"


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


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("data", ["lake", "lake/*/*", "file://{}/lake/"])
def test_a_folder_with_partitions(folder, suffix, data):
    for site in range(3):
        (path := folder / "lake" / f"site={site}" / f"0.{suffix}").parent.mkdir(parents=True)
        table = pa.table({"v": range(-site, 60)})
        pq.write_table(table, path, row_group_size=10) if suffix == "parquet" else pyarrow.csv.write_csv(table, path)
    text = 's = source("s")\n@rule\ndef positive():\n    return all(r.v >= 0 for r in s if r.site > 1)\n'
    with rules_file(text) as rules, tiny_parts():
        expected = repr(outcome(rules, {"s": [data.format(folder)]}))
        assert f"site=2/0.{suffix}" in expected
        assert repr(outcome(rules, {"s": [data.format(folder)]}, Pool(3))) == expected


def test_a_database_is_refused_without_its_password():
    with rules_file(RULE) as rules:
        refusal = outcome(rules, {"s": ["postgresql://me:hunter2@127.0.0.1/shop"]}, Pool(3))
    assert ("cannot read a pipe or a database" in refusal, "hunter2" in refusal) == (True, False)


def test_a_file_that_changes_between_the_passes(folder):
    path = folder / "data.csv"
    path.write_bytes(csv())

    def meddling(function, items):
        if items and hasattr(items[0], "sources"):
            path.write_bytes(csv(rows=ROWS[:40]))
        return map(function, items)

    with rules_file(RULE) as rules, tiny_parts():
        assert "changed while it was being read" in outcome(rules, {"s": [path]}, Pool(3, meddling))


def test_a_rule_that_only_asks_whether_there_is_a_previous_record(tmp_path):
    (data := tmp_path / "s.csv").write_bytes(csv())
    with (
        rules_file(one_rule("all(previous(a) is not None for a in s)", 's = source("s", time="t")')) as path,
        tiny_parts(),
    ):
        alone, shared = (outcome(path, {"s": [data]}, pool)[0] for pool in (None, Pool(4)))
    assert (shared, len(shared)) == (alone, 2)
