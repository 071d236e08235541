import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

from holdtrue.cli import run
from tests.support import ROOT

CHECK = "requirements check requirements.csv --cycle 100ms"


@pytest.fixture(autouse=True)
def airlock(folder):
    shutil.copytree(ROOT / "examples" / "airlock", folder, dirs_exist_ok=True)


def mend(folder):
    sheet = folder / "requirements.csv"
    sheet.write_text(sheet.read_text().replace("passed('2s')", "passed('4s')"))


def test_decision_diagrams_need_less_than_a_gigabyte():
    environment = {name: value for name, value in os.environ.items() if name != "OXIDD_STACK_SIZE"}
    done = subprocess.run(
        [sys.executable, "-m", "holdtrue", *CHECK.split()],
        env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
        capture_output=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (1, b"")


def test_the_mended_airlock_is_consistent_but_not_realizable(folder, capsys):
    mend(folder)
    assert run(f"{CHECK} --witnesses".split()) == 0
    assert capsys.readouterr().out.count("witness: ") == 6
    assert run(f"{CHECK} --signals signals.csv".split()) == 1
    assert "the plant sets" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "status", "printed"),
    [
        (CHECK, 1, "6 requirements: 1 conflict"),
        (f"{CHECK} --only trivial", 0, "only checked for trivial"),
        (f"{CHECK} --timeout 1e-9", 3, "the time limit"),
        (f"{CHECK} --pairs", 1, "requirement  inconsistent  consistent"),
        (f"{CHECK} --method paper", 1, "inconsistent: case "),
        (f"{CHECK} --method paper --only dead", 2, "--only has no effect with --method paper"),
        (f"{CHECK} --reading prose", 2, "--reading has no effect with --method exact"),
        (f"{CHECK} -o requirements.csv", 2, "would be lost"),
        ("requirements check requirements.csv", 2, "help: state it, as in --cycle 100ms"),
        ("requirements check none.csv", 2, "none.csv: error: no such file"),
        ("requirements export requirements.csv --cycle 1s --to smv", 0, "LTLSPEC NAME siren"),
    ],
)
def test_statuses(arguments, status, printed, capsys):
    assert run(arguments.split()) == status
    output = capsys.readouterr()
    assert printed in (output.err if status == 2 else output.out)


def test_json_goes_to_a_file(folder):
    assert run(f"{CHECK} --format json -o out.json".split()) == 1
    conflict, summary = json.loads((folder / "out.json").read_text())
    assert (conflict["kind"], conflict["subjects"]) == ("conflict", ["interlock", "evacuate", "shelter"])
    assert conflict["location"] == {"file": "requirements.csv", "line": 2}
    assert summary["evidence"]["counts"]["conflict"] == 1
