"""A labelled set of series, brought to one length so that length cannot give the label away."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.errors import InputError
from stream_ee.cohorts.words import some
from stream_ee.entropy.kernels.arrays import Floats
from stream_ee.formats.account import Account

FEWEST_ROWS = 9
"""MiniRocket's kernels are this long."""
FEWEST_IN_A_CLASS = 5
LARGEST_VALUE = 1e25
"""Trees and MiniRocket compute in single precision."""
MOST_CASES = 3000
MOST_WARPING = 2e13
"""Pairs × rows² × channels: about an hour of one core for the DTW matrix."""


class Series(NamedTuple):
    name: str
    rows: Floats
    """Time × channels, with NaN for a gap."""
    ill: bool


class SeriesSet(NamedTuple):
    """What a reader found. `positive` says what "ill" stands for."""

    cases: list[Series]
    channels: list[str]
    positive: str
    simulated: bool = False


class StudySet(NamedTuple):
    whole: list[Floats]
    """Each case at its own length, as channels × time, without gaps."""
    length: int
    ill: NDArray[np.bool_]
    channels: list[str]
    positive: str
    simulated: bool
    account: Account
    """What became of the values in the series."""

    @property
    def cut(self) -> Floats:
        """Cases × channels × time: all that a method without a leak may see."""
        return np.array([case[:, : self.length] for case in self.whole])

    @property
    def lengths(self) -> Floats:
        return np.array([case.shape[1] for case in self.whole], float)


def assemble(source: SeriesSet, length: int | None, warn: Callable[[str], None]) -> StudySet:
    """Keep the first `length` rows, by default the shortest case's, and the channels all have."""
    cases = [c._replace(rows=c.rows[~np.isnan(c.rows).all(axis=1)]) for c in source.cases]
    least = length or FEWEST_ROWS
    if short := [case.name for case in cases if len(case.rows) < least]:
        warn(f"Left out {len(short)} with fewer than {least} rows: {some(short)}.")
    cases = [case for case in cases if len(case.rows) >= least]
    _check_classes(cases, source.positive)
    shortest = min(cases, key=lambda case: len(case.rows))
    if length is None and 2 * len(shortest.rows) < np.median([len(case.rows) for case in cases]):
        warn(
            f"Every case is cut to the {len(shortest.rows)} rows of {shortest.name}. "
            "To use more and leave out the short ones, give --length."
        )
    length = length or len(shortest.rows)
    # Whether a channel was measured at all can give the label away, just as length can.
    absent = np.array([np.isnan(case.rows[:length]).all(axis=0) for case in cases])
    for channel, lacking in zip(source.channels, absent.T, strict=True):
        if lacking.any() and not lacking.all():
            names = [cases[i].name for i in np.flatnonzero(lacking)]
            warn(f"Left out {channel}, which has no value in the rows used of {some(names)}.")
    shared = np.flatnonzero(~absent.any(axis=0))
    _check_size(cases, length, len(shared))
    given, long_enough = (_values(c.rows for c in each) for each in (source.cases, cases))
    used = _values(case.rows[:, shared] for case in cases)
    left_out = {
        "in too short a case": given - long_enough,
        "in a channel that some lack": long_enough - used,
    }
    return StudySet(
        [_filled(case.rows[:, shared]).T for case in cases],
        length,
        np.array([case.ill for case in cases]),
        [source.channels[j] for j in shared],
        source.positive,
        source.simulated,
        Account(used, +Counter(left_out)),
    )


def _values(tables: Iterable[Floats]) -> int:
    return sum(int((~np.isnan(rows)).sum()) for rows in tables)


def _filled(rows: Floats) -> Floats:
    measured = ~np.isnan(rows)
    places = np.where(measured, np.arange(len(rows))[:, np.newaxis], measured.argmax(axis=0))
    return np.take_along_axis(rows, np.maximum.accumulate(places), axis=0)


def _check_classes(cases: list[Series], positive: str) -> None:
    ill = sum(case.ill for case in cases)
    if min(ill, len(cases) - ill) < FEWEST_IN_A_CLASS:
        raise InputError(
            f"There are {ill} usable cases of {positive} and {len(cases) - ill} others. "
            f"A study needs at least {FEWEST_IN_A_CLASS} of each."
        )


def _check_size(cases: list[Series], length: int, channels: int) -> None:
    if channels < 2:
        raise InputError(
            f"Eigen-entropy needs two or more channels, and the cases have {channels} in common. "
            "For recordings, name them with --channel."
        )
    if len(cases) > MOST_CASES or len(cases) ** 2 / 2 * length**2 * channels > MOST_WARPING:
        raise InputError(
            f"{len(cases):,} cases of {length:,} rows are too many to compare pair by pair with "
            f"DTW. Give at most {MOST_CASES:,} cases, and for long ones a smaller --length."
        )
    if beyond := [case.name for case in cases if (np.abs(case.rows) > LARGEST_VALUE).any()]:
        raise InputError(f"There are infinite or absurdly large values in {some(beyond)}.")
