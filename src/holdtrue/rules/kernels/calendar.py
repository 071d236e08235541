"""Routines on the Gregorian calendar, in the loop language. Days count from 1 January 1970."""

from holdtrue.core import Bytes

DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0, so that a leap day ends its year


def year_month_day(days: int) -> int:
    """A date as the number with the digits YYYYMMDD."""
    quarters = 4 * (days + DAYS_BEFORE_1970) + 3
    century, in_century = quarters // 146_097, quarters % 146_097 | 3
    year, in_year = 100 * century + in_century // 1461, in_century % 1461 // 4
    month = (5 * in_year + 2) // 153  # from March
    day, is_next_year = in_year - (153 * month + 2) // 5 + 1, month >= 10
    return (year + is_next_year) * 10_000 + (month + 3 - 12 * is_next_year) * 100 + day


def new_year(year: int) -> int:
    """The day of its 1 January, which is the 307th from the 1 March before it."""
    before = year - 1
    return 365 * before + before // 4 - before // 100 + before // 400 + 306 - DAYS_BEFORE_1970


def write_padded(number: int, out: Bytes, start: int, width: int) -> int:
    """Write the last digits of a number that is not negative."""
    for place in range(width):
        out[start + width - 1 - place], number = 48 + number % 10, number // 10
    return 0
