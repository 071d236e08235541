"""The latest status of each pump."""

from holdtrue import rule, source

status = source("status", time="time")
latest = status.window(last=1, per="pump")


@rule
def one_pump_running():
    """The two pumps never run together."""
    return not any(a.state == "on" and b.state == "on" and a.pump < b.pump for a in latest for b in latest)


@rule
def some_pump_ready():
    """At least one pump is not in fault."""
    return any(p.state != "fault" for p in latest)
