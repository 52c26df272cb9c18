"""Finds recordings' alerts from the rows that scoring has already made.

The engine's rules run only from a reading at `alert` until the subject's last alert has resolved.
"""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.applied_limits import signs_of_life
from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import FOREVER, SECOND, Millis
from stream_ee.cohorts.alerts import PAUSE, UNATTENDED, Alerts, entries_of, folded
from stream_ee.engine.chart import MOST_NOTES, MOST_VALUES_A_SECOND, Chart
from stream_ee.engine.columns import Columns as ChartColumns
from stream_ee.engine.engine import Engine
from stream_ee.engine.subject import View
from stream_ee.events.inputs import Entry, Marker, Tick
from stream_ee.formats.recording import Recording
from stream_ee.models.columns import Columns, assessments_of
from stream_ee.models.pipeline import Pipeline

_ROWS_AT_ONCE = 32
"""Assessments are cheaper by the dozen, but most rows need none."""


class Playback:
    """It is given each block of `Pipeline.table` for all the recordings' stays, in order."""

    def __init__(self, pipeline: Pipeline, recordings: Iterable[Recording]) -> None:
        self._pipeline = pipeline
        self._in_order = {each.subject: each for each in recordings if is_charted_in_order(each)}
        self._found: dict[str, Alerts] = {}
        self._player: _Player | None = None

    def take(self, columns: Columns, features: NDArray[np.float64]) -> None:
        profile, stays = self._pipeline.profile, columns["stay"]
        levels = zip(*(columns[f"{condition}_level"] for condition in profile.labels), strict=True)
        first, assessments = 0, list[Assessment]()
        for row, (subject, own) in enumerate(zip(columns["subject"], levels, strict=True)):
            if self._player and self._player.name != subject:
                self._finish()
            if not self._player and "alert" in own and subject in self._in_order:
                self._player = _Player(self._pipeline, self._in_order[subject])
            if self._player and ("alert" in own or not self._player.is_quiet):
                if row >= first + len(assessments):
                    some = {name: each[row : row + _ROWS_AT_ONCE] for name, each in columns.items()}
                    first, assessments = row, assessments_of(some, profile.rated)
                self._player.read(int(stays[row]), assessments[row - first], features[row])

    def alerts(self, recording: Recording) -> Alerts:
        """Ask only after the last block."""
        if recording.subject not in self._in_order:
            return Alerts.of(folded(self._pipeline, entries_of(self._pipeline, recording)))
        self._finish()
        return self._found.get(recording.subject, Alerts([], {}))

    def _finish(self) -> None:
        if self._player:
            self._found[self._player.name], self._player = self._player.finish(), None


def is_charted_in_order(recording: Recording) -> bool:
    """Whether a daemon would take each reading as the newest, and refuse nothing.

    Only then are its assessments the scored rows. A late result has it look back over its chart.
    """
    times, most = recording.measurements.times, MOST_VALUES_A_SECOND
    return not (
        recording.delays
        or (times[most:] - times[:-most] < SECOND).any()
        or len(recording.markers) >= MOST_NOTES
        or (times[:1] < recording.origin - recording.longest_gap).any()
    )


class _Player:
    """One subject in an engine of its own."""

    def __init__(self, pipeline: Pipeline, recording: Recording) -> None:
        self.name, self._profile, self._recording = recording.subject, pipeline.profile, recording
        self._engine, admission = Engine(pipeline, UNATTENDED), recording.admission()
        self._results = [self._engine.fold([Entry(recording.origin, admission)])]
        self._subject = self._engine.subjects[recording.subject]
        # This chart has the whole recording, and gives each reading's stay and limits.
        self._whole = Chart(recording.subject, self._profile, [admission])
        self._whole.columns = ChartColumns(recording.measurements)
        self._whole.bounds.update(recording.bounds)
        self._markers = deque(recording.markers)
        self._arrived, self._values_read = recording.origin, 0

    @property
    def is_quiet(self) -> bool:
        """Whether only a level of `alert` would give the rules anything to do."""
        return not (self._subject.state.memory or self._subject.state.incomplete)

    def read(self, stay: int, latest: Assessment, features: NDArray[np.float64]) -> None:
        time, values = latest.time, self._recording.measurements
        self._mark_until(time)
        self._wait_until(time)
        start, stop = values.times.searchsorted((time, time + 1)).tolist()
        if start > self._values_read:
            skipped = values.where(slice(self._values_read, start))
            for then in np.unique(skipped.times[_signs(self._profile)[skipped.channels]]).tolist():
                self._subject.state.note_round(then)
        self._values_read = stop
        reading = self._recording.reading(self._profile, values.where(slice(start, stop)))
        view = View(self._whole.spans[stay - 1], False, time, features, self._whole.bounds_at(time))
        self._engine.follow(Entry(time, reading), view, latest)

    def finish(self) -> Alerts:
        self._mark_until(FOREVER)
        self._wait_until(FOREVER)
        return Alerts.of([*self._results, self._engine.fold([])])

    def _mark_until(self, time: Millis) -> None:
        """A marker changes no earlier reading's features, but the rules run again after it."""
        subject = self._subject
        while self._markers and self._markers[0][0] <= time:
            marked, label = self._markers.popleft()
            if not self.is_quiet:
                self._wait_until(marked)
                marker = Marker(subject=subject.name, time=marked, label=label)
                self._engine.follow(Entry(marked, marker), subject.view, subject.latest)

    def _wait_until(self, time: Millis) -> None:
        """A tick matters only to a reading that may have more parts to come."""
        if self._subject.state.incomplete and time > self._arrived + PAUSE:
            self._results.append(self._engine.fold([Entry(self._arrived + PAUSE, Tick())]))
        self._arrived = time


@lru_cache(maxsize=8)
def _signs(profile: Profile) -> NDArray[np.bool_]:
    return np.isin(list(profile.channels), signs_of_life(profile))
