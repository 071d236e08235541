"""Finding the rules and sources in a file, a module or a list."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from msgspec import Struct

from holdtrue.core import Location, SourceError, UsageError, name_hint
from holdtrue.expr import run_script
from holdtrue.rules.language.declarations import DECLARED, LOADED_BY_PATH, Rule, Source
from holdtrue.rules.language.formulas import Formula, compile_rule
from holdtrue.rules.language.terms import Field
from holdtrue.tables import Clock

Rules: TypeAlias = str | os.PathLike[str] | ModuleType | Rule | Iterable[Rule]


class RuleSet(Struct, frozen=True, dict=True):
    formulas: list[Formula]  # as declared
    sources: dict[str, Source]  # also those that no rule reads, for their times are instants

    @property
    def clock(self) -> Clock:
        """How to read a time that the user gives: as the sources do, if they agree."""
        clocks = {source.schema.clock for source in self.sources.values() if source.timed}
        if not clocks:
            raise UsageError("there is no clock to advance: no source has a time")
        return clocks.pop() if len(clocks) == 1 else Clock()

    def reads(self, source: Source) -> bool:
        return any(source in formula.sources for formula in self.formulas)

    def fields(self, source: Source) -> list[str]:
        read = (term for formula in self.formulas for term in formula.reads if term.variable.source.table is source)
        return list(dict.fromkeys(term.name for term in read if isinstance(term, Field)))

    @cached_property
    def sought_fields(self) -> dict[Source, set[str]]:
        fields: dict[Source, set[str]] = {}
        for variable, name, _ in (each for formula in self.formulas for each in formula.sought_values):
            fields.setdefault(variable.source, set()).add(name)
        return fields

    def uses_whole(self, source: Source) -> bool:
        return source.timed and any(_root(v.source) is source.whole() for f in self.formulas for v in f.variables)

    def refuse_whole(self, user: str) -> None:
        for source in filter(self.uses_whole, self.sources.values()):
            raise UsageError(
                f"{source.name}.whole() needs all the rows first, which {user} cannot have",
                hint="use a window or a time bound",
            )

    def passes_whole_records(self, source: Source) -> bool:
        return any(term.variable.source.table is source for formula in self.formulas for term in formula.records_passed)


def _root(source: Source) -> Source:
    return _root(source.base) if source.base and source.role == "items" else source


def load(rules: Rules, only: Collection[str] | None = None) -> RuleSet:
    place = Location(os.fspath(rules)) if isinstance(rules, str | os.PathLike) else None
    declared, sources = _declared(import_file(place.file, "rules") if place else rules)
    if not declared:
        raise SourceError("no rule is declared, so there is nothing to check", place, "put @rule above a function")
    by_name: dict[str, Rule] = {}
    for rule in declared:
        if by_name.setdefault(rule.name, rule) is not rule:
            hint = f"the first is at {by_name[rule.name].location}; name each with @rule(name=...)"
            raise SourceError(f"two rules are named {rule.name!r}", rule.location, hint)
    if only is not None and not only:
        raise UsageError("no rule is selected, so there is nothing to check")
    for pattern in only or ():
        if not any(_is_chosen(rule, pattern) for rule in declared):
            known = [*by_name, *(tag for rule in declared for tag in rule.options.tags)]
            raise UsageError(f"there is no rule {pattern!r}", place, name_hint(pattern, known, "rules and tags"))
    chosen = (rule for rule in declared if not only or any(_is_chosen(rule, pattern) for pattern in only))
    formulas = list(map(compile_rule, chosen))
    named: dict[str, Source] = {}
    for source in (*sources, *(source for formula in formulas for source in formula.sources)):
        if named.setdefault(source.name, source) is not source:
            hint = f"the first is at {named[source.name].location}; declare it once, and share it"
            raise SourceError(f"two sources are named {source.name!r}", source.location, hint)
    return RuleSet(formulas, named)


def _is_chosen(rule: Rule, pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in (rule.name, *rule.options.tags))


def _declared(rules: object) -> tuple[list[Rule], list[Source]]:
    if isinstance(rules, ModuleType):
        items = dict.fromkeys(
            item for item in (*vars(rules).get(DECLARED, ()), *vars(rules).values()) if isinstance(item, Rule | Source)
        )
        found = sorted((item for item in items if isinstance(item, Rule)), key=lambda rule: rule.serial)
        return found, [item.declared for item in items if isinstance(item, Source)]
    listed: list[Any] = list(rules) if isinstance(rules, Iterable) else [rules]
    for item in listed:
        if not isinstance(item, Rule):
            raise UsageError(f"rules must be a path, a module or functions marked with @rule, not {item!r}")
    return list(dict.fromkeys(listed)), []


def import_file(file: str, content: str) -> ModuleType:
    """`content` is what messages call it."""
    path = Path(file).absolute()
    module = ModuleType(f"holdtrue_rules_{path.stem}")
    vars(module)[LOADED_BY_PATH] = True
    hint = None if path.suffix == ".py" or content != "rules" else "the rules come first, then the data"
    before = set(sys.modules)
    try:
        run_script(file, module, content, hint)
    finally:
        for name in set(sys.modules) - before:  # its neighbours are forgotten, so that a reload sees edits
            names = getattr(sys.modules[name], "__dict__", {})
            if DECLARED in names or Path(names.get("__file__") or "/").parent == path.parent:
                del sys.modules[name]
    return module
