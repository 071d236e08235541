"""Starts the recorder, in the user's command or in this process."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from holdtrue.contracts.recorder.session import SETTINGS_VARIABLE, Recorder, Settings
from holdtrue.contracts.recorder.shared import CURRENT_TEST
from holdtrue.contracts.recorder.tallying import Needs
from holdtrue.contracts.traces.writing import write_trace
from holdtrue.core import Location, UsageError, written_whole

if TYPE_CHECKING:
    from holdtrue.contracts.traces.trace import Trace

_STARTUP = Path(__file__).parent / "recorder" / "startup"
_STANDARD_ERROR = 2
_GRACE_SECONDS = 2
_WHY_NOT_IMPORTED = (
    "give the name that `import` uses; the script that Python runs is not imported, and cannot be watched. "
    "Python must be 3.11 or later, and run without -I, -E or -S"
)


class Options(NamedTuple):
    modules: Sequence[str]
    budget: int
    strings: bool
    needs: Needs | None = None  # record only these variables, of every call


@contextmanager
def recording_here(
    file: Path, options: Options, failure: Callable[[], str | None] = lambda: None
) -> Iterator[Settings]:
    """`failure` is asked at the end how a run that raised nothing has failed."""
    modules, budget, strings, _ = options
    if not modules or not all(isinstance(module, str) for module in modules):
        raise UsageError(f"give the names of the modules to watch, not {list(modules)!r}")
    if budget < 0:
        raise UsageError(f"the budget must be 0 or more, not {budget!r}")
    if not (file := file.absolute()).parent.is_dir():
        raise UsageError("cannot write the file: its folder does not exist", Location(str(file)))
    with tempfile.TemporaryDirectory(prefix="holdtrue-", ignore_cleanup_errors=True) as journals:
        settings = Settings(journals, modules, budget, strings)
        session, ending = Recorder(settings), None
        session.start()
        try:
            yield settings
        except BaseException as error:
            ending = f"the block raised {type(error).__name__}; its calls up to then were recorded"
            raise
        finally:
            session.stop()
            with written_whole(file) as stream:
                watched = write_trace(Path(journals), ending or failure(), stream)
    _require_modules(modules, watched)


def record_command(command: Sequence[str], options: Options, stream: BinaryIO, *, needs_all: bool = True) -> list[str]:
    """Returns the warnings. Unless it `needs_all` the modules, one that is imported is enough."""
    with tempfile.TemporaryDirectory(prefix="holdtrue-", ignore_cleanup_errors=True) as folder:
        (journals := Path(folder, "journals")).mkdir()
        (needs := Path(folder, "needs.json")).write_text(json.dumps(options.needs))
        settings = Settings(str(journals), *options[:3], str(needs) if options.needs else None)
        environment = {
            **{name: value for name, value in os.environ.items() if name != CURRENT_TEST},  # that of a pytest around us
            SETTINGS_VARIABLE: json.dumps(settings),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])),
        }
        ending = _run(command, environment)
        failure = ending and f"the command {ending}; its calls up to then were recorded"
        watched = write_trace(journals, failure, stream)
    if needs_all or not watched:
        _require_modules(options.modules, watched, ending)
    return [failure] if failure else []


def traced(files: Sequence[Path], command: Sequence[str], options: Options, *, needs_all: bool = True) -> Trace:
    """The calls in the files, and those of the command if there is one."""
    from holdtrue.contracts.traces.native import read_traces  # recording alone does without NumPy

    if not command:
        return read_traces(files)
    with tempfile.TemporaryDirectory(prefix="holdtrue-") as folder:
        file = Path(folder, "run.trace")
        with file.open("wb") as stream:
            record_command(command, options, stream, needs_all=needs_all)
        return read_traces([*files, file])


def _require_modules(wanted: Sequence[str], watched: Collection[str], ending: str | None = None) -> None:
    for module in wanted:
        if not any(f"{name}.".startswith(f"{module}.") for name in watched):
            cause = f" (the command {ending})" if ending else ""
            raise UsageError(f"no module named {module!r} was imported{cause}", hint=_WHY_NOT_IMPORTED)


def _run(command: Sequence[str], environment: dict[str, str]) -> str | None:
    """Returns how the command ended, unless it ended well."""
    try:
        process = subprocess.Popen(command, env=environment, stdout=_STANDARD_ERROR)
    except OSError as error:
        hint = f"did you mean `python {command[0]}`?" if command[0].endswith(".py") else None
        raise UsageError(f"cannot run {command[0]!r}: {error.strerror}", hint=hint) from None
    try:
        status = process.wait()
    except KeyboardInterrupt:
        _end(process)
        return "was interrupted"
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}" if status else None


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ctrl-C has reached the command too, but a signal sent to us alone has not."""
    for escalate in (process.terminate, process.kill):
        try:
            process.wait(_GRACE_SECONDS)
            return
        except subprocess.TimeoutExpired:
            escalate()
    process.wait()
