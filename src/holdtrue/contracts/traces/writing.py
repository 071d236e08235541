"""Joins what the processes of a run have written into one trace. It needs no NumPy, so `record` starts quickly."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import BinaryIO

VERSION = 2
_MODULE_LINE = re.compile(rb'\["module",("[^"]*"),\{')


def write_trace(journals: Path, failure: str | None, stream: BinaryIO) -> set[str]:
    """Returns the modules that were watched. `failure` says how the run ended, unless it ended well."""
    watched: set[str] = set()
    stream.write(_line({"holdtrue": "trace", "version": VERSION}))
    for segment in sorted(journals.iterdir()):
        lines = segment.read_bytes()
        stream.write(memoryview(lines)[: lines.rfind(b"\n") + 1])
        if b'["module"' in lines:
            watched.update(map(json.loads, _MODULE_LINE.findall(lines)))
    stream.writelines([*([_line(["failed", failure])] if failure else []), _line(["end", ""])])
    return watched


def _line(entry: object) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"
