"""Expressions evaluated by Python itself, one sample at a time.

`contracts check` uses this, and it is the reference for the inference's operations on whole columns.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from holdtrue.contracts.language.expressions import FUNCTIONS, substituted, variables
from holdtrue.contracts.language.values import MISSING, Member, Opaque, Unrecorded

EVALUATION_ERRORS = (ArithmeticError, LookupError, NameError, TypeError, ValueError)


@lru_cache(maxsize=1 << 12)
def _compiled(text: str) -> Callable[[Callable[[str], Any]], Any]:
    body = substituted(text, lambda name: f"__read({name!r})")
    with warnings.catch_warnings(action="ignore"):  # such as for `None[0]`, which raises in due course
        function: Callable[..., Any] = eval(f"lambda __read: ({body})", {"__builtins__": FUNCTIONS})
    return function


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """Raises `Unrecorded` if the answer is not known, and one of `EVALUATION_ERRORS` if Python would."""

    def read(name: str) -> Any:
        if (value := values.get(name, MISSING)) is MISSING:
            raise Unrecorded(f"{name} has no recorded value")
        return value

    try:
        return _compiled(text)(read)
    except TypeError:
        for name in variables(text):
            if isinstance(values.get(name), Opaque | Member):  # the real object might have had the operation
                raise Unrecorded(f"the contents of {name} are not recorded") from None
        raise
