"""Five rules over the 2013 New York departures."""

from holdtrue import before, minutes, rule, source

flights = source("flights", time="time")
last_hour = flights.window("60m")
last_2h = flights.window("2h")
last_3h = flights.window("3h")
last_12h = flights.window("12h")
last_day = flights.window("24h")


@rule
def departs_while_airborne() -> bool:
    """An aircraft does not depart again before its air time has passed."""
    return all(
        b.time - a.time >= minutes(a.air_time)
        for a in last_12h
        for b in last_12h
        if a.tailnum == b.tailnum and before(a, b)
    )


@rule
def two_airports_in_an_hour() -> bool:
    """An aircraft does not leave two different airports within an hour."""
    return all(a.origin == b.origin for a in last_hour for b in last_hour if a.tailnum == b.tailnum and before(a, b))


@rule
def one_carrier_per_aircraft() -> bool:
    """An aircraft keeps its carrier."""
    return all(a.carrier == b.carrier for a in last_day for b in last_day if a.tailnum == b.tailnum and before(a, b))


@rule
def same_route_similar_air_time() -> bool:
    """On one route, no air time exceeds 1.5 times another."""
    return all(
        2 * a.air_time <= 3 * b.air_time for a in last_2h for b in last_2h if a.origin == b.origin and a.dest == b.dest
    )


@rule
def missing_air_time_has_peer() -> bool:
    """A flight without air time has a recent flight with one on its route."""
    return all(
        any(a.origin == b.origin and a.dest == b.dest and b.air_time is not None for b in last_3h)
        for a in last_hour
        if a.air_time is None
    )
