"""A tile: one subject, as the ward sees it at a glance."""

import math
from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import DAY, HOUR, Millis
from stream_ee.engine.subject import Subject
from stream_ee.events.replayed import Replay, replay_state
from stream_ee.features.feature_state import FeatureState
from stream_ee.models.pipeline import Pipeline
from stream_ee.web.backend import Backend
from stream_ee.web.views.alert import AlertView, alert_view
from stream_ee.web.views.assessment import AssessmentView, Freshness, assessment_view, is_silent
from stream_ee.web.views.time import Time
from stream_ee.web.views.urgency import Rank, rank_of, urgency_of
from stream_ee.web.views.value import LatestValue, key_channels, last_measured, latest_value

TREND_STEPS = 18
_FEWEST_VALUES = 4
_VALUES_BACK = 2 * DAY
_VITAL_IS_OLD, _OTHER_IS_OLD = 2 * HOUR, 12 * HOUR
"""A test is hours old by the time its result comes."""


class KnownView(BaseModel):
    reason: str
    by: str | None
    findings: list[str] = Field(description="If there are any, another one ends the mark.")
    at: Time | None


class RiskTrend(BaseModel):
    """The risks, and departure's scores, as they were issued: about one for each slot."""

    times: list[Time]
    risks: dict[Condition, list[float | None]]


class EntropyTrend(BaseModel):
    """As it was issued, at most once for each window. The last is that of the newest reading."""

    times: list[Time]
    values: list[float | None]


class Tile(AssessmentView):
    subject: str
    stay: int | None
    bed: str | None
    unit: str | None
    rank: Rank = Field(description="What puts it where it is in the ward's order.")
    urgency: int = Field(description="The ward is sorted by this, the highest first.")
    silent: bool = Field(description="Every channel is overdue.")
    monitored: bool = Field(description="False while no worker of a cluster is known to score it.")
    replay: Replay | None = Field(description="Null unless `stream-ee replay` sends the stay.")
    trend: RiskTrend
    windowed_entropy: EntropyTrend | None = Field(description="If the profile has a window.")
    values: list[LatestValue] = Field(
        description="Vital signs, the profile's own channels, and any other critical value."
    )
    reasons: dict[Condition, str] = Field(
        description="Why deterioration, and what has paged, is now at `watch` or `alert`."
    )
    alerts: list[AlertView] = Field(description="Those that are open.")
    known: dict[Condition, KnownView]
    has_findings: bool = Field(description="If so, marking deterioration known covers only those.")


def tile(
    backend: Backend, subject: Subject, hidden: Collection[Condition], freshness: Freshness
) -> Tile:
    """Made only from what the caller may see, so that its place on the ward gives nothing away."""
    span, latest, profile = subject.view.span, subject.latest, backend.pipeline.profile
    alerting: list[Condition] = [*profile.labels, "uncharted", "no_data"]
    values: list[LatestValue] = []
    issued: list[list[float]] = []
    windows: list[list[float]] = []
    if span and latest and (features := subject.view.features) is not None:
        within = subject.chart.columns.get().between(span.first, latest.time)
        recent = within.between(latest.time - _VALUES_BACK, latest.time)
        stay = Stay(subject.name, span.number, recent, span.demographics, (), subject.chart.bounds)
        state = subject.features.state
        values = list(_values(profile, stay, state, backend.pipeline.doubted(features)))
        issued = _trend(backend, subject.name, within.times, profile.slot)
        if step := profile.ee_window:
            windows = (
                issued
                if step == profile.slot
                else _trend(backend, subject.name, within.times, step)
            )
    made = Tile(
        **dict(assessment_view(profile, latest, hidden, freshness)),
        subject=subject.name,
        stay=span.number if span else None,
        bed=span.bed if span else None,
        unit=subject.unit,
        rank="low",
        urgency=0,
        silent=is_silent(subject),
        monitored=backend.is_monitored(subject.name),
        replay=replay_state(span.markers, latest.time if latest else 0) if span else None,
        trend=RiskTrend(
            times=[int(row[0]) for row in issued],
            risks={
                c: [_rounded(row[column]) for row in issued]
                for column, c in enumerate(profile.rated, 1)
                if c not in hidden
            },
        ),
        windowed_entropy=_entropy_trend(windows) if profile.ee_window else None,
        values=values,
        reasons={},
        alerts=[
            alert_view(alert, backend.shadow)
            for condition in alerting
            if condition not in hidden and (alert := backend.open_alert(subject.name, condition))
        ],
        has_findings="deterioration" not in hidden and bool(subject.findings(backend.pipeline)),
        known={
            c: KnownView(reason=k.reason, by=k.by, findings=k.findings, at=k.at)
            for c, k in subject.state.known.items()
        },
    )
    if (features := subject.view.features) is not None:
        made.reasons = dict(_reasons(backend.pipeline, features, made))
    moment = now()
    for value in made.values:
        value.old = _turns_old(profile, made, value) <= moment
    made.rank = rank_of(made)
    made.urgency = urgency_of(made)
    return made


def _reasons(
    pipeline: Pipeline, features: NDArray[np.float64], tile: Tile
) -> Iterator[tuple[Condition, str]]:
    bounds = {value.channel: value.bound for value in tile.values if value.bound}
    paged = {alert.condition for alert in tile.alerts if alert.tier == "page"}
    for name, view in tile.conditions.items():
        if view.level in ("watch", "alert") and name in ("deterioration", *paged):
            for reason in pipeline.explain(features, name, bounds)[:1]:
                yield name, reason.text


def next_change(profile: Profile, tile: Tile, freshness: Freshness) -> Millis | None:
    """When a value or the evidence will be too old, so that the tile changes with no new event."""
    times = [_turns_old(profile, tile, each) for each in tile.values if not each.old]
    return min(filter(None, [freshness.expires, *times]), default=None)


def _turns_old(profile: Profile, tile: Tile, value: LatestValue) -> Millis:
    lasts = _VITAL_IS_OLD if profile.channels[value.channel].kind == "vital" else _OTHER_IS_OLD
    return value.time + lasts + (tile.as_of or 0) - (tile.time or 0)


def _trend(
    backend: Backend, subject: str, readings: NDArray[np.int64], step: Millis
) -> list[list[float]]:
    """The last rows of `History.trend`, for a stay whose values have these times."""
    first, last = readings[[0, -1]].tolist()
    first = max(first, last - TREND_STEPS * max(step, backend.pipeline.profile.slot))
    rows = backend.trend(subject, first, last, step, TREND_STEPS + 1)
    # A reading that has been voided since is no part of the trend.
    times = rows[:, 0].astype(np.int64)
    return rows[readings[readings.searchsorted(times)] == times].tolist()  # type: ignore[no-any-return]


def _entropy_trend(rows: list[list[float]]) -> EntropyTrend:
    return EntropyTrend(times=[int(r[0]) for r in rows], values=[_rounded(r[-1]) for r in rows])


def _values(
    profile: Profile, stay: Stay, state: FeatureState | None, doubted: Collection[str]
) -> Iterator[LatestValue]:
    key, ruled = key_channels(profile), {rule.channel for rule in profile.deterioration.values()}
    for place, (name, time) in enumerate(last_measured(profile, stay, state).items()):
        always = name in key or place < _FEWEST_VALUES
        if always or name in ruled:
            value = latest_value(profile, stay, name, time, name in doubted)
            if always or value.critical:
                yield value


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 5)
