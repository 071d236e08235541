"""A running total, as source for a stage: a sum, an extreme or a deviation, with a bound on its rounding error.

It is four variables: the number of values `taken`, two floats whose meaning depends on the function, and the
operands' `errors`.
"""

from __future__ import annotations

from holdtrue.rules.kernels.cells import ANYTHING, Cells, Shape
from holdtrue.rules.kernels.gaps import ASK, UNDECIDED
from holdtrue.rules.kernels.typed_code import Typed
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.aggregates import FEWEST_ROWS, TOTALS
from holdtrue.rules.language.terms import Aggregate
from holdtrue.tables import EXACT_IN_FLOAT, MISSING, WHOLE, Kind

AFRESH = "taken, major, minor, errors = 0, 0.0, 0.0, 0.0"
IN_PYTHON = Typed(ANYTHING.kind, "0", str(ASK))
_NUMBERS = frozenset({Kind.EMPTY, Kind.BOOL, Kind.INT, Kind.FLOAT, Kind.NUMBER})
_CLOCKS = {"sum": {Kind.SPAN}, "min": {Kind.TIME, Kind.SPAN}, "max": {Kind.TIME, Kind.SPAN}}


def is_native(function: str, cells: Cells) -> bool:
    return function in (*TOTALS, "quantile") and (cells.kind in _NUMBERS or cells.kind in _CLOCKS.get(function, ()))


def consecutive(vector: str, first: str, count: int) -> str:
    return ", ".join(f"{vector}[{first} + {offset}]" for offset in range(count))


def number_at(writer: Writer, cells: Cells, row: str) -> tuple[str, str, str]:
    """Code for a cell as a float, for its own error, and for whether only Python can take it."""
    bind = writer.bind
    number, status = f"float({bind(cells.values, 'values')}[{row}])", f"{bind(cells.status, 'status')}[{row}]"
    error = f"{bind(cells.errors, 'errors')}[{row}]" if cells.shape.is_rounded else "0.0"
    is_large = "False" if cells.kind in (Kind.FLOAT, Kind.NUMBER) else f"abs({number}) >= {EXACT_IN_FLOAT}"
    return number, error, f"({status} == {ASK} or {is_large})"


def operand_error_at(writer: Writer, cells: Cells, row: str) -> str:
    if cells.kind not in (Kind.FLOAT, Kind.NUMBER):
        return "0.0"
    number, error, _ = number_at(writer, cells, row)
    return f"(0.0 if {writer.bind(cells.status)}[{row}] == {WHOLE} else float_error({number}, {error}))"


def shape_of(value: Typed, cells: Cells | None) -> Shape:
    """For the aggregate of those cells."""
    shape = Shape(value.kind, value.error != "0.0")
    return shape._replace(zone=cells.shape.zone) if cells and value.kind is Kind.TIME else shape


def status_of(term: Aggregate, value: Typed) -> str:
    """Code for the status of an aggregate over `count` values."""
    empty = MISSING if len(term.args) > 2 else UNDECIDED
    return f"({empty} if count < {FEWEST_ROWS.get(term.function, 0)} else {value.status})"


class RunningTotal:
    """It defines the functions `merge(count, major, minor, errors)` and `take(row)`."""

    def __init__(self, writer: Writer, function: str, cells: Cells) -> None:
        self._writer, self._function, self._cells = writer, function, cells
        for shared, value in (("taken", "0"), ("major", "0.0"), ("minor", "0.0"), ("errors", "0.0")):
            writer.share(shared, value)
        is_extreme = function in ("min", "max")
        with writer.function("merge", ["count", "a: float", "b: float", "error: float"], "None") as self.merge:
            if function in ("sum", "mean"):  # `minor` is what the additions have rounded away
                writer.write("total = major + a", "part = total - major")
                writer.write("major, minor = total, minor + b + ((major - (total - part)) + (a - part))")
            elif is_extreme:  # `minor` is the error of the value
                writer.write(f"if not taken or a {'<' if function == 'min' else '>'} major: major, minor = a, b")
            else:  # the mean and the sum of squared deviations, merged as Chan, Golub and LeVeque do
                writer.write("step, share = a - major, count / (taken + count)")
                writer.write("major, minor = major + step * share, minor + b + step * step * taken * share")
            writer.write("taken, errors = taken + count, errors + error")
        with writer.function("take", ["row"], "None") as self.take:
            number, error, is_odd = number_at(writer, cells, "row")
            own, weight = (error, "0.0") if is_extreme else ("0.0", operand_error_at(writer, cells, "row"))
            writer.write(f"{self.merge}(1, {number}, {own}, INFINITY if {is_odd} else {weight})")

    def result(self) -> Typed:
        """Write the lines that turn a total of `count` values into the aggregate."""
        write, function, cells, kind = self._writer.write, self._function, self._cells, self._cells.kind
        is_float, is_mixed = kind in (Kind.FLOAT, Kind.NUMBER), kind is Kind.NUMBER
        if function in ("sum", "mean"):
            write("result = major + minor", "error = total_error(errors, count)")
            if function == "mean":
                write("divisor = float(max(count, 1))", "error = float_error(result, error) if errors else 0.0")
                write("error = quotient_error(result, error, divisor, 0.0, result / divisor)", "result /= divisor")
        elif function in ("min", "max"):
            write("result, error = major, minor")
        else:
            write(f"result = math.sqrt(abs(minor) / max(count - {int(function == 'stdev')}, 1))")
            write("error = deviation_error(errors, max(count, 1), result)")
        keeps_kind = function in ("sum", "min", "max")
        whole = (
            "(errors == 0)"
            if function == "sum"
            else "(result == math.floor(min(max(result, -1e17), 1e17)) and error == 0)"
        )
        is_exact = "True" if not keeps_kind or kind is Kind.FLOAT else f"(abs(result) < {EXACT_IN_FLOAT})"
        write(f"odd = 0 if errors - errors == 0 and result - result == 0 and {is_exact} else {ASK}")
        if keeps_kind and not is_float:
            return Typed(Kind.INT if kind in (Kind.BOOL, Kind.EMPTY) else kind, "int(0.0 if odd else result)", "odd")
        has_error = function not in ("min", "max") or cells.shape.is_rounded
        kind = Kind.NUMBER if keeps_kind and (is_mixed or function == "sum") else Kind.FLOAT
        return Typed(
            kind, "result", "odd", whole if is_mixed or function == "sum" else "False", "error" if has_error else "0.0"
        )


def total_for(writer: Writer, function: str, cells: Cells | None) -> RunningTotal | None:
    """None for a count, and for values that only Python can add up."""
    return RunningTotal(writer, function, cells) if cells and is_native(function, cells) else None


def result_of(function: str, total: RunningTotal | None) -> Typed:
    if total:
        return total.result()
    return Typed(Kind.INT, "count") if function == "count" else IN_PYTHON
