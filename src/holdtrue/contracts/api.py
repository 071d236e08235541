"""The library's functions. pytest loads this package for the plugin, so they import what they need when called."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holdtrue.core import Result

DEFAULT_BUDGET = 5000


@contextmanager
def record(
    *modules: str, to: str | os.PathLike[str], budget: int = DEFAULT_BUDGET, strings: bool = True
) -> Iterator[None]:
    """Record this process's calls into `modules`, and write the trace when the block ends, however it ends.

    `budget` is the number of calls to record for each function, or 0 for all. Without `strings`, only their lengths
    are kept.
    """
    from holdtrue.contracts.running import Options, recording_here

    with recording_here(Path(to), Options(modules, budget, strings)):
        yield


def infer(*traces: str | os.PathLike[str]) -> Result:
    """The contracts of one or more traces, as findings of kind `invariant`, `pre` and `post`."""
    from holdtrue.contracts.findings import inferred_findings, require_calls
    from holdtrue.contracts.inference.run import contracts_of
    from holdtrue.contracts.traces.native import read_traces
    from holdtrue.core import Result

    trace = read_traces(map(Path, traces))
    require_calls(trace)
    return Result(inferred_findings(contracts_of(trace), trace))
