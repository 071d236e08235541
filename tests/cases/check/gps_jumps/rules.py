"""Buses do not teleport."""

from holdtrue import before, distance_km, rule, source

fixes = source("fixes", time="time")
recent = fixes.window("2m")


def speed_kmh(a, b):
    km = distance_km(a.lat, a.lon, b.lat, b.lon)
    elapsed = (b.time - a.time).total_seconds()
    return 3600 * km / elapsed


@rule
def no_jumps():
    """A bus moves at 120 km/h at most."""
    return all(speed_kmh(a, b) <= 120 for a in recent for b in recent if a.bus == b.bus and before(a, b))
