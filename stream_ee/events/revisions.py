"""Tells a correction from a message that was merely delivered again, live and in files alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import Rival, choose
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import FOREVER, Millis, iso
from stream_ee.events.inputs import Reading

Place: TypeAlias = tuple[Millis, int]
"""A time, and a channel's position."""

_REMEMBERED = 64
"""Second-best values. A rival comes within moments, and a monitor may send one every second."""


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
        self.second_best: dict[Place, None] = {}
        """The latest values to come from a second-best source, in order of arrival."""
        self.forgotten: Millis = -FOREVER
        """Up to this time, a value that is not among them may be second best too."""

    def new_in(self, reading: Reading, there: Mapping[int, float], force: bool) -> Reading | None:
        """The part of a reading that changes something, if any does.

        A device may deliver a message twice, so a value that was ever there is a duplicate. A
        person means what they enter, which is what `force` says.
        """
        time, bounds = reading.time, reading.bounds or {}
        sent: dict[str, float | None] = {**reading.values, **dict.fromkeys(reading.withdrawn)}
        new, overtaken = set(), None
        for name, value in sent.items():
            key = time, self._index[name]
            rank = int(name not in reading.second_best)
            past = self.pasts.get(_of_rank(key, rank)) or Past()
            same = (value, bounds.get(name)) == (there.get(key[1]), self.bounds.get(key))
            # A cuff's value is no correction of the arterial line's, but its rival.
            if key[1] in there and (other := self._rank_at(key, rank)) != rank:
                if not force and self._gives_way(name, value, rank, Rival(there[key[1]], other)):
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

    def note(self, reading: Reading, there: Mapping[int, float]) -> None:
        """Call just before a reading is charted. What it replaces cannot come back by resending."""
        time = reading.time
        for name in (*reading.values, *reading.withdrawn):
            key = time, self._index[name]
            rank = int(name not in reading.second_best)
            if key[1] in there:
                self.retire(key, there[key[1]], [self._rank_at(key, rank)])
            if name in reading.withdrawn or reading.corrected is not None:
                past = self.pasts.setdefault(_of_rank(key, rank), Past())
                if name in reading.withdrawn:
                    past.earlier.add(None)
                if past.is_newer(reading.corrected):
                    past.corrected = reading.corrected
            if not rank:
                self.second_best[key] = None
                if len(self.second_best) > _REMEMBERED:
                    del self.second_best[oldest := next(iter(self.second_best))]
                    self.forgotten = max(self.forgotten, oldest[0])
        for name, bound in (reading.bounds or {}).items():
            self.bounds[time, self._index[name]] = bound

    def retire(self, key: Place, value: float, ranks: Iterable[int] = (0, 1)) -> None:
        """The value no longer stands, and sources of these ranks cannot send it again."""
        for rank in ranks:
            self.pasts.setdefault(_of_rank(key, rank), Past()).earlier.add(value)
        self.bounds.pop(key, None)
        self.second_best.pop(key, None)

    def most_versions(self, time: Millis, channel: int) -> int:
        pasts = (self.pasts.get(_of_rank((time, channel), rank)) for rank in (0, 1))
        return max(len(past.earlier) if past else 0 for past in pasts)

    def _rank_at(self, key: Place, if_forgotten: int) -> int:
        if key in self.second_best:
            return 0
        return if_forgotten if key[0] <= self.forgotten else 1

    def _gives_way(self, name: str, value: float | None, rank: int, standing: Rival) -> bool:
        if value is None:
            return rank < standing.rank
        return choose(self._profile, name, [standing, Rival(value, rank)]) == 0


def _of_rank(key: Place, rank: int) -> Place:
    return key if rank else (key[0], ~key[1])
