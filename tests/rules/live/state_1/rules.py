from holdtrue import before, rule, source

readings = source("readings", time="time")
recent = readings.window("10m")
DEVICES = {"a", "b"}


def rise(a, b):
    return b.x - a.x


@rule
def steady():
    return all(
        rise(a, b) <= 5 for a in recent for b in recent if a.device in DEVICES and a.device == b.device and before(a, b)
    )
