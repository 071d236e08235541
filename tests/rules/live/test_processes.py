"""Real processes, on pipes and growing files. They wait for conditions, and never measure time."""

import gzip
import json
import random
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.client import HTTPConnection

import pytest

from tests.rules.live.scripted import links_in, read_findings
from tests.support import IMPORTS, ROOT, at, command

DEMO, EXAMPLES = ROOT / "src" / "holdtrue" / "cli" / "demo_files", ROOT / "examples"
HEARTBEAT = """
beats = source("beats", time="time")
@rule
def alive():
    return any(beat.ok for beat in beats.window("1s"))
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


class Running:
    def __init__(self, process, folder):
        self.process, self._folder = process, folder

    def write(self, *lines):
        self.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.process.stdin.flush()

    def wait_for(self, pattern, stream="out"):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, (self._folder / stream).read_text("utf-8"))
            assert match or not has_ended, (self._folder / "err").read_text("utf-8")
            return match

        return wait_until(found)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(120)


@pytest.fixture
def start(folder):
    (folder / "heartbeat.py").write_text(IMPORTS + HEARTBEAT)

    @contextmanager
    def started(*arguments):
        with (
            open("out", "wb") as out,
            open("err", "wb") as err,
            subprocess.Popen(command(*arguments), stdin=subprocess.PIPE, stdout=out, stderr=err) as process,
        ):
            try:
                yield Running(process, folder)
            finally:
                process.kill()

    return started


def beat(seconds):
    return json.dumps({"time": at(seconds).isoformat(), "ok": True})


def test_a_slow_pipe_is_checked_as_it_comes_and_as_strictly_as_a_fast_one(start):
    with start("check", "heartbeat.py", "-") as running:
        running.write(beat(0), beat(100_000))
        running.wait_for("alive: violation .*\n  at 2025-03-10T08:00:01Z")
        running.write(beat(5))
        assert running.process.wait(120) == 2
        running.wait_for("<stdin>:3: error: .* is late.*\n.*--lateness", "err")


def test_the_idle_clock_fires_a_heartbeat_and_the_metrics_show_it(start, folder):
    def metrics():
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/metrics")
        with connection.getresponse() as response:
            return dict(line.rsplit(" ", 1) for line in response.read().decode().splitlines() if line[0] != "#")

    with start(
        "check", "heartbeat.py", "-", "--lateness=0", "--idle=100ms", "--metrics=0", "--format=jsonl"
    ) as running:
        port = int(running.wait_for(r"http://127.0.0.1:(\d+)/metrics", "err")[1])
        running.write(beat(0), beat(0), beat(-1), "{")
        wait_until(lambda: metrics().get('holdtrue_violations_total{rule="alive"}') == "1.0")
        shown = metrics()
        assert running.stop() == 1
    assert shown['holdtrue_records_total{source="beats"}'] == "2.0"
    assert shown['holdtrue_late_records_total{source="beats"}'] == "1.0"
    assert shown['holdtrue_bad_records_total{source="beats"}'] == "1.0"
    assert [value for name, value in shown.items() if name.startswith("holdtrue_window_rows")] == ["0.0"]
    assert float(shown["holdtrue_lag_seconds"]) > 0
    found, summary = read_findings(folder / "out")
    assert (found["evidence"]["time"], summary["kind"]) == ("2025-03-10T08:00:01Z", "summary")


@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_kills_and_rotations_lose_and_repeat_nothing(kills, start, folder, holdtrue):
    def by_id(findings):
        found = (f for f in findings if f["kind"] == "violation")
        return [
            (f["subjects"], f["evidence"]["time"], [b["record"]["id"] for b in f["evidence"]["bindings"].values()])
            for f in found
        ]

    chance, log, found = random.Random(kills), folder / "feed.csv", folder / "found.jsonl"
    header, *rows = gzip.decompress((DEMO / "flights.csv.gz").read_bytes()).splitlines(keepends=True)
    rows.sort(
        key=lambda row: datetime.fromisoformat(row.split(b",")[1].decode()) + chance.random() * timedelta(minutes=30)
    )
    arguments = (
        "check",
        DEMO / "rules.py",
        log,
        "--lateness=30m",
        "--idle=never",
        "--format=jsonl",
        "--state=state",
        "-o",
        found,
    )
    share = len(rows) // kills + 1
    log.touch()
    holdtrue(*arguments)  # a file that is rotated before any state exists is not the check's to read
    for turn in range(kills):
        with start(*arguments, "--follow", "--metrics=0") as running:
            running.wait_for("metrics are at", "err")
            log.rename(f"feed.csv.{turn}")
            with log.open("wb", buffering=0) as file:
                part = [header, *rows[turn * share : (turn + 1) * share]]
                last_before_the_kill = chance.randrange(len(part))
                for number, row in enumerate(part):
                    file.write(row)
                    if number < last_before_the_kill:
                        time.sleep(0.0005)
                    elif number == last_before_the_kill:
                        running.process.kill()
    assert holdtrue(*arguments)[0] == 1
    offline = json.loads(holdtrue("check", DEMO / "rules.py", DEMO / "flights.csv.gz", "--format=json")[1])
    assert sorted(by_id(read_findings(found))) == sorted(by_id(offline)) != []
    assert read_findings(found)[-1]["message"] == offline[-1]["message"]


def test_sigterm_leaves_the_waiting_records_to_the_next_run(start, folder, holdtrue):
    (folder / "feed.jsonl").write_text("".join(f"{beat(second)}\n" for second in (0, 60, 120)))
    arguments = ("check", "heartbeat.py", "feed.jsonl", "--lateness=1m", "--idle=never", "--state=s", "--format=jsonl")
    with start(*arguments, "--follow") as running:
        running.wait_for("violation")
        assert running.stop() == 1
    first = read_findings(folder / "out")
    second = [json.loads(line) for line in holdtrue(*arguments)[1].splitlines()]
    assert first[-1]["evidence"]["waiting"] == 2
    assert [time for time, _, _ in links_in(first + second)] == ["2025-03-10T08:00:01Z", "2025-03-10T08:01:01Z"]


@pytest.mark.parametrize(
    ("arguments", "table"),
    [
        (("reach", "check", EXAMPLES / "reach" / "drone.dot"), EXAMPLES / "reach" / "flight.csv"),
        (
            (
                "requirements",
                "monitor",
                EXAMPLES / "airlock" / "requirements.csv",
                "--cycle=1s",
                "--signals",
                EXAMPLES / "airlock" / "signals.csv",
            ),
            EXAMPLES / "airlock" / "trace.csv",
        ),
    ],
    ids=["reach", "requirements"],
)
def test_the_other_commands_follow_a_feed_past_bad_rows(arguments, table, start, folder, holdtrue):
    def without_places(findings):
        return sorted((f["kind"], f["subjects"], f["message"]) for f in findings)

    status, offline, _ = holdtrue(*arguments, table, "--format=json")
    header, first, *others = table.read_text("utf-8").splitlines()
    with start(*arguments, "-", "--follow", "--format=jsonl") as running:
        running.write(header, first, "too,short", ",".join("?" * len(header.split(","))), *others)
        running.wait_for('"kind"')
        assert running.stop() == status == 1
    online = read_findings(folder / "out")
    assert without_places(online) == without_places(json.loads(offline))
    assert online[-1]["evidence"]["skipped"] == 2


def test_a_stray_first_message_does_not_stop_reach(start, folder):
    values = dict.fromkeys(["armed", "charging", "gps", "radio", "parachute", "battery", "wind"], 0)
    with start("reach", "check", EXAMPLES / "reach" / "drone.dot", "-", "--follow", "--format=jsonl") as running:
        running.write('{"online": true}', json.dumps(values | {"state": "docked"}))
        running.process.stdin.close()
        assert running.process.wait(120) == 3
    evidence = read_findings(folder / "out")[-1]["evidence"]
    assert (evidence["skipped"], evidence["rows"]) == (1, 1)


def test_signals_end_a_check_whose_output_is_blocked(start, folder):
    (folder / "feed.jsonl").write_text("".join(f"{beat(10 * second)}\n" for second in range(2000)))
    arguments = command("check", "heartbeat.py", "feed.jsonl", "--follow", "--format=jsonl")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        assert wait_until(lambda: process.terminate() or process.poll()) == -signal.SIGTERM
