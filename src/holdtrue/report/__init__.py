"""Output formats, all drawn from findings.

`__init__.pyi` lists what other packages may import. Each name is loaded on first use.
"""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
