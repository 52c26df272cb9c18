"""Decides what becomes of several values for one subject, time and channel.

A *source* is a rank with a specimen, site or device. A source's later row corrects its earlier one,
unless its value has been there before. What then stands in one row, or comes from several sources,
are rivals. Different amounts from the best sources add up.
"""

from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.channel import Channel
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import Rival, choose, is_safe_to_prefer
from stream_ee.clinical.time import MINUTE
from stream_ee.formats.account import KINDS
from stream_ee.formats.encoded import Integers, Mask, greatest, numbered

_APART = 0.1
"""Two values that differ by more than this share, or by half the normal range, are far apart."""
_WITHIN_A_MINUTE = 2.5
"""A monitor's samples share a time when their seconds are dropped, and may be this much further."""


class Fate(IntEnum):
    STANDS = 0
    ADDED = 1
    REPEAT = 2
    REPLACED = 3
    GAVE_WAY = 4


REASONS = {
    Fate.REPEAT: "repeat",
    Fate.REPLACED: "replaced by a later value",
    Fate.GAVE_WAY: KINDS["rival"],
}


class Contests(NamedTuple):
    """Values in order of their contest, and then of delay and line."""

    contest: Integers
    """Those for one subject, time and channel have the same number. The numbers rise from 0."""
    channel: Integers
    rank: Integers
    origin: Integers
    delay: Integers
    line: Integers
    number: NDArray[np.float64]
    bound: Integers
    adds_up: Mask

    def fates(self, profile: Profile) -> NDArray[np.int8]:
        """One value of each contest stands."""
        position = np.arange(len(self.contest))
        source, firsts = numbered(self.contest, self.rank, self.origin)
        delay, number = (np.unique(c, return_inverse=True)[1] for c in (self.delay, self.number))
        is_new = np.zeros(len(position), bool)
        is_new[numbered(source, delay, number, self.bound)[1]] = True
        newest = greatest(position * is_new, source, firsts)[source]
        in_newest_row = (self.line == self.line[newest]) & (delay == delay[newest])
        is_rival = np.where(self.adds_up, is_new, in_newest_row)
        winner = self._winners(np.flatnonzero(is_rival), profile)[self.contest]
        added = self.adds_up[winner] & is_rival & (self.rank == self.rank[winner])
        same = (number == number[winner]) & (self.bound == self.bound[winner])
        return np.select(
            [position == winner, added, ~is_new | (same & ~self.adds_up), is_rival],
            [Fate.STANDS, Fate.ADDED, Fate.REPEAT, Fate.GAVE_WAY],
            Fate.REPLACED,
        ).astype(np.int8)

    def clash(self, winner: Integers) -> Mask:
        """Whether each value is from another row than its `winner`, and has as good a claim."""
        equal = (self.rank == self.rank[winner]) & (self.delay == self.delay[winner])
        return np.asarray(equal & (self.line != self.line[winner]) & ~self.adds_up)

    def of_two_subjects(
        self, clashes: Integers, winner: Integers, channel: Channel, times: Integers
    ) -> Integers:
        """The clashes that show a channel with these distinct times to be two subjects', if any do.

        They are many, unlike corrections, and far apart, unlike a monitor's samples in one minute.
        """
        one, other = self.number[clashes], self.number[winner[clashes]]
        apart = _APART * np.maximum(np.abs(one), np.abs(other))
        if channel.low is not None and channel.high is not None:
            apart = np.minimum(apart, (channel.high - channel.low) / 2)
        if len(times) > 1 and np.median(np.diff(times)) <= MINUTE:
            apart *= _WITHIN_A_MINUTE
        far = clashes[np.abs(one - other) > apart]
        many = len(np.unique(winner[far])) >= max(2, min(3, len(times)), len(times) / 4)
        return np.asarray(far if many and 2 * len(far) > len(clashes) else far[:0])

    def _winners(self, rivals: Integers, profile: Profile) -> Integers:
        """`choose` is asked only where the best rank does not settle it."""
        rivals = rivals[np.lexsort((self.number[rivals], self.rank[rivals], self.contest[rivals]))]
        contest, names = self.contest[rivals], list(profile.channels)
        edges = np.append(np.flatnonzero(np.diff(contest, prepend=-1)), len(rivals))
        winners = rivals[edges[1:] - 1]
        best = winners[contest]
        differs = self.number[rivals] != self.number[best]
        kind, firsts = numbered(
            self.channel[winners], np.unique(self.number[winners], return_inverse=True)[1]
        )
        safe = [
            is_safe_to_prefer(profile, names[self.channel[n]], self.number[n])
            for n in winners[firsts]
        ]
        doubtful = (self.rank[rivals] == self.rank[best]) | ~np.array(safe, bool)[kind][contest]
        asked = np.unique(contest[differs & doubtful & ~self.adds_up[best]]).tolist()
        spans = list(pairwise(edges.tolist())) if asked else []
        for number in asked:
            own = rivals[slice(*spans[number])]
            values = tuple(map(Rival, self.number[own].tolist(), self.rank[own].tolist()))
            winners[number] = own[_choose(profile, names[self.channel[own[0]]], values)]
        return np.asarray(winners)


_choose = lru_cache(4096)(choose)
