"""Time and peak memory of whole processes. It needs Linux or macOS."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

_MOST_OUTPUT = 1 << 26  # bytes that are kept, from the end: a child's peak memory starts at this process's


def peak_megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


@dataclass
class Side:
    """One command, and what it has measured so far."""

    command: list[str | Path]
    folder: Path
    cold: bool = False
    statuses: tuple[int, ...] = (0,)
    times: list[float] = field(default_factory=list)
    megabytes: float = 0
    output: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    def run(self, warm_cache: str) -> None:
        with tempfile.TemporaryDirectory() as empty_cache, tempfile.TemporaryFile() as output:
            environment = {**os.environ, "HOLDTRUE_CACHE_DIR": empty_cache if self.cold else warm_cache}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)
            start = time.perf_counter()
            process = subprocess.Popen(self.command, cwd=self.folder, env=environment, stdout=output)
            _, status, usage = os.wait4(process.pid, 0)
            self.times.append(time.perf_counter() - start)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode not in self.statuses:
                sys.exit(f"{self.command} ended with status {process.returncode}")
            self.megabytes = max(self.megabytes, peak_megabytes(usage))
            output.seek(max(output.seek(0, os.SEEK_END) - _MOST_OUTPUT, 0))
            self.output = output.read().decode(errors="replace")


@dataclass(frozen=True)
class Race:
    """Commands take turns, so that a slow minute of the machine slows them all."""

    rounds: int
    cache: str

    def __call__(self, *sides: Side) -> None:
        for round_number in range(self.rounds + 1):
            for side in sides:
                side.run(self.cache)
                if round_number == 0:  # it only warms the file and kernel caches
                    side.times, side.megabytes = [], 0
