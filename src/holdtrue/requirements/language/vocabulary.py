"""The type of each name, from its declaration or else from how the cells use it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from holdtrue.expr import Expression, links
from holdtrue.requirements.language.formulas import EDGES, Node
from holdtrue.requirements.language.notation import TIMERS
from holdtrue.requirements.language.signals import NOUNS, Signal, SignalType

LOGICAL = (*EDGES, *TIMERS, "implies", "iff", "xor", "once", "since", "first")


class Definition(Struct, frozen=True):
    """A name for a constant or a formula. With `parameters`, it is a function or predicate of numbers."""

    expression: Expression
    parameters: tuple[str, ...] = ()


class _Use(Struct, frozen=True):
    expression: Expression
    node: ast.Name


class Vocabulary:
    """`a == b` and `a == 1` can only be read once it is known how all the cells use `a`."""

    def __init__(
        self,
        declared: Mapping[str, Signal],
        definitions: Mapping[str, Definition],
        cells: Iterable[Expression],
        *,
        has_text: bool,
    ) -> None:
        self.signals, self.definitions, self._has_text = dict(declared), definitions, has_text
        self.warnings: list[str] = []
        self.written_out: dict[str, tuple[Node, int]] = {}  # the definitions translated so far, with their sizes
        self._origins = dict.fromkeys(declared, "by its declaration")
        self._uses: dict[str, _Use] = {}
        self._others: list[tuple[_Use, SignalType]] = []  # a name that stands alone is Boolean, whatever these say
        self._equal: list[tuple[Expression, ast.expr, ast.expr]] = []
        for expression in cells:
            self._note(expression, expression.tree, "bool")
        for name, definition in definitions.items():
            if not definition.parameters:
                tree = definition.expression.tree
                self._equate(definition.expression, ast.copy_location(ast.Name(name), tree), tree)
        for use, as_type in self._others:
            self._assign(use, as_type)
        self._spread()

    def type_of(self, node: ast.expr) -> SignalType | None:
        """Return what an expression stands for, if its form or its names show that. Every number is real."""
        match node:
            case ast.Name(name):
                kind = self.signals[name].type if name in self.signals else None
                return "real" if kind == "int" else kind
            case ast.Constant(bool()) | ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return "bool"
            case ast.Constant(value):
                return "enum" if isinstance(value, str) else "real"
            case ast.IfExp(_, then, otherwise):
                return self.type_of(then) or self.type_of(otherwise)
            case ast.Call(ast.Name(function), arguments) if function.lower() == "prev":
                return next(filter(None, map(self.type_of, arguments)), None)
            case ast.Call(ast.Name(function)) if function.lower() in LOGICAL:
                return "bool"
        return "real"

    def use(self, expression: Expression, node: ast.Name, as_type: SignalType) -> Signal:
        self._assign(_Use(expression, node), as_type)
        signal = self.signals[node.id]
        if as_type != self.type_of(node):
            message = f"{node.id!r} is {NOUNS[as_type]} here, but {NOUNS[signal.type]} {self._origins[node.id]}"
            raise expression.error(node, message)
        return signal

    def refuse_other_cases(self, declared: Iterable[str]) -> None:
        """To a PLC, `Pump` and `PUMP` are one signal. Taken as two, they would hide a conflict."""
        spellings = {name.casefold(): name for name in sorted(declared)}
        for name, use in self._uses.items():
            if name not in declared and (other := spellings.setdefault(name.casefold(), name)) != name:
                hint = "spell it one way; if they are two signals, list both in the table of signals"
                raise use.expression.error(use.node, f"{name!r} differs only in case from {other!r}", hint)

    @cached_property
    def recursive(self) -> set[str]:
        """The definitions that read their own earlier value. Each is a signal that is computed step by step."""
        reads = {name: set(_names(each.expression.tree, self.definitions)) for name, each in self.definitions.items()}
        found = set()
        for name, read in reads.items():
            reached, pending = set[str](), list(read)
            while pending:
                if (other := pending.pop()) not in reached:
                    reached.add(other)
                    pending += reads[other]
            found |= {name} & reached
        return found

    def _note(self, expression: Expression, node: ast.expr, wanted: SignalType | None) -> None:
        parts: Iterable[tuple[ast.expr, SignalType | None]] = ()
        match node:
            case ast.Name(name):
                use = _Use(expression, node)
                self._uses.setdefault(name, use)
                if wanted == "bool":
                    self._assign(use, wanted)
                elif wanted:
                    self._others.append((use, wanted))
            case ast.Compare():
                for left, operator, right in links(node):
                    members = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
                    for member in members:
                        if isinstance(operator, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
                            self._equate(expression, left, member)
                        elif self.type_of(member) != "enum":
                            parts = [*parts, (left, "real"), (member, "real")]
            case ast.IfExp(test, then, otherwise):
                parts = (test, "bool"), (then, wanted), (otherwise, wanted)
            case ast.Call(ast.Name(function), arguments):
                inner = wanted if function.lower() == "prev" else self.type_of(node)
                parts = ((argument, inner) for argument in arguments)
            case ast.BoolOp() | ast.UnaryOp() | ast.BinOp():
                kind = self.type_of(node)
                parts = ((part, kind) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        for part, as_type in parts:
            self._note(expression, part, as_type)

    def _equate(self, expression: Expression, one: ast.expr, other: ast.expr) -> None:
        for side, opposite in ((one, other), (other, one)):
            if not self.is_member(side, opposite):
                self._note(expression, side, None)
        if not (self.is_member(one, other) or self.is_member(other, one)):
            self._equal.append((expression, one, other))

    def is_member(self, node: ast.expr, beside: ast.expr) -> bool:
        """Tell whether a bare name is meant as a value of the declared enumeration that it is compared with."""
        while isinstance(beside, ast.Call) and beside.args:
            beside = beside.args[0]
        if not (isinstance(node, ast.Name) and isinstance(beside, ast.Name) and beside.id in self.signals):
            return False
        members = self.signals[beside.id].members
        return node.id in members or (bool(members) and node.id not in self.signals and node.id not in self.definitions)

    def _spread(self) -> None:
        """Give each side of an equation the type of the other. Numbers come last, as `a == 1` may be Boolean."""
        pending = self._equal
        for kinds in (("bool", "enum"), ("bool", "enum", "real")):
            size = None
            while size != len(self.signals):
                size, waiting = len(self.signals), []
                for expression, one, other in pending:
                    if (kind := next((k for k in map(self.type_of, (one, other)) if k in kinds), None)) is None:
                        waiting.append((expression, one, other))
                        continue
                    for node in (*_results(one), *_results(other)):
                        self._assign(_Use(expression, node), kind)
                pending = waiting
        self._assume_numbers(pending)

    def _assume_numbers(self, untyped: list[tuple[Expression, ast.expr, ast.expr]]) -> None:
        """`mode == heat` beside `mode == cool` would be consistent if the two were signals that can be equal."""
        partners: defaultdict[str, set[str]] = defaultdict(set)
        for expression, one, other in untyped:
            nodes = [*_results(one), *_results(other)]
            names = list(dict.fromkeys(node.id for node in nodes))
            for node in nodes:
                self._assign(_Use(expression, node), "real")
                partners[node.id].update(names)
                if self._has_text and len(partners[node.id]) > 2:
                    hint = 'quote text, as in mode == "heat"; or declare the types in a table of signals'
                    raise expression.error(other, f"nothing shows whether {names[-1]!r} is a signal or a value", hint)
            if self._has_text and len(names) > 1:
                place = expression.snippet.location
                self.warnings.append(f"{place}: {names[0]!r} and {names[1]!r} are taken to be numeric signals")

    def _assign(self, use: _Use, as_type: SignalType) -> None:
        if (name := use.node.id) not in self.signals:
            self.signals[name] = Signal(name, as_type)
            self._origins[name] = f"in {use.expression.snippet.context}"


def _results(node: ast.expr) -> Iterator[ast.Name]:
    """Yield the names whose value an expression may pass on as it is."""
    match node:
        case ast.Name():
            yield node
        case ast.IfExp(_, then, otherwise):
            yield from (*_results(then), *_results(otherwise))
        case ast.Call(ast.Name(function), arguments) if function.lower() == "prev":
            for argument in arguments:
                yield from _results(argument)


def _names(tree: ast.expr, among: Container[str]) -> Iterator[str]:
    return (node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in among)
