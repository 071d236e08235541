"""Replays a model that Z3 proposes, and makes it easy to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from holdtrue.core import Budget, HoldtrueError
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Attribute
from holdtrue.transform.models.model import Model
from holdtrue.transform.models.records import SavedElement, model_of, records_of
from holdtrue.transform.models.xmi_writer import xmi_text
from holdtrue.transform.verifier.questions import Question, Witness

_TIDYING_SECONDS = 2


def replayed(program: Program, question: Question, records: Sequence[SavedElement]) -> Witness | None:
    """None unless the model is valid, meets every precondition, and shows what was asked."""
    try:
        source = model_of(records, program.source)
    except (LookupError, ValueError):
        return None
    run = Execution(program, source, keep_going=True)
    try:
        xmi_text(source)  # Z3 may choose characters that XML cannot hold
        unmet = (
            breach for contract in program.preconditions for breach in breaches(contract.claim, run, is_post=False)
        )
        return None if any(source.out_of_bounds()) or any(unmet) else question.replay(run)
    except (Conflict, HoldtrueError):
        return None


def reversed_order(records: Sequence[SavedElement]) -> list[SavedElement]:
    """Z3 chooses freely what `first` and `last` give, so the other order may be the one that it meant."""
    last = len(records) - 1
    return [
        SavedElement(
            record.cls, record.values, {name: [last - at for at in links[::-1]] for name, links in record.links.items()}
        )
        for record in reversed(records)
    ]


def tidied(program: Program, question: Question, witness: Witness) -> Witness:
    """Without the links and values that play no part, and with short strings and small numbers."""
    budget = Budget(_TIDYING_SECONDS)
    for simplify in (_emptied, _with_all_strings, _with_less, _with_plainer_values):
        improved = True
        while improved and not budget.spent:
            improved = False
            for records in simplify(witness.execution.source):
                simpler = replayed(program, question, records)
                if simpler and len(simpler.execution.faults) <= len(witness.execution.faults):
                    witness, improved = simpler, True
                    break
    return witness


def _copy(model: Model) -> Model:
    return model_of(records_of(model), model.metamodel)


def _emptied(model: Model) -> Iterator[list[SavedElement]]:
    if model.elements:
        yield []


def _with_all_strings(model: Model) -> Iterator[list[SavedElement]]:
    """Two names that are the same say more than two that are both missing."""
    copy = _copy(model)
    features = ((element, feature) for element in copy.elements for feature in element.cls.features.values())
    missing = [
        (element, feature)
        for element, feature in features
        if isinstance(feature, Attribute) and feature.type.kind == "String" and not element.get(feature)
    ]
    for element, attribute in missing:
        element.store(attribute, "?")
    if missing:
        yield records_of(copy)


def _with_less(model: Model) -> Iterator[list[SavedElement]]:
    for index, record in enumerate(records_of(model)):
        for name in (*record.links, *record.values):
            element = (copy := _copy(model)).elements[index]
            element.clear(element.cls.features[name])
            yield records_of(copy)


def _with_plainer_values(model: Model) -> Iterator[list[SavedElement]]:
    """Replace one value wherever it occurs."""
    records = records_of(model)
    features = ((element, each) for element in model.elements for each in element.cls.features.values())
    used = {
        (each.type.kind, each.type.spell(value)): None
        for element, each in features
        if isinstance(each, Attribute)
        for value in element.stored(each)
    }
    texts = {text for _, text in used}
    for kind, old in used:
        plain = {"String": list(ascii_lowercase), "Integer": ["0", "1", "2", "3", "-1"]}.get(kind, [])
        better = [text for text in plain[: plain.index(old) if old in plain else None] if text not in texts]
        for new in better[: 1 if kind == "String" else None]:
            yield [
                SavedElement(
                    record.cls,
                    {name: [new if text == old else text for text in values] for name, values in record.values.items()},
                    record.links,
                )
                for record in records
            ]
