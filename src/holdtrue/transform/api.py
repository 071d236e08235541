"""The library's entry points."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from copy import copy
from pathlib import Path
from typing import Literal, TypeAlias

from holdtrue.core import (
    Finding,
    Result,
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
from holdtrue.transform.language.declarations import Contract
from holdtrue.transform.language.loading import Files, by_name, load
from holdtrue.transform.language.parser import parse
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.model import Models
from holdtrue.transform.models.xmi_reader import read_models
from holdtrue.transform.models.xmi_writer import xmi_text

File: TypeAlias = str | os.PathLike[str]
Named: TypeAlias = File | Sequence[File] | Mapping[str, File]  # in the order of the module's header, or by name


class _RunResult(Result):
    def __init__(self, findings: Iterable[Finding], targets: Models) -> None:
        super().__init__(findings)
        self._targets = targets

    @property
    @deep_recursion()
    def models(self) -> dict[str, str]:
        """The XMI of each target model by its name, if the run got to its end."""
        return {name: xmi_text(model) for name, model in self._targets.items()}

    @property
    def xmi(self) -> str | None:
        """The target model, if the run got to its end."""
        if len(self._targets) > 1:
            raise UsageError(f"there are {len(self._targets)} target models", hint="take each from `models`")
        return next(iter(self.models.values()), None)


class Transformation:
    """An ATL module with its metamodels and contracts. The four edits return a new one, and write no file."""

    @deep_recursion()
    def __init__(
        self,
        file: File,
        *,
        source: Named,
        target: Named,
        contracts: File | None = None,
        library: File | Sequence[File] = (),
        superimpose: File | Sequence[File] = (),
        include: File | Sequence[File] = (),
    ) -> None:
        module = parse(read_text(os.fspath(file)), os.fspath(file))
        further = _paths(library), _paths(superimpose), _paths(include)
        self._setting = load(
            module, _named(source), _named(target), None if contracts is None else os.fspath(contracts), *further
        )
        self._program = self._setting.program(module)

    @property
    def files(self) -> list[str]:
        """Each file that was read, with the libraries and metamodels that others pointed to."""
        units = [self._program.module, *self._program.others]
        return [*(unit.file for unit in units), *self._setting.documents.roots]

    @property
    def targets(self) -> list[str]:
        """The names of the target models."""
        return list(self._program.target_metamodels)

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
    def run(self, model: Named, *, limit: int | None = MOST_BREACHES) -> _RunResult:
        """Transform XMI files, and check the contracts on them and on the result. Each lists `limit` violations."""
        if limit is not None and limit < 1:
            raise UsageError(f"limit must be 1 or more, not {limit!r}")
        program, checked = self._program, check(self._program)
        files = by_name(_named(model), list(program.source_metamodels), "source model")
        typed = {name: (file, program.source_metamodels[name]) for name, file in files.items()}
        sources = read_models(typed, Documents(self._setting.documents.included), whole=program.module.refines)
        findings, finished = checked_run(execution := Execution(program, sources), checked, limit)
        return _RunResult(findings, execution.targets if finished else {})

    @deep_recursion()
    def verify(
        self,
        *,
        only: Iterable[str] = (),
        cache: File | None = None,
        reuse: Literal["formula", "trace"] = "formula",
        timeout: float = 10,
        jobs: int | None = None,
        hazards: bool = True,
    ) -> Result:
        """Prove the postconditions for all source models, with `timeout` seconds' worth of work for each sub-goal.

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
        history = History(self._program, map(read_text, self._setting.documents.roots), store)
        verification = Verification(self._program, chosen, store, history, reuse == "trace", timeout, hazards)
        with closing(Workers(jobs or available_cores())) as workers:
            return Result(findings(verification, verification.run(workers)))

    def _edited(self, text: str) -> Transformation:
        edited = copy(self)
        edited._program = self._setting.program(parse(text, self._program.module.file))
        return edited


def _paths(files: File | Sequence[File]) -> list[str]:
    return [os.fspath(files)] if isinstance(files, str | os.PathLike) else [os.fspath(file) for file in files]


def _named(files: Named) -> Files:
    return {name: os.fspath(file) for name, file in files.items()} if isinstance(files, Mapping) else _paths(files)


def _chosen(program: Program, only: Iterable[str]) -> list[Contract]:
    known = {contract.name: contract for contract in program.postconditions}
    names = [only] if isinstance(only, str) else list(dict.fromkeys(only))
    for name in names:
        if name not in known:
            raise UsageError(f"no postcondition is named {name!r}", hint=name_hint(name, known, "postconditions"))
    return [known[name] for name in names or known]
