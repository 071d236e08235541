"""Inferring again, and `contracts relax`."""

import contextlib
import shutil
from pathlib import Path

import pytest

SHOP = """
    class Till:
        def __init__(self):
            self.total, self.sales = 0, 0
        def sell(self, price):
            if price > 500:
                raise ValueError
            self.total += price
            self.sales += 1
        def clear(self):
            self.total = 0
    def half(n):
        return {2: 1}[n] if n == 3 else n // 2
"""
SAVED = Path("saved")


def run(project, source=SHOP, prices=range(1, 40), numbers=(), fails=False):
    shop = project.module(source)
    with contextlib.suppress(KeyError), project.recording():
        till = shop.Till()
        for price in prices:
            till.sell(price)
            if price % 5 == 0:
                till.clear()
        for number in numbers:
            with contextlib.suppress(KeyError):
                shop.half(number)
        if fails:
            raise KeyError


def edit(old, new):
    assert old in SAVED.read_text()
    SAVED.write_text(SAVED.read_text().replace(old, new))


def delete(start):
    edit(next(line for line in SAVED.read_text().splitlines(True) if line.startswith(start)), "")


@pytest.fixture
def infer(project, holdtrue):
    def again(**how):
        run(project, **how)
        return holdtrue("contracts", "infer", "run.trace", "--save", "saved")

    again(numbers=range(4, 20))
    return again


def test_the_same_run_changes_nothing_that_the_user_has_edited(infer):
    delete("pre ")
    edit("[shop:Till.clear]\n", "# At closing time.\n[shop:Till.clear]  # mine\npost self.total < 1  # so there\n")
    edit("self.total == 0 and self.sales == 0", "self.total == 0")
    before = SAVED.read_text()
    status, _, errors = infer(numbers=range(4, 20))
    assert (status, errors, SAVED.read_text()) == (0, "saved: no contract has changed\n", before)


def test_a_comment_on_the_record_of_what_was_inferred_stays(infer):
    SAVED.write_text(SAVED.read_text().rstrip() + "  # reviewed\n")
    infer()
    assert "# reviewed" in SAVED.read_text()


def test_a_deleted_section_stays_away(infer):
    blocks = SAVED.read_text().split("\n\n")
    SAVED.write_text("\n\n".join(block for block in blocks if not block.startswith("[shop:half]")))
    infer(numbers=range(4, 20))
    assert "[shop:half]" not in SAVED.read_text()


def test_a_smaller_run_loses_nothing(infer):
    before = SAVED.read_text()
    infer(prices=[1, 2])
    assert set(before.splitlines()) - set(SAVED.read_text().splitlines()) == set()


def test_changed_code_replaces_inferred_lines_and_keeps_the_users(infer):
    edit("[shop:Till.sell]\n", "[shop:Till.sell]\npost self.sales - old(self.sales) == 1\n")
    errors = infer(source=SHOP.replace("sales += 1", "sales += 2"))[2]
    assert "- Till.sell: post self.sales == old(self.sales) + 1  (Till.sell(price=1) breaks it)" in errors
    assert "! Till.sell: post self.sales - old(self.sales) == 1  (kept, but" in errors
    assert "post self.sales - old(self.sales) == 1\n" in SAVED.read_text()
    delete("post self.sales - old")
    assert "+ Till.sell: post self.sales == old(self.sales) + 1" in infer()[2]  # it was not rejected


def test_a_remark_outlives_its_line(infer):
    edit("old(self.sales) + 1  #", "old(self.sales) + 1  # for the audit #")
    infer(source=SHOP.replace("sales += 1", "sales += 2"))
    assert "# post self.sales == old(self.sales) + 1  # for the audit" in SAVED.read_text()


def test_a_function_that_is_gone_loses_its_section(infer):
    infer(source=SHOP.replace("def half", "def other"))
    assert "shop:half" not in SAVED.read_text()


def test_a_renamed_field_leaves_nothing_undecided(infer, holdtrue):
    infer(source=SHOP.replace("sales", "count"), numbers=range(4, 20))
    assert "sales" not in SAVED.read_text()
    assert holdtrue("contracts", "check", "saved", "run.trace")[0] == 0


def test_a_run_that_failed_leaves_the_file_alone(infer, holdtrue):
    before = SAVED.read_text()
    status, _, errors = infer(source=SHOP.replace("+= 1", "+= 2"), fails=True)
    assert (status, "left as it is" in errors) == (3, True)
    assert holdtrue("contracts", "relax", "saved", "run.trace")[0] == 3
    assert SAVED.read_text() == before


def test_a_file_of_version_1_keeps_every_line(folder, holdtrue):
    samples = Path(__file__).parent / "samples"
    shutil.copy(samples / "version_1.contracts", SAVED)
    holdtrue("contracts", "infer", str(samples / "version_1.trace"), "--save", "saved")
    first, *lines = SAVED.read_text().splitlines()
    assert first == "holdtrue contracts 2"
    assert set((samples / "version_1.contracts").read_text().splitlines()[1:]) <= set(lines)


def test_relax_keeps_what_is_true_and_infer_does_not_undo_it(project, infer, holdtrue):
    edit("[shop:Till.sell]\n", "[shop:Till.sell]\npre 0 < price < 99 and self.sales < 999\npost self.total < 900\n")
    run(project, prices=[0, 499, 499], numbers=[3, 8])
    status, output, _ = holdtrue("contracts", "relax", "saved", "run.trace")
    assert status == 0
    assert "+ Till.sell: pre 0 <= price and self.sales < 999" in output
    assert "+ half: raises at most KeyError" in output
    assert "# post self.total < 900  # Till.sell(price=499) breaks it" in SAVED.read_text()
    assert holdtrue("contracts", "check", "saved", "run.trace")[0] != 1
    relaxed = SAVED.read_text()
    infer(numbers=range(4, 20))
    assert SAVED.read_text() == relaxed


def test_an_edit_keeps_the_line_ends_of_windows(project, infer, holdtrue):
    saved = project.folder / "saved"
    saved.write_bytes(before := saved.read_bytes().replace(b"\n", b"\r\n"))
    run(project, prices=[1, 2])
    holdtrue("contracts", "relax", "saved", "run.trace", "--untested")
    after = saved.read_bytes()
    assert (after != before, after.count(b"\r\n")) == (True, after.count(b"\n"))


def test_relax_can_drop_what_is_untested(project, infer, holdtrue):
    run(project, prices=[1, 2])
    assert holdtrue("contracts", "check", "saved", "run.trace")[0] == 3
    holdtrue("contracts", "relax", "saved", "run.trace", "--untested")
    assert holdtrue("contracts", "check", "saved", "run.trace")[0] == 0


@pytest.mark.parametrize(
    ("statement", "field"),
    [('self.prices["a"] += 1', "prices"), ("self.seen = self.n", "seen"), ("if self.n < 0: self.never = 1", "never")],
)
def test_a_frame_gives_way_when_the_code_writes_where_no_record_shows(project, holdtrue, statement, field):
    source = """
        class Book:
            def __init__(self): self.prices, self.n = {"a": 1}, 0
            def count(self): self.n += 1
            def look(self):
                self.prices["a"]
            def all(self):
                yield self.n
                yield from [-1]
    """
    for text in (source, source.replace('self.prices["a"]', statement)):
        shop = project.module(text)
        with project.recording():
            book = shop.Book()
            for _ in range(20):
                book.count(), book.look(), list(book.all())
        errors = holdtrue("contracts", "infer", "run.trace", "--save", "saved")[2]
        assert holdtrue("contracts", "check", "saved", "run.trace")[0] == 0
    assert "- Book.look: post changes nothing" in errors
    assert f"+ Book.look: post changes only self.{field}" in errors


def test_infer_writes_no_frame_that_check_cannot_decide(project, holdtrue):
    shop = project.module("""
        def mark_up(book): book.prices["a"] += 1
        class Book:
            def __init__(self): self.prices, self.n = {"a": 1}, 0
            def lend(self): mark_up(self)
            def put(self, n):
                if n < 0: raise ValueError
                self.prices["a"] = self.n = n
    """)
    with project.recording():
        book = shop.Book()
        for n in range(20):
            book.lend(), book.put(n)
            with pytest.raises(ValueError):  # noqa: PT011
                book.put(-1 - n)
    holdtrue("contracts", "infer", "run.trace", "--save", "saved")
    saved = (project.folder / "saved").read_text()
    assert all(f"{kind} unchanged len(self.prices), self.n" in saved for kind in ("post", "raised"))
    assert holdtrue("contracts", "check", "saved", "run.trace")[0] == 0
