"""Everything that a subject's page draws. It is slow to make, so a worker thread makes it."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from stream_ee.clinical.assessment import ENTROPIES
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.stay import Sex, Stay, UnitType
from stream_ee.clinical.time import Millis
from stream_ee.events.replayed import marker_in_words
from stream_ee.models.columns import rating_columns
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.history import History
from stream_ee.web.course import Course, Readings
from stream_ee.web.views.assessment import AssessmentView, ConditionView, Freshness, assessment_view
from stream_ee.web.views.entropy import Circle, Signature, circles_of, signatures_of
from stream_ee.web.views.series import MOST_POINTS, TimeSeries, run_edges, series
from stream_ee.web.views.time import Time
from stream_ee.web.views.treatment import ComfortCare, comfort_care_of, sign
from stream_ee.web.views.value import LatestValue


class MarkerView(BaseModel):
    time: Time
    label: str


class BaselinePeriod(BaseModel):
    first: Time
    last: Time


class ChannelSeries(TimeSeries):
    channel: str
    latest: LatestValue
    baseline: float | None = Field(description="The subject's own, once it is complete.")


class StayView(AssessmentView):
    subject: str
    stay: int | None
    stays: int
    version: str = Field("", description="Give it as `seen` in an action.")
    discharged: bool
    final: dict[Condition, ConditionView] | None = Field(
        description="If the stay is over, how each condition stood at its last reading."
    )
    bed: str | None
    unit: str | None
    age: float | None
    sex: Sex | None
    weight_kg: float | None
    baseline_creatinine: float | None
    hours_before_unit: float | None
    unit_type: UnitType | None
    markers: list[MarkerView]
    comfort: ComfortCare | None = Field(None, description="Null if the stay has had none.")
    baseline: BaselinePeriod | None = None
    channels: list[ChannelSeries] = Field(default_factory=list)
    risks: dict[Condition, TimeSeries] = Field(
        default_factory=dict, description="For departure, its score."
    )
    reasons: dict[Condition, list[str]] = Field(
        default_factory=dict, description="At `watch` and `alert`."
    )
    hindsight: bool = Field(True, description="False if the risks are those that were issued.")
    eigen_entropy: TimeSeries | None = None
    windowed_entropy: TimeSeries | None = None
    signatures: list[Signature] = Field(default_factory=list)
    circles: list[Circle] = Field(default_factory=list)


def marker_views(markers: Iterable[tuple[Millis, str]]) -> list[MarkerView]:
    return [MarkerView(time=time, label=marker_in_words(label)) for time, label in markers]


def stay_view(
    pipeline: Pipeline,
    course: Course,
    history: History,
    peaks: NDArray[np.float64] | None,
    hidden: Collection[Condition],
) -> StayView:
    """`peaks` are the subject's from `History.peaks`, if they were asked for."""
    span, readings = course.span, course.readings
    made = StayView(
        **dict(assessment_view(pipeline.profile, None, hidden, course.freshness)),
        **span.demographics._asdict(),
        subject=course.subject,
        stay=span.number or None,
        stays=course.stays,
        discharged=span.discharged,
        final={} if course.is_over else None,
        bed=span.bed,
        unit=span.unit,
        markers=marker_views(span.markers),
    )
    if readings is None:
        return made
    profile, newest, edges = pipeline.profile, readings.newest, run_edges(*readings.periods)
    (latest,) = pipeline.assess([newest.time], newest.features[np.newaxis])
    made = made.model_copy(update=dict(assessment_view(profile, latest, hidden, course.freshness)))
    if course.is_over:
        made.final = assessment_view(profile, latest, hidden, Freshness()).conditions
    bounds = {value.channel: value.bound for value in newest.values if value.bound}
    made.reasons = {
        condition: [reason.text for reason in pipeline.explain(newest.features, condition, bounds)]
        for condition in profile.labels
        if condition not in hidden and latest.level(condition) in ("watch", "alert")
    }

    made.hindsight = readings.whole is not None
    rows = (
        _scored_again(pipeline, readings.whole)
        if readings.whole
        else _as_issued(history, course.subject, profile.rated, readings, peaks)
    )
    times = rows[:, 0].astype(np.int64)
    *risks, made.eigen_entropy, windowed = (series(times, column, edges) for column in rows.T[1:])
    made.windowed_entropy = windowed if profile.ee_window else None
    made.risks = {c: risk for c, risk in zip(profile.rated, risks, strict=True) if c not in hidden}
    made.signatures = signatures_of(profile, newest.slots, edges)
    made.circles = circles_of(profile, newest.slots)

    made.comfort = comfort_care_of(profile, readings.thinned)
    sign(made.comfort, course.subject, history)
    if newest.baseline:
        made.baseline = BaselinePeriod(**newest.baseline._asdict())
    for value in newest.values:
        position = profile.index[value.channel]
        own = readings.thinned.of(position)
        feature = pipeline.layout.index.get(f"{value.channel}.baseline")
        baseline = np.nan if feature is None else newest.features[feature]
        made.channels.append(
            ChannelSeries(
                **dict(series(own.times, own.values, edges, readings.counts[position])),
                channel=value.channel,
                latest=value,
                baseline=None if np.isnan(baseline) else baseline,
            )
        )
    return made


def _scored_again(pipeline: Pipeline, stay: Stay) -> NDArray[np.float64]:
    """Rows like those of `History.trend`."""
    blocks = (pipeline.columns(*block) for block in pipeline.track().blocks(stay))
    names = "time", *(rating_columns(name)[0] for name in pipeline.profile.rated), *ENTROPIES
    return np.concatenate([np.column_stack([block[name] for name in names]) for block in blocks])


def _as_issued(
    history: History,
    subject: str,
    conditions: Collection[Condition],
    readings: Readings,
    peaks: NDArray[np.float64] | None,
) -> NDArray[np.float64]:
    """An even sample of each period, and any peaks."""
    parts = [
        history.trend(subject, conditions, first, last, (last - first) // (2 * MOST_POINTS))
        for first, last in readings.periods
    ]
    if peaks is not None:
        first, last = readings.periods[0]
        parts.insert(0, peaks[(first <= peaks[:, 0]) & (peaks[:, 0] <= last)])
    rows = np.concatenate(parts)
    return np.asarray(rows[rows[:, 0].argsort(kind="stable")])
