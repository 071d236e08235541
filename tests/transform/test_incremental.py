import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from holdtrue import HoldtrueError
from holdtrue.cli import transform_watch
from holdtrue.transform.verifier.cache import Cache, Settled
from holdtrue.transform.verifier.history import LastRun
from tests.transform.support import CASES, arguments, load, verdicts, write

MUSIC = CASES / "music_catalogue"
SAMPLE = Path(__file__).parent / "cache_version_1"


def test_the_four_operators_edit_the_text_in_place(tmp_path):
    original = load(write(tmp_path, "rule R { from t : A!Thing (t.on) -- why\n to i : B!Item (n <- 1), r : B!Bin }"))
    edited = (
        original.filter("R", "t.n > 0").bind("R", "i", "n", "2").bind("R", "i", "on", "true").bind("R", "r", "top", "i")
    )
    assert "(t.n > 0) -- why\n to i : B!Item (n <- 2, on <- true), r : B!Bin (top <- i) }" in edited.text
    assert "from b : A!Box (false)" in original.add("S", "b : A!Box", "r : B!Bin").text
    assert "rule" not in original.delete("R").text
    assert original.add("R", "b : A!Box", "r : B!Bin").delete("X").filter("X", "true").text == original.text
    with pytest.raises(HoldtrueError, match="no output named 'j'"):
        original.bind("R", "j", "n", "1")


def test_an_edit_solves_only_the_formulas_that_it_changes(tmp_path):
    music = load(MUSIC)
    music.verify(cache=tmp_path)
    assert music.bind("Song2Track", "t", "title", "'x'").verify(cache=tmp_path).summary.evidence["solver_calls"] == 0
    result = music.bind("Song2Track", "t", "length", "s.seconds").verify(cache=tmp_path)
    assert verdicts(result)["PositiveLength"] == "refuted"
    assert result.summary.evidence["subgoals"]["proved_again"] == 1
    added = music.add("Bonus", "a : Music!Album, s : Music!Song", "t : Player!Track").verify(cache=tmp_path)
    assert (added.summary.evidence["subgoals"]["new"], added.summary.evidence["solver_calls"]) == (7, 0)
    assert music.verify(cache=tmp_path).findings[1].evidence["gone"] == ["(Bonus)"]


def test_reuse_by_trace_follows_algorithm_1(tmp_path):
    er2rel = load(CASES / "er2rel")
    er2rel.verify(cache=tmp_path)
    finding, _ = er2rel.filter("R2R", "false").verify(cache=tmp_path, reuse="trace").findings
    reused = [goal["name"] for goal in finding.evidence["subgoals"] if goal["answered_by"] == "trace"]
    assert reused == ["(S2S, E2R, E2R)", "(none, E2R, E2R)"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:20],
        lambda text: "\0\xff" * 9,
        lambda text: text.replace('"version":1', '"version":2'),
        lambda text: json.dumps(json.loads(text) | {"content": {"witness": None, "forged": True}}),
    ],
    ids=["cut short", "noise", "a later version", "a refutation turned into a proof"],
)
def test_a_damaged_cache_is_ignored_and_rebuilt(damage, tmp_path):
    music = load(MUSIC)
    first = music.verify(cache=tmp_path)
    for entry in tmp_path.iterdir():
        entry.write_text(damage(entry.read_text()), "latin-1")
    second = music.verify(cache=tmp_path)
    assert verdicts(second) == verdicts(first)
    assert second.summary.evidence["solver_calls"] == first.summary.evidence["solver_calls"]
    assert "damaged" in second.summary.evidence["warnings"][0]
    assert music.verify(cache=tmp_path).summary.evidence["solver_calls"] == 0


def test_a_cache_of_version_1_still_opens(tmp_path):
    cache = Cache(shutil.copytree(SAMPLE, tmp_path / "cache"))
    entries = [cache.get(file.stem, LastRun if file.stem.startswith("run-") else Settled) for file in SAMPLE.iterdir()]
    assert entries
    assert None not in entries
    assert load(MUSIC).verify(cache=tmp_path / "cache").summary.evidence["subgoals"]["new"] == 0


def test_no_answer_of_an_earlier_encoding_is_reused(tmp_path):
    result = load(MUSIC).verify(cache=shutil.copytree(SAMPLE, tmp_path / "cache"), reuse="trace")
    assert result.summary.evidence["subgoals"]["reused"] == 0


def test_processes_share_a_cache_and_one_may_be_killed(tmp_path):
    command = [sys.executable, "-m", "holdtrue", "transform", "verify", *arguments(MUSIC), "--cache", tmp_path]
    victim, *others = (subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3))
    while not any(tmp_path.iterdir()) and victim.poll() is None:
        pass
    victim.kill()
    victim.wait()
    assert [process.wait() for process in others] == [1, 1]
    summary = load(MUSIC).verify(cache=tmp_path).summary.evidence
    assert (summary["solver_calls"], summary["warnings"]) == (0, [])


def test_watch_outlives_a_broken_file_and_verifies_each_edit(holdtrue, tmp_path, monkeypatch):
    folder = shutil.copytree(CASES / "club_resolution" / "before", tmp_path / "club")
    after = (CASES / "club_resolution" / "after" / "transform.atl").read_text()
    pauses = iter(["module", None, after, None])

    def sleep(_seconds):
        if (text := next(pauses, KeyboardInterrupt)) is KeyboardInterrupt:
            raise KeyboardInterrupt
        if text:
            (folder / "transform.atl").write_text(text)

    monkeypatch.setattr(transform_watch.time, "sleep", sleep)
    status, output, errors = holdtrue("transform", "verify", *arguments(folder), "--watch", "--subgoals")
    assert status == 130
    assert "unexpected end of the file" in errors
    assert "refuted   (Team2Squad): solved again" in output
    assert "verified  (Team2Squad, Team2Squad): reused" in output


def test_an_unknown_is_tried_again_only_after_an_edit_or_with_more_time(tmp_path):
    rule = "rule R { from t : A!Thing to i : B!Item (name <- 'a'.toUpper()) }"
    upper = load(write(tmp_path, rule, "context B!Item inv P: self.name = 'A'"))

    def verify(transformation, timeout):
        result = transformation.verify(cache=tmp_path / "cache", timeout=timeout)
        return verdicts(result)["P"], result.summary.evidence["solver_calls"] > 0

    assert [verify(upper, timeout) for timeout in (1, 1, 2)] == [
        ("unknown", True),
        ("unknown", False),
        ("unknown", True),
    ]
    assert verify(upper.bind("R", "i", "name", "'a'.toLower()"), 2) == ("refuted", True)


def test_proving_one_postcondition_keeps_the_history_of_the_others(tmp_path):
    music = load(MUSIC)
    music.verify(cache=tmp_path)
    music.verify(cache=tmp_path, only=["HasStart"])
    assert music.verify(cache=tmp_path).summary.evidence["subgoals"]["new"] == 0


def test_watch_outlives_the_loss_of_the_chosen_postcondition(holdtrue, tmp_path, monkeypatch):
    folder = shutil.copytree(MUSIC, tmp_path / "music")
    pauses = iter(range(2))

    def sleep(_seconds):
        if next(pauses, None) is None:
            raise KeyboardInterrupt
        (folder / "contracts.ocl").write_text("")

    monkeypatch.setattr(transform_watch.time, "sleep", sleep)
    status, _, errors = holdtrue("transform", "verify", *arguments(folder), "--watch", "--only", "HasStart")
    assert status == 130
    assert "no postcondition is named 'HasStart'" in errors
