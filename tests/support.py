"""Helpers that the tests share."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from textwrap import dedent

import pytest

import holdtrue
from holdtrue.rules.driver.run import Run
from holdtrue.rules.language.loading import load
from holdtrue.rules.options import Options
from holdtrue.rules.reference.replay import replay
from holdtrue.tables.reading.batch import Row

ROOT = Path(__file__).parent.parent
CASES = sorted((ROOT / "tests" / "cases" / "check").iterdir())
PAIRS = [(engine, links) for engine in ("ecc", "pcc", "conc") for links in ("cg", "og", "mg")]
START = datetime(2025, 3, 10, 8, tzinfo=UTC)
IMPORTS = "import math, re; from datetime import *; from holdtrue import *\n"


def at(seconds):
    return START + timedelta(seconds=seconds)


@contextmanager
def rules_file(text):
    """The imports take line 1, so the first line of `text` is line 2."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.py")
        path.write_text(IMPORTS + dedent(text).lstrip("\n"), "utf-8")
        yield path


def one_rule(body, declarations='s = source("s")'):
    return f"{dedent(declarations).strip()}\n@rule\ndef tested():\n    return {body}\n"


def check(text, data, **options):
    with rules_file(text) as path:
        return holdtrue.check(path, data, **options)


def links(findings):
    """(time, rule, ((variable, row), ...)) for each violation."""
    return [
        (f.evidence["time"], f.subjects[0], tuple((name, b["row"]) for name, b in f.evidence["bindings"].items()))
        for f in getattr(findings, "findings", findings)
        if f.kind == "violation"
    ]


def rows(result):
    return [dict(bindings) for _, _, bindings in links(result)]


def reference_links(path, records, until=None):
    """`records` are dicts with their final types, by source name."""
    rules = load(path)
    data = {
        source: [Row(number, record, None) for number, record in enumerate(records[name], 1)]
        for name, source in rules.sources.items()
    }
    return [(found.time, found.rule, found.rows) for found in replay(rules.formulas, data, until)]


def case_inputs(case):
    return {path.stem: path for path in sorted(case.iterdir()) if path.suffix in (".csv", ".jsonl")}


def expected_links(case):
    return [
        (link["time"] and datetime.fromisoformat(link["time"]), link["rule"], tuple(sorted(link["bindings"].items())))
        for link in json.loads((case / "expected.json").read_text("utf-8"))
    ]


def run_with(path, data, **options):
    """Like `holdtrue.check`, with the options that only the command line has."""
    until = options.pop("until", None)
    return list(Run(load(path), data, Options.checked(**options), until=until).findings())


def command(*arguments):
    return [sys.executable, "-m", "holdtrue", *map(str, arguments)]


def run_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, check=False, timeout=120, **options)


def lacking(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; .ci/run shows how")
