"""Which triggers can occur, according to Spot. This runs in whichever Python has Spot.

The argument is a file from `holdtrue requirements export --to ltl`. In it, a row named never-ID forbids ID's trigger.
"""

import json
import re
import resource
import sys
import time

import spot

MOST_BYTES = 6 << 30

resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
with open(sys.argv[1]) as lines:
    formulas = {match[1]: spot.formula(match[2]) for line in lines if (match := re.match(r"/\* (.*?) \*/ (.*)", line))}
start = time.perf_counter()
kept = [formula for name, formula in formulas.items() if not name.startswith("never-")]
automaton = spot.translate(spot.formula.And(kept), "any", "low")
blocked = [
    name.removeprefix("never-")
    for name, never in formulas.items()
    if name.startswith("never-") and not automaton.intersects(spot.translate(spot.formula.Not(never)))
]
print(json.dumps({"seconds": time.perf_counter() - start, "blocked": blocked, "version": spot.version()}))
