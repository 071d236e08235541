"""Prints formulas as SMT-LIB. The text depends on their shape alone, so its hash can key the cache."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from fractions import Fraction
from itertools import product

from holdtrue.transform.encoding.logic import (
    HINTED,
    Apply,
    Constant,
    Count,
    Exists,
    Sort,
    Symbol,
    Term,
    Variable,
    equals,
    for_all,
    not_,
    operands,
)

SORTS: dict[Sort, str] = {
    "Object": "Object",
    "Boolean": "Bool",
    "Integer": "Int",
    "Real": "Real",
    "String": "String",
    "Enum": "String",
}
_WORTH_A_MACRO = 60  # a shared term could otherwise be printed exponentially often
_MOST_UNFOLDED = 20_000  # Z3 unfolds macros as it reads, and cannot be stopped then. Larger ones are axioms


class Script:
    """With `objects`, there are just so many, and quantifiers are spelt out: Z3 finds models far sooner that way.

    The solver then has to declare the sort Object, with `object_names` as its members.
    """

    def __init__(self, objects: int | None = None, start: Script | None = None, *, is_rough: bool = False) -> None:
        self.objects, self._is_rough = objects, is_rough
        self.symbols: ChainMap[Symbol, str] = start.symbols.new_child() if start else ChainMap()
        self._macros: ChainMap[str, str] = start._macros.new_child() if start else ChainMap()
        self._named: dict[Term, str] = {}
        self._sizes: dict[Term, int] = {}
        self._count: int = start._count if start else 0
        self._start_text: str = start.text if start else ""
        self._axioms: list[Term] = []
        self._lines: list[str] = []
        if start is None and objects is None:
            self._lines.append("(declare-sort Object 0)")

    def continued(self, formula: Term, *, is_rough: bool = False) -> Script:
        """A new script that requires this too. If `is_rough`, it leaves details undefined, and so has more models."""
        script = Script(self.objects, self, is_rough=is_rough)
        script.require(formula)
        return script

    @property
    def text(self) -> str:
        return self._start_text + self.own_text

    @property
    def own_text(self) -> str:
        """The text without that of the script which it continues."""
        return "".join(f"{line}\n" for line in self._lines)

    def declare(self, symbol: Symbol) -> str:
        if symbol not in self.symbols and (body := symbol.definition) and not (self._is_rough and symbol.is_detail):
            if self.objects or expanded_size(body, 1, self._sizes) < _MOST_UNFOLDED:
                self.symbols[symbol] = self._macro(body)
            else:
                self._axioms.append(for_all(body.free, equals(symbol(*body.free), body)))
        if symbol not in self.symbols:
            name = self.symbols[symbol] = self._fresh("f") if symbol.name is None else symbol.name
            sorts = " ".join(SORTS[sort] for sort in symbol.parameters)
            self._lines.append(f"(declare-fun {name} ({sorts}) {SORTS[symbol.result]})")
            self._axioms.extend(symbol.axioms)
        return self.symbols[symbol]

    def require(self, formula: Term) -> None:
        self._axioms.append(formula)
        while self._axioms:
            self._lines.append(f"(assert {self._witnessed(self._axioms.pop(), {})})")

    @property
    def object_names(self) -> list[str]:
        return [f"o{index}" for index in range(self.objects or 0)]

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def _witnessed(self, formula: Term, names: Mapping[Variable, str]) -> str:
        """What is said to exist, under no other quantifier, becomes a constant and needs no spelling out."""
        match formula:
            case Exists():
                constants = {variable: self.declare(Symbol(None, (), "Object")) for variable in formula.variables}
                return self._witnessed(formula.body, {**names, **constants})
            case Apply(function="and" | "or" as function):
                return f"({function} {' '.join(self._witnessed(part, names) for part in formula.arguments)})"
            case Apply(function="not", arguments=[Apply(function="and" | "or" as function) as inner]):
                parts = (self._witnessed(not_(part), names) for part in operands(inner, function))
                return f"({'or' if function == 'and' else 'and'} {' '.join(parts)})"
        return self._term(formula, names)

    def _term(self, term: Term, names: Mapping[Variable, str]) -> str:
        if isinstance(term, Variable):
            return names[term]
        if isinstance(term, Constant):
            return _constant(term)
        if isinstance(term, Apply) and (term.size < _WORTH_A_MACRO or term.function == HINTED):
            return self._spelt_out(term, names)
        if term not in self._named:
            self._named[term] = self._macro(term)
        return _call(self._named[term], [names[variable] for variable in term.free])

    def _macro(self, term: Term) -> str:
        names = {variable: f"x{index}" for index, variable in enumerate(term.free)}
        return self._define(list(names.values()), term.sort, self._spelt_out(term, names))

    def _define(self, parameters: list[str], sort: Sort, body: str) -> str:
        definition = f"({_binders(parameters)}) {SORTS[sort]} {body}"
        if definition not in self._macros:
            self._macros[definition] = self._fresh("m")
            self._lines.append(f"(define-fun {self._macros[definition]} {definition})")
        return self._macros[definition]

    def _spelt_out(self, term: Term, names: Mapping[Variable, str]) -> str:
        if isinstance(term, Apply) and term.function == HINTED:
            return self._term(term.arguments[self.objects is not None], names)
        if isinstance(term, Apply):
            function = term.function if isinstance(term.function, str) else self.declare(term.function)
            return _call(function, [self._term(argument, names) for argument in term.arguments])
        assert isinstance(term, Exists)
        bound = {variable: f"y{index}" for index, variable in enumerate(term.variables)}
        body = self._term(term.body, {**names, **bound})
        if self.objects is None:
            binders = " ".join(f"({name} {SORTS[variable.sort]})" for variable, name in bound.items())
            return f"(exists ({binders}) {body})"
        outer = list(names.values())
        macro = self._define([*outer, *bound.values()], "Boolean", body)
        cases = (_call(macro, [*outer, *each]) for each in product(self.object_names, repeat=len(bound)))
        if isinstance(term, Count):
            return f"(+ 0 {' '.join(f'(ite {case} 1 0)' for case in cases)})"
        return f"(or {' '.join(cases)})"


def expanded_size(term: Term, objects: int, known: dict[Term, int] | None = None) -> int:
    """How large the formula is with its quantifiers spelt out."""
    known = {} if known is None else known
    if term not in known:
        if isinstance(term, Exists):
            known[term] = objects ** len(term.variables) * expanded_size(term.body, objects, known)
        elif isinstance(term, Apply) and term.function == HINTED:
            known[term] = expanded_size(term.arguments[1], objects, known)
        else:
            parts = term.arguments if isinstance(term, Apply) else ()
            if isinstance(term, Apply) and isinstance(term.function, Symbol) and term.function.definition:
                parts += (term.function.definition,)
            known[term] = 1 + sum(expanded_size(part, objects, known) for part in parts)
    return known[term]


def _binders(names: list[str]) -> str:
    return " ".join(f"({name} Object)" for name in names)


def _call(function: str, arguments: list[str]) -> str:
    return f"({function} {' '.join(arguments)})" if arguments else function


def _constant(constant: Constant) -> str:
    value = constant.value
    if isinstance(value, str):
        plain = (c if c.isascii() and c.isprintable() and c not in '"\\' else f"\\u{{{ord(c):x}}}" for c in value)
        return f'"{"".join(plain)}"'
    if constant.sort == "Boolean":
        return str(value).lower()
    size = Fraction(abs(value))
    text = str(size) if constant.sort == "Integer" else f"(/ {size.numerator}.0 {size.denominator}.0)"
    return f"(- {text})" if value < 0 else text
