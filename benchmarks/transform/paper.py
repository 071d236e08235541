"""Redoes the evaluation of Cheng and Tisi, "Towards Incremental Deductive Verification for ATL", on their files."""

import json
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.timing import Race, Side
from holdtrue import Result
from holdtrue.transform import Transformation

TABLE_1 = [
    "post_fsm_state_multi_lower",
    "post_fsm_transition_multi_lower",
    "post_fsm_transition_src_multi_lower",
    "post_fsm_transition_trg_multi_lower",
    "post_unique_fsm_sm_names",
    "post_unique_fsm_state_names",
]
EDITS = {
    "T1": lambda hsm: hsm.add("CS2RS", "cs : HSM!CompositeState", "rs : FSM!RegularState"),
    "T2": lambda hsm: hsm.delete("SM2SM"),
    "T3": lambda hsm: hsm.filter("T2TA", "false"),
    "T4": lambda hsm: hsm.bind("IS2IS", "is2", "stateMachine", "OclUndefined"),
}
MUTANTS = ["AF2", "AR", "DB1", "DR1", "MB6", "MF6", "MT2"]


def hsm(repository: Path, _options) -> None:
    _time(repository)
    _edits(_load(repository / "HSM2FSM"))
    for mutant in MUTANTS:
        result = _load(repository / mutant).verify(only=TABLE_1)
        refuted = [str(TABLE_1.index(each.subjects[0]) + 1) for each in result.findings if each.kind == "refuted"]
        others = Counter(each.kind for each in result.findings if each.kind not in ("verified", "refuted", "summary"))
        print(f"{mutant}: {result.summary.message}; refuted: {', '.join(refuted) or 'none'}; {dict(others) or ''}")


def uml(folder: Path, _options) -> None:
    files = {"source": "UML.ecore", "target": "UMLs.ecore", "contracts": "UML2UMLsContract.atl"}
    side = Side(_command("UML2UMLs.atl", files), folder, statuses=(0, 1, 3))
    side.run("")
    *findings, summary = map(json.loads, side.output.splitlines())
    print(f"UML copier: {summary['message']}, in {side.seconds:.0f} s and {side.megabytes:.0f} MB")
    reasons = Counter(f"{each['kind']}: {each['message'][:70]}" for each in findings if each["kind"] != "verified")
    for reason, count in reasons.most_common():
        print(f"  {count} {reason}")


def _files(case: Path) -> tuple[Path, dict[str, Path]]:
    files = {"source": "SRCMM/HSM.ecore", "target": "TARMM/FSM.ecore", "contracts": "ContractSRC/HSM2FSMContract.atl"}
    return case / "Source/ATLSRC/HSM2FSM.atl", {role: case / "Source" / name for role, name in files.items()}


def _load(case: Path) -> Transformation:
    module, files = _files(case)
    return Transformation(module, **files)


def _command(module: str | Path, files: dict[str, str] | dict[str, Path]) -> list[str | Path]:
    options = [f"--{role}={file}" for role, file in files.items()]
    return [sys.executable, "-m", "holdtrue", "transform", "verify", module, *options, "--format=jsonl"]


def _time(repository: Path) -> None:
    command = [*_command(*_files(repository / "HSM2FSM")), *(f"--only={name}" for name in TABLE_1)]
    with tempfile.TemporaryDirectory() as cache:
        options = {"no cache": [], "no cache, one job": ["--jobs=1"], "unchanged, cached": [f"--cache={cache}"]}
        sides = {name: Side([*command, *more], repository, statuses=(1,)) for name, more in options.items()}
        Race(5, cache)(*sides.values())
    for name, side in sides.items():
        *findings, summary = map(json.loads, side.output.splitlines())
        goals = Counter(goal["verdict"] for each in findings for goal in each["evidence"].get("subgoals", ()))
        calls = summary["evidence"]["solver_calls"]
        print(f"HSM2FSM, {name}: {side.seconds:.2f} s, {side.megabytes:.0f} MB, {dict(goals)}, {calls} solver calls")


def _edits(original: Transformation) -> None:
    """Each edit starts from the original, with the cache as its run left it."""
    with tempfile.TemporaryDirectory() as scratch:
        original.verify(only=TABLE_1, cache=(first := Path(scratch, "first")))
        for name, edit in EDITS.items():
            by_trace, by_formula = (
                edit(original).verify(
                    only=TABLE_1, reuse=reuse, cache=shutil.copytree(first, Path(scratch, name + reuse))
                )
                for reuse in ("trace", "formula")
            )
            reused = _answered(by_trace, "trace")
            mean = statistics.mean(part / whole for part, whole in reused)
            solved = sum(part for part, _ in _answered(by_formula, "solver"))
            print(
                f"{name}: by trace {' '.join(f'{part}/{whole}' for part, whole in reused)}, mean {mean:.1%};", end=" "
            )
            print(f"by formula {solved} sub-goals solved, {by_formula.summary.evidence['solver_calls']} solver calls")


def _answered(result: Result, source: str) -> list[tuple[int, int]]:
    verdicts = [finding for finding in result.findings if finding.kind != "summary"]
    goals = [finding.evidence["subgoals"] for finding in verdicts if "subgoals" in finding.evidence]
    return [(sum(goal["answered_by"] == source for goal in each), len(each)) for each in goals]
