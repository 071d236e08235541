"""Changes to a file of saved contracts that leave the user's lines, order and comments as they are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from holdtrue.contracts.language.contract import Contract, Point
from holdtrue.contracts.language.expressions import ageless, is_field, unmangled, variables
from holdtrue.contracts.language.saved import (
    DECLARATIONS,
    HEADER,
    RECORD_COMMENT,
    Saved,
    Statement,
    constant_lines,
    contract_line,
    declaration_lines,
    fingerprint,
    record_lines,
)
from holdtrue.core import printable
from holdtrue.expr import STRING

_STRINGS_AND_COUNT = re.compile(rf"{STRING}|# [\d,]+ samples?$")


@dataclass(frozen=True, slots=True)
class Change:
    sign: Literal["+", "-", "!"]  # added, removed, or kept though it is broken
    point: str
    line: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.sign} {self.point}: {self.line}" + (f"  ({self.reason})" if self.reason else "")


class Editor:
    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self.changes: list[Change] = []
        self._inferred = defaultdict(list, {key: list(marks) for key, marks in saved.inferred.items()})
        self._texts: dict[int, list[str]] = {number: [line] for number, line in enumerate(saved.lines, 1)}
        self._sections: dict[str, list[Statement]] = defaultdict(list)
        self._new: dict[str, list[str]] = {}  # the sections that the file lacks
        self._removed: set[int] = set()
        self._withdrawn: set[tuple[str, str]] = set()  # fingerprints to forget
        self._additions: dict[str, list[str]] = defaultdict(list)
        for statement in saved.statements:
            if statement.word == "inferred":
                self._rewrite(statement, [])
            else:
                self._sections[statement.section].append(statement)
        self._rewrite(saved.statements[0], [HEADER])

    def is_inferred(self, point: Point, contract: Contract) -> bool:
        """Whether `infer` has written this line, now or before."""
        return fingerprint(contract) in self._inferred[point.key]

    def remember(self, point: Point, contract: Contract) -> None:
        if not self.is_inferred(point, contract):
            self._inferred[point.key].append(fingerprint(contract))

    def add(self, point: Point, contract: Contract, instead_of: Contract | None = None) -> None:
        """The new line is the user's if the one that it replaces was."""
        line = contract_line(point, contract)
        if instead_of is None or self.is_inferred(point, instead_of):
            self.remember(point, contract)
        if instead_of and instead_of.location and instead_of.location.line:
            self._texts[instead_of.location.line].append(line)
        else:
            self._append(point, line)
        self.note("+", point, contract)

    def remove(self, point: Point, contract: Contract, reason: str, *, for_good: bool) -> None:
        """A line that the user wrote or remarked on stays as a comment.

        Unless it goes `for_good`, `infer` may write it again.
        """
        number = (contract.location and contract.location.line) or 0
        is_own = self.is_inferred(point, contract)
        line = self._saved.lines[number - 1].strip()
        is_plain = is_own and "#" not in _STRINGS_AND_COUNT.sub("", line)
        self._texts[number] = [] if is_plain else [f"# {line}  # {printable(reason)}"]
        self._removed |= {number} if is_plain else set()
        if is_own and not for_good:
            self._withdrawn.add((point.key, fingerprint(contract)))
        self.note("-", point, contract, reason)

    def note(self, sign: Literal["+", "-", "!"], point: Point, contract: Contract, reason: str = "") -> None:
        self.changes.append(Change(sign, point.name, unmangled(contract.line, point.class_name), reason))

    def declare(self, point: Point, kept: list[Contract]) -> None:
        """Bring the lines that describe a class or function up to date, and give it a section if it has none."""
        if not (old := self._saved.specification.points.get(point.key)):
            self._new[point.key] = [f"[{point.key}]", *declaration_lines(point)]
            return
        used = {ageless(name) for each in kept if each.changes is None for name in variables(each.expr)}
        seen = point.sorts or old.sorts  # a field that is gone must leave the contracts about what changes
        sorts = {name: sort for name, sort in old.sorts.items() if name in seen or name in used or not is_field(name)}
        merged = replace(
            point,
            sorts=sorts | point.sorts,
            members=old.members | point.members,
            mutators=None if point.mutators is None else tuple(dict.fromkeys((*(old.mutators or ()), *point.mutators))),
            is_concurrent=old.is_concurrent or point.is_concurrent,
        )
        if (lines := list(declaration_lines(merged))) != list(declaration_lines(old)):
            header, *statements = self._sections[point.key]
            for statement in statements:
                if statement.word in DECLARATIONS:
                    self._rewrite(statement, [])
            self._texts[header.line] += lines

    def define(self, module: str, constants: Mapping[str, object]) -> None:
        lines = constant_lines(constants)
        known = constant_lines(self._saved.specification.constants.get(module, {}))
        for statements in self._sections.values():
            for each in statements:
                name = each.rest.partition("=")[0].strip()
                is_here = each.word == "const" and each.section.partition(":")[0] == module
                if is_here and lines.get(name, known.get(name)) != known.get(name):
                    self._rewrite(each, [lines[name]])
        new = [line for name, line in lines.items() if name not in known]
        if module in self._sections:
            self._additions[module] += new
        elif new:
            self._new[module] = [f"[{module}]", *new]

    def has_changed(self) -> bool:
        return list(self.lines()) != self._saved.lines

    def lines(self) -> Iterator[str]:
        texts = {number: list(lines) for number, lines in self._texts.items()}
        for key, statements in self._sections.items():
            point = self._saved.specification.points.get(key)
            if point and self._is_emptied(point):
                texts |= {each.line: [] for each in statements}
                texts |= {statements[0].line - 1: []} if texts.get(statements[0].line - 1) == [""] else {}
            texts[statements[-1].line] += self._additions[key]
        body = [line for lines in texts.values() for line in lines if line != RECORD_COMMENT]
        while not body[-1].strip():
            body.pop()
        yield from body
        for section in self._new.values():
            yield from ("", *section)
        kept = self._inferred.items()
        yield from record_lines({key: [m for m in marks if (key, m) not in self._withdrawn] for key, marks in kept})

    def _is_emptied(self, point: Point) -> bool:
        numbers = [(contract.location and contract.location.line) or 0 for contract in point.contracts]
        is_bare = self._removed.issuperset(numbers) and not any(self._texts[number] for number in numbers)
        has_remarks = any("#" in "".join(self._texts[each.line]) for each in self._sections[point.key])
        return bool(numbers) and is_bare and not (point.is_class or has_remarks or self._additions[point.key])

    def _append(self, point: Point, line: str) -> None:
        (self._new[point.key] if point.key in self._new else self._additions[point.key]).append(line)

    def _rewrite(self, statement: Statement, lines: list[str]) -> None:
        """A comment at the end of the line stays."""
        old = self._saved.lines[statement.line - 1]
        _, mark, comment = old[old.find(statement.rest) + len(statement.rest) :].partition("#")
        self._texts[statement.line] = ["  ".join([*lines, mark + comment])] if mark else lines
