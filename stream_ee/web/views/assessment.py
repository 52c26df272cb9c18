"""A stay's newest assessment, as far as the caller may see it and as far as it still holds."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from stream_ee.clinical.assessment import (
    CLINICAL_CONDITIONS,
    CONDITIONS,
    Assessment,
    ClinicalCondition,
    Level,
)
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, Millis, in_words
from stream_ee.engine.staleness import PATIENCE
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import BROKER
from stream_ee.web.backend import Backend
from stream_ee.web.views.time import Time

OLDEST_READING = 8 * HOUR
"""However seldom readings are expected, an older one cannot support `low`."""


class ConditionView(BaseModel):
    level: Level | Literal["hidden"] = Field(description="`hidden` in shadow mode.")
    risk: float | None
    note: str = Field(description="Why the level is `unknown`, or what limits it.")


class AssessmentView(BaseModel):
    time: Time | None = Field(description="Of the newest reading.")
    as_of: Time | None = Field(
        description="That reading's age counts from here: its time or, in a replay, its arrival."
    )
    outdated: bool = Field(description="That reading is too old for any level to be `low`.")
    conditions: dict[ClinicalCondition, ConditionView]
    kdigo_stage: int | None
    news2: int | None
    news2_missing: str
    sofa: int | None
    sofa_missing: str = Field(description="The organs that have nothing to be scored by.")
    comfort_care: bool = Field(description="Nobody is paged for this subject.")
    baseline_note: str


class Freshness(NamedTuple):
    """Whether a stay's newest reading still says how the subject is now."""

    why_outdated: str | None = None
    as_of: Millis | None = None
    expires: Millis | None = None
    """When it will become outdated, if it is not yet."""


STAY_IS_OVER = Freshness("the stay is over")


def freshness_of(backend: Backend, subject: Subject) -> Freshness:
    moment = now()
    age = subject.age(moment)
    if age is None:
        return Freshness()
    # With a device clock that runs ahead, the age is 0 until our clock reaches the reading.
    as_of = moment - age if age else (subject.view.time or 0) + subject.state.replay_shift
    # At least a slot, so that on a fast feed a device's clock may be a few minutes slow.
    interval = max(backend.expected_interval, backend.pipeline.profile.slot)
    oldest = min(round(PATIENCE * interval), OLDEST_READING)
    if not backend.is_monitored(subject.name):
        return Freshness("not monitored just now", as_of)
    if age > oldest:
        return Freshness(f"the newest reading is over {in_words(oldest)} old", as_of)
    if is_silent(subject):
        return Freshness("readings have stopped", as_of)
    staleness = subject.state.staleness
    if staleness and staleness.clock == BROKER and backend.open_alert(None, "broker_down"):
        return Freshness("readings have stopped, as the broker is down", as_of)
    return Freshness(None, as_of, as_of + oldest)


def is_silent(subject: Subject) -> bool:
    staleness = subject.state.staleness
    return staleness is not None and staleness.total


def redacted(assessment: Assessment, hidden: Collection[ClinicalCondition]) -> Assessment:
    """Without the conditions in shadow. The KDIGO stage goes with AKI, whose level it sets."""
    blank: dict[str, Any] = {"kdigo_stage": None} if "aki" in hidden else {}
    for name in hidden:
        blank |= {f"{name}_level": "hidden", f"{name}_note": ""}
        if name in CONDITIONS:
            blank[f"{name}_risk"] = None
    return assessment._replace(**blank)


def assessment_view(
    latest: Assessment | None, hidden: Collection[ClinicalCondition], freshness: Freshness
) -> AssessmentView:
    notes: dict[str, Any] = {f"{name}_note": "no reading yet" for name in CLINICAL_CONDITIONS}
    shown = redacted(latest or Assessment(0, **notes), hidden)
    why_outdated = freshness.why_outdated

    def condition_view(name: ClinicalCondition) -> ConditionView:
        if why_outdated and shown.level(name) == "low":
            return ConditionView(level="unknown", risk=None, note=why_outdated)
        return ConditionView(level=shown.level(name), risk=shown.risk(name), note=shown.note(name))

    return AssessmentView(
        time=latest.time if latest else None,
        as_of=(freshness.as_of or latest.time) if latest else None,
        outdated=why_outdated is not None,
        conditions={name: condition_view(name) for name in CLINICAL_CONDITIONS},
        kdigo_stage=shown.kdigo_stage,
        news2=shown.news2,
        news2_missing=shown.news2_missing,
        sofa=shown.sofa,
        sofa_missing=shown.sofa_missing,
        comfort_care=bool(shown.comfort_care),
        baseline_note=shown.baseline_note,
    )
