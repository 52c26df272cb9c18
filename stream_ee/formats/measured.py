"""Settles a long table's measured values: one for each owner, time and channel, in that order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.profile import Profile
from stream_ee.formats.cells import PER_HOUR, PER_KG_AND_HOUR, RUNNING_TOTAL
from stream_ee.formats.encoded import Integers, Mask, Selection, groups, numbered
from stream_ee.formats.long_table import LongRows, Part
from stream_ee.formats.validate import Validated

# An amount that rises this many times, and never falls, looks like a running total.
_RISES = 6


class Measured(NamedTuple):
    row: Integers
    """Where each value is among the validated rows."""
    owner: Integers
    time: Integers
    channel: NDArray[np.int16]
    rank: NDArray[np.int8]
    number: NDArray[np.float64]
    delay: Integers | None
    """None if no part says when its values became available."""

    def where(self, rows: Selection) -> "Measured":
        if rows.dtype == bool and rows.all():
            return self
        return Measured._make(None if column is None else column[rows] for column in self)

    def is_plain(self) -> Mask:
        """Whether each value is neither a rate nor a running total."""
        return (self.rank >= 0) & (self.rank <= 1)


def measured_values(
    validated: Validated,
    owner: Integers,
    weights: dict[int, float],
    parts: list[Part],
    profile: Profile,
) -> Measured:
    """`owner` has a number for each validated row, and `weights` those on admission by owner."""
    settler = _Settler(validated.rows, parts, profile)
    values = settler.one_value_each(settler.in_order(validated, owner))
    if (values.rank == PER_KG_AND_HOUR).any():
        values = settler.times_weight(values, weights)
    settler.report_totals(values)
    return values


class _Settler:
    def __init__(self, rows: LongRows, parts: list[Part], profile: Profile) -> None:
        self._rows, self._parts, self._profile = rows, parts, profile
        self._names = list(profile.channels)
        self._is_amount = np.array([each.kind == "amount" for each in profile.channels.values()])

    def in_order(self, validated: Validated, owner: Integers) -> Measured:
        rows, cells = validated
        channel = validated.channels()
        row = np.flatnonzero(channel >= 0)
        row = row[np.lexsort((channel[row], rows.time[row], owner[row]))]
        rank = cells.array(lambda cell: cell.rank or 0, np.int8)[row]
        number = cells.array(lambda cell: cell.number, np.float64)[row]
        delay = self._delays(row)
        return Measured(row, owner[row], rows.time[row], channel[row], rank, number, delay)

    def _delays(self, row: Integers) -> Integers | None:
        """Each value's delay, or 0."""
        known = [(n, *part.delays) for n, part in enumerate(self._parts) if part.delays]
        if not known:
            return None
        places = np.concatenate([_place(part, lines) for part, lines, _ in known] + [[2**62]])
        delays = np.concatenate([own for _, _, own in known] + [[0]])
        at = places.searchsorted(wanted := _place(self._rows.part[row], self._rows.line[row]))
        return np.where(places[at] == wanted, delays[at], 0)

    def one_value_each(self, values: Measured) -> Measured:
        """The better source wins. Then different amounts add up, and otherwise the last value
        wins: the last to become available, or else the last in the file.
        """
        repeated = _same_as_next(values.owner, values.time, values.channel)
        if not repeated.any():
            return values
        self._rank_rivals(values, repeated)
        adds_up = self._is_amount[values.channel] & values.is_plain()
        equals = repeated & _same_as_next(values.rank)
        for at in np.flatnonzero(equals & ~_same_as_next(values.number) & ~adds_up).tolist():
            name, (first, later) = self._names[values.channel[at]], values.number[at : at + 2]
            text = f"{name} {later:g} replaces {first:g}, given for the same time"
            self._report(values.row[at + 1], f"{name} given twice", text, unless_published=True)
        values.number[adds_up] = _sums(values.number[adds_up], equals[adds_up])
        kept = ~repeated
        for channel in np.unique(values.channel[adds_up]).tolist():
            name, own = self._names[channel], np.flatnonzero(adds_up & (values.channel == channel))
            least, greatest = self._profile.channels[name].plausible
            sums = values.number[own]
            for at in own[kept[own] & ((sums < least) | (sums > greatest))].tolist():
                text = f"{name} comes to {values.number[at]:g}, which is not plausible"
                self._report(values.row[at], f"{name} implausible", text)
                kept[at] = False
        return values.where(kept)

    def _rank_rivals(self, values: Measured, repeated: Mask) -> None:
        """Sorts the values that share an owner, a time and a channel, with the winner last."""
        at = np.flatnonzero(repeated | np.roll(repeated, 1))
        rivals, group = values.where(at), _runs(repeated[at])
        delay = np.zeros_like(at) if rivals.delay is None else rivals.delay
        # Amounts that add up wait for the last.
        longest = np.zeros_like(delay)
        np.maximum.at(longest, group, delay)
        delay = np.where(self._is_amount[rivals.channel], longest[group], delay)
        order = np.lexsort((self._rows.line[rivals.row], delay, rivals.rank, group))
        ranked = rivals._replace(delay=delay).where(order)
        values.row[at], values.rank[at], values.number[at] = ranked.row, ranked.rank, ranked.number
        if values.delay is not None:
            values.delay[at] = delay[order]

    def times_weight(self, values: Measured, admitted: dict[int, float]) -> Measured:
        """Turns mL/kg/h into mL/h, by the weight on admission or else the first one measured."""
        measured = values.where(values.channel == self._profile.index["weight"])
        first = measured.where(numbered(measured.owner)[1])
        weights = dict(zip(first.owner.tolist(), first.number.tolist(), strict=True)) | admitted
        per_kg = values.rank == PER_KG_AND_HOUR
        values.number[per_kg] *= [weights.get(n, np.nan) for n in values.owner[per_kg].tolist()]
        values.rank[per_kg] = PER_HOUR
        for row in values.row[unweighed := np.isnan(values.number)].tolist():
            text = "an amount for each kilogram is left out, as there is no weight. Add weight_kg"
            self._report(row, "no weight", text)
        return values.where(~unweighed)

    def report_totals(self, values: Measured) -> None:
        """Reports running totals that fall, and amounts that look like running totals."""
        amounts = values.where(self._is_amount[values.channel])
        steps, rising = np.zeros(len(amounts.row)), []
        for own in groups(amounts.owner, amounts.channel, amounts.rank):
            steps[own[1:]] = step = amounts.number[own[1:]] - amounts.number[own[:-1]]
            if amounts.rank[own[0]] == 1 and (step > 0).sum() >= _RISES and step.min() >= 0:
                rising.append(own[-1])
        falls = (steps < 0) & (amounts.number >= 0) & (amounts.rank == RUNNING_TOTAL)
        for at in np.flatnonzero(falls).tolist():
            name, total = self._names[amounts.channel[at]], amounts.number[at]
            text = (
                f"the total of {name} falls from {total - steps[at]:g} to {total:g}, and is taken "
                "to have started again from 0"
            )
            self._report(amounts.row[at], f"{name} total falls", text)
        for at in rising:
            name = self._names[amounts.channel[at]]
            text = (
                f"{name} never falls, and is read as the amount since the previous "
                "entry. If it is a running total, mark it cumulative in a mapping"
            )
            self._report(amounts.row[at], f"{name} never falls", text, unless_published=True)

    def _report(self, row: int, kind: str, text: str, unless_published: bool = False) -> None:
        part = self._parts[self._rows.part[row]]
        if not (unless_published and part.published):
            part.report(kind, int(self._rows.line[row]), text)


def _place(part: int | Integers, line: Integers) -> Integers:
    """A part and a line as one number."""
    return np.asarray(part, np.int64) << 32 | line


def _same_as_next(*columns: NDArray[np.generic]) -> Mask:
    same = np.zeros(len(columns[0]), bool)
    same[:-1] = np.all([column[:-1] == column[1:] for column in columns], axis=0)
    return same


def _runs(goes_on: Mask) -> Integers:
    """Numbers the runs of rows. A run ends with the first row that does not go on."""
    return np.asarray(np.cumsum(~goes_on) - ~goes_on)


def _sums(numbers: NDArray[np.float64], goes_on: Mask) -> NDArray[np.float64]:
    """For each number, the sum of the different ones in its run."""
    run = _runs(goes_on)
    _, different = numbered(run, np.unique(numbers, return_inverse=True)[1])
    return np.asarray(np.bincount(run[different], numbers[different]).round(9)[run], np.float64)
