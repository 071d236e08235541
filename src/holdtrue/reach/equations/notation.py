"""Guards as text. Python is the notation; the exports change how its words are spelt."""

from __future__ import annotations

import keyword
from typing import assert_never

from holdtrue.expr import And, Not, Or
from holdtrue.reach.model.guards import Chance, Comparison, Guard, Name, Value


class Notation:
    AND, OR, NOT = " and ", " or ", "not "

    def name(self, text: str) -> str:
        is_plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))
        return text if is_plain else f"values[{text!r}]"

    def constant(self, value: Value) -> str:
        return repr(value).removesuffix(".0")

    def comparison(self, comparison: Comparison) -> str:
        return f"{self.operand(comparison.left)} {comparison.operator} {self.operand(comparison.right)}"

    def operand(self, operand: Name | Value) -> str:
        return self.name(operand.text) if isinstance(operand, Name) else self.constant(operand)

    def show(self, guard: Guard) -> str:
        match guard:
            case Name(text):
                return self.name(text)
            case Comparison():
                return self.comparison(guard)
            case Chance(probability):
                return self.constant(probability)
            case Not(operand):
                return self.NOT + (self.show(operand) if isinstance(operand, Name) else f"({self.show(operand)})")
            case And(operands):
                return self.AND.join(map(self._grouped, operands)) or self.constant(True)
            case Or(operands):
                return self.OR.join(map(self._grouped, operands)) or self.constant(False)
        assert_never(guard)

    def _grouped(self, guard: Guard) -> str:
        return f"({self.show(guard)})" if isinstance(guard, And | Or) and guard.operands else self.show(guard)
