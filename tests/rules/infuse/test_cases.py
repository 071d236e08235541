"""Worked cases, whose expected output comes from INFUSE 1.0.1 and a brute-force evaluator."""

import hashlib
from itertools import islice

import pytest

from benchmarks import taxi_feed
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.infuse.offline import check_file
from holdtrue.rules.options import Options
from tests.rules.infuse.files import report_of
from tests.support import PAIRS, ROOT

CASES = sorted(path for path in (ROOT / "tests" / "cases" / "infuse").iterdir() if path.name[0].isdigit())
ENGINES = {
    "python": {"compile": "never"},
    "machine": {"compile": "always"},
    **{f"{engine}-{links}": {"engine": engine, "links": links} for engine, links in PAIRS},
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, engine):
    changes = (case / "changes.txt").exists()
    data = "changes.txt" if changes else "data.txt"
    report = report_of(case, changes=changes, data=data, functions="../funcs.py", **ENGINES[engine])
    assert (report.lines, report.errors) == ((case / "expected.txt").read_text("utf-8").splitlines(), [])


def test_the_taxi_feed_gives_what_infuse_gives(tmp_path):
    (tmp_path / "data.txt").write_text("\n".join(islice(taxi_feed.feed(1), 20_000)))
    names = ("taxi_rules.xml", "taxi_patterns.xml", "taxi_funcs.py", "taxi_funcs.py")
    files = ConstraintFiles(*(str(ROOT / "benchmarks" / "rules" / name) for name in names))
    report = check_file(files, str(tmp_path / "data.txt"), Options.checked(), changes=False)
    digest = hashlib.sha256("".join(f"{line}\n" for line in report.lines).encode()).hexdigest()
    assert (digest, report.warnings) == ("d6015198b4aa9f078bfe11a76e96d8a695881feb7dc91608fefb60983da087e4", [])
