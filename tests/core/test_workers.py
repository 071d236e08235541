import threading
from concurrent.futures import Future
from contextlib import closing
from functools import partial

from holdtrue.core.workers import Workers


def test_results_come_in_order():
    with closing(Workers(3)) as workers:
        assert list(workers.ahead((partial(int, number) for number in range(50)), may_block=False)) == list(range(50))


def test_stopping_early_does_not_strand_a_task_that_waits_for_its_turn(monkeypatch):
    """A thread takes the second task and stalls, while the next thread starts on the third."""
    start, third_started, stopping = Future.set_running_or_notify_cancel, threading.Event(), threading.Event()
    made = []
    monkeypatch.setattr(Future, "__init__", lambda self, init=Future.__init__: made.append(self) or init(self))

    def stalling(future):
        if future in made[1:2]:
            stopping.wait()
        started = start(future)
        if future in made[2:3]:
            third_started.set()
        return started

    monkeypatch.setattr(Future, "set_running_or_notify_cancel", stalling)
    with closing(Workers(3)) as workers:
        results = workers.ahead((partial(int, number) for number in range(9)), may_block=False)
        assert next(results) == 0
        third_started.wait()
        threading.Timer(0.05, stopping.set).start()
        results.close()
    assert all(future.done() for future in made)
