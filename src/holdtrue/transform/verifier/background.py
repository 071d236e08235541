"""What every question assumes: the axioms of the source metamodel, and the preconditions."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence

from holdtrue.transform.encoding.logic import Symbol, Term, all_of
from holdtrue.transform.encoding.smtlib import Script, expanded_size
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.language.program import Program


class Background:
    """Each form is printed once, and then continued for each question. Threads may share it."""

    def __init__(self, program: Program, theory: SourceTheory, assumptions: Sequence[Term]) -> None:
        self.program, self.theory = program, theory
        self._assumed = all_of(assumptions)
        self._lock = threading.Lock()
        self._bounded: dict[int, Script] = {}
        self.whole = self._printed(None, theory.symbols)
        # Only the axioms of the features that a formula mentions. On a large metamodel, proofs are far quicker so.
        self.lean = self._printed(None, ())

    def bounded(self, objects: int) -> Script:
        with self._lock:
            if objects not in self._bounded:
                self._bounded[objects] = self._printed(objects, self.theory.symbols)
            return self._bounded[objects]

    def expanded_size(self, objects: int) -> int:
        return expanded_size(self._assumed, objects)

    def _printed(self, objects: int | None, symbols: Iterable[Symbol]) -> Script:
        script = Script(objects)
        for symbol in symbols:
            script.declare(symbol)
        script.require(self._assumed)
        return script
