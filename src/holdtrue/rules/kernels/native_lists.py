"""Whether a record's list has a value, and how its items stand to a constant set."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from holdtrue.rules.kernels import codes
from holdtrue.rules.kernels.native_lookups import dictionary_arguments
from holdtrue.rules.kernels.typed_code import Code, NotNative, Typed
from holdtrue.rules.language.terms import Apply, Const, Term
from holdtrue.tables import Kind

ITEM_VECTORS = tuple(f"items.{name}" for name in ("sort", "starts", "values", "status", "data"))
_SEARCHES = {Kind.TEXT: "has_text", Kind.INT: "has_int"}


def has_item(code: Code, items: str, whole: Typed, item: Typed) -> Typed:
    """`items` is code for the vectors and the row."""
    if item.kind not in _SEARCHES:
        raise NotNative
    answer = code.let(f"{_SEARCHES[item.kind]}({items}, {item.code})")
    return Typed(Kind.BOOL, code.let(f"{answer} > 0"), code.asking(code.worst(whole, item), f"{answer} < 0"))


class SetTest(Struct, frozen=True):
    """All the items of a list are among the members, or else none is."""

    listed: Term
    members: Any
    wants_all: bool


def set_test_in(term: Term) -> SetTest | None:
    if not (isinstance(term, Apply) and len(term.args) == 2 and not term.keywords):
        return None
    own, other = term.args[::-1] if term.name == ">=" else term.args
    match term.name, own, other:
        case "<=" | ">=" | ".issubset" | ".isdisjoint", Apply(args=(listed,)), Const(members):
            kinds = (set, frozenset, list, tuple) if term.name.startswith(".") else (set, frozenset)
            is_plain = type(members) in kinds and set(map(type, members)) <= {str, int}
            if is_plain and isinstance(own, Apply) and own.function in (set, frozenset):
                return SetTest(listed, members, term.name != ".isdisjoint")
    return None


def set_tested(code: Code, items: str, whole: Typed, test: SetTest) -> Typed:
    members = dictionary_arguments(code, test.members)
    count = code.let(f"items_among({items}, {members}, {code.constant(codes.SECRETS)})")
    holds = code.let(f"{count} == {whole.code if test.wants_all else 0}")
    return Typed(Kind.BOOL, holds, code.asking(code.worst(whole), f"{count} < 0"))
