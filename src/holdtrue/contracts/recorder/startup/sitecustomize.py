"""Starts the recorder in each Python process of a traced command, whose PYTHONPATH begins with this folder."""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_holdtrue_recorder"
_OLDEST_PYTHON = (3, 11)


class _Finder:
    """Loads the recorder under a name of its own, and without `__file__`, so that coverage.py does not measure it."""

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        package, _dot, part = name.partition(".")
        if package != _PACKAGE:
            return None
        path = os.path.join(os.path.dirname(_HERE), (part or "__init__") + ".py")
        return ModuleSpec(name, _Loader(name, path), is_package=not part)


class _Loader(SourceFileLoader):
    def exec_module(self, module: object) -> None:
        exec(compile(self.get_data(self.path), "<" + self.name + ">", "exec"), vars(module))


def _start_recorder() -> None:
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    try:
        session = import_module(_PACKAGE + ".session")
    finally:
        sys.meta_path.remove(finder)
    session.start_from_environment()


def _run_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
if sys.version_info >= _OLDEST_PYTHON:
    _start_recorder()
_run_hidden_sitecustomize()
