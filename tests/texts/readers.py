"""Every parser of ours, with a sample. What a reader returns goes on to the first stage that trusts it."""

import csv
from pathlib import Path

from holdtrue import requirements
from holdtrue.contracts.export.decorators import outline_lines
from holdtrue.contracts.inference.run import contracts_of
from holdtrue.contracts.language.saved import load_saved, saved_lines
from holdtrue.contracts.logic.claims import load_claims
from holdtrue.contracts.traces.daikon.reader import read_dtraces
from holdtrue.contracts.traces.native import read_traces
from holdtrue.core.text import read_text
from holdtrue.expr.durations import parse_duration
from holdtrue.reach.charts.unfolding import unfold
from holdtrue.reach.formats.loading import load
from holdtrue.reach.values.wiring import wire_as_guards
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.transform import Transformation
from tests.support import ROOT

SAMPLES = Path(__file__).parent / "samples"
LIBRARY, CONTRACTS = ROOT / "examples" / "library", ROOT / "tests" / "contracts" / "samples"
INFUSE = ROOT / "tests" / "cases" / "infuse" / "11_number_window"


def _machine(file):
    wire_as_guards(unfold(load(file)))


def _transformation(role):
    def read(file):
        names = {"file": "Library2Site.atl", "source": "Library.ecore", "target": "Site.ecore", "model": "library.xmi"}
        files = {each: LIBRARY / name for each, name in {**names, "contracts": "contracts.ocl"}.items()} | {role: file}
        model = files.pop("model")
        return Transformation(**files).run(model).xmi

    return read


def _constraints(role):
    def read(file):
        files = {each: str(INFUSE / f"{each}.xml") for each in ("rules", "patterns")} | {role: str(file)}
        ConstraintFiles(**files, bfuncs=str(INFUSE.parent / "funcs.py"), mfuncs=None).constraints(
            changes=False, in_order=True
        )

    return read


def _saved(file):
    specification = load_saved(file)
    return [
        *saved_lines(specification),
        *(line for to in ("icontract", "deal") for line in outline_lines(specification, to)),
    ]


def _formula(file):
    with file.with_suffix(".csv").open("w", encoding="utf-8", newline="") as sheet:
        csv.writer(sheet).writerows([("id", "trigger", "delay"), ("R", "a", read_text(file))])
    requirements.load(sheet.name, cycle="100ms")


READERS = {
    "dot": (SAMPLES / "door.dot", _machine),
    "mermaid": (SAMPLES / "door.mmd", _machine),
    "plantuml": (SAMPLES / "door.puml", _machine),
    "xstate": (SAMPLES / "door.json", _machine),
    "aut": (SAMPLES / "door.aut", _machine),
    "scxml": (SAMPLES / "door.scxml", _machine),
    "atl": (LIBRARY / "Library2Site.atl", _transformation("file")),
    "ocl": (LIBRARY / "contracts.ocl", _transformation("contracts")),
    "ecore": (LIBRARY / "Library.ecore", _transformation("source")),
    "xmi": (LIBRARY / "library.xmi", _transformation("model")),
    "infuse-rules": (INFUSE / "rules.xml", _constraints("rules")),
    "infuse-patterns": (INFUSE / "patterns.xml", _constraints("patterns")),
    "contracts": (CONTRACTS / "version_1.contracts", _saved),
    "claims": (SAMPLES / "claims.json", load_claims),
    "trace": (CONTRACTS / "version_1.trace", lambda file: contracts_of(read_traces([file]))),
    "daikon": (CONTRACTS / "stack.dtrace", lambda file: contracts_of(read_dtraces([file]))),
    "formula": (SAMPLES / "formula.txt", _formula),
    "duration": (SAMPLES / "duration.txt", lambda file: parse_duration(read_text(file))),
}
