"""The user's own claims, in the format of saved contracts or as JSON."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.expressions import mangled
from holdtrue.contracts.language.saved import parse_saved
from holdtrue.contracts.language.validation import checked_expression
from holdtrue.core import Location, SourceError, read_text
from holdtrue.expr import Snippet


@dataclass(frozen=True, slots=True)
class Claim:
    point: str  # with or without its module
    contract: Contract
    is_true: bool = True  # a claim that is known to be false should not follow


class _Entry(msgspec.Struct):
    point: str
    kind: Literal["invariant", "pre", "post"]
    expr: str


class _Document(msgspec.Struct):
    true: list[_Entry] = []
    false: list[_Entry] = []


def load_claims(file: Path) -> tuple[list[Claim], Specification]:
    """The claims, and the constants and types that the file declares."""
    text = read_text(file)
    if text.lstrip().startswith("{"):
        claims, declared = _from_json(text, str(file)), Specification()
    else:
        declared = parse_saved(text, str(file), are_claims=True).specification
        claims = [Claim(key, contract) for key, point in declared.points.items() for contract in point.contracts]
    if not claims:
        raise SourceError("this file has no claims", Location(str(file)))
    return claims, declared


def _from_json(text: str, file: str) -> list[Claim]:
    line_ends = [end.start() for end in re.finditer("\n", text)]

    def place(offset: int) -> Location:
        return Location(file, bisect_left(line_ends, offset) + 1 if offset >= 0 else None)

    try:
        document = msgspec.json.decode(text, type=_Document)
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        raise SourceError(str(error), place(int(offset[1]) if offset else -1)) from None
    except RecursionError:
        raise SourceError("the JSON is nested too deeply to hold claims", Location(file)) from None
    claims, offset_of_last = [], 0
    for is_true, entries in ((True, document.true), (False, document.false)):
        for entry in entries:
            found = text.find(f'"{entry.expr}"', offset_of_last)
            offset_of_last = max(found, offset_of_last)
            owner = Point("", entry.point.rpartition(":")[2], is_class=entry.kind == "invariant").class_name
            expression = mangled(checked_expression(Snippet(entry.expr, place(found)), entry.kind), owner)
            claims.append(Claim(entry.point, Contract(entry.kind, expression, location=place(found)), is_true))
    return claims
