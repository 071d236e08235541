"""Which values work which switches. That depends on the columns too, since a label that names one is no guard."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from holdtrue.core import SourceError, counted, did_you_mean, name_hint
from holdtrue.expr import And, Not, Or
from holdtrue.reach.model.guards import FALSE, TRUE, Comparison, Guard, Name, ValueOf, atoms_in, holds, names_in
from holdtrue.reach.model.model import Model, Part, text_of
from holdtrue.reach.options import Options
from holdtrue.reach.values.parsing import parse_guard
from holdtrue.reach.values.sorts import Sort, infer_sorts, mismatch
from holdtrue.tables import Array, how_to_say

_MOST_NAMED = 5


@dataclass(frozen=True)
class Wiring:
    guards: Sequence[Guard]  # by switch
    sorts: Mapping[str, Sort]  # of each name that a guard reads
    warnings: Sequence[str] = ()

    @cached_property
    def switches_of(self) -> dict[str, list[int]]:
        readers = defaultdict(list)
        for switch, guard in enumerate(self.guards):
            for name in (guard.text,) if isinstance(guard, Name) else names_in(guard):
                readers[name].append(switch)
        return dict(readers)

    def setting(self, value_of: ValueOf) -> bytearray:
        return bytearray(holds(guard, value_of) for guard in self.guards)

    def settings(self, column_of: ValueOf, rows: int) -> Array:
        """Give a line for each switch, with its truth in each row."""
        on = np.empty((len(self.guards), rows), bool)
        for switch, guard in enumerate(self.guards):
            on[switch] = holds(guard, column_of)
        return on


def wire_as_guards(model: Model) -> Wiring:
    """Read each label as a guard where it is one, as must be done before there are any columns."""
    return _wiring(model, partial(_guard_or_name, model))


def _guard_or_name(model: Model, part: str | Part, switch: int) -> Guard:
    if isinstance(part, Part):
        return part.guard if part.holds else Not(part.guard)
    return parse_guard(part, model.source.location(model.label_lines[switch])) or Name(part)


def wire_as_names(model: Model) -> Wiring:
    """Take each label as one name, even where it could be read as a guard."""
    return _wiring(model, lambda part, _: Not(Name(text_of(part))) if _is_negative(part) else Name(text_of(part)))


def wire_all_on(model: Model) -> Wiring:
    """Take each label as one name, and let no transition be held back by another whose label is on."""
    return _wiring(
        model, lambda part, _: Name(part) if isinstance(part, str) else Name(part.text) if part.holds else TRUE
    )


def _is_negative(part: str | Part) -> bool:
    return isinstance(part, Part) and not part.holds


def possible_columns(model: Model) -> dict[str, None]:
    """List every column that `wire_to_columns` could use."""
    switches = {part: switch for switch, label in enumerate(model.labels) for part in label}
    guards = (_guard_or_name(model, part, switch) for part, switch in switches.items())
    return dict.fromkeys([*map(text_of, switches), *(name for guard in guards for name in names_in(guard))])


def wire_to_columns(model: Model, columns: Collection[str], options: Options) -> Wiring:
    assumed: dict[str, None] = {}

    def guard_for(part: str | Part, switch: int) -> Guard:
        text = text_of(part)
        guard = Name(text) if part is text and text in columns else _guard_or_name(model, part, switch)
        names = names_in(guard)
        missing = [name for name in names if name not in columns]
        if not missing:
            return guard
        if options.assume_on and (missing == names or isinstance(part, Part)):
            assumed[text] = None
            if set(names_in(guard := _assuming(guard, columns))) <= set(names).difference(missing):
                return guard
        where = "" if missing[0] == text else f" in the guard {text!r}"
        place = model.source.place(model.label_lines[switch], missing[0])
        raise SourceError(f"no column for {missing[0]!r}{where}", place, _column_hint(missing[0], text, columns))

    wiring = _wiring(model, guard_for, fractions=options.meaning is not None)
    some = ", ".join(map(repr, islice(assumed, _MOST_NAMED))) + (", ..." if len(assumed) > _MOST_NAMED else "")
    return replace(wiring, warnings=[f"{counted(len(assumed), 'label')} assumed on: {some}"] if assumed else [])


def _assuming(guard: Guard, columns: Collection[str], wanted: bool = True) -> Guard:
    """Let each atom that reads no column come out as the guard needs it."""
    match guard:
        case _ if names_in(guard) and not any(name in columns for name in names_in(guard)):
            return TRUE if wanted else FALSE
        case Not(operand):
            return Not(_assuming(operand, columns, not wanted))
        case And(operands) | Or(operands):
            return type(guard)(tuple(_assuming(each, columns, wanted) for each in operands))
    return guard


def _column_hint(name: str, label: str, columns: Collection[str]) -> str:
    if len(columns) == 1 and name in re.split(r"\W", next(iter(columns))):
        return f"the header is read as one column; say what parts them with {how_to_say('separator', 'MARK')}"
    if parse_guard(name) is None and any(word in columns for word in re.findall(r"\w+", name)):
        return "this is taken as one name, since a guard has only names, constants, comparisons, and, or and not"
    if name.lower() in ("true", "false"):
        return f"a guard is Python, which writes {name.capitalize()}"
    if hint := did_you_mean(name, columns):
        return hint
    if re.search(rf"[=!]=\s*{re.escape(name)}\b", label):
        return f"if it is meant as text, put it in quotes: {name!r}"
    return f"{name_hint(name, columns, 'columns')}; with --assume-on, a label that reads no column is on"


def _wiring(model: Model, guard_for: Callable[[str | Part, int], Guard], *, fractions: bool = False) -> Wiring:
    """With `fractions`, the names that would be Boolean are probabilities."""
    guards: list[Guard] = [
        guard_for(label[0], switch) if len(label) == 1 else And(tuple(guard_for(part, switch) for part in label))
        for switch, label in enumerate(model.labels)
    ]
    booleans, comparisons = [], []
    for switch, guard in enumerate(guards):
        for atom in (guard,) if isinstance(guard, Name) else atoms_in(guard):
            if isinstance(atom, Name):
                booleans.append(atom.text)
            elif isinstance(atom, Comparison):
                comparisons.append((switch, atom))
            elif not fractions:
                hint = "it can be used by reach check with --meaning markov or --meaning likely-path"
                raise label_error(model, switch, "is a probability", hint)
    sorts = infer_sorts(booleans, [comparison for _, comparison in comparisons])
    for switch, comparison in comparisons:
        if problem := mismatch(comparison, sorts):
            raise label_error(model, switch, problem)
    if fractions:
        compared = {name for _, comparison in comparisons for name in names_in(comparison)}
        sorts |= {name: Sort.PROBABILITY for name in sorts if name not in compared}
    return Wiring(guards, sorts)


def label_error(model: Model, switch: int, problem: str, hint: str | None = None) -> SourceError:
    place = model.source.place(model.label_lines[switch], text_of(model.labels[switch][-1]))
    return SourceError(f"the label {model.label_text(switch)!r} {problem}", place, hint)
