"""A pool of Dask workers: on this machine, or behind a scheduler's address."""

from __future__ import annotations

import gc
import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from operator import itemgetter
from typing import Any

import dask.bag
import dask.config
from dask import delayed
from dask.bag.core import groupby_tasks
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from holdtrue.core import HoldtrueError, UsageError
from holdtrue.rules.cluster.pool import Pool

_PATIENCE, _LOOKS = 30, 10  # seconds that a scheduler may have no worker, and how often it is asked meanwhile
_LOCAL_SETTINGS: dict[str, object] = {
    # Dask's default hands freed memory back at once, and then every block of input costs page faults.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # Shuffled records can spill to disk, but a slice cannot, so pausing or killing its worker would not help.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
    # Dask gives a worker up for good if it is away this long after a loss, even while it restarts from a later one.
    "distributed.deploy.lost-worker-timeout": "365d",
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """Each worker is a process with one thread. All listen on loopback only, and serve no pages.

    Dask runs code for whoever connects, so they ask for a certificate that is made for this run.
    """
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
            security=True,
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        hint = "give the address that `dask scheduler` prints, or `local`"
        if dask.config.get("distributed.comm.require-encryption") or address.startswith("tls://"):
            hint = "an encrypted cluster needs tls://, and the files under distributed.comm.tls in Dask's configuration"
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


def pool_of(client: Any, on_note: Callable[[str], None] = lambda _: None) -> Pool:
    tasks = _Tasks(client, on_note)
    return Pool(max(sum(client.nthreads().values()), 1), tasks.map, tasks.shuffle)


@dataclass(frozen=True)
class _Tasks:
    """A result waits on its worker until its turn. If the worker dies first, Dask runs the task again.

    Bound in a partial, a task's arguments are opaque to Dask, which would otherwise search them for its own keys.
    """

    client: Any
    on_note: Callable[[str], None]

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        tasks = enumerate(partial(function, item) for item in items)
        return self._results(deque(self.client.submit(_run, task, pure=False, priority=-at) for at, task in tasks))

    def shuffle(self, deal: Callable[[Any], Any], deals: Sequence[Any], takers: Sequence[Any]) -> Iterator[Any]:
        """The parcels go from worker to worker, in stages if there are many."""
        dealers = [
            delayed(partial(_addressed, at, partial(deal, each), len(takers)))() for at, each in enumerate(deals)
        ]
        # Bag.groupby would hash the takers' numbers, and so give one worker several and another none.
        piles = groupby_tasks(dask.bag.from_delayed(dealers), itemgetter(0), hash=int).to_delayed()
        tasks = [delayed(partial(_taken, take))(pile) for take, pile in zip(takers, piles, strict=False)]
        return self._results(deque(self.client.compute(tasks)))

    def _results(self, futures: deque[Any]) -> Iterator[Any]:
        try:
            while futures:
                result = self._awaited(futures.popleft())
                if isinstance(result, HoldtrueError):
                    raise result
                yield result
        except KilledWorker as error:
            hint = "it may need more memory than a worker has; --plan shows which rules keep rows for ever"
            raise UsageError(f"{error.allowed_failures + 1} workers died on the same task", hint=hint) from None
        except (FutureCancelledError, CommClosedError):
            raise UsageError("the Dask scheduler was lost, or it cancelled the work") from None
        finally:
            futures.clear()

    def _awaited(self, future: Any) -> Any:
        """Dask itself would wait for ever for a new worker."""
        deserted = 0  # looks in a row that found no worker
        while not future.done():
            with suppress(TimeoutError):
                future.exception(_PATIENCE / _LOOKS)
                break
            deserted = 0 if self.client.nthreads() else deserted + 1
            if deserted == 2:  # a local worker is replaced sooner
                self.on_note(f"the cluster has no workers left; waiting up to {_PATIENCE} s for one")
            if deserted > _LOOKS:
                raise UsageError("all the cluster's workers are gone, and no new one came", hint="their logs say why")
        return future.result()


def _addressed(sender: int, deal: Callable[[], Sequence[Any]], takers: int) -> list[tuple[int, int, Any]]:
    """Each parcel with its taker and its sender. Bad input goes to all takers in its place."""
    parcels = _run(deal)
    return [(at, sender, parcels if isinstance(parcels, HoldtrueError) else parcels[at]) for at in range(takers)]


def _taken(take: Callable[[Sequence[Any]], Any], pile: Iterable[tuple[int, list[tuple[int, int, Any]]]]) -> Any:
    ((_, addressed),) = pile
    parcels = [parcel for _, _, parcel in sorted(addressed, key=itemgetter(1))]
    return next((each for each in parcels if isinstance(each, HoldtrueError)), None) or _run(partial(take, parcels))


def _run(task: Callable[[], Any]) -> Any:
    """Bad input is returned, since Dask would log it as a crash."""
    gc.set_threshold(100_000)  # as the command line does
    try:
        with redirect_stdout(sys.stderr):  # a local worker shares the driver's, where the results go
            return task()
    except HoldtrueError as error:
        return error
