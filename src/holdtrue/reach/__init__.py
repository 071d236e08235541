"""Which bad states of a state machine can be reached right now, by which path, and what to switch off.

Only the names in `__all__` are public. `__init__.pyi` also lists what the command line takes from here.
"""

import lazy_loader

__all__ = ["Monitor", "check"]
__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]


def __dir__() -> list[str]:
    return __all__
