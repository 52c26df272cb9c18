"""When a data folder's late values became available, from the order of its journal."""

from collections.abc import Iterable

import numpy as np

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Entry, Reading


def delays_in(journal: Iterable[Entry], profile: Profile) -> Measurements | None:
    """The delay of each of one subject's values that was issued late, or arrived late.

    A value that arrived after a newer reading counts from its arrival. A fast replay's arrivals
    are not on its readings' clock, so it counts at the latest from the next reading that moves
    time on. No value counts before its sender issued it.
    """
    values: dict[tuple[Millis, int], float] = {}
    available: dict[tuple[Millis, int], float] = {}
    issued: dict[tuple[Millis, int], float] = {}
    waiting: list[tuple[Millis, int]] = []
    newest = -np.inf
    for arrived, reading, *_ in journal:
        if not isinstance(reading, Reading):
            continue
        if reading.time > newest:
            available |= {key: min(available[key], reading.time) for key in waiting}
            newest, waiting = reading.time, []
        for name in reading.values.keys() & profile.index.keys():
            key, value = (reading.time, profile.index[name]), reading.values[name]
            if reading.time < newest and values.get(key) != value:
                available[key] = max(arrived, newest)
                waiting.append(key)
            if reading.issued and values.get(key) != value:
                issued[key] = reading.issued
            values[key] = value
    available |= {key: max(time, available.get(key, time)) for key, time in issued.items()}
    if not available:
        return None
    keys = sorted(available)
    times, channels = np.array(keys).T
    delays = np.array([available[key] for key in keys], float) - times
    return Measurements(times, channels.astype(np.int16), delays)
