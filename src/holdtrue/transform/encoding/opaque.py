"""Values of which a proof knows only the kind. Whatever a run gives is one choice of the functions used here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import cast

from holdtrue.transform.encoding import flow
from holdtrue.transform.encoding.flow import Atom, Flow, Kinds
from holdtrue.transform.encoding.logic import (
    FALSE,
    TRUE,
    Sort,
    Symbol,
    Term,
    Variable,
    and_,
    any_of,
    assumed,
    equals,
    integer,
    not_,
    or_,
)
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.encoding.values import Given, Item, Option, Path, Shape, Unsupported, Value, value_of
from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.declarations import Output
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Class

_MOST_OUTPUTS = 24  # each multiplies what is read of the value


@dataclass(frozen=True, slots=True)
class Request:
    """Where an opaque value stands, and what may be assumed there."""

    path: Path
    reason: Unsupported
    elements: Callable[[Output], Sequence[Option]]  # all that an output makes; raises Unsupported
    may_fail: bool  # if not, only runs in which it has a value are covered


class Opaque:
    def __init__(self, program: Program, source: SourceTheory) -> None:
        self._program, self._source = program, source
        self._shared: dict[Hashable, dict[Hashable, Symbol]] = {}

    @cached_property
    def flow(self) -> Flow:
        return Flow(self._program)

    def of_expression(self, node: ast.Expression, scope: Mapping[str, Value | Unsupported], request: Request) -> Value:
        """The same pure expression, on the same inputs, has the same value wherever it stands. Raises Unsupported."""
        if (kinds := self.flow.of.get(node)) is None:
            raise request.reason
        names: dict[str, int] = {}
        shape = _shape(node, scope, names)
        inputs = [_term(scope[name]) for name in names]
        if None in inputs or not self._is_pure(node):
            return self.of_kinds(kinds, request)
        terms = cast("list[Term]", inputs)
        symbols = self._shared.setdefault((shape, kinds, *(term.sort for term in terms)), {})
        return self._value(kinds, _Functions(symbols, terms, request.reason.place), request)

    def of_kinds(self, kinds: Kinds, request: Request, *, is_rough: bool = True) -> Value:
        """A new opaque value. Without `is_rough`, axioms elsewhere say what it is."""
        return self._value(
            kinds, _Functions({}, request.path.variables, request.reason.place if is_rough else None), request
        )

    def _is_pure(self, node: ast.Expression) -> bool:
        program, kinds = self._program, self.flow.of
        return not program.effects(node) and not any(
            (isinstance(each, ast.Navigation) and program.is_assigned(each.name))
            or (isinstance(each, ast.Variable) and each.name == "super")
            or (isinstance(each, ast.Call) and each.name in ("refGetValue", "resolveTemp"))
            or (
                isinstance(each, ast.Call) and each.name.startswith("allInstances") and self._may_be_target(each.source)
            )
            or any(isinstance(atom, Output) or atom == flow.NEW for _, atom in kinds.get(each, ()))
            for each in program.reached(node)
        )

    def _may_be_target(self, node: ast.Expression) -> bool:
        """The instances of such a class are others in a rule than in a postcondition."""
        cls = self._program.class_named(node)
        return cls is None or bool(self._program.targets_of(cls))

    def _value(self, kinds: Kinds, functions: _Functions, request: Request) -> Value:
        atoms, slots = flow.tops(kinds), []
        fails = functions("fails", "Boolean") if request.may_fail or not atoms else FALSE
        if flow.COLLECTION in atoms:
            if len(atoms) > 1:
                raise request.reason
            atoms, slots = flow.tops(flow.leaves(kinds)), [Variable()]
            functions = _Functions(functions.symbols, [*functions.arguments, *slots], functions.construct)
        choices = list(self._choices(atoms, functions, request))
        is_total = not slots and None not in atoms
        picked = [equals(functions("which", "Integer"), integer(index)) for index in range(len(choices))]
        if is_total and picked:
            picked[-1] = not_(any_of(picked[:-1]))
        options = [
            Option(tuple(slots), and_(test, fits), item) for test, (fits, item) in zip(picked, choices, strict=True)
        ]
        if slots:
            shape: Shape = "nested" if flow.COLLECTION in flow.tops(flow.items(kinds)) else "bag"
            return Value(value_of(options).options, shape).copy().unless(fails)
        options = [option for option in options if option.item is not None]
        if is_total and any(fits is not TRUE for fits, _ in choices):
            has_value = any_of(option.condition for option in options)
            if request.may_fail:
                fails = or_(fails, not_(has_value))
            else:
                known = assumed(request.path.always(has_value))
                options = [option.where(known) for option in options]
        return value_of(options).unless(fails)

    def _choices(self, atoms: set[Atom], functions: _Functions, request: Request) -> Iterator[tuple[Term, Item]]:
        """Each item that it may be, with the condition under which there is such an item."""
        outputs = [each for rule in self._program.rules.values() for each in rule.outputs if each in atoms]
        if len(outputs) > _MOST_OUTPUTS or any(isinstance(atom, str) and atom not in flow.SCALARS for atom in atoms):
            raise request.reason
        yield from ((TRUE, functions(kind, cast("Sort", kind))) for kind in flow.SCALARS if kind in atoms)
        if classes := frozenset(atom for atom in atoms if isinstance(atom, Class)):
            yield self._source.is_one_of(term := functions("element", "Object"), classes), Given(term, classes)
        for option in (option for output in outputs for option in request.elements(output)):
            chosen = {variable: functions(index, "Object") for index, variable in enumerate(option.variables)}
            fixed = Option((), option.condition, option.item).substituted(chosen)
            yield fixed.condition, fixed.item
        if None in atoms:
            yield TRUE, None


@dataclass(frozen=True, slots=True)
class _Functions:
    symbols: dict[Hashable, Symbol]
    arguments: Sequence[Term]
    construct: str | None

    def __call__(self, role: Hashable, result: Sort) -> Term:
        sorts = tuple(argument.sort for argument in self.arguments)
        return self.symbols.setdefault(role, Symbol(None, sorts, result, self.construct))(*self.arguments)


def _term(value: Value | Unsupported) -> Term | None:
    """The one term that a variable is sure to hold."""
    match value:
        case Value(shape="one", options=[Option(variables=(), condition=condition, item=item)]) if condition is TRUE:
            return item.term if isinstance(item, Given) else item if isinstance(item, Term) else None
    return None


def _shape(
    node: object, scope: Mapping[str, object], names: dict[str, int], bound: frozenset[str] = frozenset()
) -> Hashable:
    """The expression without its place, and with numbers for the variables of `scope`, which `names` gathers."""
    match node:
        case ast.Variable(name=name) if name in scope and name not in bound:
            return names.setdefault(name, len(names))
        case ast.Node():
            inner = bound | {each for each in (getattr(node, "variable", None),) if each}
            if isinstance(node, ast.Fold | ast.Let):
                inner |= {(node.accumulator if isinstance(node, ast.Fold) else node.definition).name}
            parts = (each.name for each in fields(node) if each.name != "span")
            return type(node), *(
                _shape(getattr(node, part), scope, names, inner if part == "body" else bound) for part in parts
            )
        case tuple():
            return tuple(_shape(each, scope, names, bound) for each in node)
    return type(node), node
