"""What describes the tests, and not the code, stays out."""

import contextlib
import sys

import pytest

from holdtrue.contracts.traces.native import read_traces

SHOP = """
    import enum
    class Op(enum.Enum):
        TEXT, PING = 1, 2
    class Codec:
        MAX_LENGTH = 255
        def __init__(self, bits, sizer=None):
            if not 9 <= bits <= 15:
                raise ValueError
            self.bits, self.sizer, self.op = bits, sizer, Op.TEXT
            self.required = self.misses = 0
            self.keys, self.order = {}, []
        def start(self, op, length):
            assert length <= self.MAX_LENGTH
            self.op = op
            self.required = length if op is Op.PING else 0
        def put(self, key):
            if key not in self.keys:
                self.misses += 1
                self.keys[key] = None
                self.order.append(key)
        def __eq__(self, other):
            return compare(self, other)
        @property
        def size(self):
            return self.bits
    compare = lambda first, second: first.bits == second.bits
"""


def use(shop, number):
    codec = shop.Codec((9, 15)[number % 2])
    for key in range(2):
        codec.put(key)
        codec.start(shop.Op.PING, 64)
        codec.start(shop.Op.TEXT, number)
    assert codec == codec
    assert codec.size
    with contextlib.suppress(ValueError):
        shop.Codec(99)


@pytest.fixture(params=["suite", "driver"])
def kind(request, project, monkeypatch):
    shop = project.module(SHOP)
    with project.recording():
        for number in range(40):
            if request.param == "suite":
                monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_shop.py::test_{number} (call)")
            use(shop, number)
    return request.param


def text(found):
    return "\n".join(f"{name} {kind} {line}" for (name, kind), lines in found.items() for line in lines)


def test_accidents_are_left_out_unless_all_is_asked_for(project, kind):
    chosen, everything = text(project.contracts()), text(project.contracts(selects=False))
    accidents = ["in (9, 15)", "self.required in (0, 64)", "__eq__ post result", "in (Op.TEXT, Op.PING)", "H == 255"]
    assert [accident for accident in accidents if accident not in everything] == []
    accidents += ["misses <= 2", "sizer is None", "self.required == 64"]
    assert [accident for accident in accidents if accident in chosen] == []


def test_what_the_source_says_is_kept(project, kind):
    found = project.contracts()
    assert {"9 <= self.bits <= 15", "len(self.keys) == self.misses"} <= set(found["Codec", "invariant"])
    assert "if op == Op.PING: self.required == length" in found["Codec.start", "post"]
    assert "changes only self.op, self.required" in found["Codec.start", "post"]
    assert "if bits > 15: raise ValueError" in found["Codec.__init__", "post"]
    assert ("length <= self.MAX_LENGTH" in found["Codec.start", "pre"]) == (kind == "suite")
    assert bool(found["Codec.size", "post"]) == (kind == "driver")


def test_a_loop_in_one_test_is_no_evidence(project, monkeypatch):
    shop = project.module("hidden = lambda n: 2 * n\ndef f(n): return hidden(n) + 0")
    found = []
    for is_spread in (False, True):
        with project.recording():
            for test in range(6):
                monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_shop.py::test_{is_spread}_{test} (call)")
                for number in range(100) if test == 0 else [test * is_spread]:
                    shop.f(number)
        found.append(project.contracts()["f", "post"])
    assert found == [[], ["result == 2 * n"]]


def test_text_that_happens_to_pass_through_is_no_evidence(project, monkeypatch):
    shop = project.module("hidden = lambda text: text.lower()\ndef f(text): return hidden(text)")
    with project.recording():
        for test in range(20):
            monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_shop.py::test_{test} (call)")
            shop.f("a" * test)
    assert (project.contracts(selects=False)["f", "post"], project.contracts()["f", "post"]) == (["result == text"], [])


def test_the_tests_of_unittest_are_told_apart(project, holdtrue):
    project.write("shop.py", "def f(n): return n")
    tests = "".join(f"\n  def test_{n}(self): shop.f({n})" for n in range(2))
    project.write("test_shop.py", f"import shop, unittest\nclass Case(unittest.TestCase):{tests}")
    holdtrue("contracts", "record", "--module", "shop", "-o", "run.trace", "--", sys.executable, "-m", "unittest")
    assert project.calls("f").origins.tolist() == ["test_shop.Case::test_0", "test_shop.Case::test_1"]
    assert read_traces([project.trace]).tests == 2


WRAPPING = """
    class Signer:
        def encode(self, n):
            if n > 99:
                raise KeyError
    class Padded:
        def __init__(self, padding=0):
            self.padding = padding
        def write(self):
            if self.padding < 0:
                raise ValueError
    class Frame(Padded):
        def __init__(self, **options):
            super().__init__(**options)
            self.signer = Signer()
        def send(self, n):
            if n < 0:
                raise TypeError
            self.signer.encode(n)
"""


def test_what_other_callers_may_do_breaks_nothing(project, holdtrue, monkeypatch):
    """They may pass any option, and reach the exceptions of a method that is named as one of a string's."""
    shop = project.module(WRAPPING)
    with project.recording():
        for number in range(40):
            monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_shop.py::test_{number} (call)")
            shop.Padded(number // 4).write()
            with contextlib.suppress(TypeError):
                shop.Frame().send(number - 2)
    holdtrue("contracts", "infer", "run.trace", "--save", "saved")
    with project.recording(), contextlib.suppress(KeyError):
        shop.Frame(padding=-1).send(100)
    assert ", 0 broken" in holdtrue("contracts", "check", "saved", "run.trace")[1]
    assert "raises at most KeyError, TypeError" in (project.folder / "saved").read_text()
