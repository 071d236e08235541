"""The two tables that a user writes, requirements and signals, as cells under known titles."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from holdtrue.core import Location, SourceError, did_you_mean
from holdtrue.expr import Snippet
from holdtrue.tables import Grid, SheetRow, folded

_MISSPELT = 0.8


class Entry(Struct, frozen=True):
    """One row. Empty cells are left out."""

    cells: Mapping[str, Snippet]
    location: Location
    place: str  # such as "sheet 'Pumps', row 4"

    def text(self, title: str) -> str:
        return self.cells[title].text if title in self.cells else ""

    def error(self, title: str, message: str, hint: str | None = None) -> SourceError:
        if title not in self.cells:
            return SourceError(f"{self.place}: {message}", self.location, hint)
        return self.cells[title].error(message, 0, len(self.text(title)), hint)


class Table(Struct, frozen=True):
    grid: Grid
    header: SheetRow
    rows: tuple[SheetRow, ...]
    columns: Mapping[str, int]  # of the known titles

    @property
    def _titles(self) -> list[str]:
        return [folded(self.header.cells[index]) for index in self.columns.values()]

    def heading(self, title: str) -> str:
        """Return the name under which the table has a column, folded, or nothing if it has none."""
        return folded(self.header.cells[self.columns[title]]) if title in self.columns else ""

    @property
    def unread(self) -> list[str]:
        return [title for title in self.header.cells if title and folded(title) not in self._titles]

    def entries(self) -> Iterator[Entry]:
        self._check_header()
        headings = {title: self.heading(title) for title in self.columns}
        for row in self.rows:
            if row.cells == self.header.cells:  # repeated at the top of each printed page
                continue
            location = self.grid.location(row)
            if self.grid.title is None and any(row.cells[len(self.header.cells) :]):
                message = f"the header has {len(self.header.cells)} columns, but this row has {len(row.cells)}"
                raise SourceError(message, location, "put a cell that holds a comma in double quotes")
            cells = {
                title: Snippet(row.cell(index), location, f"{self.grid.describe(row, index)} ({headings[title]})")
                for title, index in self.columns.items()
                if row.cell(index)
            }
            yield Entry(cells, location, self.grid.describe(row))

    def refuse_misspellings(self, titles: Sequence[str], aliases: Mapping[str, str] | None = None) -> None:
        """A misspelt column would be passed over, and its attribute would silently take the default."""
        missing = [title for title in titles if title not in self.columns]
        missing += (alias for alias, title in (aliases or {}).items() if title in missing)
        for title in self.unread:
            if hint := did_you_mean(title, missing, _MISSPELT):
                raise self._header_error(f"unknown column {title!r}", hint)

    def _check_header(self) -> None:
        titles = [folded(title) for title in self.header.cells]
        for title in self._titles:
            if titles.count(title) > 1:
                raise self._header_error(f"{titles.count(title)} columns are named {title!r}", "rename all but one")

    def _header_error(self, message: str, hint: str) -> SourceError:
        return SourceError(f"{self.grid.describe(self.header)}: {message}", self.grid.location(self.header), hint)


def table_in(grid: Grid, titles: Sequence[str], aliases: Mapping[str, str] | None = None) -> Table | None:
    """Find the table. A column under one of the `aliases` counts only if there is none under the title itself."""
    aliases = aliases or {}
    if (parts := grid.split([*titles, *aliases])) is None:
        return None
    header, rows = parts
    places = {folded(title): index for index, title in enumerate(header.cells)}
    columns = {aliases[name]: index for name, index in places.items() if name in aliases}
    columns |= {name: index for name, index in places.items() if name in titles}
    return Table(grid, header, rows, dict(sorted(columns.items(), key=lambda column: column[1])))
