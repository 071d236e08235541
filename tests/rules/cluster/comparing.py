"""A check in one process and on a pool, in a form that can be compared."""

import csv
import io
import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.rules.cluster import survey
from holdtrue.rules.cluster.run import ClusterRun
from holdtrue.rules.driver.run import Run
from holdtrue.rules.language.loading import load
from holdtrue.rules.options import Options
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import START


@contextmanager
def tiny_parts(size=100):
    """Cut files every few records. It holds in this process only."""
    with patch.multiple(survey, _PART_SIZES=(size, size), UNREAD_SAMPLE=0):
        yield


def outcome(rules, files, pool=None, *, notes=None, until=None, **options):
    """The findings and the skipped lines, or the error."""
    skipped, checked = io.BytesIO(), Options.checked(**{"jobs": 1, "compile": "never", **options})
    files = {name: [str(path) for path in paths] for name, paths in files.items()}
    common = {"until": until, "skipped_lines": skipped}
    try:
        if pool:
            run = ClusterRun(load(rules), files, checked, on_note=([] if notes is None else notes).append, **common)
            findings = list(run.findings(pool))
        else:
            findings = list(Run(load(rules), files, checked, **common).findings())
            findings[-1].evidence.pop("suspects", None)  # a cluster names none
    except HoldtrueError as error:
        return str(error)
    return findings, skipped.getvalue()


def _place(finding):
    return finding.subjects, finding.evidence["time"], [b["row"] for b in finding.evidence.get("bindings", {}).values()]


def comparable(result):
    """Without what docs/cluster.md lets differ: the count of exceptions, the failing call, and the order of keys."""
    if isinstance(result, str):
        return result
    (*findings, summary), skipped = result
    findings = [
        f for _, tied in groupby(findings, _place) for f in sorted(tied, key=lambda f: str(f.evidence.get("keys")))
    ]
    findings = [(f.subjects, f.evidence["time"]) if f.kind == "unknown" else f for f in findings]
    rules = [{**rule, "exceptions": None} for rule in summary.evidence["rules"]]
    return [*findings, replace(summary, evidence={**summary.evidence, "rules": rules})], skipped


@st.composite
def long_feeds(draw):
    """Several feeds in a row, some after a quiet stretch, so that there is more data than any halo."""
    reference, arrivals = draw(feeds())
    for _, more in draw(st.lists(feeds(), min_size=1, max_size=3)):
        shift = arrivals[-1][1]["t"] - START + timedelta(seconds=draw(st.sampled_from([0, 0, 40])))
        arrivals = arrivals + [(source, {**record, "t": record["t"] + shift}) for source, record in more]
    return reference, arrivals


@st.composite
def scenarios(draw):
    text, (reference, arrivals) = draw(rule_files(most_rules=3, new_forms=True)), draw(long_feeds())
    overtime = draw(st.sampled_from([None, None, -3, 3, 20]))
    until = None if overtime is None else arrivals[-1][1]["t"] + timedelta(seconds=overtime)
    if draw(st.integers(0, 3)) == 3:
        arrivals = draw(st.permutations(arrivals))
    if draw(st.integers(0, 5)) == 5:
        text = text.replace("    return int(n", "    assert number != -1\n    return int(n")
        text = text.replace("    return abs(", "    assert left != -1\n    return abs(")
    layout = draw(st.sampled_from([".jsonl", ".csv", ".parquet"])), draw(st.sampled_from([1, 1, 3]))
    options = {"until": until, "limit": None if " in {r" in text else draw(st.sampled_from([None, None, 0, 2]))}
    return text, (reference, arrivals), layout, draw(st.sampled_from([2, 3, 5, 9])), options


def write(path, records):
    if path.suffix == ".parquet":
        pa.parquet.write_table(pa.Table.from_pylist(records), path, row_group_size=2)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record, default=str) + "\n" for record in records), "utf-8")
    else:
        with path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, list(records[0]))
            writer.writeheader()
            writer.writerows(records)
    return path


def files_of(folder, feed, suffix, raw_batches=1):
    """Each source's records, in up to `raw_batches` files."""
    reference, arrivals = feed
    files = {}
    for name, records in {"ref": reference, **by_source(arrivals)}.items():
        size = len(records) // raw_batches + 1
        groups = [records[start : start + size] for start in range(0, len(records), size)]
        files[name] = [write(folder / f"{name}{at}{suffix}", group) for at, group in enumerate(groups)]
        files[name] = files[name] or [write(folder / f"{name}.jsonl", [])]
    return files
