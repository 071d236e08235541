"""`holdtrue check` as a process of its own, and small rules for it."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.rules.live.brokers.servers import DEADLINE, wait_for
from tests.support import IMPORTS, at, command, one_rule

OUT = ("--format", "jsonl", "-o", "out.jsonl")


class Check:
    def __init__(self, *arguments, **options):
        with tempfile.NamedTemporaryFile(dir=".", prefix="errors-", delete=False) as errors:
            self._errors = Path(errors.name)
            self.process = subprocess.Popen(command("check", *arguments), stderr=errors, **options)

    @property
    def errors(self):
        return self._errors.read_text("utf-8")

    def wait_for(self, condition):
        def is_met():
            has_ended = self.process.poll() is not None
            met = condition()
            assert met or not has_ended, self.errors
            return met

        wait_for(is_met, lambda: self.errors)
        return self

    def says(self, text, times=1):
        return self.wait_for(lambda: self.errors.count(text) >= times)

    def listening(self):
        return self.says("listening to")

    def status(self):
        status = self.process.wait(DEADLINE)
        assert "Traceback" not in self.errors, self.errors
        return status

    def stop(self):
        self.process.terminate()
        return self.status()

    def close(self):
        self.process.kill()
        self.process.wait()
        if self.process.stdout:
            self.process.stdout.close()


def holds(file, text):
    return Path(file).exists() and text in Path(file).read_bytes()


def findings(file="out.jsonl", kind="violation"):
    """Of the lines that are whole."""
    lines = Path(file).read_bytes().split(b"\n")[:-1] if Path(file).exists() else []
    return [finding for finding in map(json.loads, lines) if finding["kind"] == kind]


def summary(file="out.jsonl"):
    return findings(file, "summary")[-1]["evidence"]


def rules(body="all(r.value >= 0 for r in recent)", window="'1s'", time="time"):
    declarations = f"s = source('s', time={time!r})\nrecent = s.window({window})"
    Path("rules.py").write_text(IMPORTS + one_rule(body, declarations), "utf-8")
    return "rules.py"


def readings(seconds, value=-1, partition=0, **fields):
    """A message for each second."""
    return [
        (partition, json.dumps({"time": at(second).isoformat(), "n": second, "value": value, **fields}).encode())
        for second in seconds
    ]


def violators(found):
    """The seconds of their readings."""
    return [finding["evidence"]["bindings"]["r"]["record"]["n"] for finding in found]
