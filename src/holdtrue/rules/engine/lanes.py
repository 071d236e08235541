"""One branch at work: joins find candidates, and its gate makes each a link, drops it, or lets it wait.

A branch may have several lanes, which split the new rows by blocks or by keys, and share nothing that they write.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from holdtrue.core import Stage, Vector
from holdtrue.rules.engine.agenda import Agenda
from holdtrue.rules.engine.folds import members_of
from holdtrue.rules.engine.gates import UNDECIDED, Gates
from holdtrue.rules.engine.scans import Loops, Scratch, index_for
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.gaps import ASK
from holdtrue.rules.kernels.kept import Kept
from holdtrue.rules.kernels.routines import FOREVER, GONE, NEXT, ROWS, TIME
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.plan.nodes import Branch, Cell, Check, Deadline, Every, Fold, Join, Match, Scan, parts_of
from holdtrue.tables import MISSING, Array

# What a lane counts. Then come its places in the stores: one for each join, and for each scan that it watches.
FOUND, RECORDS, WAITING, WATCHING, WORK, ANSWERS, UNANSWERED, OVERFLOWED, STARTED, MUTED_BEFORE, MOST = range(11)
CURSORS = MOST + 1
UNWATCHED = -2
BUFFERED = 1024  # candidates between the joins and the gate
OUT_ROOM = 1 << 18  # links between two pauses
BLOCK = 4096  # rows


def declare(state: State, branch: Branch) -> None:
    """Ask the state for all that the branch uses."""
    for view in branch.views.values():
        state.store(view)
    folds = [part for part in parts_of(branch.gate) if isinstance(part, Fold)]
    for fold in folds:
        members_of(state, Scratch(), fold)
    for scan in branch.scans():
        if not any(scan is fold.scan for fold in folds):
            index_for(state, scan)
    for cell in (cell for expression in branch.expressions() for cell in expression.inputs if isinstance(cell, Cell)):
        state.store(cell.view).column(cell.column)


def watched_key(branch: Branch) -> Match | None:
    """The key of a candidate that every new row must have to matter to its gate, if there is one."""
    scans = [scan for scan in branch.gate_scans() if scan.view.timed]
    probes = {scan.equal and (scan.equal.variable, scan.equal.other) for scan in scans}
    if len(probes) > 1 or any(scan.view.window.ends_early for scan in scans):
        return None
    return next((scan.equal for scan in scans if scan.equal and scan.equal.variable in branch.views), None)


def _sliding_scans(branch: Branch) -> list[Scan]:
    folds = (part for part in parts_of(branch.gate) if isinstance(part, Fold) and not part.element)
    return [fold.scan for fold in folds if fold.scan.view.timed or fold.scan.bounds]


def sliding_key(branch: Branch) -> Match | None:
    """The key of a branch's one variable by which its sliding aggregates are all grouped."""
    matches = [scan.equal for scan in _sliding_scans(branch)]
    probes = {match and (match.variable, match.other) for match in matches}
    return matches[0] if len(probes) == 1 and matches[0] and [matches[0].variable] == list(branch.views) else None


def can_be_shared(branch: Branch) -> bool:
    """Each lane would slide an aggregate over all its rows, unless the lanes share out the keys."""
    return bool(branch.views) and (not _sliding_scans(branch) or sliding_key(branch) is not None)


@dataclass(eq=False)
class Lane:
    branch: Branch
    state: State
    number: int
    lanes: int

    def __post_init__(self) -> None:
        branch, state = self.branch, self.state
        self.stores = [state.store(view) for view in branch.views.values()]
        self.width, self._watched = ROWS + len(self.stores), watched_key(branch)
        self._watched_scans = [scan for scan in branch.gate_scans() if scan.view.timed] if self._watched else []
        scans = [*(join.levels[0].scan for join in branch.joins), *self._watched_scans]
        self._followed = [state.store(scan.view) for scan in scans]
        self.counts = Vector(np.int64, CURSORS + len(scans))
        self.counts.view[MUTED_BEFORE] = -FOREVER
        self.out, self._buffer, self._records, self._agenda = Vector(), Vector(), Vector(), Agenda()
        self._heads = Vector()  # by id: the place of a record that waits for it, plus one
        self.scratch = Scratch()

    def take_found(self) -> Array:
        count, self.counts.view[FOUND] = self.counts.view[FOUND], 0
        found: Array = self.out.array[: count * self.width].reshape(count, self.width)
        return found

    def waiting(self) -> Array:
        records: Array = self._records.array[: self.counts.view[RECORDS] * self.width].reshape(-1, self.width)
        return records.compress(records[:, TIME] != GONE, axis=0)

    def wait_with(self, records: Array, latest: int = FOREVER) -> None:
        """Replace the candidates. One that waited for a key is looked at again at the latest by then."""
        records[:, TIME] = np.where(
            records[:, NEXT] == UNWATCHED, records[:, TIME], np.minimum(records[:, TIME], latest)
        )
        records[:, NEXT] = UNWATCHED
        self._records.reserve(records.size).array[: records.size] = records.reshape(-1)
        order = np.argsort(records[:, TIME], kind="stable")
        self._agenda.replace(records[order, TIME], order * self.width)
        if self._watched and self.counts.view[WATCHING]:
            self._heads.array[: len(self.state.dictionary(self._watched.other))] = 0
        self.counts.array[[RECORDS, WAITING, WATCHING]] = len(records), len(records), 0

    def renumber(self, records: Array, kept: Mapping[Store, Kept], horizon: int) -> None:
        """The stores keep only those rows. A candidate that loses one is dropped."""
        for column, store in enumerate(self.stores, ROWS):
            if store in kept and len(records):
                records[:, column] = rows = kept[store].places(records[:, column])
                records = records.compress(rows >= 0, axis=0)
        self.wait_with(records, horizon)
        for slot, store in enumerate(self._followed, CURSORS):
            self.counts.view[slot] = (
                kept[store].before(self.counts.view[slot]) if store in kept else self.counts.view[slot]
            )

    def stage(self, compiled: bool) -> Stage:
        writer, branch = Writer(compiled), self.branch
        loops, counts, clock = (
            Loops(writer, self.state, self.scratch),
            writer.bind(self.counts, "counts"),
            writer.bind(self.state.clock, "clock"),
        )
        for name, value in (("horizon", f"{clock}[HORIZON]"), ("found", f"{counts}[{FOUND}]"), ("buffered", "0")):
            writer.share("emitted" if name == "found" else name, value)
        writer.write(f"if horizon <= {clock}[BEGIN]: return 0", f"budget, is_done = {clock}[BUDGET], False")
        rows = [loops.row(variable) for variable in branch.views]
        emit = self._appending(writer, self.out, "emitted", rows)
        propose = self._appending(writer, self._buffer, "buffered", rows) if branch.gate else emit
        self._wake_watchers(loops)
        with writer.block(
            f"while not is_done and work <= budget and emitted < {OUT_ROOM} and not {counts}[{OVERFLOWED}]"
        ):
            writer.write("buffered, is_done = 0, True")
            if branch.gate_changes:
                self._wake(writer)
            if not rows:
                with writer.block(f"if not {counts}[{STARTED}]"):
                    writer.write(f"{counts}[{STARTED}] = 1", f"{propose}({clock}[BEGIN], 0, 0)")
            for slot, join in enumerate(branch.joins, CURSORS):
                self._join(loops, join, f"{counts}[{slot}]", propose)
            if branch.gate:
                self._decide(loops, emit)
        writer.write(f"{counts}[{FOUND}], {counts}[{WORK}] = emitted, {counts}[{WORK}] + work")
        writer.write(*[f"{counts}[{ANSWERS}] |= answers"] * bool(branch.gate), "if emitted or not is_done: return 1")
        return writer.stage()

    def _appending(self, writer: Writer, vector: Vector, count: str, rows: list[str]) -> str:
        with writer.function("append", ["time", "cause", "holding", *rows], "None") as name:
            writer.reserve(f"({count} + 1) * {self.width}", vector)
            cells = ("time", "cause", "holding", str(UNWATCHED), *rows)
            writer.write(
                *(f"{writer.bind(vector)}[{count} * {self.width} + {at}] = {cell}" for at, cell in enumerate(cells))
            )
            writer.write(f"{count} += 1")
        return name

    def _wake_watchers(self, loops: Loops) -> None:
        """A new row makes the candidates due that wait for its key."""
        writer = loops.writer
        for slot, scan in enumerate(self._watched_scans, CURSORS + len(self.branch.joins)):
            assert scan.equal
            store, cursor = self.state.store(scan.view), f"{writer.bind(self.counts)}[{slot}]"
            records, heads = writer.bind(self._records, "records"), writer.bind(self._heads, "heads")
            writer.reserve(
                f"{writer.bind(store.dictionary_of(scan.equal.own).counts, 'entries')}[ENTRIES]", self._heads
            )
            writer.write(f"cursor, {cursor} = {cursor}, {loops.arrived(scan.variable, store, cursor)}")
            with writer.block(f"for row in range(cursor, {cursor} if {writer.bind(self.counts)}[{WATCHING}] else 0)"):
                ids = writer.bind(store.ids(scan.equal.own), "ids")
                writer.write(f"born, key = {loops.born(scan.variable, store, 'row')}, {ids}[row]")
                with writer.block(f"while key >= 0 and {heads}[key]"):
                    writer.write(f"place = {heads}[key] - 1", f"{heads}[key] = {records}[place + NEXT]")
                    with writer.block(f"if born < {records}[place + TIME]"):
                        writer.write(f"{records}[place + TIME] = born")
                        self._agenda.add(writer, "born", "place")

    def _wake(self, writer: Writer) -> None:
        counts, records, buffer = map(writer.bind, (self.counts, self._records, self._buffer))
        with self._agenda.due(writer, f"buffered < {BUFFERED}"):
            writer.write("is_done = False")
            with writer.block(f"if {records}[place + TIME] == due"):
                writer.reserve(f"(buffered + 1) * {self.width}", self._buffer)
                writer.write(
                    f"for at in range({self.width}): {buffer}[buffered * {self.width} + at] = {records}[place + at]"
                )
                writer.write(f"{records}[place + TIME] = GONE", "buffered += 1", f"{counts}[{WAITING}] -= 1")

    def _join(self, loops: Loops, join: Join, cursor: str, propose: str) -> None:
        writer, state, branch = loops.writer, self.state, self.branch
        seed, counts = join.levels[0].scan, writer.bind(self.counts)
        store, rows = state.store(seed.view), [loops.row(level.scan.variable) for level in join.levels]
        made = "buffered" if branch.gate else "emitted"
        turn = f"{writer.bind(store.numbers.values, 'numbers')}[{rows[0]}]" if branch.in_turn else None
        found = f"max(born, {writer.bind(state.clock)}[BEGIN]), known * (known > PASSES), 0"
        deeper = f"{propose}({found}, {', '.join(map(loops.row, branch.views))})"
        for depth in reversed(range(1, len(rows))):
            level = join.levels[depth]
            index = index_for(state, level.scan)
            with (
                writer.function("level", [*rows[:depth], "born", "worst", "most"], "None") as name,
                loops.groups(level.scan, index),
            ):
                by = ("born", f"{turn} - {int(level.older)}") if turn else ("born - 1" if level.older else "born",)
                loops.born_by(level.scan, index, "slot", *by)
                with loops.rows_back(level.scan, index, "born", turn):
                    writer.write(
                        f"known = {loops.verdict(level.tests)}", "if known == FAILS or known == NO_ANSWER: continue"
                    )
                    writer.write("known = max(known, worst)", deeper, f"if {made} > most: return")
            deeper = f"{name}({', '.join(rows[:depth])}, born, known, most)"
        writer.write(f"cursor, limit = {cursor}, {loops.arrived(seed.variable, store, cursor)}")
        with writer.block(
            f"while cursor < limit and work <= budget and buffered < {BUFFERED} and emitted < {OUT_ROOM}"
        ):
            if self.lanes > 1 and (match := sliding_key(branch)):
                key = f"{writer.bind(store.ids(match.other), 'ids')}[cursor]"
                with writer.block(f"if ({key} + 1) % {self.lanes} != {writer.bind(self.number)}"):
                    writer.write("cursor += 1", "continue")
            elif self.lanes > 1:
                with writer.block(f"if cursor // {BLOCK} % {self.lanes} != {writer.bind(self.number)}"):
                    writer.write(f"cursor = min(limit, (cursor // {BLOCK} + 1) * {BLOCK})", "continue")
            loops.prefetch(seed.variable, lambda ahead: f"min(cursor + {ahead}, limit - 1)")
            loops.forget_probes()
            writer.write(
                f"{rows[0]} = cursor",
                "cursor, work = cursor + 1, work + 1",
                f"born = {loops.born(seed.variable, store)}",
            )
            alive = (
                [] if turn else [f"{loops.died(seed.variable, store)} > max(born, {writer.bind(state.clock)}[BEGIN])"]
            )
            alive += [f"born >= {counts}[{MUTED_BEFORE}]"] * seed.variable.timed
            alive += (
                [f"not {writer.bind(state.firsts(seed.view).status)}[{rows[0]}]"] if seed.variable.window.keys else []
            )
            writer.write(
                f"if not ({' and '.join(alive) or True}): continue", f"known = {loops.verdict(join.levels[0].tests)}"
            )
            writer.write(
                "if known == FAILS or known == NO_ANSWER: continue", f"most = {made} + {counts}[{MOST}]", deeper
            )
            with writer.block(f"if {made} > most"):  # all from one record, so they cannot be taken in turns
                writer.write(f"{counts}[{OVERFLOWED}], {made} = 1, most - {counts}[{MOST}]", "break")
        writer.write(f"{cursor} = cursor", f"is_done &= cursor == limit and not {counts}[{OVERFLOWED}]")

    def _decide(self, loops: Loops, emit: str) -> None:
        writer, branch = loops.writer, self.branch
        assert branch.gate
        rows, gates = [loops.row(variable) for variable in branch.views], Gates(loops)
        buffer, each = writer.bind(self._buffer), "".join(f", {row}" for row in rows)
        holds = gates.function(branch.gate, True, rows)
        with writer.block("for candidate in range(buffered)"):
            for column, variable in enumerate(branch.views, ROWS):
                cell = f"{buffer}[min(candidate + {{}}, buffered - 1) * {self.width} + {column}]"
                loops.prefetch(variable, cell.format)
            cells = (f"{buffer}[candidate * {self.width} + {at}]" for at in (0, 1, 2, *range(ROWS, self.width)))
            writer.write(f"time, cause, holding{each} = {', '.join(cells)}", "ends, work = FOREVER, work + 1")
            writer.write(
                *(
                    f"ends = min(ends, {loops.died(v, store)})"
                    for v, store in zip(branch.views, self.stores, strict=True)
                )
            )
            writer.write("until = min(ends, horizon)")
            writer.write(*["others, answers, emitted_before = answers, 0, emitted"] * branch.has_one_answer)
            with writer.block("while time < until"):
                writer.write("recheck, fault = FOREVER, 0")
                if branch.repeats:
                    with writer.block("if holding"):
                        writer.write(
                            f"time = {gates.function(branch.gate, False, rows)}time, until)",
                            f"if fault >= STOPPING: {emit}(min(fault_time, time), fault, 0{each})",
                            "holding = int(time >= until)",
                            "continue",
                        )
                writer.write(f"time = {holds}time, until)")
                writer.write(
                    f"if fault >= STOPPING or (fault and time >= until): {emit}(min(fault_time, time), fault, 0{each})"
                )
                with writer.block("if time < until"):
                    writer.write(f"{emit}(time, cause, 0{each})", "holding = 1" if branch.repeats else "time = FOREVER")
            if branch.has_one_answer:
                self._count_unanswered(writer, rows[0])
            if branch.gate_changes:
                # The last instant is not known yet, so it may come while the candidate is alive.
                may_end = any(isinstance(part, Deadline) and part.closing.at_end for part in parts_of(branch.gate))
                with writer.block(f"if time < ends{' or (time < FOREVER and horizon <= ends)' * may_end}"):
                    self._park(loops, rows)

    def _count_unanswered(self, writer: Writer, row: str) -> None:
        """A record that lacks a value which the gate cannot do without was counted when it came."""
        gate = self.branch.gate
        checks = (part for part in (gate.parts if isinstance(gate, Every) else [gate]) if isinstance(part, Check))
        own = (cell for check in checks for test in check.tests for cell in test.needed_cells())
        statuses = dict.fromkeys(writer.bind(self.stores[0].column(cell.column).status) for cell in own)
        is_whole = "".join(f" and not {MISSING} <= {status}[{row}] < {ASK}" for status in statuses)
        with writer.block(f"if answers & {UNDECIDED} and emitted == emitted_before and time >= ends{is_whole}"):
            writer.write(f"{writer.bind(self.counts)}[{UNANSWERED}] += 1")
        writer.write("answers |= others")

    def _park(self, loops: Loops, rows: list[str]) -> None:
        writer = loops.writer
        counts, records = writer.bind(self.counts), writer.bind(self._records)
        writer.write(f"place, following = {counts}[{RECORDS}] * {self.width}, {UNWATCHED}")
        if match := self._watched:
            heads = writer.bind(self._heads)
            writer.write(f"key = {loops.key_of(match)}")
            with writer.block("if time == horizon and key >= 0"):
                writer.write(f"time, following, {heads}[key] = recheck, {heads}[key], place + 1")
                writer.write(f"{counts}[{WATCHING}] = 1")
        writer.reserve(f"place + {self.width}", self._records)
        writer.write(
            *(
                f"{records}[place + {at}] = {cell}"
                for at, cell in enumerate(("time", "cause", "holding", "following", *rows))
            )
        )
        writer.write(
            f"{counts}[{RECORDS}] += 1", f"{counts}[{WAITING}] += 1", f"{writer.bind(self.state.clock)}[GROWN] += 1"
        )
        self._agenda.add(writer, "time", "place")
