"""Every input of the engine, already parsed: default units, profile's names, UTC."""

from collections.abc import Collection
from operator import not_
from typing import Annotated, Literal, NamedTuple, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.stay import Bound, Sex, UnitType
from stream_ee.clinical.time import Millis

BROKER = "mqtt"
"""The name of the source that takes messages from the broker."""
HL7 = "hl7"

Detail: TypeAlias = Literal[
    "age", "sex", "weight_kg", "baseline_creatinine", "hours_before_unit", "unit_type", "bed",
    "unit",
]  # fmt: skip

# Keeps a field that is seldom used out of the journal.
_RARE = Field(exclude_if=not_)


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True)


class Reading(_Event):
    type: Literal["reading"] = "reading"
    subject: str
    time: Millis
    values: dict[str, float]
    bounds: Annotated[dict[str, Bound] | None, _RARE] = None
    """The channels whose value is a limit, as in `>15`."""
    withdrawn: Annotated[tuple[str, ...], _RARE] = ()
    """The channels whose value at this time no longer stands."""
    second_best: Annotated[tuple[str, ...], _RARE] = ()
    """The channels that a second-best source, such as a cuff, gives or withdraws."""
    sources: Annotated[dict[str, str] | None, _RARE] = None
    """Which test or dose gives or withdraws a channel. It leaves alone what another gave."""
    issued: Annotated[Millis | None, _RARE] = None
    """When its results were released, if that was after its time."""
    corrected: Annotated[Millis | None, _RARE] = None
    """When the sender made this correction. Of two corrections, the later one stands."""
    replayed: Annotated[bool, _RARE] = False
    """It comes from a replay, so its age is counted from its arrival and not from its time."""
    backfill: Annotated[bool, _RARE] = False
    """It is one of many past readings sent together. Only the state after the last can page."""
    other_time: Annotated[Millis | None, _RARE] = None
    """What its sender may have meant instead of `time`, as the clocks have changed."""
    place: Annotated[tuple[str, str] | None, _RARE] = None
    """The unit and bed that its message names. They count in a stay whose admissions name none."""

    def only(self, channels: Collection[str]) -> Self | None:
        """Its part that is about some of its channels."""
        if len(channels) == len(self.values) + len(self.withdrawn):
            return self
        if not channels:
            return None
        kept = {
            "values": {name: value for name, value in self.values.items() if name in channels},
            "bounds": {name: b for name, b in (self.bounds or {}).items() if name in channels}
            or None,
            "sources": {n: s for n, s in (self.sources or {}).items() if n in channels} or None,
            "withdrawn": tuple(name for name in self.withdrawn if name in channels),
            "second_best": tuple(name for name in self.second_best if name in channels),
        }
        return self.model_copy(update=kept)


class Admission(_Event):
    """Opens a stay. Within an open stay it updates the fields that it gives, such as the bed."""

    type: Literal["admission"] = "admission"
    subject: str
    time: Millis
    age: float | None = None
    sex: Sex | None = None
    weight_kg: float | None = None
    baseline_creatinine: float | None = None
    hours_before_unit: Annotated[float | None, Field(exclude_if=lambda hours: hours is None)] = None
    unit_type: Annotated[UnitType | None, _RARE] = None
    bed: str | None = None
    unit: Annotated[str | None, _RARE] = None
    """The care unit, such as `MICU`."""
    known: Annotated[tuple[Condition, ...], _RARE] = ()
    """The conditions that must not page in this stay, such as `aki` on chronic dialysis."""
    update: Annotated[bool, _RARE] = False
    """It only changes details, and never opens a stay."""
    cleared: Annotated[tuple[Detail, ...], _RARE] = ()
    """The details that were entered in error, and are not known after all."""
    cancelled: Annotated[bool, _RARE] = False
    """It takes back the same admission, as if that had never come."""


class Discharge(_Event):
    type: Literal["discharge"] = "discharge"
    subject: str
    time: Millis
    cancelled: Annotated[bool, _RARE] = False
    """It takes back the same discharge, as if that had never come."""


class Marker(_Event):
    type: Literal["marker"] = "marker"
    subject: str
    time: Millis
    label: str
    removed: Annotated[bool, _RARE] = False
    """It takes away the marker with this time and label."""


class Void(_Event):
    """Withdraws the values timed from `first` to `last`: one channel's, or all of them."""

    type: Literal["void"] = "void"
    subject: str
    first: Millis
    last: Millis
    channel: str | None = None
    reason: str

    def covers(self, time: Millis, channels: Collection[str]) -> bool:
        """Whether it withdraws any of these channels' values of that time."""
        return self.first <= time <= self.last and self.channel in (None, *channels)


Verdict: TypeAlias = Literal["acting", "treating", "not_real"]
"""What the person who answers an alert thinks of it."""
VERDICTS: dict[Verdict, str] = {
    "acting": "acting on it",
    "treating": "already treating",
    "not_real": "not real",
}


class Acknowledge(_Event):
    """A person has seen an alert. With `snooze`, it pages again after that long."""

    type: Literal["acknowledge"] = "acknowledge"
    subject: str | None
    alert: str
    note: str = ""
    snooze: Millis | None = None
    verdict: Annotated[Verdict | None, _RARE] = None
    version: Annotated[int | None, _RARE] = None
    """It is refused unless the alert has had just so many changes."""


class MarkKnown(_Event):
    """For this stay a condition is known or does not apply, so it does not page."""

    type: Literal["known"] = "known"
    subject: str
    condition: Condition
    known: bool = True
    reason: str = ""


class Unusable(_Event):
    """A subject's device sent a reading with nothing usable in it, or a message from the future."""

    type: Literal["unusable"] = "unusable"
    subject: str
    reason: str
    future: Annotated[Reading | Admission | Discharge | Marker | None, _RARE] = None
    """That message, to be charted if it turns out that our own clock was behind."""


class Uncharted(_Event):
    """Values that might have paged could not be charted. Their subject may not be known."""

    type: Literal["uncharted"] = "uncharted"
    subject: str | None
    reasons: tuple[str, ...]
    transferred: Annotated[bool, _RARE] = False
    """They are results that came back after the subject had moved to a unit that is not ours."""


class Unmonitored(_Event):
    """A bed has sent a reading that is on no chart, as nobody knows whose it is."""

    type: Literal["unmonitored"] = "unmonitored"
    place: str
    """Tells the bed from every other, in any unit or hospital."""
    bed: str
    unit: str | None
    cause: str
    advice: str
    time: Millis
    values: dict[str, float]
    bounds: dict[str, Bound] = {}
    critical: dict[str, str] = {}
    """What to say of each channel whose value is critical."""
    sending: bool = True
    """False if only this reading is nobody's, and the bed's next one may well be charted."""
    left_running: bool = False
    """A patient has just left the bed."""
    flat: bool = False
    """Its heart rate is 0 and it has no other signal, as with nobody on it or in an arrest."""


class Release(_Event):
    """There is news of who is in a bed that was not monitored."""

    type: Literal["release"] = "release"
    place: str
    charted: tuple[str, ...] = ()
    """The channels whose latest critical value is now on a chart."""
    monitored: bool = True
    """False if what the bed sends is still nobody's."""


class Retirement(_Event):
    """The subject's id is merged into another, under which the `alerts` with these ids go on."""

    type: Literal["retirement"] = "retirement"
    subject: str
    into: str
    alerts: tuple[str, ...]


class Handover(_Event):
    """The subject takes over the open alerts of an id that is merged into its own."""

    type: Literal["handover"] = "handover"
    subject: str
    handed: str
    """Those alerts and what the rules remember of them, as engine/handover.py writes them."""


class Start(_Event):
    """The daemon started, having last been alive at `since`, with these conditions in shadow."""

    type: Literal["start"] = "start"
    since: Millis
    shadow: tuple[Condition, ...] = ()


class SourceUp(_Event):
    """Readings can reach the engine again: from one source or, with none named, at all."""

    type: Literal["listening"] = "listening"
    source: str | None = BROKER


class SourceDown(_Event):
    """Readings cannot reach the engine: from one source or, with none named, at all.

    Its entry may be dated back to when the trouble began.
    """

    type: Literal["deaf"] = "deaf"
    source: str | None = BROKER
    reason: str


class ClockStep(_Event):
    """The time of day has jumped. Whatever was due after a while is still due after that while."""

    type: Literal["clock_step"] = "clock_step"
    by: Millis


class Tick(_Event):
    type: Literal["tick"] = "tick"
    confirmed: Annotated[dict[str, Millis] | None, _RARE] = None
    """When a source last proved that it works. Its subjects' silence is counted no further."""
    faults: Annotated[tuple[str, ...], _RARE] = ()
    """What is wrong with the system just now, although monitoring goes on."""


Message: TypeAlias = Reading | Admission | Discharge | Marker
"""What a device or a recording may send."""

ChartEvent: TypeAlias = Message | Void
"""What changes the facts about a subject."""

Event: TypeAlias = Annotated[
    ChartEvent
    | Acknowledge
    | MarkKnown
    | Unusable
    | Uncharted
    | Unmonitored
    | Release
    | Retirement
    | Handover
    | Start
    | SourceUp
    | SourceDown
    | ClockStep
    | Tick,
    Field(discriminator="type"),
]


class Entry(NamedTuple):
    """An event as the journal keeps it: when it arrived and, if a person made it, who."""

    arrived: Millis
    event: Event
    by: str | None = None
    source: str = BROKER
    """Where it came from. The journal does not keep this."""
