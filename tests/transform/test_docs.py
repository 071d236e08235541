import re
import runpy

from tests.support import ROOT

MANUAL = (ROOT / "docs" / "transform.md").read_text("utf-8")


def test_the_manual_shows_what_the_example_prints(holdtrue, monkeypatch):
    monkeypatch.chdir(ROOT / "examples" / "library")
    command, shown = re.search(r"\$ holdtrue (.*?)\n(.*?)```", MANUAL, re.S).groups()
    assert holdtrue(*command.split())[:2] == (1, shown)


def test_the_library_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "examples" / "library")
    runpy.run_path("fix.py")
    assert capsys.readouterr().out == "1 verified, 1 refuted, 0 unknown\n2 verified, 0 refuted, 0 unknown\n"
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1])
    assert "Geometry" not in capsys.readouterr().out
