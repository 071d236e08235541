from holdtrue import before, rule, source

readings = source("readings", time="time")
recent = readings.window("1m")


@rule
def no_sudden_rise():
    """A device does not warm by 5 degrees within a minute."""
    return all(b.temp - a.temp < 5 for a in recent for b in recent if a.device == b.device and before(a, b))
