"""Finds the modules of the ATL Zoo, and for each its metamodels, libraries and sample models.

Few archives say all of that in a form that a program can read. So a metamodel is the file that has most of the classes
that the module names, and a sample is any file whose first element is of that metamodel.
"""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.transform.configurations import Configuration, of_build, of_launch
from holdtrue import HoldtrueError
from holdtrue.core.text import read_text
from holdtrue.transform import Transformation
from holdtrue.transform.language.declarations import Unit
from holdtrue.transform.language.expressions import Navigation, TypeName, walk
from holdtrue.transform.language.parser import parse
from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.ecore import read_metamodel
from holdtrue.transform.models.metamodel import Metamodel
from holdtrue.transform.models.standard import ECORE, UML2

_ENOUGH = 0.9  # of the classes that a module names: some name classes that were never there


@dataclass
class Module:
    unit: Unit
    archive: Path
    files: list[Path]  # of the archive, the nearest to the module first
    metamodels: dict[str, str | None]

    @property
    def name(self) -> str:
        return Path(self.unit.file).stem

    def load(self, include, contracts=None) -> Transformation:
        sides = {"source": self.unit.sources, "target": self.unit.targets}
        named = {
            side: {each.metamodel: self.metamodels[each.metamodel] for each in models} for side, models in sides.items()
        }
        libraries, users = [], [self.unit]
        for name in (f"{used.name}.atl".lower() for user in users for used in user.libraries):  # the list grows
            if (file := next((each for each in self.files if each.name.lower() == name), None)) not in (
                None,
                *libraries,
            ):
                libraries.append(file)
                users.append(parse(read_text(str(file)), str(file)))
        return Transformation(self.unit.file, **named, contracts=contracts, library=libraries, include=include)

    def samples(self, metamodel_name: str) -> list[Path]:
        """The archive's models of this metamodel."""
        metamodel = _metamodel(self.metamodels[metamodel_name])
        own = [cls for cls in metamodel.classes if cls.package.uri != ECORE] or metamodel.classes
        names = {(_namespace(uri), cls.name) for cls in own for uri in (cls.package.uri, cls.package.path)}
        return [file for file in self.files if _first_element(file) in names]

    def configured(self) -> Iterator[dict[str, Path | None]]:
        """The files of the models in each launch or build file that runs this module."""
        for file in self.files:
            for each in _configurations(file):
                if self._local(each.module, file) == Path(self.unit.file):
                    yield {name: self._local(path, file) for name, path in each.paths.items()}

    def _local(self, path: str, user: Path) -> Path | None:
        """Paths start at a project of the author's workspace, so the file whose path ends most alike is taken."""
        named = [file for file in self.files if file.name == Path(path).name]
        return max(
            named,
            key=lambda file: (_shared(file.parts[::-1], Path(path).parts[::-1]), _nearness(file, user)),
            default=None,
        )


def modules(folder: Path, scratch: Path, uml2: list[Path]) -> tuple[dict[str, list[Module]], list[HoldtrueError]]:
    """Each name with its versions, and the errors of the files that do not parse."""
    for path in sorted(folder.rglob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(scratch / path.stem)
    everywhere = [*map(str, uml2), ECORE, *_ecore_files(sorted(scratch.rglob("*")))]
    found: dict[str, list[Module]] = {}
    errors = []
    for archive in sorted(scratch.iterdir()):
        files = sorted(file for file in archive.rglob("*") if file.is_file())
        for file in (file for file in files if file.suffix == ".atl"):
            try:
                unit = parse(read_text(str(file)), str(file))
            except HoldtrueError as error:
                errors.append(error)
                continue
            if unit.targets:
                near = sorted(files, key=lambda other, file=file: -_nearness(other, file))
                names = dict.fromkeys(model.metamodel for model in (*unit.sources, *unit.targets))
                module = Module(unit, archive, near, {name: _best(unit, name, near, everywhere) for name in names})
                found.setdefault(module.name, []).append(module)
    return found, errors


def _nearness(one: Path, other: Path) -> int:
    return _shared(one.parts, other.parts)


def _shared(one, other) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def _best(unit: Unit, name: str, near: list[Path], everywhere: list[str]) -> str | None:
    nodes = [node for part in (*unit.rules, *unit.helpers) for node in walk(part)]
    read = {node.name for node in nodes if isinstance(node, Navigation)}
    used = {node.name for node in nodes if isinstance(node, TypeName) and node.metamodel == name}
    bound = {
        (each.type.name, binding.feature)
        for rule in unit.rules
        for each in rule.outputs
        if each.type.metamodel == name
        for binding in each.bindings
    }

    def score(file: str):
        classes = _metamodel(file).by_name if _metamodel(file) else {}
        features = sum(cls in classes and feature in classes[cls].features for cls, feature in bound)
        features += len(read & {feature for cls in used & classes.keys() for feature in classes[cls].features})
        return len(used & classes.keys()), features, Path(file).stem.lower() == name.lower()

    for files in (_ecore_files(near), everywhere):
        if (best := max(files, key=score, default=None)) and _metamodel(best):
            known, _, is_named = score(best)
            if (known >= _ENOUGH * len(used) and used) or (is_named and known >= len(used) / 2):
                return best
    return None


def _ecore_files(files: list[Path]) -> list[str]:
    return [str(file) for file in files if file.is_file() and _first_element(file) == ("ecore", "EPackage")]


@cache
def _metamodel(file: str) -> Metamodel | None:
    with suppress(HoldtrueError):
        return read_metamodel(file, "", Documents())
    return None


def _namespace(uri: str) -> str:
    """Only its last part counts. Models of UML2 from version 2 on differ little, so one metamodel reads them all."""
    if uri.startswith(UML2):
        return uri if "/1.0.0/" in uri else UML2
    return uri.rpartition("/")[2].lower()


@cache
def _first_element(file: Path) -> tuple[str, str] | None:
    with suppress(ElementTree.ParseError, ValueError, LookupError), file.open("rb") as stream:
        for _, node in ElementTree.iterparse(stream, ["start"]):
            if (found := re.fullmatch(r"\{(.*)\}(.*)", node.tag)) and found[2] != "XMI":
                return _namespace(found[1]), found[2]
            if not found:
                break
    return None


@cache
def _configurations(file: Path) -> list[Configuration]:
    with suppress(ElementTree.ParseError):
        if file.suffix == ".launch":
            return list(filter(None, [of_launch(file)]))
        if file.suffix == ".xml" and b"<am3.atl" in file.read_bytes():
            return list(of_build(file))
    return []
