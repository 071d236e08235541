"""DOT's words. Written by hand, since pydot is too slow for large models and keeps no line numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from holdtrue.core import SourceError
from holdtrue.reach.model.model import Source

NAME, END = "name", "end of the file"
_KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})
# To Graphviz a no-break space is a letter, so a line pasted from a web page would name new states.
_TOKEN = re.compile(
    r"""
    (?: \s++ | //[^\n]*+ | \#[^\n]*+ | /\*.*?\*/ )*+
    (?: (?P<mark>   -> | -- | [{}\[\]=,;:+] )
      | (?P<word>   (?: -?(?:\.\d+|\d+\.\d*) | -\d+ | (?:\w++|[^\x00-\x7f\s])++ ) )
      | (?P<quoted> " (?:[^"\\]++|\\.)*+ " )
      | (?P<html>   < (?: [^<>]++ | <!--.*?--> | <(?!!--)[^<>]*+> )*+ > )
      | (?P<stray>  /\* | . )
      | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
# Most of a large file is `a -> b [label="x"];`. Taking that at one go is three times as fast as word by word.
_PLAIN_NAME = rf"""(?: "[^"\\\n]*+" | (?!(?i:{"|".join(sorted(_KEYWORDS))})\b) [A-Za-z0-9_]++ )"""
_MEANINGFUL = r"""(?i:bad|x?label|dir|arrow(?:head|tail)|lhead|ltail)\b | (?i:style)="?[\w, ]*invis | shape="?double"""
_LOOKS = rf"""(?: (?!{_MEANINGFUL}|") {_PLAIN_NAME}={_PLAIN_NAME} ,?[ ]*+ )*+"""
_PLAIN_STATEMENT = re.compile(
    rf"""
    (\s*+) ({_PLAIN_NAME}) [ ]*+ (?: -> [ ]*+ ({_PLAIN_NAME}) [ ]*+ )?
    (?: \[ {_LOOKS} (?: label=({_PLAIN_NAME}) ,?[ ]*+ {_LOOKS} )? \] )?
    (?: ; | (?= \n\s*+ ["\w}}] ) )
    """,
    re.VERBOSE,
)
_UNCLOSED = {'"': "this quote is never closed", "<": "this HTML label is never closed", "/*": "this comment never ends"}
_STRING_ESCAPES = {'\\"': '"', "\\\n": ""}


@dataclass(slots=True)
class Token:
    kind: str  # NAME, END, a keyword in lower case, or the mark itself
    text: str
    line: int


class Scanner:
    def __init__(self, source: Source) -> None:
        self._source, self._text = source, source.text
        self._start = self._stop = 0  # of `next`
        self.next = Token(END, "", 1)
        self.advance()

    def advance(self) -> None:
        match = _TOKEN.match(self._text, self._stop)
        assert match
        if (group := match.lastgroup) is None:
            self.next, self._start = Token(END, "", self.next.line), match.end()
            return
        text, start = match[group], match.start(group)
        line = self.next.line + self._text.count("\n", self._start, start)
        self._start, self._stop = start, match.end()
        if group == "mark":
            self.next = Token(text, text, line)
        elif group == "word":
            self.next = Token(text.lower() if text.lower() in _KEYWORDS else NAME, text, line)
        elif group == "quoted":
            self.next = Token(NAME, _unquoted(text[1:-1]), line)
        elif group == "html":
            self.next = Token(NAME, _without_tags(text[1:-1]), line)
        else:
            hint = None if text in _UNCLOSED else "put a name with such characters in double quotes"
            raise SourceError(_UNCLOSED.get(text, f"unexpected {text!r}"), self._source.place(line, text), hint)

    def plain_statements(self) -> Iterator[tuple[str, str | None, str | None, int]]:
        """From `next` on: the node or tail, the head, the label and the line of each."""
        line, position = self.next.line, self._start
        while match := _PLAIN_STATEMENT.match(self._text, position):
            gap, tail, head, label = match.groups()
            line, position = line + gap.count("\n"), match.end()
            yield tail.strip('"'), head and head.strip('"'), label and label.strip('"'), line
        if position > self._start:
            self.next, self._start, self._stop = Token(END, "", line), position, position
            self.advance()


def _unquoted(text: str) -> str:
    return re.sub(r"(?s)\\.", lambda escape: _STRING_ESCAPES.get(escape[0], escape[0]), text) if "\\" in text else text


def _without_tags(markup: str) -> str:
    spaced = re.sub(r"(?i)<(?:br|/td)\b[^>]*>", " ", re.sub(r"(?s)<!--.*?-->", "", markup))
    return " ".join(re.sub(r"<[^>]*>", "", spaced).split())
