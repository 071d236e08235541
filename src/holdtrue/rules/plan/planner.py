"""From a formula to branches with views, access paths and an order of loops."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias, assert_never

from holdtrue.core import replace
from holdtrue.rules.language import terms
from holdtrue.rules.language.aggregates import TOTALS
from holdtrue.rules.language.bounds import comparison_in, conjuncts_of, sides_of_equality, time_bounds, without_records
from holdtrue.rules.language.comprehensions import looked_up_in
from holdtrue.rules.language.extent import Extent
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.operations import is_display, truth
from holdtrue.rules.language.terms import Aggregate, Closing, Field, Term, Variable, Window, about_any_row, walk
from holdtrue.rules.plan.access import Access, Edges, access_to, exact_limits
from holdtrue.rules.plan.conditions import (
    NEVER,
    AllOf,
    AnyOf,
    Closed,
    Condition,
    Exists,
    Test,
    Untrue,
    all_of,
    branches_of,
    conjuncts,
    has_value,
    list_tests,
    passing,
)
from holdtrue.rules.plan.nodes import (
    Bound,
    Branch,
    Cell,
    Check,
    Deadline,
    Either,
    Every,
    Expression,
    Fold,
    Gate,
    Grid,
    Join,
    Key,
    Level,
    Limit,
    Match,
    Scan,
    Search,
    Tally,
    View,
)

Views: TypeAlias = Mapping[Variable, View]
_CONNECTIVES = (terms.Not, terms.And, terms.Or, terms.Sure)
_MOST_ALTERNATIVES = 4


def plan(formula: Formula) -> list[Branch]:
    """Raises TooManyBranches."""
    keeps_empty_links = formula.keeps_empty_links
    return [
        _branch(formula, [v for v in formula.variables if v in variables], alternative, value)
        for value in formula.linked_values
        for variables, condition in branches_of(formula.term, value, keeps_empty_links=keeps_empty_links).items()
        if variables or keeps_empty_links
        for alternative in _alternatives(conjuncts(condition), disjoint=True)
    ]


def _branch(formula: Formula, variables: list[Variable], conditions: Sequence[Condition], value: bool) -> Branch:
    """If the gate searches the same rows sorted, a lone variable takes those, so its searches stay in the cache."""
    branch = _Planner(formula).branch(variables, conditions, value)
    ordered = (scan.view for scan in branch.gate_scans() if scan.view.order)
    same = next((view for view in ordered if [replace(view, order=None)] == [*branch.views.values()]), None)
    return _Planner(formula).branch(variables, conditions, value, same) if same else branch


def admission_tests(window: Window) -> list[Term]:
    """What a row must pass to enter the window, split up so that windows can share the first few."""
    required = [window.where] if window.where else []
    required += [terms.Apply("==", operator.eq, args=(field, field)) for field in window.per]  # undecided if missing
    required += [window.keys.among] if window.keys else []
    condition = has_value(terms.And(args=tuple(required)), True)
    return [terms.Const(False)] if condition == NEVER else _tests(conjuncts(condition))


def shared_window(window: Window) -> Window:
    """What is left of a window when its length and delay are up to each variable."""
    extent = Extent() if window.keys else Extent(last=window.extent.last, per=window.extent.per)
    return replace(window, extent=extent)


def _tests(conditions: Sequence[Condition]) -> list[Term]:
    """The tests that depend on nothing but the rows at hand."""
    return [condition.term for condition in conditions if isinstance(condition, Test) and not condition.term.aggregated]


def _has_key(test: Term) -> bool:
    pairs = (sides_of_equality(part) for part in (test.args if isinstance(test, terms.And) else [test]))
    return any(own.variables and other.variables - own.variables for sides in pairs for own, other in sides)


def _is_plain_test(term: Term) -> bool:
    return not term.aggregated and all(comparison_in(test) or isinstance(test, Field) for test in conjuncts_of(term))


def _alternatives(conditions: Sequence[Condition], *, disjoint: bool) -> Iterator[Sequence[Condition]]:
    """`a.email == b.email or a.phone == b.phone` becomes one search for each key, if there is no other key."""
    tests = _tests(conditions)
    options = (t for t in tests if isinstance(t, terms.Or) and len(t.args) <= _MOST_ALTERNATIVES)
    split = next((test for test in options if all(map(_has_key, test.args))), None)
    if split is None or any(map(_has_key, tests)):
        yield conditions
        return
    rest = [condition for condition in conditions if condition != Test(split)]
    for index, option in enumerate(split.args):
        earlier = [Test(terms.negation(terms.Sure(args=(other,)))) for other in split.args[:index] if disjoint]
        yield [*conjuncts(has_value(option, True)), *earlier, *rest]


class _Planner:
    """It plans one branch, and meanwhile notes what to count and how long to keep rows."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        ranging = (term for term in walk(formula.term) if isinstance(term, terms.Quantifier | Aggregate))
        self._filters = {test for term in ranging for test in _tests(conjuncts(has_value(term.args[0], True)))}
        self._tallies: list[Tally] = []
        self._kept: dict[Variable, int | None] = {}

    def branch(
        self, variables: list[Variable], conditions: Sequence[Condition], value: bool, own: View | None = None
    ) -> Branch:
        views = {variable: self._view(variable, conditions) for variable in variables}
        views = dict.fromkeys(views, own) if own else views
        tests = [test for test in _tests(conditions) if variables and not _is_filter(test, views)]
        arriving = [variable for variable in variables if variable.source.timed]
        seeds = [seed for seed in arriving or variables[-1:] if not _is_never_newest(seed, variables, tests)]
        orders = [_order_of_loops(seed, variables, tests) for seed in seeds]
        for variable, access in (level for order in orders for level in order[1:]):
            unsorted, view = views[variable], _sorted(views[variable], access)
            views = {v: view if each == unsorted else each for v, each in views.items()}
        for variable in arriving:
            spans = [variable.window.extent.after, *(_span(variable, s, tests) for s in seeds if s != variable)]
            self._kept[variable] = None if None in spans or not variable.timed else max(filter(None, spans), default=0)
        joins = tuple(self._join(order, views, tests) for order in orders)
        gates = [c for c in conditions if not (variables and isinstance(c, Test) and not c.term.aggregated)]
        if (warmup := self._formula.options.warmup) and not any(variable.timed for variable in variables):
            gates.insert(0, Closed(Closing(filled=warmup)))
        gate = self._gate(all_of(gates), views) if gates else None
        by_name = dict(sorted(views.items(), key=lambda item: item[0].name))
        in_turn = self._formula.takes_ties_in_turn
        return Branch(by_name, joins, gate, value, tuple(self._tallies), self._kept, in_turn)

    def _view(self, variable: Variable, conditions: Sequence[Condition], needed: Term | None = None) -> View:
        own = [test for test in _tests(conditions) if test.variables == {variable}]
        others = [c.term for c in conditions if isinstance(c, Test) and c.term not in own]
        operands = (operand for term in (*others, *filter(None, [needed])) for operand in terms.strict_operands(term))
        needs = (each for each in operands if isinstance(each, Field) and each.variable == variable)
        filters = next((index for index, test in enumerate(own) if test not in self._filters), len(own))
        tests = tuple(map(about_any_row, own))
        if variable.source.role != "columns" and not isinstance(variable.origin, Variable):
            self._tallies.append(Tally(variable, tests, filters, tuple(dict.fromkeys(map(about_any_row, needs)))))
        # `last` counts the rows that a filter would drop, and one row stands for a key whatever it holds.
        kept_out = () if variable.window.extent.last or variable.window.keys else tests
        return View(shared_window(variable.window), kept_out, needed is None or not kept_out)

    def _join(self, order: list[tuple[Variable, Access]], views: Views, tests: list[Term]) -> Join:
        variables, bound, levels = list(views), {}, []
        settled = [test for _, access in order for test in access.settled]
        waiting = sorted((test for test in tests if test not in settled), key=lambda test: test.needs_guards)
        for variable, access in order:
            bound[variable] = views[variable]
            innermost = len(bound) == len(views)
            ready = [t for t in waiting if t.variables <= bound.keys() and (innermost or not t.needs_guards)]
            waiting = [test for test in waiting if test not in ready]
            checks = (*_raised(variable, views[variable]), *(self._expression(test, bound) for test in ready))
            older = variables.index(variable) > variables.index(order[0][0])
            levels.append(Level(self._scan(variable, access, bound, tests), checks, older))
        return Join(tuple(levels))

    def _scan(self, variable: Variable, access: Access, views: Views, tests: Sequence[Term]) -> Scan:
        def value(term: Term) -> Expression:
            return self._expression(term, views, as_condition=False)

        view = views[variable]
        bounds = [Bound(b.upper, b.strict, value(b.limit), value(b.row) if b.row else None) for b in access.bounds]
        limits = [tuple(self._limit(edges, views) for edges in clause) for clause in access.limits]
        centre = tuple(Cell(v, views[v], about_any_row(other)) for _, other in access.axes for v in other.variables)
        grid = Grid(tuple(about_any_row(own) for own, _ in access.axes), centre) if centre else None
        equal = _match(access.equal, views, tests) if access.equal else None
        unequal = tuple(_match(pairs, views, tests) for pairs in access.unequal)
        in_order = () if view.order else tuple(bounds)
        return Scan(variable, view, equal, unequal, in_order, tuple(limits), grid, tuple(access.paths))

    def _limit(self, edges: Edges, views: Views) -> Limit:
        own, other, strict = edges
        return Limit(about_any_row(own), self._expression(other, views, as_condition=False), strict)

    def _note_need(self, variable: Variable, access: Access) -> None:
        """A row is needed for as long as an outer record that it could answer is."""
        anchors = (bound.anchor for bound in access.bounds if bound.anchor and not bound.upper)
        spans = [kept - offset for outer, offset in anchors if (kept := self._kept.get(outer)) is not None]
        earlier = self._kept.get(variable, 0)
        self._kept[variable] = None if earlier is None or not spans else max(min(spans), earlier)

    def _gate(self, condition: Condition, views: Views) -> Gate:
        match condition:
            case Test(term) | Untrue(term):
                return Check((self._expression(term, views),), isinstance(condition, Test))
            case AllOf(parts):
                return self._every(parts, views)
            case AnyOf(parts):
                return Either(
                    tuple(self._gate(part, views) for part in sorted(parts, key=lambda p: not isinstance(p, Closed)))
                )
            case Closed(closing, wanted):
                bounds = tuple(self._expression(bound, views, as_condition=False) for bound in closing.bounds)
                provided = (self._expression(closing.provided, views),) if closing.provided else ()
                return Deadline(closing, bounds, provided, wanted)
            case Exists(variable, body, wanted, written):
                options = _alternatives(conjuncts(body), disjoint=False)
                searches = tuple(self._search(variable, option, wanted, views) for option in options)
                if len(searches) == 1:
                    return replace(searches[0], written=written)
                return Either(searches) if wanted else Every(searches)
        assert_never(condition)

    def _every(self, parts: Sequence[Condition], views: Views, first: Sequence[Expression] = ()) -> Gate:
        """What is cheap comes first. But a question that is open to the end is dropped as soon as it has its answer."""
        tests = [part.term for part in parts if isinstance(part, Test)]
        fixed = (*first, *(self._expression(test, views) for test in tests if not test.aggregated))
        changing = tuple(self._expression(test, views) for test in tests if test.aggregated)
        early = [part for part in parts if isinstance(part, Closed) and (changing or not part.closing.at_end)]
        others = sorted(
            (p for p in parts if not (isinstance(p, Test) or p in early)), key=lambda p: isinstance(p, Closed)
        )
        gates = [*[Check(fixed)] * bool(fixed), *(self._gate(part, views) for part in (*early, *others))]
        gates += [Check(changing)] * bool(changing)
        return gates[0] if len(gates) == 1 else Every(tuple(gates))

    def _search(self, variable: Variable, conditions: Sequence[Condition], wanted: bool, outer: Views) -> Search:
        view = self._view(variable, conditions)
        tests = [test for test in _tests(conditions) if not _is_filter(test, {variable: view})]
        access = access_to(variable, tests, outer)
        self._note_need(variable, access)
        views = {**outer, variable: _sorted(view, access)}
        provided = [test for test in tests if variable not in test.variables and not test.needs_guards]
        done = [Test(test) for test in _tests(conditions) if test not in tests or test in (*provided, *access.settled)]
        body = self._every([c for c in conditions if c not in done], views, _raised(variable, views[variable]))
        scan = self._scan(variable, access, views, tests)
        return Search(scan, tuple(self._expression(test, outer) for test in provided), body, wanted, None)

    def _fold(self, term: Aggregate, outer: Views) -> Fold:
        variable, (guard, element) = term.variable, term.args[:2]
        conditions = conjuncts(passing(variable, guard))
        if term.function == "sum" and any(map(_has_key, conjuncts_of(element))) and _is_plain_test(element):
            # `sum(o.key == r.key for o in s)` counts the rows that pass, so it can look them up.
            conditions, element = (*conditions, *conjuncts(has_value(element, True))), terms.Const(1)
        view = self._view(variable, conditions, element)
        tests = [test for test in _tests(conditions) if not _is_filter(test, {variable: view})]
        access = access_to(variable, tests, outer)
        self._note_need(variable, access)
        provided = tuple(self._expression(test, outer) for test in list_tests(guard))
        done = [Test(test) for test in _tests(conditions) if test not in tests or test in access.settled]
        rest = [condition for condition in conditions if condition not in done]
        own = [test for test in tests if test.variables == {variable} and test not in access.bounded]
        is_range = not access.unequal and set(rest) <= set(map(Test, (*own, *access.bounded)))
        is_own = element.variables <= {variable} and not element.aggregated
        if is_range and is_own and not variable.window.keys and access.has_key_of(variable.window):
            scan = self._scan(variable, access, {**outer, variable: view}, tests)
            parts = element.args if term.function == "distinct" and is_display(element) else (element,)
            parts = tuple(about_any_row(_only_if(own, part)) for part in parts)
            if term.function != "distinct":
                return Fold(term, scan, provided, column=parts[0])
            return Fold(
                term,
                scan,
                provided,
                distinct=Key(variable.source, (*(scan.equal.own.parts if scan.equal else ()), *parts)),
            )
        if is_own and (fold := self._in_blocks(term, access, rest, {**outer, variable: view})):
            return replace(fold, provided=provided, column=about_any_row(element))
        views = {**outer, variable: view if term.function in ("list", "chain") else _sorted(view, access)}
        scan, value = self._scan(variable, access, views, tests), self._expression(element, views, as_condition=False)
        return Fold(term, scan, provided, guard=self._every(rest, views), element=value)

    def _in_blocks(self, term: Aggregate, access: Access, rest: Sequence[Condition], views: Views) -> Fold | None:
        variable, tests = term.variable, _tests(rest)
        merges = term.function in ("count", *TOTALS)
        if variable.source.timed or variable.window.keys or not merges or len(access.axes) > 1:
            return None
        if len(tests) < len(rest) or (clauses := exact_limits(variable, tests)) is None:
            return None
        order = Access(access.equal, limits=[[clause[0][0]] for clause in clauses])
        views = {**views, variable: _sorted(views[variable], order)}
        scan = self._scan(variable, Access(access.equal, access.unequal, paths=access.paths), views, tests)
        limits = tuple(tuple((self._limit(a, views), self._limit(b, views)) for a, b in clause) for clause in clauses)
        return Fold(term, scan, (), guard=self._every(rest, views), clauses=limits)

    def _expression(self, written: Term, views: Views, *, as_condition: bool = True) -> Expression:
        """Each largest part that is about one row becomes a column, worked out once for that row."""
        inputs: dict[Cell | Fold, int] = {}

        def split(term: Term, as_condition: bool) -> Term:
            listed = looked_up_in(term)
            if isinstance(folded := listed or term, Aggregate):
                fold = replace(self._fold(folded, views), takes_first=listed is not None)
                value = terms.Input(inputs.setdefault(fold, len(inputs)))
                default = [split(arg, False) for arg in term.args[1 if listed else 2 :]]
                return terms.If(args=(terms.IsNone(args=(value,)), *default, value)) if default else value
            if len(term.variables) == 1 and not (term.aggregated or _is_plain_moment(term)):
                (variable,) = term.variables
                column = about_any_row(term)
                cell = Cell(variable, views[variable], as_test(column) if as_condition else column)
                return terms.Input(inputs.setdefault(cell, len(inputs)))
            if isinstance(term, terms.Apply) and term.name == "found" and is_display(term.args[0]):
                # Only whether each part has a value matters here, so no tuple need be made for each row.
                found = split(term.args[1], False)
                for part in (part for part in term.args[0].args if not isinstance(part, terms.Const)):
                    found = term.with_args(split(part, False), found)
                return found
            if isinstance(term, terms.If):
                return term.with_args(split(term.args[0], True), *(split(arg, as_condition) for arg in term.args[1:]))
            return term.with_args(*(split(arg, isinstance(term, _CONNECTIVES)) for arg in term.args))

        return Expression(split(written, as_condition), tuple(inputs), written)


def _is_plain_moment(term: Term) -> bool:
    """Adding a constant to a time costs less than keeping the sum."""
    is_moment = isinstance(term, terms.Apply) and term.name == "moment"
    return is_moment and all(isinstance(arg, Field | terms.Const) for arg in term.args)


def _is_filter(test: Term, views: Views) -> bool:
    return any(test.variables == {v} and about_any_row(test) in view.filters for v, view in views.items())


def _raised(variable: Variable, view: View) -> tuple[Expression, ...]:
    return (Expression(terms.Input(0), (Cell(variable, view, None),), terms.Const(True)),) if view.filters else ()


def _only_if(tests: Sequence[Term], term: Term) -> Term:
    return terms.If(args=(terms.And(args=tuple(tests)), term, terms.Const(None))) if tests else term


def _match(pairs: Sequence[tuple[Term, Term]], views: Views, tests: Sequence[Term]) -> Match:
    """A key is worked out for each row, so a function in it gets the row's other tests as its guard."""

    def key(sides: Sequence[Term]) -> tuple[Variable, Key]:
        (variable,) = sides[0].variables
        guards = [test for test in tests if test.variables == {variable}]
        parts = (side if isinstance(side, Field) or not side.needs_guards else _only_if(guards, side) for side in sides)
        return variable, Key(variable.source, tuple(map(about_any_row, parts)))

    (_, own), (variable, other) = map(key, zip(*pairs, strict=True))
    return Match(own, variable, views[variable], other)


def _sorted(view: View, access: Access) -> View:
    if view.timed or view.order or view.window.keys or not access.limits or len(access.limits[0]) > 1:
        return view
    parts = tuple(about_any_row(own) for own, _ in access.equal)
    is_plain = not any(part.needs_guards for part in parts)
    key = Key(view.window.source, parts) if parts and is_plain else None
    return replace(view, order=(key, about_any_row(access.limits[0][0][0])))


def _order_of_loops(seed: Variable, variables: list[Variable], tests: list[Term]) -> list[tuple[Variable, Access]]:
    order = {seed: Access()}
    while len(order) < len(variables):
        options = {variable: access_to(variable, tests, order) for variable in variables if variable not in order}
        best = max(options, key=lambda variable: options[variable].merit)
        order[best] = options[best]
    return list(order.items())


def _span(variable: Variable, seed: Variable, tests: Sequence[Term], seen: Sequence[Variable] = ()) -> int | None:
    """At most how long after the variable's time a row of the seed is born that it can be joined to."""
    if variable == seed:
        return seed.window.extent.after
    anchors = [b.anchor for test in tests for b in time_bounds(test, variable)[0] if b.anchor and not b.upper]
    spans = [(_span(other, seed, tests, (*seen, variable)), offset) for other, offset in anchors if other not in seen]
    return min((span - offset for span, offset in spans if span is not None and seed.timed), default=None)


def _is_never_newest(seed: Variable, variables: list[Variable], tests: list[Term]) -> bool:
    """Under `before(seed, other)`, with equal delays, the other row cannot be born earlier."""
    for other in variables[variables.index(seed) + 1 :]:
        order = without_records(terms.Before(args=(terms.Whole(seed), terms.Whole(other))))
        is_alike = other.timed and other.window.extent.after == seed.window.extent.after
        if is_alike and seed.timed and not seed.window.counts_changes and order in tests:
            return True
    return False


def as_test(term: Term) -> Term:
    """A term whose values are Booleans."""
    return term if isinstance(term, (*_CONNECTIVES, terms.IsNone, terms.Lacks)) else truth(term)
