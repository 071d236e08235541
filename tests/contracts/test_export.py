"""Exported decorators on the real code, and exported state machines."""

import ast
import contextlib
import json
import subprocess
import sys

import pytest

SHOP = '''\
    """A docstring, and an import that must come first."""
    from __future__ import annotations
    import dataclasses, warnings

    @dataclasses.dataclass
    class Item:
        price: int

    class Base:
        def __init__(this):
            this.__count = 0
            this.items = []
        def add(this, item):
            this.__count += 1
            this._store(item)
        def _store(this, item):
            this.items.append(item.price)
        @property
        def count(this):
            return this.__count
        def drain(this):
            while this.items:
                this.__count -= 1
                yield this.items.pop()
        def tag(self, /, *args, **kwargs):
            return len(args) + len(kwargs)

    class Capped(Base):
        def __init__(self, most):
            super().__init__()
            self.add(Item(0))
            self.left = most
        def take(self, into):
            self.left -= 1
            into.append(self.left)
            return len(into)
'''
USE = """
    from shop import *
    for n in range(1, 20):
        base, capped = Base(), Capped(n)
        for price in range(n):
            base.add(Item(price)), base.count, base.tag(price, self=1, result=2), capped.take([0] * price)
        later = base.drain()
        base.add(Item(1))
        list(later)
"""


@pytest.mark.parametrize("library", ["icontract", "deal"])
def test_applied_decorators_pass_the_code_and_catch_a_fault(project, holdtrue, library):
    project.write("shop.py", SHOP)
    project.write("use.py", USE)
    shop = project.folder / "shop.py"
    shop.write_bytes(original := shop.read_bytes().replace(b"\n", b"\r\n"))
    holdtrue("contracts", "infer", "--module", "shop", "--save", "saved", "--", sys.executable, "use.py")
    ast.parse(holdtrue("contracts", "export", "saved", "--to", library)[1])
    for target in ("deal", "icontract", library):
        status, output, _ = holdtrue("contracts", "export", "saved", "--to", target, "--apply", ".")
    assert (status, "a decorator would check a generator before it runs" in output) == (0, True)
    lines = shop.read_bytes().splitlines(True)
    assert b"".join(line for line in lines if not line.endswith(b"# holdtrue\r\n")) == original
    done = subprocess.run([sys.executable, "use.py"], capture_output=True, text=True)
    assert done.stderr == ""
    shop.write_bytes(shop.read_bytes().replace(b"__count += 1", b"__count += 2"))
    assert f"\n{library}." in subprocess.run([sys.executable, "use.py"], capture_output=True, text=True).stderr
    assert subprocess.run([sys.executable, "-S", "use.py"]).returncode == 0


@pytest.mark.parametrize("library", ["icontract", "deal"])
def test_conditions_that_come_to_text_and_parameters_named_as_a_dicts_methods(project, holdtrue, library):
    project.write("shop.py", "def first(items, text):\n    return text\n")
    project.write("saved", "holdtrue contracts 2\n[shop:first]\npre len(items) > 0\npost if not text: result == text")
    assert holdtrue("contracts", "export", "saved", "--to", library, "--apply", ".")[0] == 0
    calls = [[sys.executable, "-c", f"import shop; shop.first({items}, 'a')"] for items in ([1], [])]
    assert [subprocess.run(call, capture_output=True).returncode for call in calls] == [0, 1]


def test_applying_again_after_a_formatter_and_beside_text_that_looks_like_the_mark(project, holdtrue):
    original = 'HELP = """\nsee  # holdtrue\n"""\ndef first(n):\n    return n\n'
    project.write("shop.py", original)
    project.write("saved", "holdtrue contracts 2\n[shop:first]\npre n > 0")
    command = "contracts", "export", "saved", "--to", "icontract", "--apply", "."
    holdtrue(*command)
    applied = (shop := project.folder / "shop.py").read_text()
    assert "see  # holdtrue" in applied
    shop.write_text(formatted := applied.replace("require(lambda n: n > 0)", "require(\n    lambda n: n > 0\n)"))
    assert (holdtrue(*command)[0], shop.read_text(), formatted != applied) == (0, applied, True)


MACHINE = """
    class Base:
        def __init__(self):
            self.on = self.jammed = self.hot = self.lost = False
        def heat(self):
            self.hot = self.on
    class Motor(Base):
        def __init__(self):
            super().__init__()
        def start(self):
            self.on = True
        def jam(self, how):
            self.jammed = how(self)
        def stall(self):
            self.lost = True
            raise OSError
"""


@pytest.mark.parametrize("state", ["self.jammed", "self.hot", "self.lost"])
def test_a_state_that_the_run_reached_can_be_reached(project, holdtrue, state):
    """By a method without contracts, an inherited one, and one that raises."""
    shop = project.module(MACHINE)
    with project.recording():
        motor = shop.Motor()
        motor.start(), motor.heat(), motor.jam(bool)
        with contextlib.suppress(OSError):
            motor.stall()
    holdtrue("contracts", "infer", "run.trace", "--save", "saved")
    tests = ["--state-test", state, "--bad-test", state]
    assert holdtrue("contracts", "export", "saved", "--to", "dot", "--class", "Motor", *tests, "-o", "m.dot")[::2] == (
        0,
        "",
    )
    status, output, _ = holdtrue("reach", "check", "m.dot", "--format", "jsonl")
    assert (status, json.loads(output.splitlines()[0])["kind"]) == (1, "reachable")
