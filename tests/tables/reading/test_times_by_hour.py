"""Reading each hour once gives what reading each cell gives, or steps aside."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from dateutil.tz import gettz
from hypothesis import given
from hypothesis import strategies as st

from holdtrue.tables import Clock, Text, to_micros

TIMES = [datetime(2025, 10, 13, 23, tzinfo=UTC) + timedelta(seconds=431.012345 * n) for n in range(200)]
LAYOUTS = [
    "%m/%d/%Y %I:%M:%S %p",
    "%m/%d/%y %H:%M",
    "%d/%b/%Y:%H:%M:%S +0530",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%b %d, %Y",
]
FORMATS = ["%d.%m.%Y %H:%M:%S,%f", "%H:%M %Y%m%d", "%Y:%m:%d %H:%M:%S", "é %j/%Y %I:%M%p"]


def one_by_one(clock, cells, style):
    return [to_micros(clock.read(cell, style)) for cell in cells]


@pytest.mark.parametrize("layout", LAYOUTS + FORMATS)
@pytest.mark.parametrize("zone", [UTC, ZoneInfo("Asia/Kathmandu"), gettz("America/New_York")])
def test_usual_layouts_take_the_fast_way(layout, zone):
    clock, cells = Clock(zone, format=layout if layout in FORMATS else None), [time.strftime(layout) for time in TIMES]
    assert clock.read_texts(Text.of(["x", *cells]).slice(1, 201), "mdy").tolist() == one_by_one(clock, cells, "mdy")


@pytest.mark.parametrize(
    ("clock", "cell"),
    [
        (Clock(format="%Y %H:%S:%M"), "2025 08:15:30"),
        (Clock(format="%H:%M:%S.%y"), "08:15:30.25"),
        (Clock(ZoneInfo("Australia/Lord_Howe")), "04/06/2025 01:10"),
        (Clock(), "04/06/2025 24:10"),
        (Clock(), "04/06/2025 08:60"),
        (Clock(), "1741593600"),
    ],
)
def test_it_steps_aside_where_digits_do_not_add_up(clock, cell):
    assert clock.read_texts(Text.of([cell]), "mdy") is None


@given(
    st.lists(
        st.from_regex(r"3/13/2025( 1?[0-2](:[056]?[09]){0,3}([.,][019]{1,10})?( PM)?( -0[15]:30)?)?", fullmatch=True),
        min_size=1,
        max_size=3,
    )
)
def test_mixed_layouts(cells):
    micros = Clock().read_texts(Text.of(cells), "mdy")
    assert micros is None or micros.tolist() == one_by_one(Clock(), cells, "mdy")
