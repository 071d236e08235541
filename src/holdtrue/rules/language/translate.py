"""Reading the body of a function as a term, with the user's own functions inlined."""

from __future__ import annotations

import ast
import builtins
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from types import ModuleType
from typing import Any

from msgspec import Struct, field

from holdtrue.core import FORMULA_SIZE, NESTING, SourceError, Span, replace
from holdtrue.expr import FunctionSource
from holdtrue.rules.language import comparisons, comprehensions, operations
from holdtrue.rules.language.captured import Captured, outer_names
from holdtrue.rules.language.comprehensions import Loop, is_collection
from holdtrue.rules.language.declarations import DeclaredWindow, Source
from holdtrue.rules.language.habits import FOR_WORKED_OUT_COLLECTIONS, refusal_of
from holdtrue.rules.language.helpers import bound_arguments, inlinable, mentions_window
from holdtrue.rules.language.known_calls import known_call
from holdtrue.rules.language.lookups import attribute_of, look_up
from holdtrue.rules.language.naming import Origin
from holdtrue.rules.language.operations import (
    Mistake,
    apply,
    as_list,
    as_set,
    as_tuple,
    condition,
    display,
    is_window,
    items_of,
)
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import (
    Aggregate,
    And,
    Const,
    Field,
    If,
    Or,
    Quantifier,
    Route,
    Term,
    Variable,
    Whole,
    Window,
    Wording,
)

# Inlining copies terms, and can do so exponentially. These keep the later passes fast and shallow.
RULE_NESTING = NESTING.at_most(60)  # Python takes 100 levels of indentation, and the kernels need some
_MOVE_IT = "move it into a function of your own that iterates no window; that is called as plain Python"
_DISPLAYS: dict[type[ast.AST], Callable[..., Any]] = {
    **dict.fromkeys((ast.Tuple, ast.GeneratorExp), as_tuple),
    **dict.fromkeys((ast.List, ast.ListComp), as_list),
    **dict.fromkeys((ast.Set, ast.SetComp), as_set),
}
_ADVICE: dict[type[ast.AST], tuple[str, str]] = {
    ast.For: ("a for loop", "write all(... for r in window), any(...) or sum(...); previous(r) is the record before"),
    ast.While: ("a while loop", _MOVE_IT),
    ast.Assert: ("assert", "return the condition"),
    ast.Raise: ("raise", "return False"),
    ast.Try: ("try", "leave it out: an arithmetic, lookup or value error makes a predicate undecided"),
    ast.Match: ("match", "write if and elif"),
    ast.Lambda: ("a lambda", "define it outside, and call it by name"),
    ast.FunctionDef: ("an inner function", "define it outside, and pass it what it needs"),
    ast.Import: ("import", "import at the top of the file"),
    ast.ImportFrom: ("import", "import at the top of the file"),
    ast.Expr: ("a statement that only evaluates something", "return it, or leave it out"),
}


class RuleContext(Struct):
    """What the functions of one rule share."""

    window_of: Callable[[Source | DeclaredWindow], Window]
    not_inlined: dict[str, SourceError] = field(default_factory=dict)
    inlining: list[object] = field(default_factory=list)
    iterates_lists: bool = True  # a test of one row leaves that to plain Python


class Translator(Struct, frozen=True):
    """One call of one function. `names` holds its parameters and the assignments so far."""

    context: RuleContext
    source: FunctionSource
    outer: Mapping[str, Any]
    names: dict[str, Term]
    route: Route = ()
    inlined: bool = False
    steps: Iterator[int] = field(default_factory=count)

    @classmethod
    def of(cls, context: RuleContext, captured: Captured, names: Mapping[str, Term]) -> Translator:
        assert captured.source
        # The globals come last, for names in code that Python's compiler dropped as dead.
        outer = ChainMap(dict(captured.outer), outer_names(captured.function), captured.function.__globals__)
        return cls(context, captured.source, outer, dict(names))

    def result(self) -> Term:
        node = self.source.node
        return self._term(node.body) if isinstance(node, ast.Lambda) else self._block(node.body)

    def _block(self, statements: Sequence[ast.stmt]) -> Term:
        here = self
        for index, statement in enumerate(statements):
            match statement:
                case ast.Expr(ast.Constant()) | ast.Pass() | ast.AnnAssign(value=None):
                    pass
                case ast.Return(value):
                    return here._term(value) if value else Const(None, span=self.source.span(statement))
                case ast.Assign(targets, value):
                    assigned = here._term(value)
                    for target in targets:
                        here = here._bound(target, assigned)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    here = here._bound(target, here._term(value))
                case ast.AugAssign(target, kind, value):
                    here = here._bound(target, here._term(ast.copy_location(ast.BinOp(target, kind, value), statement)))
                case ast.If(test, body, otherwise):
                    rest = statements[index + 1 :]
                    return here._choice(test, [*body, *rest], [*otherwise, *rest])
                case _:
                    raise self._unsupported(statement)
        return Const(None)

    def _choice(self, test: ast.expr, yes: Sequence[ast.stmt], no: Sequence[ast.stmt]) -> Term:
        chooser = self._term(test)
        if isinstance(chooser, Const) and not is_window(chooser):
            return self._block(yes if chooser.value else no)
        return self._bounded(
            If(args=(condition(chooser), self._block(yes), self._block(no)), span=self.source.span(test))
        )

    def _bound(self, target: ast.expr, value: Term) -> Translator:
        if isinstance(target, ast.Name):
            return replace(self, names={**self.names, target.id: value})
        span = self.source.span(target)
        if not isinstance(target, ast.Tuple | ast.List):
            raise SourceError("this assignment cannot be compiled", span, "assign to plain names")
        items = operations.unpacked(value, len(target.elts), span)
        here = self
        for inner, item in zip(target.elts, items, strict=True):
            here = here._bound(inner, item)
        return here

    def _term(self, node: ast.expr) -> Term:
        term = self._bounded(self._unworded(node))
        if isinstance(term, Const) and isinstance(term.value, Source) and term.value.role == "columns":
            variable = Variable("column", Window(term.value), self._origin(node), _literally(ast.unparse(node)))
            return comprehensions.columns_of(variable, self.source.span(node))
        named = isinstance(node, ast.Name) and node.id not in self.names
        worked_out = isinstance(node, ast.Attribute | ast.Call | ast.Subscript) and not self.inlined
        if isinstance(term, Const) and (named or worked_out):
            return replace(term, wording=Wording(_literally(ast.unparse(node))))
        return term

    def _bounded(self, term: Term) -> Term:
        for limit, amount in ((FORMULA_SIZE, max(term.size, next(self.steps))), (RULE_NESTING, term.depth)):
            if amount > limit.value:
                raise limit.passed_by("with its helpers inlined, this", term.span, f"split the rule, or {_MOVE_IT}")
        return term

    def _unworded(self, node: ast.expr) -> Term:
        span, term = self.source.span(node), self._term
        if refusal := refusal_of(node, self._constant):
            raise Mistake(refusal.message, span, refusal.hint)
        match node:
            case ast.Constant(value):
                return Const(value, span=span)
            case ast.Name(name):
                return look_up(name, self.names, self.outer, span)
            case ast.Attribute(owner, name):
                return attribute_of(term(owner), name, span)
            case ast.Subscript(owner, ast.Slice(start, stop, step)):
                bounds = [term(bound) if bound else Const(None) for bound in (start, stop, step)]
                return apply("[:]", operations.sliced, [term(owner), *bounds], span, takes_none=True)
            case ast.Subscript(owner, index):
                container, key = term(owner), term(index)
                if isinstance(key, Const) and isinstance(key.value, str) and not isinstance(container, Const):
                    return operations.member(container, key.value, span, attribute=False)
                return apply("[]", operator.getitem, [container, key], span)
            case ast.BinOp(left, kind, right):
                return operations.binary(kind, term(left), term(right), span)
            case ast.UnaryOp(ast.Not(), operand):
                return replace(operations.not_(term(operand)), span=span)
            case ast.UnaryOp(sign, operand):
                return apply(*operations.OPERATORS[type(sign)], [term(operand)], span)
            case ast.BoolOp(connective, operands):
                return self._connective(isinstance(connective, ast.Or), operands, span)
            case ast.Compare(left, kinds, others):
                sides = [term(side) for side in (left, *others)]
                links = [_compared(*link, span) for link in zip(kinds, sides, sides[1:], strict=False)]
                return links[0] if len(links) == 1 else _connected(False, links, span)
            case ast.NamedExpr(target, value):
                named = term(value)
                self.names[target.id] = (
                    replace(named, wording=Wording(target.id)) if isinstance(named, Whole) else named
                )
                return self.names[target.id]
            case ast.IfExp(test, yes, no):
                return self._choice(test, [ast.Return(yes)], [ast.Return(no)])
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return display(_DISPLAYS[type(node)], self._spread(items), span)
            case ast.Dict(keys, values) if all(keys):
                pairs = [
                    ast.copy_location(ast.Tuple([key, value]), node)
                    for key, value in zip(keys, values, strict=True)
                    if key
                ]
                return apply("dict", dict, [display(as_tuple, self._spread(pairs), span)], span)
            case ast.GeneratorExp(element, clauses) | ast.ListComp(element, clauses) | ast.SetComp(element, clauses):
                if (rows := self._collection(element, clauses, span)) is not None:
                    return comprehensions.as_set(rows, span) if isinstance(node, ast.SetComp) else rows
                return display(_DISPLAYS[type(node)], list(self._elements(element, clauses)), span)
            case ast.JoinedStr(parts):
                joined = apply("''.join", "".join, [display(as_tuple, list(map(term, parts)), span)], span)
                return replace(joined, wording=Wording(_literally(ast.unparse(node))))
            case ast.FormattedValue(value, conversion, specification):
                style = term(specification) if specification else Const("")
                return apply("format", operations.formatted, [term(value), Const(conversion), style], span)
            case ast.Call():
                return self._call(node, span)
        raise self._unsupported(node)

    def _unsupported(self, node: ast.expr | ast.stmt) -> SourceError:
        what, hint = _ADVICE.get(type(node), ("this", _MOVE_IT))
        return SourceError(f"{what} cannot be compiled", self.source.span(node), hint)

    def _connective(self, is_or: bool, operands: list[ast.expr], span: Span) -> Term:
        terms: list[Term] = []
        for operand in operands:
            try:
                terms.append(self._term(operand))
            except SourceError:
                # As in `LIMIT is None or r.x == LIMIT`: Python would never get this far.
                if not any(isinstance(term, Const) and bool(term.value) == is_or for term in terms):
                    raise
        return _connected(is_or, terms, span)

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Term]:
        terms: list[Term] = []
        for node in nodes:
            terms += self._items(node.value) if isinstance(node, ast.Starred) else [self._term(node)]
        return terms

    def _items(self, node: ast.expr) -> list[Term]:
        collection = self._term(node)
        if (items := items_of(collection)) is not None:
            return items
        if is_window(collection):
            hint = "put its `for` first in the comprehension, as in sum(r.x for r in window)"
            raise SourceError("a window cannot be iterated here", self.source.span(node), hint)
        chosen = any(isinstance(arg, Const) and mentions_window(arg.value) for arg in collection.args)
        hint = "a record cannot choose the window: use one window, and an equality in its if" if chosen else _MOVE_IT
        hint = FOR_WORKED_OUT_COLLECTIONS if collection.aggregated else hint
        raise SourceError(
            "only a window, a list in one record or a constant collection can be iterated", self.source.span(node), hint
        )

    def _turns(self, clause: ast.comprehension) -> Iterator[Translator]:
        """The unrolling of a `for` over a constant collection."""
        for turn, item in enumerate(self._items(clause.iter)):
            step = (clause.iter.lineno, clause.iter.col_offset, turn)
            yield replace(self._bound(clause.target, item), route=(*self.route, step))

    def _elements(self, element: ast.expr, clauses: Sequence[ast.comprehension]) -> Iterator[Term]:
        if not clauses:
            yield self._term(element)
            return
        for turn in self._turns(clauses[0]):
            tests = [turn._term(test) for test in clauses[0].ifs]
            if not all(isinstance(test, Const) for test in tests):
                raise SourceError("this filter depends on a record", self.source.span(clauses[0].ifs[0]), _MOVE_IT)
            if all(test.value for test in tests if isinstance(test, Const)):
                yield from turn._elements(element, clauses[1:])

    def _origin(self, node: ast.expr) -> Origin:
        return Origin(self.route, self.source.span(node), self.inlined)

    def _rows(self, name: str, node: ast.expr, rows: Const, origin: Origin) -> Loop:
        shown = show(rows) if rows.wording else ast.unparse(node)
        variable = Variable(name, self.context.window_of(rows.value), origin, shown)
        return Loop(variable, Whole(variable))

    def _iterated(self, node: ast.expr) -> Term:
        """Making a list of rows or keys, only to iterate it, changes nothing."""
        match node:
            case ast.Call(function, [inner], []) if any(self._constant(function) is kind for kind in (list, tuple)):
                if is_window(rows := self._term(inner)) or is_collection(rows):
                    return rows
        return self._term(node)

    def _loop(self, clause: ast.comprehension) -> Loop | None:
        """None for a constant collection, or for what cannot be iterated."""
        rows, target, origin = self._iterated(clause.iter), clause.target, self._origin(clause.target)
        names = [ast.unparse(part) for part in (target.elts if isinstance(target, ast.Tuple) else [target])]
        if isinstance(rows, Const) and is_window(rows):
            if not isinstance(target, ast.Name):
                raise SourceError("a record cannot be unpacked", origin.span, "name it, and use its fields")
            return self._rows(target.id, clause.iter, rows, origin)
        if isinstance(rows, Aggregate) and rows.function in ("list", "set"):
            return comprehensions.over_values(names, origin, rows)
        is_list = len(rows.variables) == 1 and not (rows.quantified or rows.aggregated or items_of(rows) is not None)
        chooses = any(isinstance(arg, Const) and mentions_window(arg.value) for arg in rows.args)
        if is_list and not chooses and self.context.iterates_lists and (isinstance(rows, Field) or not self.inlined):
            return comprehensions.over_items(names[0], origin, operations.as_value(rows, records_allowed=False))
        return None

    def _collection(self, element: ast.expr, clauses: Sequence[ast.comprehension], span: Span) -> Aggregate | None:
        if (loop := self._loop(clauses[0])) is None:
            return None
        inner = self._bound(clauses[0].target, loop.value)
        tests = inner._filter(clauses[0]).args
        if len(clauses) == 1:
            return comprehensions.collection(loop, tests, inner._term(element), span, chained=False)
        further = inner._collection(element, clauses[1:], span) or display(
            as_list, list(inner._elements(element, clauses[1:])), span
        )
        return comprehensions.collection(loop, tests, further, span, chained=True)

    def _quantified(self, universal: bool, element: ast.expr, clauses: Sequence[ast.comprehension], span: Span) -> Term:
        if not clauses:
            return condition(self._term(element))
        clause = clauses[0]
        if loop := self._loop(clause):
            inner = self._bound(clause.target, loop.value)
            guard = And(args=(*loop.tests, *inner._filter(clause).args))  # first, for it may name a value
            body = inner._quantified(universal, element, clauses[1:], span)
            return Quantifier(universal, loop.variable, args=(guard, body), span=span)
        cases: list[Term] = []
        for turn in self._turns(clause):
            test = turn._filter(clause)
            if not all(isinstance(part, Const) for part in test.args):
                body = turn._quantified(universal, element, clauses[1:], span)
                cases.append(Or(args=(operations.not_(test), body)) if universal else And(args=(test, body)))
            elif all(part.value for part in test.args if isinstance(part, Const)):
                cases.append(turn._quantified(universal, element, clauses[1:], span))
        return (And if universal else Or)(args=tuple(cases), span=span)

    def _filter(self, clause: ast.comprehension) -> Term:
        return And(args=tuple(condition(self._term(test)) for test in clause.ifs))

    def _constant(self, node: ast.expr) -> Any:
        """What a name, or a name in a module, stands for. None for all else."""
        match node:
            case ast.Name(name) if name in self.names:
                return known.value if isinstance(known := self.names[name], Const) else None
            case ast.Name(name):
                return self.outer.get(name, vars(builtins).get(name))
            case ast.Attribute(owner, name) if isinstance(module := self._constant(owner), ModuleType):
                return getattr(module, name, None)
        return None

    def _call(self, node: ast.Call, span: Span) -> Term:
        if isinstance(node.func, ast.Attribute) and not isinstance(owner := self._term(node.func.value), Const):
            args, keywords = self._arguments(node)
            match owner, node.func.attr, args:
                case Aggregate("list") as values, "count", [item] if not keywords:
                    return comprehensions.occurrences(item, values, span)
            return operations.method_call(owner, node.func.attr, args, keywords, span)
        callee = self._term(node.func)
        if not (isinstance(callee, Const) and callable(callee.value)):
            raise SourceError("this is not a function that is known when the rule is compiled", callee.span, _MOVE_IT)
        function = callee.value
        match node.args, node.keywords:
            case [ast.GeneratorExp(element, clauses) | ast.ListComp(element, clauses)], [] if function in (all, any):
                return self._quantified(function is all, element, clauses, span)
        args, keywords = self._arguments(node)
        if function is len and len(args) == 1 and isinstance(rows := args[0], Const) and is_window(rows):
            loop = self._rows("row", node.args[0], rows, self._origin(node))
            args = [replace(comprehensions.collection(loop, (), loop.value, span, chained=False), wording=rows.wording)]
        if args and is_collection(args[0]) and (total := comprehensions.aggregate_call(function, args, keywords, span)):
            return total
        spelling = ast.unparse(node.func)
        if (known := known_call(spelling, function, args, keywords, span)) is not None:
            return known
        return self._own_call(spelling, function, args, keywords, span)

    def _arguments(self, node: ast.Call) -> tuple[list[Term], tuple[str, ...]]:
        if not all(keyword.arg for keyword in node.keywords):
            raise SourceError("** in a call cannot be compiled", self.source.span(node), "write the arguments out")
        values = self._spread([*node.args, *(keyword.value for keyword in node.keywords)])
        return values, tuple(keyword.arg or "" for keyword in node.keywords)

    def _own_call(self, name: str, function: Any, args: list[Term], keywords: tuple[str, ...], span: Span) -> Term:
        """Inline the call if the function's body allows it. Otherwise it stays a call of plain Python."""
        needs_inlining = mentions_window(function) or any(is_window(arg) or arg.quantified for arg in args)
        try:
            if inlined := self._inlined(name, function, args, keywords, span, anywhere=needs_inlining):
                return inlined
            hint = "it must be a plain function, without decorators or recursion, whose source is in a file"
            obstacle = SourceError(f"{name} uses a window, but cannot be inlined", span, hint)
            needs_inlining = mentions_window(function)
        except Mistake:
            raise
        except SourceError as error:
            obstacle = self.context.not_inlined[name] = error
        plain_call = partial(apply, name, function, args, span, keywords=keywords, opaque=True, takes_none=True)
        if not needs_inlining:
            return plain_call()
        with suppress(SourceError):  # with constant arguments, it may merely build a window
            if isinstance(result := plain_call(), Const):
                self.context.not_inlined.pop(name, None)
                return result
        raise obstacle

    def _inlined(
        self, name: str, function: Any, args: list[Term], keywords: tuple[str, ...], span: Span, *, anywhere: bool
    ) -> Term | None:
        captured = inlinable(function, self.source.file, anywhere=anywhere)
        if captured is None or function in self.context.inlining:
            return None
        names = bound_arguments(captured.function, args, keywords, span)
        step = (span.location.line or 0, span.location.column or 0, 0)
        inner = replace(Translator.of(self.context, captured, names), route=(*self.route, step), inlined=True)
        slots = ["{}"] * (len(args) - len(keywords)) + [f"{keyword}={{}}" for keyword in keywords]
        wording = Wording(f"{_literally(name)}({', '.join(slots)})", tuple(args))
        self.context.inlining.append(function)
        try:
            return replace(inner.result(), span=span, wording=wording)
        finally:
            self.context.inlining.pop()


def _compared(comparison: ast.cmpop, left: Term, right: Term, span: Span) -> Term:
    if isinstance(comparison, ast.In | ast.NotIn) and isinstance(right, Aggregate) and is_collection(right):
        found = comprehensions.membership(left, right, span)
        return found if isinstance(comparison, ast.In) else operations.not_(found)
    return comparisons.compare(comparison, left, right, span)


def _connected(is_or: bool, terms: list[Term], span: Span) -> Term:
    constants = [term for term in terms if isinstance(term, Const)]
    if len(constants) == len(terms):
        return next((constant for constant in constants if bool(constant.value) == is_or), terms[-1])
    return (Or if is_or else And)(args=tuple(terms), span=span)


def _literally(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
