"""Finds the kinds of value that each expression can have in any run.

Declared types play no part, since ATL's engine ignores them. A proof may rest on what is found here, so wherever the
interpreter can give a value, its kind must be listed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, assert_never

from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language import expressions as ocl
from holdtrue.transform.language.operations import CONTAINER, OPERATIONS
from holdtrue.transform.language.program import Program
from holdtrue.transform.language.types import kind_of
from holdtrue.transform.models.metamodel import Attribute, Class, Reference

# A built-in type, undefined, a source element of this class, or a target element of this output.
Atom: TypeAlias = str | Class | ast.Output | None
Kinds: TypeAlias = frozenset[tuple[int, Atom]]  # each with the number of collections around it
_Scope: TypeAlias = Mapping[str, Kinds]

COLLECTION, NEW = "Collection", "an element that no output makes"
SCALARS = ("String", "Integer", "Real", "Boolean", "Enum")
_DEEPEST = 3  # it stands for any greater depth too
_NOTHING: Kinds = frozenset()
_ADDS_AN_ITEM = ("including", "append", "prepend", "insertAt")


def one(*atoms: Atom) -> Kinds:
    return frozenset((0, atom) for atom in atoms)


def many(items: Kinds) -> Kinds:
    return one(COLLECTION) | {(min(depth + 1, _DEEPEST), atom) for depth, atom in items}


def tops(kinds: Kinds) -> set[Atom]:
    return {atom for depth, atom in kinds if depth == 0}


def items(kinds: Kinds) -> Kinds:
    return frozenset(
        {(depth - 1, atom) for depth, atom in kinds if depth} | {each for each in kinds if each[0] == _DEEPEST}
    )


def leaves(kinds: Kinds) -> Kinds:
    return one(*(atom for _, atom in kinds if atom != COLLECTION))


def _union(parts: Iterable[Kinds]) -> Kinds:
    return _NOTHING.union(*parts)


class Flow:
    """A helper or rule has one set of kinds for each parameter, whatever calls it."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.of: dict[ocl.Node, Kinds] = defaultdict(frozenset)  # an expression, or a parameter
        self._cells: dict[object, Kinds] = defaultdict(frozenset)
        self._helpers = dict.fromkeys(program.module_attributes)
        self._outputs = [output for rule in program.rules.values() for output in rule.outputs]
        self._running: ast.Helper | None = None
        self._join(NEW, one(NEW) if program.setters else _NOTHING)
        self._grew = True
        while self._grew:
            self._grew, self._running = False, None
            for rule in program.rules.values():
                self._rule(rule)
            for contract in program.contracts:
                self._value(contract.claim, {})
            for helper in list(self._helpers):
                self._running = helper
                self._helper(helper)

    def _join(self, cell: object, kinds: Kinds) -> Kinds:
        if not kinds <= self._cells[cell]:
            self._cells[cell] |= kinds
            self._grew = True
        return self._cells[cell]

    def _rule(self, rule: ast.Rule) -> None:
        scope = {}
        for given in rule.inputs:
            matched = one(*self._program.class_of(given.type).concrete) if rule.is_matched else _NOTHING
            scope[given.name] = self.of[given] = self._join(given, matched)
        if rule.guard:
            self._value(rule.guard, scope)
        for definition in rule.using:
            scope[definition.name] = self._value(definition.value, scope)
        scope |= {output.name: _made(output) for output in rule.outputs}
        for output in rule.outputs:
            inner = (
                {**scope, output.each.variable: items(self._value(output.each.source, scope))} if output.each else scope
            )
            for reverse in output.reverse:
                self._value(reverse.owner, scope)
            for binding in output.bindings:
                self._value(binding.value, inner)
        last = self._statements(rule.action, scope, rule)
        first = _made(rule.outputs[0]) if rule.outputs else one(None)
        self._join(rule, first if "lazy" in rule.modifiers else last)

    def _statements(self, statements: Iterable[ast.Statement], scope: _Scope, rule: ast.Rule) -> Kinds:
        scope, last = {name: kinds | self._cells[rule, name] for name, kinds in scope.items()}, one(None)
        for statement in statements:
            last = one(None)
            match statement:
                case ast.Evaluation():
                    last = self._value(statement.expression, scope)
                case ast.Assignment(place=ocl.Variable(name=name)):
                    self._join((rule, name), self._value(statement.value, scope))
                case ast.Assignment(place=place):
                    assert isinstance(place, ocl.Navigation)
                    self._assign(self._value(place.source, scope), place.name, self._value(statement.value, scope))
                case ast.Choice():
                    self._value(statement.condition, scope)
                    last = _union(self._statements(each, scope, rule) for each in (statement.then, statement.otherwise))
                case ast.Loop():
                    item = items(self._value(statement.source, scope))
                    self._statements(statement.body, {**scope, statement.variable: item}, rule)
                case _:
                    assert_never(statement)
        return last

    def _assign(self, owner: Kinds, name: str | None, value: Kinds) -> None:
        if ocl.THIS_MODULE in tops(owner):
            for helper in self._program.helpers:
                if helper.context is None and helper.parameters is None and name in (None, helper.name):
                    self._join(helper, value)

    def _helper(self, helper: ast.Helper) -> None:
        scope = {
            "self": self._cells[helper, "self"],
            **{each.name: self._cells[each] for each in helper.parameters or ()},
        }
        self._join(helper, self._value(helper.body, scope))
        if helper.feature and isinstance(helper.body, ocl.Call) and helper.body.name == ocl.UNREADABLE:
            self._join(helper, _union(self._read(atom, helper.feature) for atom in tops(scope["self"])) | one(None))

    def _invoke(self, helper: ast.Helper, receiver: Kinds, arguments: Sequence[Kinds]) -> Kinds:
        if helper not in self._helpers:
            self._helpers[helper], self._grew = None, True
        self._join((helper, "self"), receiver)
        for parameter, argument in zip(helper.parameters or (), arguments, strict=False):
            self._join(parameter, argument)
        return self._cells[helper]

    def _value(self, node: ocl.Expression, scope: _Scope) -> Kinds:
        self.of[node] |= (kinds := self._evaluated(node, scope))
        return kinds

    def _evaluated(self, node: ocl.Expression, scope: _Scope) -> Kinds:
        match node:
            case ocl.Constant(value=value):
                return one(None if value is None else kind_of(value))
            case ocl.Variable():
                return scope.get(node.name, one(ocl.THIS_MODULE))
            case ocl.TypeName():
                return one("OclType")
            case ocl.Navigation():
                return self._navigate(self._value(node.source, scope), node.name)
            case ocl.Call():
                return self._call(node, scope)
            case ocl.Iteration():
                item = items(self._value(node.source, scope))
                body = self._value(node.body, {**scope, node.variable: item})
                results = {"collect": many(body), "any": item | one(None)}
                return (dict.fromkeys(["select", "reject", "sortedBy"], many(item)) | results).get(
                    node.name, one("Boolean")
                )
            case ocl.Fold(accumulator=start):
                item, total = items(self._value(node.source, scope)), self._join(node, self._value(start.value, scope))
                return self._join(node, self._value(node.body, {**scope, node.variable: item, start.name: total}))
            case ocl.Conditional():
                self._value(node.condition, scope)
                return self._value(node.then, scope) | self._value(node.otherwise, scope)
            case ocl.Let(definition=definition):
                return self._value(node.body, {**scope, definition.name: self._value(definition.value, scope)})
            case ocl.CollectionLiteral():
                parts = [self._value(item, scope) for item in node.items]
                return self._map(_union(parts[::2]), _union(parts[1::2])) if node.kind == "Map" else many(_union(parts))
            case ocl.TupleLiteral():
                for part in node.parts:
                    self._join("parts", self._join(("part", part.name), self._value(part.value, scope)))
                return one("Map")
            case _:
                assert_never(node)

    def _map(self, keys: Kinds, values: Kinds) -> Kinds:
        self._join("keys", keys)
        self._join("values", values)
        return one("Map")

    def _class(self, atom: Atom) -> Class | None:
        if isinstance(atom, ast.Output):
            return self._program.class_of(atom.type)
        return atom if isinstance(atom, Class) else None

    def _receivers(self, kinds: Kinds) -> Iterable[tuple[Atom, Class | str, Kinds]]:
        """Each atom at the top, with the context in which its helpers are found, and the kinds of just that."""
        for atom in tops(kinds):
            own = many(items(kinds)) if atom == COLLECTION else one(atom)
            if atom == NEW:
                yield from ((atom, cls, own) for cls in self._program.target_classes)
            else:
                built_in = "OclUndefined" if atom is None else "OclType" if atom == ocl.THIS_MODULE else str(atom)
                yield atom, self._class(atom) or built_in, own

    def _navigate(self, owner: Kinds, name: str) -> Kinds:
        found = []
        for atom, context, own in self._receivers(owner):
            if helper := self._program.helper(None if atom == ocl.THIS_MODULE else context, name, is_call=False):
                found.append(self._invoke(helper, own, ()))
            elif isinstance(context, Class) and name in context.features:
                found.append(self._read(atom, context.features[name]))
            elif atom == COLLECTION:
                found.append(many(leaves(self._navigate(leaves(items(owner)), name))))
            elif atom in ("Map", "OclType"):
                found.append(self._cells["part", name] | self._cells["values"] if atom == "Map" else one("String"))
        return _union(found)

    def _read(self, owner: Atom, feature: Attribute | Reference) -> Kinds:
        """A source model is taken to have its required values."""
        if isinstance(feature, Attribute):
            value = one(feature.type.kind)
        else:
            value = one(*feature.type.concrete) if isinstance(owner, Class) else self._targets(feature.type)
        if feature.many:
            return many(value)
        has_default = isinstance(feature, Attribute) and feature.default is not None
        return value if has_default or (feature.lower and isinstance(owner, Class)) else value | one(None)

    def _targets(self, cls: Class | None) -> Kinds:
        outputs = (each for each in self._outputs if cls is None or cls in self._program.class_of(each.type).ancestors)
        return one(*outputs) | self._cells[NEW]

    def _sources(self, cls: Class | None) -> Kinds:
        classes = (each for metamodel in self._program.source_metamodels.values() for each in metamodel.classes)
        return one(*(each for each in classes if not each.abstract and (cls is None or cls in each.ancestors)))

    def _call(self, node: ocl.Call, scope: _Scope) -> Kinds:
        program, receiver = self._program, self._value(node.source, scope)
        arguments = [self._value(argument, scope) for argument in node.arguments]
        if node.name in ("not", "oclIsUndefined", *ocl.CONNECTIVES):
            return one("Boolean")
        if node.name == ocl.AS_SET:
            return _union(self._as_set(node, *each) for each in self._receivers(receiver))
        if ocl.is_super(node.source, scope) and self._running:
            above = program.helper(program.context_of(self._running), node.name, is_call=True, above=True)
            if above:
                return self._invoke(above, scope["self"], arguments)
            return _union(self._operate(node, atom, own, arguments) for atom, _, own in self._receivers(scope["self"]))
        if rule := program.called(node):
            for given, argument in zip(rule.inputs, arguments, strict=True):
                self._join(given, argument)
            return self._cells[rule]
        found = []
        for atom, context, own in self._receivers(receiver):
            helper = program.helper(None if ocl.is_this_module(node.source) else context, node.name, is_call=True)
            found.append(self._invoke(helper, own, arguments) if helper else self._operate(node, atom, own, arguments))
        return _union(found)

    def _as_set(self, node: ocl.Call, atom: Atom, context: Class | str, own: Kinds) -> Kinds:
        match node.arguments:
            case [ocl.Constant(value=str(name))] if self._program.answers_itself(context, name):
                return own
        return own if atom == COLLECTION else many(own - one(None))

    def _operate(self, node: ocl.Call, atom: Atom, own: Kinds, arguments: list[Kinds]) -> Kinds:
        name, last = node.name, arguments[-1] if arguments else _NOTHING
        if name == ocl.FLATTENED or (atom == COLLECTION and name in OPERATIONS[COLLECTION]):
            return _on_collection(name, own, last)
        if atom == "Map" and name in OPERATIONS["Map"]:
            values = self._cells["values"] | self._cells["parts"]
            results = {
                "get": values | one(None),
                "getKeys": many(self._cells["keys"] | one("String")),
                "getValues": many(values),
            }
            return self._map(arguments[0], last) if name == "including" and arguments else results.get(name, own)
        if (reflected := self._reflect(node, atom, own, last)) is not None:
            return reflected
        table = OPERATIONS.get(atom, {}) if isinstance(atom, str) else {}
        match (signature := table.get(name) or OPERATIONS["OclAny"].get(name)) and signature.result:
            case "same" if atom == "Integer" and name != "debug":
                return own | (last & one("Real"))
            case "same":
                return own | (last & one("Integer") if name in ("max", "min") else _NOTHING)
            case "list":
                return many(one("String") if name in table else own - one(None))
            case "any":
                return {"oclType": one("OclType"), "println": one(None)}.get(name, own)
            case str(result):
                return one(result)
        return _NOTHING

    def _reflect(self, node: ocl.Call, atom: Atom, own: Kinds, last: Kinds) -> Kinds | None:
        program = self._program
        constants = (
            each.value
            for each in node.arguments[: 2 if node.name == "resolveTemp" else 1][-1:]
            if isinstance(each, ocl.Constant)
        )
        named = next(map(str, constants), None)
        match node.name:
            case "resolveTemp":
                rules = (rule for rule in program.rules.values() if rule.is_default)
                return one(None) | _union(
                    _made(each) for rule in rules for each in rule.outputs if named in (None, each.name)
                )
            case "allInstances" | "allInstancesFrom":
                cls = program.class_named(node.source)
                given = _NOTHING if named in program.target_metamodels else self._sources(cls)
                return many(given | (_NOTHING if named in program.source_metamodels else self._targets(cls)))
            case name if name in CONTAINER:
                return one(None) | (self._sources(None) if isinstance(atom, Class) else self._targets(None))
            case "newInstance" | "newInstanceIn":
                return self._join(NEW, one(NEW))
            case "refSetValue":
                self._assign(own, named, last)
                return own
            case "refGetValue" if named:
                return self._navigate(own, named)
            case "refGetValue":
                names = {name for each in program.metamodels.values() for cls in each.classes for name in cls.features}
                names |= {"name", *(helper.name for helper in program.helpers)}
                return _union(self._navigate(own, name) for name in names) | self._cells["parts"]
        return None


def _made(output: ast.Output) -> Kinds:
    return many(one(output)) if output.each else one(output)


def _on_collection(name: str, own: Kinds, last: Kinds) -> Kinds:
    if name in ("flatten", ocl.FLATTENED):
        return many(leaves(own))
    match OPERATIONS[COLLECTION][name].result:
        case "item":
            return items(own) if name == "at" else items(own) | one(None)
        case "list":
            return own | many(last if name in _ADDS_AN_ITEM else items(last))
        case "same":
            return own
        case result:
            return one(result)
