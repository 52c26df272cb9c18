"""A handover: how each subject stands, and what has changed in the shift."""

from collections.abc import Collection, Iterator

from pydantic import BaseModel, Field

from stream_ee.clinical.assessment import Level
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.simulated import is_simulated
from stream_ee.clinical.stay import Sex, Stay
from stream_ee.clinical.time import Millis
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import Admission
from stream_ee.store.history import History
from stream_ee.web.backend import Backend
from stream_ee.web.views.alert import AnsweredAlert
from stream_ee.web.views.assessment import freshness_of
from stream_ee.web.views.stay import MarkerView, marker_views
from stream_ee.web.views.tile import Tile, tile
from stream_ee.web.views.time import Time
from stream_ee.web.views.treatment import ComfortCare, comfort_care_of, sign
from stream_ee.web.views.trends import Trend, trends
from stream_ee.web.views.value import last_measured


class Move(BaseModel):
    time: Time
    from_unit: str | None
    from_bed: str | None


class SubjectShift(BaseModel):
    tile: Tile = Field(description="How the subject stands now.")
    start: Time = Field(description="Of the shift. In a replay, it is by the readings' times.")
    replayed: bool
    simulated: bool = False
    age: float | None = None
    sex: Sex | None = None
    admitted: Time | None = Field(None, description="If the stay began in this shift.")
    moves: list[Move] = []
    markers: list[MarkerView] = []
    comfort_care: ComfortCare | None = Field(None, description="If it is on, or has just ended.")
    levels_before: dict[Condition, Level] = Field({}, description="As issued before `start`.")
    trends: list[Trend] = Field([], description="Treatments, amounts, and values that are news.")


class Departure(BaseModel):
    subject: str
    time: Time


class Handover(BaseModel):
    start: Time
    end: Time
    subjects: list[SubjectShift] = Field(description="The most urgent first.")
    discharged: list[Departure]
    alerts: list[AnsweredAlert] = Field(description="All that were open at any time in the shift.")


def subject_shift(
    backend: Backend, subject: Subject, hidden: Collection[Condition], start: Millis
) -> SubjectShift:
    """Call on the daemon's loop, and then `add_history` in a thread."""
    start -= subject.state.replay_shift
    made = SubjectShift(
        tile=tile(backend, subject, hidden, freshness_of(backend, subject)),
        start=start,
        replayed=bool(subject.state.replay_shift),
    )
    if (span := subject.view.span) is None:
        return made
    chart, profile = subject.chart, backend.pipeline.profile
    values = chart.columns.get().between(span.first, span.last)
    stay = Stay(subject.name, span.number, values, span.demographics, span.markers, chart.bounds)
    admissions = chart.admissions(span)
    began = min(
        [*values.times[:1].tolist(), *(a.time for a in admissions if not a.update)], default=0
    )
    made.simulated, made.age, made.sex = (
        is_simulated(stay),
        stay.demographics.age,
        stay.demographics.sex,
    )
    made.admitted = began if began >= start else None
    made.moves = [move for move in _moves(admissions) if move.time >= start]
    made.markers = marker_views((time, label) for time, label in span.markers if time >= start)
    if len(values.times) and (features := subject.view.features) is not None:
        measured = last_measured(profile, stay, subject.features.state)
        made.trends = list(
            trends(profile, stay, measured, backend.pipeline.doubted(features), start)
        )
        if "comfort_care" in measured and (
            made.tile.comfort_care or measured["comfort_care"] >= start
        ):
            care = comfort_care_of(profile, values)
            made.comfort_care = care if care and (care.on or care.time >= start) else None
    return made


def add_history(made: SubjectShift, history: History) -> None:
    subject, shown = made.tile.subject, made.tile.conditions
    if before := history.issued_before(subject, made.tile.stay or 0, made.start):
        made.levels_before = {c: before.level(c) for c in shown if shown[c].level != "hidden"}
    sign(made.comfort_care, subject, history)


def _moves(admissions: list[Admission]) -> Iterator[Move]:
    unit: str | None = None
    bed: str | None = None
    for each in admissions:
        was = unit, bed
        unit = None if "unit" in each.cleared else each.unit or unit
        bed = None if "bed" in each.cleared else each.bed or bed
        if any(old and old != new for old, new in zip(was, (unit, bed), strict=True)):
            yield Move(time=each.time, from_unit=was[0], from_bed=was[1])
