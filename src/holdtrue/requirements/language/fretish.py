"""The expressions of FRET, and those of Lustre that define its internal variables, in the notation of a cell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer_NonRecursive, UnexpectedInput, v_args
from lark.exceptions import VisitError

# The order of the connectives is that of the grammar from which FRET makes its formulas.
_GRAMMAR = r"""
?start: iff | iff "->" start -> followed_by
?iff: implies | iff IFF implies -> connective
?implies: xor | xor IMPLIES implies -> connective
?xor: any | xor XOR any -> connective
?any: all | any OR all -> connective
?all: not | all AND not -> connective
?not: relation | NOT not -> negation
?relation: sum | sum RELATION sum -> infix
?sum: product | sum (PLUS | MINUS) product -> infix
?product: signed | product (TIMES | MOD) signed -> infix
?signed: power | MINUS signed -> minus | "pre" signed -> pre
?power: atom | atom POWER signed -> infix
?atom: NUMBER -> number | NAME -> name | NAME "(" start ("," start)* ")" -> call | "(" start ")"
    | "if" start "then" start "else" start -> conditional
    | "at" "the" NAME "occurrence" "of" start "," start -> occurrence
IFF.3: "<=>" | "<->"
IMPLIES.2: "=>"
XOR.2: /xor\b/i
OR.2: /\||or\b/
AND.2: /&|and\b/
NOT.2: /!(?!=)|~|not\b/
MOD.2: /mod\b/i
RELATION: /<=|>=|!=|<>|<|>|=/
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/"
POWER: "^"
NUMBER: /\d+(\.\d*)?([eE][-+]?\d+)?/
NAME: /[A-Za-z_][\w.%]*|"[^"`]+"/
%ignore /\s+/
"""
_LEVELS = [("<=>", "=>"), ("or",), ("xor",), ("and",), ("not",), ("==", "!=", "<", "<=", ">", ">=")]
_LEVELS += [("+", "-"), ("*", "/", "%"), ("minus",), ("**",), ("atom",)]
_LEVEL = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_SPELLINGS = {"<->": "<=>", "|": "or", "&": "and", "=": "==", "<>": "!=", "mod": "%", "^": "**"}
_WORDS = {"true": "true", "false": "false"}
_PLAIN_NAME = re.compile(r"(?!(?i:and|or|not|xor|mod|if|else|in)$)[A-Za-z]\w*")
_TYPED = re.compile(r"(abs|min|max)(?:Real|Int)")
_FURTHEST_OFFSET = 40


class Unreadable(Exception):
    """The expression has no counterpart in a cell. The text says why."""


@dataclass(frozen=True, slots=True)
class _Part:
    text: str
    level: int = _LEVEL["atom"]
    by_step: tuple[str, ...] = ()  # if it only spells numbers: those of the first steps, of which the last stays
    previous_of: _Part | None = None

    def above(self, level: int) -> str:
        return self.text if self.level > level else f"({self.text})"


def from_fretish(text: str, scope: str = "true") -> str:
    """Translate a condition or a response. `persisted` and its like look no further back than the `scope` began."""
    return _translated(re.sub("(?<!<)->", "=>", text), scope)


def from_lustre(text: str) -> str:
    return _translated(text, "true")


def both(*formulas: str) -> str:
    kept = [formula for formula in formulas if formula != "true"]
    return " and ".join(map(bracketed, kept)) if len(kept) > 1 else kept[0] if kept else "true"


def either(*formulas: str) -> str:
    kept = [formula for formula in formulas if formula != "false"]
    return " or ".join(map(bracketed, kept)) if len(kept) > 1 else kept[0] if kept else "false"


def negated(formula: str) -> str:
    return {"true": "false", "false": "true"}.get(formula) or f"not {bracketed(formula)}"


def bracketed(formula: str) -> str:
    return formula if re.fullmatch(r"(not )?\w+(\([^()]*\))?", formula) else f"({formula})"


def start_of(formula: str) -> str:
    """Return a formula for the first step of each stretch in which this one is true."""
    return "first()" if formula == "true" else f"{bracketed(formula)} and not prev({formula}, false)"


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _translated(text: str, scope: str) -> str:
    try:
        part: _Part = _Writer(scope).transform(_parser().parse(text))
    except UnexpectedInput as error:
        raise Unreadable(f"cannot read {text[max(error.pos_in_stream or 0, 0) :][:40]!r}") from None
    except VisitError as error:
        raise error.orig_exc from None
    return part.text


@v_args(inline=True)
class _Writer(Transformer_NonRecursive[Token, Any]):
    def __init__(self, scope: str) -> None:
        super().__init__()
        self._scope = scope

    def number(self, digits: Token) -> _Part:
        return _Part(str(digits), by_step=(str(digits),))

    def name(self, token: Token) -> _Part:
        name = token.strip('"')
        if name == "FTP":
            return _Part("first()")
        return _Part(_WORDS.get(name.lower()) or (name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"))

    def connective(self, left: _Part, token: Token, right: _Part) -> _Part:
        symbol = _SPELLINGS.get(token.lower(), token.lower())
        level = _LEVEL[symbol]
        return _Part(f"{left.above(level - (level > 0))} {symbol} {right.above(level)}", level)

    def infix(self, left: _Part, token: Token, right: _Part) -> _Part:
        symbol = _SPELLINGS.get(token.lower(), str(token))
        level = _LEVEL[symbol]
        return _Part(f"{left.above(level - (symbol in '+-*/%'))} {symbol} {right.above(level)}", level)

    def negation(self, _token: Token, operand: _Part) -> _Part:
        return _Part(f"not {operand.above(_LEVEL['=='])}", _LEVEL["not"])

    def minus(self, _token: Token, operand: _Part) -> _Part:
        text = f"-{operand.above(_LEVEL['minus'])}"
        return _Part(text, _LEVEL["minus"], (text,) if len(operand.by_step) == 1 else ())

    def conditional(self, condition: _Part, then: _Part, otherwise: _Part) -> _Part:
        return _Part(f"{then.above(0)} if {condition.above(0)} else {otherwise.above(0)}", 0)

    def pre(self, operand: _Part) -> _Part:
        return _Part(f"prev({operand.text})", previous_of=operand)

    def followed_by(self, first: _Part, rest: _Part) -> _Part:
        if rest.previous_of is None:
            return self.conditional(_Part("first()"), first, rest)
        if len(first.by_step) == 1 and rest.previous_of.by_step:  # a table of hundreds of values is written so
            values = (*first.by_step, *rest.previous_of.by_step)
            return _Part(_by_step(values, 0), by_step=values)
        return _Part(f"prev({rest.previous_of.text}, {first.text})")

    def occurrence(self, which: Token, event: _Part, then: _Part) -> _Part:
        return self.call("prevOcc" if which == "previous" else "nextOcc", event, then)

    def call(self, function: str, *operands: _Part) -> _Part:
        texts, scope = [operand.text for operand in operands], self._scope
        match str(function), texts:
            case "preBool" | "preReal" | "preInt", [initial, operand]:
                return _Part(f"prev({operand}, {initial})")
            case "persisted" | "occurred", [*bounds, operand] if 0 < len(bounds) < 3 and all(map(str.isdigit, bounds)):
                return _Part(self._over_the_past(function, [0, *map(int, bounds)][-2:], operand), 0)
            case "prevOcc", [event, then]:
                quiet = both(negated(start_of(scope)), negated(event))
                return _Part(
                    either(start_of(scope), f"not prev(since({quiet}, {both(event, negated(then))}), false)"), 0
                )
            case "persists" | "occurs" | "nextOcc", _:
                raise Unreadable(f"{function}() looks into the future")
        return _Part(f"{typed[1] if (typed := _TYPED.fullmatch(function)) else function}({', '.join(texts)})")

    def _over_the_past(self, function: str, bounds: list[int], operand: str) -> str:
        (nearest, furthest), scope = bounds, self._scope
        if not nearest <= min(furthest, _FURTHEST_OFFSET):
            raise Unreadable(f"{function}() can leave out the last {min(furthest, _FURTHEST_OFFSET)} steps at most")
        if function == "persisted":
            text = f"held({both(operand, scope)}, cycles={furthest - nearest})"
        else:
            lately = f"not held({negated(operand)}, cycles={furthest - nearest})"
            text = both(f"since({scope}, {both(operand, scope)})", lately)
        for _ in range(nearest):
            text = both(scope, f"prev({text}, false)")
        return text


def _by_step(values: Sequence[str], first: int) -> str:
    if not (middle := len(values) // 2):
        return f"({values[0]})"
    early, late = _by_step(values[:middle], first), _by_step(values[middle:], first + middle)
    return f"({late} if held(true, cycles={first + middle}) else {early})"
