"""Keys as typed code, and looking them up in a rule's constant sets and dicts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from holdtrue.rules.kernels import codes
from holdtrue.rules.kernels.typed_code import EXACT, NUMBERS, Code, Form, NotNative, Typed
from holdtrue.rules.language.rounding import error_of
from holdtrue.tables import WHOLE, Kind, column_of

_TAGS = {
    Kind.BOOL: codes.WHOLE_NUMBER,
    Kind.INT: codes.WHOLE_NUMBER,
    Kind.TIME: codes.MOMENT,
    Kind.SPAN: codes.DURATION,
}


class Halves(NamedTuple):
    """Code for the two halves of a key's code."""

    low: str
    high: str


def halves_of(code: Code, value: Typed, secrets: str) -> Halves:
    if value.kind is Kind.TEXT:
        return Halves(code.let(f"text_low({value.code}, {secrets})"), code.let(f"text_high({value.code}, {secrets})"))
    if value.kind in (Kind.FLOAT, Kind.NUMBER):
        return Halves(code.let(f"float_low({value.code})"), code.let(f"float_high({value.code})"))
    if value.form is Form.DATE:
        return Halves(value.code, str(codes.DAY))
    if value.kind is Kind.OBJECT:
        raise NotNative
    return Halves(code.let(f"int({value.code})"), str(_TAGS.get(value.kind, codes.BLANK)))


def paired(code: Code, first: Halves, second: Halves, secrets: str) -> Halves:
    return Halves(*(code.let(f"pair_half({', '.join((*first, *second))}, {secrets}, {lane})") for lane in (0, 4)))


def place_among(code: Code, parts: Sequence[Typed], members: Iterable[Any], *, is_tuple: bool) -> str:
    """Code for the place of a value, or of a tuple of values, among the distinct members, or -1."""
    if any(part.error != EXACT for part in parts):
        raise NotNative
    secrets = code.constant(codes.SECRETS)
    key = Halves("0", "OTHER") if is_tuple else halves_of(code, parts[0], secrets)
    for part in parts if is_tuple else ():
        key = paired(code, key, halves_of(code, part, secrets), secrets)
    return code.let(f"id_in({dictionary_arguments(code, members)}, {key.low}, {key.high}, {secrets})")


def dictionary_arguments(code: Code, members: Iterable[Any]) -> str:
    table, listed = _dictionary_of(members)
    return f"{code.constant(table)}, {code.constant(len(table) - 1)}, {code.constant(listed)}"


def value_at(code: Code, mapping: Mapping[Any, Any], place: str) -> Typed:
    """The value at a place among the keys. At -1 it is any one."""
    values = list(mapping.values())
    column, at = column_of(values), code.let(f"max({place}, 0)")
    is_plain = not any(isinstance(value, float) and error_of(value) for value in values)
    if column.kind not in (*NUMBERS, Kind.TEXT, Kind.SPAN) or column.count_missing() or not is_plain:
        raise NotNative
    if column.kind is Kind.TEXT:
        offsets, data = code.constant(column.text.offsets), code.constant(column.text.data)
        start = code.let(f"{offsets}[{at}]")
        return Typed(Kind.TEXT, f"{data}, {start}, {code.let(f'{offsets}[{at} + 1] - {start}')}")
    if column.kind is Kind.BOOL:
        return Typed(Kind.BOOL, code.let(f"{code.constant(column.array.astype(np.int64))}[{at}] != 0"))
    whole = code.let(f"{code.constant(column.status)}[{at}] == {WHOLE}") if column.kind is Kind.NUMBER else "False"
    return Typed(column.kind, code.let(f"{code.constant(column.array)}[{at}]"), whole=whole)


def are_distinct(keys: Collection[Any]) -> bool:
    """Whether a key's place in a dict is its place among the codes."""
    return len(set(map(codes.code_of, keys))) == len(keys)


def _dictionary_of(members: Iterable[Any]) -> tuple[Any, Any]:
    listed = np.array(list(dict.fromkeys(map(codes.code_of, members))), np.int64)
    table = np.zeros(4 << len(listed).bit_length(), np.int32)
    mask, slots, secrets = len(table) - 1, table.data, codes.SECRETS.data
    for number, (low, high) in enumerate(listed.tolist(), 1):
        slot = start = codes.home(low, high, secrets)  # type: ignore[arg-type]
        while slots[slot & mask]:
            slot += 1
        slots[slot & mask] = start & ~mask | number
    return table, listed.reshape(-1)
