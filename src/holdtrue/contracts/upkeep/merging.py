"""`infer --save` on a file that exists."""

from __future__ import annotations

from holdtrue.contracts.checking.verdicts import Judge, judges
from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.saved import Saved
from holdtrue.contracts.logic.reduction import irredundant
from holdtrue.contracts.traces.trace import Trace
from holdtrue.contracts.upkeep.editing import Editor


def merged(saved: Saved, fresh: Specification, trace: Trace) -> Editor:
    """A run of a few tests loses nothing: an inferred line goes only if the run shows that it no longer fits."""
    editor, old = Editor(saved), saved.specification
    for module, constants in fresh.constants.items():
        editor.define(module, constants)
    read = {routine.module for routine in trace.routines.values() if routine.source}
    defined = {*trace.lineages, *trace.routines, *(routine.point().owner_key for routine in trace.routines.values())}
    kept: dict[str, list[Contract]] = {}
    for point, judge in judges(old, trace):
        key = point.key
        found = {contract.line for contract in fresh.points[key].contracts} if key in fresh.points else set()
        for contract in point.contracts if saved.version == 1 else ():  # it has no record of what was inferred
            if contract.line in found:
                editor.remember(point, contract)
        is_gone = point.module in read and key not in defined
        kept[key] = _review(point, found, judge, editor, is_gone=is_gone)
    for key, point in fresh.points.items():
        new = _additions(point, kept.get(key, []), fresh, editor)
        if new or key in old.points or (point.mutators is not None and not saved.inferred.get(key)):
            editor.declare(point, kept.get(key, []))
        for contract in new:
            editor.add(point, contract)
    return editor


def _review(point: Point, found: set[str], judge: Judge, editor: Editor, *, is_gone: bool) -> list[Contract]:
    """Remove the inferred lines that no longer fit, point out the user's, and return what stays."""
    kept = []
    for contract in point.contracts:
        reason = "it is no longer in the code" if is_gone else None
        if contract.line not in found and judge.is_called:
            if (verdict := judge.verdict(contract)).broken:
                reason = f"{verdict.broken[0]} breaks it"
            elif verdict.is_unseen:
                reason = verdict.undecided
            elif contract.changes is None and (name := judge.lacks(contract)):
                reason = f"there is no {name}"
        if reason and editor.is_inferred(point, contract):
            editor.remove(point, contract, reason, for_good=False)
            continue
        if reason:
            editor.note("!", point, contract, f"kept, but {reason}")
        kept.append(contract)
    return kept


def _additions(point: Point, kept: list[Contract], fresh: Specification, editor: Editor) -> list[Contract]:
    """The contracts that the user has not seen before, and that do not follow from those in the file."""
    lines = {contract.line for contract in kept}

    def is_new(contract: Contract) -> bool:
        if contract.line in lines or editor.is_inferred(point, contract):
            return False
        if contract.kind == "raises":
            return all(each.kind != "raises" for each in kept)
        premises = [each.expr for each in kept if each.kind == contract.kind]
        constants = fresh.constants[point.module]
        return bool(contract.raises or irredundant([contract.expr], premises, point.sorts, constants))

    new = list(filter(is_new, point.contracts))
    return new if kept or not all(contract.goes_without_saying for contract in new) else []
