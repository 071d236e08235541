"""Likely contracts, learnt from runs. The names in `__all__` are public; every module below is private."""

from holdtrue.contracts._api import infer, record

__all__ = ["infer", "record"]
