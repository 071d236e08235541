"""Requirements in Event-Driven Temporal Logic: do they contradict each other, and does a run keep them?

The names in `__all__` are public. Every module below this package is private.
"""

from holdtrue.requirements._analysis.run import check
from holdtrue.requirements._language.loading import load
from holdtrue.requirements._traces.stepwise import Monitor

__all__ = ["Monitor", "check", "load"]
