"""The command line: it parses options and renders, and imports a checker only to run it."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from holdtrue.cli.output import BAD_INPUT, complain
from holdtrue.core import HoldtrueError

_COMMANDS = ("check", "contracts", "demo", "explain", "infuse", "inspect", "reach", "requirements", "transform")
_COMPLETE = "_HOLDTRUE_COMPLETE"
_BUG = 70  # EX_SOFTWARE
_SIGNALLED, _SIGPIPE = 128, 13  # a shell adds the signal's number to the first


class _Group(click.Group):
    """Each command is in the module of its name, which is imported only if it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # Click suggests the nearest of those it has
            self.add_command(getattr(import_module(f"{__name__}.{name}"), name))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="holdtrue")
def holdtrue() -> None:
    """Does this still hold, and if not, why?

    \b
    Exit status: 0 all holds, 1 something is violated,
    2 bad usage or input, 3 nothing is violated but something is unknown.
    """


def _interrupt(number: int, _frame: object) -> None:
    """End as on Ctrl-C, which removes drafts of files, and which a rule's `except Exception` cannot swallow."""
    raise KeyboardInterrupt(number)


def tune_collector() -> None:
    gc.set_threshold(100_000)  # imports, plans and trees make many objects and little garbage


def main() -> NoReturn:
    if instruction := os.environ.get(_COMPLETE):  # Click's own `main` would do this, but `run` takes its place
        from click.shell_completion import shell_complete

        sys.exit(shell_complete(holdtrue, {}, "holdtrue", _COMPLETE, instruction))
    # NumPy would start a thread for each core to multiply matrices, which no command does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    tune_collector()
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), _interrupt)
    status = run(sys.argv[1:])
    gc.freeze()  # or Python's shutdown walks all objects, several times
    sys.exit(status)


def run(arguments: list[str]) -> int:
    status = _run(arguments)
    if status == BAD_INPUT and arguments[:1] == ["infuse"]:
        from holdtrue.cli.infuse import FAILED

        return FAILED
    return status


def _run(arguments: list[str]) -> int:
    try:
        with holdtrue.make_context("holdtrue", arguments) as context:
            status: int = holdtrue.invoke(context)
            return status
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show(shown := io.StringIO())  # it repeats some arguments as they were typed
        complain(shown.getvalue().removesuffix("\n"))
        return BAD_INPUT
    except HoldtrueError as error:
        complain(str(error))
        return BAD_INPUT
    except MemoryError:
        complain("error: out of memory")
        return BAD_INPUT
    except KeyboardInterrupt as interrupt:
        complain("interrupted")
        return _SIGNALLED + int(next(iter(interrupt.args), signal.SIGINT))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
        return _SIGNALLED + _SIGPIPE
    except OSError as error:  # a full disk, say; Python's own status for it would read as "violated"
        complain(f"error: {error}")
        return BAD_INPUT
    except Exception:  # noqa: BLE001 - the same goes for a bug of ours
        import traceback

        complain(f"{traceback.format_exc()}error: this is a bug in holdtrue; nothing can be said about the rules")
        return _BUG
