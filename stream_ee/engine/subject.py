"""A subject as the engine holds it: its chart, its running features, and where it stands."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import Millis
from stream_ee.engine.chart import Chart
from stream_ee.engine.rule_state import RuleState
from stream_ee.engine.stays import Span
from stream_ee.engine.subject_features import SubjectFeatures
from stream_ee.engine.worsening import findings_of
from stream_ee.features.saved import Saved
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
    def __init__(self, chart: Chart, state: RuleState, restored: Saved | None = None) -> None:
        self.name = chart.subject
        self.chart = chart
        self.state = state
        self.view = View(None, discharged=False)
        self.latest: Assessment | None = None
        self.touched: Millis = 0
        self.features = SubjectFeatures(chart, restored)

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

    def lacks(self, pipeline: Pipeline, condition: Condition, now: Millis) -> str | None:
        """Why its evidence cannot support `low` by now, if it cannot."""
        if (features := self.view.features) is None:
            return None
        return pipeline.grounds[condition].lacks(features[None], self.age(now) or 0).get(0)

    def is_low(self, pipeline: Pipeline, condition: Condition, now: Millis) -> bool:
        """Whether its newest level is `low`, and still has grounds."""
        was_low = self.latest is not None and self.latest.level(condition) == "low"
        return was_low and not self.lacks(pipeline, condition, now)

    def findings(self, pipeline: Pipeline) -> list[str]:
        """The findings of deterioration, now and at the pages of its open alert."""
        memory, features = self.state.memory.get("deterioration"), self.view.features
        found = set(memory.findings if memory else ())
        is_up = self.latest and self.latest.level("deterioration") in ("watch", "alert")
        if is_up and features is not None:
            found |= findings_of(pipeline.explain(features, "deterioration"))
        return sorted(found)

    def advance(self, pipeline: Pipeline, crowded: bool = False) -> View:
        """Bring the features up to date with the chart."""
        chart, features = self.chart, self.features.newest(pipeline, crowded)
        if not chart.spans:
            return View(None, chart.discharged)
        span, time = chart.spans[-1], chart.columns.newest
        if features is None or time is None:
            return View(span, span.discharged)
        return View(span, span.discharged, time, features, chart.bounds_at(time))
