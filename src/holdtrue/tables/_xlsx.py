"""The cells of an Excel workbook, as text.

This uses openpyxl because calamine reads an error such as #NAME? as an empty cell, which would pass for an omitted one.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from typing import Any

import openpyxl

from holdtrue.core._errors import DataError, describe_exception
from holdtrue.core._finding import Location


def worksheets(content: bytes, file: str) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    """The title and the numbered rows of each worksheet."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            typed, shown = (openpyxl.load_workbook(io.BytesIO(content), data_only=only) for only in (False, True))
    except Exception as error:  # openpyxl has no error class of its own for a damaged file
        message = f"cannot read this as an xlsx workbook ({describe_exception(error)})"
        raise DataError(message, Location(file), "save it as xlsx or CSV") from error
    for sheet in shown.worksheets:
        yield sheet.title, _rows(sheet, typed[sheet.title])


def _rows(shown: Any, typed: Any) -> Iterator[tuple[int, list[str]]]:
    rows = [
        [_text(cell, source) for cell, source in zip(*pair, strict=True)]
        for pair in zip(shown.iter_rows(), typed.iter_rows(), strict=True)
    ]
    # A cell merged downwards belongs to each of its rows. One merged sideways is a heading.
    for merged in shown.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return enumerate(rows, 1)


def _text(cell: Any, source: Any) -> str:
    never_calculated = cell.value is None and cell.data_type == "n"
    value = source.value if never_calculated else cell.value
    return "" if value is None else str(value)
