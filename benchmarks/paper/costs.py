"""RQ3: what each pair of a checker and a link policy costs, on the start of the taxi feed."""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from benchmarks import taxi_feed
from benchmarks.timing import peak_megabytes
from holdtrue.cli import tune_collector
from holdtrue.rules.engine.results import Stats
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.infuse.offline import check_file
from holdtrue.rules.options import Options
from holdtrue.rules.tree.checker import STRATEGIES
from holdtrue.rules.tree.policies import POLICIES

_RULES = Path(__file__).parent.parent / "rules"


@dataclass(frozen=True)
class Cost:
    stats: Stats
    megabytes: float
    lines: list[str]


def _measure(data: str, strategy: str, policy: str) -> Cost:
    names = ("taxi_rules.xml", "taxi_patterns.xml", "taxi_funcs.py", "taxi_funcs.py")
    files = ConstraintFiles(*(str(_RULES / name) for name in names))
    report = check_file(files, data, Options.checked(engine=strategy, links=policy), changes=False)
    if report.errors:
        raise report.errors[0]
    peak = max(peak_megabytes(resource.getrusage(who)) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Cost(report.stats, peak, report.lines)


def costs(records: int) -> dict[tuple[str, str], Cost]:
    """Each pair runs alone in a new process, so that the peak is its own."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "taxis.jsonl")
        data.write_text("\n".join(islice(taxi_feed.feed(1), records)))
        for pair in product(STRATEGIES, POLICIES):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), tune_collector) as process:
                found[pair] = process.submit(_measure, str(data), *pair).result()
    if len({tuple(cost.lines) for cost in found.values()}) > 1:
        raise AssertionError("the pairs found different links")
    return found
