"""Evaluates OCL on concrete models.

ATL's engine is strict: it evaluates both sides of `and`, and stops at the first fault. OCL is tolerant: `false and x`
is false whatever x is. Rules run strictly, and contracts tolerantly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias, assert_never

from holdtrue.core import SourceError
from holdtrue.transform.interpreter.library import LIBRARY, REFUSALS, as_collection
from holdtrue.transform.interpreter.values import (
    MODULE,
    BuiltInType,
    Collection,
    Fault,
    Overflow,
    Table,
    Value,
    collection,
    flattened,
    key,
    shown,
    type_name,
)
from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.declarations import Helper
from holdtrue.transform.language.operations import EFFECTS, OPERATIONS, fits
from holdtrue.transform.language.printing import printed
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Class
from holdtrue.transform.models.model import Element

MOST_NESTED_CALLS = 1000

Scope: TypeAlias = Mapping[str, Value | Fault]  # a fault is raised when its variable is read


class World(Protocol):
    """The models and the trace."""

    def instances(self, cls: Class, model: Value) -> Iterable[Element]: ...
    def call_module(self, node: ast.Call, arguments: Sequence[Value]) -> Value: ...
    def change(self, node: ast.Call, receiver: Value, arguments: Sequence[Value]) -> Value: ...
    def maker(self, element: Element) -> str | None: ...


class Evaluator:
    def __init__(self, program: Program, world: World, *, strict: bool) -> None:
        self.strict = strict
        self.assigned: dict[Helper, Value] = {}  # the module's attributes that a rule has changed
        self._program = program
        self._world = world
        self._attributes: dict[tuple[Helper, Value, type, bool], Value] = {}
        self._depth = 0
        self._running: list[Helper] = []

    def value(self, node: ast.Expression, scope: Scope) -> Value:
        match node:
            case ast.Variable():
                if isinstance(found := scope.get(node.name, MODULE), Fault):  # only thisModule is in no scope
                    raise found
                return found
            case ast.Navigation():
                if ast.is_this_module(node.source):
                    return self._navigate(MODULE, node.name, node)
                return self._navigate(self.value(node.source, scope), node.name, node)
            case ast.Call():
                return self._call(node, scope)
            case ast.Constant():
                return node.value
            case ast.TypeName():
                return self._class(node) if node.metamodel else BuiltInType(node.name)
            case ast.Iteration():
                return self._iterate(node, scope)
            case ast.Fold():
                items, total = self.items(node.source, scope), self.value(node.accumulator.value, scope)
                for item in items:
                    total = self.value(node.body, {**scope, node.variable: item, node.accumulator.name: total})
                return total
            case ast.Conditional():
                return self.value(node.then if self.truth(node.condition, scope) else node.otherwise, scope)
            case ast.Let(definition=definition):
                return self.value(node.body, {**scope, definition.name: self.value(definition.value, scope)})
            case ast.CollectionLiteral():
                values = [self.value(item, scope) for item in node.items]
                if node.kind == "Map":
                    return Table(dict(zip(values[::2], values[1::2], strict=True)))
                return collection(values, node.kind)
            case ast.TupleLiteral():
                return Table({part.name: self.value(part.value, scope) for part in node.parts}, is_tuple=True)
            case _:
                assert_never(node)

    def truth(self, node: ast.Expression, scope: Scope) -> bool:
        if not isinstance(found := self.value(node, scope), bool):
            raise Fault(f"{printed(node)} is {shown(found)}, not true or false", node.span)
        return found

    def items(self, node: ast.Expression, scope: Scope) -> Collection:
        if not isinstance(found := self.value(node, scope), Collection):
            raise Fault(f"{printed(node)} is {shown(found)}, not a collection", node.span)
        return found

    def attribute(self, helper: Helper, owner: Value) -> Value:
        """ATL works out an attribute once for each owner. A derived feature follows the changes of a target element."""
        if helper in self.assigned:
            return self.assigned[helper]
        if helper.feature and isinstance(owner, Element) and owner.model.name in self._program.target_metamodels:
            return self._invoke(helper, owner, ())
        if (slot := (helper, owner, type(owner), self.strict)) not in self._attributes:
            self._attributes[slot] = self._invoke(helper, owner, ())
        return self._attributes[slot]

    def assign_attribute(self, name: str, value: Value, node: ast.Node) -> None:
        self.assigned[self._module_attribute(name, node)] = value

    def nested(self, name: str, node: ast.Node, body: Callable[[], Value]) -> Value:
        """Run the body of a helper or rule."""
        self._depth += 1
        try:
            if self._depth > MOST_NESTED_CALLS:
                raise RecursionError
            return body()
        except RecursionError:
            hint = f"does it have a case that ends it? Calls nest at most {MOST_NESTED_CALLS} deep"
            raise SourceError(f"{name} recurses too deeply", node.span, hint) from None
        finally:
            self._depth -= 1

    def _class(self, node: ast.TypeName) -> Class:
        try:
            return self._program.class_of(node)
        except SourceError as error:
            raise Fault(error.message, node.span) from None

    def _module_attribute(self, name: str, node: ast.Node) -> Helper:
        if (helper := self._program.helper(None, name, is_call=False)) is None:
            raise SourceError(f"the module has no attribute named {name!r}", node.span)
        return helper

    def _helper(self, receiver: Value, name: str, *, is_call: bool) -> Helper | None:
        if receiver is None and not is_call:
            return None
        context = receiver.cls if isinstance(receiver, Element) else type_name(receiver)
        return self._program.helper(context, name, is_call=is_call)

    def _invoke(self, helper: Helper, receiver: Value, arguments: Sequence[Value]) -> Value:
        names = [parameter.name for parameter in helper.parameters or ()]
        if len(names) != len(arguments):
            raise Fault(f"{helper.name} takes {len(names)} arguments, not {len(arguments)}", helper.span)
        scope = {"self": receiver, **dict(zip(names, arguments, strict=True))}
        self._running.append(helper)
        try:
            return self.nested(helper.name, helper, lambda: self.value(helper.body, scope))
        finally:
            self._running.pop()

    def _call_above(self, node: ast.Call, scope: Scope) -> Value:
        """`super.f()` calls the helper that the running one overrides."""
        helper = self._program.helper(self._program.context_of(self._running[-1]), node.name, is_call=True, above=True)
        receiver = self.value(ast.Variable(node.span, "self"), scope)
        arguments = [self.value(argument, scope) for argument in node.arguments]
        return self._invoke(helper, receiver, arguments) if helper else self._operate(node, receiver, arguments)

    def _as_set(self, node: ast.Call, scope: Scope) -> Value:
        if isinstance(value := self.value(node.source, scope), Collection) or not node.arguments:
            return as_collection(value)
        name = str(self.value(node.arguments[0], scope))
        context = value.cls if isinstance(value, Element) else type_name(value)
        return value if self._program.answers_itself(context, name) else as_collection(value)

    def _navigate(self, owner: Value, name: str, node: ast.Navigation | ast.Call) -> Value:
        if owner is MODULE:
            return self.attribute(self._module_attribute(name, node), None)
        if helper := self._helper(owner, name, is_call=False):
            return self.attribute(helper, owner)
        match owner:
            case Element() if feature := owner.cls.features.get(name):
                values = owner.get(feature)
                return collection(values) if feature.many else next(iter(values), None)
            case Table() if name in owner.entries:
                return owner.entries[name]
            case Collection():
                return collection(flattened(collection([self._navigate(item, name, node) for item in owner])))
            case Class() if name == "name":
                return owner.name
        raise Fault(f"{printed(node.source)} is {shown(owner)}, which has no feature {name!r}", node.span)

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        if node.name in ast.CONNECTIVES:
            return self._connect(node, scope)
        if node.name == "not":
            return not self.truth(node.source, scope)
        if node.name in ("oclIsUndefined", ast.MADE_BY):
            return self._inspect(node, scope)
        if node.name == ast.AS_SET:
            return self._as_set(node, scope)
        if node.name == ast.UNREADABLE:
            hint = "a helper attribute of that name takes its place"
            raise SourceError(str(self.value(node.source, scope)), node.span, hint)
        if ast.is_super(node.source, scope):
            return self._call_above(node, scope)
        receiver = self.value(node.source, scope)
        arguments = [self.value(argument, scope) for argument in node.arguments]
        if ast.is_this_module(node.source):
            helper = self._program.helper(None, node.name, is_call=True)
            return self._invoke(helper, None, arguments) if helper else self._world.call_module(node, arguments)
        if helper := self._helper(receiver, node.name, is_call=True):
            return self._invoke(helper, receiver, arguments)
        return self._operate(node, receiver, arguments)

    def _operate(self, node: ast.Call, receiver: Value, arguments: list[Value]) -> Value:
        if isinstance(receiver, Class) and node.name.startswith("allInstances"):
            return collection(self._world.instances(receiver, next(iter(arguments), None)), "OrderedSet")
        if node.name == "refGetValue":
            return self._navigate(receiver, str(arguments[0]), node)
        if node.name in EFFECTS:
            return self._world.change(node, receiver, arguments)
        kind = "OclAny" if isinstance(receiver, Element) else type_name(receiver)
        if (operation := LIBRARY.get(kind, {}).get(node.name) or LIBRARY["OclAny"].get(node.name)) is None:
            message = f"{printed(node.source)} is {shown(receiver)}, which has no operation {node.name!r}"
            raise Fault(message, node.span)
        try:
            # Python would take `true` for 1, and a real number for an integer.
            signature = OPERATIONS.get(kind, {}).get(node.name)
            if signature and not all(map(fits, map(type_name, arguments), signature.parameters)):
                raise TypeError
            return operation(receiver, *arguments)
        except REFUSALS as error:
            operands = " and ".join(map(shown, [receiver, *arguments]))
            failure = Overflow if isinstance(error, OverflowError) else Fault
            raise failure(f"{node.name!r} cannot be applied to {operands}", node.span) from None

    def _inspect(self, node: ast.Call, scope: Scope) -> bool:
        try:
            found = self.value(node.source, scope)
        except Fault:
            if self.strict:
                raise
            found = None
        if node.name == "oclIsUndefined":
            return found is None
        rules = [self.value(rule, scope) for rule in node.arguments]
        return isinstance(found, Element) and self._world.maker(found) in rules

    def _connect(self, node: ast.Call, scope: Scope) -> bool:
        left, right = node.source, node.arguments[0]
        if node.name == "xor":
            return self.truth(left, scope) != self.truth(right, scope)
        if node.name == "and":
            return not self._some([(left, scope, False), (right, scope, False)])
        return self._some([(left, scope, node.name == "or"), (right, scope, True)])

    def _some(self, tests: Iterable[tuple[ast.Expression, Scope, bool]]) -> bool:
        """Whether some expression has the truth value given with it. If so, OCL overlooks faults in the others."""
        found, fault = False, None
        for node, scope, wanted in tests:
            try:
                found |= self.truth(node, scope) == wanted
            except Fault as error:
                if self.strict:
                    raise
                fault = error
            if found and not self.strict:
                return True
        if fault:
            raise fault
        return found

    def _iterate(self, node: ast.Iteration, scope: Scope) -> Value:
        items = self.items(node.source, scope).items
        scopes = [{**scope, node.variable: item} for item in items]
        if node.name in ("forAll", "exists"):
            wanted = node.name == "exists"
            return self._some((node.body, inner, wanted) for inner in scopes) == wanted
        if node.name in ("collect", "isUnique", "sortedBy"):
            results = [self.value(node.body, inner) for inner in scopes]
            if node.name == "sortedBy":
                return _sorted(items, results, node)
            return collection(results) if node.name == "collect" else len(set(map(key, results))) == len(results)
        wanted = node.name != "reject"
        kept = [item for item, inner in zip(items, scopes, strict=True) if self.truth(node.body, inner) == wanted]
        if node.name == "one":
            return len(kept) == 1
        return next(iter(kept), None) if node.name == "any" else collection(kept)


def _sorted(items: Sequence[Value], keys: Sequence[Value], node: ast.Iteration) -> Collection:
    if not all(isinstance(key, str) for key in keys) and not all(isinstance(key, int | float) for key in keys):
        raise Fault("sortedBy needs all strings or all numbers", node.span)
    return collection(items[index] for index in sorted(range(len(items)), key=keys.__getitem__))  # type: ignore[arg-type]
