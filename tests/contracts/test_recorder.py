"""What is recorded, and that the program cannot tell."""

import asyncio
import gc
import inspect
import math
import threading
import traceback
import weakref
from unittest import mock

import pytest

from holdtrue import HoldtrueError, contracts
from holdtrue.contracts.language.values import Member
from holdtrue.contracts.traces.native import read_traces


def test_every_kind_of_function_is_recorded(project):
    shop = project.module("""
        import dataclasses, enum, functools
        class Mode(enum.Enum):
            ON = 1
        @dataclasses.dataclass(slots=True, frozen=True)
        class Point:
            x: int
            tags: list = dataclasses.field(default_factory=list, kw_only=True)
        class Base:
            __slots__ = ("__hidden", "unset")
            def __init__(this): this.__hidden = Mode.ON
            @property
            def size(self): return 1
            @size.setter
            def size(self, value): self.__hidden = value
            @staticmethod
            def double(n): return 2 * n
            @classmethod
            def make(cls, *rest, **named): return cls()
        class Child(Base):
            def __init__(self):
                super().__init__()
                self.own = 3
        @functools.cache
        def cached(n): return n + 1
        def numbers(n): yield from range(n)
        async def later(n): return -n
    """)
    bound_earlier = shop.Base.double
    with project.recording():
        assert shop.Point(1) == shop.Point(1, tags=[])
        shop.Child.make(1, 2).size = 5
        assert (bound_earlier(4), shop.cached(1), list(shop.numbers(2))) == (8, 2, [0, 1])
        assert asyncio.run(shop.later(3)) == -3
    assert project.values("Point.__init__", "self.tags") == [[], []]
    assert project.values("Base.__init__", "self._Base__hidden") == [Member("shop:Mode.ON")]
    assert project.values("Base.size.setter", "old(self.own)") == [3]
    assert project.values("Base.make", "rest") == [(1, 2)]
    results = [project.values(function, "result") for function in ("Base.double", "cached", "later")]
    assert results == [[8], [2], [-3]]
    assert project.calls("numbers").samples.counts.tolist() == [1]


def test_raising_is_an_exit_of_its_own(project):
    shop = project.module("""
        def pick(n):
            try:
                return n
            finally:
                if n: raise KeyError(n)
    """)
    with project.recording():
        shop.pick(0)
        with pytest.raises(KeyError) as raised:
            shop.pick(1)
    assert project.calls("pick").raised.tolist() == [None, "builtins:KeyError"]
    assert [(frame.name, frame.lineno) for frame in traceback.extract_tb(raised.tb)[1:]] == [("pick", 6)]
    assert raised.tb.tb_next.tb_frame.f_lineno == 6  # a debugger reads this


def test_a_bare_return_replaces_the_result(project):
    shop = project.module("def undo():\n  try: return 1\n  finally: return")
    with project.recording():
        shop.undo()
    assert project.values("undo", "result") == [None]


def test_a_warning_at_import_names_the_importer(project):
    project.write("shop.py", "import warnings\nwarnings.warn('old', DeprecationWarning, stacklevel=2)")
    with project.recording(), pytest.warns(DeprecationWarning, match="old") as caught:
        __import__("shop")
    assert caught[0].filename == __file__


def test_what_a_jit_compiles_keeps_its_bytecode(project):
    shop = project.module("def njit(**options): return lambda f: f\n@njit(cache=True)\ndef fast(n): return n")
    code = shop.fast.__code__
    with project.recording():
        assert shop.fast.__code__ is code


def test_no_code_of_the_program_is_run(project):
    shop = project.module("""
        ran = []
        def spy(name):
            return lambda *arguments: ran.append(name)
        class Meta(type):
            __hash__, __eq__, __getattr__ = spy("hash"), spy("meta eq"), spy("meta getattr")
        class Shy(metaclass=Meta):
            __repr__, __eq__, __len__, __bool__, __getattr__ = map(spy, ["repr", "eq", "len", "bool", "getattr"])
            __dict__, __class__, size = property(spy("dict")), property(spy("class")), property(spy("size"))
            def take(self, other): return [other]
        class Bag(list):
            __len__, __iter__ = spy("bag len"), spy("bag iter")
    """)
    with project.recording():
        shop.Shy().take(shop.Shy())
        shop.Shy().take(shop.Bag([1]))
    assert shop.ran == []
    assert len(project.calls("Shy.take").samples) == 2


def test_nothing_is_kept_alive(project):
    shop = project.module("""
        import weakref
        class Node:
            def drop(self, make):
                other = make()
                gone = weakref.ref(other)
                del other
                return gone() is None
            def walk(self):
                yield self
        def forget(node):
            gone = weakref.ref(node)
            del node
            return gone() is None
    """)
    with project.recording():
        assert shop.Node().drop(shop.Node)
        was_freed = shop.forget(shop.Node())
        kind = type("Passing", (shop.Node,), {})
        node = kind()
        node.suspended = node.walk()
        next(node.suspended)
        gone = weakref.ref(node), weakref.ref(kind)
        del node, kind
        gc.collect()
        assert (was_freed, gone[0](), gone[1]()) == (True, None, None)


def test_a_function_sees_the_same_frames_and_locals_and_gets_its_code_back(project):
    shop = project.module('''
        import sys
        def look(a):
            """Its docstring."""
            return sorted(locals()), sys._getframe(1).f_code.co_name, sorted(globals())
    ''')
    code, before = shop.look.__code__, (shop.look(1), inspect.getsource(shop.look))
    with project.recording():
        assert (shop.look(1), inspect.getsource(shop.look)) == before
    assert shop.look.__code__ is code


def test_only_the_outermost_call_on_an_object_counts_for_invariants(project):
    shop = project.module("""
        class Pair:
            def __init__(self): self.a = self.b = 0
            def step(self):
                self.a += 1
                self._catch_up()
            def _catch_up(self): self.b += 1
            def steps(self):
                self.a += 1
                self._catch_up()
                yield
    """)
    with project.recording():
        pair = shop.Pair()
        list(pair.steps())
        for _ in range(30):
            pair.step()
    assert not project.calls("Pair._catch_up").alone.any()
    assert "self.b == self.a" in project.contracts()["Pair", "invariant"]


def test_a_method_whose_budget_is_spent_still_counts_as_the_outer_call(project):
    shop = project.module("""
        class Pair:
            def outer(self, deep):
                if deep: self.inner()
            def inner(self): pass
    """)
    with project.recording(budget=3):
        for deep in (False, False, False, True):
            shop.Pair().outer(deep)
    assert project.calls("Pair.outer").samples.counts.sum() == 3
    assert project.calls("Pair.inner").alone.tolist() == [False]
    assert "not all calls of Pair.outer" in contracts.infer(project.trace).summary.evidence["warnings"][0]


def test_a_later_test_is_recorded_though_the_budget_is_spent(project, monkeypatch):
    shop = project.module("def busy(n): pass\ndef other(): pass")
    with project.recording(budget=10):
        for test in (1, 2):
            monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_{test} (call)")
            shop.other()
            for _ in range(50):
                shop.busy(test)
    assert project.calls("busy").origins.tolist() == ["test_1", "test_2"]


def test_calls_that_overlap_in_threads_say_nothing_about_invariants(project):
    shop = project.module("""
        class Door:
            def meet(self, barrier): barrier.wait(10)
    """)
    door, barrier = shop.Door(), threading.Barrier(4)
    with project.recording():
        threads = [threading.Thread(target=door.meet, args=[barrier]) for _ in range(4)]
        for action in (threading.Thread.start, threading.Thread.join):
            list(map(action, threads))
    calls = project.calls("Door.meet")
    assert (calls.samples.counts.sum(), calls.alone.any()) == (4, False)


def test_awkward_values_are_recorded_rightly_or_not_at_all(project):
    shop = project.module("def take(value): pass")
    cycle = []
    cycle.append(cycle)
    with project.recording():
        for value in (1, True, 1.0, 2**70, math.inf, 10**5000, cycle, [0] * 10**6, "\ud800", {1: cycle}, math.nan):
            shop.take(value)
    assert list(map(repr, project.values("take", "value"))) == [
        *map(repr, (1, True, 1.0, 2**70, math.inf)),
        "<int>",
        "<list of length 1>",
        "<list of length 1000000>",
        "<str of length 1>",
        "<dict with keys [1]>",
        "nan",
    ]


def test_strings_can_be_left_out(project):
    shop = project.module(
        "import os\nKEY = os.sep.join('ab')\nWORDS = ['hunter2']\ndef log_in(word, more): return word"
    )
    with project.recording(strings=False):
        shop.log_in("hunter2", {"hunter2": ["hunter2"]})
        shop.log_in(b"hunter2", ["hunter2"])
    assert b"hunter2" not in project.trace.read_bytes()
    assert b"a/b" not in project.trace.read_bytes()
    assert len(project.values("log_in", "word")[0]) == 7


def test_a_block_that_raises_leaves_its_trace(project):
    shop = project.module("def half(n): return 1 / n")
    with pytest.raises(ZeroDivisionError), project.recording():
        shop.half(0)
    assert read_traces([project.trace]).warnings == [
        "the block raised ZeroDivisionError; its calls up to then were recorded"
    ]


def test_a_module_that_matches_nothing_is_an_error(project):
    with pytest.raises(HoldtrueError, match="no module named 'shop' was imported"), project.recording():
        pass


@pytest.mark.parametrize("target", ["os.environ", "os.environ.get", "sys._getframe", "os.getpid", "os.write"])
def test_the_programs_mocks_get_no_calls(project, target):
    shop = project.module("class Till:\n  def total(self, n): return n")
    with project.recording(), mock.patch(target) as replaced:
        shop.Till().total(1)
    assert (replaced.mock_calls, project.values("Till.total", "result")) == ([], [1])


def test_a_result_is_not_kept_alive(project):
    shop = project.module("class Thing: pass\ndef make(): return Thing()")
    with project.recording():
        made = weakref.ref(shop.make())
        assert made() is None
