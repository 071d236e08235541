"""Aldebaran `.aut`, as CADP and mCRL2 write it: a header, and then one (from, label, to) a line."""

from __future__ import annotations

import re

from holdtrue.core import MODEL_SIZE, SourceError
from holdtrue.reach.model.model import Model, ModelBuilder, Source

_NUMBER = r"\s*(\d{1,18})\s*"
_HEADER = re.compile(rf"des\s*\({_NUMBER},{_NUMBER},{_NUMBER}\)")
_TRANSITION = re.compile(rf"\({_NUMBER},(.*),{_NUMBER}\)")


def read_aut(source: Source) -> Model:
    lines = ((number, text.strip()) for number, text in enumerate(source.text.split("\n"), 1))
    (header_line, header), *transitions = (line for line in lines if line[1])
    if not (counts := _HEADER.fullmatch(header)):
        raise SourceError("expected the header des (START, TRANSITIONS, STATES)", source.location(header_line))
    start, transition_count, state_count = map(int, counts.groups())
    MODEL_SIZE.check(state_count + transition_count, "the model", source.location(header_line))

    def known(state: int, line: int) -> int:
        if state >= state_count:
            hint = f"the header declares {state_count}, numbered from 0"
            raise SourceError(f"there is no state {state}", source.place(line, str(state)), hint)
        return state

    builder = ModelBuilder(source, starts=[known(start, header_line)])
    for state in range(state_count):
        builder.state(str(state))
    for line, text in transitions:
        if not (parts := _TRANSITION.fullmatch(text)):
            raise SourceError('expected a transition such as (0, "label", 1)', source.location(line))
        builder.edge(known(int(parts[1]), line), known(int(parts[3]), line), _unquoted(parts[2].strip()), line)
    if len(transitions) != transition_count:
        message = f"the header declares {transition_count} transitions, but the file has {len(transitions)}"
        raise SourceError(message, source.location(header_line), "it may have been cut short")
    return builder.build()


def _unquoted(label: str) -> str:
    return label[1:-1].replace('\\"', '"') if len(label) > 1 and label[0] == label[-1] == '"' else label
