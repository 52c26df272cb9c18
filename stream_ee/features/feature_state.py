"""One stay's features, kept up to date as its readings arrive in any order."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.applied_limits import limits_of
from stream_ee.clinical.availability import as_it_grew
from stream_ee.clinical.bedside import bedside_criteria
from stream_ee.clinical.kdigo_log import Log, empty_log, kdigo_rules, update_log
from stream_ee.clinical.records import records
from stream_ee.clinical.sofa import sofa_rules
from stream_ee.clinical.stay import Demographics, Measurements, Stay
from stream_ee.clinical.time import FOREVER, Millis
from stream_ee.clinical.vasopressors import drugs_of
from stream_ee.entropy.kernels.cumulative import empty_sums
from stream_ee.features.baseline import Baseline, Baselines, no_baselines
from stream_ee.features.departure import OwnNormal
from stream_ee.features.layout import Layout
from stream_ee.features.pool import VALUE, summary
from stream_ee.features.review import Review, empty_review
from stream_ee.features.saved import Saved, rules_hash
from stream_ee.features.scratch import scratch_for
from stream_ee.features.slots import slot_of
from stream_ee.features.state import Cursor, State, SubjectFacts, empty_state
from stream_ee.features.step import advance
from stream_ee.features.windowed import WindowedEntropy

BLOCK = 2048
"""The most rows that `blocks` holds at a time."""

_SPARE_SLOTS = 8
_FEWEST_SLOTS = 32


class FeatureState:
    """What is kept between one stay's readings, so that the next one is cheap to take in.

    Make a new one when the demographics change, or when a value is removed.
    """

    _state: State
    _log: Log
    _review: Review
    _subject: SubjectFacts
    _baseline: Baseline | None
    _baselines: Baselines | None
    _windowed: WindowedEntropy | None
    _doubted: NDArray[np.bool_]
    """For each value, if there is a windowed Eigen-entropy to leave it out of."""
    _normal: OwnNormal | None

    def __init__(self, layout: Layout, signatures: bool = True) -> None:
        """Without `signatures`, which can take most of the time, `ee.signature_0.5` … are NaN."""
        self._layout = layout
        self._plan = layout.plan if signatures else layout.plan._replace(signatures_at=0)
        self._origin = FOREVER

    def update(self, stay: Stay, changed: Millis) -> NDArray[np.float64]:
        """The features at the stay's newest reading.

        `changed` is the time of the earliest reading that was added to, or corrected, since the
        last call. The first call takes in the whole stay.
        """
        measurements = stay.measurements.packed()
        out = np.full((1, len(self._layout.names)), np.nan)
        if changed < self._origin:
            self._start(stay)
            changed = FOREVER
        else:
            self._review = self._review.with_room_for(len(measurements.times))
            self._log = update_log(self._log, self._subject.kdigo, *measurements, changed)
            if self._baselines:
                changed = self._baselines.revise(stay, changed)
                self._subject = self._subject._replace(baselines=self._baselines.table(stay))
        self._advance(measurements, changed, False, out)
        for each in self._windowed, self._baseline, self._normal:
            if each:
                each.revise(changed)
        self._describe(stay, measurements, measurements.times[-1:], out)
        return out[0]  # type: ignore[no-any-return]

    def blocks(self, stay: Stay) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        """Go through a whole stay, giving blocks of reading times with the features at each.

        In a stay with delays, the times are those at which values became available.
        """
        if stay.delays:
            rows = self._as_available(stay)
            while arrived := list(islice(rows, BLOCK)):
                moments, features = zip(*arrived, strict=True)
                yield np.array(moments), np.array(features)
            return
        times, _, _ = measurements = stay.measurements.packed()
        if not len(times):
            return
        distinct = np.concatenate((times[:-1][times[:-1] != times[1:]], times[-1:]))
        self._start(stay)
        for first in range(0, len(distinct), BLOCK):
            block = distinct[first : first + BLOCK]
            out = np.full((len(block), len(self._layout.names)), np.nan)
            self._advance(measurements, FOREVER, True, out)
            self._describe(stay, measurements, block, out)
            yield block, out

    def saved(self) -> Saved:
        """A copy of what `resume` needs. Its size follows the slots, and not the readings."""
        state, rows = self._state, self._state.cursor.rows
        slots, table = state.slots[:rows].copy(), state.table[:rows].copy()
        saves, log = self._review.saves.copy(), self._log.copy()
        doubted = np.flatnonzero(self._doubted[: state.cursor.taken])
        cursor = np.array(state.cursor).copy()  # NumPy's array of one record is only a view.
        return Saved(self._basis(), cursor, slots, table, saves, log, doubted)

    def resume(self, stay: Stay, saved: Saved, changed: Millis) -> NDArray[np.float64]:
        """In place of the first `update`. `changed` is the earliest change since it was saved.

        What was saved by other code or rules, or from another stay, is ignored.
        """
        self._prepare(stay)
        if saved.basis != self._basis() or len(saved.slots) < 2:
            return self.update(stay, -FOREVER)
        state, rows = self._state, len(saved.slots)
        state.slots[:rows], state.table[:rows] = saved.slots, saved.table
        self._state = state._replace(cursor=records(Cursor, [Cursor(*saved.cursor.tolist())])[0])
        self._state.cursor.summed = 0
        self._review, self._log = self._review.over(saved.saves), saved.log
        self._doubted[saved.doubted[saved.doubted < len(self._doubted)]] = True
        # The open slot's values were not saved. Going back to the slot before takes them in again.
        closed = self._origin + int(saved.slots[-2]) * self._plan.slot
        return self.update(stay, min(changed, closed))

    def slot_table(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """What `slots.slot_table` gives for the readings taken in, without reading them again."""
        state, rows = self._state, self._state.cursor.rows
        table, summed = state.table[:rows].copy(), self._plan.channels["summed"]
        for channel in np.flatnonzero(state.marks["count"]).tolist():
            ordered = state.pool[VALUE, channel, : state.marks[channel].count]
            table[-1, channel] = summary(ordered, summed[channel])
        return state.cursor.origin + state.slots[:rows] * self._plan.slot, table

    def last_measured(self) -> NDArray[np.float64]:
        """The time of each channel's last value, believed or not, and `NEVER` where it has none."""
        return self._review.latest["sent_at"].copy()

    def _as_available(self, stay: Stay) -> Iterator[tuple[Millis, NDArray[np.float64]]]:
        """Take in each value when it became available, at its own time, as the daemon does."""
        for available, measured, known in as_it_grew(stay.measurements, stay.delays):
            so_far = Stay(stay.subject, stay.number, known, stay.demographics, stay.markers)
            features = self.update(so_far, measured)
            # A result that comes late is no news of the subject: all has aged while it was awaited.
            features[self._layout.elapsed] += available - known.times[-1]
            yield available, features

    def _basis(self) -> str:
        periods = self._baselines and self._baselines.periods
        return f"{rules_hash(self._layout)} {self._origin} {self._person} {periods}"

    def _start(self, stay: Stay) -> None:
        self._prepare(stay)
        values = stay.measurements.packed()
        self._log = update_log(empty_log(), self._subject.kdigo, *values, self._origin)

    def _prepare(self, stay: Stay) -> None:
        profile, person, times = self._layout.profile, stay.demographics, stay.measurements.times
        origin, length = int(times[0]), profile.ee_window
        self._origin, self._person = origin, person
        slots = min(len(times), slot_of(int(times[-1]) - origin, profile.slot))
        slots = max(slots + _SPARE_SLOTS, _FEWEST_SLOTS)
        self._state = empty_state(self._plan, origin, slots)
        self._sums = empty_sums(len(self._plan.ee), slots)
        changes, from_baseline = _changes(self._layout)
        review = empty_review(len(profile.channels), len(profile.deterioration), changes)
        self._review = review.with_room_for(len(times))
        self._subject = _facts(self._layout, person)
        self._baseline = None if profile.baseline is None else Baseline(self._layout)
        self._windowed = WindowedEntropy(self._layout, length) if length else None
        self._doubted = np.zeros(len(times) if length else 0, np.bool_)
        self._normal = OwnNormal(self._layout) if profile.departure else None
        self._baselines = Baselines(profile, stay) if from_baseline else None
        if self._baselines:
            self._subject = self._subject._replace(baselines=self._baselines.table(stay))

    def _advance(
        self, values: Measurements, changed: Millis, every: bool, out: NDArray[np.float64]
    ) -> None:
        if self._windowed and len(self._doubted) < len(values.times):
            self._doubted = np.append(self._doubted, np.zeros(len(values.times), np.bool_))
        while True:
            written = advance(
                self._plan,
                scratch_for(self._plan, self._layout.profile.bls_window),
                self._state,
                self._review,
                self._sums,
                self._subject,
                self._log,
                values,
                self._doubted,
                changed,
                every,
                out,
            )
            if written == len(out):
                return
            out, changed = out[written:], FOREVER
            self._make_room()

    def _describe(
        self, stay: Stay, values: Measurements, times: NDArray[np.int64], out: NDArray[np.float64]
    ) -> None:
        """Add the features that the compiled step does not write. Departure takes the others."""
        if self._windowed:
            self._windowed.describe(values, self._doubted, times, out)
        if self._baseline:
            self._baseline.describe(stay, times.tolist(), out)
        if self._normal:
            self._normal.describe(stay, self._state, self._doubted, times, out)

    def _make_room(self) -> None:
        self._state = self._state.grown()
        if len(self._state.slots) > self._sums.values.shape[1]:
            # The step fills them again from the table.
            self._sums = empty_sums(len(self._plan.ee), len(self._state.slots))
            self._state.cursor.summed = 0


@lru_cache(maxsize=8)
def _changes(layout: Layout) -> tuple[int, bool]:
    """How many deterioration rules are about a change, and whether any is from the baseline."""
    rules = [rule for rule in layout.profile.deterioration.values() if rule.move]
    return len(rules), any(rule.from_baseline for rule in rules)


@lru_cache(maxsize=1024)
def _facts(layout: Layout, person: Demographics) -> SubjectFacts:
    profile = layout.profile
    return SubjectFacts(
        kdigo_rules(profile, person),
        bedside_criteria(profile, person.age),
        limits_of(profile, person.age),
        drugs_of(profile, person.weight_kg),
        sofa_rules(profile, person.age),
        _details(person),
        no_baselines(profile),
    )


def _details(person: Demographics) -> NDArray[np.float64]:
    """Only whole hours count, as the minutes before a direct admission are a clerk's habit."""
    hours = person.hours_before_unit
    male = person.sex and person.sex == "male"
    surgical = person.unit_type and person.unit_type == "surgical"
    return np.array([person.age, male, hours and hours // 1, surgical], np.float64)
