"""What every question assumes: the axioms of the source metamodel, and the preconditions."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from holdtrue.transform._encoding.logic import Term, all_of
from holdtrue.transform._encoding.smtlib import Script, expanded_size
from holdtrue.transform._encoding.source import SourceTheory
from holdtrue.transform._language.program import Program


class Background:
    """It is printed once for each number of objects, where None is any number. Threads may share it."""

    def __init__(self, program: Program, theory: SourceTheory, assumptions: Sequence[Term]) -> None:
        self.program, self.theory = program, theory
        self._assumed = all_of(assumptions)
        self._lock = threading.Lock()
        self._printed: dict[int | None, tuple[Script, str]] = {}

    def text(self, objects: int | None) -> str:
        return self._print(objects)[1]

    def followed_by(self, formula: Term, objects: int | None) -> Script:
        """Its text is only what comes after the background's."""
        script = self._print(objects)[0].continued()
        script.require(formula)
        return script

    def expanded_size(self, objects: int) -> int:
        return expanded_size(self._assumed, objects)

    def _print(self, objects: int | None) -> tuple[Script, str]:
        with self._lock:
            if objects not in self._printed:
                script = Script(objects)
                for symbol in self.theory.symbols:
                    script.declare(symbol)
                script.require(self._assumed)
                self._printed[objects] = script, script.text
            return self._printed[objects]
