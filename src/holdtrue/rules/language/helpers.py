"""Which functions are the user's own, and so may be inlined."""

from __future__ import annotations

import inspect
import os
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any

from holdtrue.core import Span, counted
from holdtrue.expr import source_of
from holdtrue.rules.language.captured import Captured, outer_names
from holdtrue.rules.language.declarations import DeclaredWindow, Rule, Source
from holdtrue.rules.language.functions import previous
from holdtrue.rules.language.operations import Mistake
from holdtrue.rules.language.terms import Const, Term

_NOT_PLAIN = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE


def inlinable(function: Any, caller_file: str, *, anywhere: bool) -> Captured | None:
    """A library's function is left alone, unless it was written for rules (`anywhere`)."""
    if isinstance(function, Rule):
        return function.body if function.body.source else None
    if not isinstance(function, FunctionType) or function.__code__.co_flags & _NOT_PLAIN:
        return None
    file = function.__code__.co_filename
    if not anywhere and _is_installed(file) and file != os.path.abspath(caller_file):
        return None
    source = source_of(function)
    return Captured(function, source, {}) if source else None


@cache
def _is_installed(file: str) -> bool:
    return (
        "site-packages" in file or "dist-packages" in file or file.startswith(("<frozen", sysconfig.get_path("stdlib")))
    )


def mentions_window(value: Any, seen: set[int] | None = None) -> bool:
    """Whether a function can reach a source or window through the names that it uses."""
    seen = set() if seen is None else seen
    if isinstance(value, Source | DeclaredWindow | Rule) or value is previous:
        return True
    if id(value) in seen:
        return False
    seen.add(id(value))
    reached: Sequence[Any] = ()
    if isinstance(value, FunctionType):
        names = outer_names(value).values()
        reached = [
            *(name for name in names if name is previous or not _is_library_function(name)),
            *(value.__defaults__ or ()),
        ]
    elif isinstance(value, partial):
        reached = [value.func, *value.args, *value.keywords.values()]
    elif isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        reached = [item for item in items if isinstance(item, Source | DeclaredWindow)]
    elif callable(value) and not isinstance(value, type) and hasattr(value, "__wrapped__"):
        reached = [value.__wrapped__]
    return any(mentions_window(item, seen) for item in reached)


def _is_library_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and _is_installed(value.__code__.co_filename)


def check_arity(name: str, function: Any, count: int, span: Span) -> None:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError as error:
        raise Mistake(f"cannot call {name} with {counted(count, 'argument')}: {error}", span) from None
    except ValueError:  # a built-in function may have no signature
        pass


def bound_arguments(
    function: Callable[..., Any], args: Sequence[Term], keywords: Sequence[str], span: Span
) -> dict[str, Term]:
    signature = inspect.signature(function, follow_wrapped=False)
    split = len(args) - len(keywords)
    try:
        given = signature.bind(*args[:split], **dict(zip(keywords, args[split:], strict=True))).arguments
    except TypeError as error:
        raise Mistake(f"cannot call {function.__name__}: {error}", span) from None
    return {name: given.get(name) or Const(parameter.default) for name, parameter in signature.parameters.items()}
