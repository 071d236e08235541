from holdtrue import hours, rule, source

charges = source("charges", time="time")


@rule
def daily_limit():
    return all(
        sum(c.amount for c in charges if c.card == t.card and t.time - hours(24) <= c.time <= t.time) <= 7500
        for t in charges
    )
