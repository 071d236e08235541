"""Measures `holdtrue contracts`: python -m benchmarks.contracts --help"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.contracts.dtrace import CASE, write_dtrace
from benchmarks.timing import Race, Side

CONTRACTS = [sys.executable, "-m", "holdtrue", "contracts"]
OTHER_SEEDS = range(1, 6)


def speed(race: Race, scratch: Path, calls: int, daikon: str | None) -> None:
    trace = scratch / "calls.dtrace"
    write_dtrace(trace, calls)
    sides = {"holdtrue": Side([*CONTRACTS, "infer", "--dtrace", trace], scratch)}
    if daikon:
        sides["Daikon"] = Side([*shlex.split(daikon), trace], scratch)
    race(*sides.values())
    print(f"{calls:,} calls, {trace.stat().st_size / 1e6:.0f} MB")
    for name, side in sides.items():
        ratio = side.seconds / sides["holdtrue"].seconds
        print(f"  {name:<9} {side.seconds:6.2f} s {ratio:5.1f}x {side.megabytes:6.0f} MB")


def quality(scratch: Path, case: Path) -> None:
    """Recall against the case's claims, and precision: the share of contracts that another seed does not break."""

    def summary(*words: str | Path, seed: int | None = None) -> dict[str, int]:
        program = ["--", sys.executable, "-B", "drive.py", *([str(seed)] if seed else [])] * (words[0] != "score")
        done = subprocess.run([*CONTRACTS, *words, "--format", "jsonl", *program], cwd=case, stdout=subprocess.PIPE)
        return json.loads(done.stdout.splitlines()[-1])["evidence"]

    saved = scratch / "saved.contracts"
    for options in (["--no-partitions"], []):
        saved.unlink(missing_ok=True)
        summary("infer", "--module", "subject", "--save", saved, *options)
        score = summary("score", saved, "spec.json")
        held = [1 - summary("check", saved, seed=seed)["broken"] / score["contracts"] for seed in OTHER_SEEDS]
        print(
            f"{case.name} {' '.join(options) or 'default'}: {score['follow']} of {score['claims']} claims and "
            f"{score['false_follow']} of {score['false_claims']} false ones from {score['contracts']} contracts; "
            f"{min(held):.1%} to {max(held):.1%} survive another seed"
        )


def overhead(race: Race, scratch: Path, module: str, folder: str, command: str) -> None:
    """A side that ends with a status other than 0 stops the benchmark, so the plain suite passes."""
    plain = Side(shlex.split(command), Path(folder))
    record = [*CONTRACTS, "record", "--module", module, "-o", scratch / "suite.trace", "--", *plain.command]
    recorded = Side(["sh", "-c", f"{shlex.join(map(str, record))} 2>&1"], Path(folder))
    race(plain, recorded)
    if "warning: the command" in recorded.output:
        sys.exit(f"the suite fails when it is recorded:\n{recorded.output}")
    ratio = recorded.seconds / plain.seconds
    print(f"{module}: {plain.seconds:.2f} s, recorded {recorded.seconds:.2f} s, {ratio:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.contracts")
    parser.add_argument("--only", choices=["speed", "quality", "overhead"])
    parser.add_argument("--daikon", metavar="COMMAND", help="such as 'java -cp daikon.jar daikon.Daikon'")
    parser.add_argument("--calls", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--suite", nargs=3, action="append", default=[], metavar=("MODULE", "FOLDER", "COMMAND"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        race, scratch = Race(options.rounds, folder), Path(folder)
        if options.only in (None, "speed"):
            speed(race, scratch, options.calls, options.daikon)
        for case in sorted(CASE.parent.iterdir()) if options.only in (None, "quality") else ():
            quality(scratch, case)
        for suite in options.suite if options.only in (None, "overhead") else ():
            overhead(race, scratch, *suite)


if __name__ == "__main__":
    main()
