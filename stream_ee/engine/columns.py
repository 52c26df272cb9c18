"""Measurements that can grow and change."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import Millis

_SMALL = 4096


def room_for(size: int) -> Measurements:
    """Empty columns with room to spare. Short ones are cheap to copy, so they get little."""
    length = size + (size // 2 if size > _SMALL else 64)
    return Measurements(np.empty(length, np.int64), np.empty(length, np.int16), np.empty(length))


_NONE = room_for(0).where(slice(0))


class Columns:
    """Sorted by time, with room to spare at the end, so a reading in order costs no copy."""

    __slots__ = ("_room", "newest", "size", "unchanged")
    _room: Measurements
    size: int
    newest: Millis | None
    unchanged: int
    """How many of the first values are as they were when a snapshot last set this."""

    def __init__(self, measurements: Measurements = _NONE, size: int | None = None) -> None:
        """Anything after the first `size` values is room to spare."""
        self._hold(measurements, len(measurements.times) if size is None else size)
        self.unchanged = 0

    def get(self, start: int = 0) -> Measurements:
        (times, channels, values), stop = self._room, self.size
        return Measurements(times[start:stop], channels[start:stop], values[start:stop])

    def at(self, time: Millis) -> dict[int, float]:
        if self.newest is None or time > self.newest:
            return {}
        _, channels, values = self.get().between(time, time)
        return dict(zip(channels.tolist(), values.tolist(), strict=True))

    def put(self, time: Millis, values: Mapping[int, float]) -> None:
        """Make `values` all that there is at `time`. They include every channel already there."""
        start = stop = self.size
        if self.newest is None or time > self.newest:
            self.newest = time
        else:
            start, stop = self.get().times.searchsorted((time, time + 1)).tolist()
            self.unchanged = min(self.unchanged, start)
        end = start + len(values)
        size = self.size + end - stop
        if size > len(self._room.times):
            room = room_for(size)
            self.get().copy_into(room, 0)
            self._room = room
        if stop < self.size:
            for column in self._room:
                column[end:size] = column[stop : self.size]
        self._room.times[start:end] = time
        self._room.channels[start:end] = list(values)
        self._room.values[start:end] = list(values.values())
        self.size = size

    def remove(self, unwanted: NDArray[np.bool_]) -> None:
        if unwanted.any():
            self.unchanged = min(self.unchanged, int(unwanted.argmax()))
            kept = self.get().where(~unwanted)
            self._hold(kept, len(kept.times))

    def _hold(self, room: Measurements, size: int) -> None:
        self._room, self.size = room, size
        self.newest = int(room.times[size - 1]) if size else None
