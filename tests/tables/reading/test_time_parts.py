"""`r.time.hour` and the like are worked out for whole columns."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from holdtrue.core import replace
from holdtrue.tables import TIME_PARTS
from holdtrue.tables.columns.column import column_of
from holdtrue.tables.values.times import time_part


@pytest.mark.parametrize("zone", [UTC, *map(ZoneInfo, ["Europe/Amsterdam", "Australia/Lord_Howe", "America/St_Johns"])])
@pytest.mark.parametrize("part", sorted(TIME_PARTS))
def test_they_are_those_of_python(zone, part):
    days = [(1900, 2, 28), (1969, 12, 31), (2024, 2, 29), (2025, 3, 9), (2025, 3, 30), (2025, 10, 4), (2025, 12, 31)]
    times = [datetime(*day, tzinfo=UTC) + timedelta(seconds=601.25 * n) for day in days for n in range(150)]
    column = replace(column_of([None, *times]), zone=zone)
    assert time_part(column, part).tolist() == [None, *(getattr(time.astimezone(zone), part) for time in times)]
