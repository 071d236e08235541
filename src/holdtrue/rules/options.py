"""The options of a check, tested at the boundary."""

from __future__ import annotations

import os
from datetime import datetime
from typing import Any, Literal, get_args

from msgspec import Struct, field

from holdtrue.core import CompileMode, UsageError, available_cores
from holdtrue.tables import Clock, Conventions, Unclear, to_micros

DEFAULT_MAX_PENDING = 5_000_000


def _default_mode() -> str:
    return os.environ.get("HOLDTRUE_COMPILE") or "auto"


class Options(Struct, frozen=True):
    limit: int | None
    on_error: Literal["stop", "skip"]
    compile: CompileMode
    jobs: int
    max_pending: int
    engine: str = "compiled"  # or a strategy of the tree checkers
    links: str = "mg"
    stats: bool = False
    conventions: Conventions = field(default_factory=Conventions)  # for what a source leaves unsaid

    @classmethod
    def checked(
        cls,
        *,
        limit: int | None = None,
        on_error: Literal["stop", "skip"] = "stop",
        compile: CompileMode | None = None,
        jobs: int | None = None,
        max_pending: int | None = None,
        engine: str = "compiled",
        links: str = "mg",
        stats: bool = False,
        **conventions: Any,
    ) -> Options:
        for name, number, least in (("limit", limit, 0), ("jobs", jobs, 1), ("max_pending", max_pending, 0)):
            if number is not None and not (isinstance(number, int) and number >= least):
                raise UsageError(f"{name} must be {least} or more, not {number!r}")
        if on_error not in ("stop", "skip"):
            raise UsageError(f"on_error must be 'stop' or 'skip', not {on_error!r}")
        if engine == "compiled" and links != "mg":
            raise UsageError("the compiled engine generates only minimal links", hint="add --engine ecc, pcc or conc")
        wanted = compile or _default_mode()
        for mode in get_args(CompileMode):
            if mode == wanted:
                pending = DEFAULT_MAX_PENDING if max_pending is None else max_pending
                said = Conventions(**conventions)
                return cls(limit, on_error, mode, jobs or available_cores(), pending, engine, links, stats, said)
        raise UsageError(f"compile (or HOLDTRUE_COMPILE) must be 'auto', 'always' or 'never', not {wanted!r}")


def instant(time: str | datetime, clock: Clock) -> int:
    try:
        return to_micros(clock.read(time))
    except ValueError as error:
        problem = "can be read in several ways" if isinstance(error, Unclear) else "is not a time"
        raise UsageError(f"{time!r} {problem}", hint="write it like 2025-03-10T08:00:00Z") from None
