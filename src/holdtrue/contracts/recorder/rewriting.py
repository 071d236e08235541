"""Compiles a module's functions again, with calls to a probe in their bodies:

    with probe.enter(self, (a, b)):
        ...  # with `return probe.returning(value)` and `yield probe.yielding(value)`

After an exception, `with` puts the frame back on the line that raised, which debuggers need. `finally` does not.
The new code replaces a function's `__code__`. Unlike a wrapper, that adds no frame and no local, and reaches
references that were bound earlier. Unlike `sys.monitoring`, it works on Python 3.11.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_PROBE, _ORIGINAL = "<holdtrue probe>", "<holdtrue original>"  # constants that objects replace after compiling
_WITHOUT_INSTANCE = {"staticmethod", "classmethod", "__new__", "__init_subclass__", "__class_getitem__"}
_NEVER_RUN = ("overload", "jit", "cfunc", "guvectorize", "stencil")  # stubs, and what Numba compiles from bytecode
_VARARGS, _VARKEYWORDS = 0x04, 0x08
_DISPLAYS, _MOST_PARTS = (ast.Dict, ast.List, ast.Set, ast.Tuple), 64
_DEFERS = ast.Yield | ast.YieldFrom | ast.Lambda | ast.GeneratorExp | ast.ClassDef | _Function
_NO_LINE = -1  # tracers, and so coverage.py, get no event for such code


class Rewritten(NamedTuple):
    name: str
    is_method: bool
    parameters: list[str]
    source: str
    code: CodeType
    delegates: bool = False  # it has a `yield from`
    drops_arguments: bool = False  # it assigns to a parameter or deletes one, which may free the argument
    is_always_inner: bool = False  # only the methods of its own object can call it

    def bound_to(self, probe: object) -> CodeType:
        return _with_constant(self.code, _PROBE, probe)


def rewrite_module(
    source: str, file: str, has_outcomes: Callable[[str], bool]
) -> tuple[dict[CodeType, Rewritten], dict[str, str]]:
    """The functions, and the source of the tables that they may look things up in.

    A function's key is what the source compiles to, so one that came from other code finds no entry.
    `has_outcomes` says by a function's bare name whether the probe needs the values that it returns and yields.
    """
    with warnings.catch_warnings(action="ignore"):  # the import has given them
        tree = ast.parse(source)
        plain = list(_codes(compile(tree, file, "exec", dont_inherit=True)))
        described, lines = {}, source.split("\n")
        functions = list(_functions(tree, False))
        inner = _always_inner(tree, [node for node, in_class in functions if in_class])
        for node, in_class in functions:
            line = min(part.lineno for part in (node, *node.decorator_list))
            described[node.name, line] = (
                _accessor(node),
                "\n".join(lines[line - 1 : node.end_lineno]),
                (*_habits(node), node.name in inner),
                *_insert_probe(node, in_class, has_outcomes(node.name)),
            )
        probed = _codes(compile(tree, file, "exec", dont_inherit=True))
    by_place = {(code.co_qualname, code.co_firstlineno): code for code in probed}
    rewritten = {}
    for code in plain:
        if (description := described.get((code.co_name, code.co_firstlineno))) and "<" not in code.co_qualname:
            accessor, text, habits, is_method, parameters = description
            new_code = by_place[code.co_qualname, code.co_firstlineno]
            rewritten[code] = Rewritten(code.co_qualname + accessor, is_method, parameters, text, new_code, *habits)
    return rewritten, dict(_tables(tree.body, ""))


def _tables(statements: list[ast.stmt], prefix: str) -> Iterator[tuple[str, str]]:
    for statement in statements:
        match statement:
            case ast.ClassDef(name) if not prefix:
                yield from _tables(statement.body, f"{name}.")
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                match value:
                    case ast.Call(ast.Name("frozenset" | "MappingProxyType"), [display]):
                        value = display
                if (
                    name.isupper()
                    and isinstance(value, _DISPLAYS)
                    and len(list(ast.iter_child_nodes(value))) <= _MOST_PARTS
                ):
                    yield prefix + name, ast.unparse(value)


def rewrite_generated(function: FunctionType, name: str) -> Rewritten:
    """A method without source, such as a dataclass's `__init__`, becomes a call of its own copy."""
    code = function.__code__
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    star = [f"*{next(names)}"] if code.co_flags & _VARARGS else []
    stars = [f"**{next(names)}"] if code.co_flags & _VARKEYWORDS else []
    declared = [*positional, *(star or ["*"] * bool(keywords)), *keywords, *stars]
    passed = [*positional, *star, *(f"{keyword}={keyword}" for keyword in keywords), *stars]
    free = ", ".join(code.co_freevars)  # a function only accepts code with as many free variables as it had
    tree = ast.parse(
        f"def outer({free}):\n"
        f"  def {code.co_name}({', '.join(declared)}):\n"
        f"    if False: [{free}]\n"
        f"    return {_ORIGINAL!r}.__call__({', '.join(passed)})"
    )
    node = [part for part in ast.walk(tree) if isinstance(part, ast.FunctionDef)][-1]
    is_method, parameters = _insert_probe(node, True, False)
    *_, new_code = _codes(compile(tree, code.co_filename, "exec", dont_inherit=True))
    copy = FunctionType(code, function.__globals__, closure=function.__closure__)
    new_code = _with_constant(new_code, _ORIGINAL, copy).replace(co_qualname=code.co_qualname)
    fields = "; ".join(f"self.{parameter} = {parameter}" for parameter in parameters) or "pass"
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    defaults |= function.__kwdefaults__ or {}
    spelt = {part: f"{part}={value if type(value) is int else '...'}" for part, value in defaults.items()}
    signature = ", ".join(spelt.get(part, part) for part in declared)
    return Rewritten(name, is_method, parameters, f"def __init__({signature}): {fields}", new_code)


def _with_constant(code: CodeType, placeholder: str, value: object) -> CodeType:
    constants = (value if type(old) is str and old == placeholder else old for old in code.co_consts)
    return code.replace(co_consts=tuple(constants))


def _codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def _functions(scope: ast.AST, in_class: bool) -> Iterator[tuple[_Function, bool]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Function):
            marks = (ast.unparse(decorator).partition("(")[0] for decorator in node.decorator_list)
            if (
                not any(mark.endswith(_NEVER_RUN) for mark in marks) and node.name != "_"
            ):  # the cases of a singledispatch function have no names of their own
                yield node, in_class
        elif not isinstance(node, ast.expr):
            yield from _functions(node, in_class or isinstance(node, ast.ClassDef))


def _accessor(node: _Function) -> str:
    """A property's getter, setter and deleter share one name."""
    roles = (part.attr for part in node.decorator_list if isinstance(part, ast.Attribute))
    return next((f".{role}" for role in roles if role in ("setter", "deleter")), "")


def _insert_probe(node: _Function, in_class: bool, has_outcomes: bool) -> tuple[bool, list[str]]:
    """Returns whether the function has an instance to watch, and its other parameters."""
    positional = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
    others = [argument.arg for argument in (node.args.vararg, *node.args.kwonlyargs, node.args.kwarg) if argument]
    marks = {node.name, *map(ast.unparse, node.decorator_list)}
    receiver = positional.pop(0) if in_class and positional and "staticmethod" not in marks else None
    if marks & _WITHOUT_INSTANCE or (receiver and _is_rebound(receiver, node)):
        receiver = None
    parameters = positional + others

    start = int(ast.get_docstring(node, clean=False) is not None)
    block = ast.Module(node.body[start:], [])
    if has_outcomes:
        _Outcomes().generic_visit(block)
    body = block.body or _parsed("pass", _NO_LINE)
    arguments = "".join(f"{parameter}, " for parameter in parameters)
    (entry,) = _parsed(f"{_PROBE!r}.enter({receiver}, ({arguments}))", body[0].lineno)
    (guard,) = _parsed("with entry: pass", _NO_LINE)
    assert isinstance(guard, ast.With)
    assert isinstance(entry, ast.Expr)
    guard.items[0].context_expr = ast.copy_location(entry.value, guard)  # Python 3.13 goes back to its line at the end
    # Python 3.11 would give the end of the block the body's last line, even where that line was skipped.
    ending = f"{_PROBE!r}.returning(None); return" if has_outcomes and _may_withdraw_a_result(block) else "return"
    guard.body = body + _parsed(ending, _NO_LINE)
    node.body[start:] = [guard]
    return receiver is not None, parameters


def _may_withdraw_a_result(block: ast.Module) -> bool:
    """After a `return`, a `finally` or the end of a `with` may raise or jump, so that the function goes on."""
    guards = (p for p in ast.walk(block) if isinstance(p, ast.With | ast.AsyncWith) or getattr(p, "finalbody", None))
    return any(isinstance(part, ast.Return) for guard in guards for part in ast.walk(guard))


def _habits(node: _Function) -> tuple[bool, bool]:
    """Whether the function delegates, and whether it drops arguments."""
    parts = list(ast.walk(node))
    names = {part.arg for part in parts if type(part) is ast.arg}
    drops = any(type(part) is ast.Name and part.id in names and type(part.ctx) is not ast.Load for part in parts)
    return any(type(part) is ast.YieldFrom for part in parts), drops


def _always_inner(tree: ast.Module, methods: list[_Function]) -> set[str]:
    """Find the methods with a private name that occurs only as `self.__name(...)`, in the bodies of plain methods."""
    private = {node.name for node in methods if node.name.startswith("__") and not node.name.endswith("__")}
    if not private:
        return private
    calls: set[ast.expr] = set()
    for node in methods:
        parts = list(ast.walk(node))
        receiver = next((each.arg for each in (*node.args.posonlyargs, *node.args.args)), "")
        is_plain = type(node) is ast.FunctionDef and not (node.decorator_list or node.name in _WITHOUT_INSTANCE)
        if not is_plain or _is_rebound(receiver, node) or any(isinstance(part, _DEFERS) for part in parts[1:]):
            private.discard(node.name)
            continue
        for part in parts:
            match part:
                case ast.Call(ast.Attribute(ast.Name(name)) as callee) if name == receiver:
                    calls.add(callee)
    uses = (part for part in ast.walk(tree) if isinstance(part, ast.Attribute | ast.Name) and part not in calls)
    return private.difference(part.attr if isinstance(part, ast.Attribute) else part.id for part in uses)


def _is_rebound(name: str, node: _Function) -> bool:
    return any(type(part) is ast.Name and part.id == name and type(part.ctx) is not ast.Load for part in ast.walk(node))


def _parsed(source: str, line: int) -> list[ast.stmt]:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
    return tree.body


class _Outcomes(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _Function | ast.ClassDef | ast.Lambda):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Return) and not node.value:  # in `finally`, it replaces a result
            return [*_parsed(f"{_PROBE!r}.returning(None)", node.lineno), node]
        if isinstance(node, ast.Return | ast.Yield):
            value = node.value or ast.copy_location(ast.Constant(None), node)
            method = "returning" if isinstance(node, ast.Return) else "yielding"
            callee = ast.Attribute(ast.Constant(_PROBE), method, ast.Load())
            node.value = ast.Call(callee, [value], [])
            for new in (node.value, callee, callee.value):
                ast.copy_location(new, value)
        return node
