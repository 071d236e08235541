"""One table, saved as people save it. Each form takes rows of text, and gives a file's name and its bytes."""

import csv
import gzip
import io
import json
import re
from contextlib import suppress
from datetime import datetime

import openpyxl


def text(rows, separator=",", end="\n", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return stream.getvalue().replace("\n", end)


def saved(change=lambda rows: rows, *, above="", encoding="utf-8", name="table.csv", **options):
    return lambda rows: (name, (above + text(change(rows), **options)).encode(encoding))


def header(change):
    return lambda rows: [list(map(change, rows[0])), *rows[1:]]


def cells(pattern, change):
    return lambda rows: [rows[0], *([change(c) if re.fullmatch(pattern, c) else c for c in row] for row in rows[1:])]


def numbers(thousands, mark):
    def written(cell):
        return format(typed(cell), ",").translate({ord(","): thousands, ord("."): mark})

    return cells(r"-?\d+(\.\d+)?", written)


def times(written):
    return cells(r"\d{4}-.*", lambda cell: written(typed(cell)))


def times_as(pattern):
    return times(lambda time: time.strftime(pattern).replace("#", f"{time.microsecond // 1000}"))


def typed(cell):
    with suppress(ValueError):
        return json.loads(cell or "null")
    with suppress(ValueError):
        return datetime.fromisoformat(cell.removesuffix("Z"))
    return cell


def workbook(*, above=(), indent=0, others=()):
    def form(rows):
        book, stream = openpyxl.Workbook(), io.BytesIO()
        for row in others:
            book.active.append(row)
        sheet = book.create_sheet("Table")
        for row in [*above, *([None] * indent + list(map(typed, row)) for row in rows)]:
            sheet.append(row)
        book.save(stream)
        return "table.xlsx", stream.getvalue()

    return form


def as_json(write, name="table.json", encoding="utf-8"):
    def form(rows):
        records = [dict(zip(rows[0], map(typed, row), strict=True)) for row in rows[1:]]
        return name, write(json.loads(json.dumps(records, default=datetime.isoformat))).encode(encoding)

    return form


def lines_of_json(records, end="\n", **options):
    return "".join(json.dumps(record, ensure_ascii=False, **options) + end for record in records)


def gzipped(form):
    return lambda rows: (form(rows)[0] + ".gz", gzip.compress(form(rows)[1]))


def padded(rows, *added):
    return [[*row, *[""] * (len(rows[0]) - len(row))] for row in added]


def with_spaces(rows):
    return "table.csv", "".join(", ".join(text([[c]])[:-1] if c else "" for c in row) + "\n" for row in rows).encode()


def mixed_line_ends(rows):
    return "table.csv", "".join(text([row], end=("\n", "\r\n", "\r")[n % 3]) for n, row in enumerate(rows)).encode()


CLEAN = saved()
OF_ANY_TABLE = {
    "semicolons": saved(separator=";"),
    "tabs": saved(separator="\t"),
    "tabs in .tsv": saved(separator="\t", name="table.tsv"),
    "pipes": saved(separator="|", name="table.txt"),
    "sep=;": saved(separator=";", above="sep=;\r\n"),
    "sep=:": saved(separator=":", above="sep=:\n"),
    "BOM": saved(encoding="utf-8-sig"),
    "UTF-16": saved(encoding="utf-16", separator="\t", end="\r\n"),
    "UTF-16, big-endian": saved(encoding="utf-16-be", above="\ufeff"),
    "Windows-1252": saved(encoding="cp1252"),
    "CRLF": saved(end="\r\n"),
    "CR": saved(end="\r"),
    "CR in Windows-1252": saved(end="\r", encoding="cp1252"),
    "mixed line ends": mixed_line_ends,
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "spaces after commas": with_spaces,
    "a title": saved(above="Plant 7, line 2; week 11\n\n"),
    "a title as Excel saves it": saved(lambda rows: [*padded(rows, ["Plant 7"], []), *rows]),
    "details of the export": saved(lambda rows: [*padded(rows, ["Site", "Lyon"], ["Date", "2025-03-20"]), *rows]),
    "comments": saved(above='# a 5" pipe, a pump\n# unit: °C\n'),
    "a header that is a comment": saved(above="# "),
    "blank lines": saved(lambda rows: [part for row in rows for part in ([], row)]),
    "empty rows": saved(lambda rows: [*rows[:2], *padded(rows, []), *rows[2:], *padded(rows, [], [])]),
    "empty columns at the end": saved(lambda rows: [[*row, "", ""] for row in rows]),
    "a separator after each record": saved(lambda rows: [rows[0], *([*row, ""] for row in rows[1:])]),
    "a separator after the header": saved(lambda rows: [[*rows[0], ""], *rows[1:]]),
    "names in capitals": saved(header(str.upper)),
    "names with stray spaces": saved(header(lambda name: f" {name}\N{NO-BREAK SPACE}")),
    "TRUE": saved(cells("true|false", str.upper)),
    "WAHR": saved(cells("true|false", {"true": "WAHR", "false": "FALSCH"}.get), separator=";"),
    "gzip": gzipped(saved(separator=";", encoding="utf-16")),
    "xlsx": workbook(),
    "xlsx with a title and a margin": workbook(above=[["Plant 7"], []], indent=1),
    "xlsx with notes on another sheet": workbook(others=[["Read me"], ["made by", "the historian"]]),
    "xlsx, gzipped": gzipped(workbook()),
}
OF_VALUES = {
    "decimal commas": saved(numbers("", ","), separator=";"),
    "decimal commas in quotes": saved(numbers("", ",")),
    "1,234.5": saved(numbers(",", ".")),
    "1.234,5": saved(numbers(".", ","), separator=";"),
    "1.234,5 between tabs": saved(numbers(".", ","), separator="\t"),
    "1 234,5": saved(numbers("\N{NO-BREAK SPACE}", ","), separator=";", encoding="cp1252"),
    "1'234.5": saved(numbers("'", "."), separator=";"),
    "a minus sign": saved(cells(r"-\d.*", lambda cell: cell.replace("-", "\N{MINUS SIGN}"))),
    **{word: saved(cells("", lambda _, word=word: word)) for word in ("NA", "N/A", "null", "#N/A", "#NV")},
    "JSON Lines": as_json(lines_of_json, "table.jsonl"),
    "JSON Lines with CR": as_json(lambda records: lines_of_json(records, "\r"), "table.jsonl"),
    "JSON Lines in Windows-1252": as_json(lines_of_json, "table.jsonl", "cp1252"),
    "a JSON array in Windows-1252": as_json(lambda rows: json.dumps(rows, ensure_ascii=False), encoding="cp1252"),
    "a Siemens data log": lambda rows: ("table.csv", (text(rows, end="\r\n") + "//END   \r\n").encode()),
    "the end mark of DOS": lambda rows: ("table.csv", (text(rows, end="\r\n") + "\x1a").encode()),
    "a JSON array": as_json(json.dumps),
    "an indented JSON array in UTF-16": as_json(lambda records: json.dumps(records, indent=2), encoding="utf-16"),
    "indented JSON objects": as_json(lambda records: lines_of_json(records, indent=1)),
}
WHERE_A_BOOLEAN_IS_REQUIRED = {
    f"{true} and {false}": saved(cells("true|false", {"true": true, "false": false}.get), separator=";")
    for true, false in [
        ("yes", "no"),
        ("ON", "Off"),
        ("t", "f"),
        ("Ja", "Nein"),
        ("1", "0"),
        ("1.0", "0.0"),
        ("1,0", "0,0"),
    ]
}
OF_TIMES = {
    "ISO without zone or T": saved(times_as("%Y-%m-%d %H:%M:%S.%f")),
    "ISO with an offset": saved(times(lambda time: f"{time.replace(hour=time.hour + 5).isoformat()}+05:00")),
    "ISO, compact": saved(times_as("%Y%m%dT%H%M%S.%fZ")),
    "seven digits, as Windows writes": saved(times_as("%Y-%m-%dT%H:%M:%S.%f0Z")),
    "a colon before milliseconds": saved(times_as("%Y-%m-%d %H:%M:%S:#")),
    "year first with slashes": saved(times_as("%Y/%m/%d %H:%M:%S.%f")),
    "day first": saved(times_as("%d/%m/%Y %H:%M:%S.%f")),
    "day first with points": saved(times_as("%d.%m.%Y %H:%M:%S,%f"), separator=";"),
    "day first, short year": saved(times_as("%d-%m-%y %H:%M:%S.%f")),
    "month first": saved(times(lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:{t:%M:%S.%f}")),
    "12 hours": saved(times_as("%m/%d/%Y %I:%M:%S.%f %p")),
    "10-Mar-2025": saved(times_as("%d-%b-%Y %H:%M:%S.%f")),
    "March 10, 2025": saved(times_as("%A, %B %d, %Y at %I:%M:%S.%f %p UTC")),
    "seconds since 1970": saved(times(lambda time: str((time - datetime(1970, 1, 1)).total_seconds()))),
}
