"""Saved contracts: text for people to edit and commit, described in docs/contracts-reference.md."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import get_args

from holdtrue.contracts.language.contract import Contract, Kind, Point, Specification
from holdtrue.contracts.language.validation import checked_expression
from holdtrue.contracts.language.values import Member, Sort
from holdtrue.core import Location, SourceError, counted, name_hint, read_text
from holdtrue.expr import STRING, Snippet

VERSION = 1
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_SORTS: dict[str, Sort] = {sort: sort for sort in get_args(Sort)}
_CODE = re.compile(rf"(?:{STRING}|[^#])*+")
_GUARDED = re.compile(rf"if\b((?:{STRING}|\[[^\]]*\]|[^:'\"\[])*+):")
_HEADER = re.compile(r"holdtrue\s+contracts\s+(\d{1,9})")
_SECTION = re.compile(r"\[\s*([\w.]+)\s*(?::\s*([\w.]+)\s*)?\]")


def saved_lines(specification: Specification) -> Iterator[str]:
    yield f"holdtrue contracts {VERSION}"
    for module, constants in specification.constants.items():
        literals = {name: value for name, value in constants.items() if not isinstance(value, Member)}
        if literals:
            yield from ("", f"[{module}]")
            yield from (f"const {name} = {_literal(value)}" for name, value in literals.items())
        for point in specification.points.values():
            if point.module == module and point.contracts:
                yield from ("", f"[{point.key}]")
                if point.sorts:
                    yield f"types {', '.join(f'{name}: {sort}' for name, sort in point.sorts.items())}"
                yield from (f"{c.kind} {c}  # {counted(c.samples, 'sample')}" for c in point.contracts)


def _literal(value: object) -> str:
    if isinstance(value, set | frozenset):
        return repr(tuple(sorted(value, key=repr)))
    return re.sub(r"^(-?)inf$", r"\g<1>1e999", repr(value))


def load_saved(file: Path) -> Specification:
    return parse_saved(read_text(file), str(file))


def parse_saved(text: str, file: str) -> Specification:
    lines = list(_statements(text, file))
    if not lines or not (header := _HEADER.fullmatch(lines[0].text)):
        hint = f"saved contracts begin with 'holdtrue contracts {VERSION}'; `contracts infer --save FILE` writes them"
        raise SourceError("this is not a file of contracts", Location(file, 1), hint)
    if int(header[1]) != VERSION:
        raise SourceError(f"this file has version {header[1]}, not {VERSION}", lines[0].location, "upgrade holdtrue")
    specification = Specification()
    constants: dict[str, dict[str, object]] = {}
    module, point = None, None
    for line in lines[1:]:
        word = line.text.split()[0]
        rest = _part(line, len(word))
        if section := _SECTION.fullmatch(line.text):
            module, point = section[1], None
            specification.constants[module] = constants.setdefault(module, {})
            if section[2]:
                point = Point(module, section[2], location=replace(line.location, column=None))
                point = specification.points.setdefault(point.key, point)
        elif word not in ("const", "types", *_KINDS):
            hint = name_hint(word, ["const", "types", *_KINDS], "words that begin a line")
            raise line.error(f"did not expect {word!r} here", 0, len(word), hint)
        elif word == "const" and module:
            constants[module] |= _constant(rest)
        elif point is None:
            raise line.error(f"{word!r} needs a line such as [module:Class] before it", 0, len(word))
        elif word == "types":
            point.sorts |= _sorts(rest)
        else:
            point.contracts.append(_contract(_KINDS[word], rest))
    return specification


def _statements(text: str, file: str) -> Iterator[Snippet]:
    for number, line in enumerate(text.split("\n"), 1):
        code = _CODE.match(line)
        if code and code[0].strip():
            yield _part(Snippet(code[0], Location(file, number, 1)), 0)


def _part(snippet: Snippet, start: int, stop: int | None = None) -> Snippet:
    text = snippet.text[start:stop]
    column = (snippet.location.column or 1) + start + len(text) - len(text.lstrip())
    return Snippet(text.strip(), replace(snippet.location, column=column))


def _constant(line: Snippet) -> Mapping[str, object]:
    name, _, value = line.text.partition("=")
    line.check_size()
    try:
        constant = ast.literal_eval(value.strip())
        _literal(constant)  # a number may be too long to be written again
        return {name.strip(): constant}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise line.error("expected a name, '=' and a literal", 0, len(line.text)) from None


def _sorts(line: Snippet) -> dict[str, Sort]:
    sorts = {}
    for item in re.finditer(r"[^,\s][^,]*", line.text):
        name, _, sort = map(str.strip, item[0].partition(":"))
        if sort not in _SORTS:
            raise line.error("expected a name, ':' and a type", *item.span(), name_hint(sort, _SORTS, "types"))
        sorts[name] = _SORTS[sort]
    return sorts


def _contract(kind: Kind, line: Snippet) -> Contract:
    place = replace(line.location, column=None)
    guarded = _GUARDED.match(line.text)
    claim = _part(line, guarded.end()) if guarded else line
    raises = re.fullmatch(r"raise\s+(\w+)", claim.text)
    if raises and not (guarded and kind == "post"):
        raise line.error("expected 'post if CONDITION: raise NAME'", 0, len(line.text))
    guard = checked_expression(_part(line, *guarded.span(1)), "pre" if raises else kind) if guarded else None
    if raises:
        return Contract(kind, "False", guard, raises[1], location=place)
    return Contract(kind, checked_expression(claim, kind), guard, location=place)
