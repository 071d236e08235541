"""The JSON of an XState machine, of version 4 or 5, after https://stately.ai/docs. The tag `bad` marks a bad state."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

from holdtrue.core import Location, SourceError, did_you_mean
from holdtrue.reach.charts.chart import (
    ANY_EVENT,
    STATE_NESTING,
    Action,
    Assign,
    Block,
    Chart,
    Condition,
    Emission,
    Kind,
    Maybe,
    Raise,
    Send,
    State,
    Transition,
    actions_in,
)
from holdtrue.reach.charts.expressions import Constant, Expression, In, Opaque, Operation, Variable
from holdtrue.reach.formats.syntax import read_condition
from holdtrue.reach.model.model import Source

_Path = tuple[str, ...]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("atomic", "compound"), "state"),
    "parallel": "parallel",
    "final": "final",
    "history": "history",
}
_STATE_KEYS = (
    *("id", "type", "initial", "states", "on", "always", "after", "onDone", "invoke", "entry", "exit", "tags"),
    *("history", "target", "context", "onEntry", "onExit", "meta", "description", "data", "output", "key", "types"),
)
_TRANSITION_KEYS = ("target", "guard", "cond", "actions", "in", "internal", "reenter", "event", "delay", "meta")
_FUNCTION = "without a name"
_OF_VERSION_4 = re.compile(r'"(?:cond|internal|onEntry|onExit|predictableActionArguments|tsTypes)"\s*:')


def read_xstate(source: Source) -> Chart:
    try:
        config = json.loads(source.text)
    except json.JSONDecodeError as error:
        hint = "a machine in JavaScript can be written out with JSON.stringify(machine.config)"
        place = Location(source.file or "", error.lineno, error.colno)
        raise SourceError(f"malformed JSON: {error.msg}", place, hint) from None
    except (RecursionError, ValueError):
        raise STATE_NESTING.passed_by("the file", source.location()) from None
    if not (isinstance(config, dict) and isinstance(config.get("states"), dict)):
        raise SourceError('this is no XState machine: it has no "states"', source.location())
    return _Reader(source, config).chart()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _composed(name: Any) -> str:
    """An accent may be typed apart from its letter."""
    return normalize("NFC", str(name))


class _Reader:
    def __init__(self, source: Source, config: dict[str, Any]) -> None:
        self._chart, self._source = Chart(source, "xstate"), source
        self._is_version_4 = bool(_OF_VERSION_4.search(source.text))
        self._configs: dict[_Path, dict[str, Any]] = {}
        self._states: dict[_Path, State] = {(): self._chart.root}
        self._ids: dict[str, _Path] = {}
        self._path: _Path = ()  # of the state that is being read
        self._collect((), config)

    def chart(self) -> Chart:
        keys = Counter(path[-1] for path in self._configs if path)
        lines = self._lines()
        for path, config in self._configs.items():
            self._path = path
            kind = self._kind(config)
            if path:
                name = path[-1] if keys[path[-1]] == 1 and "." not in path[-1] else ".".join(path)
                self._states[path] = self._chart.add(name, self._states[path[:-1]], lines[path], kind)
            self._states[path].kind, self._states[path].bad = kind, "bad" in _listed(config.get("tags")) and bool(path)
        self._chart.finish()
        context = self._configs[()].get("context")
        self._chart.data = (
            {key: _constant(value) for key, value in context.items()} if isinstance(context, dict) else {}
        )
        for path, config in self._configs.items():
            self._path = path
            self._fill(self._states[path], config)
        blocks = (block for state in self._chart.states for block in state.blocks())
        self._chart.read_by_calls = {each.name for each in actions_in(blocks) if isinstance(each, Assign)}
        return self._chart.check_targets()

    def _collect(self, path: _Path, config: Any) -> None:
        self._path = path
        STATE_NESTING.check(len(path), "the machine", self._source.location())
        self._configs[path] = self._object(config, "a state", _STATE_KEYS)
        machine = self._configs[()].get("id", "(machine)")
        self._ids[_composed(config.get("id", ".".join([str(machine), *path])))] = path
        for key, inner in self._object(config.get("states", {}), '"states"').items():
            self._collect((*path, _composed(key)), inner)

    def _lines(self) -> dict[_Path, int]:
        """Python's JSON reader keeps no places, so each state's key is looked for after the one before it."""
        text, position, line, lines = self._source.text, 0, 1, {}
        openings = re.finditer(r'("(?:[^"\\]|\\.)*+")\s*:\s*\{', text)
        for path in list(self._configs)[1:]:
            if found := next((each for each in openings if _composed(json.loads(each[1])) == path[-1]), None):
                position, line = found.start(), line + text.count("\n", position, found.start())
            lines[path] = line
        return lines

    def _error(self, message: str, hint: str | None = None) -> SourceError:
        where = f"state {'.'.join(self._path)!r}" if self._path else "the machine"
        state = self._states.get(self._path)
        return SourceError(f"{where}: {message}", self._source.location(state.line if state else None), hint)

    def _object(self, value: Any, what: str, keys: tuple[str, ...] = ()) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self._error(f"{what} must be an object, not {json.dumps(value):.60}")
        for key in value if keys else ():
            if key not in keys and (hint := did_you_mean(key, keys)):
                raise self._error(f"{what} has no key {key!r}", hint)
        return value

    def _kind(self, config: dict[str, Any]) -> Kind:
        kind = config.get(
            "type", "parallel" if config.get("parallel") else "history" if config.get("history") else None
        )
        if kind is not None and str(kind) not in _KINDS:
            raise self._error(f"there is no type {kind!r}", did_you_mean(str(kind), _KINDS))
        return "deep history" if kind == "history" and config.get("history") == "deep" else _KINDS[kind or "atomic"]

    def _fill(self, state: State, config: dict[str, Any]) -> None:
        if state.is_history and config.get("target"):
            state.initial = Transition(state, [self._target(each) for each in _listed(config["target"])])
        elif state.kind != "parallel" and (initial := config.get("initial")) is not None:
            default = initial if isinstance(initial, dict) else {"target": initial}
            names = (str(each) for each in _listed(default.get("target")))
            targets = [self._target(name if name.startswith(("#", ".")) else f".{name}") for name in names]
            state.initial = Transition(state, targets, actions=self._block(default.get("actions"))) if targets else None
        state.on_entry = [self._block(config.get("entry", config.get("onEntry")))]
        state.on_exit = [self._block(config.get("exit", config.get("onExit")))]
        on = config.get("on", {})
        by_event = [(self._object(e, "a transition").get("event"), e) for e in on] if isinstance(on, list) else None
        pairs = by_event if by_event is not None else list(self._object(on, '"on"').items())
        # An exact name goes before a wildcard, and a longer wildcard before a shorter one.
        for event, steps in sorted(
            pairs, key=lambda pair: (str(pair[0]).endswith("*"), -len(str(pair[0])) * str(pair[0]).endswith("*"))
        ):
            self._connect(state, str(event), [{}] if steps is None else steps)
        self._connect(state, "", config.get("always"))
        self._connect(state, f"done.state.{state.name}", config.get("onDone") if state.parent else None)
        self._add_timers(state, config.get("after", {}))
        for number, service in enumerate(_listed(config.get("invoke"))):
            self._invoke(state, self._object(service, '"invoke"'), number)

    def _add_timers(self, state: State, after: Any) -> None:
        listed = isinstance(after, list)
        pairs = (
            [(self._object(e, "a transition").get("delay"), e) for e in after]
            if listed
            else self._object(after, '"after"').items()
        )
        for delay, steps in pairs:
            self._emit(state, f"after {delay} in {state.name}", steps, None)

    def _invoke(self, state: State, service: dict[str, Any], number: int) -> None:
        """A service may end or fail at any time. Unless a column says otherwise, each is taken as possible."""
        source = service.get("src")
        name = service.get("id") or (source if isinstance(source, str) else f"{state.name}[{number}]")
        for key, event in (("onDone", "done.invoke"), ("onError", "error.platform"), ("onSnapshot", "snapshot")):
            if key in service:
                self._emit(state, f"{event}.{name}", service[key], f"how the service {name} ends")

    def _emit(self, state: State, event: str, steps: Any, guess: str | None) -> None:
        state.emissions = [*state.emissions, Emission(event, guess)]
        self._chart.internal_events.add(event)
        self._connect(state, event, steps)

    def _connect(self, state: State, event: str, steps: Any) -> None:
        for number, step in enumerate(steps := _listed(steps), 1):
            config = {"target": step} if isinstance(step, str) else self._object(step, "a transition", _TRANSITION_KEYS)
            names = [str(each) for each in _listed(config.get("target")) if each != ""]
            is_internal = all(name.startswith(".") for name in names) if self._is_version_4 else True
            guards = [config[key] for key in ("guard", "cond") if config.get(key) is not None]
            guards += [{"type": "stateIn", "params": {"stateValue": config["in"]}}] if "in" in config else []
            # JSON drops a guard that is a function. Without one here, the candidates that follow would be pointless.
            has_lost_its_guard = not guards and number < len(steps)
            transition = Transition(
                source=state,
                targets=list(map(self._target, names)),
                events=[event] if event else (),
                conditions=[_lost_guard(state, event, number)]
                if has_lost_its_guard
                else [*map(self._condition, guards)],
                actions=self._block(config.get("actions")),
                line=state.line,
                internal=bool(config.get("internal", is_internal and not config.get("reenter"))),
            )
            self._chart.connect(transition)

    def _target(self, name: Any, start: _Path | None = None) -> State:
        name = _composed(name)
        keys = [key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", name.removeprefix("#"))]
        if name.startswith("#"):
            heads = ((".".join(keys[:size]), keys[size:]) for size in range(len(keys), 0, -1))
            paths = [(*self._ids[head], *rest) for head, rest in heads if head in self._ids]
        elif name.startswith("."):
            paths = [(*self._path, *keys[1:]), (*self._path, name[1:])]
        else:
            home = self._path[:-1] if start is None else start
            paths = [(*home, *keys), (*home, name)]
        if (path := next(filter(self._states.__contains__, paths), None)) is None:
            beside = [each[-1] for each in self._states if each and each[:-1] == self._path[:-1]]
            raise self._error(f"there is no state {name!r}", did_you_mean(name, beside))
        return self._states[path]

    def _condition(self, guard: Any) -> Condition:
        expression = self._guard(guard, 0)
        return Condition(expression.text, expression)

    def _guard(self, guard: Any, depth: int) -> Expression:
        """A named guard is code that the JSON lacks. It may read all that the machine is seen to assign."""
        STATE_NESTING.check(depth, "the guard", self._source.location())
        config: dict[str, Any] = {"type": guard} if isinstance(guard, str) else self._object(guard, "a guard")
        name = str(config.get("type", config.get("name", ""))).strip()
        details = config | (config["params"] if isinstance(config.get("params"), dict) else {})
        symbol = name.removeprefix("xstate.")
        if symbol == "stateIn" and "stateValue" in details:
            return _all_of([In(each.name, text=f"in {each.name}") for each in self._in(details["stateValue"], ())])
        if symbol in ("and", "or", "not") and (inner := _listed(details.get("guards", details.get("guard")))):
            operands = tuple(self._guard(each, depth + 1) for each in inner)
            text = f" {symbol} ".join(f"({each.text})" for each in operands)
            return Operation(symbol, operands, f"not {text}" if symbol == "not" else text)
        if not name:
            raise self._error("a guard has no name under which it could be monitored", 'give it a "type"')
        if params := config.get("params"):
            return Opaque(f"{name}({json.dumps(params, ensure_ascii=False)})", frozenset(), calls=True)
        expression = read_condition(name, "ecmascript", self._source.location()).expression
        return Opaque(name, frozenset([name]), calls=True) if isinstance(expression, Variable | Opaque) else expression

    def _in(self, value: Any, path: _Path) -> Iterator[State]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from self._in(inner, (*path, key)) if inner else [self._target(key, path)]
        else:
            relative = self._is_version_4 and not path and (*self._path[:-2], *str(value).split(".")) in self._states
            yield self._target(value, self._path[:-2] if relative else path)

    def _block(self, actions: Any) -> Block:
        """In a list, JSON leaves a null for a function, and `raise(...)` and `assign(...)` are functions."""
        configs = ({"type": _FUNCTION} if each is None else each for each in _listed(actions))
        return [action for each in configs if isinstance(each, dict) for action in self._action(each)]

    def _action(self, config: dict[str, Any]) -> Iterator[Action]:
        details = config | (config["params"] if isinstance(config.get("params"), dict) else {})
        kind, event = str(config.get("type", "")).removeprefix("xstate."), details.get("event")
        name = event.get("type") if isinstance(event, dict) else event
        is_delayed = details.get("delay") is not None
        if kind == "raise" and isinstance(name, str) and not is_delayed:
            yield Raise(name)
        elif kind == "raise" or (kind == "send" and not details.get("to")):
            yield Send(name if isinstance(name, str) else ANY_EVENT, is_delayed)
        elif kind == "cancel":
            self._chart.cancels = True
        elif kind == "assign":
            changes = details.get("assignment", config.get("params"))
            known = changes if isinstance(changes, dict) and changes else dict.fromkeys([*self._chart.data, "context"])
            for key, value in known.items():
                yield from (Assign(key, _constant(value)), Assign(f"context.{key}", _constant(value)))
        elif kind in ("choose", "pure", "enqueueActions", _FUNCTION):
            code: Block = [Send(ANY_EVENT), *map(Assign, [*self._chart.data, "context"])]
            yield Maybe(f"what the action {kind} in {'.'.join(self._path) or 'the machine'} does", code)


def _lost_guard(state: State, event: str, number: int) -> Condition:
    text = f"the unnamed guard {number} of {event or 'always'} in {state.name or 'the machine'}"
    return Condition(text, Opaque(text, frozenset(["_event"])))


def _all_of(tests: list[Expression]) -> Expression:
    return tests[0] if len(tests) == 1 else Operation("and", tuple(tests), " and ".join(each.text for each in tests))


def _constant(value: Any) -> Constant | None:
    """A string may be the text of a function, so it is not taken as a value."""
    if isinstance(value, bool) or (isinstance(value, int | float) and abs(value) < 2**53):
        return Constant(value if isinstance(value, bool) else float(value), json.dumps(value))
    return None
