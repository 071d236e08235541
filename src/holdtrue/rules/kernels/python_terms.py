"""Terms as generated Python. It takes any values, so it can always stand in for machine code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count, repeat
from typing import Any

from holdtrue.rules.kernels.gaps import ASK, GAPS, NONE, UNDECIDED, Fault, Gap
from holdtrue.rules.language import terms
from holdtrue.rules.language.terms import Apply, Term
from holdtrue.tables import MISSING

_ALWAYS_VALUES = frozenset({str, int, bool, tuple})


@lru_cache(maxsize=4096)
def function_of(term: Term, input_count: int, as_condition: bool) -> Callable[..., Any]:
    """A function of the inputs' values. As a condition, it gives True, False or a gap."""
    writer = _Writer()
    body = writer.condition(term) if as_condition else writer.expression(term)
    exec(f"def function({', '.join(f'v{index}' for index in range(input_count))}): return {body}", writer.names)
    function: Callable[..., Any] = writer.names["function"]
    return function


def evaluate_columns(term: Term, inputs: Sequence[list[Any]], size: int, as_condition: bool = False) -> list[Any]:
    """The term's value for each row."""
    if (plain := _without_gaps(term, inputs)) is not None:
        return list(map(_truth, plain)) if as_condition else plain
    function = function_of(term, len(inputs), as_condition)
    return list(map(function, *inputs)) if inputs else [function()] * size


def _without_gaps(term: Term, inputs: Sequence[list[Any]]) -> list[Any] | None:
    """The quick way for chains such as `x.strip().title()`: one `map` a step, while nothing is amiss."""
    if isinstance(term, terms.Input):
        return None if Gap in set(map(type, inputs[term.index])) else inputs[term.index]
    if not isinstance(term, Apply) or term.opaque or term.keywords or not term.args:
        return None
    constants = [
        arg.value for arg in term.args[1:] if isinstance(arg, terms.Const) and type(arg.value) in _ALWAYS_VALUES
    ]
    if len(constants) != len(term.args) - 1 or (first := _without_gaps(term.args[0], inputs)) is None:
        return None
    try:
        if term.name.startswith("."):
            results = list(map(operator.methodcaller(term.name[1:], *constants), first))
        else:
            results = list(map(term.function, first, *map(repeat, constants)))
    except Exception:  # noqa: BLE001 - the careful way will meet it again, on the row that raised it
        return None
    return results if set(map(type, results)) <= _ALWAYS_VALUES else None


class _Writer:
    def __init__(self) -> None:
        helpers = (_apply, _truth, _is_none, _lacks, _negated, _unless_gaps)
        self.names: dict[str, Any] = {helper.__name__: helper for helper in helpers}
        self._serials = count()

    def _constant(self, value: Any) -> str:
        name = f"k{next(self._serials)}"
        self.names[name] = value
        return name

    def condition(self, term: Term) -> str:
        code = self.expression(term)
        return code if isinstance(term, terms.Not | terms.And | terms.Or | terms.IsNone) else f"_truth({code})"

    def expression(self, term: Term) -> str:
        match term:
            case terms.Input(index):
                return f"v{index}"
            case terms.Const(value):
                is_nan = isinstance(value, float) and value != value
                return self._constant(GAPS[NONE] if value is None else GAPS[MISSING] if is_nan else value)
            case terms.Apply():
                passed = [term.takes_none and isinstance(arg, terms.Const) and arg.value is None for arg in term.args]
                operands = [
                    "None" if none else self.expression(arg) for arg, none in zip(term.args, passed, strict=True)
                ]
                return f"_apply({', '.join([self._constant(term), *operands])})"
            case terms.IsNone(args=(tested,)):
                return f"_is_none({self.expression(tested)})"
            case terms.Lacks(args=(tested,)):
                return f"_lacks({self.expression(tested)})"
            case terms.OrBlank(args=(operand,)):
                return self.expression(operand)
            case terms.Sure(args=(operand,)):
                return f"({self.condition(operand)} is True)"
            case terms.Not(args=(operand,)):
                return f"_negated({self.condition(operand)})"
            case terms.And() | terms.Or():
                decisive = isinstance(term, terms.Or)
                names = [f"t{next(self._serials)}" for _ in term.args]
                tests = [
                    f"({name} := {self.condition(arg)}) is {decisive}"
                    for name, arg in zip(names, term.args, strict=True)
                ]
                undecisive = f"_unless_gaps({', '.join([str(not decisive), *names])})"
                return f"({decisive} if {' or '.join(tests) or False} else {undecisive})"
            case terms.If(args=(test, yes, no)):
                name = f"t{next(self._serials)}"
                chosen = f"({name} := {self.condition(test)}) is True"
                return f"({self.expression(yes)} if {chosen} else {self.expression(no)} if {name} is False else {name})"
        raise AssertionError(f"{term} cannot be in a kernel")


def _apply(term: Apply, *operands: Any) -> Any:
    for operand in operands:
        if type(operand) is Gap:
            return _unless_gaps(False, *operands)
    try:
        if term.keywords:
            split = len(operands) - len(term.keywords)
            result = term.function(*operands[:split], **dict(zip(term.keywords, operands[split:], strict=True)))
        else:
            result = term.function(*operands)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - it counts only if the rule needs the result
        return Gap(ASK, Fault(term, operands, error.with_traceback(None)))
    if result is None:
        return GAPS[NONE]
    return Gap(ASK, Fault(term, operands, None)) if isinstance(result, float) and result != result else result


def _unless_gaps(result: bool, *operands: Any) -> bool | Gap:
    worst: Gap | None = None
    for operand in operands:
        if type(operand) is Gap:
            if operand.fault and operand.fault.stops:
                return operand
            worst = worst if worst and worst.fault else operand if operand.fault else GAPS[UNDECIDED]
    return worst or result


def _truth(value: Any) -> bool | Gap:
    if value is True or value is False:
        return value
    if type(value) is Gap:
        return False if value.status == NONE else _unless_gaps(False, value)
    try:
        return bool(value)
    except Exception as error:  # noqa: BLE001 - as in `_apply`
        return Gap(ASK, Fault(None, (value,), error))


def _negated(known: bool | Gap) -> bool | Gap:
    return known if type(known) is Gap else not known


def _is_none(value: Any) -> bool | Gap:
    return type(value) is Gap and (value.status <= NONE or value)


def _lacks(value: Any) -> bool | Gap:
    return type(value) is Gap and (value if value.fault and value.fault.error else True)
