"""Helpers that the tests share."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import pytest
from hypothesis import reject, settings

import holdtrue
from holdtrue.core import SourceError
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


def compiling(test):
    """Fewer examples, for a property test in which each is compiled."""
    return settings(max_examples=settings().max_examples // 3)(test)


def at(seconds):
    return START + timedelta(seconds=seconds)


@contextmanager
def rules_file(text):
    """The imports take line 1, so the first line of `text` is line 2."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.py")
        path.write_text(IMPORTS + dedent(text).lstrip("\n"), "utf-8")
        yield path


@contextmanager
def accepted_rules(text, also=None):
    """For random rules: another is drawn if one is refused for a window that is too short, or `also` refuses it."""
    with rules_file(text) as path:
        try:
            for formula in load(path).formulas:
                also and also(formula)
        except SourceError as error:
            if "window" not in error.message and "deadline" not in error.message:
                raise
            reject()
        yield path


@contextmanager
def tiny_buffers():
    """Stages pause and resume all the time, and stores are thinned at every step."""
    with (
        patch.multiple("holdtrue.rules.engine.lanes", BUFFERED=1, OUT_ROOM=1, BLOCK=2),
        patch.multiple("holdtrue.rules.engine.engine", _BUDGETS={False: 1, True: 1}, SLACK=0),
        patch("holdtrue.rules.engine.engine._GROWTH_BETWEEN_TIDYINGS", 0),
        patch("holdtrue.rules.engine.archive._SLACK", -1000),
        patch("holdtrue.rules.engine.blocks.LEAF", 2),
        patch("holdtrue.rules.engine.folds._FEW", 0),
        patch("holdtrue.rules.engine.scans._FEW", 0),
        patch("holdtrue.rules.engine.prefetching._CACHED", 0),
    ):
        yield


def one_rule(body, declarations='s = source("s")'):
    return f"{dedent(declarations).strip()}\n@rule\ndef tested():\n    return {body}\n"


def check(text, data, **options):
    with rules_file(text) as path:
        return holdtrue.check(path, data, **options)


def links(findings):
    """(time, rule, ((variable, row or key), ...)) for each violation."""
    return in_order_of_keys(
        (
            f.evidence["time"],
            f.subjects[0],
            tuple((name, bound["row"]) for name, bound in f.evidence["bindings"].items()),
            tuple(sorted(f.evidence.get("keys", {}).items(), key=repr)),
        )
        for f in getattr(findings, "findings", findings)
        if f.kind == "violation"
    )


def in_order_of_keys(found):
    """The order of links that differ in their keys is not promised."""
    runs = (list(run) for _, run in groupby(found, lambda link: link[:2]))
    ordered = (sorted(run, key=repr) if any(link[3] for link in run) else run for run in runs)
    return [(time, rule, rows + keys) for run in ordered for time, rule, rows, keys in run]


def rows(result):
    return [dict(bindings) for _, _, bindings in links(result)]


def reference_links(path, records, until=None):
    """`records` are dicts with their final types, by source name."""
    rules = load(path)
    data = {
        source: [Row(number, record, None) for number, record in enumerate(records[name], 1)]
        for name, source in rules.sources.items()
    }
    return in_order_of_keys((v.time, v.rule, v.rows, v.keys) for v in replay(rules.formulas, data, until))


def case_inputs(case):
    return {path.stem: path for path in sorted(case.iterdir()) if path.suffix in (".csv", ".jsonl")}


def expected_links(case):
    return [
        (link["time"] and datetime.fromisoformat(link["time"]), link["rule"], _bound(link))
        for link in json.loads((case / "expected.json").read_text("utf-8"))
    ]


def _bound(link):
    return (*sorted(link["bindings"].items()), *sorted(link.get("keys", {}).items(), key=repr))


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
