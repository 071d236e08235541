"""How often the paper's Compare is right, on random pairs of the kind that it was made for.

Each pair has three signals, no constant attribute, no dead member, and one trigger that implies the other.
The truth is the exact answer under the paper's own semantics.
"""

import argparse
import itertools
import random
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.requirements import plants
from holdtrue import requirements
from holdtrue.requirements.paper.run import check_as_in_the_paper

SIGNALS = "abc"
READINGS = ("prose", "pseudo-code")


def formula(rng: random.Random) -> str:
    literals = [rng.choice(["", "not "]) + name for name in rng.sample(SIGNALS, rng.randint(1, 2))]
    return rng.choice([" and ", " or "]).join(literals)


def implies(one: str, other: str) -> bool:
    valuations = itertools.product((False, True), repeat=len(SIGNALS))
    return all(eval(f"not ({one}) or ({other})", dict(zip(SIGNALS, values, strict=True))) for values in valuations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=3000)
    wanted, rng = parser.parse_args().pairs, random.Random(0)
    truths: Counter[str] = Counter()
    answers: Counter[tuple[str, str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        while truths.total() < wanted:
            rows = [(name, *(formula(rng) for _ in range(6))) for name in ("R1", "R2")]
            if not implies(rows[0][1], rows[1][1]):
                continue
            sheet = requirements.load(plants.write_sheet(Path(folder, "pair.csv"), rows), semantics="paper")
            counts = requirements.check(sheet, only="conflict").summary.evidence["counts"]
            if counts["dead"]:
                continue
            truth = "inconsistent" if counts["conflict"] else "consistent"
            truths[truth] += 1
            for reading in READINGS:
                said = check_as_in_the_paper(sheet, reading, None)[-1].evidence["counts"]
                answers[reading, max(said, key=said.get), truth] += 1
    print(
        "| Method | Inconsistent (wrongly) | Consistent (wrongly) | Unknown | Conflicts found |\n|---|---|---|---|---|"
    )
    print(f"| exact | {truths['inconsistent']:,} | {truths['consistent']:,} | 0 | {truths['inconsistent']:,} |")
    for reading in READINGS:
        said = {answer: sum(answers[reading, answer, truth] for truth in truths) for answer in (*truths, "unknown")}
        cells = [
            f"{said[one]:,} ({said[one] - answers[reading, one, one]:,})" for one in ("inconsistent", "consistent")
        ]
        found = answers[reading, "inconsistent", "inconsistent"]
        print(f"| paper, {reading} | {' | '.join(cells)} | {said['unknown']:,} | {found:,} |")


if __name__ == "__main__":
    main()
