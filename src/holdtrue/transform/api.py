"""The library's entry points."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import closing
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeAlias

from holdtrue.core import (
    Finding,
    Result,
    SourceError,
    UsageError,
    Workers,
    available_cores,
    deep_recursion,
    name_hint,
    read_text,
)
from holdtrue.transform.findings.of_run import MOST_BREACHES, checked_run
from holdtrue.transform.interpreter.execution import Execution
from holdtrue.transform.language import edits
from holdtrue.transform.language.checker import check
from holdtrue.transform.language.contracts import Contract
from holdtrue.transform.language.loading import load
from holdtrue.transform.language.parser import parse
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.model import Model
from holdtrue.transform.models.xmi_reader import read_model
from holdtrue.transform.models.xmi_writer import xmi_text

File: TypeAlias = str | os.PathLike[str]


class _RunResult(Result):
    def __init__(self, findings: Iterable[Finding], target: Model | None) -> None:
        super().__init__(findings)
        self._target = target

    @property
    @deep_recursion()
    def xmi(self) -> str | None:
        """The target model, if the run got to its end."""
        return xmi_text(self._target) if self._target else None


class Transformation:
    """An ATL module with its metamodels and contracts. The four edits return a new one, and write no file."""

    @deep_recursion()
    def __init__(self, file: File, *, source: File, target: File, contracts: File | None = None) -> None:
        self._metamodels = os.fspath(source), os.fspath(target)
        module = parse(read_text(os.fspath(file)), os.fspath(file))
        self._program = load(module, *self._metamodels, None if contracts is None else os.fspath(contracts))

    @property
    def text(self) -> str:
        """The module's ATL."""
        return self._program.module.text

    def add(self, rule: str, inputs: str, outputs: str) -> Transformation:
        """Add a rule whose guard is `false`, unless there is one of that name. `inputs` is such as `s : A!Song`."""
        return self._edited(edits.added(self._program.module, rule, inputs, outputs))

    def delete(self, rule: str) -> Transformation:
        """As in the paper, this and the next two do nothing if there is no such rule."""
        return self._edited(edits.deleted(self._program.module, rule))

    def filter(self, rule: str, guard: str) -> Transformation:
        """Replace the rule's guard."""
        return self._edited(edits.filtered(self._program.module, rule, guard))

    def bind(self, rule: str, output: str, feature: str, value: str) -> Transformation:
        """Replace or add the binding `feature <- value` of the output variable."""
        return self._edited(edits.bound(self._program.module, rule, output, feature, value))

    @deep_recursion()
    def run(self, model: File, *, limit: int | None = MOST_BREACHES) -> _RunResult:
        """Transform an XMI file, and check the contracts on it and on the result. Each lists `limit` violations."""
        if limit is not None and limit < 1:
            raise UsageError(f"limit must be 1 or more, not {limit!r}")
        for construct in self._program.module.unsupported:
            raise SourceError(f"{construct.description} is not supported", construct.span)
        checked = check(self._program, tolerant=True)
        execution = Execution(self._program, read_model(os.fspath(model), self._program.source))
        findings, finished = checked_run(execution, checked, limit)
        return _RunResult(findings, execution.target if finished else None)

    @deep_recursion()
    def verify(
        self,
        *,
        only: Iterable[str] = (),
        cache: File | None = None,
        reuse: Literal["formula", "trace"] = "formula",
        timeout: float = 10,
        jobs: int | None = None,
    ) -> Result:
        """Prove the postconditions for all source models, with `timeout` seconds for each sub-goal.

        `reuse="trace"` is the paper's Algorithm 1, which can keep a "verified" that no longer holds.
        """
        from holdtrue.transform.findings.of_verification import findings
        from holdtrue.transform.verifier.cache import Cache
        from holdtrue.transform.verifier.history import History
        from holdtrue.transform.verifier.verification import Verification

        if reuse not in ("formula", "trace"):
            raise UsageError(f"reuse must be 'formula' or 'trace', not {reuse!r}")
        if reuse == "trace" and cache is None:
            raise UsageError("reuse by trace needs a cache, which holds the last run")
        if not timeout > 0:
            raise UsageError(f"timeout must be more than 0, not {timeout!r}")
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs must be 1 or more, not {jobs!r}")
        chosen, store = _chosen(self._program, only), Cache(None if cache is None else Path(cache))
        history = History(self._program, map(read_text, self._metamodels), store)
        verification = Verification(self._program, chosen, store, history, reuse == "trace", timeout)
        with closing(Workers(jobs or available_cores())) as workers:
            return Result(findings(verification, verification.run(workers)))

    def _edited(self, text: str) -> Transformation:
        edited = copy(self)
        edited._program = replace(self._program, module=parse(text, self._program.module.file))
        return edited


def _chosen(program: Program, only: Iterable[str]) -> list[Contract]:
    known = {contract.name: contract for contract in program.postconditions}
    names = [only] if isinstance(only, str) else list(dict.fromkeys(only))
    for name in names:
        if name not in known:
            raise UsageError(f"no postcondition is named {name!r}", hint=name_hint(name, known, "postconditions"))
    return [known[name] for name in names or known]
