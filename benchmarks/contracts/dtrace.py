"""Writes calls of the paper's three classes in Daikon's format 2.0, so that both tools read the same file."""

import inspect
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

CASE = Path(__file__).parents[2] / "tests" / "cases" / "contracts" / "paper"


def write_dtrace(file: Path, calls: int) -> None:
    """Runs the case's driver with one seed after another, until there are enough calls."""
    sys.path.insert(0, str(CASE))
    driver = runpy.run_path(str(CASE / "drive.py"))
    with file.open("w") as stream:
        writer = _Writer(stream, calls)
        for kind in vars(driver["subject"]).values():
            for name, function in inspect.getmembers(kind, inspect.isfunction) if inspect.isclass(kind) else ():
                setattr(kind, name, writer.wrapped(kind.__name__, function))
        seed = 0
        while writer.calls_left > 0:
            driver["main"](seed := seed + 1)


class _Writer:
    def __init__(self, stream: TextIO, calls: int) -> None:
        self._stream, self.calls_left = stream, calls
        self._declared: set[str] = set()
        stream.write("decl-version 2.0\nvar-comparability none\n\n")

    def wrapped(self, owner: str, function: Callable[..., Any]) -> Callable[..., Any]:
        parameters = list(inspect.signature(function).parameters)[1:]
        name = f"{owner}.{owner if function.__name__ == '__init__' else function.__name__}()"

        def wrapper(instance: object, *arguments: int) -> Any:
            given = dict(zip(parameters, arguments, strict=True))
            before = _fields(instance) | given
            result = function(instance, *arguments)
            if self.calls_left > 0:
                self.calls_left -= 1
                after = _fields(instance) | given | ({} if result is None else {"return": result})
                self._declare(f"{owner}:::OBJECT", "object", _fields(instance), None)
                self._sample(f"{name}:::ENTER", "enter", before, owner)
                self._sample(f"{name}:::EXIT1", "subexit", after, owner)
            return result

        return wrapper

    def _sample(self, point: str, kind: str, values: dict[str, int], owner: str) -> None:
        self._declare(point, kind, values, f"{owner}:::OBJECT" if any("." in name for name in values) else None)
        lines = "".join(f"{name}\n{int(value)}\n1\n" for name, value in values.items())
        self._stream.write(f"{point}\nthis_invocation_nonce\n{self.calls_left}\n{lines}\n")

    def _declare(self, point: str, kind: str, values: dict[str, int], parent: str | None) -> None:
        if point in self._declared:
            return
        self._declared.add(point)
        lines = [f"ppt {point}", f"ppt-type {kind}", *([f"parent parent {parent} 1"] if parent else [])]
        for name, value in values.items():
            sort = "boolean" if isinstance(value, bool) else "int"
            role = "return" if name == "return" else "variable"
            lines += [f"variable {name}", f"var-kind {role}", f"dec-type {sort}", f"rep-type {sort}"]
            lines += [f"parent {parent} 1"] if "." in name and parent else []
            lines += ["flags is_param"] if "." not in name and name != "return" else []
        self._stream.write("\n".join(lines) + "\n\n")


def _fields(instance: object) -> dict[str, int]:
    return {f"this.{name}": value for name, value in vars(instance).items()}
