from holdtrue import before, rule, source

readings = source("readings", time="time")
latest = readings.window(last=1, per="sensor")


@rule
def neighbours_agree():
    """The CO sensors of one cabinet agree within 25 ppm."""
    return all(abs(a.ppm - b.ppm) <= 25 for a in latest for b in latest if a.cabinet == b.cabinet and before(a, b))
