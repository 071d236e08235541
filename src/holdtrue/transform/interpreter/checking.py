"""Checks a contract on concrete models, and finds the elements that break it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from holdtrue.core import SourceError
from holdtrue.transform.interpreter.evaluator import Evaluator, Scope
from holdtrue.transform.interpreter.execution import Execution
from holdtrue.transform.interpreter.values import Collection, Fault, Value
from holdtrue.transform.language.expressions import Call, Expression, Iteration
from holdtrue.transform.models.metamodel import Class
from holdtrue.transform.models.model import Element


@dataclass(frozen=True, slots=True)
class Breach:
    """Values of the `forAll` variables for which a claim is not true. With a fault, it is not false either."""

    variables: dict[str, Value]
    fault: Fault | None


def breaches(claim: Expression, execution: Execution, *, is_post: bool) -> Iterator[Breach]:
    """A precondition can be checked before the run."""
    evaluator = Evaluator(execution.program, _ReadOnly(execution, is_post), strict=False)
    if is_post:
        evaluator.assigned = execution.assigned

    def search(node: Expression, scope: dict[str, Value]) -> Iterator[Breach]:
        if (outcome := _outcome(evaluator, node, scope)) is True:
            return
        match node:
            case Iteration(name="forAll") if (items := _items(evaluator, node.source, scope)) is not None:
                for item in items:
                    yield from search(node.body, {**scope, node.variable: item})
            case Call(name="implies") if _outcome(evaluator, node.source, scope) is True:
                yield from search(node.arguments[0], scope)
            case Call(name="and"):
                left_holds = _outcome(evaluator, node.source, scope) is True
                yield from search(node.arguments[0] if left_holds else node.source, scope)
            case _:
                yield Breach(scope, outcome or None)

    return search(claim, {})


def _outcome(evaluator: Evaluator, node: Expression, scope: Scope) -> bool | Fault:
    try:
        return evaluator.truth(node, scope)
    except Fault as fault:
        return fault


def _items(evaluator: Evaluator, node: Expression, scope: Scope) -> Collection | None:
    try:
        return evaluator.items(node, scope)
    except Fault:
        return None


@dataclass(frozen=True, slots=True)
class _ReadOnly:
    execution: Execution
    is_post: bool

    def instances(self, cls: Class, model: Value) -> Iterable[Element]:
        program = self.execution.program
        targets = program.targets_of(cls) if self.is_post else []
        names = [model] if model is not None else targets or program.sources_of(cls)
        return [element for name in names for element in self.execution.instances(cls, name)]

    def call_module(self, node: Call, arguments: Sequence[Value]) -> Value:
        if node.name != "resolveTemp":
            return self.change(node, None, arguments)
        return self.execution.call_module(node, arguments)

    def change(self, node: Call, receiver: Value, arguments: Sequence[Value]) -> Value:
        raise SourceError(f"a contract cannot call {node.name}, which has effects", node.span)

    def maker(self, element: Element) -> str | None:
        return self.execution.maker(element)
