"""Tells a correction from a message that was merely delivered again, live and in files alike."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import Rival, choose
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import FOREVER, Millis, iso
from stream_ee.events.inputs import Reading
from stream_ee.events.shares import Share, combined, withdrawals

Place: TypeAlias = tuple[Millis, int]
"""A time, and a channel's position."""

_REMEMBERED = 64
"""Second-best values of one channel. A rival comes soon, and a monitor may send one each second."""


@dataclass(slots=True)
class Past:
    """The past of one value: one channel at one time."""

    earlier: set[float | None] = field(default_factory=set)
    """What it has been. None stands for a withdrawal."""
    corrected: Millis | None = None
    """When its sender last corrected it, if the sender said."""

    def is_newer(self, corrected: Millis | None) -> bool:
        return corrected is not None and (self.corrected is None or corrected > self.corrected)

    def is_overtaken(self, corrected: Millis | None) -> bool:
        """Whether a later correction already stands."""
        return self.corrected is not None and (corrected is None or corrected < self.corrected)


class Revisions:
    """What is known of one subject's values besides their numbers.

    `there` is always the numbers that stand at the reading's time, by channel.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile, self._index = profile, profile.index
        self.pasts: dict[Place, Past] = {}
        """A second-best source has a past of its own, under the complement of the position."""
        self.bounds: dict[Place, Bound] = {}
        """The values that are limits."""
        self.shares: dict[Place, list[Share]] = {}
        """For the values that came with their sources, in order of arrival."""
        self.second_best: dict[int, dict[Millis, None]] = defaultdict(dict)
        """By channel, when the latest values from a second-best source are, in order of arrival."""
        self.forgotten: dict[int, Millis] = {}
        """Up to this time, a channel's value that is not among them may be second best too."""

    def new_in(self, reading: Reading, there: Mapping[int, float], force: bool) -> Reading | None:
        """The part of a reading that changes something, if any does.

        A device may deliver a message twice, so a value that was ever there is a duplicate. A
        person means what they enter, which is what `force` says.
        """
        time, bounds, sources = reading.time, reading.bounds or {}, reading.sources or {}
        new, overtaken = set(), None
        for name, value in _sent(reading).items():
            key = time, self._index[name]
            rank = int(name not in reading.second_best)
            past = self.pasts.get(_of_rank(key, rank)) or Past()
            same = (value, bounds.get(name)) == (there.get(key[1]), self.bounds.get(key))
            if name in sources and key in self.shares:
                own = [each for each in self.shares[key] if each.source == sources[name]]
                corrections = filter(None, (each.corrected for each in own))
                past = Past({each.value for each in own}, max(corrections, default=None))
                same = bool(own) and (value, bounds.get(name)) == (own[-1].value, own[-1].bound)
            # A cuff's value is no correction of the arterial line's, but its rival.
            elif key[1] in there and (other := self._rank_at(key, rank)) != rank:
                if value is None and (name in sources or (rank < other and not force)):
                    continue
                rivals = [Rival(there[key[1]], other), Rival(value or 0, rank)]
                if not (value is None or force or choose(self._profile, name, rivals)):
                    continue
                same = False
            if past.is_newer(reading.corrected) or (force and not same):
                new.add(name)
            elif not same and value not in past.earlier:
                if past.is_overtaken(reading.corrected):
                    overtaken = name, past.corrected or 0
                else:
                    new.add(name)
        if overtaken and not new:
            raise InputError(
                f"{overtaken[0]} at {iso(time)} was corrected at {iso(overtaken[1])}, and that "
                "stands. To correct it again, give a later time in `corrected`."
            )
        return reading.only(new)

    def note(self, reading: Reading, there: Mapping[int, float]) -> Reading:
        """Take a new reading, and return what to chart of it, given what other sources have said.

        What it replaces cannot come back by resending.
        """
        reading = self._with_other_shares(reading)
        time = reading.time
        for name in (*reading.values, *reading.withdrawn):
            channel = self._index[name]
            key = time, channel
            rank = int(name not in reading.second_best)
            if channel in there:
                self._retire(key, there[channel], [self._rank_at(key, rank)])
            if name in reading.withdrawn or reading.corrected is not None:
                past = self.pasts.setdefault(_of_rank(key, rank), Past())
                if name in reading.withdrawn:
                    past.earlier.add(None)
                if past.is_newer(reading.corrected):
                    past.corrected = reading.corrected
            if not rank:
                (times := self.second_best[channel])[time] = None
                if len(times) > _REMEMBERED:
                    del times[oldest := next(iter(times))]
                    self.forgotten[channel] = max(self.forgotten.get(channel, oldest), oldest)
        for name, bound in (reading.bounds or {}).items():
            self.bounds[time, self._index[name]] = bound
        return reading

    def void(self, key: Place, value: float) -> None:
        """The value no longer stands, and no source can send it again."""
        self._retire(key, value, (0, 1))
        self._withdraw_shares(key)

    def most_versions(self, time: Millis, channel: int) -> int:
        pasts = (self.pasts.get(_of_rank((time, channel), rank)) for rank in (0, 1))
        shares = self.shares.get((time, channel), ())
        return max(len(shares) - 1, *(len(past.earlier) if past else 0 for past in pasts))

    def _retire(self, key: Place, value: float, ranks: Iterable[int]) -> None:
        for rank in ranks:
            self.pasts.setdefault(_of_rank(key, rank), Past()).earlier.add(value)
        self.bounds.pop(key, None)
        self.second_best.get(key[1], {}).pop(key[0], None)

    def _withdraw_shares(self, key: Place) -> None:
        if key in self.shares:
            self.shares[key] += withdrawals(self.shares[key])

    def _with_other_shares(self, reading: Reading) -> Reading:
        """A value that names no source takes the place of those of every source."""
        if not (reading.sources or self.shares):
            return reading
        sources, bounds, standing = reading.sources or {}, reading.bounds or {}, {}
        is_shared = False
        for name, value in _sent(reading).items():
            key, rank = (reading.time, self._index[name]), int(name not in reading.second_best)
            share = Share(sources.get(name, ""), value, rank, bounds.get(name), reading.corrected)
            if not share.source:
                self._withdraw_shares(key)
            elif shares := self.shares.get(key):
                shares.append(share)
                share, is_shared = combined(self._profile, name, shares) or share, True
            else:
                self.shares[key] = [share]
            standing[name] = share
        if not is_shared:
            return reading
        changes = {
            "values": {name: e.value for name, e in standing.items() if e.value is not None},
            "withdrawn": tuple(name for name, e in standing.items() if e.value is None),
            "bounds": {name: each.bound for name, each in standing.items() if each.bound} or None,
            "second_best": tuple(name for name, each in standing.items() if not each.rank),
        }
        return reading.model_copy(update=changes)

    def _rank_at(self, key: Place, if_forgotten: int) -> int:
        time, channel = key
        if time in self.second_best.get(channel, ()):
            return 0
        return if_forgotten if time <= self.forgotten.get(channel, -FOREVER) else 1


def _sent(reading: Reading) -> dict[str, float | None]:
    return {**reading.values, **dict.fromkeys(reading.withdrawn)}


def _of_rank(key: Place, rank: int) -> Place:
    return key if rank else (key[0], ~key[1])
