"""Files as tools write them are read rightly, and a doubtful one stops the run with the cause."""

import bz2
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.feather
import pytest

from holdtrue import HoldtrueError
from holdtrue.tables.bytes import lines
from tests.support import check, one_rule

pytestmark = pytest.mark.usefixtures("folder", "form")
CSV = b"id,v\n1,5\n2,-1\n"
TABLE = pa.table({"id": [1, 2], "v": [5, -1]})
RECORDS = TABLE.to_pylist()


def culprits(content, given="", name="a.dat", test="r.v > 0", **options):
    with open(name, "wb") as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
    result = check(one_rule(f"all({test} for r in s)", f's = source("s", {given})'), name, **options)
    return [found.evidence["bindings"]["r"]["record"] for found in result.violations]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def arrow(new):
    with new(buffer := io.BytesIO(), TABLE.schema) as writer:
        writer.write_table(TABLE, 1)
    return buffer.getvalue()


ORDINARY = {
    "zip": (zipped({"a/b.csv": CSV, "__MACOSX/._b.csv": "x"}), ""),
    "zstd": (pa.compress(CSV, "zstd", asbytes=True), ""),
    "lz4": (pa.compress(CSV, "lz4", asbytes=True), ""),
    "bzip2": (bz2.compress(CSV), ""),
    "xz": (lzma.compress(CSV), ""),
    "Arrow file": (arrow(pa.ipc.new_file), ""),
    "Arrow stream": (arrow(pa.ipc.new_stream), ""),
    "Arrow in a zip": (zipped({"a.arrow": arrow(pa.ipc.new_file)}), ""),
    "reply": (json.dumps({"data": RECORDS, "next": None}), ""),
    "nested reply": (json.dumps({"id": 7, "result": {"fields": [{"n": 1}], "records": RECORDS}}, indent=1), ""),
    "units": ("id,v\n-,m/s\n1,5\n2,-1\n", ""),
    "units in brackets": ("id;v\n;[furlong]\n1;5\n2;-1\n", ""),
    "TOA5": ('"TOA5","Mast","CR1000"\n"id","v"\n"RN","Deg C"\n"","Avg"\n1,5\n2,-1\n', ""),
    "currency": ('id,v\n1,"$1,050.00"\n2,-$1.00\n', ""),
    "accounts": ("id,v\n1,$5\n2,($1.00)\n", ""),
    "euros": ("id;v\n1;1.050,00 €\n2;-1,00 €\n", ""),
    "no header": ("1;5\n2;-1\n", "columns=['id', 'v']"),
    "a header after all": (CSV, "columns=['id', 'v']"),
    "other names": ("a,b\n1,5\n2,-1\n", "columns=['id', 'v'], header_row=1"),
    "marks": ("id,v\n1,-999.0\n2,-1\n3,?\n", "missing=[-999, '?']"),
    "marks in JSON": ('{"id": 1, "v": -999}\n{"id": 2, "v": -1}\n{"v": "?"}\n', "missing=['-999', '?']"),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_an_ordinary_file(case):
    assert culprits(*ORDINARY[case]) == [{"id": 2, "v": -1}]


def test_an_accent_stored_apart_is_joined_unless_the_field_is_declared_as_text():
    apart = "cafe\N{COMBINING ACUTE ACCENT}"
    assert culprits(f"v\n{apart}\n", test="r.v != 'café'") == [{"v": "café"}]
    assert culprits(f"v\n{apart}\n", "types={'v': str}", test="len(r.v) != 5") == [{"v": apart}]


def test_the_row_names_of_r():
    assert culprits('"id","v"\n"a",1,5\n"b",2,-1\n') == [{"row_names": "b", "id": 2, "v": -1}]


def test_one_record_with_a_list_is_no_reply():
    record = {"v": -1, "items": [{"n": 1}]}
    assert culprits(json.dumps(record)) == [record]


def test_the_records_of_a_reply_have_their_lines(folder):
    (folder / "a.json").write_text('{\n"data": [\n{"v": 1},\n{"v": -1}\n]}')
    assert check(one_rule("all(r.v > 0 for r in s)"), "a.json").violations[0].evidence["bindings"]["r"]["line"] == 4


@pytest.mark.parametrize(
    ("cell", "given"),
    [
        ("10/Mar/2025:07:00:00 +0100", "time_format='%d/%b/%Y:%H:%M:%S %z'"),
        ("2025-10-03 06", "time_format='%Y-%d-%m %H'"),
        ("100325.07", "time_format='%d%m%y.%H', tz='Europe/Rome'"),
        ("45726.25", "time_format='excel'"),
    ],
)
def test_a_stated_time_format(cell, given):
    assert culprits(f"t,v\n{cell},0\n", f"time='t', {given}") == [{"t": datetime(2025, 3, 10, 6, tzinfo=UTC), "v": 0}]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Москва", "cp1251"),
        ("Łódź Kraków", "cp1250"),
        ("東京 大阪", "cp932"),
        ("Besançon", "cp1252"),
        ("Größe", "cp1252"),
        ("Rīga", "cp1257"),
    ],
)
@pytest.mark.parametrize("above", [0, 20_000], ids=["at once", "after much ASCII"])
def test_encodings(text, encoding, above):
    content = ("name,v\n" + "x,1\n" * above + f"{text},0\n").encode(encoding)
    assert culprits(content) == [{"name": text, "v": 0}]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [(word, "cp1252") for word in ("Genève", "naïve", "m³", "µm", "Città", "Forlì", "Nîmes", "Ærø", "café")]
    + [("Plzeň", "cp1250"), ("Gdańsk", "cp1250"), ("Київ", "cp1251"), ("İzmir", "cp1254"), ("北京", "gbk")],
)
def test_one_word_is_never_taken_for_another(word, encoding):
    content, test = f"name\nx\n{word}\n".encode(encoding), f"r.name not in {{{word!r}, 'y'}}"
    assert culprits(content, f"encoding={encoding!r}", test=test) == [{"name": word}]
    try:
        outcome = culprits(content, test=test)
    except HoldtrueError as error:
        outcome = str(error)
    assert outcome == [{"name": word}] or "--encoding" in outcome


def test_a_file_has_one_encoding(monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_SIZES", (1 << 16, 1 << 16))
    filler = "x,1\n" * 40_000
    content = f"name,v\n{filler}Łódź Kraków,1\n{filler}Gdańsk,0\n{filler}ń,0\n"
    assert [each["name"] for each in culprits(content.encode("cp1250"))] == ["Gdańsk", "ń"]


def in_files(*columns, given="", test="r.x is not None"):
    for number, cells in enumerate(columns):
        with open(f"{number}.csv", "w", encoding="utf-8") as stream:
            stream.write("".join(f"{cell}\n" for cell in ["x", *cells]))
    return check(one_rule(f"all({test} for r in s)", f's = source("s", {given})'), "*.csv")


@pytest.mark.parametrize("given", ["", "time='x'"])
@pytest.mark.parametrize(
    "fractions",
    [
        (["1", "2"], ["200000001", "3"]),
        (["100000001", "200000001"], ["2", "3"]),
        (["100000001"], ["2"], ["3"], ["100000002"]),
    ],
)
def test_times_that_merge_in_different_batches(fractions, given):
    files = [[f"2025-03-10T08:00:00.{fraction}Z" for fraction in file] for file in fractions]
    with pytest.raises(HoldtrueError, match="less than a microsecond"):
        in_files(*files, given=given)
    assert not in_files(*files, given="types={'x': datetime}").violations


def test_currencies_that_differ_between_batches():
    assert len(in_files(["$1"], ["2"], ["$3"], test="r.x < 3").violations) == 1
    with pytest.raises(HoldtrueError, match=r"amounts in \$ and € make column 'x' text"):
        in_files(["$1"], ["2"], ["€3"], test="r.x < 3")


HOURS = "t,v\n" + "".join(f"2023-10-29 {time},1\n" for time in ["01:00", "02:00", "02:00", "02:30", "02:30", "03:00"])
NANOS = "t,v\n2025-03-10T08:00:00.000000900Z,1\n2025-03-10T08:00:00.000000100Z,0\n"
DOUBTFUL = {
    "inch marks": ('n\tv\n"nail\t-2\nnut\t3\npipe 5"\t4\n', "", "look like records", "quoting='none'", 1),
    "ditto marks": ('v,note\n6,"\n-1,new\n7,"\n', "", "look like records", "quoting='standard'", 0),
    "day counts": ("t,v\n45726.25,0\n", "time='t'", 'time_format="excel"', "time='t', unit='s'", 1),
    "dates as numbers": ("t,v\n20250310,0\n", "time='t'", "YYYYMMDD", "time='t', time_format='%Y%m%d'", 1),
    "a number among dates": ("t,v\n2025-03-10,1\n45727,1\n", "time='t'", "number among dates", None, 0),
    "interleaved hours": (HOURS, "time='t', tz='Europe/Rome'", "occurs twice", None, 0),
    "nanoseconds": (NANOS, "time='t'", "less than a microsecond", "time='t', types={'t': datetime}", 1),
    "a record above": ("1,-5\nid,v\n2,6\n", "", "looks like a record", "header_row=2", 0),
    "totals": ("n,v\na,1\nb,2\nTotal,3\n", "", "row of totals", None, 0),
    "two currencies": ("n,v\na,$1\nb,€2\n", "", "text", None, 0),
    "two files": (zipped({"a.csv": CSV, "b.csv": CSV}), "", "holds 2 files", None, 0),
    "two lists": (json.dumps({"a": RECORDS, "b": RECORDS}), "", "'a' or 'b'", None, 0),
    "cut short": (pa.compress(CSV * 99, "zstd", asbytes=True)[:-4], "", "cannot read", None, 0),
    "mixed encodings": ("n,v\nKöln,1\n".encode() + b"caf\xe9,1\n", "", "--encoding", None, 0),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_doubt_stops_the_run_until_it_is_settled(case):
    content, given, says, settled, count = DOUBTFUL[case]
    test = "r.v > 0 and r.t is not None" if "time=" in given else "r.v > 0"
    with pytest.raises(HoldtrueError, match=says):
        culprits(content, given, test=test)
    if settled:
        assert len(culprits(content, settled, test=test)) == count


@pytest.mark.parametrize(
    ("content", "given"),
    [
        ('id,v,note\n1,0,"called twice, no answer\nagain"\n', ""),
        ('v,note\n0,"Hello\nBob, hi"\n', ""),
        ("n,v\nShell,1\nBP,2\nTotal,0\n", ""),
        ("t,v\n1970-01-01 11:00,0\n", "time='t'"),
        (NANOS, "time='t'"),
    ],
)
def test_what_only_resembles_a_doubt_is_read(content, given):
    assert len(culprits(content, given)) == 1
