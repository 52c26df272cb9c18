"""The facts about one subject, after duplicates, corrections and voids."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Bound, Stay
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.engine.columns import Columns
from stream_ee.engine.stays import Span, find_spans, place_in, placed
from stream_ee.events.inputs import Admission, ChartEvent, Discharge, Marker, Reading, Void
from stream_ee.events.named_place import NamedPlace
from stream_ee.events.revisions import Past, Place, Revisions
from stream_ee.events.shares import Share

MOST_VALUES_A_SECOND = 200
MOST_CORRECTIONS = 100
MOST_NOTES = 10_000
"""Admissions, discharges and markers, for one subject."""


class Added(NamedTuple):
    event: ChartEvent
    """What was new in the event. This is what the journal keeps."""
    corrects: bool = False
    """Whether it replaced or removed a value."""


class _Snapshot(BaseModel):
    """All of a chart but its measurements. Change `version` when the meaning of any part does."""

    version: int = 2
    channels: list[str]
    bounds: list[tuple[Place, Bound]]
    revisions: list[tuple[Place, Past]]
    shares: list[tuple[Place, list[Share]]] = []
    second_best: dict[int, dict[Millis, None]] = {}
    forgotten: dict[int, Millis] = {}
    notes: list[tuple[Admission | Discharge | Marker, Millis | None]]
    places: list[NamedPlace] = []


class Chart:
    def __init__(self, subject: str, profile: Profile, journal: Iterable[ChartEvent] = ()) -> None:
        self.subject = subject
        self._profile, self._index = profile, profile.index
        self.columns = Columns()
        self._revisions = Revisions(profile)
        self.bounds = self._revisions.bounds
        """The values that are limits, by time and channel."""
        self.removals = 0
        """How often values have been taken away since the chart was loaded."""
        self.changed: tuple[Millis, Millis] | None = None
        """The earliest and the latest reading that have changed since the features last looked."""
        self._notes: dict[Admission | Discharge | Marker, Millis | None] = {}
        """In order of arrival, each with the time of the newest reading when it arrived."""
        self._places: list[NamedPlace] = []
        self._spans: list[Span] | None = None
        self._opened: Millis | None = None
        self.replay(journal)

    @property
    def spans(self) -> list[Span]:
        """The very same list until something changes where stays begin or end, or their facts."""
        if self._spans is None:
            measurements = self.columns.get()
            spans = find_spans(measurements.times, self._notes, self._profile.longest_gap)
            self._spans, self._opened = [placed(each, self._places) for each in spans], None
            if self._spans:
                times = self._spans[-1].stay(self.subject, measurements).measurements.times
                self._opened = int(times[0]) if len(times) else None
        return self._spans

    @property
    def discharged(self) -> bool:
        return self.spans[-1].discharged if self.spans else self.last_discharge is not None

    @property
    def last_discharge(self) -> Millis | None:
        return max((n.time for n in self._notes if isinstance(n, Discharge)), default=None)

    @property
    def newest(self) -> Millis | None:
        """The time of the last reading or admission. An update of details does not count."""
        times = [n.time for n in self._notes if isinstance(n, Admission) and not n.update]
        return max([*times, *self.columns.get().times[-1:].tolist()], default=None)

    def admissions(self, span: Span) -> list[Admission]:
        """Those of one stay, with the updates of its details, in order of time."""
        found = (note for note in self._notes if isinstance(note, Admission))
        # A transfer's admission has the very time at which the stay before it ended.
        own = [note for note in found if span.first - (not note.update) <= note.time <= span.last]
        return sorted(own, key=lambda note: note.time)

    def stays(self) -> list[Stay]:
        """Views, which the next event may change."""
        return [span.stay(self.subject, self.columns.get(), self.bounds) for span in self.spans]

    def bounds_at(self, time: Millis) -> dict[str, Bound] | None:
        """The channels whose latest value, at `time`, is a limit."""
        if not self.bounds:
            return None
        channels, found = list(self._profile.channels.items()), {}
        for (then, channel), bound in self.bounds.items():
            name, rule = channels[channel]
            if 0 <= time - then <= rule.expires and (
                channel not in self.columns.get().between(then + 1, time).channels
            ):
                found[name] = bound
        return found

    def has_had(self, time: Millis, channel: str, value: float | None) -> bool:
        """Whether it stands at that time, once stood, or is part of a sum. None is a withdrawal."""
        key, revisions = (time, self._index[channel]), self._revisions
        pasts = (revisions.pasts.get(each) for each in (key, (time, ~key[1])))
        return (
            (value is not None and self.columns.at(time).get(key[1]) == value)
            or any(past and value in past.earlier for past in pasts)
            or any(share.value == value for share in revisions.shares.get(key, ()))
        )

    def add(self, event: ChartEvent, force: bool = False) -> Added | None:
        """Take an event, or return None for a duplicate. A person's entry comes with `force`."""
        if isinstance(event, Reading):
            return self._read(event, force)
        if isinstance(event, Void):
            return self._void(event)
        if not isinstance(event, Marker) and event.cancelled:
            return self._cancel(event)
        if event in self._notes and not force:
            return None
        if len(self._notes) >= MOST_NOTES and not force:
            raise InputError(f"A subject may have {MOST_NOTES:,} admissions and markers at most.")
        self._notes.pop(event, None)
        self._notes[event] = self.columns.newest
        self._spans = None
        return Added(event)

    def replay(self, journal: Iterable[ChartEvent]) -> None:
        for event in journal:
            self.add(event, force=True)

    def snapshot(self) -> bytes:
        """All of the chart but its columns."""
        rest = _Snapshot(
            channels=list(self._index),
            bounds=list(self.bounds.items()),
            revisions=list(self._revisions.pasts.items()),
            shares=list(self._revisions.shares.items()),
            second_best=self._revisions.second_best,
            forgotten=self._revisions.forgotten,
            notes=list(self._notes.items()),
            places=self._places,
        )
        return rest.model_dump_json().encode()

    @classmethod
    def restore(cls, subject: str, profile: Profile, columns: Columns, snapshot: bytes) -> Self:
        """Raises a ValueError if the snapshot is cut short, or is of another profile or version."""
        rest = _Snapshot.model_validate_json(snapshot)
        current = _Snapshot.model_fields["version"].default
        if (rest.version, rest.channels) != (current, list(profile.channels)):
            raise ValueError("the snapshot is of another version or profile")
        chart = cls(subject, profile)
        chart.columns, chart._notes, chart._places = columns, dict(rest.notes), rest.places
        chart.bounds.update(rest.bounds)
        chart._revisions.pasts.update(rest.revisions)
        chart._revisions.shares.update(rest.shares)
        chart._revisions.second_best.update(rest.second_best)
        chart._revisions.forgotten.update(rest.forgotten)
        return chart

    def _read(self, reading: Reading, force: bool) -> Added | None:
        time, index, newest = reading.time, self._index, self.columns.newest
        there: dict[int, float] = {}
        # Most readings are a second or more after all the others, and need no comparing.
        marked = reading.withdrawn or reading.corrected is not None
        if self._revisions.pasts or marked or (newest is not None and time < newest + SECOND):
            there = self.columns.at(time)
            if not (new := self._revisions.new_in(reading, there, force)):
                return None
            reading = new
            if not force:
                self._refuse_a_flood(reading)
        charted = reading
        if there or marked or reading.bounds or reading.second_best or reading.sources:
            charted = self._revisions.note(reading, there)
        values = {index[name]: value for name, value in charted.values.items()}
        if values:
            earliest, latest = self.changed or (time, time)
            self.changed = min(earliest, time), max(latest, time)
            if not self._continues_the_newest_stay(time):
                self._spans = None
            self.columns.put(time, there | values)
            if reading.place:
                self._note_place(NamedPlace.of(self._profile, reading, *reading.place))
        corrects = bool(there and there.keys() & values)
        if charted.withdrawn:
            gone = [index[name] for name in charted.withdrawn if index[name] in there]
            times, channels, _ = self.columns.get()
            self._remove((times == time) & np.isin(channels, gone))
            corrects |= bool(gone)
        return Added(reading, corrects)

    def _note_place(self, new: NamedPlace) -> None:
        span = next(each for each in self.spans if new.time <= each.last)
        old = place_in(span, self._places)
        if old is None or (new > old and new._replace(time=old.time) != old):
            self._places, self._spans = [*(p for p in self._places if p != old), new], None

    def _continues_the_newest_stay(self, time: Millis) -> bool:
        if not self._spans or self._opened is None or self.columns.newest is None:
            return False
        in_reach = self.columns.newest + self._profile.longest_gap
        return self._opened <= time <= min(self._spans[-1].last, in_reach)

    def _refuse_a_flood(self, reading: Reading) -> None:
        """Counts in reading time, so that a backlog, however fast it drains, is never a flood."""
        second = reading.time - reading.time % SECOND
        values = self.columns.get().between(second, second + SECOND - 1).values
        if len(values) >= MOST_VALUES_A_SECOND:
            raise InputError(
                f"More than {MOST_VALUES_A_SECOND} values are timed within one second. "
                "Make the device send less often."
            )
        versions = (
            self._revisions.most_versions(reading.time, self._index[n]) for n in reading.values
        )
        if self._revisions.pasts and any(each >= MOST_CORRECTIONS for each in versions):
            raise InputError(
                f"One value was corrected {MOST_CORRECTIONS} times. Has the device's clock stopped?"
            )

    def _cancel(self, event: Admission | Discharge) -> Added | None:
        note = event.model_copy(update={"cancelled": False})
        if note not in self._notes:
            return None
        del self._notes[note]
        self._spans = None
        return Added(event)

    def _void(self, void: Void) -> Added:
        measurements = self.columns.get()
        voided = (void.first <= measurements.times) & (measurements.times <= void.last)
        if void.channel is not None:
            voided &= measurements.channels == self._index.get(void.channel, -1)
        if not voided.any():
            raise InputError("There is no value to void there.")
        columns = (column.tolist() for column in measurements.where(voided))
        for time, channel, value in zip(*columns, strict=True):
            self._revisions.void((time, channel), value)
        self._remove(voided)
        return Added(void, corrects=True)

    def _remove(self, unwanted: NDArray[np.bool_]) -> None:
        self.columns.remove(unwanted)
        self._spans, self.removals = None, self.removals + 1
