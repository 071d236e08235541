"""What every user of OxiDD, the library of decision diagrams, must do first."""

import os

_STACK_BYTES = 32 << 20


def shrink_stack() -> None:
    """A manager's thread takes 1 GB by default, which aborts a process whose memory is limited. Call this first."""
    os.environ.setdefault("OXIDD_STACK_SIZE", str(_STACK_BYTES))
