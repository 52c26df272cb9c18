"""Past the edge, a time is whole milliseconds since 1970 in UTC, and so is a duration."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import TypeAlias

Millis: TypeAlias = int

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**62
"""Later than any time."""

_ROUND_STEPS = [
    *(n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 20, 30)),
    *(n * HOUR for n in (1, 2, 3, 4, 6, 12)),
    *(n * DAY for n in (1, 2, 3, 7)),
]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_millis(moment: datetime) -> Millis:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(time: Millis) -> datetime:
    return _EPOCH + time * _MILLISECOND


def iso(time: Millis, zone: tzinfo = UTC) -> str:
    """ISO 8601, with milliseconds only where there are any."""
    precision = "milliseconds" if time % SECOND else "seconds"
    return to_datetime(time).astimezone(zone).isoformat(timespec=precision).replace("+00:00", "Z")


def round_step(least: Millis) -> Millis:
    """The shortest step of at least this that divides a minute, hour or day, or is whole days."""
    week = _ROUND_STEPS[-1]
    return next((step for step in _ROUND_STEPS if step >= least), -(-least // week) * week)


def in_words(duration: Millis) -> str:
    """A duration as the ward says it: `45 s`, `50 min`, `2.5 h`."""
    if duration < 2 * MINUTE:
        return f"{duration / SECOND:.0f} s"
    if duration < 2 * HOUR:
        return f"{duration / MINUTE:.0f} min"
    return f"{round(duration / HOUR, 1):g} h"
