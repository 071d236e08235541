import importlib
import sys
import textwrap
from collections import defaultdict

import pytest

from holdtrue import contracts
from holdtrue.contracts.findings import inferred_findings
from holdtrue.contracts.inference.run import contracts_of
from holdtrue.contracts.traces.native import read_traces


class Project:
    """A module called `shop` in a folder of its own."""

    def __init__(self, folder):
        self.folder, self.trace = folder, folder / "run.trace"

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def module(self, source):
        self.write("shop.py", source)
        sys.modules.pop("shop", None)
        importlib.invalidate_caches()
        return importlib.import_module("shop")

    def recording(self, **options):
        return contracts.record("shop", to=self.trace, **options)

    def calls(self, function):
        return read_traces([self.trace]).routines[f"shop:{function}"].calls

    def values(self, function, variable):
        return self.calls(function).samples.columns[variable].tolist()

    def contracts(self, **options):
        found, trace = defaultdict(list), read_traces([self.trace])
        for finding in inferred_findings(contracts_of(trace, **options), trace)[:-1]:
            found[finding.subjects[0], finding.kind].append(finding.message)
        return found


@pytest.fixture
def project(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield Project(folder)
    sys.modules.pop("shop", None)
