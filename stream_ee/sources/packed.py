"""Holds the millions of values of a followed file in little memory."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

KEY = ["subject", "time", "channel"]
ROWS_AT_ONCE = 2**17
_PACKS_AT_ONCE = 4
_TIME = pl.col("time")


class _Pack(NamedTuple):
    first: int
    last: int
    compressed: bytes

    @staticmethod
    def of(rows: pl.DataFrame) -> "_Pack":
        """The rows are in order of time."""
        rows.write_ipc_stream(file := BytesIO(), compression="zstd")
        return _Pack(rows["time"][0], rows["time"][-1], file.getvalue())

    def rows(self) -> pl.DataFrame:
        return pl.read_ipc_stream(self.compressed)


class PackedFrame:
    """A frame with the columns of `KEY`, of which all but the last rows are compressed.

    Going through it gives its rows as one or more frames. If they were added in order of time,
    they keep their order.
    """

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        """There must be at least one frame, which may be empty."""
        frames = iter(frames)
        self._packs: list[_Pack] = []
        self._loose = next(frames)
        self._pack()
        for frame in frames:
            self.add(frame)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield from map(_Pack.rows, self._packs)
        yield self._loose

    def add(self, rows: pl.DataFrame) -> None:
        self._loose = pl.concat([self._loose, rows], rechunk=True)
        self._pack()

    def remove(self, keys: pl.DataFrame) -> None:
        self._loose = self._loose.join(keys, KEY, "anti")
        touched = self._holding(keys)
        self._packs = [pack for pack in self._packs if pack not in touched]
        for pack in touched:
            self.add(pack.rows().join(keys, KEY, "anti"))

    def at(self, keys: pl.DataFrame) -> pl.DataFrame:
        """The rows with the subject, time and channel of one of these."""
        found = [pack.rows().join(keys, KEY, "semi") for pack in self._holding(keys)]
        recent = self._loose.filter((keys["time"].min() or 0) <= _TIME)
        return pl.concat([*found, recent.join(keys, KEY, "semi")])

    def join(self, other: "PackedFrame", how: Literal["left", "full"]) -> Iterator[pl.DataFrame]:
        """Joins on `KEY`, a span of time after another. The other's columns end in `_was`."""
        ends = sorted(pack.last for pack in self._packs + other._packs)
        limit = np.iinfo(np.int64)
        for span in pairwise([limit.min, *ends[_PACKS_AT_ONCE::_PACKS_AT_ONCE], limit.max]):
            own, others = self._within(*span), other._within(*span)
            yield own.join(others, KEY, how, suffix="_was", coalesce=True)

    def _within(self, after: int, last: int) -> pl.DataFrame:
        within = _TIME.is_between(after, last, "right")
        packs = (pack for pack in self._packs if pack.first <= last and pack.last > after)
        found = [pack.rows().filter(within) for pack in packs]
        return pl.concat([*found, self._loose.filter(within)])

    def _holding(self, keys: pl.DataFrame) -> list[_Pack]:
        times = keys["time"].to_numpy()
        return [p for p in self._packs if ((p.first <= times) & (times <= p.last)).any()]

    def _pack(self) -> None:
        if len(self._loose) >= ROWS_AT_ONCE:
            order = self._loose["time"].to_numpy().argsort(kind="stable")
            for rows in np.array_split(order, len(order) * _PACKS_AT_ONCE // ROWS_AT_ONCE):
                self._packs.append(_Pack.of(self._loose[rows]))
            self._loose = self._loose.clear()
