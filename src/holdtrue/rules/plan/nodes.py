"""A plan: what to keep of each window, and the loops that visit it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct

from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Aggregate, Closing, Input, Term, Variable, Window, strict_operands


class Key(Struct, frozen=True):
    """Some terms about `any_row`. Each distinct value gets an id, and keys that are compared share their ids."""

    source: Source
    parts: tuple[Term, ...]


class View(Struct, frozen=True):
    """The rows of a window that pass the tests about them alone. Terms are about `any_row`.

    Its window has no length or delay, so windows that differ only in those share their rows.
    """

    window: Window
    filters: tuple[Term, ...] = ()
    # A row on which a filter raised stays, and counts only if it would be in a link. Otherwise it counts at once.
    keeps_raised: bool = True
    order: tuple[Key | None, Term] | None = None  # reference data is sorted by these for a search by range

    @property
    def timed(self) -> bool:
        return self.window.source.timed


class Cell(Struct, frozen=True):
    """What a variable's row has in one column of its view. The column None says whether its filters raised."""

    variable: Variable
    view: View
    column: Term | None


@dataclass(frozen=True)
class Expression:
    term: Term  # over Input nodes, which stand for the inputs
    inputs: tuple[Cell | Fold, ...]
    written: Term = field(compare=False)

    def needed_cells(self) -> list[Cell]:
        needed = (self.inputs[each.index] for each in strict_operands(self.term) if isinstance(each, Input))
        return [each for each in needed if isinstance(each, Cell)]


class Match(Struct, frozen=True):
    """A key of the scanned row, and that of an outer variable's row."""

    own: Key
    variable: Variable
    view: View
    other: Key


class Bound(Struct, frozen=True):
    """A limit on the rows' time, or in a source without one, on their row numbers."""

    upper: bool
    strict: bool
    limit: Expression
    row: Expression | None


class Limit(Struct, frozen=True):
    """A row can pass only if its `edge` and `other` add up to less than zero or, unless it is `strict`, to zero."""

    edge: Term
    other: Expression
    strict: bool


class Grid(Struct, frozen=True):
    """A row can pass only if each of its coordinates is within 1 of the outer one."""

    coordinates: tuple[Term, ...]
    centre: tuple[Cell, ...]


@dataclass(frozen=True)
class Scan:
    """A loop over the rows of a view, which its access paths narrow down."""

    variable: Variable
    view: View
    equal: Match | None = None
    unequal: tuple[Match, ...] = ()
    bounds: tuple[Bound, ...] = ()
    limits: tuple[tuple[Limit, ...], ...] = ()  # of each group, one must hold
    grid: Grid | None = None
    paths: tuple[str, ...] = field(default=(), compare=False)  # in words

    @property
    def matches(self) -> tuple[Match, ...]:
        return (self.equal, *self.unequal) if self.equal else self.unequal


class Fold(Struct, frozen=True):
    """An aggregate. With an `element` it visits each row, and without a `guard` it slides over a range of them.

    With a `guard` and a `column` it adds up blocks of rows, for `clauses` say just what the guard does.
    """

    term: Aggregate
    scan: Scan
    provided: tuple[Expression, ...]  # without these it is undecided
    column: Term | None = None
    distinct: Key | None = None
    guard: Gate | None = None
    element: Expression | None = None
    clauses: tuple[tuple[tuple[Limit, Limit], ...], ...] = ()  # each inequality with its opposite
    takes_first: bool = False  # of a list, only the first value is needed


class Level(Struct, frozen=True):
    scan: Scan
    tests: tuple[Expression, ...]
    older: bool  # born before the first level's row, and not merely with it


class Join(Struct, frozen=True):
    """Finds the combinations of rows in which the first level's row is the newest.

    Ties go to the later variable, so the joins of a branch together visit each combination once.
    """

    levels: tuple[Level, ...]


class Check(Struct, frozen=True):
    """All the tests are true or, if not `wanted`, one is not."""

    tests: tuple[Expression, ...]
    wanted: bool = True


class Every(Struct, frozen=True):
    parts: tuple[Gate, ...]


class Either(Struct, frozen=True):
    parts: tuple[Gate, ...]


@dataclass(frozen=True)
class Search:
    """A row of the scan passes `body`, or if not `wanted`, none does."""

    scan: Scan
    provided: tuple[Expression, ...]  # the part of the body that is not about that row
    body: Gate
    wanted: bool
    written: Term | None = field(compare=False)


class Deadline(Struct, frozen=True):
    """The time has come at which a question closes or, if not `wanted`, it has not."""

    closing: Closing
    bounds: tuple[Expression, ...]
    provided: tuple[Expression, ...]
    wanted: bool


Gate: TypeAlias = Check | Every | Either | Search | Deadline


class Tally(Struct, frozen=True):
    """How to count the records that a variable meets, and those that their missing values leave undecided."""

    variable: Variable
    tests: tuple[Term, ...]
    filters: int  # the first so many tests say which records are meant
    needs: tuple[Term, ...]  # without one of these fields, no test with another record is decided


class Branch(Struct, frozen=True, eq=False):
    """Its joins find candidates. Each becomes a link at the first instant at which the gate holds."""

    views: dict[Variable, View]  # in order of name
    joins: tuple[Join, ...]
    gate: Gate | None
    value: bool  # of the formula, when it has these links
    tallies: tuple[Tally, ...]
    # For each timed variable: a row is needed until so long after its time. None is as long as its window holds it.
    kept: dict[Variable, int | None]
    in_turn: bool = False  # rows that share a time enter one by one

    @property
    def gate_changes(self) -> bool:
        parts = list(parts_of(self.gate))
        return any(isinstance(p, Deadline) or (isinstance(p, Search | Fold) and p.scan.view.timed) for p in parts)

    @property
    def repeats(self) -> bool:
        """A link that binds no record with a time is reported each time that it returns."""
        return self.gate_changes and not any(variable.timed for variable in self.views)

    @property
    def has_one_answer(self) -> bool:
        """Whether a record's aggregates are final when it comes, so that it can be counted then if it is undecided."""
        parts = list(parts_of(self.gate, nested=False))
        folds = [part for part in parts if isinstance(part, Fold)]
        return (
            [bool(variable.window.keys) for variable in self.views] == [False]
            and 0 < len(folds) == sum(isinstance(part, Fold) for part in parts_of(self.gate))
            and all(not fold.scan.view.timed or (fold.term.closing and fold.term.closing.is_past) for fold in folds)
            and not any(isinstance(part, Search | Deadline) for part in parts)
            and all(part.wanted for part in parts if isinstance(part, Check))
            and all(sum(map(_has_fold, part.parts)) < 2 for part in parts if isinstance(part, Every))
        )

    def gate_scans(self) -> list[Scan]:
        return [part.scan for part in parts_of(self.gate) if isinstance(part, Search | Fold)]

    def scans(self) -> list[Scan]:
        return [*(level.scan for join in self.joins for level in join.levels[1:]), *self.gate_scans()]

    def expressions(self) -> Iterator[Expression]:
        yield from (test for join in self.joins for level in join.levels for test in level.tests)
        yield from (part for part in parts_of(self.gate) if isinstance(part, Expression))
        for scan in self.scans():
            yield from (part for bound in scan.bounds for part in (bound.limit, bound.row) if part)
            yield from (limit.other for clause in scan.limits for limit in clause)


Part: TypeAlias = Gate | Expression | Fold


def _has_fold(gate: Gate) -> bool:
    return any(isinstance(part, Fold) for part in parts_of(gate))


def parts_of(part: Part | Cell | None, *, nested: bool = True) -> Iterator[Part]:
    """The part and all that is in it. Unless `nested`, nothing inside a search or a fold counts."""
    if part is None or isinstance(part, Cell):
        return
    yield part
    inner: tuple[Part | Cell | None, ...] = ()
    match part:
        case Every() | Either():
            inner = part.parts
        case Check():
            inner = part.tests
        case Expression():
            inner = part.inputs
        case Deadline():
            inner = (*part.bounds, *part.provided)
        case Search() if nested:
            inner = (*part.provided, part.body)
        case Fold() if nested:
            limits = (limit.other for clause in part.clauses for pair in clause for limit in pair)
            inner = (*part.provided, part.guard, part.element, *limits)
    for each in inner:
        yield from parts_of(each, nested=nested)
