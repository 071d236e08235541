"""Saved contracts: text for people to edit and commit, described in docs/contracts-reference.md."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2s
from keyword import iskeyword
from pathlib import Path
from typing import get_args

from holdtrue.contracts.language.contract import Contract, Kind, Point, Specification
from holdtrue.contracts.language.expressions import dotted, is_field, mangled, parsed, unmangled, written
from holdtrue.contracts.language.validation import checked_expression
from holdtrue.contracts.language.values import Class, Member, Sort
from holdtrue.core import Location, SourceError, counted, name_hint, read_text
from holdtrue.expr import STRING, Snippet

VERSION = 2
HEADER = f"holdtrue contracts {VERSION}"
RECORD_COMMENT = "# What `infer` has written here before. It does not write again what you have deleted."
DECLARATIONS = ("types", "enum", "extends", "mutators", "concurrent")
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_WORDS = ("const", *DECLARATIONS, *_KINDS, "inferred")
_SORTS: dict[str, Sort] = {sort: sort for sort in get_args(Sort)}
_CODE = re.compile(rf"(?:{STRING}|[^#])*+")
_GUARDED = re.compile(rf"if\b((?:{STRING}|\[[^\]]*\]|[^:'\"\[])*+):")
_HEADER = re.compile(r"holdtrue\s+contracts\s+(\d{1,9})")
_SECTION = re.compile(r"\[\s*([\w.]+)\s*(?::\s*([\w.]+)\s*)?\]")
_FRAME = re.compile(r"changes\s+nothing$|changes\s+only\s+|unchanged\s+(?=self\.|len\()")


@dataclass(frozen=True, slots=True)
class Statement:
    line: int
    section: str  # a module, or the key of a point
    word: str  # "[" for the section's own line
    rest: str = ""


@dataclass(slots=True)
class Saved:
    """A file of contracts, with what it takes to change it and leave the user's text alone."""

    lines: list[str]
    version: int
    specification: Specification = field(default_factory=Specification)
    statements: list[Statement] = field(default_factory=list)
    inferred: dict[str, list[str]] = field(default_factory=dict)  # by point, the fingerprints of what `infer` wrote


def fingerprint(contract: Contract) -> str:
    return blake2s(contract.line.encode(errors="replace"), digest_size=4).hexdigest()


def saved_lines(specification: Specification) -> Iterator[str]:
    yield HEADER
    points = [point for point in specification.points.values() if point.contracts or point.mutators is not None]
    for module, constants in specification.constants.items():
        if lines := list(constant_lines(constants).values()):
            yield from ("", f"[{module}]", *lines)
        for point in points:
            yield from ("", *section_lines(point)) if point.module == module else ()
    yield from record_lines({point.key: list(map(fingerprint, point.contracts)) for point in points})


def constant_lines(constants: Mapping[str, object]) -> dict[str, str]:
    literals = {name: value for name, value in constants.items() if not isinstance(value, Member | Class)}
    return {name: f"const {name} = {_literal(value)}" for name, value in literals.items()}


def section_lines(point: Point) -> Iterator[str]:
    yield f"[{point.key}]"
    yield from declaration_lines(point)
    yield from (contract_line(point, contract) for contract in point.contracts)


def declaration_lines(point: Point) -> Iterator[str]:
    if point.sorts:
        yield f"types {', '.join(f'{name}: {sort}' for name, sort in point.sorts.items())}"
    yield from (f"enum {name}: {', '.join(members)}" for name, members in point.members.items())
    if point.bases:
        yield f"extends {', '.join(point.bases)}"
    if point.mutators is not None:
        yield f"mutators {', '.join(key.removeprefix(f'{point.key}.') for key in point.mutators)}".rstrip()
    if point.is_concurrent:
        yield "concurrent"


def contract_line(point: Point, contract: Contract) -> str:
    count = (
        f"  # {counted(contract.samples, 'sample')}" if contract.samples and not contract.goes_without_saying else ""
    )
    return unmangled(contract.line, point.class_name) + count


def record_lines(inferred: Mapping[str, list[str]]) -> Iterator[str]:
    if lines := [f"inferred {key} {' '.join(marks)}" for key, marks in sorted(inferred.items()) if marks]:
        yield from ("", RECORD_COMMENT, *lines)


def _literal(value: object) -> str:
    if isinstance(value, set | frozenset):
        return repr(tuple(sorted(value, key=repr)))
    return re.sub(r"^(-?)inf$", r"\g<1>1e999", repr(value))


def load_saved(file: Path) -> Specification:
    return parse_saved(read_text(file), str(file)).specification


def parse_saved(text: str, file: str, *, are_claims: bool = False) -> Saved:
    """Claims may leave it to the contracts to say which fields a class has."""
    lines = list(_statements(text, file))
    if not lines or not (header := _HEADER.fullmatch(lines[0].text)):
        hint = f"saved contracts begin with '{HEADER}'; `contracts infer --save FILE` writes them"
        raise SourceError("this is not a file of contracts", Location(file, 1), hint)
    if not 1 <= int(header[1]) <= VERSION:
        raise SourceError(f"this file has version {header[1]}, not {VERSION}", lines[0].location, "upgrade holdtrue")
    saved = Saved(text.removesuffix("\n").split("\n"), int(header[1]))
    saved.statements.append(Statement(lines[0].location.line or 1, "", "holdtrue"))
    specification = saved.specification
    module, point = "", None
    for line in lines[1:]:
        word = line.text.split()[0]
        rest = _part(line, len(word))
        if section := _SECTION.fullmatch(line.text):
            module, point, word = section[1], None, "["
            specification.constants.setdefault(module, {})
            if section[2]:
                point = Point(module, section[2], location=replace(line.location, column=None))
                point = specification.points.setdefault(point.key, point)
        elif word not in _WORDS:
            hint = name_hint(word, _WORDS, "words that begin a line")
            raise line.error(f"did not expect {word!r} here", 0, len(word), hint)
        elif word == "inferred":
            key, *marks = rest.text.split() or [""]
            saved.inferred.setdefault(key, []).extend(marks)
        elif word == "const" and module:
            specification.constants[module] |= _constant(rest)
        elif point is None:
            raise line.error(f"{word!r} needs a line such as [module:Class] before it", 0, len(word))
        else:
            _add(point, word, rest)
        saved.statements.append(Statement(line.location.line or 0, point.key if point else module, word, rest.text))
    for point in () if are_claims else specification.points.values():
        point.contracts = [framed(contract, point, specification) for contract in point.contracts]
    return saved


def _add(point: Point, word: str, rest: Snippet) -> None:
    point.is_class |= word in ("invariant", "extends", "mutators")
    match word:
        case "types":
            point.sorts |= _sorts(rest)
        case "enum":
            name, colon, _ = rest.text.partition(":")
            if not (colon and (members := _names(_part(rest, len(name) + 1)))):
                raise rest.error("expected a variable, ':' and the members of its Enum", 0, len(rest.text))
            point.members[checked_expression(_part(rest, 0, len(name)), "pre")] = members
        case "extends":
            point.bases += _names(rest, r"[\w.]+:[\w.]+")
        case "mutators":
            keys = (name if ":" in name else f"{point.key}.{name}" for name in _names(rest, r"([\w.]+:)?[\w.]+"))
            point.mutators = (*(point.mutators or ()), *keys)
        case "concurrent":
            point.is_concurrent = True
        case "raises":
            point.contracts.append(_exceptions(rest, point.class_name))
        case _:
            point.contracts.append(_contract(_KINDS[word], rest, point.class_name))


def _items(line: Snippet) -> Iterator[re.Match[str]]:
    return re.finditer(r"[^,\s][^,]*", line.text)


def _names(line: Snippet, pattern: str = r"[^\W\d]\w*(\.[^\W\d]\w*)*") -> tuple[str, ...]:
    for item in _items(line):
        if not re.fullmatch(pattern, item[0].strip()) or any(map(iskeyword, item[0].strip().split("."))):
            raise line.error("expected names with commas between them", *item.span())
    return tuple(item[0].strip() for item in _items(line))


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
    for item in _items(line):
        name, _, sort = map(str.strip, item[0].partition(":"))
        if sort not in _SORTS:
            raise line.error("expected a name, ':' and a type", *item.span(), name_hint(sort, _SORTS, "types"))
        sorts[name] = _SORTS[sort]
    return sorts


def _contract(kind: Kind, line: Snippet, owner: str) -> Contract:
    def checked(part: Snippet, kind: Kind) -> str:
        return mangled(checked_expression(part, kind), owner)

    place = replace(line.location, column=None)
    guarded = _GUARDED.match(line.text)
    claim = _part(line, guarded.end()) if guarded else line
    raises = re.fullmatch(r"raise\s+(\w+)", claim.text)
    if raises and not (guarded and kind == "post"):
        raise line.error("expected 'post if CONDITION: raise NAME'", 0, len(line.text))
    guard = checked(_part(line, *guarded.span(1)), "pre" if raises else kind) if guarded else None
    contract = Contract(kind, "False", guard, raises[1] if raises else None, location=place)
    if not (frame := _FRAME.match(claim.text)):
        return contract if raises else replace(contract, claim=checked(claim, kind))
    if kind in ("pre", "yield") or (kind == "invariant" and (guard or frame[0].startswith("changes"))):
        raise claim.error("only 'post', 'raised' and 'invariant unchanged' can say what changes", *frame.span())
    listed = _part(claim, frame.end())
    node = parsed(checked(listed, "pre")) if listed.text else ast.Tuple([])
    terms = node.elts if isinstance(node, ast.Tuple) else [node]
    if frame[0].startswith("unchanged"):
        return contract.keeping(map(written, terms))
    if not all(is_field(dotted(term) or "") for term in terms):
        raise listed.error("expected fields, such as self.size", 0, len(listed.text))
    return replace(contract, changes=tuple(map(written, terms)))


def _exceptions(line: Snippet, owner: str) -> Contract:
    condition = re.search(r"\bif\b", line.text)
    start = bound.end() if (bound := re.match(r"at\s+most\s", line.text)) else 0
    if not (names := _names(_part(line, start, condition.start() if condition else None), r"[^\W\d]\w*")):
        raise line.error("expected the names of exceptions, or 'nothing'", 0, len(line.text))
    guard = mangled(checked_expression(_part(line, condition.end()), "pre"), owner) if condition else None
    place = replace(line.location, column=None)
    return Contract("raises", ", ".join(names), guard, location=place, is_upper_bound=bool(bound))


def framed(contract: Contract, point: Point, specification: Specification) -> Contract:
    """`changes` is about the fields that have types in the function's section, or else in its class's."""
    if contract.changes is None:
        return contract
    if not (fields := point.fields or specification.points.get(point.owner_key, point).fields):
        hint = "list them in this section or in the class's, as in `types self.size: int`"
        raise SourceError("'changes' needs to know the fields of the class", contract.location, hint)
    return contract.changing(contract.changes, fields)
