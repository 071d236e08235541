"""What a function may do besides returning, by the names in its source: change fields, and raise exceptions."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from holdtrue.contracts.language.expressions import dotted, is_field
from holdtrue.contracts.language.values import Opaque, Sort
from holdtrue.contracts.source.containers import only_reads
from holdtrue.contracts.source.functions import Function, defaults, function_of
from holdtrue.contracts.source.references import References
from holdtrue.contracts.traces.trace import Routine, Trace, exception_name

_ITEM_METHODS = {ast.Load: "__getitem__", ast.Store: "__setitem__", ast.Del: "__delitem__"}
_BUILT_IN_METHODS = {name for kind in (str, bytes, list, dict, set) for name in dir(kind)}
_SETTERS = ("setattr", "delattr", "vars", "object.__setattr__")
_CHANGES_ITS_ARGUMENT = ("heap", "insort", "next", "shuffle", "setattr")
_INHERITED_MUTATORS = {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "update"}
_CONVERSIONS = {
    **dict.fromkeys(("int", "float"), ("TypeError", "ValueError")),
    "encode": ("UnicodeEncodeError",),
    "decode": ("UnicodeDecodeError",),
}
_MOST_STEPS = 2000


@dataclass(frozen=True, slots=True)
class _Use:
    """A call or a `raise`, with the exceptions that the function catches around it."""

    name: str
    caught: frozenset[str]
    receiver: str | None = None  # of another object's method, if that object has a name


@dataclass(slots=True)
class Effects:
    """The effects of a function's own statements."""

    assigned: set[str] = field(default_factory=set)  # fields
    touched: set[str] = field(default_factory=set)  # fields whose objects it may change in place
    iterated: set[str] = field(default_factory=set)  # fields that a loop uses up, if they are iterators
    assigned_to_others: set[str] = field(default_factory=set)  # `self.x` for `other.x = 1`
    gives_self_away: bool = False
    lent: set[str] = field(default_factory=set)  # `self` and the fields that other code gets, and so could change
    inherited: set[str] = field(default_factory=set)  # `self.method` for `super().method()` and `Base.method(self)`
    calls: list[_Use] = field(default_factory=list)  # `self.method`, `.method` of another object, or `function`
    raised: list[_Use] = field(default_factory=list)
    converts: list[_Use] = field(default_factory=list)  # what a conversion of bad input would raise
    called_on_self: set[str] = field(default_factory=set)  # methods, or fields that hold callbacks
    runs_callbacks: bool = False

    def changed(self, sorts: Mapping[str, Sort]) -> set[str]:
        in_place = {name for name in self.touched if sorts.get(name, "object") in ("sized", "object")}
        return self.assigned | in_place | {name for name in self.iterated if sorts.get(name) == "object"}


class Program:
    """The effects of all watched functions, and of those that they call."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.functions: dict[str, Function] = {}
        self.own: dict[str, Effects] = {}
        self._named: dict[str, list[Routine]] = defaultdict(list)  # by the name that a call or an attribute uses
        for key, routine in trace.routines.items():
            if function := function_of(routine, trace.tables.get(routine.module, {})):
                self.functions[key], self.own[key] = function, _Reader(function).effects
                self._named[_name_in_use(routine)].append(routine)
        self.assigned_from_outside = {name for each in self.own.values() for name in each.assigned_to_others}
        self._stored = self.assigned_from_outside.union(*(each.assigned for each in self.own.values()))
        self._lineages = {exception_name(key): lineage for key, lineage in trace.lineages.items()}  # by short name
        self._classes: dict[tuple[str, str], set[str]] = {}  # of a class's field, or of a function's parameter
        self._relatives: dict[str, set[str]] = defaultdict(set)
        for lineage in trace.lineages.values():
            for ancestor in lineage:
                self._relatives[ancestor].update(lineage)

    def relatives(self, owner: str) -> set[str]:
        """The classes whose methods may run on an object of this one."""
        return self._relatives.get(owner) or {owner}

    def changes(self, routine: Routine, sorts: Mapping[str, Sort], kind: str | None = None) -> set[str] | None:
        """The fields that a method may change, or None if it hands its object to code that we do not know.

        `kind` is the class of the object, if that is known more closely than the method's own.
        """
        reached, is_all = self._reached(routine, kind)
        return {name for effects in reached for name in effects.changed(sorts)} if is_all else None

    def exposed(
        self, routine: Routine, names: Iterable[str], sorts: Mapping[str, Sort], kind: str | None = None
    ) -> list[str]:
        """Of some fields or their attributes, those that a method may change, or lets other code change."""
        reached, is_all = self._reached(routine, kind)
        family = self.relatives(kind or routine.point().owner_key)
        lent = {name for effects in reached for name in effects.lent}
        methods = {name for each in reached for name in each.inherited | (each.called_on_self - self._stored)}
        foreign = (name.removeprefix("self.") for name in methods if not self._callees(name, family))
        if not is_all or "self" in lent or any(name != "__class__" for name in foreign):
            return list(names)
        changed = Effects(touched=lent).changed(sorts).union(*(effects.changed(sorts) for effects in reached))
        return [name for name in names if ".".join(name.split(".")[:2]) in changed]

    def assignments(self, routine: Routine) -> set[str]:
        """The fields that a method is known to assign to, properties aside."""
        names = (name for effects in self._reached(routine, None)[0] for name in effects.assigned)
        return {name for name in names if not self._named.get(f"{name.removeprefix('self.')}=")}

    def _reached(self, routine: Routine, kind: str | None) -> tuple[list[Effects], bool]:
        """The effects of a method and of those that it calls on its object, and whether they are all known."""
        found: list[Effects] = []
        is_all = True
        family, todo = self.relatives(kind or routine.point().owner_key), [routine.point().key]
        for key in todo:
            effects = self.own.get(key) or Effects(gives_self_away=True)
            is_all &= not effects.gives_self_away
            found.append(effects)
            for use in effects.calls:
                callees = self._callees(use.name, family) if is_field(use.name) else []
                if not callees and use.name.removeprefix("self.") in _INHERITED_MUTATORS:
                    is_all = False
                todo += (callee for callee in dict.fromkeys(callees) if callee not in todo)
        return found, is_all

    def exceptions(self, routine: Routine, *, with_its_own: bool = True, converts: bool = True) -> set[str] | None:
        """Those that `raise` statements may send out of a function, or None if it runs its caller's code."""
        found: set[str] = set()
        todo = [(routine.point().key, frozenset[str]())]
        seen, home = set(todo), self.relatives(routine.point().owner_key)
        for key, caught in todo:
            if (effects := self.own.get(key)) is None:
                continue
            family = self.relatives(self._trace.routines[key].point().owner_key)
            calls_a_field = not all(self._callees(name, family) for name in effects.called_on_self)
            if (effects.runs_callbacks or calls_a_field) and self._trace.routines[key].point().owner_key in home:
                return None
            raised = [
                *(effects.converts if converts else ()),
                *(effects.raised if with_its_own or key != todo[0][0] else ()),
            ]
            found.update(use.name for use in raised if not self._is_caught(use.name, caught | use.caught))
            for use in effects.calls:
                callees = self._callees(use.name, family) or self._namesakes(use, key)
                steps = {(callee, caught | use.caught) for callee in callees} - seen
                todo += steps if len(seen) < _MOST_STEPS else ()
                seen |= steps
        return found

    def _callees(self, name: str, family: set[str]) -> list[str]:
        receiver, dot, last = name.rpartition(".")
        if name == "cls" or (last.lstrip("_")[:1].isupper() and receiver != "self"):
            owners = family if name == "cls" else set(self._lineages.get(last, ()))
            constructors = [*self._named["__init__"], *self._named["__post_init__"], *self._named["__new__"]]
            return [each.point().key for each in constructors if each.point().owner_key in owners]
        if receiver == "self":
            return [each.point().key for each in self._named.get(last, ()) if each.point().owner_key in family]
        if dot and last in _BUILT_IN_METHODS:
            return []
        return [each.point().key for each in self._named.get(last, ()) if dot or "." not in each.name]

    def _namesakes(self, use: _Use, caller: str) -> list[str]:
        """A call such as `x.encode()` is taken for a built-in's, unless the run shows `x` to be of a watched class."""
        if not (use.receiver and (methods := self._named.get(use.name[1:]))):
            return []
        scope = self._trace.routines[caller].point().owner_key if is_field(use.receiver) else caller
        if (scope, use.receiver) not in self._classes:
            own = (calls for each, calls in self._trace.called() if scope in (each.point().key, each.point().owner_key))
            columns = (calls.samples.columns.get(use.receiver) for calls in own)
            kinds = {v.kind for column in columns if column is not None for v in column.tolist() if type(v) is Opaque}
            self._classes[scope, use.receiver] = {relative for kind in kinds for relative in self.relatives(kind)}
        return [each.point().key for each in methods if each.point().owner_key in self._classes[scope, use.receiver]]

    def _is_caught(self, name: str, caught: frozenset[str]) -> bool:
        known = map(exception_name, self._lineages.get(name, ()))
        built_in = (kind.__name__ for kind in getattr(getattr(builtins, name, None), "__mro__", ()))
        return bool(caught) and not caught.isdisjoint({name, "Exception", *built_in, *known})


def _name_in_use(routine: Routine) -> str:
    point = routine.point()
    name = point.function_path[-1]
    is_private = name.startswith("__") and not name.endswith("__") and point.class_name
    name = f"_{point.class_name.lstrip('_')}{name}" if is_private else name
    return f"{name}=" if routine.name.endswith((".setter", ".deleter")) else name


class _Reader:
    def __init__(self, function: Function) -> None:
        self.effects = Effects()
        arguments = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
        self._parameters = {argument.arg for argument in arguments} - {"self", "cls"}
        # As in `def get(self, key, base_get=Base.get)`.
        self._bound = {name: dotted(value) for name, value in defaults(function).items() if dotted(value)}
        self._references = References(function)
        self.effects.touched |= self._references.written
        for statement in function.body:
            self._read(statement, frozenset())
            self.effects.lent.update(self._lent(statement))

    def _lent(self, node: ast.AST) -> Iterator[str]:
        """`self` wherever another name may get it, and the fields that are passed to code which may write to them."""
        harmless: list[ast.expr | None] = []
        match node:
            case ast.Raise(ast.Call(_, arguments)):
                yield from (name for each in arguments if dotted(each) != "self" for name in self._lent(each))
                return
            case ast.Name("self"):
                yield "self"
            case ast.Attribute(value) | ast.Subscript(value) | ast.Return(value) | ast.FormattedValue(value):
                harmless = [value]
            case ast.For(_, value) | ast.comprehension(_, value) | ast.If(value) | ast.UnaryOp(_, value):
                harmless = [value]
            case ast.Compare(left, _, others):
                harmless = [left, *others]
            case ast.Call(ast.Name(name), arguments) if name != "getattr" and only_reads(name, is_method=False):
                harmless = [*arguments]
            case ast.Call(callee, arguments, keywords):
                owner, _, method = (dotted(callee) or "").rpartition(".")
                if owner.lstrip("_")[:1].isupper() and arguments and dotted(arguments[0]) == "self":
                    self.effects.inherited.add(f"self.{method}")
                    harmless = [arguments[0]]
                if owner in ("", "self") or method not in _BUILT_IN_METHODS:
                    passed = (*arguments, *(keyword.value for keyword in keywords))
                    yield from (name for each in passed for name in self._references.of(each).fields)
        for child in ast.iter_child_nodes(node):
            if not (isinstance(child, ast.Name) and child in harmless):
                yield from self._lent(child)

    def _read(self, node: ast.AST, caught: frozenset[str]) -> None:
        effects = self.effects
        match node:
            case ast.Try(body, handlers) | ast.TryStar(body, handlers):
                inside = caught.union(*(_names(handler.type) for handler in handlers if not _raises_again(handler)))
                for child in ast.iter_child_nodes(node):
                    self._read(child, inside if child in body else caught)
                return
            case ast.Raise(ast.Call(kind) | (ast.Name() | ast.Attribute() as kind)):
                name = (dotted(kind) or "").rpartition(".")[2]
                effects.raised += [_Use(name, caught)] if name.lstrip("_")[:1].isupper() else []
            case ast.Attribute(ast.Name("self"), name, context):
                effects.gives_self_away |= name == "__dict__"
                effects.assigned.update(() if isinstance(context, ast.Load) else [f"self.{name}"])
                effects.calls.append(_Use(f"self.{name}{'' if isinstance(context, ast.Load) else '='}", caught))
            case ast.Subscript(ast.Name("self"), _, context):
                effects.calls.append(_Use(f"self.{_ITEM_METHODS[type(context)]}", caught))
            case ast.Attribute(_, name, ast.Store() | ast.Del()):
                effects.assigned_to_others.add(f"self.{name}")
            case ast.Compare(_, [ast.In() | ast.NotIn()], [ast.Name("self")]):
                effects.calls.append(_Use("self.__contains__", caught))
            case ast.For(_, ast.Name("self")) | ast.comprehension(_, ast.Name("self")):
                effects.calls.append(_Use("self.__iter__", caught))
            case ast.For(_, ast.Attribute(ast.Name("self"), name)):
                effects.iterated.add(f"self.{name}")
            case ast.Call():
                self._call(node, caught)
        for child in ast.iter_child_nodes(node):
            self._read(child, caught)

    def _call(self, node: ast.Call, caught: frozenset[str]) -> None:
        effects, name = self.effects, dotted(node.func) or ""
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        is_given_self = any(dotted(argument) == "self" for argument in arguments)
        callee = self._bound.get(name) or name
        effects.converts += (_Use(error, caught) for error in _CONVERSIONS.get(name.rpartition(".")[2], ()))
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super")), method):
                effects.calls.append(_Use(f"self.{method}", caught))
                effects.inherited.add(f"self.{method}")
                effects.gives_self_away |= method == "__setattr__"
            case ast.Attribute(ast.Name("self")):
                effects.called_on_self.add(name)
            case ast.Name("len" | "iter" | "str" | "repr" | "hash" | "bool") if is_given_self:
                effects.calls.append(_Use(f"self.__{name}__", caught))
            case _ if is_given_self and callee.lstrip("_")[:1].isupper() and "." in callee:  # Base.method(self)
                effects.calls.append(_Use(f"self.{callee.rpartition('.')[2]}", caught))
            case ast.Attribute(owner, method):
                effects.calls.append(_Use(f".{method}", caught, dotted(owner)))
            case ast.Name("cls") | ast.Call(ast.Name("type")):
                effects.calls.append(_Use("cls", caught))
            case ast.Name():
                effects.calls.append(_Use(name, caught))
                effects.runs_callbacks |= name in self._parameters or bool(self._references.of(node.func).parts_of)
                effects.gives_self_away |= is_given_self and not only_reads(name, is_method=False) and name[0].islower()
        effects.gives_self_away |= is_given_self and name in _SETTERS
        if name.rpartition(".")[2].startswith(_CHANGES_ITS_ARGUMENT):
            effects.touched.update(self._references.of(arguments[0]).parts_of if arguments else ())


def _names(node: ast.expr | None) -> set[str]:
    kinds = node.elts if isinstance(node, ast.Tuple) else [node or ast.Name("Exception")]
    return {(dotted(kind) or "").rpartition(".")[2] for kind in kinds}


def _raises_again(handler: ast.ExceptHandler) -> bool:
    raised = (node.exc for node in ast.walk(handler) if isinstance(node, ast.Raise))
    return any(error is None or dotted(error) == handler.name is not None for error in raised)
