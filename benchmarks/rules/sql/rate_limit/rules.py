from holdtrue import minutes, rule, source

logins = source("logins", time="time")


@rule
def few_failures():
    return all(
        sum(o.failed for o in logins if minutes(0) <= r.time - o.time <= minutes(10) and o.address == r.address) <= 4
        for r in logins
        if r.failed
    )
