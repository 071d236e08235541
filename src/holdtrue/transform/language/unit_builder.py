"""Turns Lark's parse tree of a file into a Unit."""

from __future__ import annotations

from typing import Any

from holdtrue.core import SourceError
from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language.expression_builder import ExpressionBuilder, name_of

_UNSUPPORTED = {
    "query": "a query",
    "foreach": "distinct ... foreach",
    "drop": "drop",
    "reverse": "a reverse binding",
}


def _extent(tree: Any) -> ast.Extent:
    return tree.meta.start_pos, tree.meta.end_pos


def _parts(tree: Any) -> list[Any]:
    return tree.children if tree else []


class UnitBuilder:
    def __init__(self, unit: ast.Unit, expressions: ExpressionBuilder) -> None:
        self._unit = unit
        self._expressions = expressions
        self._span, self._build, self._type = expressions.span, expressions.build, expressions.build_type

    def add(self, tree: Any) -> None:
        """One declaration of the file."""
        match tree.data, tree.children:
            case "header", [name, targets, *refining, sources]:
                self._unit.name = name_of(name)
                self._unit.target, self._unit.source = self._model(targets), self._model(sources)
                if refining:
                    self._refuse(refining[0], "refining mode")
            case "uses", [name]:
                self._unit.libraries.append(name_of(name))
            case "helper", [context, name, parameters, result, body]:
                helper = ast.Helper(
                    self._span(name),
                    name_of(name),
                    context and self._type(context),
                    parameters and self._parameters(parameters),
                    self._type(result),
                    self._build(body) if context else self._expressions.module_helper(body),
                    _extent(tree),
                )
                self._unit.helpers.append(helper)
            case "context", [context, *invariants]:
                for invariant in invariants:
                    name, body = invariant.children
                    span = self._span(name) if name else self._expressions.start_of(invariant)
                    parts = name and name_of(name), self._type(context), self._expressions.invariant(body)
                    self._unit.invariants.append(ast.Invariant(span, *parts))
            case "matched_rule" | "called_rule", _:
                self._unit.rules.append(self._rule(tree))
            case _:
                self._supported(tree)

    def _refuse(self, token: Any, description: str) -> None:
        self._unit.unsupported.append(ast.Construct(self._span(token), description))

    def _supported(self, tree: Any) -> bool:
        if tree.data in _UNSUPPORTED:
            self._unit.unsupported.append(ast.Construct(self._expressions.start_of(tree), _UNSUPPORTED[tree.data]))
        return tree.data not in _UNSUPPORTED

    def _model(self, models: Any) -> ast.ModelDeclaration:
        if len(models.children) > 1:
            self._refuse(models.children[1].children[0], "a second source or target model")
        name, metamodel = models.children[0].children
        return ast.ModelDeclaration(self._span(metamodel), name_of(name), name_of(metamodel))

    def _parameters(self, tree: Any) -> tuple[ast.Parameter, ...]:
        pairs = (child.children[:2] for child in tree.children)
        return tuple(ast.Parameter(self._span(name), name_of(name), self._type(type_)) for name, type_ in pairs)

    def _rule(self, tree: Any) -> ast.Rule:
        words, name, *head, using, outputs, action = tree.children
        modifiers = set(map(str, words.children))
        if tree.data == "called_rule":
            modifiers.add("called")
            inputs, guard, guard_extent = head[0], None, _extent(head[0])
        else:
            inputs, guard = head[1].children
            guard_extent = inputs.meta.end_pos, head[1].meta.end_pos
            if head[0] or "abstract" in modifiers:
                self._refuse(name, "rule inheritance")
        if "refining" in modifiers:
            self._refuse(name, "refining mode")
        if "unique" in modifiers and "lazy" not in modifiers:
            raise SourceError("only a lazy rule can be unique", self._span(name), "write 'unique lazy rule'")
        return ast.Rule(
            self._span(name),
            name_of(name),
            frozenset(modifiers),
            self._parameters(inputs),
            guard and self._build(guard),
            tuple(map(self._expressions.definition, _parts(using))),
            tuple(self._output(output) for output in _parts(outputs) if self._supported(output)),
            self._block(action and action.children[0]),
            _extent(tree),
            guard_extent,
        )

    def _output(self, tree: Any) -> ast.Output:
        name, type_, _model, _maps_to, reverse, bindings = tree.children
        if reverse:
            self._supported(reverse)
        built = tuple(map(self._binding, _parts(bindings)))
        return ast.Output(self._span(name), name_of(name), self._type(type_), built, _extent(tree))

    def _binding(self, tree: Any) -> ast.Binding:
        name, arrow, value = tree.children
        self._check_arrow(arrow)
        return ast.Binding(self._span(name), name_of(name), self._build(value), _extent(tree))

    def _check_arrow(self, arrow: Any) -> None:
        if arrow != "<-":
            self._refuse(arrow, f"the assignment {arrow}")

    def _block(self, tree: Any) -> tuple[ast.Statement, ...]:
        return tuple(map(self._statement, _parts(tree)))

    def _statement(self, tree: Any) -> ast.Statement:
        span = self._expressions.start_of(tree)
        match tree.data, tree.children:
            case "assignment", [place, arrow, value]:
                self._check_arrow(arrow)
                return ast.Assignment(span, self._build(place), self._build(value))
            case "choice", [condition, then, otherwise]:
                return ast.Choice(span, self._build(condition), self._block(then), self._block(otherwise))
            case "loop", [variable, source, body]:
                return ast.Loop(span, name_of(variable), self._build(source), self._block(body))
        return ast.Evaluation(span, self._build(tree.children[0]))
