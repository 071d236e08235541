"""Runs the test modules of eclipse-atl/atl, each as its launch file says, and compares with the expected models."""

from collections import Counter
from pathlib import Path

from benchmarks.transform.comparing import DIFFERENT, EQUAL, REORDERED, compared
from benchmarks.transform.configurations import of_launch
from holdtrue import HoldtrueError
from holdtrue.core.text import read_text
from holdtrue.transform import Transformation
from holdtrue.transform.language.parser import parse

PROJECT = "/org.eclipse.m2m.atl.tests/"


def test_modules(project: Path, options) -> None:
    outcomes: Counter[str] = Counter()
    for launch in sorted((project / "data" / "inputs").rglob("*.launch")):
        if options.only and not any(word in launch.stem for word in options.only):
            continue
        try:
            outcome, detail = _launch(launch, project, options), ""
        except HoldtrueError as error:
            outcome, detail = "error", f": {error.location}: {error.message}"
        outcomes[outcome] += 1
        if outcome != EQUAL:
            print(f"  {launch.stem}: {outcome}{detail}")
    print(f"ATL's {outcomes.total()} test launches: {dict(outcomes)}")


def _expected(file: Path) -> Path:
    """A few have another name than the launch file gives."""
    return file if file.exists() else next(file.parent.glob("expected*"), file)


def _launch(file: Path, project: Path, options) -> str:
    def local(path: str) -> str:
        if path.startswith(PROJECT):
            return str(project / path.removeprefix(PROJECT))
        return (
            str(options.uml2[0])
            if "/uml2/" in path and options.uml2
            else "Ecore"
            if path.endswith(("EMF", "Ecore"))
            else path
        )

    launch = of_launch(file)
    module = parse(read_text(local(launch.module)), local(launch.module))
    sources = {model.name: local(launch.paths[model.name]) for model in module.sources}
    if not all(Path(each).exists() for each in sources.values()):
        return "no input"
    metamodels = {
        side: {model.metamodel: local(launch.paths[model.metamodel]) for model in models}
        for side, models in (("source", module.sources), ("target", module.targets))
    }
    further = {"library": list(map(local, launch.libraries)), "superimpose": list(map(local, launch.superimposed))}
    targets = Transformation(module.file, **metamodels, **further, include=options.include).run(sources)._targets
    expected = {name: _expected(Path(local(launch.paths[name].replace("inputs", "expected")))) for name in targets}
    outcomes = {compared(model, expected[name], options.include) for name, model in targets.items()} or {DIFFERENT}
    return next(outcome for outcome in (DIFFERENT, REORDERED, EQUAL) if outcome in outcomes)
