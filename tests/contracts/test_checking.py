"""The verdicts of `contracts check`, from a command and from a whole trace of the same command."""

import json
import sys

import pytest

from holdtrue.contracts.language.evaluation import is_true
from holdtrue.contracts.language.values import Opaque, Sized, Unrecorded

SHOP = """
    import asyncio, contextlib, enum, threading, types
    class Level(enum.IntEnum):
        OFF, ON = 0, 1
    class Side(enum.Enum):
        LEFT, RIGHT = 0, 1
    def same(x): return x
    TABLE = {0: 0, 1: 2}
    def double(x): return TABLE[x]
    def countdown(n):
        while n:
            yield n
            n -= 1
    class Base:
        def get(self): return self.n
    class Up(Base):
        def __init__(self): self.n, self.__log, self.name = 1, [], "a"
        def add(self, step=1):
            self.n += self._half(step) * 2 if step % 2 == 0 else step
        def _half(self, step): return TABLE[step // 2] // 2
        def rename(self): self.name = "b"
        async def slowly(self):
            self.n += 1
            await asyncio.sleep(0)
        async def twice(self):
            await self.slowly()
            await self.slowly()
        def meet(self, barrier):
            self.n += 1
            barrier.wait(30)
    class Pile:
        def __init__(self): self.items, self.n = [0] * 40, 1
        def add(self, really): self.items += [0] * really
        def __dip(self): self.n = 0
        def __drop(self): self.n = -1
        def spoil(self, other): other.__drop()
        def __iter__(self):
            for n in range(40):
                self.__dip()
                self.n = 1
                yield n
    class Book:
        def __init__(self): self.prices, self.owner, self.n = {"a": 1}, Up(), 0
        def _mark_up(self): self.prices["a"] += 1
        def price(self):
            self._mark_up()
            return self.prices["a"]
    def chain(n):
        yield n
        yield from [-n]
    def keyed(__key, result): return __key
    def fail(): raise type("Error[int]", (Exception,), {})
    class Mode(enum.Flag):
        NONE, READ = 0, 1
    class Answer(enum.IntEnum):
        NO = 1
        def __bool__(self): return False
    class Word(enum.StrEnum):
        EMPTY = ""
    class Pair(tuple, enum.Enum):
        EMPTY = ()
    def late(a):
        try: return a
        finally: a.append(1)
    def closing(a):
        with contextlib.ExitStack() as stack:
            stack.callback(a.append, 1)
            return a
    def withdrawn():
        with contextlib.suppress(KeyError):
            try: return 1
            finally: raise KeyError
    def spoil(shelf): shelf.prices["a"] += 1
    def bump(prices): prices["a"] += 1
    class Tools:
        spoil = staticmethod(spoil)
        def __init__(self, shelf): spoil(shelf)
    tools = types.SimpleNamespace(spoil=spoil)
    Foreign = type("Foreign", (), {"inherited": lambda self: spoil(self)})
    class Shelf(Foreign):
        def __init__(self): self.prices, self.n, self.hook = {"a": 1}, 0, spoil
        def by_function(self): spoil(self)
        def by_attribute(self): tools.spoil(self)
        def by_class(self): Tools.spoil(self)
        def by_constructor(self): Tools(self)
        def by_callback(self): self.hook(self)
        def by_base(self): self.inherited()
        def by_super(self): super().inherited()
        def by_name(self): getattr(self, "by_function")()
        def by_list(self): list(map(spoil, [self]))
        def by_field(self): bump(self.prices)
        def look(self):
            if isinstance(self, Shelf) and len(self.prices): return self
        def fail(self):
            self.prices["a"] += 1
            self.failed = True
            raise KeyError(self)
        def refuse(self): raise KeyError(self)
    class Rack:
        def __init__(self): self.rows = {"top": {"a": 1}}
        def by_item(self): bump(self.rows["top"])
        def by_get(self): self.rows.get("top")["a"] += 1
        def by_star(self): bump(*self.rows.values())
        def by_comprehension(self): [bump(row) for row in self.rows.values()]
        def by_choice(self): (self.rows or {})["top"] = {}
        def by_pair(self):
            for _, (_, row) in enumerate(self.rows.items()): row.clear()
        def by_walrus(self):
            if row := self.rows.get("top"): row.clear()
        def by_copy(self):
            rows = list(self.rows.values())
            rows[0].clear()
        def by_operator(self):
            row, more = self.rows["top"], {"a": 2}
            row |= more
        def by_later_name(self):
            row = {}
            for _ in range(2):
                other = row
                other.clear()
                row = self.rows["top"]
        def sort(self):
            names = list(self.rows)
            names.sort()
            return len(names)
    class Down(Base):
        def __init__(self): self.n = -1
    async def together(up): await asyncio.gather(up.slowly(), up.slowly())
    def quietly(action, *arguments):
        with contextlib.suppress(KeyError): action(*arguments)
    def local(base):
        class Local(base): pass
        return Local
"""
# A section, its lines with their verdicts, and the calls.
CASES = {
    "a generator left early": ("countdown", {"pre n > 0": "broken"}, "list(countdown(2)); next(countdown(-5))"),
    "a generator left open": ("countdown", {"pre n > 0": "broken"}, "kept = countdown(-5); next(kept)"),
    "its values": (
        "countdown",
        {"yield result > 2": "held", "yield result > 3": "broken", "post len(result) == n": "untested"},
        "kept = countdown(4); next(kept); next(kept); kept.close()",
    ),
    "always raising": (
        "double",
        {"post result == 2 * x": "untested", "raises nothing": "broken", "raises LookupError": "held"},
        "quietly(double, 7)",
    ),
    "raising in a new case": ("double", {"raises KeyError if x < 0": "broken"}, "quietly(double, 7)"),
    "raising in an inner call": (
        "Up._half",
        {"raises nothing": "broken"},
        "up = Up(); up.add(2); up.add(2); quietly(up.add, 8)",
    ),
    "a guard that is never true": (
        "double",
        {"post if x > 1: result > 2": "untested", "post if x < 0: raise KeyError": "untested"},
        "double(1)",
    ),
    "half unrecorded": (
        "double",
        {"post y > 0 and result > 5": "broken", "post y > 0 and result > 0": "unknown", "post y or result": "held"},
        "double(1)",
    ),
    "members": (
        "same",
        {
            "post result is Side.LEFT": "held",
            "post x is not Side.LEFT": "broken",
            "post x == 0": "broken",
            "post x": "held",
        },
        "same(Side.LEFT)",
    ),
    "members that are numbers": (
        "same",
        {"post x in {0, 2}": "held", "post x != 0": "broken", "post not x": "held", "post x is not Level.ON": "held"},
        "same(Level.OFF)",
    ),
    "numbers that equal members": ("same", {"pre x == Level.ON": "held", "pre x is Level.ON": "broken"}, "same(1)"),
    "identity": (
        "same",
        {"post result is x": "unknown", "post result is not x": "unknown", "post x is not True": "held"},
        "same([1]); same(object())",
    ),
    "classes of one name": ("Up", {"invariant self.n > 0": "held"}, "[local(base)().get() for base in (Up, Down)]"),
    "private names": ("Up", {"invariant len(self.__log) == 0": "held"}, "Up()"),
    "after equal calls": (
        "Up",
        {"invariant self.n > 0": "broken", "invariant unchanged self.name": "held"},
        "up = Up(); [up.add(0) for _ in range(9)]; up.add(-1)",
    ),
    "after many equal calls": (
        "Pile",
        {"invariant len(self.items) < 41": "broken", "invariant self.n > 0": "broken", "invariant self.n < 2": "held"},
        "p = Pile(); [p.add(n == 50) for n in range(99)]; p.n = 0; p.add(False); p.n = 1",
    ),
    "inside a loop over the object": (
        "Pile",
        {"invariant len(self.items) < 41": "broken", "invariant self.n > 0": "held"},
        "p = Pile(); [(p.add(n == 30), p.items.__delitem__(slice(40, None))) for n in p]",
    ),
    "a private method of another object": ("Pile", {"invariant self.n > 0": "broken"}, "Pile().spoil(Pile())"),
    "equal inner calls": (
        "Up._half",
        {"post self.n < 3": "broken", "post self.n > 0": "held"},
        "up = Up(); [up.add(2 * (n == 50) + 2 * (n == 60)) for n in range(99)]",
    ),
    "a change": ("Up", {"invariant unchanged self.name": "broken"}, "Up().rename()"),
    "frames": (
        "Up.rename",
        {
            "types self.n: int, self.name: str": None,
            "post changes only self.name": "held",
            "post changes nothing": "broken",
        },
        "Up().rename()",
    ),
    "a change that no record shows": (
        "Book.price",
        {
            "types self.prices: sized, self.owner: object, self.n: int": None,
            "post changes nothing": "unknown",
            "post unchanged self.prices": "unknown",
            "post unchanged len(self.prices), self.owner": "held",
            "post changes only self.prices": "held",
        },
        "Book().price()",
    ),
    "such a change against an invariant": (
        "Book",
        {"invariant unchanged self.prices": "unknown", "invariant unchanged self.owner": "held"},
        "Book().price()",
    ),
    "values of a yield from": ("chain", {"yield result > 0": "unknown", "yield result > 1": "broken"}, "[*chain(1)]"),
    "odd names of parameters": (
        "keyed",
        {"pre __key > 0": "held", "post result != __key": "broken", "pre result > 0": "unknown"},
        "keyed(1, -1)",
    ),
    "an odd name of an exception": (
        "fail",
        {"raises Error_int_": "held", "raises KeyError": "broken"},
        "exec('try: fail()\\nexcept Exception: pass')",
    ),
    "a field that the contracts do not know": (
        "Up.rename",
        {"types self.n: int": None, "post changes nothing": "unknown", "post changes only self.name": "held"},
        "Up().rename()",
    ),
    "raising under an unrecorded condition": (
        "double",
        {"raises KeyError if y > 0": "unknown", "raises KeyError if x[0]": "broken", "raises OSError if y": "broken"},
        "quietly(double, 7)",
    ),
    "a condition that no exception needs": (
        "double",
        {"raises KeyError if y > 0": "held", "pre x > 0": "held"},
        "double(1)",
    ),
    **{
        f"the false member {member}": ("same", {"pre x": "broken", "post not result": "held"}, f"same({member})")
        for member in ("Mode.NONE", "Level.OFF", "Word.EMPTY", "Pair.EMPTY")
    },
    "true members": ("same", {"pre x": "held", "pre not Mode.NONE": "held"}, "same(Mode.READ); same(Level.ON)"),
    "a member with its own truth": (
        "same",
        {"pre x": "unknown", "pre not x": "unknown", "pre x is Answer.NO": "held"},
        "same(Answer.NO)",
    ),
    **{
        f"a result that {name} changes after return": (
            name,
            {"post len(result) == 0": "broken", "post result == [1]": "held"},
            f"{name}([]).append(2)",
        )
        for name in ("late", "closing")
    },
    "a withdrawn result": ("withdrawn", {"post result == 1": "broken", "post result is None": "held"}, "withdrawn()"),
    **{
        f"a change by {way}": (
            f"Shelf.by_{way}",
            {
                "types self.prices: sized, self.n: int": None,
                "post changes nothing": "unknown",
                "post if self.n == 0: unchanged self.prices": "unknown",
                "post unchanged self.n, len(self.prices)": "held",
            },
            f"Shelf().by_{way}()",
        )
        for way in "function attribute class constructor callback base super name list field".split()  # noqa: SIM905
    },
    **{
        f"a change to a part by {way}": (
            f"Rack.by_{way}",
            {"post unchanged self.rows": "unknown"},
            f"Rack().by_{way}()",
        )
        for way in (
            "item",
            "get",
            "star",
            "comprehension",
            "choice",
            "pair",
            "walrus",
            "copy",
            "operator",
            "later_name",
        )
    },
    "a change to a copy": ("Rack.sort", {"post unchanged self.rows": "held"}, "Rack().sort()"),
    "unknown code and an invariant": ("Shelf", {"invariant unchanged self.prices": "unknown"}, "Shelf().by_function()"),
    "harmless uses of self": (
        "Shelf",
        {"invariant unchanged self.prices": "held"},
        "Shelf().look(); quietly(Shelf().refuse)",
    ),
    "a change before raising": (
        "Shelf.fail",
        {
            "types self.prices: sized, self.n: int": None,
            "raised unchanged self.prices": "unknown",
            "raised changes only self.prices": "unknown",
            "raised changes only self.prices, self.failed": "held",
        },
        "quietly(Shelf().fail)",
    ),
    "overlapping tasks": (
        "Up.slowly",
        {"post self.n == old(self.n) + 1": "held"},
        "up = Up(); asyncio.run(together(up)); asyncio.run(up.slowly())",
    ),
    "only overlapping tasks": (
        "Up.slowly",
        {"post self.n == old(self.n) + 1": "untested"},
        "asyncio.run(together(Up()))",
    ),
    "awaiting its own calls": ("Up.twice", {"post self.n == old(self.n) + 1": "broken"}, "asyncio.run(Up().twice())"),
    "overlapping threads": (
        "Up.meet",
        {"post self.n == old(self.n) + 1": "untested"},
        "up, gate = Up(), threading.Barrier(2); threading.Thread(target=up.meet, args=[gate]).start(); up.meet(gate)",
    ),
}


def verdicts(output, lines):
    found = dict.fromkeys(lines, "held")
    for finding in map(json.loads, output.splitlines()[:-1]):
        word = "untested" if finding["evidence"].get("untested") else "unknown"
        found[lines[finding["location"]["line"] - 3]] = "broken" if finding["kind"] == "violation" else word
    return found


@pytest.mark.parametrize(("section", "expected", "calls"), CASES.values(), ids=CASES)
def test_verdicts(project, holdtrue, section, expected, calls):
    project.write("shop.py", SHOP)
    project.write("saved", "\n".join(["holdtrue contracts 2", f"[shop:{section}]", *expected]))
    command = ["--", sys.executable, "-c", f"from shop import *; {calls}"]
    words = set(expected.values())
    status = 1 if "broken" in words else 0 if words == {"held"} else 3
    for options in ([], ["--budget", "1000"]):  # with a budget, whole calls are recorded
        ended, output, _ = holdtrue("contracts", "check", "saved", "--format", "jsonl", *options, *command)
        assert (ended, verdicts(output, list(expected))) == (status, {k: v or "held" for k, v in expected.items()})


def test_equal_calls_are_counted_though_they_are_written_once(project, holdtrue):
    project.write("shop.py", SHOP)
    project.write("saved", "holdtrue contracts 2\n[shop:Up]\ninvariant self.n > 1\n[shop:Up._half]\nraises nothing")
    calls = "from shop import *; up = Up(); [up.add(0) for _ in range(500)]"
    output = holdtrue("contracts", "check", "saved", "--", sys.executable, "-c", calls)[1]
    assert "against 1,001 calls" in output


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("not (thing == 1 and no)", True),
        ("0 < thing < no + 0 < 0", False),
        ("no if thing else no", False),
        ("thing and 1 / no", False),
        ("not (thing and 1 / no)", None),
        ("text == 'short'", False),
        ("'%s' % text == 'short'", None),
    ],
)
def test_what_is_not_recorded_matters_only_if_it_could_decide(text, expected):
    values = {"thing": Opaque("m:Thing"), "no": False, "text": Sized("str", 99)}
    try:
        assert is_true(text, values) is expected
    except Unrecorded:
        assert expected is None
