"""What every question assumes: the axioms of the source metamodels, and the preconditions."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping

from holdtrue.transform.encoding.logic import Symbol, Term, all_of, and_, not_
from holdtrue.transform.encoding.smtlib import Script, expanded_size
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.language.declarations import Contract
from holdtrue.transform.language.program import Program


class Background:
    """Each form is printed once, and then continued for each question. Threads may share it."""

    def __init__(self, program: Program, theory: SourceTheory, assumptions: Mapping[Contract, Term]) -> None:
        self.program, self.theory = program, theory
        self._assumed = all_of(assumptions.values())
        self._lock = threading.Lock()
        self._bounded: dict[int, Script] = {}
        self._sizes: dict[int, int] = {}
        self.whole = _printed(None, theory.symbols, self._assumed)
        # Only the axioms of the features that a formula mentions. On a large metamodel, proofs are far quicker so.
        self.lean = _printed(None, (), all_of(term for each, term in assumptions.items() if not each.of_metamodel))
        unchecked = frozenset(each for cls, _ in program.unread for each in cls.concrete)
        self.has_checkable_class = not unchecked.issuperset(theory.classes)  # else only the empty model is a witness
        unseen = not_(theory.instances(unchecked, None).some())
        self._searched = and_(self._assumed, theory.is_self_contained(), unseen)

    def bounded(self, objects: int) -> Script:
        with self._lock:
            if objects not in self._bounded:
                self._bounded[objects] = _printed(objects, self.theory.symbols, self._searched)
            return self._bounded[objects]

    def expanded_size(self, objects: int) -> int:
        if objects not in self._sizes:
            axioms = dict.fromkeys(axiom for symbol in self.theory.symbols for axiom in symbol.axioms)
            self._sizes[objects] = sum(expanded_size(each, objects) for each in (self._searched, *axioms))
        return self._sizes[objects]


def _printed(objects: int | None, symbols: Iterable[Symbol], assumed: Term) -> Script:
    script = Script(objects)
    for symbol in symbols:
        script.declare(symbol)
    script.require(assumed)
    return script
