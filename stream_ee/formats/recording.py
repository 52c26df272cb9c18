"""What the files say about one subject."""

import heapq
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from stream_ee.clinical.availability import arrivals
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import LONGEST_GAP, Bounds, Demographics, Measurements
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Admission, Marker, Message, Reading


class Hospitalisation(NamedTuple):
    """What a database knows around a stay in the unit. Labels use it, and no score does."""

    measurements: Measurements
    """All its values, in the unit and outside it."""
    admitted: Millis | None = None
    discharged: Millis | None = None
    died: bool | None = None
    """Whether it ended in death, at `discharged`."""
    diagnoses: tuple[tuple[str, str], ...] = ()
    """Each one's system and code, such as `ICD-9` and `5849`."""


class Recording(NamedTuple):
    """One subject's values, details and markers, as read from one file or merged from several."""

    subject: str
    measurements: Measurements
    demographics: Demographics
    markers: tuple[tuple[Millis, str], ...]
    source: Path
    origin: Millis
    """The time of admission."""
    outcomes: dict[Condition, Millis | None]
    """The onsets that the file itself gives, as a PhysioNet 2019 file does. None means never."""
    bed: str | None = None
    named: bool = True
    """False if the subject was taken from the file's name."""
    time_form: str = "dated"
    totals: Measurements | None = None
    """Running totals as they were written, which another file may continue."""
    rates: Measurements | None = None
    """Amounts that were written as so much an hour, which another file may continue."""
    bounds: Bounds = {}  # noqa: RUF012  (never changed)
    """The values that are limits, as in `>15`."""
    period: tuple[Millis, Millis] | None = None
    """When the stay began and ended, if the format says, even if nothing was measured then."""
    known: tuple[Condition, ...] = ()
    """The conditions that the subject is known to have on admission."""
    unit: str | None = None
    """The care unit."""
    written_units: dict[int, str] = {}  # noqa: RUF012  (never changed)
    """The unit that each channel was written in, where a heading or a column named one."""
    delays: Measurements | None = None
    """How long after their measurement some values became available, in milliseconds."""
    patient: str | None = None
    """Whose stay it is, where one person can be several subjects."""
    hospitalisation: Hospitalisation | None = None
    elapsed_zero: Millis | None = None
    """Where its times were 0, if they were written as elapsed times."""
    longest_gap: Millis = LONGEST_GAP
    """That of the profile it was read with."""

    def admission(self) -> Admission:
        fields = self.demographics._asdict() | {"bed": self.bed, "known": self.known}
        return Admission(subject=self.subject, time=self.origin, unit=self.unit, **fields)

    def readings(self, profile: Profile) -> Iterator[Reading]:
        return (each for each in self.messages(profile) if isinstance(each, Reading))

    def messages(self, profile: Profile) -> Iterator[Message]:
        return (message for _, message in self.timed_messages(profile))

    def timed_messages(self, profile: Profile) -> Iterator[tuple[Millis, Message]]:
        """The admission, then markers and readings, each with the time when it became available.

        They are in order of that time. There is no discharge.
        """
        yield self.origin, self.admission()
        markers: list[tuple[Millis, Message]] = [
            (time, Marker(subject=self.subject, time=time, label=label))
            for time, label in self.markers
        ]
        groups = arrivals(self.measurements, self.delays)
        readings = ((available, self.reading(profile, group)) for available, group in groups)
        yield from heapq.merge(markers, readings, key=itemgetter(0))

    def reading(self, profile: Profile, group: Measurements) -> Reading:
        """From some of its values, which were measured together."""
        names, time, channels = list(profile.channels), int(group.times[0]), group.channels.tolist()
        values = {names[c]: v for c, v in zip(channels, group.values.tolist(), strict=True)}
        bounds = {names[c]: self.bounds[time, c] for c in channels if (time, c) in self.bounds}
        return Reading(subject=self.subject, time=time, values=values, bounds=bounds or None)
