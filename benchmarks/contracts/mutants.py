"""Small random faults in a library's functions."""

import ast
import copy
import random
from collections.abc import Iterator
from pathlib import Path

_SWAPS: dict[type[ast.AST], ast.AST] = {
    ast.Lt: ast.LtE(),
    ast.LtE: ast.Lt(),
    ast.Gt: ast.GtE(),
    ast.GtE: ast.Gt(),
    ast.Eq: ast.NotEq(),
    ast.NotEq: ast.Eq(),
    ast.Is: ast.IsNot(),
    ast.IsNot: ast.Is(),
    ast.Add: ast.Sub(),
    ast.Sub: ast.Add(),
    ast.And: ast.Or(),
    ast.Or: ast.And(),
}


def mutants(files: list[Path], count: int, seed: int) -> Iterator[tuple[Path, int, str]]:
    """Each is a file, the line of its fault, and its new text."""
    trees = {file: ast.parse(file.read_text()) for file in sorted(files)}
    places = [
        (file, node)
        for file, tree in trees.items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef)
        for statement in function.body
        for node in ast.walk(statement)
        if _faulty(node)
    ]
    for file, node in random.Random(seed).sample(places, min(count, len(places))):
        yield file, node.lineno, ast.unparse(copy.deepcopy(trees[file], {id(node): _faulty(node)}))


def _faulty(node: ast.AST) -> ast.AST | None:
    changed = copy.copy(node)
    match changed:
        case ast.Compare(_, [test]) if type(test) in _SWAPS:
            changed.ops = [_SWAPS[type(test)]]
        case ast.BinOp(op=operator) | ast.AugAssign(op=operator) | ast.BoolOp(op=operator) if type(operator) in _SWAPS:
            changed.op = _SWAPS[type(operator)]
        case ast.Constant(int(number)):
            changed.value = not number if isinstance(number, bool) else number + 1
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Assign([ast.Attribute(ast.Name("self"))]):
            return ast.Pass()
        case _:
            return None
    return changed
