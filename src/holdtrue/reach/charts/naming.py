"""Configurations in the user's own words."""

from __future__ import annotations

from collections.abc import Collection

from holdtrue.reach.charts.chart import State


def shown_name(state: State) -> str:
    """Name a state. One that a reader made up goes by what it stands for, such as `[*]`."""
    return state.name.rpartition(" #")[0] if state.hidden else state.name


def start_name(root: State) -> str:
    return " & ".join(map(shown_name, root.children if root.kind == "parallel" else root.default_targets))


def own_leaves(active: Collection[State]) -> list[State]:
    """List the user's innermost states. A region that was not explored is left out, unless all were."""
    shown = [state for state in sorted(active, key=lambda state: state.number) if not state.hidden]
    return [
        state
        for state, following in zip(shown, [*shown[1:], None], strict=False)
        if not (following and state.holds(following)) and not _is_unexplored(state, active)
    ] or [state for state in shown if not _is_unexplored(state, active)][-1:]


def _is_unexplored(state: State, active: Collection[State]) -> bool:
    return state.is_region and bool(state.children) and not any(child in active for child in state.children)


def innermost(active: Collection[State]) -> str:
    return " & ".join(state.name for state in own_leaves(active))


def nested(active: Collection[State]) -> str:
    """Write a configuration as in `lift/{door/ajar, motor/still}`."""
    wanted = {each for leaf in own_leaves(active) for each in leaf.lineage()}

    def within(state: State) -> list[str]:
        inner = [text for child in state.children if child in wanted for text in within(child)]
        if state.hidden:
            return inner
        return ["/".join(filter(None, [_local_name(state), _grouped(inner)]))]

    return _grouped(within(min(active, key=lambda state: state.number)))


def _grouped(regions: list[str]) -> str:
    return f"{{{', '.join(regions)}}}" if len(regions) > 1 else "".join(regions)


def path_of(state: State) -> str:
    """Write a state within its parents, as in `lift/door/ajar`."""
    lineage = (each for each in reversed(list(state.lineage())) if each is state or not each.hidden)
    return "/".join(map(_local_name, lineage))


def _local_name(state: State) -> str:
    """Some formats put the parent's name before a state's own."""
    return shown_name(state).removeprefix(f"{state.parent.name}.") if state.parent else ""
