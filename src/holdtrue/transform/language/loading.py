"""Reads the files of a Program."""

from __future__ import annotations

from pathlib import Path

from holdtrue.core import Location, SourceError, read_text
from holdtrue.transform.language.contracts import contracts_of
from holdtrue.transform.language.declarations import Unit
from holdtrue.transform.language.parser import parse
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.ecore import read_metamodel


def load(module: Unit, source_file: str, target_file: str, contracts_file: str | None) -> Program:
    """Not yet type-checked."""
    if module.source is None or module.target is None:
        hint = "begin with 'module Name; create OUT : Target from IN : Source;'"
        raise SourceError("this is not an ATL module", Location(module.file, 1), hint)
    if module.invariants:
        raise SourceError("contracts belong in a file of their own", module.invariants[0].span)
    source = target = read_metamodel(source_file, module.source.metamodel)
    if module.target.metamodel != source.name:
        target = read_metamodel(target_file, module.target.metamodel)
    elif read_text(source_file) != read_text(target_file):
        raise SourceError(f"{source.name} names both metamodels, but their files differ", module.target.span)
    others = [parse(read_text(file), file) for file in library_files(module)]
    contracts = []
    if contracts_file is not None:
        others.append(parse(read_text(contracts_file), contracts_file, contracts=True))
        contracts = contracts_of(others[-1], source.name, target.name)
    return Program(module, module.source, module.target, source, target, tuple(others), tuple(contracts))


def library_files(module: Unit) -> list[str]:
    """`uses name` means name.atl beside the module. If that is missing, the checker finds what was needed of it."""
    paths = (Path(module.file).parent / f"{name}.atl" for name in module.libraries)
    return [str(path) for path in paths if path.is_file()]
