"""The recorder inside other processes: commands, pytest, xdist and coverage.py."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from holdtrue.contracts.traces.native import read_traces
from tests.support import command

SHOP = """
    import contextlib
    def double(n):
        return 2 * n
    def branches(n):
        for step in range(n):
            if step == 2:
                break
        else:
            return (
                n
            )
        with contextlib.suppress(KeyError):
            if n == 4:
                raise KeyError
        try:
            if n == 5:
                raise ValueError
        finally:
            n += 1
        if n > 100:
            n = 0
    def only_a_docstring():
        "Nothing."
    def numbers(n):
        while n:
            n -= 1
            yield n
    def one_line(n): return n if n else None
    def falls_off(n):
        if n:
            n += 1
"""
TESTS = """
    import pytest, shop
    @pytest.mark.parametrize("n", range(6))
    def test_double(n):
        assert shop.double(n) == n + n
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]


def record(holdtrue, *program):
    return holdtrue("contracts", "record", "--module", "shop", "-o", "run.trace", "--", *program)


def other_pythons():
    """Whichever of the supported versions this machine has. They need not have holdtrue."""
    found = filter(None, (shutil.which(f"python3.{minor}") for minor in {11, 12, 13} - {sys.version_info.minor}))
    return [python for python in found if not subprocess.run([python, "-V"], capture_output=True).returncode]


@pytest.fixture(autouse=True)
def shop(project):
    project.write("shop.py", SHOP)


@pytest.mark.parametrize(
    ("ending", "warning"),
    [("os._exit(3)", "ended with status 3"), ("1 / 0", "ended with status 1"), ("os.kill(os.getpid(), 9)", "signal 9")],
)
def test_a_program_that_crashes_yields_its_calls(project, holdtrue, ending, warning):
    status, _, errors = record(holdtrue, sys.executable, "-c", f"import os, shop; shop.double(4); {ending}")
    assert (status, warning in errors) == (0, True)
    assert project.values("double", "result") == [8]


def test_an_interrupted_run_yields_its_contracts(project):
    program = "import shop, time; shop.double(4); print('ready', flush=True); time.sleep(60)"
    words = command("contracts", "infer", "--module", "shop", "--", sys.executable, "-c", program)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0) as run:
        assert run.stderr.readline() == "ready\n"
        os.killpg(run.pid, signal.SIGTERM)
        output, errors = run.communicate(timeout=60)
    assert "result == 2 * n" in output
    assert "warning: the command was" in errors


def test_children_are_recorded_too(project, holdtrue):
    program = """
        import os, subprocess, sys, shop
        shop.double(1)
        if not os.fork():
            shop.double(2)
            os._exit(0)
        os.wait()
        shop.double(3)
        subprocess.run([sys.executable, "-c", "import shop; shop.double(4)"])
    """
    project.write("main.py", program)
    record(holdtrue, sys.executable, "main.py")
    assert sorted(project.values("double", "n")) == [1, 2, 3, 4]


def test_the_programs_own_sitecustomize_still_runs(project, holdtrue, monkeypatch):
    project.write("site/sitecustomize.py", "MARK = 21")
    monkeypatch.setenv("PYTHONPATH", "site")
    record(holdtrue, sys.executable, "-c", "import shop, sitecustomize; shop.double(sitecustomize.MARK)")
    assert project.values("double", "result") == [42]


def test_other_versions_of_python_record_the_same(project, holdtrue):
    if not (pythons := other_pythons()):
        pytest.skip("there is no other Python 3.11 to 3.13")
    traces = set()
    for python in (sys.executable, *pythons):
        record(holdtrue, python, "-c", "import shop; list(map(shop.branches, range(5))); list(shop.numbers(2))")
        traces.add(project.trace.read_text())
    assert len(traces) == 1


def test_a_tracer_gets_the_same_lines_in_every_version(project, holdtrue):
    program = """
        import contextlib, shop, sys
        lines = []
        def trace(frame, event, _):
            if frame.f_globals is vars(shop):
                if event == "line" and lines[-1:] != [frame.f_lineno]: lines.append(frame.f_lineno)
                return trace
        sys.settrace(trace)
        for n in (0, 3, 4, 5):
            with contextlib.suppress(ValueError):
                shop.branches(n), shop.falls_off(n), list(shop.numbers(n))
        with open("lines", "w") as file: print(lines, file=file)
    """
    project.write("main.py", program)
    for python in (sys.executable, *other_pythons()):
        subprocess.run([python, "main.py"], check=True)
        plain = (project.folder / "lines").read_text()
        record(holdtrue, python, "main.py")
        assert (project.folder / "lines").read_text() == plain, python


def test_coverage_figures_stay_as_they_were(project, holdtrue):
    program = """
        import contextlib, shop
        for n in (0, 3, 4, 5):
            with contextlib.suppress(ValueError):
                shop.branches(n)
        shop.only_a_docstring(), list(shop.numbers(2)), shop.one_line(0), shop.falls_off(0)
    """
    project.write("main.py", program)
    measure = [sys.executable, "-m", "coverage", "run", "--branch", "main.py"]

    def figures():
        subprocess.run([sys.executable, "-m", "coverage", "json", "-q"], check=True)
        return json.loads((project.folder / "coverage.json").read_text())["files"]

    subprocess.run(measure, check=True)
    plain = figures()
    record(holdtrue, *measure)
    assert figures() == plain
    assert len(project.calls("branches").samples) == 4


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_the_plugin_records_each_test(project, workers):
    project.write("test_shop.py", TESTS)
    subprocess.run([*PYTEST, *workers, "--holdtrue-record", "run.trace", "--holdtrue-module", "shop"], check=True)
    assert sorted(project.calls("double").origins) == [f"test_shop.py::test_double[{n}]" for n in range(6)]
    assert read_traces([project.trace]).warnings == []


def test_the_plugin_is_inert_unless_asked_for(project):
    check = "assert not [name for name in sys.modules if '_recorder' in name or name in ('numpy', 'z3')]"
    project.write(
        "test_shop.py", f"import sys\ndef test_it(pytestconfig):\n  {check}\n  pytestconfig.option.holdtrue_record"
    )
    assert subprocess.run(PYTEST).returncode == 0
