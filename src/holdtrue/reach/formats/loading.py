"""Finding out what a model is written in, and applying the user's choice of start and bad states."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from enum import Enum
from pathlib import Path
from types import ModuleType

from holdtrue.core import Location, SourceError, name_hint, read_bytes, text_of
from holdtrue.expr import run_script
from holdtrue.reach.formats.aut import read_aut
from holdtrue.reach.formats.dot import read_dot
from holdtrue.reach.formats.mermaid import read_mermaid
from holdtrue.reach.formats.objects import read_object
from holdtrue.reach.formats.scxml import read_scxml
from holdtrue.reach.model.model import Model, Source

_BY_SUFFIX: dict[str, Callable[[Source], Model]] = {
    **dict.fromkeys((".dot", ".gv"), read_dot),
    **dict.fromkeys((".mmd", ".mermaid", ".md"), read_mermaid),
    ".aut": read_aut,
}
_BY_CONTENT = {r"\A\s*des\s*\(": read_aut, r"(?m)^[ \t]*stateDiagram": read_mermaid, r"(?i)\b(di)?graph\b": read_dot}


def load(given: object, *, bad: object = (), start: object = None) -> Model:
    """`given` is a path, `FILE.py:NAME` or a machine. The states in `bad` are bad as well as those that it marks."""
    if isinstance(given, str | os.PathLike):
        given = _read_file(os.fspath(given))
    model = given if isinstance(given, Model) else read_object(given, Source())
    if not model.states:
        raise SourceError("the model has no states", model.source.location())
    named = bad if isinstance(bad, Iterable) and not isinstance(bad, str | Enum) else [] if bad is None else [bad]
    all_bad = {*model.bad, *map(model.number_of, named)}
    starts = model.starts if start is None else [model.number_of(start)]
    return replace(model, starts=starts, bad=sorted(all_bad, key=model.states.__getitem__))


def _read_file(file: str) -> Model:
    if in_script := re.fullmatch(r"(?is)(.+\.py)(?::(\w+))?", file):
        return read_object(_defined_in(in_script[1], in_script[2] or ""), Source(in_script[1]))
    suffix = Path(file).suffix.lower()
    content = read_bytes(file)
    # A zero-width space would make a second state, which looks like the first but has none of its edges.
    if suffix in (".scxml", ".xml") or (
        suffix not in _BY_SUFFIX and content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] == b"<"
    ):
        return read_scxml(content.replace("\u200b".encode(), b""), file)
    source = Source(file, text_of(content, file).replace("\u200b", "").replace("\ufeff", ""))
    if not source.text.strip():
        raise SourceError("the file is empty", Location(file))
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](source)
    for pattern, reader in _BY_CONTENT.items():
        if re.search(pattern, source.text):
            return reader(source)
    hint = "a model is DOT (.dot), SCXML (.scxml), Aldebaran (.aut), Mermaid (.mmd) or FILE.py:NAME"
    raise SourceError("this is not a model in a known format", Location(file), hint)


def _defined_in(script: str, name: str) -> object:
    if not name:
        raise SourceError("say which machine of this script is meant", Location(script), f"write {script}:NAME")
    module = ModuleType(f"holdtrue_model_{Path(script).stem}")
    with redirect_stdout(sys.stderr):
        run_script(script, module, "model")
    defined = vars(module)
    if name not in defined:
        hint = name_hint(name, (each for each in defined if not each.startswith("__")), "names")
        raise SourceError(f"the script defines no {name!r}", Location(script), hint)
    return defined[name]
