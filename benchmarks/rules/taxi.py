"""The 48 rules of INFUSE's taxi test (github.com/yuzi-zly/INFUSE), for the feed of taxi_feed.py.

Every field of that feed is a string.
"""

from string import ascii_uppercase, digits

from taxi_funcs import AREAS

from holdtrue import implies, inside, rule, source

taxis = source("taxis", time="timestamp")


def in_service(record):
    return record.fields.status != "0"


def same(a, b):
    return a.fields.taxiId == b.fields.taxiId


def squared_degrees(a, b):
    east = float(b.fields.longitude) - float(a.fields.longitude)
    north = float(b.fields.latitude) - float(a.fields.latitude)
    return east * east + north * north


everyone = taxis.window("2s")
serving = taxis.window("20s", where=in_service)


@rule(name="rule_00")
def in_the_city():
    """A taxi is in or around Shenzhen."""
    return all(112 <= float(v1.fields.longitude) <= 116 and 20 <= float(v1.fields.latitude) <= 24 for v1 in everyone)


@rule(name="rule_01")
def neighbours_keep_pace():
    """Taxis close to each other drive at similar speeds."""
    return all(
        abs(int(v2.fields.speed) - int(v1.fields.speed)) <= 50
        for v1 in serving
        for v2 in serving
        if not same(v1, v2) and squared_degrees(v1, v2) <= 0.001 * 0.001
    )


for symbol in digits + ascii_uppercase:
    group = taxis.window("48s", where=lambda r, symbol=symbol: in_service(r) and r.fields.taxiId[-2] == symbol)

    @rule(name=f"rule_1{symbol}")
    def no_jumps(group=group):
        """A taxi does not jump."""
        return all(implies(same(v1, v2), squared_degrees(v1, v2) <= 0.025 * 0.025) for v1 in group for v2 in group)


def area(name):
    return taxis.window(
        "48s",
        where=lambda r: in_service(r) and inside(float(r.fields.latitude), float(r.fields.longitude), AREAS[name]),
    )


def contained(name, inner, outer):
    @rule(name=name)
    def also_in_outer():
        """A taxi in one area is also in the area around it."""
        return all(any(same(v1, v2) for v2 in area(outer)) for v1 in area(inner))


def disjoint(name, first, second):
    @rule(name=name)
    def not_in_both():
        """A taxi is not in two separate areas."""
        return all(not any(same(v1, v2) for v2 in area(second)) for v1 in area(first))


for pair in ("AC", "BC", "DF", "EF"):
    contained(f"rule_in_{pair}", *pair)
for pair in ("FC", "GE", "AG", "BH"):
    disjoint(f"rule_dis_{pair}", *pair)
contained("rule_equal_GI1", "G", "I")
contained("rule_equal_GI2", "I", "G")
