"""What each test or dose has said of one value, so that one cannot overwrite or withdraw another.

A blood gas and a serum sample may give potassium for one time, and two fluids may start together.
"""

from collections.abc import Sequence
from typing import NamedTuple

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import Rival, choose
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import Millis


class Share(NamedTuple):
    source: str
    value: float | None
    """None for a withdrawal."""
    rank: int = 1
    bound: Bound | None = None
    corrected: Millis | None = None


def withdrawals(shares: Sequence[Share]) -> list[Share]:
    """What takes back all the shares, which are in order of arrival."""
    return [Share(each.source, None) for each in _current(shares)]


def combined(profile: Profile, channel: str, shares: Sequence[Share]) -> Share | None:
    """The value that stands, if any does. Amounts add up, and other values are rivals."""
    if not (current := _current(shares)):
        return None
    best = current[choose(profile, channel, [Rival(e.value or 0, e.rank) for e in current])]
    if profile.channels[channel].kind != "amount":
        return best
    return best._replace(value=sum(e.value or 0 for e in current if e.rank == best.rank))


def _current(shares: Sequence[Share]) -> list[Share]:
    latest = {each.source: each for each in shares}
    return [each for each in latest.values() if each.value is not None]
