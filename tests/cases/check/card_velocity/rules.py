from holdtrue import minutes, rule, source

charges = source("charges", time="time")


@rule
def half_hour_limit():
    return all(
        sum(c.amount for c in charges if c.card == t.card and t.time - minutes(30) < c.time <= t.time) <= 600
        for t in charges
    )


@rule
def few_countries():
    return all(
        len({c.country for c in charges if c.card == t.card and t.time - minutes(20) <= c.time <= t.time}) <= 2
        for t in charges
    )


@rule
def few_declines():
    return all(
        sum(not c.approved for c in charges if c.card == t.card and abs(c.time - t.time) <= minutes(5)) < 2
        for t in charges
        if not t.approved
    )
