"""The worked example: each step finds the fault that was planted for it, and no other."""

import os
import re
import subprocess
import sysconfig

import pytest

from tests.support import ROOT

SCRIPT = ROOT / "examples" / "tunnel" / "run.sh"

# For each step: what marks a fault in its output, and all such lines before the fix.
FAULTS = [
    (r"^(?:conflict|dead|unknown): .*?(?=  )", ["conflict: open_damper, spare_damper, extract"]),
    (r"^ *refuted +\S.*?(?=:|$)", ["refuted   InputIsWired", "  refuted   (Sensor2Input, none)"]),
    (r"missed +(.*)", ["post if old(self.fire): self.fans == old(self.fans)"]),
    (r"^ +(.* --\[.*)", ["not fire, not fans --[smoke]--> fire, fans --[motor_hot]--> fire, not fans"]),
    (r"sensor='(\w+)'", ["AQ2", "AQ3"]),
    (r"^(\w+) +violated", ["extract"]),
]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (readme := tmp_path / "README.md").write_text("mine")
    done = subprocess.run(["sh", SCRIPT, tmp_path], capture_output=True, timeout=300)
    assert (done.returncode, readme.read_text()) == (2, "mine")


@pytest.mark.slow
def test_each_planted_fault_is_found_and_then_gone(tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    script = ["sh", SCRIPT, tmp_path]
    done = subprocess.run(script, capture_output=True, text=True, env=os.environ | {"PATH": path}, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    # It lists only what the fixes did to the saved contracts.
    assert all(line.startswith(("+ ", "- ", "controller.contracts: ")) for line in done.stderr.splitlines())
    for step, (mark, planted) in zip(done.stdout.split("\n== ")[1:], FAULTS, strict=True):
        before, after = step.split("\nThe fix, in ")
        assert list(dict.fromkeys(re.findall(mark, before, re.MULTILINE))) == planted
        assert re.findall(mark, after, re.MULTILINE) == []
        assert len(re.findall("^> ", after, re.MULTILINE)) == 1
