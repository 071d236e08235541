"""Templates and partitions, each on a small program whose source does not give the answer away."""

import contextlib
import math
import random

import pytest


def learnt(project, source, arguments, kind="post", calls=200):
    shop, rng = project.module(source), random.Random(1)
    with project.recording(budget=0):
        for _ in range(calls):
            with contextlib.suppress(LookupError, ValueError, ZeroDivisionError):
                shop.f(*arguments(rng))
    return project.contracts()["f", kind]


def numbers(rng):
    return [rng.randint(1, 99) for _ in range(rng.randint(2, 6))]


def two(rng):
    return rng.randint(-500, 500), rng.randint(-500, 500)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (lambda rng: (rng.randint(3, 12), 0), "3 <= a <= 12"),
        (lambda rng: (rng.choice([-3, -2, -1, 1, 2, 3]), 0), "a != 0"),
        (lambda rng: (5 * rng.randint(1, 40), 0), "a % 5 == 0"),
        (lambda rng: (65 * (n := rng.randint(0, 30)), n), "65 * b == a"),
        (lambda rng: (2 ** rng.randint(0, 9), 0), "a & a - 1 == 0"),
        (lambda rng: sorted(two(rng)), "a < b"),
        (lambda rng: (n := rng.randint(-99, 99), n), "b == a"),
        (lambda rng: (n := rng.randint(-99, 99), 3 * n - 7), "b == 3 * a - 7"),
        (lambda rng: (n := rng.randint(2, 99), n * n), "b == a * a"),
        (lambda rng: (n := rng.randint(2, 99), n * rng.randint(2, 9)), "b % a == 0"),
    ],
)
def test_preconditions_on_numbers(project, arguments, expected):
    assert expected in learnt(project, "def f(a, b): a + b", arguments, "pre")


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("2 * a - 3 * b + 1", two, "result == 2 * a - 3 * b + 1"),
        ("min(a, b)", two, "if a <= b: result == a"),
        ("max(a - b, 0)", two, "if a <= b: result == 0"),
        ("a / 2", two, "2 * result == a"),
        ("sorted(a)", lambda rng: (numbers(rng), 0), "list(result) == sorted(result)"),
        ("a[::-1]", lambda rng: (numbers(rng), 0), "list(result) == list(reversed(a))"),
        ("[x + 1 for x in a]", lambda rng: (numbers(rng), 0), "all(a >= b for a, b in zip(result, a))"),
        ("[b, *a]", lambda rng: (numbers(rng), rng.random()), "len(result) == len(a) + 1"),
        ("a[b - 1]", lambda rng: (numbers(rng), rng.randint(1, 2)), "result == a[b - 1]"),
        ("max(a)", lambda rng: (numbers(rng), 0), "result in a"),
        ("max(a)", lambda rng: (numbers(rng), 0), "all(each <= result for each in a)"),
    ],
)
def test_postconditions_from_the_samples_alone(project, body, arguments, expected):
    assert expected in learnt(project, f"hidden = lambda a, b: {body}\ndef f(a, b): return hidden(a, b)", arguments)


def test_the_lengths_of_strings(project):
    source = "hidden = lambda a: a.upper() + '!'\ndef f(a): return hidden(a)"
    assert "len(result) == len(a) + 1" in learnt(project, source, lambda rng: ["x" * rng.randint(0, 30)])


def test_yielded_values_and_their_number(project):
    shop = project.module("def f(n):\n  while n > 0:\n    yield n\n    n -= 1")
    with project.recording():
        for n in range(1, 30):
            list(shop.f(n))
    found = project.contracts()
    assert (found["f", "yield"], found["f", "post"]) == (["0 < result <= n"], ["len(result) == n"])


def test_the_fields_of_fields_and_the_state_after_raising(project):
    shop = project.module("""
        class Meter:
            def __init__(self): self.total = 0
        class Pump:
            def __init__(self): self.meter, self.failed = Meter(), False
            def run(self, litres):
                self.failed = False
                if litres > 50:
                    self.failed = True
                    raise ValueError
                self.meter.total += litres
    """)
    with project.recording():
        pump = shop.Pump()
        for litres in range(60):
            with contextlib.suppress(ValueError):
                pump.run(litres)
    found = project.contracts()
    assert "self.meter.total == old(self.meter.total) + litres" in found["Pump.run", "post"]
    assert found["Pump.run", "raised"] == ["self.failed"]


def test_unrelated_numbers_are_not_compared(project):
    found = learnt(
        project, "def f(a, b): a + 1, b + 1", lambda rng: (rng.randint(1, 900), rng.randint(1000, 9000)), "pre"
    )
    assert found == ["a > 0", "b > 0"]


def test_a_few_samples_justify_only_what_the_source_says(project):
    assert learnt(project, "def f(a, b): return a + b", two, calls=3) == ["result == a + b"]
    assert project.contracts()["f", "pre"] == []


def test_a_branch_that_was_never_taken_keeps_its_guard(project):
    found = learnt(project, "def f(a): return 1 if a < 1000 else 2", lambda rng: [rng.randint(0, 5)], calls=3)
    assert found == ["if a < 1000: result == 1"]


def test_a_nan_refutes_every_ordering(project):
    values = iter([*range(1, 200), math.nan])
    assert learnt(project, "def f(a): a + 1", lambda _: [float(next(values))], "pre") == []


def test_integers_past_64_bits_do_not_wrap(project):
    found = learnt(project, "def f(a): return a * 4", lambda rng: [2**62 + rng.randint(0, 10**6)])
    assert found == ["result == a * 4"]


def test_match_with_alternatives_and_guards(project):
    source = """
        def f(a, b):
            match a:
                case 0 | 1: return b
                case other if other > b: return other
                case _: return -1
    """
    found = learnt(project, source, lambda rng: (rng.randint(0, 9), rng.randint(2, 9)))
    assert {"if a == 0: result == b", "if a > b: result == a"} <= set(found)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if a < 0 or b == 2: raise ValueError", {"if a < 0: raise ValueError", "if b == 2: raise ValueError"}),
        ("return str(a // b)", {"if b == 0: raise ZeroDivisionError"}),
    ],
)
def test_the_conditions_of_raising(project, body, expected):
    found = learnt(project, f"def f(a, b):\n  {body}", lambda rng: (rng.randint(-5, 9), rng.randint(0, 3)))
    assert {line for line in found if "raise" in line} == expected


def test_disjunctive_preconditions(project):
    arguments = [(True, False), (False, True), (False, False)] * 900
    assert learnt(project, "def f(a, b): pass", lambda _: arguments.pop(), "pre", len(arguments)) == ["if a: not b"]


def test_transitions_that_the_source_hides_and_invariants_of_subclasses(project):
    shop = project.module("""
        import enum, random
        Light = enum.Enum("Light", "RED GREEN AMBER")
        NEXT = {Light.RED: [Light.GREEN], Light.GREEN: [Light.GREEN, Light.AMBER], Light.AMBER: [Light.RED]}
        class Signal:
            def __init__(self): self.light = Light.RED
            def step(self, rng): self.light = rng.choice(NEXT.get(self.light))
        class Timed(Signal):
            def __init__(self):
                super().__init__()
                self.since = None
            def step(self, rng):
                super().step(rng)
                self.since = rng.randint(1, 10**6) if self.light is Light.GREEN else None
    """)
    with project.recording(budget=0):
        rng = random.Random(1)
        for signal in (shop.Signal(), shop.Timed()):
            for _ in range(1000):
                signal.step(rng)
    found = project.contracts()
    assert "if old(self.light) == Light.RED: self.light == Light.GREEN" in found["Signal.step", "post"]
    assert "if old(self.light) != Light.AMBER: self.light in (Light.GREEN, Light.AMBER)" in found["Signal.step", "post"]
    assert "if self.light == Light.GREEN: self.since > 0" in found["Timed", "invariant"]
    assert not any("since" in line for line in found["Signal", "invariant"])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(a, b): return {0: 7, 2: b}.get(a, -1)", "if a == 2: result == b"),
        ("GRID = [[5, 6], [7, 8]]\ndef f(a, b): return GRID[a][b]", "if a == 1 and b == 0: result == 7"),
        ("MOVES = {(0, 1): 4, (1, 1): 9}\ndef f(a, b): return MOVES[a, b]", "if a == 1 and b == 1: result == 9"),
        ("def f(a, b): return 9 if a in range(1, b) else 0", "if a >= 1 and a < b: result == 9"),
        ("def f(a, b): return 9 if (a, b) != (0, 1) else 0", "if a == 0 and b == 1: result == 0"),
        ("def f(a, b): return 9 if a // 2 > 0 else b", "if a < 2: result == b"),
        ("def f(a, b):\n q, r = divmod(a + b, 3)\n return r", "result == (a + b) % 3"),
        ("def f(a, b): return (a > 1) | (b > 2)", "result == (a > 1 or b > 2)"),
        ("def f(a, b): return a + (b - a) + 1 - 3", "result == b - 2"),
        ("def top(n): return n if n < 2 else 9\ndef f(a, b): return top(a + b)", "if a + b >= 2: result == 9"),
    ],
)
def test_idioms_are_followed(project, source, expected):
    assert expected in learnt(project, source, lambda rng: (rng.randint(0, 3), rng.randint(0, 3)))


def test_a_test_after_an_update_tells_of_a_state(project):
    shop = project.module("""
        class Link:
            limit = 2
            def __init__(self): self.losses, self.window = 0, 1
            def ack(self, count): self.losses, self.window = 0, count
            def lose(self):
                self.losses += 1
                if self.losses >= self.limit: self.window = 1
    """)
    link, rng = shop.Link(), random.Random(1)
    with project.recording():
        for _ in range(500):
            link.lose() if rng.random() < 0.6 else link.ack(rng.randint(1, 9))
    found = project.contracts()
    assert "if self.losses >= 2: self.window == 1" in found["Link", "invariant"]
    assert not any("limit" in contract for listed in found.values() for contract in listed)
