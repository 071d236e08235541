"""Running a Python file of the user's, with errors that name the line."""

from __future__ import annotations

import linecache
import sys
import traceback
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from holdtrue.core import HoldtrueError, Location, SourceError, Span, describe_exception, read_bytes, text_of
from holdtrue.expr.source import short_path


def run_script(file: str, module: ModuleType, content: str, hint: str | None = None) -> None:
    """Fill `module`. The file can import its neighbours, as when Python runs it. Messages call it by its `content`."""
    path, text = Path(file).absolute(), _source_in(file)
    module.__file__ = str(path)
    # What runs and what is compiled must be the same text, even if the file changes within a clock tick.
    linecache.cache[str(path)] = (len(text), None, [f"{line}\n" for line in text.split("\n")], str(path))
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(path.parent))
    try:
        try:
            code = compile(text, str(path), "exec", dont_inherit=True)
        except (RecursionError, MemoryError):  # the second is how Python's parser says so
            raise SourceError("this is nested too deeply for Python", Location(file), "split it") from None
        exec(code, vars(module))
    except HoldtrueError:
        raise
    except SyntaxError as error:
        place = Location(short_path(error.filename or file), error.lineno, error.offset)
        raise SourceError(f"invalid Python: {error.msg}", Span(place, (error.text or "").rstrip(), 1), hint) from None
    except (Exception, SystemExit) as error:
        message = f"the {content} file raised {describe_exception(error)}"
        raise SourceError(message, _last_line_in(path, error), hint) from error
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(module.__name__, None)


def _source_in(file: str) -> str:
    """It is decoded as Python does, and then has the limits of any text file."""
    try:
        return text_of(decode_source(read_bytes(file)).encode(), file)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise SourceError(f"invalid Python: {error}", Location(file), "save it as text in UTF-8") from None


def _last_line_in(path: Path, error: BaseException) -> Location:
    """The innermost line in the file or one of its neighbours."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent == path.parent
    ]
    return Location(short_path(frames[-1].filename), frames[-1].lineno) if frames else Location(short_path(str(path)))
