"""The findings by their definitions, on an explicit graph of all states. It shares no code with the product.

Cells are evaluated by Python itself, and activations by unfolding the LTL formulas one step at a time.
"""

import re
from functools import cache
from itertools import combinations, permutations, product

from tests.requirements.sheets import ATTRIBUTES

DOMAINS = {"a": (False, True), "b": (False, True), "c": (False, True), "n": (0, 0.5, 1, 2)}
OLDEST = 3  # no timer is longer
DONE, FAILED = "done", "failed"
FRESH = (0, frozenset({"holding", "final"}))


@cache
def compiled(text):
    return compile(re.sub(r"(rise|fall|high|low)\(([^()]*)\)", r"\1('\2')", text), "<cell>", "eval")


@cache
def truth(text, now, before, age, first_step):
    """`now` has pairs of signal and value. `before` has the operands of edges that were true, or is None at first."""

    def edge(was, is_):
        def test(operand):
            current = truth(operand, now, None, 0, first_step)
            return (current and first_step == "steady" if before is None else operand in before, current) == (was, is_)

        return test

    edges = {"rise": edge(False, True), "fall": edge(True, False), "high": edge(True, True), "low": edge(False, False)}
    return bool(eval(compiled(text), {**dict(now), **edges, "passed": lambda cycles: age >= cycles}))


def edge_operands(rows):
    return set(re.findall(r"(?:rise|fall|high|low)\(([^()]*)\)", " ".join(row[a] for row in rows for a in ATTRIBUTES)))


def signals_of(rows):
    return sorted(set(re.findall(r"\b[abcn]\b", " ".join(row[a] for row in rows for a in ATTRIBUTES))))


def unfold(row, activation, holds, semantics):
    """An activation is its age, and the alternatives that are left: a place in the formula, or steps since final."""
    age, places = activation
    i, f, x = (holds(row[name], age) for name in ("invariant", "final", "release"))
    left = set()
    if semantics == "paper":  # ((i & !f) W x) | (i U (f & ((i & d) U (x | r))))
        inner = 0 in places or ("final" in places and f)
        if ("holding" in places and x) or (inner and (x or holds(row["reaction"], 0))):
            return DONE
        alive = {
            "holding": "holding" in places and not f,
            "final": "final" in places,
            0: inner and holds(row["delay"], 0),
        }
        left = {place for place, is_alive in alive.items() if is_alive and i}
    elif x:
        return DONE
    elif "holding" in places and not f:
        left = places if i else left
    else:
        since = 0 if "holding" in places else min(places)
        if holds(row["reaction"], since) and (i or semantics == "handover"):
            return DONE
        if i and not holds(row["delay"], since):
            left = {min(since + 1, OLDEST * ("passed" in row["delay"] + row["reaction"]))}
    oldest = OLDEST * ("passed" in row["invariant"] + row["final"] + row["release"])
    return (min(age + 1, oldest), frozenset(left)) if left else FAILED


class Reference:
    def __init__(self, rows, semantics, first_step):
        self.rows = {row["id"]: row for row in rows}
        self.assumed = frozenset(row["id"] for row in rows if row.get("assumption"))
        self.ids = [name for name in self.rows if name not in self.assumed]
        self.semantics, self.first_step = semantics, first_step
        self.operands = edge_operands(rows)
        self.signals = signals_of(rows)
        self.valuations = [tuple(zip(self.signals, v, strict=True)) for v in product(*map(DOMAINS.get, self.signals))]
        self.oldest = OLDEST * any("passed" in row["trigger"] for row in rows)
        self.events = cache(self._events)

    def must_end(self, activation):
        return self.semantics in ("strong", "paper") and "holding" not in activation[1]

    def step(self, names, state, now, followed=None):
        """The next state and what happened, or None if an activation fails.

        A state has the past, the open activations, and those that must end before the run counts as fair again.
        """
        (before, uptime), pending, owed = state

        def holds(text, age):
            return truth(text, now, before, age, self.first_step)

        fired = {name for name, row in self.rows.items() if holds(row["trigger"], uptime)}
        active = pending | {(name, FRESH) for name in fired & (names | {followed})}
        fates = {(name, one): unfold(self.rows[name], one, holds, self.semantics) for name, one in active}
        if any(fate == FAILED and name != followed for (name, _), fate in fates.items()):
            return None
        for (name, (age, places)), fate in fates.items():  # one that is only followed outlives its invariant
            if fate == FAILED and "holding" in places and not holds(self.rows[name]["final"], age):
                fates[name, (age, places)] = min(age + 1, OLDEST), places
        going = {key: (key[0], fate) for key, fate in fates.items() if fate not in (DONE, FAILED)}
        owing = [going[key] for key in owed if key in going] if owed else going.values()
        owing = [one for one in owing if one[0] != followed]
        past = frozenset(text for text in self.operands if holds(text, 0)), min(uptime + 1, self.oldest)
        following = past, frozenset(going.values()), frozenset(one for one in owing if self.must_end(one[1]))
        events = {("trigger", *group) for size in (1, 2) for group in permutations(fired, size)}
        events |= {("activation", name) for name in fired if not holds(self.rows[name]["release"], 0)}
        for name, (age, places) in active:
            row = self.rows[name]
            if "holding" in places and holds(row["final"], age) and not holds(row["release"], age):
                events.add(("final", name))
        return following, events, holds

    def _watch(self, name, watch, events, holds):
        """Guess an activation of `name` that fails, or that from some step on waits for ever."""
        if watch == FAILED:
            return [FAILED]
        if watch is None:
            return [None, *(self._watch(name, (FRESH, False), events, holds) if ("trigger", name) in events else ())]
        fate = unfold(self.rows[name], watch[0], holds, self.semantics)
        return [] if fate == DONE else [FAILED] if fate == FAILED else [(fate, self.must_end(fate))]

    def _events(self, names, watched=None, followed=None):
        """All that happens in some endless, fair run that satisfies `names` and the assumptions."""
        names = frozenset(names) | self.assumed
        graph, pending = {}, [(((None, 0), frozenset(), frozenset()), None)]
        while pending:
            if (node := pending.pop()) not in graph:
                graph[node] = []
                for following, events, holds in filter(
                    None, (self.step(names, node[0], v, followed) for v in self.valuations)
                ):
                    for watch in self._watch(watched, node[1], events, holds) if watched else [None]:
                        violated = watch == FAILED or (watch and watch[1])
                        graph[node].append(((following, watch), events | {"violation" if violated else "step"}))
                pending += (target for target, _ in graph[node])
        lasting = lasting_nodes({node: {target for target, _ in moves} for node, moves in graph.items()})
        return {event for moves in graph.values() for target, events in moves if target in lasting for event in events}

    def blocks(self, names):
        return any(("trigger", name) not in self.events(names) for name in names)

    def findings(self):
        dead = [name for name in self.ids if self.blocks((name,))]
        alive = [name for name in self.ids if name not in dead]
        blocking = [
            set(names) for size in range(2, len(alive) + 1) for names in combinations(alive, size) if self.blocks(names)
        ]
        trivial = [name for name in self.ids if "violation" not in self.events((), name)]
        whole = self.events(tuple(self.ids))

        def clashes(*pair):
            both = ("trigger", *pair)
            return all(both in self.events((name,)) for name in pair) and both not in self.events(pair)

        def is_vacuous(name):
            needed = {("activation", name), *[("final", name)] * (self.rows[name]["final"] != "False")}
            others = self.events(tuple(other for other in self.ids if other != name), None, name)
            return ("trigger", name) in whole and not needed <= others

        return {
            "dead": [[name] for name in dead],
            "conflict": sorted(sorted(names) for names in blocking if not any(other < names for other in blocking)),
            "clash": [list(pair) for pair in combinations(alive, 2) if not self.blocks(pair) and clashes(*pair)],
            "trivial": [[name] for name in trivial],
            "redundant": [
                [one, other]
                for one, other in permutations(alive, 2)
                if other not in trivial and "violation" not in self.events((one,), other)
            ],
            "vacuous": [[name] for name in self.ids if is_vacuous(name)],
        }

    def realizable(self, names, inputs):
        """The plant picks any inputs that leave the assumptions a future. Those may owe no reaction."""
        start = ((None, 0), frozenset(), frozenset())
        plant = self._moves(self.assumed, start)
        lasting = lasting_nodes({state: set(moves.values()) for state, moves in plant.items()})
        game = self._moves(self.assumed | set(names), start)

        def can_answer(state, winning):
            alone = state[0], frozenset(one for one in state[1] if one[0] in self.assumed), frozenset()
            asked = {given(now) for now, target in plant[alone].items() if target in lasting}
            promising = (now for now in game[state] if plant[alone][now] in lasting)
            return asked <= {given(now) for now in promising if game[state][now] in winning}

        def given(now):
            return tuple(pair for pair in now if pair[0] in inputs)

        def settling(winning):
            """Where the controller can stay among the winning states until nothing is owed."""
            settled, near = {state for state in winning if not state[2]}, set()
            while more := {state for state in winning - near if can_answer(state, settled | near)}:
                near |= more
            return near

        winning = set(game)
        while (fewer := settling(winning)) != winning:
            winning = fewer
        return start in winning

    def _moves(self, names, start):
        graph, pending = {}, [start]
        while pending:
            if (state := pending.pop()) not in graph:
                graph[state] = {now: step[0] for now in self.valuations if (step := self.step(names, state, now))}
                pending += graph[state].values()
        return graph


def lasting_nodes(successors):
    """Those from which a path visits nodes with nothing owed again and again."""

    def owes(node):
        return (node[0] if len(node) == 2 else node)[2]

    lasting = set(successors)
    while True:
        reaching = {node for node in lasting if not owes(node) and successors[node] & lasting}
        while more := {node for node in lasting - reaching if successors[node] & reaching}:
            reaching |= more
        if reaching == lasting:
            return lasting
        lasting = reaching
