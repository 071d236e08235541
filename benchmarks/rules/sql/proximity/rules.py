from holdtrue import before, distance_km, rule, source

recent = source("positions", time="time").window("1m")


@rule
def keep_apart():
    return all(
        distance_km(a.lat, a.lon, b.lat, b.lon) >= 0.05
        for a in recent
        for b in recent
        if a.vessel != b.vessel and before(a, b)
    )
