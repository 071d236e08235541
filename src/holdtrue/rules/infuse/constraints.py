"""The four files that say what to check, read and joined before any data is."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from holdtrue.core import Location, SourceError, XmlElement, name_hint, read_xml
from holdtrue.rules.infuse.contexts import CONTEXT_ID
from holdtrue.rules.infuse.formulas import formula_of
from holdtrue.rules.infuse.functions import Functions
from holdtrue.rules.infuse.patterns import Pattern, pattern_of
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.misspelling import misspelt_fields


@dataclass(frozen=True)
class Constraints:
    formulas: list[Formula]
    patterns: list[Pattern]  # those that a rule uses, in the order of the file
    declared: frozenset[str]  # the names of all patterns


class ConstraintFiles:
    def __init__(self, rules: str, patterns: str, bfuncs: str, mfuncs: str | None) -> None:
        self.warnings: list[str] = []
        self._rules, self._patterns = self._by_id(rules, "rule"), self._by_id(patterns, "pattern")
        if not self._rules:
            raise SourceError("no rule is declared, so there is nothing to check", Location(rules))
        self._functions = {bfuncs: Functions(bfuncs)}  # one file may hold both kinds
        self._bfuncs, self._mfuncs = self._functions[bfuncs], mfuncs

    def _by_id(self, file: str, tag: str) -> dict[str, XmlElement]:
        found: dict[str, XmlElement] = {}
        for element in read_xml(file).holding_only([tag]):
            if (name := element.child("id").word()) in found:
                line = found[name].location.line
                self.warnings.append(f"{element.location}: {tag} {name!r} replaces the one of line {line}")
            found[name] = element
        return found

    def constraints(self, *, changes: bool, in_order: bool) -> Constraints:
        """Raises SourceError."""
        used: dict[str, Pattern] = {}
        places = {name: place for place, name in enumerate(self._patterns)}

        def window_of(name: str, place: Location) -> Pattern:
            if name not in self._patterns:
                raise SourceError(f"there is no pattern {name!r}", place, name_hint(name, self._patterns, "patterns"))
            if name not in used:
                used[name] = pattern_of(
                    self._patterns[name], places[name], None if changes else self._matchers, in_order=in_order
                )
            return used[name]

        formulas = [formula_of(rule, window_of, self._bfuncs.predicate) for rule in self._rules.values()]
        return Constraints(formulas, [used[name] for name in self._patterns if name in used], frozenset(self._patterns))

    def misspellings(self, fields: Collection[str]) -> Iterator[str]:
        """Warnings, once the constraints are made and some of the data is read."""
        for functions in self._functions.values():
            for function, contexts in functions.in_python.items():
                yield from misspelt_fields(function, range(contexts), [*fields, CONTEXT_ID])

    def _matchers(self, name: XmlElement) -> Functions:
        if self._mfuncs is None:
            raise SourceError(
                f"the matcher {name.word()!r} needs a file of functions", name.location, "add -mfuncs FILE"
            )
        if self._mfuncs not in self._functions:
            self._functions[self._mfuncs] = Functions(self._mfuncs)
        return self._functions[self._mfuncs]
