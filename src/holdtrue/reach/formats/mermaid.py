"""Mermaid state diagrams, after https://mermaid.js.org/syntax/stateDiagram.html. The class `bad` marks a bad state."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from holdtrue.core import SourceError
from holdtrue.reach.charts.chart import Chart, State, Transition
from holdtrue.reach.formats.drawing import EDGE_OF_DIAGRAM, Drawing
from holdtrue.reach.model.model import Source

_STATE = r"(\[\*\]|(?:(?!-->)[^\s\x00-\x1f:{};<>])++)(?:\s*+:::\s*+([\w-]*\w))?"
_DECLARED = _STATE.replace("(?!-->)", r"(?!-->|\[\[)")
_PLAIN_TRANSITION = re.compile(r"(\w++) *+--> *+(\w++)(?: *+: *+(\w++))?")  # most of a large diagram
_TRANSITION = re.compile(rf"{_STATE}\s*-->\s*{_STATE}\s*(?::(.*)|;)?")
# Mermaid reads its keywords in any case, and `transitions` writes `Class`.
_DECLARATION = re.compile(
    rf"""(?ix) state \s++ (?: "[^"]*" \s++ as \s++ )? {_DECLARED} \s*+
    (?: (?:<<|\[\[) (choice|fork|join) (?:>>|\]\]) | :(.*) | (\{{\s*\}}?) )? ;?"""
)
_DESCRIPTION = re.compile(rf"{_STATE}\s*(?::(.*)|;)?")
_CLASS = re.compile(r"(?i)class\s++([^\s,:]++(?:\s*+,\s*+[^\s,]++)*+)\s++([\w\s,-]++);?")
_LOOKS = re.compile(r"(?i)(?:direction|classDef|style|note|click|scale|hide)\s+[^:\s].*|acc(?:Title|Descr)\s*:.*")
_PROSE = re.compile(
    r"""\A\s*---\n.*?\n---$ | %%\{.*?\}%% | %%(?!\{)[^\n]*
      | ^[ \t]*note\ (?:left|right)\ of\ [^:\n]*\n.*?^[ \t]*end\ note | ^[ \t]*accDescr\s*\{.*?\}
      | (?P<unclosed> %%\{ | ^[ \t]*note\ (?:left|right)\ of\ [^:\n]*$ | ^[ \t]*accDescr\s*\{ )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_FENCED = re.compile(r"(?ms)^ *(```+|~~~+) *mermaid *\n(.*?)^ *\1")


def read_mermaid(source: Source) -> Chart:
    drawing, marked_bad, latest = Drawing(source), [], None
    for line, text in _statements(source):
        if plain := _PLAIN_TRANSITION.fullmatch(text):
            first, second = drawing.mention(plain[1], line, moves=True), drawing.mention(plain[2], line, moves=True)
            drawing.chart.connect(Transition(first, (second,), line=line, label=plain[3] or ""))
            continue
        if ";" in text.partition("-->")[2].rpartition("-->")[0]:  # or the second would pass for part of a label
            raise SourceError("the line has two transitions", source.location(line), "give each a line of its own")
        if transition := _TRANSITION.fullmatch(text):
            tail, tail_class, head, head_class, label = transition.groups()
            ends = _state(drawing, tail, tail_class, line), _state(drawing, head, head_class, line)
            drawing.arrow(*ends, _shown(label) if label else "", line)
        elif declaration := _DECLARATION.fullmatch(text):
            latest = _declare(drawing, declaration, line)
        elif text == "{" and latest:
            drawing.open(latest, line)
        elif text in ("}", "};"):
            drawing.close(line)
        elif text == "--":
            drawing.next_region(line)
        elif assignment := _CLASS.fullmatch(text):
            marked_bad += [(name.strip(), line) for name in assignment[1].split(",")] * _has_bad(assignment[2])
        elif _LOOKS.fullmatch(text):
            continue
        elif description := _DESCRIPTION.fullmatch(text):
            if state := _state(drawing, description[1], description[2], line):
                drawing.describe(state, _shown(description[3] or "", line_break="\n"), line)
        else:
            raise SourceError(f"cannot read {text!r:.60}", source.location(line), "a transition is A --> B : label")
    for name, line in marked_bad:
        drawing.chart.declared(name, line).bad = True
    return drawing.finished()


def _declare(drawing: Drawing, declaration: re.Match[str], line: int) -> State:
    name, style, kind, description, opening = declaration.groups()
    state = drawing.declare(name, line)
    state.bad |= _has_bad(style or "")
    drawing.mark(state, (kind or "").lower(), line)
    drawing.describe(state, _shown(description or "", line_break="\n"), line)
    if opening:
        drawing.open(state, line)
    if "}" in (opening or ""):
        drawing.close(line)
    return state


def _statements(source: Source) -> Iterator[tuple[int, str]]:
    """Give the lines after the header, from a diagram by itself or from the one in a Markdown page."""
    page = "\n".join(line.rstrip() for line in source.text.split("\n"))
    fenced = [block for block in _FENCED.finditer(page if "mermaid" in page else "") if "stateDiagram" in block[2]]
    if len(fenced) > 1:
        raise SourceError(f"the page has {len(fenced)} state diagrams", source.location(), "a file holds one model")
    diagram = fenced[0][2] if fenced else page
    first_line = page.count("\n", 0, fenced[0].start(2)) + 1 if fenced else 1

    def blanked(prose: re.Match[str]) -> str:
        if prose["unclosed"]:
            place = source.location(first_line + diagram.count("\n", 0, prose.start()))
            raise SourceError(f"{prose[0].strip()!r:.60} is never closed", place)
        return "\n" * prose[0].count("\n")

    lowered = diagram.lower()  # a large diagram is usually generated, and has none
    has_prose = any(mark in lowered for mark in ("---", "%%", "note", "accdescr"))
    code = _PROSE.sub(blanked, diagram) if has_prose else diagram
    lines = ((line, text.strip()) for line, text in enumerate(code.split("\n"), first_line) if text.strip())
    line, header = next(lines, (first_line, ""))
    if header not in ("stateDiagram", "stateDiagram-v2"):
        raise SourceError("expected stateDiagram-v2; no other kind of diagram is read", source.location(line))
    return lines


def _state(drawing: Drawing, name: str, style: str | None, line: int) -> State | None:
    """Mermaid draws a state within the last composite state that mentions it."""
    if name == EDGE_OF_DIAGRAM:
        return None
    state = drawing.mention(name, line, moves=True)
    if style and _has_bad(style):
        state.bad = True
    return state


def _has_bad(classes: str) -> bool:
    return "bad" in re.split(r"[\s,]+", classes.lower())


def _shown(label: str, line_break: str = " ") -> str:
    """Mermaid takes HTML's entities, and writes its own as #60; or #lt;."""

    def letter(entity: re.Match[str]) -> str:
        return html.unescape(f"&{'#' * entity[1].isdigit()}{entity[1]};")

    return re.sub(r"(?:&#?|#)(\w{1,40});", letter, re.sub(r"<br\s*/?>", line_break, label)).strip().removesuffix(";")
