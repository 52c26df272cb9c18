"""Times in messages, and the rules for time zones and wrong clocks that files share with them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.clock import machine_lead
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import DAY, MINUTE, SECOND, Millis, iso, to_datetime, to_millis
from stream_ee.events.clock_change import DoubtfulTime

MAX_AHEAD = 5 * MINUTE
FURTHEST = DAY
"""Senders move the time no further from the machine's, so that they cannot stop the daemon."""
MAX_BEHIND = 366 * DAY
EARLIEST = to_millis(datetime(1900, 1, 1, tzinfo=UTC))
LATEST = to_millis(datetime(2300, 1, 1, tzinfo=UTC))

# As seconds this would be the year 5138, and as milliseconds it is 1973. The same holds between
# each finer unit and the next, a thousand times higher.
_FIRST_IN_MILLISECONDS = 1e11


class RepeatedTime(Refusal):
    """A local time in the hour that the clocks went back. `times` are its two meanings."""

    def __init__(self, moment: datetime, zone: tzinfo) -> None:
        text = f"{moment} happened twice in {zone}, as the clocks went back. Add its offset"
        super().__init__("ambiguous_time", text)
        self.times = local_times(moment, zone)


class SkippedTime(Refusal):
    """A local time in the hour that the clocks left out. An unchanged clock showed it at `time`."""

    def __init__(self, moment: datetime, zone: tzinfo, time: Millis) -> None:
        super().__init__("bad_time", f"{moment} does not exist in {zone}: the clocks went forward")
        self.time = time


def zone_named(name: str) -> tzinfo:
    try:
        return UTC if name.upper() in ("UTC", "Z", "GMT") else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"There is no time zone {name!r}. Give a name such as Europe/Berlin or UTC."
        ) from None


def unix_time(number: float) -> Millis:
    """From seconds, milliseconds, microseconds or nanoseconds, whichever the size shows."""
    for per_second in 1, 1e3, 1e6, 1e9:
        if 0 <= number < _FIRST_IN_MILLISECONDS * per_second:
            return round(number * (SECOND / per_second))
    raise Refusal("bad_time", "the time is not in Unix seconds or milliseconds")


def local_times(moment: datetime, zone: tzinfo) -> list[Millis]:
    """When the zone's clocks showed `moment`: twice in the hour that they are put back."""
    first = to_millis(datetime.combine(moment, moment.time(), zone))
    second = first if zone is UTC else to_millis(moment.replace(tzinfo=zone, fold=1))
    if first > second:
        raise SkippedTime(moment, zone, first)
    return [first] if first == second else [first, second]


def check_clock(time: Millis, now: Millis) -> Millis:
    if now - MAX_BEHIND <= time <= now + MAX_AHEAD:
        return time
    if 0 < time - now <= machine_lead() + MAX_AHEAD:  # The machine may be right after all.
        return time
    shown = iso(time) if EARLIEST <= time <= LATEST else "the time"
    wrong = "5 minutes ahead" if time > now else "a year behind"
    raise Refusal("wrong_clock", f"{shown} is over {wrong}. Check the sender's clock and zone")


def refused_time(reason: str) -> Millis | None:
    """The time that `check_clock` refused for being ahead, from its reason."""
    found = re.search(r"(\S+Z) is over 5 minutes ahead", reason)
    return to_millis(datetime.fromisoformat(found[1])) if found else None


def may_be_our_fault(reason: str, now: Millis) -> bool:
    """Whether a time was refused for being ahead, by no more than our clock may be behind."""
    time = refused_time(reason)
    return time is not None and time - now <= FURTHEST


def wire_time(given: object, zone: tzinfo | None, now: Millis) -> Millis:
    if isinstance(given, int | float) and not isinstance(given, bool):
        return check_clock(unix_time(given), now)
    text = given.strip().upper() if isinstance(given, str) else ""
    try:
        if text.replace(".", "", 1).isdigit():
            return check_clock(unix_time(float(text)), now)
        moment = datetime.fromisoformat(text)
    except Refusal:
        raise
    except ValueError:
        moment = None
    if moment is None or len(text) <= len("2026-03-01"):
        raise Refusal(
            "bad_time",
            f"the time {str(given)[:40]!r} must be ISO 8601, such as '2026-03-01T10:20:00Z', "
            "or Unix seconds or milliseconds",
        )
    if moment.tzinfo:
        time = to_millis(moment)
        if zone and time > now + MAX_AHEAD and not text.endswith("Z"):
            time = _before_the_change(moment, zone)
        return check_clock(time, now)
    if zone is None:
        raise Refusal(
            "no_zone", f"the time {text[:40]} has no zone. Add Z or an offset, or set a timezone"
        )
    return check_clock(_live_local_time(moment, zone, now), now)


def _before_the_change(moment: datetime, zone: tzinfo) -> Millis:
    """In the repeated hour, a sender may give its present offset to a time from the first pass."""
    time, local = to_millis(moment), moment.replace(tzinfo=zone)
    first, second = (to_millis(local.replace(fold=fold)) for fold in (0, 1))
    return DoubtfulTime(first) if first < second == time else time


def _live_local_time(moment: datetime, zone: tzinfo, now: Millis) -> Millis:
    """A change of the clocks costs no value, though it may leave its time in doubt."""
    try:
        first, *again = local_times(moment, zone)
    except SkippedTime as skipped:
        return DoubtfulTime(skipped.time)
    # A live feed goes on through the repeated hour. Only a late message from it is in doubt.
    if again and again[0] <= now + MAX_AHEAD:
        return again[0] if again[0] >= now - MAX_AHEAD else DoubtfulTime(again[0], first)
    if now - DAY < first < now - MAX_AHEAD:
        # A clock that has not gone forward still has yesterday's offset.
        yesterday = to_datetime(first - DAY).astimezone(zone).utcoffset() or timedelta()
        unchanged = to_millis(moment.replace(tzinfo=timezone(yesterday)))
        if abs(unchanged - now) <= MAX_AHEAD:
            return DoubtfulTime(first, unchanged)
    return first
