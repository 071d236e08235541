"""Replays a model that Z3 proposes, and makes it easy to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from msgspec.structs import replace

from holdtrue.core import HoldtrueError
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Attribute
from holdtrue.transform.models.model import Models, elements_of
from holdtrue.transform.models.records import SavedElement, models_of, records_of
from holdtrue.transform.models.xmi_writer import xmi_text
from holdtrue.transform.verifier.questions import Question, Witness

_MOST_TRIES = 1000  # to simplify one witness


def replayed(program: Program, question: Question, records: Sequence[SavedElement]) -> Witness | None:
    """None unless the model is valid, meets every precondition, and shows what was asked."""
    try:
        sources = models_of(records, program.source_metamodels)
    except (LookupError, ValueError):
        return None
    run = Execution(program, sources, keep_going=True)
    try:
        for model in sources.values():
            xmi_text(model)  # Z3 may choose characters that XML cannot hold
            if any(model.out_of_bounds()) or any(model.instances(cls) for cls, _ in program.unread):
                return None
        unmet = (
            breach for contract in program.preconditions for breach in breaches(contract.claim, run, is_post=False)
        )
        return None if any(unmet) else question.replay(run)
    except (Conflict, HoldtrueError):
        return None


def reversed_order(records: Sequence[SavedElement]) -> list[SavedElement]:
    """Z3 chooses freely what `first` and `last` give, so the other order may be the one that it meant."""
    last = len(records) - 1
    return [
        replace(record, links={name: [last - at for at in links[::-1]] for name, links in record.links.items()})
        for record in reversed(records)
    ]


def tidied(program: Program, question: Question, witness: Witness) -> Witness:
    """Remove the links and values that play no part, and make strings short and numbers small."""
    tries = iter(range(_MOST_TRIES))
    for simplify in (_emptied, _with_all_strings, _with_less, _with_plainer_values):
        improved = True
        while improved:
            improved = False
            for _, records in zip(tries, simplify(witness.execution.sources), strict=False):
                simpler = replayed(program, question, records)
                if simpler and len(simpler.execution.faults) <= len(witness.execution.faults):
                    witness, improved = simpler, True
                    break
    return witness


def _copy(models: Models) -> Models:
    return models_of(records_of(models), {name: model.metamodel for name, model in models.items()})


def _emptied(models: Models) -> Iterator[list[SavedElement]]:
    if elements_of(models):
        yield []


def _with_all_strings(models: Models) -> Iterator[list[SavedElement]]:
    """Two names that are the same say more than two that are both missing."""
    copy = _copy(models)
    features = ((element, feature) for element in elements_of(copy) for feature in element.cls.stored.values())
    missing = [
        (element, feature)
        for element, feature in features
        if isinstance(feature, Attribute) and feature.type.kind == "String" and not element.get(feature)
    ]
    for element, attribute in missing:
        element.store(attribute, "?")
    if missing:
        yield records_of(copy)


def _with_less(models: Models) -> Iterator[list[SavedElement]]:
    for index, record in enumerate(records_of(models)):
        for name in (*record.links, *record.values):
            element = elements_of(copy := _copy(models))[index]
            element.clear(element.cls.features[name])
            yield records_of(copy)


def _with_plainer_values(models: Models) -> Iterator[list[SavedElement]]:
    """Replace one value wherever it occurs."""
    records = records_of(models)
    features = ((element, each) for element in elements_of(models) for each in element.cls.stored.values())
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
                replace(
                    record,
                    values={
                        name: [new if text == old else text for text in values]
                        for name, values in record.values.items()
                    },
                )
                for record in records
            ]
