"""Contracts as the decorators of icontract and deal.

Neither library's class decorator will do. `icontract.invariant` also runs in the middle of a subclass's `__init__`, and
gives a subclass's invariants to its base; `deal.inv` runs after each assignment. So a class's invariants become one
postcondition of its constructor and its mutators, which inner calls are excused from.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.expressions import ageless, is_field, is_outcome, parsed, substituted, variables
from holdtrue.expr import STRING

_OLD_LENGTH = re.compile(rf"{STRING}|old\((len\([\w.]+\))\)|(len\([^\W\d]\w*\))")
_HOOKS = ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__del__", "__new__", "__init_subclass__")
_RESERVED = {"result", "OLD", "_ARGS", "_KWARGS", "_"}

_IMPORT = """
if __import__("sys").flags.no_site:  # `python -S` finds no installed package, so nothing is checked
    class {library}:
        require = snapshot = ensure = pre = staticmethod(lambda *_, **__: lambda function: function)
else:
    import {library}
"""
# The helpers that the decorators call, by name. `{library}` and its parts are filled in.
_HELPERS = {
    "_contract_shape": '''
def _contract_shape(*values):
    """What a contract sees of some values: scalars, the lengths of containers, and the types of the rest."""
    import collections, enum
    scalars = (int, float, str, enum.Enum)
    sized = (list, tuple, set, frozenset, dict, collections.deque, bytes, bytearray)
    lengths = [next((kind.__len__(value) for kind in sized if isinstance(value, kind)), None) for value in values]
    return [repr(value) if isinstance(value, scalars) else (type(value), n) for value, n in zip(values, lengths)]
''',
    "_contract_invariants": '''
def _contract_invariants(*tests):
    """A postcondition that only the outermost call on an object has to meet."""
    def is_inner_call(instance):
        import sys, traceback
        for frame, _ in (step for top in sys._current_frames().values() for step in traceback.walk_stack(top)):
            code = frame.f_code
            is_checker = frame.f_globals.get("__name__", "").partition(".")[0] == "{library}" or code in own
            if code.co_argcount and not is_checker and frame.f_locals.get(code.co_varnames[0]) is instance:
                return True
        return False
    def check({parameter}):
        for test in tests:
            try:
                if test({instance}):
                    continue
            except (AttributeError, TypeError):
                pass
            if not is_inner_call({instance}):
                code = test.__code__
                raise {error}(f"the invariant at {{code.co_filename}}:{{code.co_firstlineno}} is broken")
        return True
    own = is_inner_call.__code__, check.__code__
    return check
''',
}
_PARTS = {
    "icontract": {"parameter": "_ARGS", "instance": "_ARGS[0]", "error": "icontract.ViolationError"},
    "deal": {"parameter": "*arguments, **_", "instance": "arguments[0]", "error": "deal.InvContractError"},
}


@dataclass(frozen=True, slots=True)
class Signature:
    """What the decorators depend on of a function's definition."""

    receiver: str | None
    parameters: list[str]
    starred: list[str] = field(default_factory=list)
    suspends: bool = False
    obstacle: str | None = None  # why it can take no decorators


@dataclass(slots=True)
class Decorators:
    lines: list[str] = field(default_factory=list)
    left_out: list[tuple[Contract, str]] = field(default_factory=list)  # each with the reason


def prelude(library: str, body: str) -> Iterator[str]:
    """The import, and the helpers that `body` uses."""
    yield from ["from copy import copy as _contract_copy"] if "_contract_copy(" in body else []
    yield from _IMPORT.format(library=library).strip().split("\n")
    for name, source in _HELPERS.items():
        yield from source.format(library=library, **_PARTS[library]).strip().split("\n") if f"{name}(" in body else ()


def invariant_lines(specification: Specification, owner: Point) -> list[str]:
    """The definition of a class's invariants. Those of an ancestor in another module use that module's names."""
    stated = (each for base, each in specification.invariants(owner) if base.module == owner.module)
    tests = [f"    lambda self: {contract.expr}," for contract in stated if not contract.steady]
    return [f"{_invariants_name(owner)} = _contract_invariants(", *tests, ")"] if tests else []


def _invariants_name(owner: Point) -> str:
    return f"_{owner.name.replace('.', '_').strip('_')}_invariants"


def decorators_of(
    specification: Specification, point: Point, owner: Point | None, signature: Signature, library: str
) -> Decorators:
    found, usable = Decorators(), []
    obstacle = signature.obstacle or (
        "Python calls it on objects in any state" if point.function_path[-1] in _HOOKS else None
    )
    if not _RESERVED.isdisjoint(signature.parameters):
        obstacle = f"{library} reserves the name of a parameter"
    for contract in point.shown:
        if reason := obstacle or _obstacle(contract, point, signature, library):
            found.left_out.append((contract, reason))
        else:
            usable.append(contract)
    found.lines += (_deal if library == "deal" else _icontract)(usable, point, signature)
    if owner and signature.receiver and not obstacle and invariant_lines(specification, owner):
        is_mutator = point.key in owner.mutators if owner.mutators is not None else not point.is_private
        if point.function_path[-1] == "__init__" or (is_mutator and not point.is_constructor):
            found.lines.append(f"@{library}.ensure({_invariants_name(owner)})")
    return found


def _obstacle(contract: Contract, point: Point, signature: Signature, library: str) -> str | None:
    if contract.kind not in ("pre", "post"):
        return f"only `contracts check` knows `{contract.kind}`"
    names = variables(contract.expr)
    roots = {ageless(name).partition(".")[0] for name in names}
    has_old = any(name != ageless(name) for name in names)
    is_copied = any(point.sorts.get(name) == "sized" or "." in name for name in names if _is_argument(name, signature))
    if not roots.isdisjoint(signature.starred):
        return f"{library} does not pass on *args and **kwargs by name"
    if "self" in roots and not signature.receiver:
        return "the function has no instance"
    if has_old and (point.is_concurrent or signature.suspends):
        return "other calls may change the object before this one ends"
    return "deal has no old()" if library == "deal" and contract.kind == "post" and (has_old or is_copied) else None


def _is_argument(name: str, signature: Signature) -> bool:
    return name.partition(".")[0] in signature.parameters


def _with_receiver(text: str, signature: Signature, passed: Callable[[str], str] = str) -> str:
    def spelt(name: str) -> str:
        if is_field(name):
            return passed(f"{signature.receiver}{name.removeprefix('self')}")
        return passed(name) if is_outcome(name) or _is_argument(name, signature) else name

    return substituted(text, spelt)


def _icontract(contracts: list[Contract], point: Point, signature: Signature) -> Iterator[str]:
    captures: dict[str, str] = {}

    def captured(term: str, how: str) -> str:
        name = re.sub(r"[\W_]+", "_", term.replace("self.", "")).strip("_") + ("" if "self." in term else "_given")
        while captures.setdefault(name, how) != how:
            name += "_"
        return f"OLD.{name}"

    def length(found: re.Match[str]) -> str:
        """A snapshot is taken even where the contract's guard would not let it be."""
        term = found[1] or found[2]
        if not term or (found[2] and not _is_argument(term[4:-1], signature)):
            return found[0]
        return captured(term, f"{term} if hasattr({term[4:-1]}, '__len__') else None")

    def at_exit(variable: str) -> str:
        """To icontract a parameter means its value at exit, which for a container may be another."""
        name = ageless(variable)
        is_mutable = point.sorts.get(name) == "sized"
        if variable == name and not (_is_argument(name, signature) and (is_mutable or "." in name)):
            return variable
        return captured(name, f"_contract_copy({name})" if is_mutable else name)

    def postcondition(contract: Contract) -> str:
        if not contract.steady:
            return substituted(_OLD_LENGTH.sub(length, contract.expr), at_exit)
        terms = (variables(term)[0] for term in contract.steady)
        shape = f"_contract_shape({', '.join(terms)})"
        same = f"{shape} == {captured('self.state', shape)}"
        guard = substituted(_OLD_LENGTH.sub(length, contract.guard), at_exit) if contract.guard else None
        return f"not ({guard}) or {same}" if guard else same

    def function(body: str) -> str:
        body = _with_receiver(body, signature)
        roots = dict.fromkeys(name.partition(".")[0] for name in variables(body))
        arguments = [root for root in roots if root in (signature.receiver, "result", "OLD", *signature.parameters)]
        return f"lambda {', '.join(arguments)}: {body}".replace("lambda :", "lambda:")

    postconditions = [postcondition(contract) for contract in contracts if contract.kind == "post"]
    yield from (f"@icontract.require({function(contract.expr)})" for contract in contracts if contract.kind == "pre")
    yield from (f'@icontract.snapshot({function(body)}, name="{name}")' for name, body in captures.items())
    yield from (f"@icontract.ensure({function(body)})" for body in postconditions)


def _deal(contracts: list[Contract], _point: Point, signature: Signature) -> Iterator[str]:
    for contract in contracts:
        decorator = "pre" if contract.kind == "pre" else "ensure"
        body = _with_receiver(contract.expr, signature, _in_deal)
        yield f"@deal.{decorator}(lambda _: {body if _is_boolean(parsed(body)) else f'bool({body})'})"


def _in_deal(name: str) -> str:
    """The arguments come in a dict, whose methods hide those of the same name."""
    root, dot, rest = name.partition(".")
    return f"_[{root!r}]{dot}{rest}" if hasattr(dict, root) else f"_.{name}"


def _is_boolean(node: ast.expr) -> bool:
    """To deal, a condition that comes to a string has failed with that message."""
    match node:
        case ast.BoolOp(_, parts):
            return all(map(_is_boolean, parts))
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
    return False


def outline_lines(specification: Specification, library: str) -> Iterator[str]:
    """The decorators on outlines of the classes and functions, for when their source is not at hand."""
    classes: Mapping[str, Point] = {point.key: point for point in specification.classes()}
    points = {**specification.points, **classes}
    for key in (
        key for owner in classes.values() for key in owner.mutators or () if Point.named(key).owner_key == owner.key
    ):
        points.setdefault(key, replace(Point.named(key), sorts=classes[Point.named(key).owner_key].sorts))

    def block(point: Point, owner: Point | None) -> Iterator[str]:
        name = point.function_path[-1]
        if point.key in classes:
            yield f"class {name}:"
            members = [line for p in points.values() if p.owner_key == point.key for line in ("", *block(p, point))]
            yield from (f"    {line}".rstrip() for line in members[1:] or ["..."])
            return
        has_self = "." in point.name and (point.is_constructor or any(map(is_field, point.sorts)))
        parameters = [name for name in point.sorts if name.isidentifier() and name != "result"]
        found = decorators_of(specification, point, owner, Signature("self" if has_self else None, parameters), library)
        yield from (f"# {reason}: {contract.line}" for contract, reason in found.left_out)
        yield from found.lines
        accessor = "" if point.name.endswith(name) else f"  # the {point.name.rpartition('.')[2]}"
        yield f"def {name}({', '.join([*['self'] * has_self, *parameters])}): ...{accessor}"

    body: list[str] = []
    for module in specification.constants:
        body += ("", f"# {module}")
        body += (
            line for each in classes.values() if each.module == module for line in invariant_lines(specification, each)
        )
        for point in points.values():
            if point.module == module and point.owner_key not in classes:
                body += ("", "", *block(point, None))
    yield from (*prelude(library, "\n".join(body)), *body)
