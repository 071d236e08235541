"""Turns Lark's parse tree of a file into a Unit."""

from __future__ import annotations

import re
from typing import Any

from holdtrue.core import SourceError, Span
from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language.expression_builder import ExpressionBuilder, name_of
from holdtrue.transform.language.expressions import Call, Constant, Navigation, Variable

_MARK = re.compile(r"(?:--|/\*)[\s*-]*@(pre|post)(?:condition)?\b", re.IGNORECASE)
_STRING = re.compile(r"'(?:\\.|[^'\\\n])*'")


def _extent(tree: Any) -> ast.Extent:
    return tree.meta.start_pos, tree.meta.end_pos


def _parts(tree: Any) -> list[Any]:
    return tree.children if tree else []


class UnitBuilder:
    def __init__(self, unit: ast.Unit, expressions: ExpressionBuilder) -> None:
        self._unit = unit
        self._expressions = expressions
        self._span, self._build, self._type = expressions.span, expressions.build, expressions.build_type
        self._done = 0  # where the last declaration ends

    def add(self, tree: Any) -> None:
        """Add one declaration of the file."""
        unit, mark = self._unit, self._mark(tree)
        match tree.data, tree.children:
            case "header", [name, targets, *refining, sources]:
                unit.name, unit.refines = name_of(name), bool(refining)
                unit.targets, unit.sources = self._models(targets), self._models(sources)
            case "library", [name]:
                unit.name = name_of(name)
            case "uses", [name]:
                unit.libraries.append(Variable(self._span(name), name_of(name)))
            case "helper", [context, name, parameters, result, body]:
                helper = ast.Helper(
                    self._span(name),
                    name_of(name),
                    context and self._type(context),
                    parameters and self._parameters(parameters),
                    self._type(result),
                    self._build(body) if context else self._expressions.module_helper(body),
                    unit.text[slice(*_extent(tree))],
                    mark,
                )
                unit.helpers.append(helper)
            case "context", [context, *invariants]:
                self._done = context.meta.end_pos
                for invariant in invariants:
                    name, body = invariant.children
                    span = self._span(name) if name else self._expressions.start_of(invariant)
                    self._refuse_stray_mark(invariant, span)
                    parts = name and name_of(name), self._type(context), self._expressions.invariant(body)
                    unit.invariants.append(ast.Invariant(span, *parts, self._mark(invariant) or mark))
            case "matched_rule" | "called_rule", _:
                unit.rules.append(self._rule(tree))

    def _mark(self, tree: Any) -> ast.Mark:
        marks = _MARK.findall(self._unit.text, self._done, tree.meta.start_pos)
        self._done = tree.meta.end_pos
        return None if not marks else "pre" if marks[-1].lower() == "pre" else "post"

    def _refuse_stray_mark(self, invariant: Any, span: Span) -> None:
        """Such a mark would be lost, or go to the next contract, and so a postcondition could be assumed."""
        text, (start, end) = self._unit.text, _extent(invariant)
        after = text[end:].partition("\n")[0].lstrip(" \t;")
        is_inside = _MARK.search(_STRING.sub("", text[start:end]))
        if is_inside or (after.startswith("--") and _MARK.match(after)):
            raise SourceError("a mark inside an invariant, or after it on its line, is unclear", span, "put it above")

    def _models(self, models: Any) -> list[ast.ModelDeclaration]:
        pairs = (model.children for model in models.children)
        return [ast.ModelDeclaration(self._span(each), name_of(name), name_of(each)) for name, each in pairs]

    def _parameters(self, tree: Any) -> tuple[ast.Parameter, ...]:
        return tuple(self._parameter(*child.children) for child in tree.children)

    def _parameter(self, name: Any, type_: Any, models: Any = None) -> ast.Parameter:
        return ast.Parameter(self._span(name), name_of(name), self._type(type_), tuple(map(name_of, _parts(models))))

    def _rule(self, tree: Any) -> ast.Rule:
        words, name, *head, using, outputs, action = tree.children
        modifiers, parents = set(map(str, words.children)), []
        if tree.data == "called_rule":
            modifiers.add("called")
            inputs, guard, guard_extent = head[0], None, _extent(head[0])
        else:
            parents, (inputs, guard) = _parts(head[0]), head[1].children
            guard_extent = inputs.meta.end_pos, head[1].meta.end_pos
        if len(parents) > 1:
            raise SourceError("ATL's default engine lets a rule extend only one other", self._span(parents[1]))
        if "unique" in modifiers and "lazy" not in modifiers:
            raise SourceError("only a lazy rule can be unique", self._span(name), "write 'unique lazy rule'")
        if any(output.data == "drop" for output in _parts(outputs)):
            modifiers.add("drop")
        return ast.Rule(
            self._span(name),
            name_of(name),
            frozenset(modifiers),
            self._parameters(inputs),
            guard and self._build(guard),
            tuple(map(self._expressions.definition, _parts(using))),
            tuple(self._output(output) for output in _parts(outputs) if output.data != "drop"),
            self._block(action and action.children[0]),
            _extent(tree),
            guard_extent,
            self._unit.text[slice(*_extent(tree))],
            next(map(name_of, parents), None),
        )

    def _output(self, tree: Any) -> ast.Output:
        name, type_, *middle, bindings = tree.children
        model, each, reverse = None, None, []
        if tree.data == "foreach":
            each = ast.ForEach(self._span(middle[0]), name_of(middle[0]), self._build(middle[1]))
        else:
            model, reverse = middle[0] and name_of(middle[0]), _parts(middle[2] and middle[2].children[0])
        parts = tuple(map(self._reverse_binding, reverse)), tuple(map(self._binding, _parts(bindings)))
        return ast.Output(self._span(name), name_of(name), self._type(type_), model, each, *parts, _extent(tree))

    def _reverse_binding(self, tree: Any) -> ast.ReverseBinding:
        match built := self._build(tree):
            case Navigation(name=name) | Call(name="refGetValue", arguments=[Constant(value=str(name))]):
                return ast.ReverseBinding(built.span, built.source, name)
        raise SourceError("a reverse binding must name a feature", built.span, "such as -> (s.owner.children)")

    def _binding(self, tree: Any) -> ast.Binding:
        name, arrow, value = tree.children
        return ast.Binding(self._span(name), name_of(name), self._build(value), arrow != "<-", _extent(tree))

    def _block(self, tree: Any) -> tuple[ast.Statement, ...]:
        return tuple(map(self._statement, _parts(tree)))

    def _statement(self, tree: Any) -> ast.Statement:
        span = self._expressions.start_of(tree)
        match tree.data, tree.children:
            case "assignment", [place, arrow, value]:
                return ast.Assignment(span, self._build(place), self._build(value), arrow != "<-")
            case "choice", [condition, then, otherwise]:
                return ast.Choice(span, self._build(condition), self._block(then), self._block(otherwise))
            case "loop", [variable, source, body]:
                return ast.Loop(span, name_of(variable), self._build(source), self._block(body))
        return ast.Evaluation(span, self._build(tree.children[0]))
