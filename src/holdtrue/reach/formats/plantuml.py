"""PlantUML state diagrams, after https://plantuml.com/state-diagram. The stereotype `<<bad>>` marks a bad state."""

from __future__ import annotations

import re
from collections.abc import Iterator

from holdtrue.core import SourceError
from holdtrue.reach.charts.chart import Chart, State
from holdtrue.reach.formats.drawing import EDGE_OF_DIAGRAM, Drawing
from holdtrue.reach.model.model import Source

_NAME = r'(?:[\w.]++|"[^"]++")'
_DECORATION = r"(?:\s*+(?:<<[^<>]*+>>|\#\#?[^\s:{<]*+(?::[^\s:{<]++)*+|\$\w++|\[\[[^\]]*+\]\]))*+"
_END = rf"(\[\*\]|==+\s*+\w++\s*+==+|{_NAME}?\[H\*?\]|{_NAME})((?:\s*+(?:<<[^<>]*+>>|\#\w++))*+)"
_STYLE = r"(?:\[[^\]]*+\])?"
_SHAFT = rf"[-.]++{_STYLE}(?:(?:left|right|up|down|le?|ri?|u|do?)(?=[-.\[>]))?{_STYLE}[-.]*+"
_TRANSITION = re.compile(rf"(?i){_END}\s*+(?:x?({_SHAFT})>(?:o\s)?|(?:o)?<({_SHAFT})x?)\s*+{_END}\s*+(?::(.*))?")
_DECLARATION = re.compile(
    rf"(?i)state\s++({_NAME})(?:\s++as\s++({_NAME}))?({_DECORATION})\s*+(?:(\{{\s*+\}}?|begin)|:(.*))?"
)
_DESCRIPTION = re.compile(rf"({_NAME})\s*+:(.*)")
_LOOKS = re.compile(
    r"""(?ix) (?: skin | skinparam | hide | show | scale | title | caption | header | footer | mainframe | note | legend
                | set | !theme | !pragma | (?:left|right|center) \s+ (?:header|footer) ) \s+ [^:\s].*
            | (?:left\ to\ right|top\ to\ bottom)\ direction | allow_?mixing"""
)
# For each block of prose or looks: how it begins, and how it ends.
_BLOCKS = [
    (re.compile(begin, re.IGNORECASE), re.compile(end, re.IGNORECASE))
    for begin, end in (
        (r'[rh]?note\s+(?:(?:left|right|top|bottom|as|on)\b)[^:"{]*', r"end\s*note"),
        (r"note\s[^:]*\{", r"\}"),
        (r"skinparam\b.*\{", r"\}"),
        (r"<style>", r".*</style>"),
        (r"legend(?:\s+(?:top|bottom|left|right|center))*", r"end\s*legend"),
        (r"(?:(?:left|right|center)\s+)?(?:title|header|footer|caption)", r"end\s*(?:title|header|footer|caption)"),
    )
]
_COMMENT = re.compile(r"(?ms)^[ \t]*+'[^\n]*+|^[ \t]*+/'.*?(?:'/|\Z)|/'[^\n]*?'/[ \t]*$")
_DIAGRAM = re.compile(r"(?ms)^[ \t]*@startuml[^\n]*$(.*?)(^[ \t]*@enduml|\Z)")
_MARKUP = re.compile(r"(?i)</?(?:b|i|u|s|color|size|font|back)\b[^<>]*>|\*\*")


def read_plantuml(source: Source) -> Chart:
    drawing = Drawing(source)
    for line, text in _statements(source):
        if transition := _TRANSITION.fullmatch(text):
            _connect(drawing, transition, line)
        elif declaration := _DECLARATION.fullmatch(text):
            _declare(drawing, declaration, line)
        elif re.fullmatch(r"(?i)\}|end\s*state", text):
            drawing.close(line)
        elif re.fullmatch(r"--+|\|\|+", text):
            drawing.next_region(line)
        elif _LOOKS.fullmatch(text):
            continue
        elif description := _DESCRIPTION.fullmatch(text):
            drawing.describe(_state(drawing, description[1], line), description[2].replace("\\n", "\n"), line)
        elif text.startswith("!"):
            hint = "plantuml -preproc writes the diagram without them"
            raise SourceError("the preprocessor's lines are not read", source.location(line), hint)
        else:
            raise SourceError(f"cannot read {text!r:.60}", source.location(line), "a transition is A --> B : label")
    return drawing.finished()


def _statements(source: Source) -> Iterator[tuple[int, str]]:
    diagrams = list(_DIAGRAM.finditer(source.text))
    if len(diagrams) > 1:
        raise SourceError(f"the file has {len(diagrams)} diagrams", source.location(), "a file holds one model")
    if diagrams and not diagrams[0][2]:
        raise SourceError("the file ends before its @enduml", source.location(), "it may have been cut short")
    first_line = source.text.count("\n", 0, diagrams[0].start(1)) + 1 if diagrams else 1
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), diagrams[0][1] if diagrams else source.text)
    lines = ((line, text.strip()) for line, text in enumerate(code.split("\n"), first_line) if text.strip())
    for line, text in lines:
        while text.endswith("\\") and not text.endswith("\\\\"):
            text = text[:-1] + next(lines, (0, ""))[1]
        end = None if "->" in text else next((end for begin, end in _BLOCKS if begin.fullmatch(text)), None)
        if end is None:
            yield line, text
        elif not any(end.fullmatch(inner) for _, inner in lines):
            raise SourceError(f"{text!r:.60} is never closed", source.location(line))


def _declare(drawing: Drawing, declaration: re.Match[str], line: int) -> None:
    first, second, decoration, opening, description = declaration.groups()
    name = second if second and not second.startswith('"') else first
    state = _state(drawing, name, line, declares=True)
    _mark(drawing, state, decoration, line)
    drawing.describe(state, (description or "").replace("\\n", "\n"), line)
    if opening:
        drawing.open(state, line)
    if "}" in (opening or ""):
        drawing.close(line)


def _mark(drawing: Drawing, state: State, decoration: str, line: int) -> None:
    for stereotype in re.findall(r"<<\s*([^<>]*?)\s*>>", decoration):
        drawing.mark(state, stereotype.lower(), line)


def _connect(drawing: Drawing, transition: re.Match[str], line: int) -> None:
    left, left_marks, forward, backward, right, right_marks, label = transition.groups()
    ends = [_end(drawing, left, left_marks, line), _end(drawing, right, right_marks, line)]
    if "hidden" not in (forward or backward).lower():  # that one only moves the boxes about
        tail, head = ends if forward else ends[::-1]
        text = _MARKUP.sub("", label or "").replace("\\n--\\n", " / ")
        drawing.arrow(tail, head, " ".join(re.sub(r"\\[nlrt]", " ", text).split()), line)


def _end(drawing: Drawing, word: str, marks: str, line: int) -> State | None:
    if word == EDGE_OF_DIAGRAM:
        return None
    if history := re.fullmatch(r"(?i)(.*)\[H(\*?)\]", word):
        owner = _state(drawing, history[1], line) if history[1] else None
        return drawing.history(owner, line, deep=bool(history[2]))
    state = _state(drawing, word.strip("= "), line)
    _mark(drawing, state, "<<fork>>" if word.startswith("=") else marks, line)
    return state


def _state(drawing: Drawing, word: str, line: int, *, declares: bool = False) -> State:
    """`A.B` is the state B within A."""
    if word.startswith('"') or "." not in word.strip(".") or drawing.chart.get(word):
        return (drawing.declare if declares else drawing.mention)(word.strip('"'), line)
    first, *inner = filter(None, word.split("."))
    state = drawing.mention(first, line)
    for name in inner:
        known = drawing.chart.get(name)
        drawing.open(state, line)
        is_own = known is None or state in known.lineage()
        state = drawing.mention(name if is_own else f"{state.name}.{name}", line)
    for _ in inner:
        drawing.close(line)
    return state
