"""Follows a page of the manual as a reader would, block by block, in one folder.

| Block | Must |
|---|---|
| `console` | print, for each `$ command`, the lines below it. A line `...` stands for any lines |
| `sh` | succeed line by line, but for the lines that CI's own scripts run |
| `python` | succeed, and print the `text` block that comes next, or nothing |
| any with `append=PATH` | be the next part of that file, which a command of the page then uses |
| any with `file=PATH` | be that file, which a command of the page then uses |
"""

import os
import re
import subprocess
import sys
import sysconfig
from typing import NamedTuple

from tests.support import ROOT

VERDICTS = (0, 1, 3)
INSTALL_LINES = ("pip install .", 'pip install ".[dev]"', "python -m pytest -n auto", "sh examples/flights/run.sh")


class Block(NamedTuple):
    kind: str
    text: str


def blocks_of(markdown):
    fenced = re.findall(r"(?ms)^ *(```|~~~)([^\n]*)\n(.*?)^ *\1$", markdown)
    return [Block(kind, text) for _, kind, text in fenced]


class Reader:
    def __init__(self, checkout):
        self.folder = checkout

    def follow(self, markdown):
        blocks = blocks_of(markdown)
        while blocks:
            kind, text = blocks.pop(0)
            if path := kind.partition(" file=")[2]:
                assert text == (ROOT / path).read_text("utf-8"), f"the page does not show {path} as it is"
            elif path := kind.partition(" append=")[2]:
                with (self.folder / path).open("a", encoding="utf-8") as file:
                    file.write(text)
            elif kind == "console":
                self.session(text)
            elif kind == "sh":
                self.script(text)
            elif kind == "python":
                shown = blocks.pop(0).text if blocks and blocks[0].kind == "text" else ""
                compare(text, self.run([sys.executable, "-c", text], statuses=[0]), shown)
            else:
                raise AssertionError(f"nothing runs this block:\n{text}")

    def session(self, text):
        before, *steps = re.split(r"(?m)^\$ ((?:.*\\\n)*.*)\n", text)
        assert not before, f"no command prints this:\n{before}"
        for command, shown in zip(steps[::2], steps[1::2], strict=True):
            compare(command, self.type(command, VERDICTS if shown else [0]), shown)

    def script(self, text):
        for line in text.replace("\\\n", "").splitlines():
            for command in line.partition("  #")[0].strip().split(" && "):
                if command not in INSTALL_LINES:
                    self.type(command, [0])

    def type(self, command, statuses):
        if not command.startswith("cd "):
            return self.run(["sh", "-c", command], statuses)
        self.folder = (self.folder / command.removeprefix("cd ")).resolve(strict=True)
        return ""

    def run(self, arguments, statuses):
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1"}
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        done = subprocess.run(arguments, cwd=self.folder, env=environment, timeout=300, **merged)
        assert done.returncode in statuses, f"status {done.returncode} from {arguments[-1]}\n{done.stdout}"
        return done.stdout


def compare(command, printed, shown):
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in shown.splitlines(keepends=True))
    assert re.fullmatch(pattern, printed), f"{command}\nprints\n{printed}\nbut the page shows\n{shown}"
