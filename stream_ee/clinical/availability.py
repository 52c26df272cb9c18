"""When values became available. A laboratory result is known some time after its sample is taken.

That time is the value's *delay*. Delays are kept as `Measurements` whose values are milliseconds,
and a value that has none was available at once. Labels use the time of measurement, and scores
use a value only after its delay.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import Millis

NEVER = np.inf
"""The delay of a value that no score may use."""


def available_times(measurements: Measurements, delays: Measurements | None) -> NDArray[np.float64]:
    """When each value became available."""
    times = measurements.times.astype(float)
    if delays:
        _, late, own = np.intersect1d(_keys(measurements), _keys(delays), return_indices=True)
        times[late] += delays.values[own]
    return times


def arrivals(
    measurements: Measurements, delays: Measurements | None
) -> Iterator[tuple[Millis, Measurements]]:
    """The values in the order in which they became available, each group with that time.

    The values of a group were also measured together.
    """
    available = available_times(measurements, delays)
    order = available.argsort(kind="stable")[: np.count_nonzero(available != NEVER)]
    available, ordered = available[order], Measurements._make(c[order] for c in measurements)
    changes = (np.diff(available) != 0) | (np.diff(ordered.times) != 0)
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(order)] if len(order) else []
    for start, stop in pairwise(edges):
        yield int(available[start]), ordered.where(slice(start, stop))


def as_it_grew(
    measurements: Measurements, delays: Measurements | None
) -> Iterator[tuple[Millis, Millis, Measurements]]:
    """Each time that values became available, the oldest one's time, and all that was known then.

    Each step overwrites the arrays of the one before.
    """
    available = available_times(measurements, delays)
    order = np.lexsort((available, measurements.times))
    order = order[available[order] != NEVER]
    available, (times, channels, values) = available[order], (c[order] for c in measurements)
    arriving = available.argsort(kind="stable")
    moments, starts = np.unique(available[arriving], return_index=True)
    # Only the values from the first that arrives to the last that is known can change places.
    firsts, sizes = arriving[starts], np.append(starts[1:], len(order))[: len(starts)]
    stops = np.maximum.accumulate(arriving)[sizes - 1] + 1
    known = Measurements(*map(np.empty_like, (times, channels, values)))
    steps = (each.tolist() for each in (moments, times[firsts], firsts, stops, sizes))
    for moment, oldest, first, stop, size in zip(*steps, strict=True):
        moved = first + (available[first:stop] <= moment).nonzero()[0]
        places = slice(size - len(moved), size)
        known.times[places] = times[moved]
        known.channels[places] = channels[moved]
        known.values[places] = values[moved]
        yield int(moment), oldest, known.where(slice(size))


def _keys(values: Measurements) -> NDArray[np.int64]:
    """One number for each time and channel."""
    return values.times * 2**15 + values.channels
