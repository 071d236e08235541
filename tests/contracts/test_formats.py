"""Traces and saved contracts. The samples of released versions must open for ever."""

import gzip
from operator import methodcaller
from pathlib import Path

import pytest

from holdtrue import HoldtrueError, contracts
from holdtrue.contracts.checking.findings import check
from holdtrue.contracts.language.saved import load_saved, saved_lines
from holdtrue.contracts.traces.daikon import lines
from holdtrue.contracts.traces.daikon.reader import read_dtraces
from holdtrue.contracts.traces.native import read_traces

SAMPLES = Path(__file__).parent / "samples"
TRACE, SAVED, DTRACE = (SAMPLES / name for name in ("version_1.trace", "version_1.contracts", "stack.dtrace"))


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def test_a_trace_of_version_1():
    *found, summary = contracts.infer(TRACE).findings
    assert (summary.evidence["calls"], summary.evidence["warnings"]) == (6, [])
    assert "if self.gate != Gate.LOCKED: raise RuntimeError" in [finding.message for finding in found]


def test_traces_merge(folder):
    assert read_traces([TRACE, TRACE]).call_count() == 12
    assert read_traces([written(folder, "both", TRACE.read_bytes() * 2)]).call_count() == 12


def test_a_truncated_trace_loads_up_to_the_cut(folder):
    whole = TRACE.read_bytes()
    for cut in range(whole.index(b"\n"), len(whole) - 2, 37):
        trace = read_traces([written(folder, "cut", whole[:cut])])
        kept = whole[:cut].splitlines()
        assert trace.call_count() == sum(line.startswith(b'["call"') and line in whole.splitlines() for line in kept)
        assert trace.warnings == ["cut is cut short; the calls before the cut were read"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x80\x04K\x01.", "bad:1: error: this is not a trace"),
        (b'{"holdtrue":"trace","version":3}\n', "this trace has version 3"),
        (b'{"holdtrue":"trace","version":1}\n["call","f","",[]]\n', "bad:2: error: this is not a line of a trace"),
    ],
)
def test_bad_traces(folder, content, message):
    with pytest.raises(HoldtrueError, match=message):
        read_traces([written(folder, "bad", content)])


def test_saved_contracts_of_version_1():
    def statements(lines):
        return [line.partition("  #")[0] for line in lines if line and not line.startswith(("#", "inferred"))][1:]

    assert statements(saved_lines(load_saved(SAVED))) == statements(SAVED.read_text().splitlines())
    assert check(load_saved(SAVED), read_traces([TRACE]))[-1].evidence["broken"] == 0


def test_the_samples_of_version_2():
    saved, trace = load_saved(SAMPLES / "version_2.contracts"), read_traces([SAMPLES / "version_2.trace"])
    lines = (SAMPLES / "version_2.contracts").read_text().splitlines()
    assert list(saved_lines(saved)) == [line.partition("  # ")[0] for line in lines]
    counts = check(saved, trace)[-1].evidence
    assert (counts["broken"], counts["unknown"], counts["calls"], trace.has_failed) == (0, 0, 9, True)


def test_each_kind_of_line_follows_from_itself(folder, holdtrue):
    saved = SAMPLES / "version_2.contracts"
    claims = [line for line in saved.read_text().splitlines() if line.startswith(("hold", "[", "inv", "po", "ra", "y"))]
    status, output, _ = holdtrue("contracts", "score", str(saved), str(written(folder, "claims", "\n".join(claims))))
    assert (status, "10 of 10 claims follow" in output) == (0, True)


def test_a_command_that_failed_is_known_from_its_warning_in_version_1(folder):
    failed = TRACE.read_text().replace('["end"', '["warning","the command ended with status 1"]\n["end"')
    assert [read_traces([file]).has_failed for file in (TRACE, written(folder, "failed", failed))] == [False, True]


def test_a_guard_may_hold_colons_and_hashes(folder):
    text = "holdtrue contracts 1\r\n[m:f]\r\n\tpost if a[1:] == ':#': result  # why\r\n"
    (contract,) = load_saved(written(folder, "saved", text)).points["m:f"].contracts
    assert (contract.guard, contract.claim) == ("a[1:] == ':#'", "result")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("psot x > 0", "saved:3:1: error: did not expect 'psot' here(?s:.*)did you mean 'post'"),
        ("post x >", "saved:3:8: error: the expression ends too early"),
        ("pre old(self.x) > 0", "saved:3:5: error: old"),
        ("post open('f')", "cannot make this call"),
        ("post ().__class__", "attributes of this value are not recorded"),
        ("post all(e.real for e in x)", "attributes of this value are not recorded"),
        ("post raise KeyError", "expected 'post if CONDITION: raise NAME'"),
        ("post x == 'open", "unterminated string"),
        ("types x: integer", "expected a name, ':' and a type"),
        ("const N = f()", "a literal"),
        ("post changes nothing", "needs to know the fields"),
        ("post changes only x", "expected fields"),
        ("pre unchanged self.x", "can say what changes"),
        ("raises", "expected the names of exceptions"),
        ("raises KeyError ValueError", "names with commas"),
        ("enum self.x", "the members of its Enum"),
    ],
)
def test_mistakes_in_saved_contracts(folder, line, message):
    with pytest.raises(HoldtrueError, match=message):
        load_saved(written(folder, "saved", f"holdtrue contracts 1\n[m:f]\n{line}\n"))


def columns_of(*files):
    (routine,) = read_dtraces(files).routines.values()
    return routine.point().key, {name: column.tolist() for name, column in routine.calls.samples.columns.items()}


@pytest.mark.parametrize("block_size", [7, 1 << 20])
@pytest.mark.parametrize(
    "saved_as", [bytes, gzip.compress, *(methodcaller("replace", b"\n", end) for end in (b"\r\n", b"\r"))]
)
def test_daikons_names_and_values(folder, monkeypatch, block_size, saved_as):
    monkeypatch.setattr(lines, "_BLOCK_SIZE", block_size)
    assert columns_of(written(folder, "t.dtrace", saved_as(DTRACE.read_bytes()))) == (
        "demo:Stack.push",
        {
            "old(self.items)": [[], [1, 2]],
            "x": [5, 2**70],
            "why": ['a "b"', None],
            "self.items": [[5], [1, 2]],
            "result": [True, False],
        },
    )


def test_daikons_declarations_may_be_apart(folder):
    text = DTRACE.read_text()
    split = text.index("\n\ndemo.") + 2
    files = written(folder, "t.dtrace", text[split:]), written(folder, "t.decls", text[:split])
    assert columns_of(*files) == columns_of(DTRACE)


def test_a_truncated_dtrace_loads_up_to_the_cut(folder):
    whole = DTRACE.read_bytes()
    for cut in range(whole.rindex(b"\n\n") + 3, len(whole) - 2):
        trace = read_dtraces([written(folder, "cut", whole[:cut])])
        assert (trace.call_count(), len(trace.warnings)) == (1, 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x\n5\n", "x\nfive\n", "bad:46: error: x has the type int, but the value 'five'"),
        ("x\n5\n", "y\n5\n", "bad:45: error: expected the variable 'x'"),
        ("EXIT12\nthis_", "EXIT13\nthis_", "bad:78: error: no program point .* is declared"),
        ("decl-version 2.0", "decl-version 3.0", "bad:3: error: only version 2.0"),
    ],
)
def test_bad_dtraces(folder, old, new, message):
    with pytest.raises(HoldtrueError, match=message):
        read_dtraces([written(folder, "bad", DTRACE.read_text().replace(old, new, 1))])


@pytest.mark.parametrize("version", [1, 2])
def test_a_member_whose_truth_the_trace_does_not_give(folder, version):
    lines = f"""{{"holdtrue":"trace","version":{version}}}
["function","m:f","m.py",1,false,false,"def f(x):\\n  assert x\\n  return True"]
["call","m:f","",[null,true,{{}},{{"x":["enum","m:Mode.NONE"]}},null,true,null],20]
["end",""]
"""
    trace = written(folder, "trace", lines)
    saved = load_saved(written(folder, "saved", "holdtrue contracts 1\n[m:f]\npre x\npre x is not None"))
    counts = check(saved, read_traces([trace]))[-1].evidence
    assert (counts["held"], counts["unknown"], contracts.infer(trace).summary.evidence["calls"]) == (1, 1, 20)
