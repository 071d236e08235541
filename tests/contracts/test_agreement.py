"""Each fast path against a slow, obvious one."""

import re

import numpy as np
import z3
from hypothesis import given
from hypothesis import strategies as st

from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.logic.translation import Theory
from holdtrue.contracts.traces.columns import column_of
from holdtrue.contracts.traces.daikon.calls import paired
from holdtrue.contracts.traces.daikon.lines import Lines
from holdtrue.contracts.traces.trace import Samples

SMALL = st.integers(-4, 4)
EDGES = st.sampled_from([2**31, 2**53, 2**53 + 1, 2**62, -(2**63), 2**63 - 1, 2**64])
KINDS = [SMALL, st.booleans(), SMALL | EDGES, st.floats() | st.just(2.0**53), st.none() | SMALL | st.floats(0, 1)]


def expressions(operators):
    def compound(parts):
        binary = st.builds("({} {} {})".format, parts, st.sampled_from(operators.split()), parts)
        shapes = st.sampled_from(["(not {0})", "(-{0})", "({0} in (1, {1}))", "(0 <= {0} < {1})", "min({0}, {1})"])
        return binary | st.builds(str.format, shapes, parts, parts)

    return st.recursive(st.sampled_from(["a", "b", "a", "b", "0", "3"]), compound, max_leaves=5)


@given(
    text=expressions("+ - * // % & / < <= == != and or"),
    rows=st.tuples(*[st.sampled_from(KINDS)] * 2).flatmap(
        lambda kinds: st.lists(st.tuples(*kinds), min_size=1, max_size=4)
    ),
)
def test_columns_agree_with_python(text, rows):
    def outcome(a, b):
        try:
            return bool(eval(text, {"a": a, "b": b}))
        except (ArithmeticError, TypeError):
            return None

    columns = dict(zip("ab", map(column_of, zip(*rows, strict=True)), strict=True))
    table = Table(Samples(columns, np.ones(len(rows))), {})
    expected = [outcome(*row) for row in rows]
    assert table.holds(text, table.everywhere) == all(expected)
    assert [table.counts[where].sum() for where in table.truth(text)] == [expected.count(True), expected.count(False)]


@given(text=expressions("+ - * // % < <= == != and or"), a=SMALL, b=st.booleans())
def test_z3_never_rules_out_what_python_computes(text, a, b):
    try:
        truth = bool(eval(text, {"a": a, "b": b}))
    except ZeroDivisionError:
        return
    theory = Theory({"a": "int", "b": "bool"}, {})
    theory.assume(f"a == {a} and b == {b} and {'' if truth else 'not '}{text}")
    assert theory.solver.check() == z3.sat


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=1))
def test_pairing_agrees_with_stacks(events):
    stacks, expected = {}, set()
    for position, (is_exit, nonce) in enumerate(events):
        if not is_exit:
            stacks.setdefault(nonce, []).append(position)
        elif stacks.get(nonce):
            expected.add((stacks[nonce].pop(), position))
    positions = np.argsort([is_exit for is_exit, _ in events], kind="stable")
    entries = sum(not is_exit for is_exit, _ in events)
    starts, ends = paired(np.array([nonce for _, nonce in events])[positions], positions, entries)
    assert set(zip(positions[starts], positions[ends + entries], strict=True)) == expected


@given(st.lists(st.integers(-(10**19), 10**19).map(str) | st.text("-0189 x:/", max_size=4), min_size=1))
def test_lines_become_the_integers_that_python_reads(texts):
    numbers = Lines("".join(f"{text}\n" for text in texts).encode()).integers(np.arange(len(texts)))
    are_plain = all(re.fullmatch(r"-?\d{1,18}", text) for text in texts)
    assert (None if numbers is None else numbers.tolist()) == (list(map(int, texts)) if are_plain else None)
