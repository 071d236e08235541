"""The spellings of the paper, of C and of Structured Text, as Python."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator

from holdtrue.expr import STRING, Respelling
from holdtrue.tables import BOOLEANS

_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_EDGE_MARKS = {"/": "rise", "\\": "fall", "~": "high", "_": "low"}
_WORDS = {"and": "and", "or": "or", "not": "not", "true": "True", "false": "False"}
_SYMBOLS = {
    **dict.fromkeys(("&&", "&", "\N{LOGICAL AND}"), " and "),
    **dict.fromkeys(("||", "|", "\N{LOGICAL OR}"), " or "),
    **{same: same for same in ("==", "!=", "<=", ">=")},
    "<>": "!=",
    "=": "==",
    **dict.fromkeys(("!", "\N{NOT SIGN}"), " not "),
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{NOT EQUAL TO}": "!=",
}
_TOKEN = re.compile(
    rf"""
      {STRING} | (?<=\()\s*cycles\s*=(?!=)
    | (?P<duration>(?:[tT]?\#)?(?P<length>(?:\d+(?:\.\d+)?(?i:ms|min|s|m|h|d))+)\b)
    | \d[\w.]*
    | (?P<mark>[/\\~_])\s*(?=\()
    | (?P<edge>[/\\~]\s*|_)(?P<operand>{_NAME})
    | (?P<word>{_NAME})
    | (?P<symbol>{"|".join(map(re.escape, _SYMBOLS))})
    """,
    re.VERBOSE,
)


def respellings(text: str, declared: Container[str]) -> Iterator[Respelling]:
    """`_p` is `low(p)` unless a signal of that name is `declared`."""
    if text.isupper() and text.lower() in BOOLEANS and text not in declared:  # as Excel saves one, in any language
        return iter([Respelling(0, len(text), str(BOOLEANS[text.lower()]))])
    return _respelt(_TOKEN.finditer(text), declared)


def _respelt(tokens: Iterable[re.Match[str]], declared: Container[str]) -> Iterator[Respelling]:
    for token in tokens:
        start, stop = token.span()
        if token["duration"]:
            yield Respelling(start, stop, repr(token["length"].lower()))
        elif token["mark"]:
            yield Respelling(start, stop, f" {_EDGE_MARKS[token['mark']]}")
        elif token["edge"] and token[0] not in declared:
            yield Respelling(start, token.start("operand"), f" {_EDGE_MARKS[token['edge'].strip()]}(")
            yield from _respelt(_TOKEN.finditer(token.string, *token.span("operand")), declared)
            yield Respelling(stop, stop, ")")
        elif token["word"] and token[0].lower() in _WORDS:
            yield Respelling(start, stop, _WORDS[token[0].lower()])
        elif token["symbol"]:
            yield Respelling(start, stop, _SYMBOLS[token[0]])
