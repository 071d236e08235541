"""Finding the rules and sources in a file, a module or a list."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from holdtrue.core._errors import HoldtrueError, SourceError, Span, UsageError, describe_exception
from holdtrue.core._finding import Location
from holdtrue.core._hints import name_hint
from holdtrue.core._text import read_text
from holdtrue.expr._source import short_path
from holdtrue.rules._language.declarations import DECLARED, LOADED_BY_PATH, Rule, Source
from holdtrue.rules._language.formulas import Formula, compile_rule
from holdtrue.rules._language.terms import Field
from holdtrue.tables._times import Clock

Rules: TypeAlias = str | os.PathLike[str] | ModuleType | Rule | Iterable[Rule]


@dataclass(frozen=True)
class RuleSet:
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
        read = (term for formula in self.formulas for term in formula.reads if term.variable.source is source)
        return list(dict.fromkeys(term.name for term in read if isinstance(term, Field)))

    def passes_whole_records(self, source: Source) -> bool:
        return any(term.variable.source is source for formula in self.formulas for term in formula.records_passed)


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
    for name in only or ():
        if name not in by_name:
            raise UsageError(f"there is no rule {name!r}", place, name_hint(name, by_name, "rules"))
    formulas = [compile_rule(rule) for rule in declared if not only or rule.name in only]
    named: dict[str, Source] = {}
    for source in (*sources, *(source for formula in formulas for source in formula.sources)):
        if named.setdefault(source.name, source) is not source:
            hint = f"the first is at {named[source.name].location}; declare it once, and share it"
            raise SourceError(f"two sources are named {source.name!r}", source.location, hint)
    return RuleSet(formulas, named)


def _declared(rules: object) -> tuple[list[Rule], list[Source]]:
    if isinstance(rules, ModuleType):
        items = dict.fromkeys(
            item for item in (*vars(rules).get(DECLARED, ()), *vars(rules).values()) if isinstance(item, Rule | Source)
        )
        found = sorted((item for item in items if isinstance(item, Rule)), key=lambda rule: rule.serial)
        return found, [item for item in items if isinstance(item, Source)]
    listed: list[Any] = list(rules) if isinstance(rules, Iterable) else [rules]
    for item in listed:
        if not isinstance(item, Rule):
            raise UsageError(f"rules must be a path, a module or functions marked with @rule, not {item!r}")
    return list(dict.fromkeys(listed)), []


def import_file(file: str, content: str) -> ModuleType:
    """`content` is what messages call it."""
    path = Path(file).absolute()
    module = ModuleType(f"holdtrue_rules_{path.stem}")
    vars(module).update({"__file__": str(path), LOADED_BY_PATH: True})
    hint = None if path.suffix == ".py" or content != "rules" else "the rules come first, then the data"
    text = read_text(file)
    # What runs and what is compiled must be the same text, even if the file changes within a clock tick.
    linecache.cache[str(path)] = (len(text), None, [f"{line}\n" for line in text.split("\n")], str(path))
    try:
        with _importable(module, path.parent):
            exec(compile(text, str(path), "exec", dont_inherit=True), vars(module))
    except HoldtrueError:
        raise
    except SyntaxError as error:
        place = Location(short_path(error.filename or file), error.lineno, error.offset)
        raise SourceError(f"invalid Python: {error.msg}", Span(place, (error.text or "").rstrip(), 1), hint) from None
    except (Exception, SystemExit) as error:
        raise SourceError(
            f"the {content} file raised {describe_exception(error)}", _last_line_in(path, error), hint
        ) from error
    return module


def _last_line_in(path: Path, error: BaseException) -> Location:
    """The innermost line in the rules file or one of its neighbours."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent == path.parent
    ]
    return Location(short_path(frames[-1].filename), frames[-1].lineno) if frames else Location(short_path(str(path)))


@contextmanager
def _importable(module: ModuleType, folder: Path) -> Iterator[None]:
    """Let the rules file import its neighbours, which are forgotten afterwards so that a reload sees edits."""
    before = set(sys.modules)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            names = getattr(sys.modules[name], "__dict__", {})
            if DECLARED in names or Path(names.get("__file__") or "/").parent == folder:
                del sys.modules[name]
