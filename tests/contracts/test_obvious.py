"""What only repeats the source is saved, but not printed."""

import contextlib

from holdtrue.contracts.inference.run import contracts_of
from holdtrue.contracts.language.saved import saved_lines
from holdtrue.contracts.traces.native import read_traces

SHOP = """
    class Till:
        def __init__(self, limit):
            self.limit = limit
            self.sales = 0
            self.total = 0
        def sell(self, price):
            if price > self.limit:
                raise ValueError
            self.sales += 1
            self.total += price
        def empty(self):
            self.total = 0
        def refund(self):
            message = "no refunds"
            raise KeyError(message)
    def gross(price):
        return price + 32
"""


def test_obvious_contracts_are_saved_but_not_printed(project, monkeypatch):
    shop = project.module(SHOP)
    with project.recording():
        for number in range(40):
            monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_shop.py::test_{number} (call)")
            till = shop.Till(50 + number)
            for price in (number, shop.gross(number), 999):
                with contextlib.suppress(ValueError):
                    till.sell(price)
            till.empty()
            with contextlib.suppress(KeyError):
                till.refund()
    printed = project.contracts()
    saved = "\n".join(saved_lines(contracts_of(read_traces([project.trace]))))
    assert {name for name, _ in printed} <= {"Till", "Till.sell"}
    assert "if price > self.limit: raise ValueError" in printed["Till.sell", "post"]
    assert {"unchanged self.limit", "self.sales >= 0"}.isdisjoint(printed["Till", "invariant"])
    obvious = ["post self.total == 0", "raises KeyError", "post result == price + 32", "post changes only self.total"]
    obvious += ["invariant unchanged self.limit", "invariant self.sales >= 0", "post self.sales == 0"]
    assert [line for line in obvious if line not in saved] == []
    assert project.contracts(selects=False)["gross", "post"]
