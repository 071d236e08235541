"""Likely contracts, learnt from runs.

Only the names in `__all__` are public. `__init__.pyi` also lists what the command line takes from here.
"""

import lazy_loader

__all__ = ["infer", "record"]
__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]


def __dir__() -> list[str]:
    return __all__
