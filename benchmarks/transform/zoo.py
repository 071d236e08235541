"""Runs the ATL Zoo on its sample models, and proves generated contracts of it."""

import tempfile
from collections import Counter
from contextlib import suppress
from itertools import islice, product
from pathlib import Path

from benchmarks.transform.archives import Module, modules
from benchmarks.transform.comparing import DIFFERENT, EQUAL, REORDERED, compared
from holdtrue import HoldtrueError

_MOST_SAMPLES, _MOST_CONTRACTS = 8, 5
_NO_OUTPUT, _STOPS = "runs, and the Zoo has no output for that input", "stops"
_NOT_RUN = ("no sample input", "no metamodel")
_BEST_FIRST = [EQUAL, REORDERED, DIFFERENT, _NO_OUTPUT, _STOPS, *_NOT_RUN]


def run(folder: Path, options) -> None:
    """A name counts once, by its best version."""
    outcomes: Counter[str] = Counter()
    for name, versions in _chosen(folder, options):
        results = (_run(module, options) for module in versions)
        outcome, detail = min(results, key=lambda result: _BEST_FIRST.index(result[0]))
        outcomes[outcome] += 1
        print(f"  {name}: {outcome}{detail and ': '}{detail}", flush=True)
    tried = outcomes.total() - sum(outcomes[each] for each in _NOT_RUN)
    print(f"Zoo: {tried - outcomes[_STOPS]} of the {tried} modules with sample input run: {dict(outcomes)}")


def prove(folder: Path, options) -> None:
    """A name counts once, by its first version that is not refused."""
    outcomes: Counter[str] = Counter()
    verdicts: Counter[str] = Counter()
    for name, versions in _chosen(folder, options):
        outcome, detail, counts = "no metamodel", "", {}
        for module in (each for each in versions if all(each.metamodels.values())):
            try:
                outcome, detail, counts = _prove(module, options)
                break
            except HoldtrueError as error:
                outcome, detail = "refused", f"{error.location}: {error.message}"
        outcomes[outcome] += 1
        verdicts.update(counts)
        print(f"  {name}: {outcome} {dict(counts) or ''} {detail}", flush=True)
    print(f"Zoo: {outcomes.total()} modules: {dict(outcomes)}; contracts: {dict(verdicts)}")


def _chosen(folder: Path, options):
    with tempfile.TemporaryDirectory() as scratch:
        found, errors = modules(folder, Path(scratch), options.uml2)
        for error in errors:
            print(f"  does not parse: {error.location}: {error.message}")
        yield from (each for each in found.items() if not options.only or any(word in each[0] for word in options.only))


def _run(module: Module, options) -> tuple[str, str]:
    """Inputs that a launch or build file names come first. Without any, each sample is tried against each output."""
    if not all(module.metamodels.values()):
        return "no metamodel", ", ".join(name for name, file in module.metamodels.items() if not file)
    sources, targets = module.unit.sources, module.unit.targets
    samples = {model.name: module.samples(model.metamodel) for model in (*sources, *targets)}
    named = [each for each in module.configured() if all(each.get(one.name) in samples[one.name] for one in sources)]
    guessed = islice(product(*(samples[model.name] for model in sources)), _MOST_SAMPLES)
    results = []
    for files in named or [dict(zip((model.name for model in sources), each, strict=True)) for each in guessed]:
        inputs = {model.name: files[model.name] for model in sources}
        try:
            result = module.load(options.include).run(inputs)
        except HoldtrueError as error:
            results.append((_STOPS, f"{error.location}: {error.message}"))
            continue
        if not result._targets:
            results.append((_STOPS, result.findings[0].message))
        elif all(files.get(model.name) in samples[model.name] for model in targets):
            outcomes = [_compared(model, [files[name]], options) for name, model in result._targets.items()]
            results.append(
                (max(outcomes, key=_BEST_FIRST.index), " ".join(str(each) for each in files.values() if each))
            )
        else:
            others = {name: [each for each in samples[name] if each not in inputs.values()] for name in result._targets}
            outcome = max(
                (_compared(model, others[name], options) for name, model in result._targets.items()),
                key=_BEST_FIRST.index,
            )
            detail = f"none of its {sum(map(len, others.values()))} models of the target is equal"
            results.append((_NO_OUTPUT, detail) if outcome == DIFFERENT else (outcome, ""))
    outcome, detail = min(results, key=lambda result: _BEST_FIRST.index(result[0]), default=("no sample input", ""))
    return outcome, detail * (outcome != EQUAL)


def _compared(model, files, options) -> str:
    outcomes = [DIFFERENT]
    for file in files:
        with suppress(HoldtrueError):
            outcomes.append(compared(model, file, options.include))
    return min(outcomes, key=_BEST_FIRST.index)


def _prove(module: Module, options):
    if not (claims := _contracts(module, options)):
        return "no contract", "", {}
    contracts = Path(module.unit.file).with_suffix(".ocl")
    contracts.write_text("".join(claims), "utf-8")
    *findings, summary = (
        module.load(options.include, contracts).verify(jobs=1, timeout=options.timeout, hazards=False).findings
    )
    counts = {kind: summary.evidence[kind] for kind in ("verified", "refuted", "unknown")}
    if not any(counts.values()):
        return "conflict", next(each.message for each in findings if each.kind == "conflict"), {}
    reasons = dict.fromkeys(each.message for each in findings if each.kind == "unknown")
    counts["mistakes"] = sum(each.kind == "mistake" for each in findings)
    return "all unknown" if counts["unknown"] == len(claims) else "decided", " | ".join(reasons), counts


def _contracts(module: Module, options) -> list[str]:
    """Each required feature of a class that is created is set, or else each bound one. Defaults do not count.

    Of more than a few, some are taken at even steps.
    """
    program = module.load(options.include)._program
    required, bound = {}, {}
    for output in (output for rule in program.rules.values() for output in rule.outputs):
        cls = program.class_of(output.type)
        for name, feature in cls.stored.items():
            test = f'self."{name}"->notEmpty()' if feature.many else f'not self."{name}".oclIsUndefined()'
            claim = f'--@post\ncontext "{cls.metamodel.name}"!"{cls.full_name}" inv "{cls.name}.{name}": {test}\n'
            if getattr(feature, "default", None) is None:
                if feature.lower:
                    required[cls.name, name] = claim
                elif any(binding.feature == name for binding in output.bindings):
                    bound[cls.name, name] = claim
    claims = list((required or bound).values())
    return claims[:: max(len(claims) // _MOST_CONTRACTS, 1)][:_MOST_CONTRACTS]
