"""Hold holdtrue's reading of FRET against FRET's own formulas and verdicts.

    python -m benchmarks.requirements.fret FRET

FRET is a checkout of github.com/NASA-SW-VnV/fret. The exit status is 1 if anything disagrees.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.requirements import past_time
from holdtrue import requirements

EXPORTS = {
    "LMCPS": "LMCPS/LM_requirements.json",
    "LiftPlusCruise, full": "LiftPlusCruise/LPC_full_reqts_and_vars.json",
    "LiftPlusCruise, mini": "LiftPlusCruise/LPC_mini_reqts_and_vars.json",
    "FiniteStateMachine": "FiniteStateMachine/fsm_reqts_and_vars.json",
    "LiquidMixer": "LiquidMixer/LM_reqts_and_vars.json",
}
# From the instructions beside the exports, and the manual of FRET's command line: the rows that are left out,
# and for each connected component that is unrealizable, some members of one of its conflicts.
PUBLISHED = [
    ("FiniteStateMachine", [], [{"FSM-002", "FSM-003"}, {"FSM-010"}]),
    ("LiquidMixer", [], [{"LM-001", "LM-009"}]),
    ("LiftPlusCruise, mini", ["LPC_REACH_HOVER_06"], []),
    ("LiftPlusCruise, mini", ["LPC_REACH_HOVER_12"], [{"LPC_REACH_HOVER_06"}]),
]


def random_trace(rng: random.Random, sheet: Any, numbers: list[float]) -> list[dict[str, Any]]:
    """Values come from a few numbers and tend to stay, so that equations and long conditions come true."""
    few = rng.choice([[0.0], [0.0, 1.0], rng.choices(numbers, k=2), numbers])
    length, restless = rng.choice([1, 2, 3, 5, 9, 9, 9, 20, 20, 110]), rng.choice([0, 0.1, 0.5])
    trace: list[dict[str, Any]] = [{}]
    for _ in range(length):
        trace.append(dict(trace[-1]))
        for name, signal in sheet.logged.items():
            if name not in trace[-1] or rng.random() < restless:
                number = rng.choice(few)
                trace[-1][name] = {"bool": rng.random() < 0.5, "int": int(number), "real": number}[signal.type]
    return trace[1:]


def agreement(path: Path, traces: int) -> Counter[str]:
    export, counts, rng = json.loads(path.read_text()), Counter[str](), random.Random(0)
    whole, meanings = requirements.load(path), {each["reqid"]: each["semantics"] for each in export["requirements"]}
    whole = whole.given(whole.calls)
    for row in (row for row in whole.rows if not row.unsupported):
        formula, component = meanings[row.id]["ptExpanded"], meanings[row.id]["component_name"]
        own = (each for each in export["variables"] if each.get("component_name") == component)
        assignments = {each["variable_name"]: each["assignment"] for each in own if each.get("assignment")}
        constants = " ".join([formula, *(text[:20] for name, text in assignments.items() if name in formula)])
        numbers = [0.0, 1.0, 2.0, *map(float, re.findall(r"\b\d+\.?\d*", constants))]
        numbers += [*(number + 1 for number in numbers), *(-number for number in numbers)]
        sheet, seen = replace(whole, requirements=(row,), assumptions=()), set()
        columns = iter(row.calls)
        known = {text: next(columns) for text in past_time.foreign_calls(formula)}
        for _ in range(traces):
            monitor, trace = requirements.Monitor(sheet), random_trace(rng, sheet, numbers)
            trace = trace if "[0,100]" in formula else trace[:20]
            found = [*(finding for values in trace for finding in monitor.step(values)), *monitor.status()]
            if any("no value" in finding.message for finding in found):
                continue
            # FRET takes the end of a trace for the end of the run, where what is still owed has failed.
            ours = not any(finding.kind in ("violation", "unknown") for finding in found)
            try:
                theirs = past_time.holds(formula, trace, assignments, known)
            except (ZeroDivisionError, ValueError):
                continue
            counts.update(traces=1, disagree=ours != theirs)
            if ours != theirs and "wrong" not in seen:
                print(f"{row.id}: FRET's formula is {theirs} on {trace}", file=sys.stderr)
            seen.update([theirs, "wrong"] if ours != theirs else [theirs])
        counts.update(monitored=1, both=seen >= {True, False})
    return counts + Counter(requirements=len(whole.rows))


def templates(fret: Path) -> Iterator[dict[str, Any]]:
    """Yield a requirement for each scope, condition and timing, with the formula that FRET would give it."""
    parts = {"scope_mode": "m", "regular_condition": "c", "stop_condition": "s", "post_condition": "r"}
    for key, template in json.loads((fret / "fret-electron/app/parser/semantics.json").read_text()).items():
        scope, condition, timing, response = key.split(",")
        for duration in ("1", "3") if response == "satisfaction" else ():
            formula = re.sub(
                r"\$(\w+)\$", lambda name, given=parts | {"duration": duration}: given[name[1]], template["ptExpanded"]
            )
            meaning = {"scope": {"type": scope}, "condition": condition, "timing": timing, "duration": duration}
            meaning |= {**parts, "component_name": "all", "ptExpanded": formula}
            if duration == "1" or timing in ("within", "for", "after"):
                yield {"reqid": f"{key},{duration}", "fulltext": key, "semantics": meaning}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fret", type=Path, metavar="FRET")
    parser.add_argument("--traces", type=int, default=200, help="for each requirement (default: 200)")
    parser.add_argument("--only", choices=["meaning", "verdicts"])
    options, wrong = parser.parse_args(), 0
    sys.setrecursionlimit(10_000)
    paths = {name: options.fret / "caseStudies" / path for name, path in EXPORTS.items()}
    with tempfile.TemporaryDirectory() as folder:
        (made := Path(folder, "all.json")).write_text(
            json.dumps({"requirements": [*templates(options.fret)], "variables": []})
        )
        for name, path in (paths | {"every template": made}).items() if options.only != "verdicts" else ():
            counts = agreement(path, options.traces)
            wrong += counts["disagree"]
            print(
                f"{name}: {counts['monitored']} of {counts['requirements']} monitored, {counts['both']} both kept and "
                f"broken; {counts['disagree']} of {counts['traces']:,} traces disagree"
            )
    if options.only == "meaning":
        return int(wrong > 0)
    for name, path in paths.items():
        start, sheet = time.process_time(), requirements.load(path)
        findings = requirements.check(sheet).findings
        seconds = time.process_time() - start
        decided = len(sheet.rows) - len({row for each in findings if each.kind == "unknown" for row in each.subjects})
        print(f"{name}: {decided} of {len(sheet.rows)} decided in {seconds:.1f} s; {findings[-1].message}")
    for name, skipped, conflicts in PUBLISHED:
        findings = requirements.check(
            requirements.load(paths[name], skip=skipped), only="unrealizable", overlapping=True
        ).findings
        found = [set(each.subjects) for each in findings if each.kind == "unrealizable"]
        agrees = findings[-1].evidence["verdict"] == ("violated" if conflicts else "holds")
        agrees &= all(any(members <= each for each in found) for members in conflicts)
        wrong += not agrees
        print(
            f"{name} without {skipped}: {'as published' if agrees else 'NOT as published'}, {list(map(sorted, found))}"
        )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
