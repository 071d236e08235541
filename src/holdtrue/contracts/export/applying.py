"""Puts exported decorators into the source files. Each line that it adds has a mark, so that it can be replaced."""

from __future__ import annotations

import ast
import io
import tokenize
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from holdtrue.contracts.export.decorators import Signature, decorators_of, invariant_lines, prelude
from holdtrue.contracts.language.contract import Point, Specification
from holdtrue.contracts.language.expressions import dotted
from holdtrue.core import Location, SourceError, UsageError, counted

MARK = "  # holdtrue"
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def decorated_sources(specification: Specification, library: str, folder: Path) -> tuple[dict[Path, bytes], list[str]]:
    """The new contents of the files, and an account of them. Nothing is returned unless every file can be done."""
    sources, notes = {}, []
    applied, left_out = 0, Counter[str]()
    for module in dict.fromkeys(point.module for point in specification.points.values()):
        file = _file_of(module, folder)
        source = _Source(file)
        count, reasons = source.decorate(specification, module, library)
        applied += count
        left_out += reasons
        if (content := source.content()) != source.original:
            sources[file] = content
            notes.append(f"changed {file}")
    notes += (f"left out {counted(count, 'contract')}: {reason}" for reason, count in left_out.most_common())
    return sources, [*notes, f"applied {counted(applied, 'contract')}; each added line ends with '{MARK.strip()}'"]


def _file_of(module: str, folder: Path) -> Path:
    parts = module.split(".")
    roots = [folder, folder / "src", *([folder.resolve().parent] if folder.resolve().name == parts[0] else [])]
    for root in roots:
        for file in (root.joinpath(*parts, "__init__.py"), root.joinpath(*parts[:-1], f"{parts[-1]}.py")):
            if file.is_file():
                return file
    raise UsageError(f"there is no module {module} in {folder}", hint="give the folder that it is imported from")


class _Source:
    def __init__(self, file: Path) -> None:
        try:
            self.original = file.read_bytes()
            self._encoding, _ = tokenize.detect_encoding(io.BytesIO(self.original).readline)
            lines = io.StringIO(self.original.decode(self._encoding), newline="").readlines()
            self._lines = list(_unmarked(lines))
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse("".join(self._lines))
        except (OSError, SyntaxError, ValueError, tokenize.TokenError) as error:
            raise SourceError(f"cannot read this module: {error}", Location(str(file))) from None
        self._added: dict[int, list[str]] = defaultdict(list)  # before each line

    def content(self) -> bytes:
        first = self._lines[0] if self._lines else ""
        ending = first[len(first.rstrip("\r\n")) :] or "\n"
        pieces = []
        for number, line in enumerate(self._lines, 1):
            pieces += [*(f"{added}{MARK}{ending}" for added in self._added[number]), line]
        return "".join(pieces).encode(self._encoding, "backslashreplace")

    def decorate(self, specification: Specification, module: str, library: str) -> tuple[int, Counter[str]]:
        """Returns the number of contracts that were applied, and that of the others by reason."""
        classes = {point.key: point for point in specification.classes() if point.module == module}
        pending = {key: point for key, point in specification.points.items() if point.module == module}
        applied, left_out, defined = 0, Counter[str](), set[str]()
        for top, name, node, in_class in _functions(self._tree):
            point = specification.points.get(f"{module}:{name}") or Point(module, name)
            owner = classes.get(point.owner_key)
            found = decorators_of(specification, point, owner, _signature(node, in_class), library)
            if pending.pop(point.key, None):
                applied += len(point.shown) - len(found.left_out)
                left_out.update(reason for _, reason in found.left_out)
            self._added[node.lineno] += (self._lines[node.lineno - 1][: node.col_offset] + line for line in found.lines)
            if owner and owner.key not in defined and any(line.endswith("_invariants)") for line in found.lines):
                defined.add(owner.key)
                self._added[_first_line(top)][:0] = invariant_lines(specification, owner)
        for key, point in pending.items():
            for contract in point.shown:
                if key in defined and not contract.steady:
                    applied += 1
                elif contract.steady and point.is_class:
                    left_out["only `contracts check` knows `invariant unchanged`"] += 1
                else:
                    left_out["the source has no `def` for it, as with a dataclass's `__init__`"] += 1
        if body := "\n".join(line for lines in self._added.values() for line in lines):
            self._added[self._after_the_imports()][:0] = prelude(library, body)
        return applied, left_out

    def _after_the_imports(self) -> int:
        statements = self._tree.body[ast.get_docstring(self._tree) is not None :]
        return _first_line(next(each for each in statements if not isinstance(each, ast.Import | ast.ImportFrom)))


def _unmarked(lines: list[str]) -> Iterator[str]:
    """Leave out each logical line that has the mark, since a formatter may have spread it over several."""
    marked: set[int] = set()
    start, has_mark = 0, False
    for token in tokenize.generate_tokens(partial(next, (f"{line.rstrip()}\n" for line in lines), "")):
        if token.type == tokenize.COMMENT:
            has_mark |= bool(start) and f"  {token.string}".endswith(MARK)
        elif token.type == tokenize.NEWLINE:
            marked.update(range(start, token.start[0] + 1) if has_mark else ())
            start, has_mark = 0, False
        elif token.type not in (tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
            start = start or token.start[0]
    return (line for number, line in enumerate(lines, 1) if number not in marked)


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _functions(tree: ast.Module) -> Iterator[tuple[ast.stmt, str, _Function, bool]]:
    """Each with the top statement that it is in, its name in the contracts, and whether it is in a class."""

    def inside(node: ast.AST, prefix: str) -> Iterator[tuple[str, _Function, bool]]:
        if isinstance(node, _Function):
            marks = [(dotted(decorator) or "").rpartition(".")[2] for decorator in node.decorator_list]
            role = next((f".{mark}" for mark in marks if mark in ("setter", "deleter")), "")
            yield from [] if "overload" in marks else [(f"{prefix}{node.name}{role}", node, bool(prefix))]
        elif not isinstance(node, ast.expr):
            own = f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
            yield from (found for child in ast.iter_child_nodes(node) for found in inside(child, own))

    return ((top, *found) for top in tree.body for found in inside(top, ""))


def _signature(node: _Function, in_class: bool) -> Signature:
    arguments, marks = node.args, set(map(dotted, node.decorator_list))
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    first = positional.pop(0) if in_class and positional and "staticmethod" not in marks else None
    starred = [argument.arg for argument in (arguments.vararg, arguments.kwarg) if argument]
    parts, obstacle = list(ast.walk(node)), None
    if any(isinstance(part, ast.Yield | ast.YieldFrom) for part in parts):
        obstacle = "a decorator would check a generator before it runs"
    elif any(
        getattr(part, "arg", None) == "stacklevel" or getattr(part, "attr", None) == "_getframe" for part in parts
    ):
        obstacle = "the function looks at its caller, which would be the decorator"
    elif arguments.kwarg:
        obstacle = "the decorators would take some of its **kwargs for their own"
    parameters = [*positional, *(argument.arg for argument in arguments.kwonlyargs)]
    receiver = None if "classmethod" in marks else first
    return Signature(receiver, parameters, starred, isinstance(node, ast.AsyncFunctionDef), obstacle)
