"""A function's source, with the names that the trace uses."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Mapping
from typing import TypeAlias

from holdtrue.contracts.language.expressions import dotted, parsed
from holdtrue.contracts.source.idioms import Idioms
from holdtrue.contracts.traces.trace import Routine

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
_RESIZING = re.compile(r"filter|code|strip|replace|sub$|set$|quote|escape|normali")


def function_of(routine: Routine, tables: Mapping[str, str]) -> Function | None:
    """The instance is `self` whatever it was called, and private names are mangled, and idioms are spelt out."""
    try:
        source = routine.source or ""
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"if True:\n{source}" if source[:1].isspace() else source)
            displays = {name: parsed(text) for name, text in tables.items()}
    except (SyntaxError, ValueError, RecursionError):  # the source of a later Python
        return None
    if not (node := next((part for part in ast.walk(tree) if isinstance(part, Function)), None)):
        return None
    receiver = parameters(node)[0] if routine.is_method and parameters(node) else None
    owner = ["", *routine.point().function_path][-2].lstrip("_")
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part.id == receiver:
            part.id = "self"
        elif isinstance(part, ast.arg) and part.arg == receiver:
            part.arg = "self"
        elif isinstance(part, ast.Attribute) and owner and part.attr.startswith("__") and not part.attr.endswith("__"):
            part.attr = f"_{owner}{part.attr}"
    own = f"{routine.point().owner_key.partition(':')[2]}."
    displays |= {f"self.{name.removeprefix(own)}": table for name, table in displays.items() if name.startswith(own)}
    try:
        Idioms(displays).visit(node)
    except RecursionError:
        return None
    return node


def parameters(function: Function) -> list[str]:
    return [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]


def defaults(function: Function) -> dict[str, ast.expr]:
    given = dict(zip(reversed(parameters(function)), reversed(function.args.defaults), strict=False))
    keywords = zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
    return given | {argument.arg: default for argument, default in keywords if default}


def is_property(function: Function) -> bool:
    return any(dotted(decorator) == "property" for decorator in function.decorator_list)


def is_plain(function: Function) -> bool:
    """Whether a call runs its body there and then, with the arguments as they are given."""
    suspends = any(isinstance(node, ast.Yield | ast.YieldFrom | ast.AsyncFunctionDef) for node in ast.walk(function))
    return not suspends and all(dotted(decorator) == "staticmethod" for decorator in function.decorator_list)


def delegates(function: Function) -> bool:
    """Whether it has a `yield from`, whose values the recorder does not see."""
    return any(isinstance(node, ast.YieldFrom) for node in ast.walk(function))


def may_change_lengths(function: Function) -> bool:
    """Whether it filters or encodes, which keeps the length of most inputs but not of all."""
    return any(
        isinstance(node, ast.Continue)
        or (isinstance(node, ast.comprehension) and node.ifs)
        or (isinstance(node, ast.For) and any(isinstance(part, ast.If) for part in node.body))
        or (isinstance(node, ast.Call) and _RESIZING.search(dotted(node.func) or getattr(node.func, "attr", "")))
        for node in ast.walk(function)
    )


def assigned_names(function: Function) -> set[str]:
    stores = (node for node in ast.walk(function) if isinstance(getattr(node, "ctx", None), ast.Store))
    return set(filter(None, map(dotted, stores)))


def mentioned_names(function: Function) -> set[str]:
    return {name for node in ast.walk(function) if (name := dotted(node))}
