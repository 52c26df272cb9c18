"""Gathers what a stay's page shows, into something small that a worker thread may read.

An open stay's features are the engine's own, so only the thinning passes over all its values.
"""

import asyncio
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.stay import Measurements, Stay
from stream_ee.clinical.time import Millis
from stream_ee.engine.chart import Chart
from stream_ee.engine.stays import Span
from stream_ee.features.baseline import Period, baseline_period
from stream_ee.features.feature_state import FeatureState
from stream_ee.features.slots import SlotTable
from stream_ee.models.pipeline import Pipeline
from stream_ee.web.backend import Backend
from stream_ee.web.chunks import chunks, copy_of, joined
from stream_ee.web.views import series
from stream_ee.web.views.assessment import Freshness, freshness_of, stay_is_over
from stream_ee.web.views.value import LatestValue, last_measured, latest_value

MOST_RESCORED = 20_000
"""A stay with more readings than this is drawn from the risks as issued, without scoring it."""


class Newest(NamedTuple):
    """The stay as of its newest reading."""

    time: Millis
    features: NDArray[np.float64]
    values: list[LatestValue]
    slots: SlotTable
    baseline: Period | None


class Readings(NamedTuple):
    newest: Newest
    periods: list[tuple[Millis, Millis]]
    """From the first reading to the newest, and then any part of that to be shown in detail."""
    thinned: Measurements
    counts: NDArray[np.int64]
    """How many values each channel had before thinning."""
    whole: Stay | None
    """A copy, unless the stay is too long to score again."""


class Course(NamedTuple):
    subject: str
    span: Span
    stays: int
    is_over: bool
    freshness: Freshness
    readings: Readings | None


async def gather(
    backend: Backend, chart: Chart, span: Span, detail: tuple[Millis, Millis]
) -> Course:
    """Call on the daemon's loop. `detail` is the period to be shown in detail."""
    pipeline, name, stays = backend.pipeline, chart.subject, len(chart.spans)
    present = backend.subject(name) if span.number == stays else None
    freshness = (
        freshness_of(backend, present) if present else stay_is_over(backend.pipeline.profile)
    )
    unread = Course(name, span, stays, present is None, freshness, None)
    stay = span.stay(name, chart.columns.get(), chart.bounds)
    if not len(stay.measurements.times):
        return unread
    first, last = stay.measurements.times[[0, -1]].tolist()
    short = _is_short(stay.measurements.times, len(pipeline.profile.channels))
    if present and (state := present.features.state) and present.view.features is not None:
        newest = _newest(pipeline, stay, state, present.view.features)
        if short:
            stay = stay._replace(measurements=joined([stay.measurements]))
    else:
        stay = stay._replace(measurements=await copy_of(chart, first, last))
        if not len(stay.measurements.times):
            return unread
        newest = await asyncio.to_thread(_worked_out_again, pipeline, stay)
    periods = [(first, last)]
    if (part := (max(first, detail[0]), min(last, detail[1]))) != periods[0] and part[0] < part[1]:
        periods.append(part)
    thinned, counts = await _thinned(chart, periods, len(pipeline.profile.channels))
    readings = Readings(newest, periods, thinned, counts, stay if short else None)
    return unread._replace(readings=readings)


def _is_short(times: NDArray[np.int64], width: int) -> bool:
    fits = len(times) <= MOST_RESCORED * width
    return fits and int(np.count_nonzero(times[1:] != times[:-1])) < MOST_RESCORED


def _worked_out_again(pipeline: Pipeline, stay: Stay) -> Newest:
    state = pipeline.track()
    return _newest(pipeline, stay, state, state.update(stay, int(stay.measurements.times[-1])))


def _newest(
    pipeline: Pipeline, stay: Stay, state: FeatureState, features: NDArray[np.float64]
) -> Newest:
    profile, time = pipeline.profile, int(stay.measurements.times[-1])
    doubted = pipeline.doubted(features)
    values = [
        latest_value(profile, stay, name, measured, name in doubted)
        for name, measured in last_measured(profile, stay, state).items()
    ]
    return Newest(time, features, values, state.slot_table(), baseline_period(profile, stay, time))


async def _thinned(
    chart: Chart, periods: list[tuple[Millis, Millis]], width: int
) -> tuple[Measurements, NDArray[np.int64]]:
    await asyncio.to_thread(series.warm_up)
    edges, kept, counts = series.run_edges(*periods), [], np.zeros(width, np.int64)
    async for chunk in chunks(chart, *periods[0]):
        thinned, its_counts = series.thin(chunk, width, edges)
        kept.append(thinned)
        counts += its_counts
    return joined(kept), counts
