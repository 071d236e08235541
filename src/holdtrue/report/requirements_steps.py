"""Step tables: why a trigger cannot occur, how the plant beats a controller, and a run that satisfies all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

from holdtrue.core import counted
from holdtrue.report.terminal import table

_ROLES = {"trigger": "its trigger needs", "forced": "forces", "supposed": "suppose"}


def explanation_lines(explanation: Mapping[str, Any]) -> Iterator[str]:
    triggered, cases = explanation["triggered"], explanation["cases"]
    yield from scale_lines(explanation)
    verb = "is" if len(triggered) == 1 else "are"
    yield f"Say {' and '.join(triggered)} {verb} triggered on step {explanation['trigger_step']}."
    if step := explanation["settled_by"]:
        yield f"Reactions must come at some time, so say that none is owed after step {step}."
    rows = [("step", "by", "", "")]
    for number, case in enumerate(cases, 1):
        if len(cases) > 1 or explanation["more_cases"]:
            rows.append((f"case {number}", "", "", ""))
        rows += _fact_rows(case["facts"])
        rows.append(_collision_row(case))
    yield from table(rows)
    if explanation["more_cases"]:
        yield "The other cases collide too."


def scale_lines(scale: Mapping[str, Any]) -> Iterator[str]:
    if (cycles := scale["cycles_per_step"]) > 1:
        rounding = ", and timers are rounded up to whole steps" if scale["rounded"] else ""
        yield f"Below, a step stands for {scale['step_length'] or counted(cycles, 'cycle')}{rounding}."


def _fact_rows(facts: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str, str, str]]:
    """Facts of one origin share a row if they hold on the same stretch of steps."""
    for (by, role), alike in groupby(facts, lambda fact: (fact["by"], fact["role"])):
        starts: dict[tuple[str, int], int] = {}  # by fact and last step
        for fact in alike:
            text, step = fact["fact"], fact["step"]
            starts[text, step] = starts.pop((text, step - 1), step)
        stretches: dict[tuple[int, int], list[str]] = {}
        for (text, last), first in starts.items():
            stretches.setdefault((first, last), []).append(text)
        for stretch, texts in sorted(stretches.items()):
            yield _steps(*stretch), by or "", f"{_ROLES[role]} {', '.join(texts)}", ""


def _collision_row(case: Mapping[str, Any]) -> tuple[str, str, str, str]:
    needs, against = case["needs"], case["against"]
    if needs is None:
        return "", case["unmet"], "cannot be met", ""
    need = "its trigger needs" if needs["role"] == "trigger" else "needs"
    other = f"{'the trigger of ' * (against['role'] == 'trigger')}{against['by'] or 'what was supposed'}"
    return str(needs["step"]), case["unmet"], f"{need} {needs['fact']}", f"<- collides with {other}"


def play_lines(play: Mapping[str, Any]) -> Iterator[str]:
    rows = [
        (
            _steps(move["first_step"], move["last_step"]),
            show_values(move["inputs"]),
            "nothing will do" if move["outputs"] is None else show_values(move["outputs"]),
        )
        for move in play["moves"]
    ]
    yield from scale_lines(play)
    yield from table([("step", "the plant sets", "the controller, at best"), *rows])


def witness_lines(witness: Mapping[str, Any], requirement: str) -> Iterator[str]:
    """Show the run, as far as the signals of one requirement show it."""
    trigger_step, signals = (witness["triggers"][requirement][key] for key in ("step", "signals"))
    run, loop_from = witness["run"], witness["loop_from"]
    starts: list[int] = []
    rows: list[list[str]] = []
    for stretch in run:
        step, values = stretch["first_step"], [_value(stretch["values"][name]) for name in signals]
        notes = ["triggered"] * (step <= trigger_step <= stretch["last_step"]) + ["repeats from here"] * (
            step == loop_from
        )
        if notes or not rows or values != rows[-1][:-1]:
            starts.append(step)
            rows.append([*values, ", ".join(notes)])
    stretches = (_steps(start, stop - 1) for start, stop in pairwise([*starts, run[-1]["last_step"] + 1]))
    yield from table([["step", *signals, ""], *([steps, *row] for steps, row in zip(stretches, rows, strict=True))])
    yield from drift_lines(witness, signals)


def drift_lines(witness: Mapping[str, Any], signals: Sequence[str]) -> Iterator[str]:
    if drift := [f"{amount} to {name}" for name, amount in witness.get("drift", {}).items() if name in signals]:
        yield f"Each repetition adds {', '.join(drift)}."


def show_values(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={_value(value)}" for name, value in values.items()) or "-"


def _value(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def _steps(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
