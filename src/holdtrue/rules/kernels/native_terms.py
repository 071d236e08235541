"""Terms as typed code, for given kinds of input."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterable, Sequence
from datetime import UTC
from functools import lru_cache
from types import UnionType
from typing import Any, Literal, get_args

from msgspec import Struct

from holdtrue.core import replace
from holdtrue.rules.kernels import codes
from holdtrue.rules.kernels.cells import Shape
from holdtrue.rules.kernels.gaps import ASK, NONE, UNDECIDED
from holdtrue.rules.kernels.native_calendar import (
    CALENDAR_OPERATIONS,
    FORM_OPERATIONS,
    calendar_constant,
    in_zone,
    pieces_of,
)
from holdtrue.rules.kernels.native_lists import ITEM_VECTORS, has_item, set_test_in, set_tested
from holdtrue.rules.kernels.native_lookups import Halves, are_distinct, halves_of, paired, place_among, value_at
from holdtrue.rules.kernels.native_operations import OPERATIONS, choice, compared, of_type
from holdtrue.rules.kernels.native_text import (
    TEXT_OPERATIONS,
    TO_TEXT,
    joined,
    matched,
    of_split,
    search_in,
    substituted,
    substitution_in,
    text_constant,
    width_in,
)
from holdtrue.rules.kernels.typed_code import EXACT, Code, Form, NotNative, Typed
from holdtrue.rules.language import terms
from holdtrue.rules.language.operations import as_tuple, dict_of_get
from holdtrue.rules.language.rounding import error_of
from holdtrue.rules.language.terms import Apply, Const, Term
from holdtrue.tables import MISSING, WHOLE, Kind, column_of

_LONGEST_LIST = 8  # a longer one is looked up by hash
_COLLECTIONS = {tuple, list, set, frozenset}
_NONE = Const(None)
Use = Literal["value", "condition", "key"]


class Lowered(Struct, frozen=True):
    """`lines` compute `result` from the constants and the vectors of the inputs, with input i at the index `at{i}`.

    A key is a display of its parts, and its result is the two halves of its code.
    """

    lines: list[str]
    result: Typed
    vectors: list[tuple[int, str]]  # an input and an attribute of its cells; each is named for both
    constants: list[Any]
    shape: Shape


@lru_cache(maxsize=4096)
def lower(term: Term, shapes: tuple[Shape, ...], use: Use) -> Lowered | None:
    """None if the term has to stay in Python."""
    lowering = _Lowering(shapes)
    try:
        result = {"value": lowering.checked, "condition": lowering.condition, "key": lowering.key}[use](term)
    except NotNative:
        return None
    code = lowering.code
    zone = next((shape.zone for shape in shapes if shape.kind is result.kind is Kind.TIME), UTC)
    shape = Shape(result.kind, result.error != EXACT, zone)
    return None if result.kind is Kind.OBJECT else Lowered(code.lines, result, lowering.vectors, code.constants, shape)


def vector_name(attribute: str) -> str:
    return attribute.replace(".", "_")


def has_native_head(term: Term) -> bool:
    """Whether the outermost operation compiles, given suitable operands."""
    if not isinstance(term, Apply):
        return not isinstance(term, terms.Whole)
    if dict_of_get(term) or _types_asked(term) or substitution_in(term):
        return True
    if search := search_in(term):
        return (
            lower(
                term.with_args(*(terms.Input(0) if a is search[2] else a for a in term.args)),
                (Shape(Kind.TEXT),),
                "condition",
            )
            is not None
        )
    if term.name in ("format", ".strftime"):
        return width_in(term) is not None or pieces_of(term) is not None
    tables = (
        OPERATIONS,
        TEXT_OPERATIONS,
        CALENDAR_OPERATIONS,
        *FORM_OPERATIONS.values(),
        TO_TEXT,
        (".split", "''.join"),
    )
    takes_keywords = term.name == "math.isclose" or (
        term.name == ".replace" and len(term.args) == len(term.keywords) + 1
    )
    return any(term.name in names for names in tables) and not term.opaque and (takes_keywords or not term.keywords)


class _Lowering:
    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.code = Code()
        self.vectors: list[tuple[int, str]] = []
        self._shapes = shapes
        self._known: dict[Term, Typed] = {}

    def checked(self, term: Term) -> Typed:
        return self.code.checked(self._value(term))

    def _value(self, term: Term) -> Typed:
        if isinstance(term, Const):  # equal constants stay apart, so that their values do not change the program
            return self._constant(term.value)
        return self._known.get(term) or self._known.setdefault(term, self._computed(term))

    def _computed(self, term: Term) -> Typed:
        code = self.code
        match term:
            case terms.Input(index):
                return self._input(index)
            case terms.Apply() if mapping := dict_of_get(term):
                return self._looked_up(mapping, *term.args, raises=False)
            case terms.Apply() if types := _types_asked(term):
                return of_type(code, self._value(term.args[0]), types)
            case terms.Apply() if set_test := set_test_in(term):
                return set_tested(code, self._items(set_test.listed), self._value(set_test.listed), set_test)
            case terms.Apply() if substitution := substitution_in(term):
                return substituted(code, substitution, self._value(substitution.subject))
            case terms.Apply() if has_native_head(term) and not term.opaque:
                return self._applied(term)
            case terms.IsNone(args=(tested,)) if search_in(tested):
                return self._value(terms.negation(tested))
            case terms.IsNone(args=(tested,)) | terms.Lacks(args=(tested,)):
                status, worst = self.checked(tested).status, NONE if isinstance(term, terms.IsNone) else UNDECIDED
                return Typed(Kind.BOOL, code.let(f"{status} != 0"), code.let(f"{status} if {status} > {worst} else 0"))
            case terms.Sure(args=(operand,)):
                known = self.condition(operand)
                status = code.let(f"{ASK} if {known.status} == {ASK} else 0")
                return Typed(Kind.BOOL, code.let(f"{known.code} & ({known.status} == 0)"), status)
            case terms.Not(args=(operand,)):
                known = self.condition(operand)
                return replace(known, code=code.let(f"not {known.code}"))
            case terms.And() | terms.Or():
                return self._connective(isinstance(term, terms.Or), [self.condition(arg) for arg in term.args])
            case terms.If(args=(test, yes, no)):
                return self._choice(test, self.checked(yes), self.checked(no))
        raise NotNative

    def condition(self, term: Term) -> Typed:
        if isinstance(term, terms.If):
            return self._choice(term.args[0], self.condition(term.args[1]), self.condition(term.args[2]))
        code = self.code
        search = search_in(term)
        value = self.checked(search[2] if search else term)
        if search:
            return self._undecided([value]) if value.kind is Kind.EMPTY else matched(code, *search[:2], value)
        if value.kind is Kind.OBJECT and value.form is not Form.LIST:
            raise NotNative
        truth = "True" if value.kind is Kind.TIME else f"bool({value.text[-1]})"
        if value.status == "0" or not (isinstance(term, terms.Input | terms.Const) or dict_of_get(term)):
            return Typed(Kind.BOOL, code.let(truth), value.status)
        is_false = f"{value.status} <= {NONE}" if value.kind is Kind.TEXT else f"{value.status} == {NONE}"
        status = code.let(f"0 if {is_false} else {code.worst(value)}")
        return Typed(Kind.BOOL, code.let(f"{truth} & ({value.status} == 0)"), status)

    def key(self, display: Term) -> Typed:
        code, secrets = self.code, self.code.constant(codes.SECRETS)
        halves: Halves | None = None
        values = []
        for part in display.args:
            value = self.checked(part.args[0] if isinstance(part, terms.OrBlank) else part)
            low, high = halves_of(code, value, secrets)
            if isinstance(part, terms.OrBlank):
                low, high = (
                    code.let(f"0 if {value.status} else {low}"),
                    code.let(f"BLANK if {value.status} else {high}"),
                )
                value = replace(value, status=code.let(f"{ASK} if {value.status} == {ASK} else 0"))
            halves = paired(code, halves, Halves(low, high), secrets) if halves else Halves(low, high)
            values.append(value)
        return Typed(Kind.INT, ", ".join(halves or ["0", "BLANK"]), code.worst(*values))

    def _choice(self, test: Term, yes: Typed, no: Typed) -> Typed:
        known = self.condition(test)
        chosen = choice(self.code, known.code, yes, no)
        if known.status == "0":
            return chosen
        return replace(chosen, status=self.code.let(f"{known.status} if {known.status} else {chosen.status}"))

    def _connective(self, is_or: bool, operands: list[Typed]) -> Typed:
        code, decided = self.code, "False"
        for operand in operands:
            decided = code.let(f"{decided} | (({operand.status} == 0) & ({operand.code} == {is_or}))")
        status = code.worst(*operands)
        status = status if status == "0" else code.let(f"0 if {decided} else {status}")
        return Typed(Kind.BOOL, decided if is_or else code.let(f"not {decided}"), status)

    def _undecided(self, values: Sequence[Typed]) -> Typed:
        status = self.code.worst(*map(self.code.checked, values))
        return Typed(Kind.EMPTY, "False", self.code.let(f"max({status}, {UNDECIDED})"))

    def _applied(self, term: Apply) -> Typed:
        if term.name == "[]" and (mapping := _constant_dict(term.args[0])):
            return self._looked_up(mapping, term.args[1], raises=True)
        is_search = term.name in ("in", "not in")
        if is_search and (found := self._in_constant(*term.args)):
            return self._as_asked(term, found)
        if term.name in ("[]", "len") and isinstance(inner := term.args[0], Apply) and inner.name == ".split":
            return of_split(self.code, term, inner, list(map(self._value, (*inner.args, *term.args[1:]))))
        if term.name == "''.join":  # an f-string
            parts = list(map(self._value, term.args[0].args))
            return self._undecided(parts) if any(p.kind is Kind.EMPTY for p in parts) else joined(self.code, parts)
        values = list(map(self._value, term.args))
        operands = [v for v, arg in zip(values, term.args, strict=True) if not (term.takes_none and arg == Const(None))]
        if any(value.kind is Kind.EMPTY for value in operands):
            return self._undecided(operands)
        if is_search and values[1].kind is Kind.OBJECT and isinstance(members := term.args[1], Const):
            return self._as_asked(term, self._among(self.code.checked(values[0]), members.value, term.plain))
        if is_search and values[1].form is Form.LIST:
            return self._as_asked(term, has_item(self.code, self._items(term.args[1]), values[1], values[0]))
        first = values[0]
        own = TEXT_OPERATIONS if first.kind is Kind.TEXT else FORM_OPERATIONS.get(first.form, {})
        if (first.kind is Kind.TIME or first.form) and term.name in CALENDAR_OPERATIONS.keys() - own.keys():
            return CALENDAR_OPERATIONS[term.name](self.code, term, [self._on_its_clock(term.args[0]), *values[1:]])
        if (operation := own.get(term.name) or OPERATIONS.get(term.name) or TO_TEXT.get(term.name)) is None:
            raise NotNative
        return operation(self.code, term, values)

    def _as_asked(self, search: Apply, found: Typed) -> Typed:
        return replace(found, code=self.code.let(f"{found.code} == {search.name == 'in'}"))

    def _on_its_clock(self, term: Term) -> Typed:
        """A column may have its own zone. A time that is worked out from it keeps its offset, and is left to Python."""
        value = self._value(term)
        if value.form or all(shape.zone is UTC for shape in self._shapes):
            return value
        if not isinstance(term, terms.Input):
            raise NotNative
        zone = self._shapes[term.index].zone
        return value if zone is UTC else in_zone(self.code, value, zone)

    def _in_constant(self, item: Term, container: Term) -> Typed | None:
        """For the forms in which an operand has no typed value of its own."""
        if isinstance(container, Apply) and container.name == "[]" and (mapping := _constant_dict(container.args[0])):
            return self._in_looked_up(item, container.args[1], mapping)
        if _is_tuple(item) and isinstance(container, Const) and type(container.value) in (*_COLLECTIONS, dict):
            parts = list(map(self.checked, item.args))
            if all(part.kind is not Kind.EMPTY for part in parts):
                return self._is_member(parts, container.value, is_tuple=True)
        return None

    def _among(self, item: Typed, members: Any, exactly: bool) -> Typed:
        code = self.code
        if isinstance(members, range) and members.step == 1 and item.kind is Kind.INT:
            tests = [
                compared(code, name, [item, self._constant(end)])
                for name, end in ((">=", members.start), ("<", members.stop))
            ]
            return self._connective(False, tests)
        if not isinstance(members, tuple | list | set | frozenset | dict):
            raise NotNative
        are_words = item.kind is Kind.TEXT and all(type(member) is str and member for member in members)
        if len(members) <= (2 if are_words else _LONGEST_LIST):  # each comparison of text is a branch to guess
            return self._connective(
                True, [compared(code, "==", [item, self._constant(m)], exactly=exactly) for m in members]
            )
        return self._is_member([item], members, is_tuple=False)

    def _is_member(self, parts: Sequence[Typed], members: Iterable[Any], *, is_tuple: bool) -> Typed:
        place = place_among(self.code, parts, members, is_tuple=is_tuple)
        return Typed(Kind.BOOL, self.code.let(f"{place} >= 0"), self.code.worst(*parts))

    def _looked_up(self, mapping: dict[Any, Any], key: Term, default: Term = _NONE, *, raises: bool) -> Typed:
        """`LIMITS[key]` and `LIMITS.get(key)`."""
        code = self.code
        parts = list(map(self.checked, key.args if _is_tuple(key) else [key]))
        otherwise = self.checked(default)
        needed = parts if default == _NONE else [*parts, otherwise]
        if not are_distinct(mapping) or any(part.kind is Kind.EMPTY for part in needed):
            raise NotNative
        place, status = place_among(code, parts, mapping, is_tuple=_is_tuple(key)), code.worst(*needed)
        if raises:
            return replace(value_at(code, mapping, place), status=code.asking(status, f"{place} < 0"))
        chosen = choice(code, code.let(f"{place} >= 0"), value_at(code, mapping, place), otherwise)
        return replace(chosen, status=code.let(f"{status} if {status} else {chosen.status}"))

    def _in_looked_up(self, item: Term, key: Term, mapping: dict[Any, Any]) -> Typed:
        """`item in ALLOWED[key]` asks for a pair."""
        parts = [self.checked(key), self.checked(item)]
        if any(part.kind is Kind.EMPTY for part in parts) or not set(map(type, mapping.values())) <= _COLLECTIONS:
            raise NotNative
        found = self._is_member(parts, [(k, each) for k, own in mapping.items() for each in own], is_tuple=True)
        lacks_key = f"{place_among(self.code, parts[:1], mapping, is_tuple=False)} < 0"
        status = self.code.let(f"{ASK} if {parts[0].status} == 0 and {lacks_key} else {found.status}")
        return replace(found, status=status)

    def _vector(self, index: int, attribute: str) -> str:
        self.vectors.append((index, attribute))
        return f"{vector_name(attribute)}{index}"

    def _items(self, term: Term) -> str:
        if not (isinstance(term, terms.Input) and self._value(term).form is Form.LIST):
            raise NotNative
        return ", ".join([*(self._vector(term.index, path) for path in ITEM_VECTORS), f"at{term.index}"])

    def _input(self, index: int) -> Typed:
        (kind, is_rounded, _), let = self._shapes[index], self.code.let
        status, values = let(f"{self._vector(index, 'status')}[at{index}]"), self._vector(index, "values")
        cell = let(f"{values}[at{index}]")
        error = let(f"{self._vector(index, 'errors')}[at{index}]") if is_rounded else EXACT
        match kind:
            case Kind.TEXT:
                return Typed(
                    kind, f"{self._vector(index, 'data')}, {cell}, {let(f'{values}[at{index} + 1] - {cell}')}", status
                )
            case Kind.NUMBER:
                whole = let(f"{status} == {WHOLE}")
                return Typed(kind, cell, let(f"{status} if {status} > {WHOLE} else 0"), whole, error)
            case Kind.BOOL | Kind.EMPTY:
                return Typed(kind, let(f"{cell} != 0"), status)
            case Kind.OBJECT:
                return Typed(kind, cell, status, form=Form.LIST)
        return Typed(kind, cell, status, error=error)

    def _constant(self, value: Any) -> Typed:
        if isinstance(value, float) and value == value:
            error = self.code.constant(error_of(value)) if error_of(value) else EXACT
            return Typed(Kind.FLOAT, self.code.constant(float(value)), error=error)
        column = column_of([value])
        match column.kind:
            case Kind.EMPTY:
                return Typed(Kind.EMPTY, "False", str(NONE if value is None else MISSING))
            case Kind.BOOL:
                return Typed(Kind.BOOL, str(value))
            case Kind.TEXT:
                return text_constant(self.code, value)
            case Kind.OBJECT:
                return calendar_constant(self.code, value) or Typed(Kind.OBJECT, "")
        return Typed(column.kind, self.code.constant(column.array[0].item()))


def _types_asked(term: Apply) -> Any:
    """The second argument of a call of `isinstance`, if it names only classes that judge a value by its type."""
    if term.function is not isinstance or len(term.args) != 2 or not isinstance(types := term.args[1], Const):
        return None
    classes = types.value if type(types.value) is tuple else get_args(types.value) or [types.value]
    is_plain = type(types.value) in (tuple, UnionType, type, ABCMeta)
    return types.value if is_plain and all(type(each) in (type, ABCMeta) for each in classes) else None


def _constant_dict(term: Term) -> dict[Any, Any] | None:
    return term.value if isinstance(term, Const) and type(term.value) is dict else None


def _is_tuple(term: Term) -> bool:
    return isinstance(term, Apply) and term.function is as_tuple
