"""The fixed parts of kernels, in the loop language. This module is the namespace of generated programs."""

import math

from holdtrue.core import Bytes, Callback, Floats, Int32s, Ints, prefetch, reserve
from holdtrue.rules.kernels.calendar import *  # noqa: F403 - generated programs name these
from holdtrue.rules.kernels.codes import *  # noqa: F403
from holdtrue.rules.kernels.items import *  # noqa: F403
from holdtrue.rules.kernels.ranks import *  # noqa: F403
from holdtrue.rules.kernels.text import *  # noqa: F403
from holdtrue.rules.language.aggregates import deviation_error, total_error
from holdtrue.rules.language.functions import distance_km
from holdtrue.rules.language.rounding import *  # noqa: F403
from holdtrue.rules.plan.access import axis

__all__ = ["Bytes", "Callback", "axis", "deviation_error", "distance_km", "prefetch", "reserve", "total_error"]

FOREVER = 1 << 62
END = FOREVER - 1  # stands for the last instant, until that is known
INFINITY = math.inf
# What a test gives. A higher number names the fault that left it undecided, and from STOPPING on, stops the rule.
FAILS, PASSES, NO_ANSWER = range(3)
STOPPING = 1 << 40
# The cells of the clock. The instants before HORIZON are checked, from BEGIN on; FIRST is the data's first.
HORIZON, BEGIN, FIRST, LAST, ALL_CLOSED, BUDGET, GROWN, ROOM, CLOCK_SIZE = range(9)
# A candidate or link, which its rows follow. A waiting one is due at TIME, and NEXT waits for the same key.
TIME, FAULT, HOLDING, NEXT, ROWS = range(5)
GONE = -FOREVER
BOX = 4  # slots, in the smallest block that has a minimum
CELL = 4.0  # radii, along the side of a cell of a grid
FARTHEST = 2.0**36  # radii; beyond it, the rounding of a coordinate is no longer small


def is_graver(known: int, time: int, fault: int, fault_time: int) -> bool:
    """Whether a test's result should replace the fault so far. Of those that stop the rule, the earliest counts."""
    return known > max(fault, NO_ANSWER) if fault < STOPPING else known >= STOPPING and time < fault_time


def is_later(times: Ints, numbers: Ints, row: int, time: int, number: int) -> bool:
    return times[row] > time or (number < FOREVER and times[row] == time and numbers[row] > number)


def is_after(arena: Int32s, times: Ints, numbers: Ints, slot: int, time: int, number: int) -> bool:
    return is_later(times, numbers, arena[slot], time, number)


def seek(arena: Int32s, times: Ints, numbers: Ints, first: int, stop: int, hint: int, time: int, number: int) -> int:
    """The first slot whose row comes after this time and number. It gallops from the hint, which is mostly near."""
    low = high = min(hint, stop)
    step = 1
    while high < stop and not is_after(arena, times, numbers, high, time, number):
        low, high, step = high + 1, min(high + step, stop), 2 * step
    while low <= hint and low > first and is_after(arena, times, numbers, low - 1, time, number):
        high, low, step = low - 1, max(low - step, first), 2 * step
    while low < high:
        middle = (low + high) >> 1
        if is_after(arena, times, numbers, middle, time, number):
            high = middle
        else:
            low = middle + 1
    return low


def seek_beside(
    arena: Int32s,
    times: Ints,
    numbers: Ints,
    first: int,
    stop: int,
    slot: int,
    row: int,
    size: int,
    time: int,
    number: int,
) -> int:
    """The same, from the slot of a row. Its neighbours in the store are in the cache, and mostly settle that."""
    if is_later(times, numbers, row, time, number):
        if row == 0 or not is_later(times, numbers, row - 1, time, number):
            return slot
    elif row + 1 == size or is_later(times, numbers, row + 1, time, number):
        return slot + 1
    return seek(arena, times, numbers, first, stop, slot, time, number)


def seek_floor(arena: Int32s, floors: Floats, first: int, stop: int, hint: int, limit: float, strict: bool) -> int:
    """The first slot from which on no row is below the limit."""
    low, high, step = first, stop, 1
    probe = min(hint, stop - 1)
    while low < high:
        floor = floors[arena[probe]]
        if floor < limit or (floor == limit and not strict):
            low, probe = probe + 1, probe + step
        else:
            high, probe = probe, probe - step
        step *= 2
        if not low <= probe < high or step > 64:
            probe, step = (low + high) >> 1, 64
    return low


def count_up_to(ascending: Ints, low: int, size: int, time: int) -> int:
    while low < size:
        middle = (low + size) >> 1
        if ascending[middle] <= time:
            low = middle + 1
        else:
            size = middle
    return low


def power_of_two(count: int) -> int:
    """The least that is no less than a count of 32 bits, or 0 for 0."""
    below = count - 1
    below |= below >> 1
    below |= below >> 2
    below |= below >> 4
    below |= below >> 8
    return (below | below >> 16) + 1


def lowest(status: int, edge: float, boxed: int) -> float:
    """A row with no value is in no range, and one that only Python can read may be in any."""
    return edge if status == 0 else -INFINITY if status == boxed else INFINITY


def box_of(stop: int, size: int) -> int:
    """Where the minimum of the aligned block that ends at a slot is kept."""
    return (2 * stop - size) // BOX


def close_boxes(boxes: Floats, first: int, stop: int, least: float) -> None:
    """Note the minimum of the smallest block that ends at `stop`, and of each larger one that it completes."""
    size = BOX
    boxes[box_of(stop, size)] = least
    while not stop & size and stop - 2 * size >= first:
        least = min(least, boxes[box_of(stop - size, size)])
        size *= 2
        boxes[box_of(stop, size)] = least


def cell_of(coordinate: float) -> int:
    return math.floor(min(max(coordinate, -FARTHEST), FARTHEST) / CELL)


def push_waiting(heap: Ints, size: int, time: int, place: int) -> None:
    while size and heap[(size - 1) // 2 * 2] > time:
        parent = (size - 1) // 2
        heap[2 * size], heap[2 * size + 1] = heap[2 * parent], heap[2 * parent + 1]
        size = parent
    heap[2 * size], heap[2 * size + 1] = time, place


def pop_waiting(heap: Ints, size: int) -> None:
    """`size` is what is left."""
    time, place, here = heap[2 * size], heap[2 * size + 1], 0
    while 2 * here + 1 < size:
        child = 2 * here + 1
        child += child + 1 < size and heap[2 * child + 2] < heap[2 * child]
        if heap[2 * child] >= time:
            break
        heap[2 * here], heap[2 * here + 1] = heap[2 * child], heap[2 * child + 1]
        here = child
    heap[2 * here], heap[2 * here + 1] = time, place


def float_modulo(dividend: float, divisor: float) -> float:
    rest = math.fmod(dividend, divisor)
    if rest == 0:
        return math.copysign(0.0, divisor)
    return rest + divisor if (rest < 0) != (divisor < 0) else rest


def float_floor_division(dividend: float, divisor: float) -> float:
    """The quotient must be well within the range of integers."""
    rest = math.fmod(dividend, divisor)
    whole = round((dividend - rest) / divisor) - ((rest != 0) & ((rest < 0) != (divisor < 0)))
    return math.copysign(whole, dividend / divisor)


def float_to_micros(count: float, unit: int) -> int:
    """As `timedelta` rounds: the whole part exactly, then the fraction, with a tie going to an even total."""
    whole = math.trunc(count)
    fraction = (count - whole) * unit
    micros = whole * unit + math.trunc(fraction)
    rest = fraction - math.trunc(fraction)
    rounds_away = abs(rest) > 0.5 or (abs(rest) == 0.5 and micros & 1 == 1)
    return micros + rounds_away * (1 if rest > 0 else -1)


def inside_polygon(lat: float, lon: float, corners: Floats, size: int) -> bool:
    odd = on_edge = False
    before = size - 2
    for corner in range(size // 2):
        lat_p, lon_p = corners[2 * corner], corners[2 * corner + 1]
        if (lat_p <= lat) != (corners[before] <= lat):
            crossing = lon_p - ((lon_p - corners[before + 1]) * (lat_p - lat)) / (lat_p - corners[before])
            on_edge |= crossing == lon
            odd ^= crossing < lon
        before = 2 * corner
    return odd | on_edge
