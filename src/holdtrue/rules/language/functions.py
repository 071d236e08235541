"""The functions that rules may import. They also work as plain Python, in functions that are not inlined."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from holdtrue.rules.language.aggregates import quantile_of

EARTH_RADIUS_KM = 6371.0088
RADIANS_PER_DEGREE = math.pi / 180


def implies(premise: object, conclusion: object) -> bool:
    """`not premise or conclusion`."""
    return not premise or bool(conclusion)


def before(first: Any, second: Any) -> bool:
    """Whether one record is strictly earlier than another: by time, and within a source then by arrival."""
    try:
        (source, time, row), (other_source, other_time, other_row) = first._place, second._place
    except AttributeError:
        raise TypeError("before() compares two records") from None
    return bool((time or 0, row) < (other_time or 0, other_row) if source == other_source else time < other_time)


def seconds(count: float) -> timedelta:
    """A duration, to compare with a difference of times."""
    return timedelta(seconds=count)


def minutes(count: float) -> timedelta:
    """A duration, to compare with a difference of times."""
    return timedelta(minutes=count)


def hours(count: float) -> timedelta:
    """A duration, to compare with a difference of times."""
    return timedelta(hours=count)


def days(count: float) -> timedelta:
    """A duration, to compare with a difference of times."""
    return timedelta(days=count)


def distance_km(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """The haversine distance between two points given in degrees."""
    # Kernels compile this very source, so it must stay within the loop language.
    north = math.sin((lat2 - lat1) * RADIANS_PER_DEGREE / 2)
    east = math.sin((lon2 - lon1) * RADIANS_PER_DEGREE / 2)
    width = math.cos(lat1 * RADIANS_PER_DEGREE) * math.cos(lat2 * RADIANS_PER_DEGREE)
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(north * north + width * east * east, 1.0)))


def inside(lat: float, lon: float, polygon: Sequence[Sequence[float]]) -> bool:
    """Whether the point lies in the polygon of (lat, lon) corners, found by casting a ray to the west."""
    crossings = []
    for index, (lat_p, lon_p) in enumerate(polygon):
        lat_q, lon_q = polygon[index - 1]
        if min(lat_p, lat_q) <= lat < max(lat_p, lat_q):
            crossings.append(lon_p - ((lon_p - lon_q) * (lat_p - lat)) / (lat_p - lat_q))
    return lon in crossings or sum(crossing < lon for crossing in crossings) % 2 == 1


def previous(record: Any, per: str | Sequence[str] | None = None, order_by: str | None = None) -> Any:
    """In a rule, the record before this one that has the same `per` values, or None.

    Records are in order of time and then arrival, or in a source with no time, of the field `order_by`.
    """
    raise TypeError("previous() works only in a rule, or in a function that has only assignments, if and return")


def quantile(values: Iterable[float], share: float) -> float:
    """The value below which that `share` of the values lies, interpolated linearly as NumPy's default is."""
    if not 0 <= share <= 1 or not (listed := list(values)):
        raise ValueError("quantile() takes some values, and a share from 0 to 1")
    result: float = quantile_of(listed, share)
    return result
