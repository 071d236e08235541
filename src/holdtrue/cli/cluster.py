"""`holdtrue check --cluster`."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import click

from holdtrue.cli.live import notify
from holdtrue.cli.output import Progress
from holdtrue.core import Finding, UsageError, imported

if TYPE_CHECKING:
    from holdtrue.rules import Options, RuleSet

cluster_option = click.option(
    "--cluster",
    metavar="local[:N]|ADDRESS",
    help="Share the work among Dask workers: N on this machine, or those of a scheduler."
    " --jobs is then the cores for each, 1 by default.",
)


def cluster_findings(
    cluster: str, rules: RuleSet, files: dict[str | None, list[str]], options: Options, progress: Progress, **more: Any
) -> Generator[Finding, None, None]:
    workers = _local_workers(cluster, options.jobs)
    if options.stats or options.engine != "compiled":
        raise UsageError("--stats and --engine are about one process, and cannot go with --cluster")
    imported("distributed", extra="cluster", needed_by="--cluster")
    if workers is not None:
        imported("cryptography", extra="cluster", needed_by="--cluster local")
    from holdtrue.rules import ClusterRun, local_client, pool_of, remote_client

    def note(text: str) -> None:
        progress.close()
        notify(text)

    run = ClusterRun(rules, files, options, on_progress=progress.update, on_note=note, **more)
    with remote_client(cluster) if workers is None else local_client(workers) as client:
        yield from run.findings(pool_of(client, note))


def _local_workers(cluster: str, jobs: int) -> int | None:
    from holdtrue.core import available_cores

    name, colon, count = cluster.partition(":")
    if name == "local" and not colon:
        return max(available_cores() // jobs, 1)
    if name == "local" and count.isdecimal() and int(count) > 0:
        return int(count)
    if name == "local" or not colon:
        hint = "write local, local:4 for four workers, or a scheduler's address such as tcp://HOST:8786"
        raise UsageError(f"{cluster!r} names no cluster", hint=hint)
    return None
