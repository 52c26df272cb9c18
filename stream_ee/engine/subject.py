"""A subject as the engine holds it: its chart, its running features, and where it stands."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.stay import Bound, Stay
from stream_ee.clinical.time import Millis
from stream_ee.engine.chart import Chart
from stream_ee.engine.rule_state import RuleState
from stream_ee.engine.stays import Span
from stream_ee.features.feature_state import FeatureState
from stream_ee.models.pipeline import Pipeline


class View(NamedTuple):
    """The newest stay just after one event. Later events in the batch cannot change it."""

    span: Span | None
    discharged: bool
    time: Millis | None = None
    features: NDArray[np.float64] | None = None
    bounds: Mapping[str, Bound] | None = None
    """The channels whose latest value is a limit."""


class Subject:
    def __init__(self, chart: Chart, state: RuleState) -> None:
        self.name = chart.subject
        self.chart = chart
        self.state = state
        self.view = View(None, discharged=False)
        self.latest: Assessment | None = None
        self.touched: Millis = 0
        self.features: FeatureState | None = None
        self._newest: NDArray[np.float64] | None = None
        self._basis: object = None
        self._spans: list[Span] | None = None
        self._start = 0

    @property
    def active(self) -> bool:
        """Whether readings are expected."""
        return self.state.staleness is not None

    @property
    def unit(self) -> str | None:
        """The care unit of its newest stay."""
        return self.view.span.unit if self.view.span else None

    def age(self, now: Millis) -> Millis | None:
        """How old its newest reading is. In a replay, that is the time since it arrived."""
        time = self.view.time
        return None if time is None else max(now - time - self.state.replay_shift, 0)

    def advance(self, pipeline: Pipeline, changed: Millis | None = None) -> View:
        """Bring the features up to date after an event. `changed` is a reading's time."""
        spans = self.chart.spans
        if not spans:
            return View(None, self.chart.discharged)
        span, columns = spans[-1], self.chart.columns
        if spans is not self._spans:
            self._spans, self._start = spans, int(columns.get().times.searchsorted(span.first))
            self._start_again_if_needed(pipeline, span)
        time = columns.newest
        if time is None or time < span.first:
            return View(span, span.discharged)
        if self._newest is None or (changed is not None and changed >= span.first):
            values = columns.get(self._start)
            stay = Stay(self.name, span.number, values, span.demographics, span.markers)
            self.features = self.features or pipeline.track()
            self._newest = self.features.update(stay, time if changed is None else changed)
        return View(span, span.discharged, time, self._newest, self.chart.bounds_at(time))

    def _start_again_if_needed(self, pipeline: Pipeline, span: Span) -> None:
        """Working out a long stay's features again is slow, and a bed move changes none of them."""
        first = self.chart.columns.get(self._start).times[:1].tolist()
        markers = span.markers if pipeline.profile.baseline else ()
        basis = span.first, first, span.demographics, markers, self.chart.removals
        if basis != self._basis:
            self.features, self._newest, self._basis = None, None, basis
