"""Runs of failed logins."""

from holdtrue import before, minutes, rule, source

logins = source("logins", time="time")
last_three = logins.window("10m", last=3, per="user")
last_failures = logins.window(last=2, where=lambda r: r.result == "denied")


@rule
def no_three_failures():
    """The last three attempts of a user are not all failures."""
    return not any(
        a.result == b.result == c.result == "denied"
        for a in last_three
        for b in last_three
        if a.user == b.user and before(a, b)
        for c in last_three
        if c.user == b.user and before(b, c)
    )


@rule
def failures_are_spaced():
    """The last two failures are a minute apart or come from different hosts."""
    return all(
        b.time - a.time >= minutes(1) or a.host != b.host for a in last_failures for b in last_failures if before(a, b)
    )
