"""Splits lines of text into cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stream_ee.formats.encoded import Encoded, Integers, Mask, Selection

_CHARACTERS_A_BLOCK = 1024**2
_WORTH_POLARS = 20_000
"""From this many characters, Polars' speed makes up for the cost of calling it."""


@dataclass(frozen=True)
class Grid:
    """Rows of cells. They may differ in length, and a cell past a row's end reads as empty."""

    texts: list[str]
    """Each distinct cell. One is the line end, which closes every row."""
    codes: Integers
    """The cells of all the rows, as positions in `texts`."""
    starts: Integers
    ends: Integers
    """Where each row's first cell and its line end are in `codes`."""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Selection) -> "Grid":
        return replace(self, starts=self.starts[rows], ends=self.ends[rows])

    def row(self, row: int) -> list[str]:
        return [self.texts[code] for code in self.codes[self.starts[row] : self.ends[row]].tolist()]

    def column(self, column: int) -> Encoded[str]:
        cells = Encoded.picked(self.texts, self.codes[np.minimum(self.starts + column, self.ends)])
        return cells.map(lambda text: "" if text == "\n" else text)

    def has_text(self, first_column: int = 0) -> Mask:
        """Whether each row has more than spaces, from this column on."""
        filled = np.array([bool(text.strip(" \t\n")) for text in self.texts])[self.codes]
        spans = np.column_stack([np.minimum(self.starts + first_column, self.ends), self.ends])
        return np.logical_or.reduceat(filled, spans.ravel())[::2]

    def cells(
        self, columns: Sequence[int], empty: Iterable[str]
    ) -> tuple[Integers, Integers, Encoded[str]]:
        """The row, column and text of each cell in these columns, one column after another."""
        skipped = {"\n", *empty}
        filled = np.flatnonzero(np.array([text not in skipped for text in self.texts])[self.codes])
        first, after = filled.searchsorted(self.starts), filled.searchsorted(self.ends)
        sizes = after - first
        row = np.repeat(np.arange(len(self), dtype=np.int32), sizes)
        at = filled[np.arange(len(row)) + (after - sizes.cumsum())[row]]
        column = at - self.starts[row]
        wanted = np.flatnonzero(np.isin(column, columns, kind="table"))
        column = column[wanted].astype(np.min_scalar_type(max(columns)))
        wanted = wanted[order := column.argsort(kind="stable")]
        return row[wanted], column[order], Encoded.picked(self.texts, self.codes[at[wanted]])


def split(text: str, separator: str) -> Grid:
    """A row for each line, even an empty one. Quotes mean nothing here."""
    line_end = f"{separator}\n{separator}"
    blocks = (f"{block}\n".replace("\n", line_end)[:-1] for block in _blocks(text))
    if len(text) < _WORTH_POLARS:
        cells = Encoded.of(separator.join(blocks).split(separator))
        texts, codes = cells.distinct, cells.codes
    else:
        kind = pl.Categorical(distinct := pl.Categories.random())
        found = [pl.Series([block]).str.split(separator)[0].cast(kind) for block in blocks]
        texts = distinct.to_series().to_list()
        codes = np.concatenate([each.to_physical().to_numpy() for each in found])
    ends = np.flatnonzero(codes == texts.index("\n"))
    return Grid(texts, codes, np.append(0, ends[:-1] + 1), ends)


def _blocks(text: str) -> Iterator[str]:
    start = 0
    while (end := text.find("\n", start + _CHARACTERS_A_BLOCK)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]
