"""The parameter types of the loop language. The compiler knows them by these names."""

from collections.abc import Callable, MutableSequence
from typing import TypeAlias

Ints: TypeAlias = MutableSequence[int]  # int64
Int32s: TypeAlias = MutableSequence[int]
Bytes: TypeAlias = MutableSequence[int]  # uint8 or bool
Floats: TypeAlias = MutableSequence[float]  # float64
Callback: TypeAlias = Callable[[int], int]  # must not raise

# The NumPy type codes and item size that each array type accepts.
ARRAY_LAYOUTS = {"Ints": ("i", 8), "Int32s": ("i", 4), "Bytes": ("ub", 1), "Floats": ("f", 8)}
