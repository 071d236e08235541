"""Conjunctions and disjunctions of quantifiers."""

import math

from holdtrue import before, rule, source

plant = source("plant", time="time")
hot = plant.window("4m", where=lambda r: r.celsius > 90)
recent = plant.window("3m")
just_now = plant.window("30s")
settled = plant.window("2m", after="3m", where=lambda r: r.celsius > 95)


@rule
def hot_or_pressed():
    """Either no boiler is very hot or none is under high pressure."""
    return all(h.celsius < 97 for h in hot) or all(p.bar < 9 for p in recent)


@rule
def limits_and_cooling():
    """Pressure is in range, and a very hot boiler cools within three minutes."""
    return all(math.log10(p.bar) < 1 for p in recent) and all(
        any(c.boiler == s.boiler and c.celsius <= 90 and before(s, c) for c in recent) for s in settled
    )


@rule
def valve_or_relief():
    """A hot boiler has its valve open, or was recently at low pressure."""
    return all(h.valve == "open" or any(r.boiler == h.boiler and r.bar < 3 for r in recent) for h in hot)


@rule
def hot_boiler_is_watched():
    """A hot boiler reports every thirty seconds."""
    return all(any(j.boiler == h.boiler for j in just_now) for h in hot)
