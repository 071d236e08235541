"""Finding out what a model is written in, and applying the user's choice of start and bad states."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from enum import Enum
from pathlib import Path
from types import ModuleType

from holdtrue.core import Location, SourceError, UsageError, did_you_mean, name_hint, read_bytes, text_of
from holdtrue.expr import run_script
from holdtrue.reach.charts.chart import Chart, Combination, Statechart
from holdtrue.reach.charts.expressions import In, leaves
from holdtrue.reach.charts.unfolding import Machine
from holdtrue.reach.formats.aut import read_aut
from holdtrue.reach.formats.dot import read_dot
from holdtrue.reach.formats.mermaid import read_mermaid
from holdtrue.reach.formats.plantuml import read_plantuml
from holdtrue.reach.formats.pytransitions import read_pytransitions
from holdtrue.reach.formats.scxml import read_scxml
from holdtrue.reach.formats.statemachine import read_statemachine
from holdtrue.reach.formats.xstate import read_xstate
from holdtrue.reach.model.model import Model, Source

_BY_SUFFIX: dict[str, Callable[[Source], Model | Chart]] = {
    **dict.fromkeys((".dot", ".gv"), read_dot),
    **dict.fromkeys((".mmd", ".mermaid", ".md"), read_mermaid),
    **dict.fromkeys((".puml", ".plantuml", ".pu", ".iuml", ".wsd"), read_plantuml),
    ".json": read_xstate,
    ".aut": read_aut,
}
_BY_CONTENT: dict[str, Callable[[Source], Model | Chart]] = {
    r"\A\s*\{": read_xstate,
    r"\A\s*des\s*\(": read_aut,
    r"(?m)^[ \t]*stateDiagram": read_mermaid,
    r"(?m)^[ \t]*@startuml": read_plantuml,
    r"(?i)\b(di)?graph\b": read_dot,
}


def load(given: object, *, bad: object = (), start: object = None) -> Machine:
    """`given` is a path, `FILE.py:NAME` or a machine. The states in `bad` are bad as well as those that it marks."""
    if isinstance(given, str | os.PathLike):
        given = _read_file(os.fspath(given))
    read = given if isinstance(given, Model | Chart | Statechart) else _read_object(given, Source())
    if isinstance(read, Chart):
        read = _as_marked(read)
    if not (read.states if isinstance(read, Model) else read.chart.root.children):
        raise SourceError("the model has no states", read.source.location())
    named = bad if isinstance(bad, Iterable) and not isinstance(bad, str | Enum) else [] if bad is None else [bad]
    if isinstance(read, Statechart):
        goals = {each.name: each for each in (*read.bad, *map(read.chart.combination, named))}
        chosen = read.start if start is None else read.chart.combination(start)
        return Statechart(read.chart, [goals[name] for name in sorted(goals)], chosen)
    all_bad = {*read.bad, *map(read.number_of, named)}
    starts = read.starts if start is None else [read.number_of(start)]
    return replace(read, starts=starts, bad=sorted(all_bad, key=read.states.__getitem__))


def _as_marked(chart: Chart) -> Statechart:
    conditions = {condition for transition in chart.transitions for condition in transition.conditions}
    tested = {leaf.state for each in conditions for leaf in leaves(each.expression) if isinstance(leaf, In)}
    for name in sorted(name for name in tested if not chart.get(name)):
        hint = did_you_mean(name, (state.name for state in chart.own_states))
        problem = f"In() asks for the state {name!r}, which the model lacks, so it may be true or false"
        chart.warnings.append("; ".join(filter(None, [problem, hint])))
    return Statechart(chart, [Combination(state.name, (state,)) for state in chart.own_states if state.bad])


def _read_object(machine: object, source: Source) -> Chart:
    ancestors = (machine if isinstance(machine, type) else type(machine)).__mro__
    libraries = {ancestor.__module__.partition(".")[0] for ancestor in ancestors}
    if "transitions" in libraries and hasattr(machine, "events"):
        return read_pytransitions(machine, source)
    if "statemachine" in libraries and hasattr(machine, "states_map"):
        return read_statemachine(machine, source)
    message = f"a model is a path, or a machine of transitions or python-statemachine, not {machine!r:.60}"
    raise UsageError(message, source.location())


def _read_file(file: str) -> Model | Chart:
    if in_script := re.fullmatch(r"(?is)(.+\.py)(?::(\w+))?", file):
        return _read_object(_defined_in(in_script[1], in_script[2] or ""), Source(in_script[1]))
    suffix = Path(file).suffix.lower()
    content = read_bytes(file)
    # A zero-width space would make a second state, which looks like the first but has none of its edges.
    if suffix in (".scxml", ".xml") or (
        suffix not in _BY_SUFFIX and content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] == b"<"
    ):
        return read_scxml(content.replace("\u200b".encode(), b""), file)
    source = Source(file, text_of(content, file).replace("\u200b", "").replace("\ufeff", ""))
    if not source.text.strip():
        raise SourceError("the file is empty", Location(file))
    if suffix == ".md" and "@startuml" in source.text and "stateDiagram" not in source.text:
        return read_plantuml(source)
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](source)
    for pattern, reader in _BY_CONTENT.items():
        if re.search(pattern, source.text):
            return reader(source)
    hint = "a model is DOT (.dot), SCXML (.scxml), Aldebaran (.aut), Mermaid (.mmd), PlantUML (.puml), XState (.json) "
    hint += "or FILE.py:NAME"
    raise SourceError("this is not a model in a known format", Location(file), hint)


def _defined_in(script: str, name: str) -> object:
    if not name:
        raise SourceError("say which machine of this script is meant", Location(script), f"write {script}:NAME")
    module = ModuleType(f"holdtrue_model_{Path(script).stem}")
    with redirect_stdout(sys.stderr):
        run_script(script, module, "model")
    defined = vars(module)
    if name not in defined:
        hint = name_hint(name, (each for each in defined if not each.startswith("__")), "names")
        raise SourceError(f"the script defines no {name!r}", Location(script), hint)
    return defined[name]
