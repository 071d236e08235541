"""Seeded properties. HYPOTHESIS_PROFILE=explore tries ten times as many seeds."""

import os

import pytest

from holdtrue.transform.encoding.logic import Term
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.interpreter.execution import Execution
from holdtrue.transform.verifier.questions import Questions
from tests.transform import generating
from tests.transform.formulas import Structure
from tests.transform.support import load, verdicts, write

SCALE = 10 if os.environ.get("HYPOTHESIS_PROFILE") == "explore" else 1


def generated(random, folder, postconditions):
    return load(write(folder, generating.rules(random), generating.contracts(random, postconditions)))


def holds(contract, run):
    return not any(breaches(contract.claim, run, is_post=contract.is_post))


@pytest.mark.parametrize("seed", range(30 * SCALE))
def test_each_formula_is_true_of_just_the_models_that_the_interpreter_confirms(seed, tmp_path):
    random = generating.Dice(seed, approximates=False)
    program = generated(random, tmp_path, 6)._program
    questions = Questions(program, 60)
    asked = [questions.violated(contract.claim) for contract in program.postconditions]
    asked += [obligation.question for obligation in questions.hazards()]
    assert all(isinstance(question.formula, Term) for question in asked)
    for attempt in range(8):
        model = generating.model(random, program.source)
        structure = Structure(questions.theory, model, follows_hints=attempt % 2)
        for question in asked:
            confirmed = question.replay(Execution(program, model, keep_going=True)) is not None
            assert structure.value(question.formula, {}) == confirmed
        for contract, formula in zip(program.preconditions, questions.assumptions, strict=True):
            assert structure.value(formula, {}) == holds(contract, Execution(program, model))


@pytest.mark.parametrize("seed", range(4 * SCALE))
def test_verified_holds_on_random_models_and_the_cache_changes_no_verdict(seed, tmp_path):
    random = generating.Dice(seed, approximates=True)
    transformation = generated(random, tmp_path, 3)
    for _ in range(2):
        cached = verdicts(transformation.verify(cache=tmp_path / "cache", timeout=1))
        program = transformation._program
        for _ in range(60):
            run = Execution(program, generating.model(random, program.source), keep_going=True)
            if all(holds(contract, run) for contract in program.preconditions):
                run.run()
                assert all(holds(post, run) for post in program.postconditions if cached[post.name] == "verified")
        last, transformation = transformation, generating.edited(random, transformation)
    fresh = verdicts(last.verify(timeout=1))
    # A busy machine can turn either verdict into "unknown".
    assert all(cached[name] == fresh[name] or "unknown" in (cached[name], fresh[name]) for name in fresh)
