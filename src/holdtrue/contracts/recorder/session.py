"""One process's recording: which modules are watched, and the probes in their functions."""

from __future__ import annotations

import gc
import json
import os
import sys
from collections.abc import Iterator, Sequence
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .imports import ImportWatcher
from .journal import Journal
from .layouts import full_name, namespace, qualified_name
from .probes import Probe, Shared
from .rewriting import Rewritten, rewrite_generated, rewrite_module
from .snapshots import Snapshots

SETTINGS_VARIABLE = "HOLDTRUE_RECORDER"
_YIELDS = 0x20 | 0x200


class Settings(NamedTuple):
    folder: str
    modules: Sequence[str]
    budget: int  # calls for each function; 0 is no limit
    strings: bool


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._journal = Journal(settings.folder)
        self._snapshots = Snapshots(settings.strings)
        self._shared = Shared(self._journal, self._snapshots, settings.budget)
        self._watcher = ImportWatcher(self._wants, self._watch)
        self._probes: list[Probe] = []

    def start(self) -> None:
        sys.meta_path.insert(0, self._watcher)
        for name, module in list(sys.modules.items()):
            if self._wants(name) and type(module) is ModuleType:
                self._watch(module)

    def stop(self) -> None:
        if self._watcher in sys.meta_path:
            sys.meta_path.remove(self._watcher)
        self._shared.resting.clear()
        for probe in self._probes:
            probe.switch_off()
        self._journal.close()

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
            self._journal.write(["module", name, dict(self._constants(vars(module)))])
            functions, tables = _rewritten(module)
            if tables and self._settings.strings:
                self._journal.write(["tables", name, tables])
            for function, rewritten in [*_written_functions(module, functions), *_generated_constructors(module)]:
                code = function.__code__
                place = vars(module).get("__file__") or "", code.co_firstlineno if code.co_filename[0] != "<" else None
                details = rewritten.is_method, bool(code.co_flags & _YIELDS), rewritten.source
                self._journal.write(["function", f"{name}:{rewritten.name}", *place, *details])
                self._probes.append(Probe(self._shared, function, rewritten, name))
                self._probes[-1].switch_on()
        except Exception as error:  # noqa: BLE001 - the import must succeed as it would without us
            self._shared.report(f"{name} could not be recorded: {error}")

    def _constants(self, names: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """Upper-case names of the module and of its classes, and the members of the Enums that it can name."""
        for name, value in list(names.items()):
            if not issubclass(type(value), type):
                if name.isupper():
                    yield prefix + name, self._snapshots.value(value)
            elif issubclass(value, Enum):
                for member, held in namespace(value).get("_member_map_", {}).items():
                    yield f"{prefix}{name}.{member}", self._snapshots.value(held)
            elif not prefix and full_name(value) == f"{names['__name__']}:{name}":
                yield from self._constants(dict(namespace(value)), f"{name}.")


def _rewritten(module: ModuleType) -> tuple[dict[CodeType, Rewritten], dict[str, str]]:
    get_source = getattr(vars(module).get("__loader__"), "get_source", None)
    if not (source := get_source and get_source(module.__name__)):
        return {}, {}
    return rewrite_module(source, vars(module).get("__file__") or "<unknown>")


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
