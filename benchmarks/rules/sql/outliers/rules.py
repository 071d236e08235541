from statistics import mean, stdev

from holdtrue import rule, source

readings = source("readings")


@rule
def no_outlier():
    return all(
        abs(r.value - mean(o.value for o in readings if o.sensor == r.sensor))
        <= 4 * stdev(o.value for o in readings if o.sensor == r.sensor)
        for r in readings
    )
