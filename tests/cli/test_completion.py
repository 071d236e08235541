import sys

import pytest

from holdtrue.cli import main


@pytest.fixture
def completed(monkeypatch, capfd):
    def ask(instruction, words=""):
        monkeypatch.setattr(sys, "argv", ["holdtrue"])
        monkeypatch.setenv("_HOLDTRUE_COMPLETE", instruction)
        monkeypatch.setenv("COMP_WORDS", f"holdtrue {words}")
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ") + 1))
        with pytest.raises(SystemExit, match="0"):
            main()
        return capfd.readouterr().out

    return ask


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_its_script(shell, completed):
    assert f"_HOLDTRUE_COMPLETE={shell}_complete" in completed(f"{shell}_source")


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        ("re", ["plain,reach", "plain,requirements"]),
        ("reach check --format s", ["plain,sarif"]),
        ("contracts check --upd", ["plain,--update-baseline"]),
        ("check rules.py ord", ["file,ord"]),
        ("transform verify --source a", ["file,a"]),
    ],
)
def test_offers(words, offers, completed):
    assert completed("bash_complete", words).split() == offers
