"""First-order terms that fold as they are built.

These are not Z3's own terms, since the cache needs text that is the same whatever was built before,
and since one formula is printed both with quantifiers and expanded over a few objects.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from holdtrue.transform.encoding.work import step

Sort: TypeAlias = Literal["Object", "Boolean", "Integer", "Real", "String", "Enum"]

WORTH_A_NAME = 200
_FOLDED = {"<": operator.lt, "<=": operator.le, "+": operator.add, "-": operator.sub, "*": operator.mul}


@dataclass(eq=False, slots=True)
class Symbol:
    """A function, uninterpreted unless it has a definition. Its axioms are asserted wherever it is used."""

    name: str | None  # None: the printer numbers it
    parameters: tuple[Sort, ...]
    result: Sort
    approximates: str | None = None  # a construct that is known only in part
    axioms: list[Term] = field(default_factory=list, repr=False)
    definition: Term | None = field(default=None, repr=False)  # its parameters are the free variables of this
    is_detail: bool = False  # many proofs can do without its definition

    def __call__(self, *arguments: Term) -> Term:
        return Apply(self, arguments, self.result)


def on_objects(count: int, result: Sort) -> Symbol:
    """A new function of so many objects."""
    parameters: tuple[Sort, ...] = ("Object",)
    return Symbol(None, parameters * count, result)


class Term:
    __slots__ = ("free", "size", "sort")
    sort: Sort
    free: tuple[Variable, ...]  # in the order of their first use, so that equal shapes print alike
    size: int


class Variable(Term):
    """It is equal only to itself. Only one over objects can be spelt out in a search."""

    __slots__ = ()

    def __init__(self, sort: Sort = "Object") -> None:
        self.sort, self.free, self.size = sort, (self,), 1


class Constant(Term):
    __slots__ = ("value",)

    def __init__(self, value: str | float, sort: Sort) -> None:
        self.value, self.sort, self.free, self.size = value, sort, (), 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and (self.value, self.sort) == (other.value, other.sort)

    def __hash__(self) -> int:
        return hash(self.value)


class Apply(Term):
    """`function` is a symbol or an operator of SMT-LIB."""

    __slots__ = ("_hash", "arguments", "function")

    def __init__(self, function: Symbol | str, arguments: tuple[Term, ...], sort: Sort) -> None:
        step(3 + len(arguments))
        self.function, self.arguments, self.sort = function, arguments, sort
        self.free = tuple(dict.fromkeys([variable for argument in arguments for variable in argument.free]))
        self.size = 1 + sum([argument.size for argument in arguments])
        self._hash = hash((function, arguments))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Apply) or self._hash != other._hash:
            return False
        return self.function == other.function and self.arguments == other.arguments

    def __hash__(self) -> int:
        return self._hash


class Exists(Term):
    __slots__ = ("_hash", "body", "variables")

    def __init__(self, variables: tuple[Variable, ...], body: Term) -> None:
        self.variables, self.body, self.sort, self.size = variables, body, "Boolean", body.size + 1
        self.free = tuple(variable for variable in body.free if variable not in variables)
        self._hash = hash((variables, body))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Exists):
            return False
        return (self.sort, self.variables, self.body) == (other.sort, other.variables, other.body)

    def __hash__(self) -> int:
        return self._hash


class Count(Exists):
    """How many choices of the variables meet the body. It has to be spelt out, so it stands only in a hint."""

    __slots__ = ()

    def __init__(self, variables: tuple[Variable, ...], body: Term) -> None:
        super().__init__(variables, body)
        self.sort = "Integer"


HINTED = "hinted"

TRUE: Term = Constant(True, "Boolean")
FALSE: Term = Constant(False, "Boolean")


def boolean(value: bool) -> Term:
    """Always one of the two objects, so that `is` can tell a folded formula."""
    return TRUE if value else FALSE


def integer(value: int) -> Term:
    return Constant(value, "Integer")


def operands(term: Term, function: str) -> tuple[Term, ...]:
    return term.arguments if isinstance(term, Apply) and term.function == function else (term,)


def not_(term: Term) -> Term:
    if isinstance(term, Constant):
        return boolean(not term.value)
    return term.arguments[0] if isinstance(term, Apply) and term.function == "not" else Apply("not", (term,), "Boolean")


def _junction(function: str, terms: Iterable[Term], neutral: Term, absorbing: Term) -> Term:
    given: dict[Term, None] = {}
    for term in terms:
        if term is absorbing:
            return absorbing
        if term is not neutral:
            given[term] = None
    if len(given) < 2:
        return next(iter(given), neutral)
    parts = dict.fromkeys([part for term in given for part in operands(term, function)])
    for part in parts:
        if (
            isinstance(part, Apply)
            and part.function == "not"
            and (part.arguments[0] in parts or part.arguments[0] in given)
        ):
            return absorbing
    return Apply(function, tuple(parts), "Boolean")


def all_of(terms: Iterable[Term]) -> Term:
    return _junction("and", terms, TRUE, FALSE)


def any_of(terms: Iterable[Term]) -> Term:
    return _junction("or", terms, FALSE, TRUE)


def and_(*terms: Term) -> Term:
    return all_of(terms)


def or_(*terms: Term) -> Term:
    return any_of(terms)


def implies(premise: Term, conclusion: Term) -> Term:
    return or_(not_(premise), conclusion)


def equals(left: Term, right: Term) -> Term:
    if {left.sort, right.sort} == {"Integer", "Real"}:
        left, right = as_real(left), as_real(right)
    if left == right:
        return TRUE
    if left.sort != right.sort or (isinstance(left, Constant) and isinstance(right, Constant)):
        return FALSE
    for one, other in ((left, right), (right, left)):
        if one is TRUE or one is FALSE:
            return other if one is TRUE else not_(other)
    return Apply("=", (left, right), "Boolean")


def hinted(term: Term, hint: Term) -> Term:
    """Proofs use `term`. The search for a witness uses `hint`, which may be wrong, since every witness is replayed."""
    return term if isinstance(term, Constant) else Apply(HINTED, (term, hint), term.sort)


def named(term: Term, *, is_detail: bool = False) -> Term:
    """A large term as a call of its definition. Copies of it are then cheap."""
    if term.size < WORTH_A_NAME:
        return term
    symbol = on_objects(len(term.free), term.sort)
    symbol.definition, symbol.is_detail = term, is_detail
    return symbol(*term.free)


def assumed(axiom: Term, *variables: Variable) -> Term:
    """A term that is always true. It brings the axiom into any formula that has it, and depends on the variables."""
    marker, own = on_objects(len(variables), "Boolean"), [Variable() for _ in variables]
    marker.axioms += [for_all(own, marker(*own)), axiom]
    return marker(*variables)


def as_real(term: Term) -> Term:
    """The same number, without rounding."""
    return term if term.sort == "Real" else Apply("to_real", (term,), "Real")


def if_(condition: Term, then: Term, otherwise: Term) -> Term:
    if isinstance(condition, Constant):
        return then if condition.value else otherwise
    return Apply("ite", (condition, then, otherwise), then.sort)


def arithmetic(function: str, left: Term, right: Term) -> Term:
    """One of <, <=, +, - and *, on numbers of one sort."""
    is_test = function in ("<", "<=")
    if isinstance(left, Constant) and isinstance(right, Constant):
        value = _FOLDED[function](left.value, right.value)
        return boolean(value) if is_test else Constant(value, left.sort)
    return Apply(function, (left, right), "Boolean" if is_test else left.sort)


def exists(variables: Sequence[Variable], body: Term) -> Term:
    """A variable that the body equates with a term gives way to that term. There is always some object."""
    if not (used := tuple(variable for variable in variables if variable in body.free)):
        return body
    for part in operands(body, "and"):
        if len(sides := operands(part, "=")) == 2:
            for one, other in (sides, sides[::-1]):
                if isinstance(one, Variable) and one in used and one not in other.free:
                    return exists(used, substitute(body, {one: other}))
    return Exists(used, body)


def exists_any(cases: Iterable[tuple[Sequence[Variable], Term]]) -> Term:
    """Cases that differ only in their first conjunct share a quantifier. Z3 then tries one object, not one for each."""
    groups: dict[tuple[tuple[Variable, ...], tuple[Term, ...]], list[Term]] = {}
    for variables, body in cases:
        first, *rest = operands(body, "and")
        groups.setdefault((tuple(variables), tuple(rest)), []).append(first)
    return any_of(exists(variables, and_(any_of(firsts), *rest)) for (variables, rest), firsts in groups.items())


def for_all(variables: Sequence[Variable], body: Term) -> Term:
    return not_(exists(variables, not_(body)))


def substitute(term: Term, replacements: Mapping[Variable, Term]) -> Term:
    done: dict[Term, Term] = {}

    def visit(node: Term) -> Term:
        if replacements.keys().isdisjoint(node.free):
            return node
        if isinstance(node, Variable):
            return replacements[node]
        if node not in done:
            done[node] = rebuild(node)
        return done[node]

    def rebuild(node: Term) -> Term:
        if isinstance(node, Exists):  # new variables, which no replacement can mention
            renamed = {variable: Variable(variable.sort) for variable in node.variables}
            quantified = Count if isinstance(node, Count) else exists
            return quantified(tuple(renamed.values()), substitute(node.body, {**replacements, **renamed}))
        assert isinstance(node, Apply)
        arguments = tuple(map(visit, node.arguments))
        match node.function:
            case "and":
                return all_of(arguments)
            case "or":
                return any_of(arguments)
            case "not":
                return not_(*arguments)
            case "=":
                return equals(*arguments)
            case function if function == HINTED:
                return hinted(*arguments)
        return Apply(node.function, arguments, node.sort)

    return visit(term)
