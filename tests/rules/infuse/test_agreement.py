"""The compiled engine and all nine tree checkers write what the oracle does, on random rules and input."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rules.infuse import oracle
from tests.rules.infuse.files import (
    change_lines,
    function_matcher,
    key_matcher,
    patterns_xml,
    raw_lines,
    report_of,
    rules_xml,
    written,
)
from tests.support import PAIRS, compiling

BY_NAME = """
def high(a): return int(a.level) >= 2
def first(a): return a.ctx_id == "ctx_0"
def same(a, b): return a.car == b.car
def twin(a, b): return a == b
def rising(a, b): return 0 < int(b.level) - int(a.level) < 3
def plain_twin(a, b):
    for _ in ():  # a loop keeps it in Python
        pass
    return a == b
def always(): return True
def at_least(record, level): return int(record.level) >= int(level)
"""
DISPATCHING = """
def bfunc(name, bindings):
    variables = name.split("/")[1:]
    assert set(bindings) == set(variables)
    return predicate(name.split("/")[0], [bindings[variable] for variable in variables])
def mfunc(name, fields, args):
    assert "ctx_id" not in fields
    return int(fields["level"]) >= int(args[0])
from tests.rules.infuse.test_agreement import predicate
"""
ARITIES = {"high": 1, "first": 1, "same": 2, "twin": 2, "plain_twin": 2, "rising": 2, "always": 0}
MATCHERS = {
    "": lambda fields: True,
    key_matcher("car", "x", "z"): lambda fields: fields.get("car") in ("x", "z"),
    function_matcher("at_least", 1): lambda fields: int(fields["level"]) >= 1,
}
ENGINES = [{"compile": "never"}, {"compile": "always"}, *({"engine": e, "links": links} for e, links in PAIRS)]
FIELDS = st.fixed_dictionaries({"car": st.sampled_from("xxy"), "level": st.sampled_from("0123")})
GAPPY_FIELDS = st.fixed_dictionaries({}, optional={"car": st.sampled_from("xy"), "level": st.sampled_from("023?")})


def predicate(name, contexts):
    a, b = [*contexts, None, None][:2]
    return {
        "high": lambda: int(a["level"]) >= 2,
        "first": lambda: a["ctx_id"] == "ctx_0",
        "same": lambda: a["car"] == b["car"],
        "twin": lambda: a["ctx_id"] == b["ctx_id"],
        "plain_twin": lambda: a["ctx_id"] == b["ctx_id"],
        "rising": lambda: 0 < int(b["level"]) - int(a["level"]) < 3,
        "always": lambda: True,
    }[name]()


@st.composite
def formulas(draw, patterns, scope=(), depth=4):
    """Variable names repeat and hide each other, and one pattern may be used many times."""
    kinds = ["bfunc"] * 3 * bool(scope) + (["forall", "exists"] * 2 * (len(scope) < 3) if depth else [])
    kind = draw(st.sampled_from(kinds + ["and", "or", "implies", "not"] * bool(depth) or ["bfunc"]))
    if kind == "bfunc":
        name = draw(st.sampled_from(list(ARITIES) if scope else ["always"]))
        return (
            kind,
            name,
            *draw(st.permutations([scope[-1], draw(st.sampled_from(scope))] if scope else []))[: ARITIES[name]],
        )
    if kind in ("forall", "exists"):
        variable = draw(st.sampled_from([f"v{len(scope) + 1}"] * 3 + ["v1", "w"]))
        return kind, variable, draw(st.sampled_from(patterns)), draw(formulas(patterns, (*scope, variable), depth - 1))
    return kind, *(draw(formulas(patterns, scope, depth - 1)) for _ in range(1 if kind == "not" else 2))


@st.composite
def constraints(draw):
    names = draw(
        st.lists(st.sampled_from(["pat_9", "pat_10", "pat_B", "set_9", "a"]), min_size=1, max_size=3, unique=True)
    )
    freshness = st.sampled_from(
        [("time", 3), ("time", 5), ("time", 0), ("time", 10**12), *(("number", n) for n in (2, 1, 0))]
    )
    patterns = [(name, *draw(freshness), draw(st.sampled_from(list(MATCHERS)))) for name in names]
    return {f"rule%{index}": draw(formulas(names)) for index in range(draw(st.integers(1, 2)))}, patterns


@st.composite
def records(draw, fields=FIELDS):
    steps = [1, 0, 2, 0, 4, *([-1, -6] if draw(st.booleans()) else [])]
    now = 0
    return [(now := now + draw(st.sampled_from(steps)), draw(fields)) for _ in range(draw(st.integers(3, 8)))]


def changes(patterns):
    names, ids = (
        st.sampled_from([*(name for name, *_ in patterns), "other"]),
        st.sampled_from(["ctx_0", "ctx_1", "ctx_10"]),
    )
    return st.lists(st.tuples(st.sampled_from("+++--u"), names, ids, FIELDS), min_size=4, max_size=16)


def named_with_variables(formula):
    """`bfunc` gets no order of variables, so the name carries it."""
    if formula[0] == "bfunc":
        return "bfunc", "/".join(formula[1:]), *formula[2:]
    return tuple(named_with_variables(part) if isinstance(part, tuple) else part for part in formula)


def assert_all_write(expected, rules, patterns, lines, dispatching, engines, **options):
    rules = {name: named_with_variables(formula) if dispatching else formula for name, formula in rules.items()}
    with written(rules_xml(rules), patterns_xml(patterns), DISPATCHING if dispatching else BY_NAME, lines) as folder:
        for engine in engines:
            report = report_of(folder, **engine, **options)
            assert (report.lines, report.errors) == (expected, []), engine


def raw_output(rules, patterns, raw):
    matching = [(name, kind, amount, MATCHERS[matcher]) for name, kind, amount, matcher in patterns]
    return oracle.output_of(rules, oracle.changes_of(matching, raw), predicate)


@compiling
@given(constraints(), records(), st.booleans())
def test_raw_records(small_batches, given_constraints, raw, dispatching):
    rules, patterns = given_constraints
    assert_all_write(raw_output(rules, patterns, raw), rules, patterns, raw_lines(raw), dispatching, ENGINES)


@given(constraints(), records())
def test_raw_records_in_one_batch(given_constraints, raw):
    rules, patterns = given_constraints
    engines = [{"compile": "never"}, {"engine": "pcc"}]
    assert_all_write(raw_output(rules, patterns, raw), rules, patterns, raw_lines(raw), False, engines)


@compiling
@given(constraints(), st.data(), st.booleans())
def test_changes(small_batches, given_constraints, data, dispatching):
    rules, patterns = given_constraints
    drawn = data.draw(changes(patterns))
    expected = oracle.output_of(rules, drawn, predicate)
    assert_all_write(expected, rules, patterns, change_lines(drawn), dispatching, ENGINES, changes=True)


@settings(max_examples=settings().max_examples // 16)
@given(constraints(), records(), st.sampled_from(["cg", "og", "mg"]))
def test_con_c_on_several_processes(eager_forks, given_constraints, raw, links):
    rules, patterns = given_constraints
    engines = [{"engine": "conc", "links": links, "jobs": 2}]
    assert_all_write(raw_output(rules, patterns, raw), rules, patterns, raw_lines(raw), False, engines)


@given(constraints(), records(GAPPY_FIELDS))
def test_the_engines_agree_where_predicates_are_undecided(given_constraints, raw):
    rules, patterns = given_constraints
    with written(rules_xml(rules), patterns_xml(patterns), BY_NAME, raw_lines(raw)) as folder:
        assert report_of(folder, compile="never").lines == report_of(folder, engine="pcc").lines
