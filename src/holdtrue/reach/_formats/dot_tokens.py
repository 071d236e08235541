"""DOT's words. Written by hand, since pydot is too slow for large models and keeps no line numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from holdtrue.core._errors import SourceError
from holdtrue.reach._model.model import Source

NAME, END = "name", "end of the file"
_KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})
_TOKEN = re.compile(
    r"""
    (?: \s++ | //[^\n]*+ | \#[^\n]*+ | /\*.*?\*/ )*+
    (?: (?P<mark>   -> | -- | [{}\[\]=,;:+] )
      | (?P<word>   (?: -?(?:\.\d+|\d+\.\d*) | -\d+ | [\w\x80-\U0010ffff]++ ) )
      | (?P<quoted> " (?:[^"\\]++|\\.)*+ " )
      | (?P<html>   < (?: [^<>]++ | <!--.*?--> | <[^<>]*+> )*+ > )
      | (?P<stray>  /\* | . )
      | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
_UNCLOSED = {'"': "this quote is never closed", "<": "this HTML label is never closed", "/*": "this comment never ends"}
_STRING_ESCAPES = {'\\"': '"', "\\\n": ""}


@dataclass(slots=True)
class Token:
    kind: str  # NAME, END, a keyword in lower case, or the mark itself
    text: str
    line: int


def tokens(source: Source) -> Iterator[Token]:
    line, counted_to = 1, 0
    for match in _TOKEN.finditer(source.text):
        if (group := match.lastgroup) is None:
            break
        text, start = match[group], match.start(group)
        line += source.text.count("\n", counted_to, start)
        counted_to = start
        if group == "mark":
            yield Token(text, text, line)
        elif group == "word":
            yield Token(text.lower() if text.lower() in _KEYWORDS else NAME, text, line)
        elif group == "quoted":
            yield Token(NAME, _unquoted(text[1:-1]), line)
        elif group == "html":
            yield Token(NAME, _without_tags(text[1:-1]), line)
        else:
            hint = None if text in _UNCLOSED else "put a name with such characters in double quotes"
            raise SourceError(_UNCLOSED.get(text, f"unexpected {text!r}"), source.place(line, text), hint)
    yield Token(END, "", line)


def _unquoted(text: str) -> str:
    return re.sub(r"(?s)\\.", lambda escape: _STRING_ESCAPES.get(escape[0], escape[0]), text) if "\\" in text else text


def _without_tags(markup: str) -> str:
    spaced = re.sub(r"(?i)<(?:br|/td)\b[^>]*>", " ", markup)
    return " ".join(re.sub(r"(?s)<!--.*?-->|<[^>]*>", "", spaced).split())
