from statistics import mean, median, stdev

from holdtrue import minutes, rule, source

readings = source("readings", time="time")
quarter = readings.window("15m")


@rule
def near_the_median():
    return all(
        abs(r.value - median(n.value for n in readings if n.site == r.site and abs(n.time - r.time) <= minutes(10)))
        <= 5
        for r in readings
    )


@rule
def site_is_calm():
    return all(stdev(n.value for n in quarter if n.site == site) < 3 for site in {n.site for n in quarter})


@rule
def mean_in_range():
    return 18 <= mean(n.value for n in quarter) <= 21
