"""A longer search for faults in the parsers, guided by coverage. What it finds becomes a case in test_parsers.py.

pip install atheris && python -m tests.tables.fuzz TARGET -max_total_time=300
"""

import os
import sys

import atheris

with atheris.instrument_imports(include=["holdtrue.tables"], exclude=["holdtrue.tables.formats.json_scan"]):
    from tests.tables import properties, workbooks

TOKENS = [
    *(bytes([byte]) for byte in b'{}[]":,;\t\\ \r\n0123456789-+./eETZ#ab\xe9'),
    *b'"a": "b": "" null true NaN NA inf \\u00e9 \r\n a,b\n a;b\n sep= \xc3\xa9 \xef\xbb\xbf 000 1.234 1,234'.split(
        b" "
    ),
    *b"2025-03-10 10/03/2025 10.03.2025 08:00:00 :250 .1234567 +01:00 Mar PM 24:00 9999 0001 0000".split(),
    *b"DT# 8.00.00 Mrz CET /Date( )/ ( ) WAHR #NV".split(),
]


def spelt(data):
    """Most bytes stand for a token, so that the search starts among texts that nearly make sense."""
    return b"".join(TOKENS[byte] if byte < len(TOKENS) else bytes([byte]) for byte in data)


def chosen(data, choices):
    return choices[data[0] % len(choices)] if data else choices[0]


def cells(data):
    texts = list(filter(None, spelt(data[1:]).decode(errors="ignore").split("\n")))
    if texts:
        properties.columns_are_read_as_their_cells_are(texts, chosen(data, properties.STYLES))


def sheet(data):
    """The first bytes say which part of a sound worksheet the others replace."""
    rows = workbooks.SAMPLE_ROWS
    start = chosen(data, range(len(rows)))
    stop = start + chosen(data[1:], range(8))
    workbooks.any_rows_are_read_or_refused(rows[:start] + spelt(data[2:]).decode(errors="ignore") + rows[stop:])


TARGETS = {
    "sheet": sheet,
    "csv": lambda data: properties.csv_is_the_same_wherever_it_is_cut(
        spelt(data[2:]), chosen(data, properties.DIALECTS), chosen(data[1:], range(1, 40))
    ),
    "scanner": lambda data: properties.the_scanner_agrees_or_gives_up(b'{"a":' + spelt(data) + b"}"),
    "array": lambda data: properties.an_array_is_read_as_python_reads_it(
        "[" + spelt(data[1:]).decode(errors="ignore") + "]", chosen(data, range(1, 40))
    ),
    "cells": cells,
    "file": lambda data: properties.any_file_is_read_or_refused(
        chosen(data, [b"", b"a,b\n", b"a;b\n"]) + spelt(data[1:])
    ),
}

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atheris.Setup([sys.argv[0], "-max_len=80", *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
