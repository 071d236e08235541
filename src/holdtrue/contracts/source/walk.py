"""Follows the paths of a function, with expressions in place of values.

The paper takes only tests over fields and parameters. Following assignments also finds those over locals, over
fields that have just changed, and in helper methods. Nothing here has to be sound: a wrong guess fails on the samples.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from holdtrue.contracts.language.expressions import dotted, is_field, parsed, written
from holdtrue.contracts.language.values import Sort
from holdtrue.contracts.source.functions import Function, defaults, parameters
from holdtrue.contracts.source.path import Path, merged
from holdtrue.contracts.source.patterns import as_if_chain
from holdtrue.contracts.source.symbolic import Symbolic, TooManySteps

_MOST_PATHS = 64
_DEEPEST_CALL = 3


def paths_of(
    function: Function,
    callees: Mapping[str, Function],
    sorts: Mapping[str, Sort],
    constants: Mapping[str, object],
    follows_fields: bool,
) -> tuple[list[Path], list[str]]:
    """The paths, and all the tests on them. `callees` are by the name that a call would use, such as `self.push`.

    Unless it `follows_fields`, a test is about the fields as they are when it runs, and not as they were at entry.
    """
    walk = _Walk(callees, sorts, constants, follows_fields)
    try:
        paths = walk.block(function.body, [Path()])
    except (TooManySteps, RecursionError):
        paths = [Path(result=None, lost_track=True)]
    return paths, list(walk.symbolic.tests)


class _Walk:
    def __init__(
        self,
        callees: Mapping[str, Function],
        sorts: Mapping[str, Sort],
        constants: Mapping[str, object],
        follows_fields: bool,
    ) -> None:
        self._follows_fields = follows_fields
        self.symbolic = Symbolic(callees, sorts, constants, self._call)
        self._stack: list[Function] = []

    def block(self, statements: Sequence[ast.stmt], paths: list[Path]) -> list[Path]:
        for statement in statements:
            running = [path for path in paths if not path.outcome]
            paths = [path for path in paths if path.outcome]
            for path in [merged(running)] if len(running) > _MOST_PATHS else running:
                paths += self._statement(statement, path)
        return paths

    def _statement(self, node: ast.stmt, path: Path) -> Iterator[Path]:
        match node:
            case ast.Expr(value):
                yield from (after for after, _ in self.symbolic.values(value, path))
            case ast.Assign(targets, value):
                yield from self._assignment(targets, value, path)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield from self._assignment([target], value, path)
            case ast.AugAssign(target, operator, value):
                yield from self._assignment([target], ast.BinOp(target, operator, value), path)
            case ast.Delete(targets):
                yield from self._assignment(targets, ast.Constant(...), path)
            case ast.Return(value):
                for after, result in self.symbolic.returned(value or ast.Constant(None), path):
                    yield after if after.outcome else replace(after, outcome="return", result=result)
            case ast.Raise():
                yield replace(path, outcome="raise")
            case ast.Assert(test):
                for after, truth in self.symbolic.branches(test, path):
                    is_known = len(after.tests) > len(path.tests)
                    yield after if truth or after.outcome else replace(after, outcome="raise", has_asserted=is_known)
            case ast.If(test, body, otherwise):
                for after, truth in self.symbolic.branches(test, path):
                    yield from self.block(body if truth else otherwise, [after])
            case ast.Match():
                yield from self.block(as_if_chain(node), [path])
            case ast.While(test, body):
                for after, truth in self.symbolic.branches(test, path):
                    yield from self._loop(body, after) if truth and not after.outcome else [after]
            case ast.For(target, _, body) | ast.AsyncFor(target, _, body):
                yield from self._loop(body, self._store(target, None, path))
            case ast.With(_, body) | ast.AsyncWith(_, body):
                yield from self.block(body, [path])
            case ast.Try(body, handlers, otherwise, final) | ast.TryStar(body, handlers, otherwise, final):
                tried = self.block(body, [path])
                caught = [end for handler in handlers for end in self.block(handler.body, [merged([path, *tried])])]
                for end in [*self.block(otherwise, tried), *caught]:
                    for after in self.block(final, [replace(end, outcome=None)]):
                        yield after if after.outcome else replace(after, outcome=end.outcome)
            case _:
                yield path

    def _loop(self, body: list[ast.stmt], path: Path) -> Iterator[Path]:
        """After a loop, whatever its body changes is unknown."""
        ends = self.block(body, [path])
        after = merged([path, *ends])
        yield after
        for outcome in dict.fromkeys(end.outcome for end in ends if end.outcome):
            yield replace(after, outcome=outcome, result=None)

    def _assignment(self, targets: Sequence[ast.expr], value: ast.expr, path: Path) -> Iterator[Path]:
        match targets, value:
            case [ast.Tuple(places)], ast.Tuple(parts) if len(places) == len(parts):
                for after, values in self.symbolic.all_values(parts, path):
                    for place, text in zip(places, values, strict=True):
                        after = self._store(place, text, after)
                    yield after
            case _:
                for after, text in self.symbolic.values(value, path):
                    for target in targets:
                        after = self._store(target, text, after)
                    yield after

    def _store(self, target: ast.expr, value: str | None, path: Path) -> Path:
        name = dotted(target)
        match target:
            case ast.Subscript(ast.Name("self")):
                return path.losing_track()
            case ast.Subscript(container) if owner := dotted(container):
                return path.resizing(path.value(owner), None)
            case ast.Tuple(places) | ast.List(places):
                whole = parsed(value or "None")
                parts = whole.elts if isinstance(whole, ast.Tuple) and len(whole.elts) == len(places) else None
                for index, place in enumerate(places):
                    path = self._store(place, written(parts[index]) if parts else None, path)
        if name and is_field(name) and not self._follows_fields:
            return path
        if name and is_field(name) and name in self.symbolic.callees:  # a property's setter runs
            return path.losing_track()
        return path.assigning(name, value) if name else path

    def _call(
        self, callee: Function, given: dict[str | int, str | None], path: Path
    ) -> Iterator[tuple[Path, str | None]]:
        """`given` has the arguments by position or by keyword. Those with a star are under "", and may be any."""
        is_given_away = "self" in given.values() and "self" not in parameters(callee)  # under another name
        if is_given_away or callee in self._stack or len(self._stack) == _DEEPEST_CALL:
            yield path.losing_track(), None
            return
        names = [name for name in parameters(callee) if given.get(0) == "self" or name != "self"]
        bound = {name: self.symbolic.constant(default) for name, default in defaults(callee).items() if "" not in given}
        bound = dict.fromkeys(names) | bound | {key: value for key, value in given.items() if isinstance(key, str)}
        bound |= {name: given[place] for place, name in enumerate(names) if place in given}
        self._stack.append(callee)
        ends = self.block(callee.body, [replace(path, values=_fields(path) | bound)])
        self._stack.pop()
        local = {name: value for name, value in path.values.items() if not is_field(name)}
        for end in ends:
            outcome = end.outcome if end.outcome == "raise" else None
            yield replace(end, values=_fields(end) | local, outcome=outcome, result="None"), end.result


def _fields(path: Path) -> dict[str, str | None]:
    return {name: value for name, value in path.values.items() if is_field(name)}
