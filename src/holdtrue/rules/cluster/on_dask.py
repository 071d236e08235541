"""A pool of Dask workers: on this machine, or behind a scheduler's address."""

from __future__ import annotations

import gc
import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from importlib.metadata import version
from typing import Any

import dask.config
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError

from holdtrue.core import HoldtrueError, UsageError
from holdtrue.rules.cluster.pool import Pool

_PATIENCE = 30  # seconds, for a scheduler's first worker
_LOCAL_SETTINGS: dict[str, object] = {
    # Dask's default hands freed memory back at once, and then every block of input costs page faults.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """Each worker is a process with one thread. All listen on loopback only, and serve no pages."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=None,  # a slice cannot spill, so pausing or killing its worker would not help
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        hint = "give the address that `dask scheduler` prints, or `local`"
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}", hint=hint) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise UsageError(f"the scheduler at {address} has no workers", hint=f"run: dask worker {address}") from None
        _require_our_version(client)
        yield client


def _require_our_version(client: Any) -> None:
    ours = version("holdtrue")
    for worker, theirs in client.run(version, "holdtrue", on_error="return").items():
        if theirs != ours:
            has = f"holdtrue {theirs}" if isinstance(theirs, str) else "no holdtrue"
            raise UsageError(f"the worker at {worker} has {has}", hint=f"install holdtrue {ours} on every worker")


def pool_of(client: Any) -> Pool:
    return Pool(max(sum(client.nthreads().values()), 1), partial(_results, client))


def _results(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """A result waits on its worker until its turn. If the worker dies first, Dask runs the task again."""
    # Bound in a partial, the arguments are opaque to Dask, which would otherwise search them for its own keys.
    tasks = [partial(function, item) for item in items]
    futures = deque(client.submit(_run, task, pure=False, priority=-at) for at, task in enumerate(tasks))
    try:
        while futures:
            result = futures.popleft().result()
            if isinstance(result, HoldtrueError):
                raise result
            yield result
    except KilledWorker as error:
        hint = "it may need more memory than a worker has; --plan shows which rules keep rows for ever"
        raise UsageError(f"{error.allowed_failures + 1} workers died on the same task", hint=hint) from None
    except FutureCancelledError:
        raise UsageError("the Dask scheduler was lost, or it cancelled the work") from None
    finally:
        futures.clear()


def _run(task: Callable[[], Any]) -> Any:
    """Bad input is returned, since Dask would log it as a crash."""
    gc.set_threshold(100_000)  # as the command line does
    try:
        with redirect_stdout(sys.stderr):  # a local worker shares the driver's, where the results go
            return task()
    except HoldtrueError as error:
        return error
