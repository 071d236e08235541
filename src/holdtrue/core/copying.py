"""`copy.replace`, which Python has only from 3.13 on.

Classes that `check` defines at start-up are msgspec's structs, since making a dataclass takes most of a millisecond.
"""

import dataclasses
from typing import TYPE_CHECKING

from msgspec import Struct, structs

if TYPE_CHECKING:
    from dataclasses import replace as replace  # so that the names of the fields are checked
else:

    def replace(value, /, **changes):
        return (structs if isinstance(value, Struct) else dataclasses).replace(value, **changes)
