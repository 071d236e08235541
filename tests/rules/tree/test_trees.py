"""The paper's tree checkers find what the compiled engine finds, and do the work that the paper says."""

import os
from datetime import timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue.core import SourceError
from holdtrue.rules.tree.paper_language import in_paper_language
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import (
    CASES,
    PAIRS,
    accepted_rules,
    at,
    case_inputs,
    links,
    one_rule,
    reference_links,
    rules_file,
    run_with,
)

EXIT_RULE = one_rule(
    "all(implies(any(v1.car == v2.car for v2 in ramp_a), not any(v1.car == v3.car for v3 in ramp_b)) for v1 in out)",
    'out, ramp_a, ramp_b = source("out"), source("ramp_a"), source("ramp_b")',
)
CARS = {"out": [{"car": 1}, {"car": 2}], "ramp_a": [{"car": 1}], "ramp_b": [{"car": 1}, {"car": 2}]}
BEYOND_THE_PAPER = {
    "card_velocity", "limits_by_key", "order_totals", "paid_in_time", "sensor_statistics", "sensor_steps",
    "service_levels", "ticket_process", "whole_and_so_far",
}  # fmt: skip
COUNTING = """
s = source("s", time="t")
import os
def noted(x, y):
    with open(__file__ + ".calls", "a") as log:
        print(os.getpid(), file=log)
    return True
"""


def violations(findings):
    return [finding for finding in findings if finding.kind == "violation"]


def counts(findings):
    stats = findings[-1].evidence["stats"]
    return stats["links_generated"], stats["links_used"]


@pytest.mark.parametrize(("engine", "policy"), PAIRS)
def test_worked_cases_give_the_same_findings(engine, policy):
    for case in (case for case in CASES if case.name not in BEYOND_THE_PAPER):
        expected = run_with(case / "rules.py", case_inputs(case))
        found = run_with(case / "rules.py", case_inputs(case), engine=engine, links=policy)
        assert (violations(found), found[-1].message) == (violations(expected), expected[-1].message), case.name


@pytest.mark.parametrize("case", [case for case in CASES if case.name in BEYOND_THE_PAPER], ids=lambda case: case.name)
def test_other_forms_are_refused(case):
    with pytest.raises(SourceError, match="the paper's checkers do not know"):
        run_with(case / "rules.py", case_inputs(case), engine="pcc")


@given(rule_files(), feeds(), st.sampled_from([0, 3, 20]))
def test_all_nine_agree_with_the_reference_and_the_compiled_engine(small_batches, text, feed, overtime):
    reference, arrivals = feed
    data, until = {"ref": reference, **by_source(arrivals)}, arrivals[-1][1]["t"] + timedelta(seconds=overtime)
    with accepted_rules(text, in_paper_language) as path:
        compiled = run_with(path, data, until=until, compile="never")
        assert links(compiled) == reference_links(path, data, until)
        runs = {pair: run_with(path, data, until=until, engine=pair[0], links=pair[1], stats=True) for pair in PAIRS}
    for pair, findings in runs.items():
        assert violations(findings) == violations(compiled), pair
    for engine in ("ecc", "pcc", "conc"):
        generated, used = zip(*(counts(runs[engine, policy]) for policy in ("cg", "og", "mg")), strict=True)
        assert generated[0] >= generated[1] >= generated[2] == used[0] == used[1] == used[2]
    assert counts(runs["pcc", "cg"]) <= counts(runs["ecc", "cg"]) == counts(runs["conc", "cg"])


@settings(max_examples=settings().max_examples // 16)
@given(rule_files(most_rules=1), feeds(), st.sampled_from(["cg", "og", "mg"]))
def test_con_c_on_several_processes_does_what_ecc_does(eager_forks, text, feed, policy):
    data = {"ref": feed[0], **by_source(feed[1])}
    with accepted_rules(text, in_paper_language) as path:
        alone, shared = (run_with(path, data, engine=e, links=policy, stats=True, jobs=3) for e in ("ecc", "conc"))
    assert (shared[:-1], counts(shared)) == (alone[:-1], counts(alone))
    assert shared[-1].evidence["rules"] == alone[-1].evidence["rules"]


@pytest.mark.parametrize(("policy", "generated"), [("cg", 15), ("og", 15), ("mg", 7)])
def test_the_papers_example(policy, generated):
    """Fig. 4: 8 of 15 links are redundant, and section III-A says that OG saves none of them."""
    with rules_file(EXIT_RULE) as path:
        findings = run_with(path, CARS, engine="ecc", links=policy, stats=True)
    assert links(findings) == [(None, "tested", (("v1", 1), ("v2", 1), ("v3", 1)))]
    assert counts(findings) == (generated, 7)


def test_og_prunes_what_the_formula_can_never_use():
    with rules_file(one_rule("all(any(a.x < b.x for b in s) for a in s)")) as path:
        found = [counts(run_with(path, [{"x": 1}, {"x": 2}], engine="ecc", links=p, stats=True)) for p in ("cg", "og")]
    # CG: four predicates, two `any` and the root. OG: the false `any` and the root.
    assert found == [(7, 2), (2, 2)]


def test_pcc_generates_links_late_for_a_subtree_that_it_has_not_touched():
    windows = 's = source("s", time="t")\nlefts, rights = (s.window(where=lambda r: r.side == x) for x in "lr")'
    data = [{"t": at(0), "side": "l"}, {"t": at(1), "side": "r"}, {"t": at(2), "side": "r"}]
    with rules_file(one_rule("all(False for a in lefts) or all(False for b in rights)", windows)) as path:
        findings = run_with(path, data, engine="pcc", links="mg", stats=True)
    assert [rows for _, _, rows in links(findings)] == [(("a", 1), ("b", 2)), (("a", 1), ("b", 3))]
    # None while the rule holds; then two for each side and one for the root; then two for the new row and two roots.
    assert counts(findings) == (9, 9)


def calls_and_processes(engine, rows):
    with rules_file(one_rule("all(noted(a.x, b.x) for a in s for b in s)", COUNTING)) as path:
        run_with(path, [{"t": at(x), "x": x} for x in range(rows)], engine=engine, jobs=2)
        callers = path.with_name("rules.py.calls").read_text().split()
    return len(callers), set(map(int, callers))


def test_ecc_evaluates_everything_again_and_pcc_nothing():
    assert calls_and_processes("ecc", 4) == (1 + 4 + 9 + 16, {os.getpid()})
    assert calls_and_processes("pcc", 4) == (16, {os.getpid()})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Con-C stays on one core")
def test_con_c_evaluates_in_other_processes(eager_forks):
    calls, processes = calls_and_processes("conc", 2)
    assert (calls, len(processes)) == (1 + 4, 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Con-C stays on one core")
def test_a_worker_that_dies_makes_the_rule_unknown(eager_forks):
    dying = f"""
        import os
        s = source("s")
        def fine(x):
            assert x  # this keeps it in Python
            return os.getpid() == {os.getpid()} or os._exit(x)
    """
    with rules_file(one_rule("all(fine(r.x) for r in s)", dying)) as path:
        unknown, summary = run_with(path, [{"x": 9}, {"x": 9}], engine="conc", jobs=2)
    assert (unknown.message, summary.evidence["verdict"]) == ("a worker process ended without an answer", "unknown")


@pytest.mark.parametrize("engine", ["ecc", "pcc", "conc"])
@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("all(broken(r.x) for r in s)", "unknown"),
        ("all(broken(r.x) for r in s if r.x < 2)", "holds"),
        ("all(broken(r.x) for r in s if any(r.x < q.x for q in s))", "holds"),
        ("all(not any(r.x < q.x for q in s) or broken(r.x) for r in s)", "holds"),
        ("any(broken(r.x) for r in s)", "holds"),
        ("all(r.x < 2 for r in s) and all(broken(q.x) for q in s)", "unknown"),
    ],
)
def test_an_exception_counts_only_where_the_rule_needs_the_result(eager_forks, engine, body, verdict):
    declarations = 's = source("s")\ndef broken(x):\n    assert x < 2\n    return True'
    with rules_file(one_rule(body, declarations)) as path:
        assert run_with(path, [{"x": 1}, {"x": 2}], engine=engine, jobs=2)[-1].evidence["verdict"] == verdict


def test_a_link_is_not_reported_again_when_old_ones_are_forgotten(monkeypatch):
    monkeypatch.setattr("holdtrue.rules.tree.engine._SLACK", 0)
    with rules_file(one_rule("all(r.x for r in s.window('3s'))", 's = source("s", time="t")')) as path:
        found = links(run_with(path, [{"t": at(t), "x": 0} for t in range(12)], engine="pcc", limit=11))
    assert [rows for _, _, rows in found] == [(("r", row),) for row in range(1, 12)]
    assert all(first[0] < second[0] for first, second in pairwise(found))
