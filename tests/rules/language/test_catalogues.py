"""The checks of other tools can be said as rules: each holds on one small input, and fails on another.

The names are those of dbt-utils' generic tests, dbt-expectations' README, Declare4Py's templates, and QARTOD's manual
for gliders.
"""

from datetime import timedelta

import pytest

from tests.support import START, at, check, one_rule

IMPORTS = """
from collections import Counter
from fnmatch import fnmatchcase
from statistics import mean, median, mode, stdev
"""

TABLES = """
t, u = source("t"), source("u")
timed = source("timed", time="at")
"""
ROWS = [
    {"id": 1, "g": "a", "x": 10, "y": 5, "name": "ann", "gone": None, "start": 0, "end": 2, "at": at(0)},
    {"id": 2, "g": "a", "x": 12, "y": 5, "name": "bob", "gone": None, "start": 2, "end": 4, "at": at(3600)},
    {"id": 3, "g": "a", "x": 13, "y": 4, "name": "cyd", "gone": None, "start": 5, "end": 6, "at": at(7200)},
    {"id": 4, "g": "b", "x": 15, "y": 2, "name": "dee", "gone": None, "start": 6, "end": 9, "at": at(10800)},
]


def last(**fields):
    return [*ROWS[:-1], ROWS[-1] | fields]


def every(**fields):
    return [row | fields for row in ROWS]


LONGER, WIDER = [*ROWS, ROWS[0] | {"id": 5, "name": "eve"}], every(extra=1)
NARROWER = [{name: value for name, value in row.items() if name != "y"} for row in ROWS]
STALE = [row | {"at": row["at"] - timedelta(days=2)} for row in ROWS]
NAMES = list(ROWS[0])

DBT_UTILS = {
    "equal_rowcount": ("len(t) == len(u)", LONGER),
    "fewer_rows_than": ("len([r for r in t if r.g == 'a']) < len(u)", LONGER),
    "equality": ("{(r.id, r.x) for r in t} == {(o.id, o.x) for o in u}", last(x=0)),
    "expression_is_true": ("all(r.x + r.y <= 17 for r in t)", last(y=3)),
    "recency": ("max(r.at for r in t) >= NOW - days(1)", STALE),
    "at_least_one": ("any(r.x is not None for r in t)", every(x=None)),
    "not_constant": ("len({r.g for r in t}) > 1", every(g="a")),
    "not_empty_string": ("all(r.name.strip() != '' for r in t)", last(name=" ")),
    "cardinality_equality": ("Counter(r.g for r in t) == Counter(o.g for o in u)", last(g="a")),
    "not_null_proportion": ("mean(r.x is not None for r in t) >= 0.9", last(x=None)),
    "not_accepted_values": ("all(r.g not in ('x', 'y') for r in t)", last(g="x")),
    "relationships_where": ("all(r.id in {o.id for o in u if o.x > 0} for r in t if r.g == 'b')", last(id=9)),
    "mutually_exclusive_ranges": (
        "all(previous(r, order_by='start').end <= r.start < r.end for r in t)",
        last(start=5),
    ),
    "sequential_values": ("all(r.id == previous(r, order_by='id').id + 1 for r in t)", last(id=5)),
    "unique_combination_of_columns": ("len({(r.g, r.x) for r in t}) == len(t)", last(g="a", x=10)),
    "accepted_range": ("all(0 <= r.x <= 20 for r in t)", last(x=21)),
}
DBT_EXPECTATIONS = {
    "column_to_exist": ("'y' in t.columns", NARROWER),
    "row_values_to_have_recent_data": ("any(r.at >= NOW - days(1) for r in t)", STALE),
    "grouped_row_values_to_have_recent_data": (
        "all(max(r.at for r in t if r.g == g) >= NOW - days(1) for g in {r.g for r in t})",
        [*ROWS[:-1], STALE[-1]],
    ),
    "table_aggregation_to_equal_other_table": (
        "all(sum(r.x for r in t if r.g == g) == sum(o.x for o in u if o.g == g) for g in {r.g for r in t})",
        last(x=0),
    ),
    "table_column_count_to_be_between": ("5 <= len(t.columns) <= 9", WIDER),
    "table_column_count_to_equal_other_table": ("len(t.columns) == len(u.columns)", WIDER),
    "table_columns_to_not_contain_set": ("not t.columns & {'extra', 'password'}", WIDER),
    "table_columns_to_contain_set": ("{'x', 'y'} <= t.columns", NARROWER),
    "table_column_count_to_equal": ("len(t.columns) == 9", WIDER),
    "table_columns_to_match_ordered_list": (
        f"list(t.columns) == {NAMES}",
        [dict(reversed(row.items())) for row in ROWS],
    ),
    "table_columns_to_match_set": (f"t.columns == set({NAMES})", WIDER),
    "table_row_count_to_be_between": ("1 <= len(t) <= 4", LONGER),
    "table_row_count_to_equal_other_table": ("len(t) == len(u)", LONGER),
    "table_row_count_to_equal_other_table_times_factor": ("len(t) == 4 * len([o for o in u if o.g == 'b'])", LONGER),
    "table_row_count_to_equal": ("len(t) == 4", LONGER),
    "column_values_to_be_unique": ("all(previous(r, per='id') is None for r in t)", last(id=1)),
    "column_values_to_not_be_null": ("all(r.x is not None for r in t)", last(x=None)),
    "column_values_to_be_null": ("all(r.gone is None for r in t)", last(gone=1)),
    "column_values_to_be_of_type": ("all(isinstance(r.x, int) for r in t)", every(x="ten")),
    "column_values_to_be_in_type_list": ("all(isinstance(r.x, (int, float)) for r in t)", every(x="ten")),
    "column_values_to_have_consistent_casing": (
        "len({r.name.lower() for r in t}) == len({r.name for r in t})",
        last(name="Ann"),
    ),
    "column_values_to_be_in_set": ("all(r.g in {'a', 'b'} for r in t)", last(g="c")),
    "column_values_to_be_between": ("all(10 <= r.x <= 15 for r in t)", last(x=9)),
    "column_values_to_not_be_in_set": ("all(r.g not in {'x', 'y'} for r in t)", last(g="y")),
    "column_values_to_be_increasing": ("all(r.x > previous(r, order_by='id').x for r in t)", last(x=13)),
    "column_values_to_be_decreasing": ("all(r.y <= previous(r, order_by='id').y for r in t)", last(y=6)),
    "column_value_lengths_to_be_between": ("all(1 <= len(r.name) <= 4 for r in t)", last(name="deedee")),
    "column_value_lengths_to_equal": ("all(len(r.name) == 3 for r in t)", last(name="di")),
    "column_values_to_match_regex": ("all(re.search('^[a-z]+$', r.name) for r in t)", last(name="d3")),
    "column_values_to_not_match_regex": ("not any(re.search('[0-9]', r.name) for r in t)", last(name="d3")),
    "column_values_to_match_regex_list": (
        "all(any(re.search(p, r.name) for p in ['^[ab]', '^[cd]']) for r in t)",
        last(name="eve"),
    ),
    "column_values_to_not_match_regex_list": (
        "not any(re.search(p, r.name) for r in t for p in ['@', '[0-9]'])",
        last(name="d@e"),
    ),
    "column_values_to_match_like_pattern": ("all(fnmatchcase(r.name, '???') for r in t)", last(name="di")),
    "column_values_to_not_match_like_pattern": ("not any(fnmatchcase(r.name, '*@*') for r in t)", last(name="d@e")),
    "column_values_to_match_like_pattern_list": (
        "all(any(fnmatchcase(r.name, p) for p in ['a*', 'b*', '*d*']) for r in t)",
        last(name="eve"),
    ),
    "column_values_to_not_match_like_pattern_list": (
        "not any(fnmatchcase(r.name, p) for r in t for p in ['*@*', '*&*'])",
        last(name="d&e"),
    ),
    "column_distinct_count_to_equal": ("len({r.g for r in t}) == 2", every(g="a")),
    "column_distinct_count_to_be_greater_than": ("len({r.g for r in t}) > 1", every(g="a")),
    "column_distinct_count_to_be_less_than": ("len({r.y for r in t}) < 4", [*ROWS, ROWS[0] | {"y": 0}]),
    "column_distinct_values_to_be_in_set": ("{r.g for r in t} <= {'a', 'b', 'c'}", last(g="d")),
    "column_distinct_values_to_contain_set": ("{r.g for r in t} >= {'b'}", last(g="d")),
    "column_distinct_values_to_equal_set": ("{r.g for r in t} == {'a', 'b'}", last(g="a")),
    "column_distinct_count_to_equal_other_table": ("len({r.g for r in t}) == len({o.g for o in u})", last(g="a")),
    "column_mean_to_be_between": ("12 <= mean(r.x for r in t) <= 13", last(x=50)),
    "column_median_to_be_between": ("12 <= median(r.x for r in t) <= 13", last(x=0)),
    "column_quantile_values_to_be_between": ("14 <= quantile((r.x for r in t), 0.95) <= 15", last(x=50)),
    "column_stdev_to_be_between": ("1 <= stdev(r.x for r in t) <= 3", last(x=50)),
    "column_unique_value_count_to_be_between": ("2 <= len({r.g for r in t}) <= 3", every(g="a")),
    "column_proportion_of_unique_values_to_be_between": ("0.8 <= len({r.x for r in t}) / len(t) <= 1", last(x=10)),
    "column_most_common_value_to_be_in_set": ("mode(r.g for r in t) in {'a'}", every(g="b")),
    "column_max_to_be_between": ("14 <= max(r.x for r in t) <= 20", last(x=0)),
    "column_min_to_be_between": ("1 <= min(r.x for r in t) <= 10", last(x=0)),
    "column_sum_to_be_between": ("45 <= sum(r.x for r in t) <= 55", last(x=0)),
    "column_pair_values_A_to_be_greater_than_B": ("all(r.x > r.y for r in t)", last(x=0)),
    "column_pair_values_to_be_equal": ("all(r.g == r.name for r in t if r.id > 4)", LONGER),
    "column_pair_values_to_be_in_set": (
        "all((r.g, r.y) in {('a', 5), ('a', 4), ('b', 2)} for r in t)",
        last(y=5),
    ),
    "select_column_values_to_be_unique_within_record": ("all(len({r.id, r.x, r.y}) == 3 for r in t)", last(y=4)),
    "multicolumn_sum_to_equal": ("sum(r.x + r.y for r in t) == 66", last(x=0)),
    "compound_columns_to_be_unique": ("all(previous(r, per=('g', 'x')) is None for r in t)", last(g="a", x=10)),
    "column_values_to_be_within_n_moving_stdevs": (
        """all(
            abs(r.x - mean(earlier)) <= 3 * stdev(earlier)
            for r in timed
            if len(earlier := [n.x for n in timed if r.at - days(7) <= n.at < r.at]) > 1
        )""",
        last(x=50),
    ),
    "column_values_to_be_within_n_stdevs": (
        "all(abs(r.x - mean(n.x for n in t)) <= 1.4 * stdev(n.x for n in t) for r in t)",
        last(x=500),
    ),
    "row_values_to_have_data_for_every_n_datepart": (
        "all(any(r.at.hour == hour for r in t) for hour in range(8, 12))",
        last(at=at(0)),
    ),
}


def verdict(body, declarations, data):
    return check(one_rule(body, IMPORTS + declarations), data).verdict


@pytest.mark.parametrize("name", DBT_UTILS | DBT_EXPECTATIONS)
def test_dbt(name):
    body, broken = (DBT_UTILS | DBT_EXPECTATIONS)[name]
    declarations = f"{TABLES}NOW = datetime.fromisoformat('{START + timedelta(hours=5)}')"
    found = [verdict(body, declarations, {"t": rows, "u": ROWS, "timed": rows}) for rows in (ROWS, broken)]
    assert found == ["holds", "violated"]


LOG = """
log = source("log", time="at")
A, B = (log.window(where=lambda e: e.step == step) for step in "ab")

def count(step, case):
    return sum(e.step == step for e in log if e.case == case)

def response():
    return all(any(b.case == a.case and before(a, b) for b in B) for a in A)

def precedence():
    return all(any(a.case == b.case and before(a, b) for a in A) for b in B)

def alternate(first, second):
    return all(
        any(b.case == a.case and before(a, b) and before(b, c) for b in second)
        for a in first for c in first if a.case == c.case and before(a, c)
    )

def chain_response():
    return all(any(b.case == a.case and previous(b, per="case") == a and before(a, b) for b in B) for a in A)

def chain_precedence():
    return all(previous(b, per="case") is not None and previous(b, per="case").step == "a" for b in B)

def never_later():
    return not any(a.case == b.case and before(a, b) for a in A for b in B)

def never_next():
    return not any(previous(b, per="case").step == "a" for b in B)
"""
CASES = "for case in {e.case for e in log}"
DECLARE = {  # the steps of one case that satisfy the template, and of one that breaks it
    "Existence": (f"all(count('a', case) >= 1 {CASES})", "cac", "cbc"),
    "Absence": (f"all(count('a', case) < 2 {CASES})", "cac", "aca"),
    "Exactly": (f"all(count('a', case) == 2 {CASES})", "aca", "cac"),
    "Init": ("all(e.step == 'a' for e in log if previous(e, per='case') is None)", "acb", "cab"),
    "End": ("all(any(n.case == e.case and before(e, n) for n in log) for e in log if e.step != 'a')", "cba", "cab"),
    "Choice": (f"all(count('a', case) or count('b', case) {CASES})", "cbc", "ccc"),
    "Exclusive Choice": (f"all((count('a', case) > 0) != (count('b', case) > 0) {CASES})", "cbc", "acb"),
    "Responded Existence": ("all(any(b.case == a.case for b in log.whole() if b.step == 'b') for a in A)", "bca", "ca"),
    "Co-Existence": (f"all((count('a', case) > 0) == (count('b', case) > 0) {CASES})", "bca", "bcc"),
    "Response": ("response()", "aacb", "abac"),
    "Alternate Response": ("response() and alternate(A, B)", "acbab", "aacb"),
    "Chain Response": ("chain_response()", "abcab", "abacb"),
    "Precedence": ("precedence()", "acbb", "bcab"),
    "Alternate Precedence": ("precedence() and alternate(B, A)", "acbab", "acbb"),
    "Chain Precedence": ("chain_precedence()", "abcab", "abacb"),
    "Succession": ("response() and precedence()", "aacbb", "bab"),
    "Alternate Succession": ("response() and precedence() and alternate(A, B) and alternate(B, A)", "acbab", "aabb"),
    "Chain Succession": ("chain_response() and chain_precedence()", "abcab", "abb"),
    "Not Responded Existence": (f"all(implies(count('a', case), not count('b', case)) {CASES})", "aca", "bca"),
    "Not Co-Existence": ("not any(a.case == b.case for a in A for b in B)", "aca", "bca"),
    "Not Response": ("never_later()", "bca", "acb"),
    "Not Precedence": ("never_later()", "bba", "bab"),
    "Not Succession": ("never_later()", "bac", "aacb"),
    "Not Chain Response": ("never_next()", "acb", "cab"),
    "Not Chain Precedence": ("never_next()", "bacb", "bab"),
    "Not Chain Succession": ("never_next()", "cbca", "abc"),
}


def events(*cases):
    return [
        {"at": at(n), "case": case, "step": step} for case, steps in enumerate(cases) for n, step in enumerate(steps)
    ]


@pytest.mark.parametrize("name", DECLARE)
def test_declare(name):
    body, good, bad = DECLARE[name]
    assert [verdict(body, LOG, events(good, steps)) for steps in (good, bad)] == ["holds", "violated"]


SENSORS = """
s = source("s", time="at")
SEASONS = {3: (5, 15)}

def last(r):
    return previous(r, per="probe")
"""
READINGS = [
    {"at": at(60 * n), "probe": probe, "lat": 54.1, "lon": 7.9, "raw": f"$T,{n}", "profile": n // 3, "depth": n % 3}
    | {"temp": temp, "salinity": 34 + n / 10, "density": 1025 + n % 3}
    for n, temp in enumerate([10, 10.4, 10.1, 10.5, 10.2, 10.6])
    for probe in "pq"
]
QARTOD = {  # the change to one probe's fifth reading
    "Timing/Gap": ("all(r.at - last(r).at <= minutes(1) for r in s)", {"at": at(270)}),
    "Syntax": (r"all(re.fullmatch(r'\$T,\d+', r.raw) for r in s)", {"raw": "$T,"}),
    "Location": ("all(distance_km(r.lat, r.lon, 54.1, 7.9) < 2 for r in s)", {"lat": 0}),
    "Gross Range": ("all(-2 <= r.temp <= 40 for r in s)", {"temp": 99}),
    "Pressure": ("all(r.depth > previous(r, per=('probe', 'profile')).depth for r in s)", {"depth": 0}),
    "Climatology": ("all(SEASONS[r.at.month][0] <= r.temp <= SEASONS[r.at.month][1] for r in s)", {"temp": 20}),
    "Spike": ("all(abs(last(r).temp - (last(last(r)).temp + r.temp) / 2) <= 2 for r in s)", {"temp": 13}),
    "Rate of Change": (
        """all(
            abs(r.temp - last(r).temp)
            <= 3 * stdev(n.temp for n in s if n.probe == r.probe and r.at - hours(25) <= n.at < r.at)
            for r in s
        )""",
        {"temp": 13},
    ),
    "Flat Line": (
        "not any(abs(r.temp - last(r).temp) < 0.11 and abs(r.temp - last(last(r)).temp) < 0.41 for r in s)",
        {"temp": 10.5},
    ),
    "Multi-Variate": (
        "not any(abs(r.temp - last(r).temp) > 1 and abs(r.salinity - last(r).salinity) > 1 for r in s)",
        {"temp": 13, "salinity": 30},
    ),
    "Attenuated Signal": (
        """all(
            max(recent) - min(recent) >= 0.2
            for r in s
            if len(recent := [n.temp for n in s if n.probe == r.probe and r.at - minutes(1) <= n.at <= r.at]) > 1
        )""",
        {"temp": 10.5},
    ),
    "Previous Profile": (
        "all(abs(r.temp - previous(r, per=('probe', 'depth')).temp) <= 1 for r in s)",
        {"temp": 13},
    ),
    "TS Curve/Space": (
        "all(inside(r.temp, r.salinity, [(5, 33), (15, 33), (15, 36), (5, 36)]) for r in s)",
        {"salinity": 30},
    ),
    "Density Inversion": (
        "all(r.density >= previous(r, per=('probe', 'profile')).density - 0.03 for r in s)",
        {"density": 1024},
    ),
    "Neighbor": (  # of the manual for fixed stations, in place of the previous profile
        "all(abs(a.temp - b.temp) <= 1 for a in s for b in s if a.at == b.at and a.probe < b.probe)",
        {"temp": 13},
    ),
}


@pytest.mark.parametrize("name", QARTOD)
def test_qartod(name):
    body, change = QARTOD[name]
    broken = [row | change if number == 8 else row for number, row in enumerate(READINGS)]
    assert [verdict(body, SENSORS, rows) for rows in (READINGS, broken)] == ["holds", "violated"]
