"""Takes the cells that hold a value or a detail out of a table's rows."""

import re
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from stream_ee.events.values import NOTHING
from stream_ee.formats.cells import BARE_NUMBER, CellReader
from stream_ee.formats.encoded import Encoded, Integers, chained, zipped
from stream_ee.formats.headings import takes_unit
from stream_ee.formats.long_table import Written
from stream_ee.formats.table_origins import with_origins

if TYPE_CHECKING:
    from stream_ee.formats.table import Table

ROW_NUMBERS = re.compile(r"\s*(|unnamed: ?\d+|index|level_0|\.\.\.1)\s*", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")


def cells_of(table: "Table") -> tuple[Integers, Encoded[Written]]:
    """The row of each cell, and what is written in it."""
    grid, header = table.grid, table.sheets[0].header
    found: list[tuple[Integers, Encoded[Written]]] = []
    if table.layout.long:
        found.append((np.arange(len(grid), dtype=np.int32), _of_a_long_table(table)))
    if wide := [n for n in table.layout.cells if not _numbers_the_rows(table, n)]:
        rows, columns, texts = grid.cells(wide, empty=("", "NaN"))
        cells = zipped(Encoded.picked(range(len(header)), columns), texts)
        found.append((rows, cells.map(lambda c: (header[c[0]], c[1], table.units.get(c[0], "")))))
    row_of_cell, written = zip(*found or [(np.empty(0, int), Encoded.of([]))], strict=True)
    rows = np.concatenate(row_of_cell)
    return rows, with_origins(table, rows, chained(written))


def _of_a_long_table(table: "Table") -> Encoded[Written]:
    grid, at = table.grid, table.layout.at
    values = grid.column(at["value"])
    if "number" in at:
        both = zipped(table.channels, values, grid.column(at["number"]))
        values = both.map(lambda cell: _text_or_number(table.reader, *cell))
    if "unit" in at:
        return zipped(table.channels, values, grid.column(at["unit"]))
    for_all = table.layout.meanings[at["value"]].unit or ""

    @cache
    def unit_of(name: str) -> str:
        """A column of volumes may also hold `Weight (kg)`."""
        found = table.reader.meaning(name)
        has_its_own = found.unit and not takes_unit(found, for_all, table.reader.profile)
        return "" if has_its_own else for_all

    return zipped(table.channels, values).map(lambda cell: (cell[0], cell[1], unit_of(cell[0])))


def _text_or_number(reader: CellReader, name: str, text: str, number: str) -> str:
    """A database gives a result as text and as a number. The text may be masked, as `___` is, or
    say more than the number, as `>15` and `3T` do.
    """
    if number.strip().casefold() in NOTHING or (text.strip() and not BARE_NUMBER.fullmatch(number)):
        return text
    if BARE_NUMBER.fullmatch(text) or not (cells := reader.read(name, text, "")):
        return number
    return number if (cells[0].kind or "").endswith("not a number") else text


def _numbers_the_rows(table: "Table", column: int) -> bool:
    """Whether a column is the index that pandas or R saves in front of a table."""
    if column > 1 or not ROW_NUMBERS.fullmatch(table.sheets[0].header[column]):
        return False
    texts = table.grid.column(column).distinct
    return all(map(_WHOLE_NUMBER.fullmatch, texts)) and (
        "subject" in table.layout.at or len(set(map(int, texts))) == len(table.grid)
    )
