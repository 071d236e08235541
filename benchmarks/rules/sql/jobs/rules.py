from holdtrue import minutes, rule, source

events = source("events", time="time")


def finishes(start):
    ends = start.time + minutes(1)
    return any(e.event == "finished" for e in events if start.job == e.job and start.time < e.time and ends >= e.time)


@rule
def jobs_finish():
    return all(finishes(s) for s in events if s.event == "started")
