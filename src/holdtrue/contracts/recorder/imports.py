"""Tells the recorder when a module that it wants has been imported."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """A finder that lets the other finders and their loaders do the work."""

    def __init__(self, wants: Callable[[str], bool], on_import: Callable[[ModuleType], None]) -> None:
        self._wants, self._on_import = wants, on_import

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not self._wants(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    watching: Any = _WatchingLoader(spec, self._on_import)
                    spec.loader = watching
                return spec
        return None


class _WatchingLoader:
    def __init__(self, spec: ModuleSpec, on_import: Callable[[ModuleType], None]) -> None:
        self._spec, self._on_import = spec, on_import
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader  # the module must see its real loader
        self._loader.exec_module(module)
        self._on_import(module)

    # `warnings` skips the frames of files with such a name, so a module's own warning still names its importer.
    exec_module.__code__ = exec_module.__code__.replace(co_filename="<holdtrue, in importlib._bootstrap>")
