"""Seeded properties. HYPOTHESIS_PROFILE=explore tries ten times as many seeds."""

import os

import pytest

from holdtrue import HoldtrueError
from holdtrue.transform.encoding.logic import Term, and_
from holdtrue.transform.encoding.smtlib import Script
from holdtrue.transform.encoding.work import Work
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.interpreter.execution import Execution
from holdtrue.transform.verifier.questions import Questions
from holdtrue.transform.verifier.solver import is_unsatisfiable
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
        model = generating.models(random, program)
        structure = Structure(questions.theory, model["IN"], follows_hints=attempt % 2)
        for question in asked:
            confirmed = question.replay(Execution(program, model, keep_going=True)) is not None
            assert structure.value(question.formula, {}) == confirmed
        for contract, formula in questions.assumptions.items():
            assert structure.value(formula, {}) == holds(contract, Execution(program, model))


def runs_that_end(random, program, count):
    for _ in range(count):
        run = Execution(program, generating.models(random, program))
        if all(holds(contract, run) for contract in program.preconditions):
            try:
                run.run()
            except HoldtrueError:
                continue
            yield run


@pytest.mark.parametrize("seed", range(4 * SCALE))
def test_verified_holds_on_random_models_and_the_cache_changes_no_verdict(seed, tmp_path):
    random = generating.Dice(seed, approximates=True)
    transformation = generated(random, tmp_path, 3)
    for _ in range(2):
        cached = verdicts(transformation.verify(cache=tmp_path / "cache", timeout=0.3))
        proved = [post for post in transformation._program.postconditions if cached[post.name] == "verified"]
        for run in runs_that_end(random, transformation._program, 100):
            assert all(holds(post, run) for post in proved)
        last, transformation = transformation, generating.edited(random, transformation)
    assert verdicts(last.verify(timeout=0.3, jobs=1)) == cached


@pytest.mark.parametrize("seed", range(15 * SCALE))
def test_no_claim_that_a_run_breaks_is_proved_of_imperative_rules(seed, tmp_path):
    """Each claim is also tried in negation, and for all or some elements, so that too few show as well as too many."""
    random = generating.Dice(seed, approximates=seed % 2)
    claims = []
    for cls in ("Bin", "Item", "Item"):
        body = generating.expression(random, "Claim", {"it": cls}, random.randint(1, 2))
        claims += [
            f"B!{cls}.allInstances()->{name}(it | {sign}{body})"
            for name in ("forAll", "exists")
            for sign in ("", "not ")
        ]
    claims += [f"B!Toy.allInstances()->size() {test}" for test in ("<= A!Thing.allInstances()->size()", "<> 1", "<> 2")]
    contracts = "".join(
        f"context B!Bin inv P{number}: A!Box.allInstances()->isEmpty() or {claim}\n"
        for number, claim in enumerate(claims)
    )
    program = load(write(tmp_path, generating.imperative_rules(random), contracts))._program
    questions = Questions(program, 5)
    unbroken = list(program.postconditions)
    for run in runs_that_end(random, program, 40):
        structure = Structure(questions.theory, run.sources["IN"], follows_hints=False)
        for contract in [contract for contract in unbroken if not holds(contract, run)]:
            unbroken.remove(contract)
            if isinstance(formula := questions.violated(contract.claim).formula, Term):
                # With the source model fixed, Z3 is sure to see it if the formula rules this run out.
                script = Script().continued(and_(formula, structure.description()))
                assert not is_unsatisfiable(script.text, Work(0.05), lambda: False), contract.name
