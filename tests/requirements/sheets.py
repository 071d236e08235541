"""Sheets for the tests: written out, or drawn at random."""

import csv
import tempfile
from pathlib import Path
from textwrap import dedent

from hypothesis import settings
from hypothesis import strategies as st

from holdtrue import requirements

ATTRIBUTES = ("trigger", "invariant", "final", "delay", "reaction", "release")
HEADER = f"id,{','.join(ATTRIBUTES)}\n"
SEMANTICS = ("default", "strong", "handover", "paper")
FEWER = settings(max_examples=settings().max_examples * 2 // 5)


def sheet(text, **options):
    """`text` is CSV. Unless it starts with its own header, it has the columns of HEADER."""
    text = dedent(text).lstrip("\n")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sheet.csv")
        path.write_text(text if text.startswith("id,") else HEADER + text, "utf-8")
        return requirements.load(path, **options)


def sheet_of(rows, **options):
    """`rows` are dicts by column."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sheet.csv")
        with path.open("w", newline="") as stream:
            writer = csv.DictWriter(stream, ["id", *ATTRIBUTES, "assumption"])
            writer.writeheader()
            writer.writerows(rows)
        return requirements.load(path, **options)


def subjects(findings, kind):
    return sorted(list(finding.subjects) for finding in findings if finding.kind == kind)


def only(findings, kind):
    (finding,) = (finding for finding in findings if finding.kind == kind)
    return finding


def random_formula(random, leaves, depth=1):
    if depth and random.random() < 0.4:
        parts = random_formula(random, leaves, depth - 1), random_formula(random, leaves, depth - 1)
        return f"({parts[0]} {random.choice(['and', 'or'])} {parts[1]})"
    return random.choice(["", "", "not "]) + random.choice(leaves)


def random_row(random, name, leaves, timers):
    """Each attribute is often a constant, as in real sheets."""
    usual = {
        "trigger": ["True"] + [None] * 6,
        "invariant": ["True", None],
        "final": ["True", "True", "False", None, None],
        "delay": ["True", "False", None],
        "reaction": ["True", None, None, None],
        "release": ["False", "False", None],
    }
    row = {"id": name}
    for attribute, choices in usual.items():
        row[attribute] = random.choice(choices) or random_formula(random, leaves)
        if timers and random.random() < (0.35 if attribute in ("final", "delay") else 0.1):
            timer = f"passed(cycles={random.randint(1, 3)})"
            row[attribute] = random.choice([timer, timer, random_formula(random, [timer, random.choice(leaves)], 2)])
    if row["final"] == "False":
        row["reaction"] = "True"
    if timers and random.random() < 0.15:  # an on-delay
        row["release"] = f"not {row['trigger']}"
    return row


@st.composite
def random_sheets(draw, *, semantics=SEMANTICS, sizes=(2, 3), assumptions=True, past=False):
    """Rows over the Boolean signals a and b, and either the Boolean c or the number n; and options for `load`."""
    random = draw(st.randoms(use_true_random=True))
    options = {"semantics": random.choice(semantics), "first_step": random.choice(["steady", "steady", "from-false"])}
    leaves = ["a", "b", "a", "b", *random.choice([["c", "c"], ["n > 1", "n <= 0", "n == 1"]])]
    if random.random() < 0.5:
        leaves += [f"{random.choice(['rise', 'fall', 'high', 'low'])}({random.choice(leaves)})" for _ in range(2)]
    timers = options["semantics"] != "paper" and random.random() < 0.5
    if past:
        one, other = random.choices(leaves, k=2)
        more = [f"prev({one})", f"prev({one}, {other})", f"since({one}, {other})", f"held({one}, cycles=2)", "first()"]
        leaves += random.choices([*more, "n - prev(n) > 0", "prev(prev(n), 1) == n", "1 / n < 2"], k=3)
    rows = [random_row(random, f"R{number}", leaves, timers) for number in range(1, random.choice(sizes) + 1)]
    if assumptions and random.random() < 0.25:
        rows.append({**random_row(random, "A", leaves, timers), "assumption": "yes"})
    return rows, options
