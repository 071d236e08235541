"""What a window's `length`, `after`, `last` and `per` mean. Every stage asks here, but for the reference evaluator."""

from __future__ import annotations

from msgspec import Struct

from holdtrue.expr import show_duration
from holdtrue.tables import MICROSECOND


class Extent(Struct, frozen=True):
    """Which of its source's rows a window holds at an instant. Times are in microseconds."""

    length: int | None = None
    after: int = 0  # a row enters this long after its own time
    last: int | None = None  # a row is pushed out by so many later ones
    per: tuple[str, ...] = ()  # the fields for each value of which `last` counts

    @property
    def reach(self) -> int | None:
        """No row of this age or more is held. Halos and live state keep that much. None if age ends no row."""
        return None if self.length is None else self.after + self.length

    @property
    def forgets(self) -> bool:
        """Every row leaves as the source goes on, whatever keys the later rows have."""
        return self.reach is not None or (self.last is not None and not self.per)

    @property
    def ends_early(self) -> bool:
        """A later row may bring a row's death forward."""
        return self.last is not None

    @property
    def dies_in_order(self) -> bool:
        return not self.per

    def spelled_out(self) -> list[str]:
        """The options that were given. Live state stores this text, to tell whether a rule has changed."""
        options = {
            "length": self.length and show_duration(MICROSECOND * self.length),
            "after": self.after and show_duration(MICROSECOND * self.after),
            "last": self.last,
            "per": "+".join(self.per),
        }
        return [f"{name}={value}" for name, value in options.items() if value]
