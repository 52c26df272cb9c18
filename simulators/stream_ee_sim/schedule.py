"""Which messages a replay sends, with what times, and when."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stream_ee.clinical.availability import arrivals
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.events.inputs import Discharge, Marker, Message, Reading
from stream_ee.events.replayed import REPLAY_ENDS, replay_marker
from stream_ee.formats.recording import Recording


class Due(NamedTuple):
    at: Millis
    message: Message


class Schedule(NamedTuple):
    """Every subject begins at `start`, and its messages keep their order.

    A `speed` of None means at once. Each subject's last reading is timed at `end`, or else at the
    moment when it is due. A result is due when it became available, and keeps its own time.
    """

    recordings: Sequence[Recording]
    profile: Profile
    start: Millis
    speed: float | None = None
    end: Millis | None = None
    keep_open: bool = False

    def total(self) -> int:
        return sum(
            _count_readings(each) + len(each.markers) + 3
            for each in self.recordings
            if len(each.measurements.times)
        )

    def messages(self) -> Iterator[Due]:
        subjects = [self._of(each) for each in self.recordings if len(each.measurements.times)]
        for _, due in heapq.merge(*subjects, key=lambda each: each[0]):
            yield due

    def _of(self, recording: Recording) -> Iterator[tuple[Millis, Due]]:
        first, last_reading = map(int, recording.measurements.times[[0, -1]])
        last = max([last_reading, *(time for time, _ in recording.markers)])
        if self.end is None:
            # In slow motion, or with a marker after the last reading, the plain rule would time a
            # message later than it is sent.
            span = (last - first) / max(self.speed or math.inf, 1)
            shift = int(self.start + span - last) // SECOND * SECOND
        else:
            shift = self.end - last_reading
        elapsed = 0
        for available, message in self._unshifted(recording, last, shift):
            elapsed = max(available - first, elapsed)
            at = self.start + math.ceil(elapsed / (self.speed or math.inf))
            declared = {"replayed": True} if isinstance(message, Reading) else {}
            shifted = message.model_copy(update={"time": message.time + shift} | declared)
            yield elapsed, Due(at, shifted)

    def _unshifted(
        self, recording: Recording, last: Millis, shift: Millis
    ) -> Iterator[tuple[Millis, Message]]:
        first_reading, last_reading = map(int, recording.measurements.times[[0, -1]])
        first_row, last_row = recording.period or (first_reading, last_reading)
        messages = recording.timed_messages(self.profile)
        yield next(messages)
        # With this marker, outcomes on the recording's own clock still find their stays.
        label = replay_marker(shift, last_row - last_reading)
        yield first_row, Marker(subject=recording.subject, time=first_row, label=label)
        yield from messages
        if self.keep_open:
            yield last, Marker(subject=recording.subject, time=last, label=REPLAY_ENDS)
        else:
            yield last, Discharge(subject=recording.subject, time=last)


def _count_readings(recording: Recording) -> int:
    return sum(1 for _ in arrivals(recording.measurements, recording.delays))
