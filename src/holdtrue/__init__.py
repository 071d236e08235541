"""Does this still hold, and if not, why?

The names in `__all__` are the public library. Each other checker has its own, as in `from holdtrue import reach`.
Every other name below this package is private.
"""

import lazy_loader

# The names are in `__init__.pyi`. Each is imported on first use, so that `holdtrue --help` does not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
