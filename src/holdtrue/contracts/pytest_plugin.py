"""`pytest --holdtrue-record FILE --holdtrue-module NAME`. Without those options it does nothing."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import pytest

from holdtrue.contracts.api import DEFAULT_BUDGET


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("holdtrue", "recording calls for `holdtrue contracts`").addoption
    option("--holdtrue-record", metavar="FILE", help="Write a trace of the calls into the watched modules.")
    option("--holdtrue-module", metavar="NAME", action="append", default=[], help="A module or package to watch.")
    option(
        "--holdtrue-budget", metavar="N", type=int, default=DEFAULT_BUDGET, help="Calls for each function; 0 is all."
    )
    option("--holdtrue-no-strings", action="store_true", help="Keep only the lengths of strings.")


def pytest_configure(config: pytest.Config) -> None:
    options = config.option
    if not (options.holdtrue_record or options.holdtrue_module):
        return
    if not (options.holdtrue_record and options.holdtrue_module):
        raise pytest.UsageError("--holdtrue-record and --holdtrue-module need each other")

    from holdtrue.contracts.recorder.session import Recorder, Settings
    from holdtrue.contracts.running import Options, recording_here
    from holdtrue.core import HoldtrueError

    if worker := getattr(config, "workerinput", None):
        Recorder(Settings(*worker["holdtrue"])).start()
        return
    file, stack = config.invocation_params.dir / options.holdtrue_record, ExitStack()
    try:
        chosen = Options(options.holdtrue_module, options.holdtrue_budget, not options.holdtrue_no_strings)
        config.pluginmanager.register(outcome := _Outcome())
        recording = recording_here(file, chosen, lambda: outcome.failure)
        config.pluginmanager.register(_Workers(tuple(stack.enter_context(recording))))
    except HoldtrueError as error:
        raise pytest.UsageError(str(error)) from None

    def finish() -> None:
        try:
            stack.close()
        except HoldtrueError as error:
            raise pytest.UsageError(str(error)) from None

    config.add_cleanup(finish)


class _Outcome:
    failure: str | None = None

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus:
            self.failure = f"pytest ended with status {int(exitstatus)}; its calls up to then were recorded"


class _Workers:
    """xdist's workers write into the controller's folder, from which the controller makes one trace."""

    def __init__(self, settings: tuple[object, ...]) -> None:
        self._settings = settings

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["holdtrue"] = self._settings
