"""Terms as Python text."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from keyword import iskeyword
from typing import assert_never

from holdtrue.expr import COMPARE, show_value
from holdtrue.rules.language import terms
from holdtrue.rules.language.declarations import ITEM
from holdtrue.rules.language.terms import Apply, Term

_LEVELS = [
    ["if"], ["or"], ["and"], ["not"], ["==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"],
    ["|"], ["^"], ["&"], ["<<", ">>"], ["+", "-"], ["*", "/", "//", "%", "@"], ["unary"], ["**"], ["atom"],
]  # fmt: skip
_BINDING = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_ATOM = _BINDING["atom"]


def show(term: Term, fill: Callable[[Term], str | None] = lambda _: None) -> str:
    """`fill` may give the text for any part, such as its value."""
    return _Printer(fill).at(term, 0)


def _record(variable: terms.Variable, steps: tuple[terms.Step, ...]) -> str:
    text = variable.name
    for step in steps:
        per = f", per={step.per[0] if len(step.per) == 1 else step.per!r}" if step.per else ""
        text = f"previous({text}{per}{f', order_by={step.order_by!r}' if step.order_by else ''})"
    return text


def _is_chain(term: Term) -> bool:
    """Whether an `and` was written as in `a <= b <= c`."""
    links = term.args
    if len(links) < 2 or not all(isinstance(link, Apply) and link.name in COMPARE for link in links):
        return False
    return term.span is not None and all(
        link.span == term.span and link.args[1] == following.args[0] for link, following in pairwise(links)
    )


class _Printer:
    def __init__(self, fill: Callable[[Term], str | None]) -> None:
        self._fill = fill

    def at(self, term: Term, level: int) -> str:
        filled = self._fill(term)
        if filled is not None:
            return filled
        if term.wording:
            return term.wording.template.format(*(self.at(part, 0) for part in term.wording.parts))
        text, binding = self._plain(term)
        return text if binding >= level else f"({text})"

    def _plain(self, term: Term) -> tuple[str, int]:
        at, comparison = self.at, _BINDING["=="]
        match term:
            case terms.Const(value):
                return show_value(value), _ATOM
            case terms.Field(variable, name, steps):
                record = _record(variable, steps)
                if name[0] == "\0":
                    return f"{name[1:]}({record})", _ATOM
                if not variable.binds and not (name := name.removeprefix(ITEM)[1:]):
                    return record, _ATOM
                plain = all(part.isidentifier() and not iskeyword(part) for part in name.split("."))
                return f"{record}.{name}" if plain else f"{record}[{name!r}]", _ATOM
            case terms.Whole(variable, steps):
                return _record(variable, steps), _ATOM
            case terms.Sure() | terms.OrBlank():
                return at(term.args[0], 0), _ATOM if term.args[0].wording else self._plain(term.args[0])[1]
            case terms.Lacks():
                return f"isnan({at(term.args[0], 0)})", _ATOM
            case terms.Within():
                return f"{at(term.args[0], 0)} in {at(term.args[2], _ATOM)}", comparison
            case terms.Aggregate(function):
                inner = f"{at(term.args[1], 0)} {self._clause(term)}"
                if function in ("list", "chain", "set"):
                    return f"{{{inner}}}" if function == "set" else f"[{inner}]", _ATOM
                share = [str(term.share)] * (function == "quantile")
                return f"{function}({', '.join([inner, *share, *(at(arg, 0) for arg in term.args[2:])])})", _ATOM
            case terms.Input(index):
                return f"input_{index}", _ATOM
            case terms.Apply():
                return self._applied(term)
            case terms.IsNone():
                return f"{at(term.args[0], comparison + 1)} is None", comparison
            case terms.Not(args=(terms.IsNone(args=(tested,), wording=None),)):
                return f"{at(tested, comparison + 1)} is not None", comparison
            case terms.Not(args=(terms.Same(args=(left, right), wording=None),)):
                return f"{at(left, 0)} != {at(right, 0)}", comparison
            case terms.Not():
                return f"not {at(term.args[0], _BINDING['not'])}", _BINDING["not"]
            case terms.Implies(args=(terms.Not(args=(premise,)), conclusion)):
                return f"implies({self._list((premise, conclusion))})", _ATOM
            case terms.And(args=links) if _is_chain(term):
                first = at(links[0].args[0], comparison + 1)
                rest = (f"{link.name} {at(link.args[1], comparison + 1)}" for link in links if isinstance(link, Apply))
                return " ".join([first, *rest]), comparison
            case terms.And() | terms.Or():
                word = "and" if isinstance(term, terms.And) else "or"
                if len(term.args) < 2:
                    return at(term.args[0], _BINDING["not"]) if term.args else str(word == "and"), _BINDING["not"]
                return f" {word} ".join(at(arg, _BINDING[word]) for arg in term.args), _BINDING[word]
            case terms.If():
                test, yes, no = term.args
                return f"{at(yes, 1)} if {at(test, 1)} else {at(no, 0)}", 0
            case terms.Before():
                return f"before({self._list(term.args)})", _ATOM
            case terms.Same():
                return " == ".join(at(arg, 0) for arg in term.args), comparison
            case terms.Quantifier(universal):
                return f"{'all' if universal else 'any'}({at(term.args[1], 0)} {self._clause(term)})", _ATOM
        assert_never(term)

    def _clause(self, term: terms.Quantifier | terms.Aggregate) -> str:
        filters = "".join(f" if {self.at(test, 1)}" for test in term.args[0].args if not isinstance(test, terms.Within))
        return f"for {term.variable.name} in {term.variable.window_name}{filters}"

    def _applied(self, term: Apply) -> tuple[str, int]:
        at, name, args = self.at, term.name, term.args
        if name in _BINDING and not term.opaque:
            level = _BINDING[name]
            chains = name == "**" or level == _BINDING["=="]
            return f"{at(args[0], level + chains)} {name} {at(args[1], level + 1)}", level
        if name.startswith("unary "):
            return f"{name[-1]}{at(args[0], _BINDING['unary'])}", _BINDING["unary"]
        if name in ("(,)", "[,]", "{,}"):
            return f"{name[0]}{self._list(args)}{',' * (len(args) == 1 and name == '(,)')}{name[2]}", _ATOM
        if name == "[]":
            return f"{at(args[0], _ATOM)}[{at(args[1], 0)}]", _ATOM
        if name == "[:]":
            bounds = ":".join("" if (text := at(bound, 1)) == "None" else text for bound in args[1:])
            return f"{at(args[0], _ATOM)}[{bounds.removesuffix(':')}]", _ATOM
        if name.startswith("attribute "):
            return f"{at(args[0], _ATOM)}.{name.split()[1]}", _ATOM
        if name.startswith("."):
            return f"{at(args[0], _ATOM)}{name}({self._list(args[1:], term.keywords)})", _ATOM
        return f"{name}({self._list(args, term.keywords)})", _ATOM

    def _list(self, args: tuple[Term, ...], keywords: tuple[str, ...] = ()) -> str:
        labels = [""] * (len(args) - len(keywords)) + [f"{keyword}=" for keyword in keywords]
        return ", ".join(label + self.at(arg, 0) for label, arg in zip(labels, args, strict=True))
