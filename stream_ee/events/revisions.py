"""Tells a correction from a message that was merely delivered again, live and in files alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import Rival, choose
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import Millis, iso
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
        self.bounds: dict[Place, Bound] = {}
        """The values that are limits."""
        self.second_best: dict[Place, None] = {}
        """The latest values to come from a second-best source, in order of arrival."""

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
            past = self.pasts.get(key) or Past()
            same = (value, bounds.get(name)) == (there.get(key[1]), self.bounds.get(key))
            if not force and key[1] in there and self._gives_way(reading, name, there[key[1]]):
                continue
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
            if key[1] in there or name in reading.withdrawn or reading.corrected is not None:
                past = self.retire(key, there.get(key[1]))
                if name in reading.withdrawn:
                    past.earlier.add(None)
                if past.is_newer(reading.corrected):
                    past.corrected = reading.corrected
            if name in reading.second_best:
                self.second_best[key] = None
                if len(self.second_best) > _REMEMBERED:
                    del self.second_best[next(iter(self.second_best))]
        for name, bound in (reading.bounds or {}).items():
            self.bounds[time, self._index[name]] = bound

    def retire(self, key: Place, value: float | None) -> Past:
        past = self.pasts.setdefault(key, Past())
        if value is not None:
            past.earlier.add(value)
        self.bounds.pop(key, None)
        self.second_best.pop(key, None)
        return past

    def _gives_way(self, reading: Reading, name: str, standing: float) -> bool:
        """A cuff's value is no correction of the arterial line's, but its rival."""
        key, marks = (reading.time, self._index[name]), self.second_best
        rank, other = int(name not in reading.second_best), int(key not in marks)
        may_be_forgotten = other and len(marks) >= _REMEMBERED and key[0] <= next(iter(marks))[0]
        if rank == other or may_be_forgotten:
            return False
        if name in reading.withdrawn:
            return rank < other
        rivals = Rival(standing, other), Rival(reading.values[name], rank)
        return choose(self._profile, name, rivals) == 0
