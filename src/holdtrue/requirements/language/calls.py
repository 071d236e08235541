"""An export of FRET may call functions that it does not define. Each such call is read as a signal of the trace."""

from __future__ import annotations

import ast
from collections.abc import Container
from dataclasses import replace

from holdtrue.expr import Expression
from holdtrue.requirements.language.functions import FUNCTIONS
from holdtrue.requirements.language.vocabulary import LOGICAL

_BUILT_IN = frozenset({*FUNCTIONS, *LOGICAL, "prev", "ln"})
_LONGEST_TITLE = 40


class Calls(ast.NodeTransformer):
    """Names a call by its text, or if that is too long for a column's title, as `function@owner`."""

    def __init__(self, defined: Container[str]) -> None:
        self._defined = defined
        self._names: dict[tuple[str, str], str] = {}  # by owner and text
        self.functions: dict[str, str] = {}  # by the name of the signal

    def as_signals(self, expression: Expression, owner: str) -> Expression:
        self._expression, self._owner = expression, owner
        return replace(expression, tree=self.visit(expression.tree))

    def visit_Call(self, call: ast.Call) -> ast.AST:
        if not isinstance(call.func, ast.Name) or call.func.id.lower() in _BUILT_IN or call.func.id in self._defined:
            return self.generic_visit(call)
        function, text = call.func.id, self._expression.written(call).replace("`", "")
        if (self._owner, text) not in self._names:
            name, count = text, 1
            while len(text) > _LONGEST_TITLE and (name == text or name in self.functions):
                name, count = f"{function}@{self._owner}{f'#{count}' if count > 1 else ''}", count + 1
            self._names[self._owner, text], self.functions[name] = name, function
        return ast.copy_location(ast.Name(self._names[self._owner, text]), call)
