"""The user's predicates and matchers, as terms.

A file has either `bfunc` and `mfunc`, which are called as plain Python, or one function for each name.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from holdtrue.core import HoldtrueError, Location, SourceError, Span, describe_exception, name_hint, replace
from holdtrue.rules.infuse.contexts import CONTEXT_ID, CONTEXTS, IDENTITY
from holdtrue.rules.infuse.dispatch import may_answer
from holdtrue.rules.language.formulas import inlined_call
from holdtrue.rules.language.helpers import check_arity
from holdtrue.rules.language.loading import import_file
from holdtrue.rules.language.record import FieldDict
from holdtrue.rules.language.terms import (
    Apply,
    Before,
    Const,
    Field,
    Same,
    Term,
    Variable,
    Whole,
    Wording,
    any_row,
    renamed,
)
from holdtrue.rules.language.typecheck import check_term_types
from holdtrue.tables import Kind

_FORMS = """write a Python file with one function for each name, outside any class. Every field is a string:

    def same(a, b):                 # <bfunc name="same">: the contexts in the order of pos
        return a.taxiId == b.taxiId

    def faster_than(record, limit):  # a matcher: the record, and then the extra arguments
        return int(record.speed) > int(limit)

  Those are compiled. Or keep the shape of the Java class, which is slower:

    def bfunc(name, bindings):      # bindings["v1"]["taxiId"]
        ...

    def mfunc(name, fields, args):
        ..."""
_JAVA_SUFFIXES = (".class", ".java", ".jar")


class Functions:
    def __init__(self, file: str) -> None:
        if Path(file).suffix.lower() in _JAVA_SUFFIXES:
            raise SourceError("holdtrue runs functions in Python, not in Java", Location(file), _FORMS)
        self._file, self._names = file, vars(import_file(file, "functions"))
        # Equal calls must be equal terms, so that patterns and rules share their work.
        self._bfunc, self._mfunc, self._plain = cache(self._bfunc_for), cache(self._mfunc_for), cache(self._guarded)
        self.in_python: dict[Callable[..., Any], int] = {}  # those of one name, and how many contexts each takes
        self._inlined: dict[tuple[str, int, tuple[str, ...]], Term | None] = {}

    def predicate(self, name: str, variables: Sequence[Variable], place: Location) -> Term:
        """`variables` are in the order of `pos`."""
        span = Span(place, "", 0)
        if self._has_dispatcher("bfunc", name, 2, span):
            by_name = {variable.name: variable for variable in variables}
            contexts = (_of_context(_with_id, variable, CONTEXT_ID) for variable in by_name.values())
            term: Term = _call(name, self._bfunc(name, tuple(by_name)), contexts, span)
        else:
            term = self._named(name, variables, (), span)
        template = f"{name.replace('{', '{{').replace('}', '}}')}({', '.join(['{}'] * len(variables))})"
        return replace(term, wording=Wording(template, tuple(map(Whole, variables))))

    def matcher(self, name: str, arguments: tuple[str, ...], place: Location) -> Term:
        span, row = Span(place, "", 0), any_row(CONTEXTS)
        if self._has_dispatcher("mfunc", name, 3, span):
            return _call(name, self._mfunc(name, arguments), [_of_context(dict, row)], span)
        return self._named(name, [row], arguments, span)

    def _has_dispatcher(self, dispatcher: str, name: str, arity: int, span: Span) -> bool:
        function = self._names.get(dispatcher)
        if not callable(function):
            return False
        check_arity(dispatcher, function, arity, span)
        if not may_answer(function, name):
            raise SourceError(f"{dispatcher} in {self._file} has no case for {name!r}", span)
        return True

    def _named(self, name: str, variables: Sequence[Variable], arguments: tuple[str, ...], span: Span) -> Term:
        if not callable(function := self._names.get(name)):
            own = [key for key, value in self._names.items() if isinstance(value, FunctionType)]
            hint = name_hint(name, own, "functions") if own else _FORMS
            raise SourceError(f"{self._file} has no function {name!r}", span, hint)
        stand_ins = [Variable(f"context {index + 1}", any_row(CONTEXTS).window) for index in range(len(variables))]
        constants = list(map(Const, arguments))
        if (key := (name, len(variables), arguments)) not in self._inlined:
            check_arity(name, function, len(variables) + len(arguments), span)
            self._inlined[key] = _checked(inlined_call(function, [*map(Whole, stand_ins), *constants], span))
        if (term := self._inlined[key]) is not None:
            return _over_contexts(renamed(term, dict(zip(stand_ins, variables, strict=True))))
        self.in_python[function] = len(variables)
        return _call(name, self._plain(function), [*(_over_contexts(Whole(v)) for v in variables), *constants], span)

    def _bfunc_for(self, name: str, variables: tuple[str, ...]) -> Callable[..., bool]:
        bfunc = self._names["bfunc"]
        return self._guarded(lambda *contexts: _answer(bfunc(name, dict(zip(variables, contexts, strict=True)))))

    def _mfunc_for(self, name: str, arguments: tuple[str, ...]) -> Callable[..., bool]:
        mfunc = self._names["mfunc"]
        return self._guarded(lambda fields: _answer(mfunc(name, fields, list(arguments))))

    def _guarded(self, function: Callable[..., Any]) -> Callable[..., bool]:
        """As in INFUSE, any exception is an error."""

        def call(*operands: Any) -> bool:
            try:
                return bool(function(*operands))
            except Exception as error:
                raise HoldtrueError(describe_exception(error), None, self._where_raised(error)) from error

        return call

    def _where_raised(self, error: BaseException) -> str | None:
        trace, line = error.__traceback__, None
        while trace:
            line = trace.tb_lineno if trace.tb_frame.f_globals is self._names else line
            trace = trace.tb_next
        return None if line is None else f"see {Location(self._file, line)}"


def _answer(result: object) -> object:
    """None is what `bfunc` and `mfunc` give for a name that they lack, and "false" would be true."""
    if result is None or isinstance(result, str):
        raise TypeError(f"it returned {result!r}, and not True or False")
    return result


def _checked(term: Term | None) -> Term | None:
    try:
        if term is not None:
            check_term_types(term, lambda _: Kind.TEXT, lambda _: None)
    except SourceError as error:
        error.hint = "every field is a string: convert it with int(...) or float(...)"
        raise
    return term


def _call(name: str, function: Callable[..., bool], operands: Any, span: Span) -> Term:
    return Apply(name, function, opaque=True, args=tuple(operands), span=span)


def _of_context(function: Callable[..., Any], variable: Variable, *fields: str) -> Term:
    return Apply("context", function, opaque=True, args=(Whole(variable), *(Field(variable, name) for name in fields)))


def _with_id(fields: FieldDict, context_id: str) -> dict[str, Any]:
    return {CONTEXT_ID: context_id, **dict.copy(fields)}


def _as_record(fields: FieldDict, context_id: str, identity: Any) -> FieldDict:
    return FieldDict(_with_id(fields, context_id), (CONTEXTS.name, None, identity))


def _over_contexts(term: Term) -> Term:
    """With change input, one context is a row in each of its patterns, so rows are compared by its id."""
    match term:
        case Same(args=(Whole(a), Whole(b))):
            return Apply("==", operator.eq, args=(Field(a, IDENTITY), Field(b, IDENTITY)), span=term.span)
        case Whole(variable):
            return _of_context(_as_record, variable, CONTEXT_ID, IDENTITY)
    return term if isinstance(term, Before) or not term.args else term.with_args(*map(_over_contexts, term.args))
