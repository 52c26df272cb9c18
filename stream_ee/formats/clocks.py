"""Finds the times that a wrong clock wrote, which would otherwise become a stay of their own."""

from datetime import UTC, datetime

import numpy as np

from stream_ee.clinical.time import DAY, Millis, iso, to_millis
from stream_ee.formats.encoded import Integers, Mask

YEAR = 366 * DAY
_LONGEST_RECORD = 30 * YEAR
"""No subject's stays are taken to lie further apart than this."""
_RESETS = [to_millis(datetime(y, 1, 1, tzinfo=UTC)) for y in (1900, 1904, 1970, 1980, 2000, 2001)]
"""Where clocks start again when their battery has run out."""


def from_a_wrong_clock(times: Integers) -> Mask:
    """Of one subject's times, those a year or more from the rest that begin where a clock is reset,
    and those decades from the rest.
    """
    distinct = np.unique(times)
    starts = distinct[np.append(True, np.diff(distinct) > YEAR)]
    episode = starts.searchsorted(times, "right") - 1
    reset = np.array([_is_a_reset(start) for start in starts.tolist()])
    main = np.lexsort((starts, np.bincount(episode), ~reset))[-1]
    wrong = reset | (np.abs(starts - starts[main]) > _LONGEST_RECORD)
    return np.asarray(wrong[episode] & (episode != main))


def wrong_clock(time: Millis) -> str:
    return f"{iso(time)} is far from the subject's other times, and is taken for a wrong clock"


def _is_a_reset(time: Millis) -> bool:
    """Within a day, which allows for any time zone."""
    return any(abs(time - reset) <= DAY for reset in _RESETS)
