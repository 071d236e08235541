"""One process's recording: which modules are watched, and the probes in their functions."""

from __future__ import annotations

import atexit
import gc
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .imports import ImportWatcher
from .journal import Journal
from .layouts import full_name, namespace, qualified_name
from .probes import YIELDS, Probe
from .repeating import RepeatingProbe
from .rewriting import Rewritten, rewrite_generated, rewrite_module
from .sampling import SamplingProbe
from .shared import Shared
from .tallying import Needs, TallyingProbe

SETTINGS_VARIABLE = "HOLDTRUE_RECORDER"
_UNITTEST = "unittest.result"


class Settings(NamedTuple):
    folder: str
    modules: Sequence[str]
    budget: int  # calls for each function; 0 is no limit
    strings: bool
    needs: str | None = None  # a JSON file that limits the trace to what some contracts need


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._journal = Journal(settings.folder)
        self._shared = Shared(self._journal, settings.strings, self._wants)
        self._snapshots = self._shared.snapshots
        self._watcher = ImportWatcher(lambda name: name == _UNITTEST or self._wants(name), self._imported)
        self._probes: list[Probe] = []
        self._replaced: list[tuple[type, str, object]] = []
        self._needs: Needs | None = None
        if settings.needs:
            with open(settings.needs, encoding="utf-8") as file:
                self._needs = json.load(file)
        self._with_outcomes = {
            part
            for key, names in (self._needs or {}).items()
            if any(name.partition(".")[0] in ("result", "yield") for name in names)
            for part in key.partition(":")[2].split(".")
        }

    def start(self) -> None:
        sys.meta_path.insert(0, self._watcher)
        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and (name == _UNITTEST or self._wants(name)):
                self._imported(module)
        atexit.register(self.flush)
        if self._needs and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def flush(self) -> None:
        try:
            for probe in self._probes:
                probe.flush()
        except OSError as error:
            self._shared.report(f"the last calls could not be recorded: {error.strerror}")

    def stop(self) -> None:
        atexit.unregister(self.flush)
        if self._watcher in sys.meta_path:
            sys.meta_path.remove(self._watcher)
        for owner, name, original in self._replaced:
            setattr(owner, name, original)
        self._shared.resting.clear()
        for probe in self._probes:
            probe.switch_off()
        self.flush()
        self._journal.close()

    def _forget(self) -> None:
        for probe in self._probes:
            if isinstance(probe, TallyingProbe):
                probe.forget()

    def _imported(self, module: ModuleType) -> None:
        if module.__name__ == _UNITTEST:
            self._follow_unittest(module.TestResult)
        if self._wants(module.__name__):
            self._watch(module)

    def _follow_unittest(self, results: Any) -> None:
        """pytest names the current test in the environment. unittest only tells its results."""
        shared, start, stop = self._shared, results.startTest, results.stopTest

        def start_test(result: object, test: Any) -> None:
            start(result, test)
            shared.unittest = "::".join(test.id().rsplit(".", 1))

        def stop_test(result: object, test: object) -> None:
            shared.unittest = None
            stop(result, test)

        self._replaced += (results, "startTest", start), (results, "stopTest", stop)
        results.startTest, results.stopTest = start_test, stop_test

    def _wants(self, name: str) -> bool:
        """A package stands for all its modules but its tests."""
        for wanted in self._settings.modules:
            if name == wanted or name.startswith(f"{wanted}."):
                parts = name.removeprefix(wanted).split(".")
                if not any(part in ("test", "tests", "conftest") or part.startswith("test_") for part in parts):
                    return True
        return False

    def _watch(self, module: ModuleType) -> None:
        name = module.__name__
        try:
            self._shared.write(["module", name, dict(self._constants(vars(module)))])
            functions, tables = _rewritten(module, self._has_outcomes)
            if tables and self._settings.strings:
                self._shared.write(["tables", name, tables])
            for function, rewritten in [*_written_functions(module, functions), *_generated_constructors(module)]:
                code = function.__code__
                place = vars(module).get("__file__") or "", code.co_firstlineno if code.co_filename[0] != "<" else None
                details = rewritten.is_method, bool(code.co_flags & YIELDS), rewritten.source
                self._shared.write(["function", f"{name}:{rewritten.name}", *place, *details])
                if probe := self._probe(function, rewritten, name):
                    self._probes.append(probe)
                    probe.switch_on()
        except Exception as error:  # noqa: BLE001 - the import must succeed as it would without us
            self._shared.report(f"{name} could not be recorded: {error}")

    def _has_outcomes(self, name: str) -> bool:
        return self._needs is None or name in self._with_outcomes

    def _probe(self, function: FunctionType, rewritten: Rewritten, module: str) -> Probe | None:
        if self._needs is None:
            return SamplingProbe(self._shared, function, rewritten, module, self._settings.budget)
        may_be_outermost = rewritten.is_method and not rewritten.is_always_inner
        if may_be_outermost or f"{module}:{rewritten.name}" in self._needs:
            parts = self._shared, function, rewritten, module, self._needs
            return RepeatingProbe(*parts) if (probe := TallyingProbe(*parts)).only_reads_fields else probe
        return None

    def _constants(self, names: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """Upper-case names of the module and of its classes, and the classes and members of Enums that it can name."""
        for name, value in list(names.items()):
            if not issubclass(type(value), type):
                if name.isupper():
                    yield prefix + name, self._snapshots.value(value)
                continue
            if not prefix and self._has_only_real_subclasses(value):
                yield name, ("class", self._snapshots.class_of(value).key)
            if issubclass(value, Enum):
                for member, held in namespace(value).get("_member_map_", {}).items():
                    yield f"{prefix}{name}.{member}", self._snapshots.value(held)
            elif not prefix and full_name(value) == f"{names['__name__']}:{name}":
                yield from self._constants(dict(namespace(value)), f"{name}.")

    def _has_only_real_subclasses(self, kind: type) -> bool:
        """The ancestors of a class do not tell whether it meets a protocol, or is registered with another's ABC."""
        is_own = self._wants(full_name(kind).partition(":")[0]) and not namespace(kind).get("_is_protocol")
        return type(kind) is type or is_own


def _rewritten(
    module: ModuleType, has_outcomes: Callable[[str], bool]
) -> tuple[dict[CodeType, Rewritten], dict[str, str]]:
    get_source = getattr(vars(module).get("__loader__"), "get_source", None)
    if not (source := get_source and get_source(module.__name__)):
        return {}, {}
    return rewrite_module(source, vars(module).get("__file__") or "<unknown>", has_outcomes)


def _written_functions(
    module: ModuleType, rewritten: dict[CodeType, Rewritten]
) -> Iterator[tuple[FunctionType, Rewritten]]:
    # The collector finds a function wherever a decorator has put it.
    functions = [held for held in gc.get_referrers(vars(module)) if type(held) is FunctionType]
    for function in sorted(functions, key=lambda function: function.__code__.co_firstlineno):
        if function.__globals__ is vars(module) and function.__code__ in rewritten:
            yield function, rewritten[function.__code__]


def _generated_constructors(module: ModuleType) -> Iterator[tuple[FunctionType, Rewritten]]:
    classes = {id(value): value for value in vars(module).values() if issubclass(type(value), type)}
    for kind in classes.values():
        function = namespace(kind).get("__init__")
        is_own = full_name(kind).startswith(f"{module.__name__}:")
        if is_own and type(function) is FunctionType and function.__code__.co_filename.startswith("<"):
            yield function, rewrite_generated(function, f"{qualified_name(kind)}.__init__")


def start_from_environment() -> None:
    if SETTINGS_VARIABLE in os.environ:
        Recorder(Settings(*json.loads(os.environ[SETTINGS_VARIABLE]))).start()
