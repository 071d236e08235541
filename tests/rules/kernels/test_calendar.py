"""Compiled dates and hours are Python's, in every zone and on both sides of a change of the clocks."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from holdtrue.rules.kernels.calendar import new_year, year_month_day
from tests.support import check, one_rule, rows

DAYS = [(1900, 2, 28), (1969, 12, 31), (2000, 10, 8), (2000, 10, 15), (2025, 3, 30), (2025, 10, 4), (2100, 3, 28)]
TIMES = [
    datetime(*day, tzinfo=UTC) + timedelta(minutes=30 * (n // 2), microseconds=n % 2 - 1)
    for day in DAYS
    for n in range(96)
]
PARTS = ["{}.hour", "{}.day", "{}.weekday()", "{}.date().month", "{}.time().minute", "{}.strftime('%Y%m%d %H%M')"]
PARTS += ["{}.isocalendar().week", "{}.isocalendar()[0]"]


def test_each_day_of_four_centuries_and_both_ends():
    first = date(1800, 1, 1)
    for day in (date.min, date.max, *(first + timedelta(days) for days in range(146_097))):
        assert year_month_day((day - date(1970, 1, 1)).days) == day.year * 10_000 + day.month * 100 + day.day
        assert new_year(day.year) == (date(day.year, 1, 1) - date(1970, 1, 1)).days


@pytest.mark.parametrize("zone", ["Europe/Amsterdam", "Australia/Lord_Howe", "America/Recife"])
@pytest.mark.parametrize("is_the_columns_own", [False, True])
def test_on_a_local_clock(zone, is_the_columns_own):
    expected = {
        f"part{n}": [eval(part.format("time"), {"time": time.astimezone(ZoneInfo(zone))}) for time in TIMES]
        for n, part in enumerate(PARTS)
    }
    expected["part0"][100] += 1
    times = pa.array(TIMES, pa.timestamp("us", zone if is_the_columns_own else "UTC"))
    tests = " and ".join(f"{part.format('r.t')} == r.part{n}" for n, part in enumerate(PARTS))
    declared = "s = source('s')" if is_the_columns_own else f"s = source('s', tz={zone!r})"
    result = check(one_rule(f"all({tests} for r in s)", declared), pa.table({"t": times, **expected}), compile="always")
    assert rows(result) == [{"r": 101}]


def test_a_date_is_one_key_whether_python_or_machine_code_made_it(form):
    data = [{"t": datetime(year, 6, 1, hour, tzinfo=UTC)} for year in (1950, 2025) for hour in (1, 2, 23)]
    body = "all(len([o for o in s if o.t.date() == day]) == 1 for day in {r.t.date() for r in s})"
    result = check(
        one_rule(body, "import dateutil.tz\ns = source('s', tz=dateutil.tz.gettz('Europe/Amsterdam'))"), data
    )
    assert [found.evidence["keys"] for found in result.violations] == [{"day": date(y, 6, 1)} for y in (1950, 2025)]
