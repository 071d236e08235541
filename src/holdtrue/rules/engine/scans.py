"""The loops over a view, and the tests and values in them, as source for one stage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count

import numpy as np
from msgspec import Struct, field

from holdtrue.core import Vector
from holdtrue.rules.engine.index import Index, Runs, cell_code, edge_at
from holdtrue.rules.engine.prefetching import Probe
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels import codes
from holdtrue.rules.kernels.cells import ANYTHING, Cells
from holdtrue.rules.kernels.gaps import ASK, Fault, Gap
from holdtrue.rules.kernels.native_terms import lower
from holdtrue.rules.kernels.python_terms import function_of
from holdtrue.rules.kernels.routines import FAILS, NO_ANSWER, PASSES, STOPPING
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.terms import Variable, about_any_row
from holdtrue.rules.plan.nodes import Cell, Expression, Fold, Limit, Match, Scan
from holdtrue.tables import MISSING, Kind

_FEW = 4  # rows of a group, for which no finger is kept
NOTE_FAULT = "if is_graver(known, time, fault, fault_time): fault, fault_time = known, time"


class Scratch(Struct, eq=False):
    """What the stages of one lane share with Python, and keep when they are written again."""

    asked: Vector = field(default_factory=lambda: Vector(np.int64, 64))  # the rows of a test that Python works out
    faults: dict[int, Fault] = field(default_factory=dict)
    serials: Iterator[int] = field(default_factory=lambda: count(NO_ANSWER + 1))
    vectors: dict[object, Vector] = field(default_factory=dict)
    registers: dict[object, Cells] = field(default_factory=dict)

    def verdict(self, result: object) -> int:
        if not isinstance(result, Gap):
            return PASSES if result else FAILS
        if result.fault is None:
            return NO_ANSWER
        code = next(self.serials) + STOPPING * result.fault.stops
        self.faults[code] = result.fault
        return code

    def vector(self, name: object, dtype: object = np.int64) -> Vector:
        return self.vectors.get(name) or self.vectors.setdefault(name, Vector(dtype, 8))

    def register(self, name: object, kind: Kind = ANYTHING.kind) -> Cells:
        return self.registers.get(name) or self.registers.setdefault(name, Cells(kind))


def share_keys(state: State, scan: Scan) -> None:
    for match in scan.matches:
        state.share_ids(match.own, match.other)
        state.store(match.view).ids(match.other)


def index_for(state: State, scan: Scan, needs: Sequence[Cells | Vector] = ()) -> Index:
    """Ask the state for all that the scan uses. It must be called once before any data comes."""
    store, window = state.store(scan.view), scan.variable.window
    share_keys(state, scan)
    others = [store.ids(match.own) for match in scan.unequal]
    needs = [*needs, *others, *([state.firsts(scan.view)] if window.keys else [])]
    axes = [store.column(term, notes_faults=True) for term in scan.grid.coordinates] if scan.grid else []
    for cell in scan.grid.centre if scan.grid else ():
        state.store(cell.view).column(cell.column, notes_faults=True)
    index = state.index(store, scan.equal.own if scan.equal else None, needs, axes)
    for other in others:
        index.runs.setdefault(other, Runs(Vector(np.int32), Vector(np.int32)))
    for position, clause in enumerate(scan.limits):
        for limit in clause:
            has_floor = scan.view.order is not None and len(clause) == 1
            is_sorted = has_floor and position == 0 and _is_sorted_by(scan, limit)
            if has_floor:
                index.floors.setdefault((store.column(limit.edge), is_sorted), Vector(np.float64))
            if not is_sorted:
                index.boxes.setdefault(store.column(limit.edge), Vector(np.float64))
    if store.ousted and not dies_in_order(scan):
        index.burials = index.burials or Vector(np.int32)
    if index.burials or _is_among_its_own(scan):
        index.ranks = index.ranks or Vector(np.int32)
    return index


def _is_among_its_own(scan: Scan) -> bool:
    """Whether the outer row is in the group that is searched by time, where its place is a good first guess."""
    match = scan.equal
    if match is None or scan.grid or not scan.view.timed or (match.view, match.other) != (scan.view, match.own):
        return False
    return match.variable.window.extent.after == scan.variable.window.extent.after


def _is_sorted_by(scan: Scan, limit: Limit) -> bool:
    return scan.view.order is not None and scan.view.order[1] == limit.edge


def dies_in_order(scan: Scan) -> bool:
    window, key = scan.variable.window, scan.equal.own.parts if scan.equal else ()
    return window.dies_in_order or (not window.counts_changes and all(about_any_row(f) in key for f in window.per))


class Loops:
    """Inside a group, `first` and `stop` are its slots, and a row must come after `lower` and not after `upper`."""

    def __init__(self, writer: Writer, state: State, scratch: Scratch) -> None:
        self.writer, self.state, self.scratch = writer, state, scratch
        self._rows: dict[Variable, str] = {}
        self._functions: dict[object, str] = {}
        self.probes: dict[Scan, Probe] = {}
        self._grids: dict[Scan, Index] = {}
        self._constants: dict[object, str] = {}
        for name in ("work", "fault", "fault_time", "recheck"):
            writer.share(name, "0")

    def row(self, variable: Variable) -> str:
        return self._rows.setdefault(variable, f"row_{len(self._rows)}")

    def _constant(self, name: object, value: int) -> str:
        return self._constants.get(name) or self._constants.setdefault(name, self.writer.bind(value))

    def after(self, variable: Variable) -> str:
        after = variable.window.extent.after
        return self._constant((variable, "after"), after) if after else "0"

    def reach(self, variable: Variable) -> str | None:
        reach = None if variable.window.keys else variable.window.extent.reach
        return None if reach is None else self._constant((variable, "reach"), reach)

    def time(self, store: Store, row: str) -> str:
        return f"{self.writer.bind(store.times.values, 'times')}[{row}]"

    def born(self, variable: Variable, store: Store, row: str | None = None) -> str:
        return (
            f"({self.time(store, row or self.row(variable))} + {self.after(variable)})"
            if store.view.timed
            else "-FOREVER"
        )

    def arrived(self, variable: Variable, store: Store, known: str) -> str:
        """Code for how many rows are born before the horizon. The first `known` are."""
        size = f"{self.writer.bind(store.size, 'size')}[0]"
        if not store.view.timed:
            return size
        times = self.writer.bind(store.times.values, "times")
        return f"count_up_to({times}, {known}, {size}, horizon - 1 - {self.after(variable)})"

    def died(self, variable: Variable, store: Store, row: str | None = None) -> str:
        row, reach = row or self.row(variable), self.reach(variable)
        ends = [f"{self.time(store, row)} + {reach}"] if reach else []
        ends += [f"{self.writer.bind(store.ousted, 'ousted')}[{row}]"] if store.ousted else []
        return f"min({', '.join(ends)})" if len(ends) > 1 else f"({ends[0]})" if ends else "FOREVER"

    def _evaluation(self, expression: Expression) -> tuple[list[Cells], list[str], list[str]]:
        """Its cells, the place in each, and the rows that it takes."""
        inputs = expression.inputs
        cells = [
            self.scratch.register(i) if isinstance(i, Fold) else self.state.store(i.view).column(i.column)
            for i in inputs
        ]
        places = [self.row(each.variable) if isinstance(each, Cell) else "0" for each in inputs]
        return cells, places, sorted(set(places) - {"0"})

    def _in_python(self, expression: Expression, as_condition: bool, then: Callable[[object], int]) -> str:
        """Write the lines that pass the rows to Python, and return the call."""
        cells, places, rows = self._evaluation(expression)
        asked, function = self.scratch.asked, function_of(expression.term, len(cells), as_condition)
        reads = [
            (each.get, rows.index(place) + 2 if place in rows else 0) for each, place in zip(cells, places, strict=True)
        ]
        self.writer.write(*(f"{self.writer.bind(asked, 'asked')}[{at}] = {row}" for at, row in enumerate(rows, 2)))
        view = asked.view
        return self.writer.ask(lambda: then(function(*[get(view[at]) for get, at in reads])))

    def _test(self, expression: Expression) -> str:
        writer, (cells, places, rows) = self.writer, self._evaluation(expression)
        if expression not in self._functions:
            with writer.function("test", rows) as self._functions[expression]:
                if writer.compiled and (lowered := lower(expression.term, tuple(c.shape for c in cells), "condition")):
                    known = writer.typed(lowered, cells, places)
                    writer.write(
                        f"if {known.status} != {ASK}: return NO_ANSWER if {known.status} else int({known.code})"
                    )
                writer.write(f"return {self._in_python(expression, True, self.scratch.verdict)}")
        return f"{self._functions[expression]}({', '.join(rows)})"

    def verdict(self, tests: Sequence[Expression]) -> str:
        """Code for the three-valued `and` of the tests."""
        if len(tests) < 2:
            return self._test(tests[0]) if tests else "PASSES"
        calls, rows = list(map(self._test, tests)), sorted({row for test in tests for row in self._evaluation(test)[2]})
        with self.writer.function("tests", rows) as name:
            self.writer.write("worst = PASSES")
            for call in calls:
                self.writer.write(f"known = {call}", "if known == FAILS: return FAILS", "worst = max(worst, known)")
            self.writer.write("return worst")
        return f"{name}({', '.join(rows)})"

    def evaluate(self, expression: Expression, out: Cells, place: str = "0", *, reshapes: bool = False) -> None:
        """Write the lines that put its value in a cell. Unless it `reshapes` the cells, they have the value's kind."""

        def put(value: object) -> int:
            out.put(self.scratch.asked.view[1], value)
            return 0

        writer, (cells, places, rows) = self.writer, self._evaluation(expression)
        lowered = lower(expression.term, tuple(each.shape for each in cells), "value")
        lowered = None if lowered and lowered.shape.kind is Kind.TEXT else lowered
        if reshapes:
            out.reshape(lowered.shape if lowered else ANYTHING, 0)
        with writer.function("value", [*rows, "place"], "None") as name:
            if writer.compiled and lowered and lowered.shape.kind in (out.kind, Kind.EMPTY):
                value = writer.typed(lowered, cells, places)
                writer.store(out, "place", value)
                writer.write(f"if {value.status} != {ASK}: return")
            writer.write(f"{writer.bind(self.scratch.asked, 'asked')}[1] = place")
            writer.write(self._in_python(expression, False, put))
        writer.write(f"{name}({', '.join([*rows, place])})")

    def value(self, expression: Expression, kind: Kind) -> tuple[str, str]:
        """Write the lines that work it out, and return the names of the value and its status."""
        writer, register = self.writer, self.scratch.register((expression, kind), kind)
        self.evaluate(expression, register)
        value, status = writer.name("value"), writer.name("why")
        writer.write(
            f"{value} = {writer.bind(register.values, 'register')}[0]",
            f"{status} = {writer.bind(register.status, 'register_status')}[0]",
        )
        return value, status

    def limit(self, limit: Limit) -> str:
        """Write the lines that work out what a row's edge must be below, and return its name."""
        (value, why), name = self.value(limit.other, Kind.FLOAT), self.writer.name("most")
        self.writer.write(f"{name} = -lowest({why}, {value}, {ASK})")
        return name

    def prefetch(self, variable: Variable, row_ahead: Callable[[int], str]) -> None:
        """For the scans that have been written since the last call, and that take their key from that variable."""
        for scan in [scan for scan in self.probes if scan.equal and scan.equal.variable == variable]:
            probe = self.probes.pop(scan)
            if self.writer.compiled:
                probe.write(self.writer, row_ahead)
        for scan in [scan for scan in self._grids if scan.grid and scan.grid.centre[0].variable == variable]:
            index = self._grids.pop(scan)
            if self.writer.compiled and (not scan.equal or scan.equal.variable == variable):
                self._prefetch_cells(scan, index, row_ahead(codes.AHEAD))

    def forget_probes(self) -> None:
        self.probes.clear()
        self._grids.clear()

    def key_of(self, match: Match) -> str:
        ids = self.state.store(match.view).ids(match.other)
        return f"{self.writer.bind(ids, 'ids')}[{self.row(match.variable)}]"

    def bounds(self, scan: Scan) -> None:
        """Set the limits on the time, and `unsure` if working one out raises. Without a value, it lets no row in."""
        write = self.writer.write
        write("lower, lower_row, upper, upper_row, unsure = -FOREVER, FOREVER, FOREVER, FOREVER, False")
        for bound in scan.bounds:
            time, why = self.value(bound.limit, Kind.INT)
            is_below = bound.upper is bound.strict
            row = f"{self.value(bound.row, Kind.INT)[0]} - {int(is_below)}" if bound.row else "FOREVER"
            time = time if bound.row or not is_below else f"{time} - 1"
            end, order = ("upper", "<") if bound.upper else ("lower", ">")
            write(f"unsure |= {why} == {ASK}", f"if {MISSING} <= {why} < {ASK}: upper = -FOREVER")
            with self.writer.block(
                f"if {why} == 0 and ({time} {order} {end} or ({time} == {end} and {row} {order} {end}_row))"
            ):
                write(f"{end}, {end}_row = {time}, {row}")

    @contextmanager
    def groups(self, scan: Scan, index: Index) -> Iterator[None]:
        """The body runs for each group that may have a row. It must leave its own loops by `return`."""
        writer, write = self.writer, self.writer.write
        if (match := scan.equal) and not scan.grid and scan not in self.probes:
            ranks = index.ranks if _is_among_its_own(scan) else None
            self.probes[scan] = Probe(index, self.state.store(match.view).ids(match.other), ranks)
        self.bounds(scan)
        others = self.others(scan, index)
        write(
            f"key = {self.key_of(scan.equal) if scan.equal else 0}",
            *(f"{other} = {self.key_of(match)}" for other, match in zip(others, scan.unequal, strict=True)),
        )
        for position, limit in enumerate(limit for clause in scan.limits for limit in clause):
            write(f"limit_{position} = {self.limit(limit)}")
        with ExitStack() as blocks:
            blocks.enter_context(writer.block(f"if {' and '.join(f'{each} >= 0' for each in ['key', *others])}"))
            write("group = key")
            if scan.grid:
                self._cells(scan, index, blocks)
            groups = writer.bind(index.groups, "groups")
            write(f"first, stop = {groups}[2 * group], {groups}[2 * group] + {groups}[2 * group + 1]")
            for other, ids in others.items():  # most groups are one run, and need no search
                last_runs = index.runs[ids].last
                last = writer.bind(last_runs, "last_runs")
                is_alike = f"{last}[2 * group] == {other} and {last}[2 * group + 1] == stop - first - 1"
                write(f"if stop > first and {is_alike}: stop = first")
                if probe := self.probes.get(scan):
                    probe.by_group.append((last_runs, 2))
            yield

    def others(self, scan: Scan, index: Index) -> dict[str, Vector]:
        """For each inequation, the name of the outer row's id, and the ids that must differ from it."""
        return {f"other_{at}": index.store.ids(match.own) for at, match in enumerate(scan.unequal)}

    def _neighbours(self, scan: Scan, index: Index, row: str, blocks: ExitStack) -> tuple[str, str]:
        """Enter loops over the cells near a row, and return the halves of their codes. `key` must be set."""
        assert scan.grid
        writer = self.writer
        axes = [self.state.store(cell.view).column(cell.column, notes_faults=True) for cell in scan.grid.centre]
        is_known = [f"{writer.bind(axis.status)}[{row}] < {MISSING}" for axis in axes]
        is_known.append(f"{writer.bind(index.cells.counts, 'cell_counts')}[ENTRIES]")
        blocks.enter_context(writer.block(f"if {' and '.join(is_known)}"))
        for number, axis in enumerate(axes):
            centre = f"{writer.bind(axis.values, 'axis')}[{row}]"
            blocks.enter_context(
                writer.block(f"for cell_{number} in range(cell_of({centre} - 1.001), cell_of({centre} + 1.001) + 1)")
            )
        return cell_code([f"cell_{number}" for number in range(len(axes))], "key")

    def _cells(self, scan: Scan, index: Index, blocks: ExitStack) -> None:
        assert scan.grid
        writer, cells = self.writer, index.cells
        low, high = self._neighbours(scan, index, self.row(scan.grid.centre[0].variable), blocks)
        table = f"{writer.bind(cells.table, 'table')}, {writer.bind(cells.counts)}[SLOTS] - 1"
        writer.write(f"group = id_in({table}, {writer.bind(cells.codes)}, {low}, {high}, {writer.bind(_SECRETS)})")
        blocks.enter_context(writer.block("if group >= 0"))
        self._grids[scan] = index

    def _prefetch_cells(self, scan: Scan, index: Index, row: str) -> None:
        writer, cells, match = self.writer, index.cells, scan.equal
        key = f"{writer.bind(self.state.store(match.view).ids(match.other))}[outer]" if match else "0"
        writer.write(f"outer = {row}", f"key = {key}")
        with ExitStack() as blocks:
            home = f"home({', '.join(self._neighbours(scan, index, 'outer', blocks))}, {writer.bind(_SECRETS)})"
            writer.write(f"prefetch({writer.bind(cells.table)}, {home} & ({writer.bind(cells.counts)}[SLOTS] - 1))")

    def order(self, index: Index, times: Vector | None = None) -> str:
        """The first arguments of `seek` and `is_after`."""
        bind, store = self.writer.bind, index.store
        times = times or store.times.values
        return f"{bind(index.arena, 'arena')}, {bind(times, 'times')}, {bind(store.numbers.values, 'numbers')}"

    def seek(self, slot: str, call: str, finger: tuple[Scan, str], *, is_rare: bool = False) -> None:
        """`call` lacks the hint, which is where the last search in this group ended."""
        writer, fingers = self.writer, self.scratch.vector(finger, np.int32)
        if (probe := self.probes.get(finger[0])) and fingers not in probe.fingers and not is_rare:
            probe.fingers.append(fingers)
        with writer.block(f"if stop - first > {_FEW}"):
            writer.reserve("group + 1", fingers)
            writer.write(f"{slot} = {call.format(f'first + {writer.bind(fingers)}[group]')}")
            writer.write(f"{writer.bind(fingers)}[group] = {slot} - first")
        writer.write(f"else: {slot} = {call.format('stop')}")

    def born_by(self, scan: Scan, index: Index, slot: str, time: str, number: str = "FOREVER") -> None:
        """Set `slot` to the first whose row is born later than that, or is beyond the upper bound."""
        writer = self.writer
        if not (scan.view.timed or any(bound.upper for bound in scan.bounds)):
            writer.write(f"{slot} = first if upper == -FOREVER else stop")
            return
        writer.write("latest, latest_row = upper, upper_row")
        if scan.view.timed:
            writer.write(f"now = {time} - {self.after(scan.variable)}")
            writer.write(
                f"if now < upper or (now == upper and {number} < upper_row): latest, latest_row = now, {number}"
            )
        call = f"seek({self.order(index)}, first, stop, {{}}, latest, latest_row)"
        if index.ranks and scan.equal and _is_among_its_own(scan):
            row, size = self.row(scan.equal.variable), writer.bind(index.store.size, "size")
            rank = f"{writer.bind(index.ranks, 'ranks')}[{row}]"
            with writer.block(f"if {rank} >= 0"):
                place = f"first, stop, first + {rank}, {row}, {size}[0]"
                writer.write(f"{slot} = seek_beside({self.order(index)}, {place}, latest, latest_row)")
            with writer.block("else"):
                self.seek(slot, call, (scan, "upper"), is_rare=True)
        else:
            self.seek(slot, call, (scan, "upper"))

    def alive_at(self, scan: Scan, time: str) -> None:
        """Raise the lower bound above the rows that are too old by then."""
        if reach := self.reach(scan.variable):
            self.writer.write(f"if {time} - {reach} >= lower: lower, lower_row = {time} - {reach}, FOREVER")

    @contextmanager
    def rows_back(self, scan: Scan, index: Index, time: str, turn: str | None = None) -> Iterator[None]:
        """A loop from `slot` back over the rows alive at that time or, within it, when the row numbered `turn` came."""
        writer, write, store, row = self.writer, self.writer.write, index.store, self.row(scan.variable)
        arena, limits = writer.bind(index.arena, "arena"), self._limits(scan, store)
        self.alive_at(scan, time)
        if probe := self.probes.get(scan):
            probe.visits_rows = True
        floors = [(index.floors, clause[0]) for clause in limits if len(clause) == 1 and scan.view.order]
        for _, (cells, name, strict) in (floor for floor in floors[:1] if (floor[1][0], True) in index.floors):
            later = writer.bind(index.floor(cells, of_later=True), "floors")
            self.seek("slot", f"seek_floor({arena}, {later}, first, slot, {{}}, {name}, {strict})", (scan, "floor"))
        with writer.block("while slot > first"):
            write("work += 1", f"{row} = {arena}[slot - 1]")
            if self.reach(scan.variable) or not all(bound.upper for bound in scan.bounds):
                write(f"if not is_after({self.order(index)}, slot - 1, lower, lower_row): break")
            for _, (cells, name, strict) in (floor for floor in floors if (floor[1][0], False) in index.floors):
                write(f"if not {writer.bind(index.floors[cells, False], 'floors')}[{row}] {below(name, strict)}: break")
            if boxed := [clause for clause in limits if all(cells in index.boxes for cells, _, _ in clause)]:
                self._pass_boxes(index, boxed)
            write("slot -= 1")
            if store.ousted and store.ousted_by:
                ousted = f"{writer.bind(store.ousted, 'ousted')}[{row}]"
                is_out = (
                    f"{ousted} < {time} or ({ousted} == {time} and {writer.bind(store.ousted_by)}[{row}] <= {turn})"
                )
                with writer.block(f"if {is_out if turn else f'{ousted} <= {time}'}"):
                    buried = (
                        index.burials
                        and f"{writer.bind(index.burials, 'burials')}[{row}] * ({ousted} < {time} + {int(not turn)})"
                    )
                    write(*(["break"] if dies_in_order(scan) else [f"slot -= {buried}", "continue"]))
            for other, ids in self.others(scan, index).items():
                with writer.block(f"if {writer.bind(ids, 'others')}[{row}] == {other}"):
                    write(f"slot -= {writer.bind(index.runs[ids].before, 'runs')}[{row}]", "continue")
            for clause in limits:
                tests = (f"{edge_at(writer, cells, row)} {below(name, strict)}" for cells, name, strict in clause)
                write(f"if not ({' or '.join(tests)}): continue")
            yield

    def _limits(self, scan: Scan, store: Store) -> list[list[tuple[Cells, str, bool]]]:
        names = (f"limit_{position}" for position in count())
        return [[(store.column(limit.edge), next(names), limit.strict) for limit in clause] for clause in scan.limits]

    def _pass_boxes(self, index: Index, limits: list[list[tuple[Cells, str, bool]]]) -> None:
        writer = self.writer
        clauses = (
            " or ".join(
                f"{writer.bind(index.boxes[cells], 'boxes')}[box_of(slot, size)] {below(name, strict)}"
                for cells, name, strict in clause
            )
            for clause in limits
        )
        writer.write("size = slot & -slot")
        writer.write(f"while size >= BOX and (slot - size < first or ({') and ('.join(clauses)})): size >>= 1")
        with writer.block("if size >= BOX"):
            writer.write("slot -= size", "continue")

    @contextmanager
    def rows_ahead(self, scan: Scan, index: Index, until: str) -> Iterator[None]:
        """A loop from `slot` on, over the rows that are born before a time."""
        writer, row = self.writer, self.row(scan.variable)
        with writer.block(f"while slot < stop and not is_after({self.order(index)}, slot, upper, upper_row)"):
            writer.write("work += 1", f"{row} = {writer.bind(index.arena, 'arena')}[slot]", "slot += 1")
            writer.write(f"if {self.born(scan.variable, index.store)} >= {until}: break")
            for other, ids in self.others(scan, index).items():
                writer.write(f"if {writer.bind(ids, 'others')}[{row}] == {other}: continue")
            yield


_SECRETS = Vector.of(codes.SECRETS)


def below(limit: str, strict: bool) -> str:
    return f"{'<' if strict else '<='} {limit}"
