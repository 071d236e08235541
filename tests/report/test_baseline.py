import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.report.support import BROKEN_RULE, RULES, junit_cases, orders, write, write_contracts
from tests.transform.support import arguments, xmi
from tests.transform.support import write as write_transformation

pytestmark = pytest.mark.usefixtures("folder")

SAMPLES = Path(__file__).parent / "baselines-2"
BASELINE = "--baseline", "known.jsonl"


@pytest.fixture
def against(holdtrue):
    """The status, and how many violations are new, known and gone."""

    def run(*command):
        status, output, errors = holdtrue(*command, *BASELINE, "--format", "jsonl")
        assert status != 2, errors
        counts = json.loads(output.splitlines()[-1])["evidence"]["baseline"]
        return status, counts["new"], counts["known"], counts["gone"]

    return run


@pytest.fixture
def adopt(against):
    return lambda *command: against(*command, "--update-baseline")


def assert_as_released(name, against, *command):
    """A fingerprint that changes would turn every known violation into a new one."""
    assert Path("known.jsonl").read_bytes() == (SAMPLES / f"{name}.jsonl").read_bytes()
    outcome = against(*command)
    shutil.copy(SAMPLES.with_name("baselines-1") / f"{name}.jsonl", "known.jsonl")
    assert (against(*command), outcome[1], outcome[3]) == (outcome, 0, 0)
    shutil.copy(SAMPLES / f"{name}.jsonl", "known.jsonl")


def test_it_survives_shifted_rows_moved_files_and_changed_types(adopt, against):
    assert adopt(*orders("a,-1", "b,2")) == (0, 0, 1, 0)
    write(moved_py=f"\n\n{RULES}", other_jsonl='{"id": "z", "total": 0.5}\n{"total": -1, "id": "a", "note": null}\n')
    assert against("check", "moved.py", "other.jsonl") == (0, 0, 1, 0)


def test_it_survives_reordered_rows_and_renamed_variables(adopt, against):
    rule = "from holdtrue import *\ns = source('s')\n@rule\n"
    rule += "def unique(): return all({0}.id != {1}.id for {0} in s for {1} in s if before({0}, {1}))"
    write(a_py=rule.format("a", "b"), b_py=rule.format("y", "x"), a_csv="id,n\n7,1\n7,2\n", b_csv="id,n\n7,2\n7,1\n")
    adopt("check", "a.py", "a.csv")
    assert against("check", "a.py", "b.csv") == against("check", "b.py", "a.csv") == (0, 0, 1, 0)


def test_it_survives_a_row_that_turns_other_columns_into_text(adopt, against):
    rows = "total,a,b,c,d,e,f,g\n-1,1.50,2.0,0.00001,TRUE,NA,2025-01-02,2025-01-02 10:00+01:00\n"
    rows += "1,1,1,1,true,1,2025-01-02,2025-01-02 10:00+01:00\n"
    write(rules_py=RULES, typed_csv=rows, text_csv=f"{rows}1{',soon' * 7}\n", other_csv=rows.replace("1.50", "1.51"))
    adopt("check", "rules.py", "typed.csv")
    assert_as_released("check-types", against, "check", "rules.py", "typed.csv")
    assert against("check", "rules.py", "text.csv") == (0, 0, 1, 0)
    assert against("check", "rules.py", "other.csv") == (1, 1, 0, 1)


def test_a_line_that_a_merge_repeated_excuses_no_more(adopt, against):
    adopt(*orders("a,-1"))
    header, line = Path("known.jsonl").read_text().splitlines()
    write(known_jsonl=f"\N{BOM}{header}\r\n{line}\r\n{line}\r\n")
    assert against(*orders("a,-1", "a,-1")) == (1, 1, 1, 0)


def test_what_is_named_after_its_line_cannot_become_known(holdtrue, folder):
    write(sheet_csv="trigger,invariant\nx,not x\n", trace_csv="x\n1\n")
    write_transformation(folder, "rule R { from b : A!Box to n : B!Bin }", "context B!Bin inv: self.name = 'x'")
    for command in (
        ["requirements", "check", "sheet.csv"],
        ["requirements", "monitor", "sheet.csv", "trace.csv"],
        ["transform", "verify", *arguments(folder)],
        ["transform", "run", *arguments(folder), xmi(folder, "<Box/>")],
    ):
        status, _, errors = holdtrue(*command, *BASELINE, "--update-baseline")
        assert (status, "a baseline needs a name" in errors, Path("known.jsonl").exists()) == (2, True, False)


def test_duplicates_are_counted_and_a_lookalike_is_new(adopt, against):
    adopt(*orders("a,-1", "a,-1"))
    assert against(*orders("a,-1", "a,-1", "a,-1")) == (1, 1, 2, 0)
    assert against(*orders("a,-1", "b,-1")) == (1, 1, 1, 1)


def test_the_limit_applies_to_what_is_new(adopt, holdtrue):
    known = [f"k{number},-1" for number in range(9)]
    adopt(*orders(*known), "--limit", 1)
    status, output, _ = holdtrue(*orders(*known, "n,-7", "m,-8"), *BASELINE, "--limit", 1)
    assert (status, "total=-7" in output, "total=-8" in output, "total=-1" in output) == (1, True, False, False)
    assert "... and 1 more" in output
    assert "violated (9 known)" in output
    assert "2 new violations, 9 known, 0 gone" in output


def test_an_unknown_is_never_known(adopt, against, holdtrue):
    command = orders("a,-1", more_rules=BROKEN_RULE)
    assert adopt(*command) == against(*command) == (3, 0, 1, 0)
    outcomes = junit_cases(holdtrue(*command, *BASELINE, "--format", "junit", "--limit", 0)[1])
    assert outcomes == {"positive": "passed", "modest": "passed", "broken": "error"}


def test_an_update_drops_only_what_is_surely_gone(adopt, against, holdtrue):
    command = orders("a,-1", "b,5000")
    adopt(*command)
    assert adopt(*command, "--only", "modest") == (0, 0, 1, 0)
    write(rules_py=RULES.replace("o.total > 0", "fails(o.total)") + BROKEN_RULE)
    assert adopt(*command) == (3, 0, 1, 0)
    assert adopt(*orders()) == (3, 0, 0, 0)
    assert against(*orders("b,5000")) == (0, 0, 1, 1)
    assert "--update-baseline drops what is gone" in holdtrue(*command, *BASELINE)[2]
    assert adopt(*command) == (0, 0, 1, 1)
    assert against(*orders("a,-1", "b,5000")) == (1, 1, 1, 0)


def test_a_longer_deadline_is_the_same_violation(adopt, against):
    rules = "from holdtrue import *\ns = source('s', time='t')\ndue = s.window('1m', after='{}')\n"
    rules += "@rule\ndef paid(): return all(o.paid for o in due)"
    write(a_py=rules.format("10m"), b_py=rules.format("20m"), s_csv="t,paid\n2025-01-01T08:00:00Z,false\n")
    adopt("check", "a.py", "s.csv", "--until", "2025-01-02T00:00:00Z")
    assert against("check", "b.py", "s.csv", "--until", "2025-01-03T00:00:00Z") == (0, 0, 1, 0)


def test_a_silence_on_another_day_is_new(adopt, against):
    rules = "from holdtrue import *\ns = source('s', time='t')\nrecent = s.window('1m')\n"
    write(rules_py=f"{rules}@rule\ndef alive(): return any(r.n for r in recent)")
    for day, run, outcome in ((1, adopt, (0, 0, 1, 0)), (2, against, (1, 1, 0, 1))):
        write(s_csv=f"t,n\n2025-01-0{day}T08:00:00Z,1\n2025-01-0{day}T09:00:00Z,1\n")
        assert run("check", "rules.py", "s.csv") == outcome


def test_the_instant_counts_only_where_records_can_be_reported_again(adopt, against):
    rules = "from holdtrue import *\ns, devices = source('s', time='t'), source('devices')\nrecent = s.window('1m')\n"
    rules += "@rule\ndef named(): return all(d.name is not None for d in devices)\n@rule\n"
    rules += "def alive(): return all(any(r.n == d.n for r in recent) for d in devices if d.since is not None)"
    write(rules_py=rules, devices_csv="since,n,name\n2020-01-01T00:00:00Z,1,\n")
    for day, run, outcome in ((1, adopt, (0, 0, 2, 0)), (2, against, (1, 1, 1, 1))):
        write(s_csv=f"t,n\n2025-01-0{day}T08:00:00Z,1\n2025-01-0{day}T09:00:00Z,1\n")
        assert run("check", "rules.py", "s=s.csv", "devices=devices.csv") == outcome
        assert [json.loads(line)["what"][:3] for line in Path("known.jsonl").read_text().splitlines()[1:]] == [
            "at ",
            "d: ",
        ]


def test_explain_goes_to_the_first_new_violation(adopt, holdtrue):
    rules = "from holdtrue import *\ns = source('s', time='t')\n@rule\ndef low(): return all(r.n < 5 for r in s)"
    write(rules_py=rules, s_csv=(rows := "t,n\n2025-01-01T08:00:00Z,7\n"))
    adopt("check", "rules.py", "s.csv")
    status, output, _ = holdtrue("explain", "rules.py", "s.csv", *BASELINE)
    assert (status, "apart from 1 known violation" in output) == (0, True)
    write(s_csv=f"{rows}2025-01-01T09:00:00Z,8\n")
    status, output, _ = holdtrue("explain", "rules.py", "s.csv", *BASELINE)
    assert (status, "n=8" in output, "n=7" in output) == (1, True, False)


def test_requirements(adopt, against):
    check, rows = ("requirements", "check", "sheet.csv"), ["A,x,y", "B,x,not y", "C,z,w", "D,z,not w"]
    write(sheet_csv="\n".join(["id,trigger,invariant", *rows[:3]]))
    assert adopt(*check) == (0, 0, 1, 0)
    assert_as_released("requirements-check", against, *check)
    assert against(*check, "--timeout", 1e-9) == (3, 0, 0, 0)
    write(sheet_csv="\n".join(["id,trigger,invariant", *reversed(rows)]))
    assert against(*check) == (1, 1, 1, 0)


def test_an_unrealizable_set_that_overlaps_a_known_one_is_new(adopt, against):
    check, rows = (
        ("requirements", "check", "sheet.csv", "--signals=signals.csv"),
        ["A,a,x,1", "B,b,not x,1", "C,c,not x,1"],
    )
    write(signals_csv="signal,direction\na,input\nb,input\nc,input\n")
    write(sheet_csv="\n".join(["id,trigger,invariant,final", *rows[:2]]))
    assert adopt(*check) == (0, 0, 1, 0)
    write(sheet_csv="\n".join(["id,trigger,invariant,final", *rows]))
    assert against(*check) == (1, 1, 1, 0)


def test_a_trace(adopt, against):
    monitor = "requirements", "monitor", "sheet.csv", "trace.csv"
    write(sheet_csv="id,trigger,invariant\nA,x,y\n", trace_csv="x,y\n1,0\n")
    adopt(*monitor)
    assert_as_released("requirements-monitor", against, *monitor)
    write(trace_csv="x,y\n0,1\n0,1\n1,0\n1,0\n")
    assert against(*monitor, "--limit", 1) == (1, 1, 1, 0)


def test_another_way_to_a_bad_state_is_new(adopt, against, holdtrue):
    check = "reach", "check", "m.dot", "log.csv"
    write(m_dot="digraph { __start0 -> a; a -> b [label=p]; a -> b [label=q]; b [bad=true] }", log_csv="p,q\n1,0\n")
    adopt(*check)
    write(log_csv="p,q\n0,0\n1,0\n0,0\n0,1\n0,0\n")
    assert against(*check) == (1, 1, 1, 0)
    output = holdtrue(*check, *BASELINE, "--limit", 1)[1]
    assert [line[:5] for line in output.splitlines() if line.startswith("row")] == ["row 4", "row 5"]


@pytest.mark.parametrize("later", ["1,1,1", "1,0,0\n1,1,1"], ids=["in the same row", "while it stays reachable"])
def test_a_known_path_does_not_cover_for_a_second(later, adopt, against, holdtrue):
    check = "reach", "check", "m.dot", "log.csv"
    edges = "a -> b [label=p]; a -> c [label=q]; c -> b [label=r]"
    write(m_dot=f"digraph {{ __start0 -> a; {edges}; b [bad=true] }}", log_csv="p,q,r\n1,1,0\n")
    assert adopt(*check) == (0, 0, 1, 0)
    write(log_csv=f"p,q,r\n{later}\n")
    assert against(*check) == (1, 1, 1, 0)
    assert "a --[q]--> c --[r]--> b" in holdtrue(*check, *BASELINE)[1]
    assert adopt(*check) == against(*check) == (0, 0, 1, 0)


def test_a_new_edge_to_a_known_bad_state_is_new(adopt, against):
    write(m_mmd="stateDiagram\n[*] --> on\nstate on {\n[*] --> a\na --> c\n}\na --> b : p\nclass b bad\n")
    adopt("reach", "check", "m.mmd")
    write(m_mmd=Path("m.mmd").read_text() + "c --> b : q\n")
    assert against("reach", "check", "m.mmd") == (1, 1, 1, 0)


def test_a_baseline_without_steps_still_hides_every_way(against):
    Path("known.jsonl").write_bytes((Path(__file__).parent / "baselines-1" / "reach-check.jsonl").read_bytes())
    write(m_dot="digraph { __start0 -> a; a -> b [label=p]; a -> b [label=q]; b [bad=true] }", log_csv="p,q\n1,1\n")
    assert against("reach", "check", "m.dot", "log.csv") == (0, 0, 1, 0)
    # The transition of the known path is now outranked, and the other one is taken.
    steps = '<transition event="p" target="c"/><transition event="p" target="b"/><transition event="q" target="b"/>'
    write(m_scxml=f'<scxml><state id="a">{steps}</state><state id="b" bad="true"/><state id="c"/></scxml>')
    assert against("reach", "check", "m.scxml", "log.csv") == (0, 0, 1, 0)


def test_a_transformed_model_with_many_violations(adopt, against, folder):
    rule = "rule R { from b : A!Box to n : B!Bin (name <- b.name) }"
    write_transformation(folder, rule, "context B!Bin inv named: self.name = 'x'")
    boxes = "".join(f'<Box name="{number}"/>' for number in range(25))
    assert adopt("transform", "run", *arguments(folder), xmi(folder, boxes)) == (0, 0, 25, 0)
    assert_as_released("transform-run", against, "transform", "run", *arguments(folder), xmi(folder, boxes))
    more = xmi(folder, f'<Box name="x"/>{boxes}<Box name="new"/>')
    assert against("transform", "run", *arguments(folder), more) == (1, 1, 25, 0)


def test_contracts(adopt, against):
    write_contracts()
    assert adopt("contracts", "check", "saved", "trace") == (3, 0, 1, 0)
    assert_as_released("contracts-check", against, "contracts", "check", "saved", "trace")
    write(saved="holdtrue contracts 1\n[m:C]\ninvariant self.n > 6\ninvariant self.n > 5\n")
    assert against("contracts", "check", "saved", "trace") == (1, 1, 1, 0)


def test_a_run_that_stopped_is_no_pass(adopt, folder):
    write_transformation(folder, "rule R { from b : A!Box to n : B!Bin } rule S { from b : A!Box to n : B!Bin }")
    assert adopt("transform", "run", *arguments(folder), xmi(folder, "<Box/>")) == (3, 0, 1, 0)


def test_a_known_conflict_leaves_the_postconditions_unknown(adopt, folder):
    rules = "rule R { from b : A!Box to n : B!Bin } rule S { from b : A!Box to n : B!Bin }"
    write_transformation(folder, rules, "context B!Bin inv named: self.name = 'x'")
    assert adopt("transform", "verify", *arguments(folder)) == (3, 0, 1, 0)


def test_a_newly_failing_subgoal_is_new(adopt, against, folder):
    rule = "rule {0} {{ from b : A!Box (b.name {1} 'a') to n : B!Bin (name <- '{2}') }}"
    for name, run, outcome in (("x", adopt, (0, 0, 1, 0)), ("x", against, (0, 0, 1, 0)), ("y", against, (1, 1, 0, 0))):
        rules = rule.format("R", "=", "y") + rule.format("S", "<>", name)
        write_transformation(folder, rules, "context B!Bin inv named: self.name = 'x'")
        assert run("transform", "verify", *arguments(folder)) == outcome
        if run is adopt:
            assert_as_released("transform-verify", against, "transform", "verify", *arguments(folder))


def test_an_update_rewrites_version_1_and_keeps_what_it_cannot_tell(adopt, against):
    command = orders("b,5000", "a,-1", "a,-1")
    adopt(*command)
    assert_as_released("check", against, *command)
    shutil.copy(SAMPLES.with_name("baselines-1") / "check.jsonl", "known.jsonl")
    assert adopt(*command, "--only", "modest") == (0, 0, 1, 0)
    assert against(*command) == adopt(*command) == (0, 0, 3, 0)
    assert_as_released("check", against, *command)


def write_values_that_read_differently(n):
    columns = {
        "narrow": pa.array([0.1, 3.0, 2.7], pa.float32()),
        "wide": [0.1, 0.2, 2.7],
        "also_narrow": pa.array([1.0, 0.3, 0.7], pa.float32()),
        "listed": pa.array([[0.1], None, []], pa.list_(pa.float32())),
    }
    pq.write_table(pa.table({"v": n, **columns}), "floats.parquet")
    pq.write_table(pa.table({"v": [-4], "raw": [b"ab"], "text": ["cd"]}), "bytes.parquet")
    Path("accents.csv").write_text("v,apart,joined\n-5,cafe\u0301,caf\u00e9\n", "utf-8")
    write(long_csv="v,x\n-6,1234567890123456789\n1,1.5\n", rules_py=rule(POSITIVE))


@pytest.mark.parametrize(
    ("file", "known"), [("floats.parquet", 3), ("bytes.parquet", 1), ("accents.csv", 1), ("long.csv", 1)]
)
def test_version_1_knows_records_whose_values_now_read_differently(against, file, known):
    shutil.copy(SAMPLES.with_name("baselines-1") / "check-values.jsonl", "known.jsonl")
    write_values_that_read_differently([-1, -2, -3])
    assert against("check", "rules.py", file) == (0, 0, known, 6 - known)
    write_values_that_read_differently([-1, -3, -2])
    assert against("check", "rules.py", "floats.parquet") == (1, 2, 1, 5)


def rule(body, options=""):
    return f"from holdtrue import *\ns = source('s')\n@rule({options})\ndef r(): return {body}\n"


POSITIVE = "all(r.v > 0 for r in s)"
ROLES = "all(any(r.role == k for r in s) for k in ('admin', 'auditor'))"


@pytest.mark.parametrize(
    ("body", "before", "after", "new"),
    [
        (ROLES, "role admin", "role auditor", 1),
        (ROLES, "role guest", "role auditor", 0),
        (ROLES, "role auditor", "role guest", 1),
        ("all(sum(r.v for r in s if r.k == k) < 5 for k in {r.k for r in s})", "k,v a,9", "k,v b,9", 1),
        ("all(sum(r.v for r in s if r.k == k) < 5 for k in {r.k for r in s})", "k,v a,9", "k,v b,1 a,7", 0),
        (POSITIVE, "id,v,note 1,-1,x", "batch_id,id,v,note 7,1,-1,y", 0),
        (POSITIVE, "order_id,v,note 1,-1,x", "batch_id,order_id,v 7,1,-1", 0),
        (POSITIVE, "order_id,v 1,-1", "order_id,v 2,-1", 1),
        (POSITIVE, "city,v Rome,-1", "note,city,v x,Rome,-1", 0),
        (POSITIVE, "city,v Rome,-1", "city,v Oslo,-1", 1),
    ],
)
def test_the_same_part_of_a_rule_fails_on_the_same_record(body, before, after, new, adopt, against):
    write(rules_py=rule(body), a_csv=before.replace(" ", "\n"), b_csv=after.replace(" ", "\n"))
    adopt("check", "rules.py", "a.csv")
    assert against("check", "rules.py", "b.csv")[:2] == (new, new)


def test_a_new_warning_does_not_fail_a_run_whose_errors_are_known(adopt, against):
    more = "@rule(severity='warning')\ndef small(): return all(o.total < 5 for o in orders)"
    assert adopt(*orders("a,-1", "b,7", more_rules=more)) == (0, 0, 2, 0)
    assert against(*orders("a,-1", "b,7", "c,8", more_rules=more)) == (0, 1, 2, 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("id,total\n", "known.jsonl:1: error: this is not a baseline"),
        ('{"holdtrue": "baseline", "version": 3}', "version 3"),
        ('{"holdtrue": "baseline", "version": 1, "command": "reach check"}', "of `holdtrue reach check`"),
        ('{"holdtrue": "baseline", "version": 1, "command": "check"}\n<<<<<<< HEAD\n', "known.jsonl:2: error: a merge"),
        ('{"holdtrue": "baseline", "version": 1, "command": "check"}\n{"subj', "known.jsonl:2: error: this line"),
    ],
)
def test_another_file_is_refused_and_kept(text, problem, holdtrue):
    write(known_jsonl=text)
    status, _, errors = holdtrue(*orders("a,-1"), *BASELINE, "--update-baseline")
    assert (status, problem in errors, Path("known.jsonl").read_text()) == (2, True, text)


def test_bad_usage(adopt, holdtrue):
    assert "--update-baseline writes it" in holdtrue(*orders(), *BASELINE)[2]
    assert "needs --baseline" in holdtrue(*orders(), "--update-baseline")[2]
    assert holdtrue(*orders(), "--baseline", "no/folder", "--update-baseline")[:2] == (2, "")
    write(known_jsonl="")
    adopt(*orders())
    assert "would be lost" in holdtrue(*orders(), *BASELINE, "-o", "known.jsonl")[2]
