"""Run an ATL transformation, or prove it against OCL contracts. The names in `__all__` are public."""

from holdtrue.transform._api import Transformation

__all__ = ["Transformation"]
