"""Evaluates OCL on an unknown source model. Strict and tolerant mean what they do in the interpreter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Protocol, TypeAlias

from holdtrue.transform.encoding import collections, counting
from holdtrue.transform.encoding.library import Library
from holdtrue.transform.encoding.logic import FALSE, TRUE, Term, and_, assumed, boolean, equals, hinted, not_, or_
from holdtrue.transform.encoding.opaque import Opaque, Request
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.encoding.values import (
    INVALID,
    UNDEFINED,
    Given,
    Item,
    Made,
    Option,
    Path,
    Unsupported,
    Value,
    any_invalid,
    cases,
    constant,
    merged,
    single,
    truth,
    with_undefined,
)
from holdtrue.transform.encoding.work import step
from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.declarations import Helper, Output, Rule
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Attribute, Class, Reference

Scope: TypeAlias = Mapping[str, Value | Unsupported]  # the reason, for a variable whose value has no encoding

_COMPARISONS = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}  # each with its mirror image
_LARGEST_COMPARED = 5
_MOST_UNFOLDED = 60


class World(Protocol):
    """What an expression can see beyond the source model. That depends on when it is evaluated."""

    @property
    def is_contract(self) -> bool: ...
    @property
    def has_begun(self) -> bool: ...
    def instances(self, cls: Class, model: str | None) -> Value: ...
    def elements(self, output: Output) -> Sequence[Option]: ...
    def call(self, rule: Rule, arguments: Sequence[Value], path: Path) -> Value | None: ...
    def leave_open(self, node: ast.Expression, reason: Unsupported) -> None: ...
    def read(self, element: Made, feature: Attribute | Reference) -> Value: ...
    def resolve_temp(self, inputs: Mapping[str | None, Given], output: str) -> Value: ...
    def for_attribute(self) -> World: ...


@dataclass(frozen=True, slots=True)
class Translator:
    program: Program
    source: SourceTheory
    library: Library
    opaque: Opaque
    world: World
    strict: bool
    path: Path
    calling: tuple[Helper, ...] = ()
    unfolded: Iterator[int] = field(default_factory=count)  # counts the helpers used by the outermost one

    def within(self, option: Option) -> Translator:
        return replace(self, path=self.path.within(option))

    def where(self, test: Term) -> Translator:
        return replace(self, path=self.path.where(test))

    def value(self, node: ast.Expression, scope: Scope) -> Value:
        """What has no encoding is opaque. If no opaque value can stand for it, the expression around it tries next."""
        step(5)
        try:
            return self._value(node, scope).named()
        except Unsupported as error:
            reason = Unsupported(error.construct, error.node or node)
        if self.strict:  # whether an opaque value faults is just what is not known
            raise reason
        self.world.leave_open(node, reason)
        return self._opaque(node, scope, reason)

    def _opaque(self, node: ast.Expression, scope: Scope, reason: Unsupported) -> Value:
        try:
            return self.opaque.of_expression(
                node, scope, Request(self.path, reason, self.world.elements, self.world.is_contract)
            )
        except Unsupported:
            raise reason from None

    @property
    def _succeeds(self) -> bool:
        """Whether an operation may be taken not to fault, since proofs cover only runs that end."""
        return not (self.strict or self.world.is_contract)

    def _value(self, node: ast.Expression, scope: Scope) -> Value:
        match node:
            case ast.Constant(value=value):
                return UNDEFINED if value is None else single(constant(value))
            case ast.Variable():
                if isinstance(found := scope.get(node.name, Unsupported(f"{node.name} as a value")), Unsupported):
                    raise found
                return found.copy()
            case ast.TypeName(metamodel=str()) if not self.program.class_named(node):
                return INVALID
            case ast.Navigation() if ast.is_this_module(node.source):
                if self.program.is_assigned(node.name) and self.world.has_begun:
                    raise Unsupported(f"thisModule.{node.name}, which is assigned to,")
                return self._invoke(self.program.helper(None, node.name, is_call=False), None, ())
            case ast.Navigation():
                return self._navigate(self.value(node.source, scope), node.name)
            case ast.Call():
                return self._call(node, scope)
            case ast.Iteration():
                return self._iterate(node, scope)
            case ast.Conditional():
                test = self.value(node.condition, scope)
                branches = ((test.true, node.then), (test.false, node.otherwise))
                taken = [(when, self.where(when).value(each, scope)) for when, each in branches if when is not FALSE]
                return cases(*taken, (test.neither, INVALID))
            case ast.Let(definition=definition):
                defined = self.value(definition.value, scope)
                return self.value(node.body, {**scope, definition.name: defined}).unless(defined.invalid)
            case ast.CollectionLiteral() if node.kind != "Map":
                items = collections.joined([collections.as_items(self.value(item, scope)) for item in node.items])
                return replace(items, shape="set") if node.kind.endswith("Set") and items.shape == "bag" else items
        raise Unsupported({ast.Fold: "iterate", ast.TypeName: "a type as a value"}.get(type(node), "a Map or Tuple"))

    def _iterate(self, node: ast.Iteration, scope: Scope) -> Value:
        source = collections.flat(self.value(node.source, scope))
        if self.program.effects(node.body):
            if node.name in ("isUnique", "sortedBy"):
                raise Unsupported(f"a call of a rule in {node.name}")
            source = collections.occurrences(source, self.path)
        if node.name == "sortedBy" and self._succeeds:  # the order may now depend on any variable
            anew = assumed(TRUE, *self.path.variables)
            return replace(source, options=tuple(option.where(anew) for option in source.options))

        def body(option: Option) -> Value:
            return self.within(option).value(node.body, {**scope, node.variable: single(option.item)})

        return collections.iterate(node.name, source, body, _construct(node), strict=self.strict)

    def _invoke(self, helper: Helper | None, receiver: Item, arguments: Sequence[Value]) -> Value:
        if helper is None or len(helper.parameters or ()) != len(arguments):
            return INVALID
        if any(each.name == helper.name for each in self.calling):
            raise Unsupported(f"the recursive helper {helper.name}", helper)
        unfolded = self.unfolded if self.calling else count()
        if next(unfolded) > _MOST_UNFOLDED:
            raise Unsupported(f"the helper {self.calling[0].name}, which uses so many others,", self.calling[0])
        world = self.world.for_attribute() if helper.parameters is None else self.world
        names = (parameter.name for parameter in helper.parameters or ())
        scope: Scope = {"self": single(receiver), **dict(zip(names, arguments, strict=True))}
        result = replace(self, world=world, calling=(*self.calling, helper), unfolded=unfolded).value(
            helper.body, scope
        )
        return result.unless(any_invalid(arguments))

    def _members(
        self, item: Item, name: str, *, is_call: bool
    ) -> list[tuple[Term, Item, Helper | Attribute | Reference | None]]:
        """What the name means for the item, split by its class where that matters."""
        if not isinstance(item, Given | Made):
            context = "OclUndefined" if item is None else item.sort
            return [(TRUE, item, self.program.helper(context, name, is_call=is_call) if item or is_call else None)]
        groups: dict[Helper | Attribute | Reference | None, list[Class]] = {}
        for cls in [item.cls] if isinstance(item, Made) else filter(item.classes.__contains__, self.source.classes):
            member = self.program.helper(cls, name, is_call=is_call) or (None if is_call else cls.features.get(name))
            groups.setdefault(member, []).append(cls)
        if isinstance(item, Made):
            return [(TRUE, item, member) for member in groups]
        narrowed = ((member, frozenset(classes)) for member, classes in groups.items())
        return [(self.source.test(item, classes), Given(item.term, classes), member) for member, classes in narrowed]

    def _navigate(self, owner: Value, name: str) -> Value:
        def read(option: Option, item: Item, member: Helper | Attribute | Reference | None) -> Value:
            if member is None or isinstance(member, Helper):
                return self.within(option)._invoke(member, item, ())
            assert isinstance(item, Given | Made)
            return self.source.read(item.term, member) if isinstance(item, Given) else self.world.read(item, member)

        def of_item(option: Option) -> Value:
            members = self._members(option.item, name, is_call=False)
            if not members:  # no element is of these classes, and only an invalid value passes for any shape
                return INVALID
            return cases(*((test, read(option.where(test), item, member)) for test, item, member in members))

        if owner.shape == "one":
            parts = [(option, of_item(option)) for option in owner.options]
            return merged([*parts, (Option((), owner.undefined, None), INVALID)])
        self._refuse_collection_helper(name, is_call=False)
        return replace(collections.collected(owner, of_item), shape="bag")

    def _refuse_collection_helper(self, name: str, *, is_call: bool) -> None:
        if self.program.helper("Collection", name, is_call=is_call):
            raise Unsupported("a helper on collections")

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        if ast.is_this_module(node.source):
            if helper := self.program.helper(None, node.name, is_call=True):
                return self._invoke(helper, None, [self.value(argument, scope) for argument in node.arguments])
            if rule := self.program.called(node):
                arguments = [self.value(argument, scope) for argument in node.arguments]
                return self.world.call(rule, arguments, self.path) or self._result_of(rule, node, scope)
            return self._resolve_temp(node, scope)
        if node.name == ast.UNREADABLE:
            raise Unsupported("a derived feature that cannot be worked out")
        if node.name in ("not", *ast.CONNECTIVES):
            return self._connect(node, scope)
        if node.name.startswith("allInstances") and (cls := self.program.class_named(node.source)):
            return self.world.instances(cls, *map(_text, node.arguments or [None]))
        if sized := self._compare_size(node, scope):
            return sized
        if ast.is_super(node.source, scope):
            raise Unsupported("super")
        receiver = self.value(node.source, scope)
        if node.name == ast.AS_SET:
            return self._as_set(node, receiver)
        if node.name in ("oclIsUndefined", ast.MADE_BY):
            rules = list(map(_text, node.arguments))
            made = receiver.some(lambda item: boolean(isinstance(item, Made) and item.rule.name in rules))
            result = receiver.undefined if node.name == "oclIsUndefined" else made if receiver.shape == "one" else FALSE
            return truth(result, receiver.invalid if self.strict else FALSE)
        if not any(helper.context for helper in self.program.helpers_named(node.name, is_call=True)):
            return self._operate(node, receiver, scope)
        if receiver.shape != "one":
            self._refuse_collection_helper(node.name, is_call=True)
            return self._operate(node, receiver, scope)
        return self._dispatch(node, receiver, scope)

    def _result_of(self, rule: Rule, node: ast.Call, scope: Scope) -> Value:
        reason = Unsupported(f"the result of {rule.name}", node)
        if self.strict:
            raise reason
        return self._opaque(node, scope, reason)

    def _as_set(self, node: ast.Call, receiver: Value) -> Value:
        if receiver.shape != "one" or not (name := _text(next(iter(node.arguments), None))):
            return replace(receiver, shape="set") if receiver.shape == "one" else receiver
        contexts: list[Class | str] = []
        for item in (option.item for option in with_undefined(receiver).options):
            if isinstance(item, Given | Made):
                contexts += [item.cls] if isinstance(item, Made) else item.classes
            else:
                contexts.append("OclUndefined" if item is None else item.sort)
        answers = {self.program.answers_itself(context, name) for context in contexts}
        if len(answers) > 1:
            raise Unsupported(f"->{name}() on a value that is taken as a set only in some cases")
        return receiver if True in answers else replace(receiver, shape="set")

    def _dispatch(self, node: ast.Call, receiver: Value, scope: Scope) -> Value:
        """A helper may take the place of a standard operation for some of the receiver's classes."""
        parts = [(Option((), receiver.invalid, None), INVALID)]
        if self.program.effects(node):
            receiver = collections.occurrences(receiver, self.path)
        for option in with_undefined(receiver).options:
            for test, item, member in self._members(option.item, node.name, is_call=True):
                inner = self.within(option.where(test))
                if isinstance(member, Helper):
                    result = inner._invoke(member, item, [inner.value(argument, scope) for argument in node.arguments])
                else:
                    result = inner._operate(node, single(item), scope)
                parts.append((option.where(test), result))
        return merged(parts)

    def _resolve_temp(self, node: ast.Call, scope: Scope) -> Value:
        if node.name != "resolveTemp":
            raise Unsupported(node.name)
        key, output = node.arguments[0], _text(node.arguments[1]) or ""
        parts = {part.name: part.value for part in key.parts} if isinstance(key, ast.TupleLiteral) else {None: key}
        values = {name: self.value(part, scope) for name, part in parts.items()}

        def resolve(chosen: dict[str | None, Given], rest: list[str | None]) -> Value:
            if not rest:
                return self.world.resolve_temp(chosen, output)
            if (value := values[rest[0]]).shape != "one":
                return UNDEFINED
            given = ((option, option.item) for option in value.options if isinstance(option.item, Given))
            return merged((option, resolve({**chosen, rest[0]: item}, rest[1:])) for option, item in given)

        return resolve({}, list(values)).unless(any_invalid(values.values()))

    def _connect(self, node: ast.Call, scope: Scope) -> Value:
        left = self.value(node.source, scope)
        if node.name == "not":
            return truth(not_(left.true) if left.neither is FALSE else left.false, left.neither)
        by_left = left.true if node.name == "or" else left.false
        if by_left is TRUE and node.name != "xor" and not self.strict and not self.program.effects(node):
            return single(boolean(node.name != "and"))
        right = self.value(node.arguments[0], scope)
        faulty = or_(left.neither, right.neither)
        if node.name == "xor":
            return truth(not_(equals(left.true, right.true)), faulty)
        decided = or_(by_left, right.false if node.name == "and" else right.true)
        invalid = faulty if self.strict else and_(faulty, not_(decided))
        return truth(not_(decided) if node.name == "and" else decided, invalid)

    def _compare_size(self, node: ast.Call, scope: Scope) -> Value | None:
        """`c->size() > 2` needs no number above 3, and so can be exact."""
        if node.name not in _COMPARISONS or any(each.name in (node.name, "size") for each in self.program.helpers):
            return None
        if self.program.effects(node):  # each call must be translated just once
            return None
        match node.source, node.arguments:
            case ast.Call(name="size") as counted, [ast.Constant(value=int(limit))] if limit <= _LARGEST_COMPARED:
                if (items := self.value(counted.source, scope)).shape in ("set", "bag"):
                    exact_below = max(limit + (node.name not in ("<", ">=")), 1)
                    position = self.source.position
                    size = counting.size(items, exact_below, _construct(counted), position, larger_matter=False)
                    return self._operate(node, size, scope)
            case ast.Constant(value=int()) as constant_, [ast.Call(name="size") as counted]:
                mirrored = replace(node, source=counted, name=_COMPARISONS[node.name], arguments=(constant_,))
                return self._compare_size(mirrored, scope)
            case ast.Call(name="size") as left, [ast.Call(name="size") as right]:
                sets = [self.value(each.source, scope) for each in (left, right)]
                if all(each.shape == "set" for each in sets):
                    return self._compare_sets(node, scope, *sets)
        return None

    def _compare_sets(self, node: ast.Call, scope: Scope, left: Value, right: Value) -> Value:
        """Large sizes are unknown numbers, so "as many tables as classes" is proved by pairing them off."""
        sizes = self.value(node.source, scope), self.value(node.arguments[0], scope)

        def at_most(operator: str, smaller: Value, larger: Value) -> Term:
            by_number = self.library.operate(operator, sizes[0], sizes[1:], _construct(node)).true
            return hinted(or_(by_number, counting.embeds(smaller, larger)), by_number)

        below, above = at_most("<=", left, right), at_most(">=", right, left)
        tests = {"<=": below, ">=": above, "<": not_(above), ">": not_(below), "=": and_(below, above)}
        return truth(tests.get(node.name, not_(tests["="])), or_(left.invalid, right.invalid))

    def _operate(self, node: ast.Call, receiver: Value, scope: Scope) -> Value:
        if node.name not in ("oclIsKindOf", "oclIsTypeOf", "oclAsType"):
            arguments = [self.value(argument, scope) for argument in node.arguments]
            if node.name == "at" and receiver.shape != "one" and self._succeeds:
                item = collections.some_item(collections.flat(receiver), _construct(node), self.path)
                return item.unless(any_invalid(arguments))
            result = self.library.operate(node.name, receiver, arguments, _construct(node))
            return (
                result.unless(self.library.overflows(node.name, receiver, arguments))
                if self.world.is_contract
                else result
            )
        wanted = node.arguments[0]
        if not isinstance(wanted, ast.TypeName) or wanted.metamodel is None or receiver.shape != "one":
            raise Unsupported(f"{node.name} other than of an element and a class")
        cls = self.program.class_named(wanted)
        return self.library.test_type(node.name, receiver, cls) if cls else INVALID


def _text(node: ast.Expression | None) -> str | None:
    if node is None:
        return None
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        raise Unsupported("a name that is worked out at run time", node)
    return node.value


def _construct(node: ast.Call | ast.Iteration) -> str:
    return f"{node.name}() at {node.span.location.file}:{node.span.location.line}"
