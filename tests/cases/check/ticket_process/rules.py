from holdtrue import before, implies, minutes, previous, rule, source

events = source("events", time="time")


@rule
def closed_in_the_end():
    return all(
        any(b.ticket == a.ticket and b.step == "close" and before(a, b) for b in events)
        for a in events
        if a.step == "open"
    )


@rule
def review_comes_straight_after_fix():
    return all(implies(e.step == "review", previous(e, per="ticket").step == "fix") for e in events)


@rule
def quick_or_staffed():
    return all(
        any(t.ticket == a.ticket and t.step == "triage" and t.time <= a.time + minutes(3) for t in events)
        or any(f.ticket == a.ticket and f.step == "fix" and f.time <= a.time + minutes(8) for f in events)
        for a in events
        if a.step == "open"
    )
