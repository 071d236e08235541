"""Measures the contracts of a real library: python -m benchmarks.contracts.libraries --help"""

import argparse
import json
import os
import random
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.contracts.mutants import mutants

_TESTS = "test*.py", "*_test.py"
_MEMORY, _CPU_SECONDS = 4 << 30, 30  # a mutant may loop for ever


class Library:
    """A copy of a source distribution."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.module, self.folder, self.options = options.module, folder, options
        self.tests = sorted(
            {str(file.relative_to(folder)) for pattern in _TESTS for file in (folder / options.tests).rglob(pattern)}
        )
        self.package = next(path for path in (folder / "src" / self.module, folder / self.module) if path.is_dir())

    def pytest(self, files: list[str] | None = None) -> list[str]:
        words = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", "addopts=", "--tb=no"]
        return [self.options.python, *words, *(files or self.tests)]

    def run(self, command: list[str], *, is_limited: bool = False) -> subprocess.CompletedProcess[str]:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
            resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))

        paths = os.pathsep.join(filter(None, [str(self.package.parent), os.environ.get("PYTHONPATH")]))
        return subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": paths},
            capture_output=True,
            text=True,
            preexec_fn=limit if is_limited else None,
        )

    def contracts(self, *words: str, files: list[str] | None = None, is_limited: bool = False) -> list[dict[str, Any]]:
        command = [*shlex.split(self.options.holdtrue), "contracts", *words, "--format", "jsonl", "--"]
        done = self.run([*command, *self.pytest(files)], is_limited=is_limited)
        if not (done.stdout or is_limited):
            sys.exit(done.stderr)
        return list(map(json.loads, done.stdout.splitlines()))

    def infer(self, files: list[str] | None = None) -> list[dict[str, Any]]:
        (self.folder / "saved").unlink(missing_ok=True)
        return self.contracts("infer", "--module", self.module, "--save", "saved", files=files)

    def seconds(self, command: list[str]) -> float:
        """Of CPU time, which other work on the machine disturbs less."""
        before = os.times()
        self.run(command)
        return sum(os.times()[2:4]) - sum(before[2:4])


def halves(library: Library) -> None:
    """Infer from every other test file and check on the rest, both ways round."""
    broken = tested = total = 0
    for learnt, checked in ((library.tests[::2], library.tests[1::2]), (library.tests[1::2], library.tests[::2])):
        inferred = library.infer(learnt)[-1]["evidence"]
        total += inferred["contracts"] + inferred.get("obvious", 0)
        *findings, summary = library.contracts("check", "saved", files=checked)
        broken += summary["evidence"]["broken"]
        tested += summary["evidence"]["broken"] + summary["evidence"]["held"]
        for finding in findings if library.options.verbose else ():
            if finding["kind"] == "violation":
                print(f"    {finding['message']}")
    print(f"  other half: {broken} of {total} break ({broken / total:.1%}); {tested} were tested")


def caught_mutants(library: Library) -> None:
    library.infer()
    sources = [file for file in library.package.rglob("*.py") if "tests" not in file.parts[-2:]]
    caught = total = 0
    for file, line, text in mutants(sources, library.options.count, library.options.seed):
        original = file.read_bytes()
        file.write_text(text)
        is_caught = any(each["kind"] == "violation" for each in library.contracts("check", "saved", is_limited=True))
        file.write_bytes(original)
        caught, total = caught + is_caught, total + 1
        if library.options.verbose:
            print(f"    {file.name}:{line} {'caught' if is_caught else 'missed'}", flush=True)
    print(f"  mutants: {caught} of {total} break a contract")


def exports(library: Library) -> None:
    library.infer()
    for target in ("icontract", "deal"):
        words = ["contracts", "export", "saved", "--to", target, "--apply", "."]
        applied = library.run([*shlex.split(library.options.holdtrue), *words])
        suite = library.run(library.pytest())
        print(f"  {target}: {(applied.stdout + applied.stderr).splitlines()[-1].partition(';')[0]}")
        *lines, summary = suite.stdout.splitlines()
        print(*(f"    {line}" for line in lines if line.startswith(("FAILED", "ERROR"))), f"    {summary}", sep="\n")


def speed(library: Library) -> None:
    library.infer()
    check = [*shlex.split(library.options.holdtrue), "contracts", "check", "saved", "--", *library.pytest()]
    rounds = [(library.seconds(library.pytest()), library.seconds(check)) for _ in range(3)]
    plain, checked = map(statistics.median, zip(*rounds, strict=True))
    verdict = library.contracts("check", "saved")[-1]["message"]
    print(f"  check: {plain:.2f} s plain, {checked:.2f} s checked, {checked / plain:.1f}x; {verdict}")


def sample(library: Library) -> None:
    found = [each for each in library.infer()[:-1] if "inherited_from" not in each["evidence"]]
    for finding in random.Random(library.options.seed).sample(found, min(library.options.count, len(found))):
        print(json.dumps(finding))


def main() -> None:
    measures = {"halves": halves, "speed": speed, "mutants": caught_mutants, "sample": sample, "exports": exports}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.contracts.libraries")
    parser.add_argument("module")
    parser.add_argument("folder", type=Path, help="an unpacked source distribution, which is left as it is")
    parser.add_argument("--tests", default="tests", help="the folder of its tests")
    parser.add_argument("--python", default=sys.executable, help="one with pytest, icontract, deal and what they need")
    parser.add_argument("--holdtrue", default=f"{shlex.quote(sys.executable)} -m holdtrue", metavar="COMMAND")
    parser.add_argument("--only", choices=measures, action="append")
    parser.add_argument("--count", type=int, default=40, help="of mutants, or of contracts in the sample")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    for name in options.only or ("halves", "speed", "exports"):
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(options.folder, Path(scratch, "library"), ignore=shutil.ignore_patterns("*.pyc"))
            measures[name](Library(options, copy))


if __name__ == "__main__":
    main()
