"""Reads the files of a Program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from holdtrue.core import Location, SourceError, UsageError, name_hint, read_text
from holdtrue.transform.language.contracts import contracts_of
from holdtrue.transform.language.declarations import ModelDeclaration, Unit
from holdtrue.transform.language.embedded import with_embedded_ocl
from holdtrue.transform.language.parser import parse
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.ecore import read_metamodel
from holdtrue.transform.models.metamodel import Metamodel
from holdtrue.transform.models.standard import ECORE

Files = Sequence[str] | Mapping[str, str]  # in the order of the module's header, or by the names there


@dataclass(frozen=True, slots=True)
class Setting:
    """What a module is run with. It outlives an edit of the module."""

    metamodels: Mapping[str, Metamodel]
    libraries: tuple[Unit, ...]
    superimposed: tuple[Unit, ...]
    contracts: Unit | None
    documents: Documents

    def program(self, module: Unit) -> Program:
        """Put the module together with these files. Its types are not yet checked."""
        program = Program(module, self.metamodels, self.libraries, self.superimposed, self.contracts)
        if self.contracts:
            program = replace(program, contracts=tuple(contracts_of(self.contracts, program)))
        return with_embedded_ocl(program)


def load(
    module: Unit,
    sources: Files,
    targets: Files,
    contracts: str | None = None,
    libraries: Sequence[str] = (),
    superimposed: Sequence[str] = (),
    included: Sequence[str] = (),
) -> Setting:
    if not module.targets:
        hint = "begin with 'module Name; create OUT : Target from IN : Source;'"
        raise SourceError("this is not an ATL module", Location(module.file, 1), hint)
    documents, layers = Documents(included), tuple(parse(read_text(file), file) for file in superimposed)
    for unit in (module, *layers):
        if unit.invariants:
            raise SourceError("contracts belong in a file of their own", unit.invariants[0].span)
    return Setting(
        _metamodels(module, sources, targets, documents),
        tuple(_libraries([module, *layers], libraries)),
        layers,
        None if contracts is None else parse(read_text(contracts), contracts, contracts=True),
        documents,
    )


def by_name(files: Files, names: Sequence[str], what: str) -> dict[str, str]:
    """Give each name its file. `what` is such as "source model"."""
    if not isinstance(files, Mapping):
        if len(files) != len(names):
            hint = f"give one for each of {', '.join(names)}: in that order, or as NAME=FILE"
            raise UsageError(
                f"the module needs {len(names)} {what} file{'s' * (len(names) != 1)}, not {len(files)}", hint=hint
            )
        return dict(zip(names, files, strict=True))
    for name in files:
        if name not in names:
            raise UsageError(f"the module has no {what} named {name!r}", hint=name_hint(name, names, f"{what}s"))
    if missing := [name for name in names if name not in files]:
        raise UsageError(f"the {what} {missing[0]} has no file", hint=f"give it as {missing[0]}=FILE")
    return {name: files[name] for name in names}


def _metamodels(module: Unit, sources: Files, targets: Files, documents: Documents) -> dict[str, Metamodel]:
    files = _files(module.sources, sources, "source")
    for name, file in _files(module.targets, targets, "target").items():
        first = files.setdefault(name, file)
        if first != file and (ECORE in (first, file) or read_text(first) != read_text(file)):
            place = next(model.span for model in module.targets if model.metamodel == name)
            raise SourceError(f"{name} names both metamodels, but their files differ", place)
    documents.included += [file for file in files.values() if file != ECORE]
    return {name: read_metamodel(file, name, documents) for name, file in files.items()}


def _files(models: Sequence[ModelDeclaration], files: Files, side: str) -> dict[str, str]:
    named = by_name(files, list(dict.fromkeys(model.metamodel for model in models)), f"{side} metamodel")
    return {
        name: ECORE if file.lower() == "ecore" and not Path(file).is_file() else file for name, file in named.items()
    }


def _libraries(modules: list[Unit], files: Sequence[str]) -> Iterator[Unit]:
    """`uses name` means a file that was named, or else name.atl beside the file that uses it."""
    units = [parse(read_text(file), file) for file in dict.fromkeys(files)]
    yield from units
    users = [*modules, *units]
    for user in users:  # the list grows with each library
        for used in user.libraries:
            path = Path(user.file).parent / f"{used.name}.atl"
            if not any(unit.is_named(used.name) for unit in users) and path.is_file():
                users.append(parse(read_text(str(path)), str(path)))
                yield users[-1]
