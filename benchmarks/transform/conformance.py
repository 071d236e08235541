"""How much of other people's ATL is parsed and run: the Zoo, and the test modules of eclipse-atl/atl."""

import zipfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from holdtrue import HoldtrueError
from holdtrue.core.text import read_text
from holdtrue.transform.interpreter.execution import Execution
from holdtrue.transform.language.checker import check
from holdtrue.transform.language.loading import load
from holdtrue.transform.language.parser import parse
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Attribute
from holdtrue.transform.models.model import Model
from holdtrue.transform.models.xmi_reader import read_model

PROJECT = "/org.eclipse.m2m.atl.tests/"


def zoo(folder: Path) -> None:
    """Modules with the same bytes count once."""
    modules = {}
    for path in sorted(folder.rglob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            modules |= {archive.read(name): name for name in archive.namelist() if name.endswith(".atl")}
    failed = []
    for content, name in modules.items():
        try:
            parse(content.decode("latin-1"), name)
        except HoldtrueError as error:
            failed.append(name)
            print(f"  {error.location}: {error.message}")
    print(f"Zoo: {len(modules) - len(failed)} of {len(modules)} distinct files parse")
    names, failed_names = ({Path(name).name for name in group} for group in (modules.values(), failed))
    print(f"Zoo: {len(names - failed_names)} of {len(names)} file names parse in every version")


def test_modules(project: Path) -> None:
    outcomes: Counter[str] = Counter()
    for launch in sorted((project / "data" / "inputs").rglob("*.launch")):
        outcome, detail = _launch(launch, project)
        outcomes[outcome] += 1
        if outcome != "expected model":
            print(f"  {launch.stem}: {outcome}: {detail}")
    print(f"ATL's {outcomes.total()} test launches: {dict(outcomes)}")


def _launch(file: Path, project: Path) -> tuple[str, str]:
    settings = {node.get("key"): node for node in ElementTree.parse(file).getroot()}
    paths = {entry.get("key"): entry.get("value", "") for entry in settings["Path"]}

    def local(path: str) -> str:
        return str(project / path.removeprefix(PROJECT))

    atl = local(settings["ATL File Name"].get("value", ""))
    try:
        module = parse(read_text(atl), atl)
        if module.unsupported:
            return "outside the subset", module.unsupported[0].description
        if len(settings.get("Superimpose", ())):
            return "outside the subset", "superimposition"
        metamodels = [paths[model.metamodel] for model in (module.source, module.target)]
        if registered := [path for path in metamodels if not path.startswith(PROJECT)]:
            return "outside the subset", f"a metamodel from Eclipse's registry, {registered[0]}"
        source, expected = (
            local(paths[module.source.name]),
            local(paths[module.target.name].replace("inputs", "expected")),
        )
        if not Path(source).exists():
            return "no input", source
        program = load(module, *map(local, metamodels), None)
        if mistake := _type_error(program):
            return "refused by the type checker", f"line {mistake.location.line}: {mistake.message}"
        execution = Execution(program, read_model(source, program.source))
        execution.run()
        wanted = read_model(expected, program.target)
    except HoldtrueError as error:
        return "error", str(error)
    if _shapes(execution.target, tuple) == _shapes(wanted, tuple):
        return "expected model", ""
    if _shapes(execution.target, sorted) == _shapes(wanted, sorted):
        return "expected model but for order", "Java's hash codes decide the order of a Set"
    return "another model", f"{len(execution.target.elements)} elements, and {len(wanted.elements)} expected"


def _type_error(program: Program) -> HoldtrueError | None:
    try:
        check(program, tolerant=True)
    except HoldtrueError as error:
        return error
    return None


def _shapes(model: Model, arrange) -> Counter[int]:
    """Colour refinement: equal for models that differ only in the order of roots."""

    def describe(element, feature, colours):
        if isinstance(feature, Attribute):
            return tuple(element.values(feature))
        return tuple(arrange(colours[other] for other in element.linked(feature)))

    colours = {element: hash(element.cls.name) for element in model.elements}
    for _ in range(8):
        colours = {
            element: hash((colour, *(describe(element, feature, colours) for feature in element.cls.features.values())))
            for element, colour in colours.items()
        }
    return Counter(colours.values())
