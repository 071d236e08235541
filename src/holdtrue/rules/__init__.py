"""`holdtrue check`: language, then plan, then kernels, then the engine that runs them.

`__init__.pyi` lists what other packages may import. Each name is loaded on first use.
"""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
