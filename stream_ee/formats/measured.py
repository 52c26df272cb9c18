"""Settles a long table's measured values: one for each owner, time and channel, in that order."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.formats.cells import PER_HOUR, PER_KG_AND_HOUR, RUNNING_TOTAL
from stream_ee.formats.contests import REASONS, Contests, Fate
from stream_ee.formats.encoded import Integers, Mask, Selection, greatest, groups, numbered
from stream_ee.formats.long_table import Part, leave_out
from stream_ee.formats.problems import place
from stream_ee.formats.validate import Validated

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
    settler = _Settler(validated, parts, profile)
    values = settler.one_value_each(settler.in_order(validated, owner))
    if (values.rank == PER_KG_AND_HOUR).any():
        values = settler.times_weight(values, weights)
    settler.report_totals(values)
    return values


class _Settler:
    def __init__(self, validated: Validated, parts: list[Part], profile: Profile) -> None:
        (self._rows, self._cells), self._parts, self._profile = validated, parts, profile
        self._names = list(profile.channels)
        self._is_amount = np.array([each.kind == "amount" for each in profile.channels.values()])

    def in_order(self, validated: Validated, owner: Integers) -> Measured:
        rows, cells = validated
        channel = validated.channels()
        row = np.flatnonzero(channel >= 0)
        row = row[np.lexsort((channel[row], rows.time[row], owner[row]))]
        rank = cells.array(lambda cell: cell.rank or 0, np.int8)[row]
        number = rows.own_numbers(cells.array(lambda cell: cell.number, np.float64)[row], row)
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
        """contests.py has the rules."""
        repeated = _same_as_next(values.owner, values.time, values.channel)
        if not repeated.any():
            return values
        at, contests = self._contests(values, repeated)
        fate, contest = contests.fates(self._profile), contests.contest
        winners, row = np.flatnonzero(fate == Fate.STANDS), values.row[at]
        self._report_differences(values.where(at), contests, fate, winners[contest])
        self._check_one_subject(values, at, contests, winners[contest])
        for each, reason in REASONS.items():
            leave_out(self._parts, self._rows.part[row[fate == each]], reason)
        kept = np.ones(len(repeated), bool)
        kept[at] = fate == Fate.STANDS
        counted = fate <= Fate.ADDED
        sums = np.bincount(contest[counted], contests.number[counted]).round(9)
        sizes, added = np.bincount(contest[counted]), np.unique(contest[fate == Fate.ADDED])
        for winner, total, size in zip(at[winners[added]], sums[added], sizes[added], strict=True):
            name, part = self._names[values.channel[winner]], self._part(values.row[winner])
            low, high = self._profile.channels[name].plausible
            values.number[winner], kept[winner] = total, low <= total <= high
            if kept[winner]:
                part.problems.account.used += int(size) - 1
            else:
                text = f"{name} comes to {total:g}, which is not plausible"
                self._report(values.row[winner], f"{name} implausible", text)
                part.leave_out(f"{name} implausible", size)
        return values.where(kept)

    def _contests(self, values: Measured, repeated: Mask) -> tuple[Integers, Contests]:
        """The values that share an owner, a time and a channel, and their positions."""
        at = np.flatnonzero(repeated | np.roll(repeated, 1))
        contest, is_amount = _runs(repeated[at]), self._is_amount[values.channel[at]]
        delay = np.zeros_like(at)
        if values.delay is not None:
            # Amounts that add up wait for the last.
            longest = greatest(values.delay[at], *numbered(contest))[contest]
            values.delay[at] = delay = np.where(is_amount, longest, values.delay[at])
        order = np.lexsort((self._rows.line[values.row[at]], delay, contest))
        at, delay = at[order], delay[order]
        own = values.where(at)
        cells = self._cells[own.row]
        origin, bound = cells.map(attrgetter("origin")), cells.map(attrgetter("bound"))
        line, adds_up = self._rows.line[own.row], is_amount & own.is_plain()
        return at, Contests(
            contest,
            own.channel,
            own.rank,
            origin.codes,
            delay,
            line,
            own.number,
            bound.codes,
            adds_up,
        )

    def _report_differences(
        self, values: Measured, contests: Contests, fate: Integers, winner: Integers
    ) -> None:
        """A value that loses to one of a better source is no news."""
        lost = (fate >= Fate.REPLACED) & ~contests.adds_up & (values.rank >= values.rank[winner])
        told = np.array([not part.published for part in self._parts])[self._rows.part[values.row]]
        at = np.flatnonzero(lost & told)
        for alike in (at[group] for group in groups(self._rows.part[values.row[at]], fate[at])):
            first = alike[0]
            name, row = self._names[values.channel[first]], values.row[winner[first]]
            loser, stands = values.number[[first, winner[first]]]
            if fate[first] == Fate.REPLACED:
                kind = "given twice"
                text = f"{stands:g} replaces {loser:g}, given for the same time"
            else:
                kind, text = "from two sources", f"is both {loser:g} and {stands:g}, which stands"
            channels = dict.fromkeys(values.channel[alike].tolist())
            if others := [self._names[each] for each in channels][1:]:
                text += f". So it is with {', '.join(others)}"
            if not self._part(row).named and contests.line[first] != contests.line[winner[first]]:
                text += ". If these are two subjects, add a subject column"
            self._part(row).report(kind, self._rows.line[row], f"{name} {text}", len(alike))

    def _check_one_subject(
        self, values: Measured, at: Integers, contests: Contests, winner: Integers
    ) -> None:
        """Refuses a part that names no subject, if its rows seem to be of several."""
        unnamed = np.array([not part.named for part in self._parts])
        clashes = np.flatnonzero(unnamed[self._rows.part[values.row[at]]] & contests.clash(winner))
        for own in (
            clashes[g] for g in groups(values.owner[at[clashes]], contests.channel[clashes])
        ):
            first = at[own[0]]
            start, stop = values.owner.searchsorted(values.owner[first] + np.arange(2))
            times = values.time[start:stop][values.channel[start:stop] == values.channel[first]]
            name = self._names[values.channel[first]]
            channel = self._profile.channels[name]
            if len(far := contests.of_two_subjects(own, winner, channel, np.unique(times))):
                part, pair = self._part(values.row[first]), [far[0], winner[far[0]]]
                one, other = contests.number[pair]
                raise InputError(
                    f"{place(part.path, part.sheet, int(contests.line[pair].max()))}: "
                    f"{name} is both {one:g} and {other:g} at one time, and so it goes on. The "
                    "rows seem to be of several subjects, and name none. Add a subject column. "
                    "If they are one subject's, give each row its exact time too."
                )

    def _part(self, row: int) -> Part:
        return self._parts[int(self._rows.part[row])]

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
            self._part(row).leave_out("no weight")
        return values.where(~unweighed)

    def report_totals(self, values: Measured) -> None:
        """Reports running totals that fall, and amounts that look like running totals."""
        amounts = values.where(self._is_amount[values.channel])
        steps, rising = np.zeros(len(amounts.row)), []
        for own in groups(amounts.owner, amounts.channel, amounts.rank):
            steps[own[1:]] = step = amounts.number[own[1:]] - amounts.number[own[:-1]]
            if amounts.rank[own[0]] == 1 and never_falls(step):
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
        part = self._part(row)
        if not (unless_published and part.published):
            part.report(kind, int(self._rows.line[row]), text)


def never_falls(steps: NDArray[np.float64]) -> bool:
    """Whether an amount that changes by these steps looks like a running total."""
    return bool((steps > 0).sum() >= _RISES and steps.min() >= 0)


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
