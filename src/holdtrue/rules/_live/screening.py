"""One source's messages become records. One that could stop a rule, or has no time, is kept out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from holdtrue.core._errors import SourceError
from holdtrue.core._hints import name_hint
from holdtrue.core._limits import MESSAGE_SIZE
from holdtrue.rules._language.declarations import Source
from holdtrue.rules._language.loading import RuleSet
from holdtrue.rules._language.terms import Field, Variable
from holdtrue.rules._language.typecheck import check_types
from holdtrue.rules._live.ordering import Record
from holdtrue.tables._column import Kind, column_of, to_micros
from holdtrue.tables._convert import convert, convert_value
from holdtrue.tables._feeds.decoding import checked_fields
from holdtrue.tables._feeds.feed import Message
from holdtrue.tables._fields import ABSENT, field_names, field_of

_KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, str: Kind.TEXT, list: Kind.OBJECT, dict: Kind.OBJECT}
_MOST_SHAPES = 10_000


class Screen:
    """`kinds` has the first type of each JSON field, and is shared by the screens of all sources."""

    def __init__(self, source: Source, rules: RuleSet, kinds: dict[Source, dict[str, Kind]]) -> None:
        assert source.schema.time is not None
        self._source, self._rules, self._kinds, self._time = source, rules, kinds, source.schema.time
        self._declared = {name: kind for name, kind in source.schema.types.items() if name != self._time}
        self._undeclared = [name for name in rules.fields(source) if name not in source.schema.types]
        self._largest = MESSAGE_SIZE.value
        self._faults: dict[tuple[type, ...], str | None] = {}  # by the types of the undeclared fields

    def record(self, message: Message, row: int) -> Record:
        """Raises ValueError, with the reason."""
        fields = checked_fields(message, self._largest)
        time = self._typed(fields, self._time, Kind.TIME)
        if time is None:
            hint = "" if self._time in fields else f"; {name_hint(self._time, list(field_names(fields)), 'fields')}"
            raise ValueError(f"the record has no time in {self._time!r}{hint}")
        for name, kind in self._declared.items():
            self._typed(fields, name, kind)
        if message.header is None:
            shape = tuple([type(field_of(fields, name)) for name in self._undeclared])
            if shape not in self._faults:
                self._faults = self._faults if len(self._faults) < _MOST_SHAPES else {}
                self._faults[shape] = self._fault(shape)
            if fault := self._faults[shape]:
                raise ValueError(fault)
        return Record(to_micros(time), self._source.name, row, message, fields)

    def _typed(self, fields: dict[str, Any], name: str, kind: Kind) -> Any:
        value = field_of(fields, name)
        try:
            return None if value is ABSENT else convert_value(value, kind, self._source.schema.clock)
        except ValueError:
            _, (misfit,) = convert(column_of([value]), kind, self._source.schema.clock)
            raise ValueError(f"field {name!r}: {value!r:.80} {misfit.reason}") from None

    def _fault(self, shape: tuple[type, ...]) -> str | None:
        """The record may stand for all its source's variables at once, or for one beside earlier records."""
        kinds = {name: _KINDS[of] for name, of in zip(self._undeclared, shape, strict=True) if of in _KINDS}
        known = self._kinds[self._source]
        for name, kind in kinds.items():
            if kind is Kind.OBJECT and known.get(name, kind) is not kind:
                return f"field {name!r} is a list or an object, but earlier records have a single value"
        try:
            for formula in self._rules.formulas:
                own = [variable for variable in formula.variables if variable.source is self._source]
                for chosen in (own, *([variable] for variable in own)):
                    check_types(formula, lambda field: self._kind_of(field, chosen, kinds), lambda _: None)  # noqa: B023
        except SourceError as error:
            return f"it does not suit rule {formula.name!r}: {error.message}{f'; {error.hint}' if error.hint else ''}"
        self._kinds[self._source] = kinds | known
        return None

    def _kind_of(self, field: Field, chosen: list[Variable], kinds: Mapping[str, Kind]) -> Kind:
        source = field.variable.source
        is_new = field.name in kinds and any(variable == field.variable for variable in chosen)
        is_new |= field.name in kinds and source is self._source and field.name not in self._kinds[source]
        known = source.schema.types.get(field.name) or self._kinds[source].get(field.name, Kind.EMPTY)
        return kinds[field.name] if is_new else known
