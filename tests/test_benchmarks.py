"""CI times nothing, so only this notices when a benchmark uses a name that has gone."""

from importlib import import_module

import pytest

from tests.support import ROOT

NEED_A_PEER_OR_AN_EXTRA = {"benchmarks.requirements.spot_verdicts", "benchmarks.paper.plots"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "benchmarks").rglob("*.py")
    if not path.is_relative_to(ROOT / "benchmarks" / "rules")
}


@pytest.mark.parametrize("name", sorted(MODULES - NEED_A_PEER_OR_AN_EXTRA))
def test_a_benchmark_loads_and_runs_nothing(name, capfd):
    import_module(name)
    assert capfd.readouterr().out == ""
