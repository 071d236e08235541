"""Toll gantries: the highway exit rule."""

from holdtrue import implies, rule, source

passes = source("passes", time="time")
gantries = passes.window("10m", where=lambda r: r.kind == "gantry")
ramps = passes.window("10m", where=lambda r: r.kind == "ramp")
exits = passes.window("2m", where=lambda r: r.kind == "exit")


@rule
def one_way_to_the_exit():
    """A car that leaves came by the main road or by the ramp, not both."""
    return all(
        implies(any(g.plate == e.plate for g in gantries), not any(r.plate == e.plate for r in ramps)) for e in exits
    )


@rule
def exit_has_an_entry():
    """A car that leaves was seen on its way in."""
    return all(any(g.plate == e.plate for g in gantries) or any(r.plate == e.plate for r in ramps) for e in exits)
