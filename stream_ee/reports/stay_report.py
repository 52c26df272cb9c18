"""Everything that a report shows of one stay, from recordings or from a data folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.condition import Condition, Definition, default_label, in_a_sentence
from stream_ee.clinical.paging import Tier
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import Millis
from stream_ee.cohorts.labels import died_first
from stream_ee.cohorts.onsets import outcome_by_stay, with_weight
from stream_ee.cohorts.score import alert_changes, stays_of
from stream_ee.engine.alert import Change
from stream_ee.evaluation.paged_stay import is_new_page
from stream_ee.events.replayed import replay_state
from stream_ee.formats.outcomes import Outcome
from stream_ee.formats.recording import Recording
from stream_ee.models.pipeline import Pipeline
from stream_ee.reports.scoring import score_stay
from stream_ee.store.archive import Archive
from stream_ee.training.held_out import HeldOutModels

TIME_ZERO = "time zero"
_SILENCES = {"known": "it is marked as known", "comfort_care": "the subject has comfort care"}


class Raised(NamedTuple):
    """A page, or an alert that began as a notice."""

    time: Millis
    condition: Condition
    reasons: tuple[str, ...] = ()
    why_no_page: str = ""

    @property
    def tier(self) -> Tier:
        return "notice" if self.why_no_page else "page"


class StayReport(NamedTuple):
    stay: Stay
    assessments: list[Assessment]
    """One at each reading, or fewer for a fast feed that is not reported in full."""
    features: Mapping[str, NDArray[np.float64]]
    alerts: list[Raised]
    outcome: Outcome
    conditions: Mapping[Condition, Definition]
    modelled: tuple[Condition, ...]
    """The conditions that have a model."""
    units: Mapping[int, str] = {}
    """The units that its channels were written in, and are shown in."""
    held_out: bool = False
    """The model was trained on this stay, so another has scored it."""
    elapsed_zero: Millis | None = None

    @property
    def name(self) -> str:
        subject, number = self.stay.subject, self.stay.number
        return subject if number == 1 else f"{subject}, stay {number}"

    @property
    def first(self) -> Millis:
        return self.assessments[0].time

    @property
    def last(self) -> Millis:
        return self.assessments[-1].time

    @property
    def followed_until(self) -> Millis:
        ends = self.outcome.death, self.outcome.end, self.last
        return next(time for time in ends if time is not None)

    @property
    def markers(self) -> list[tuple[Millis, str]]:
        """Those that people made, and the outcomes' time zero. A replay's own is left out."""
        made = [marker for marker in self.stay.markers if not replay_state([marker], marker[0])]
        return (
            made if self.outcome.zero is None else sorted([*made, (self.outcome.zero, TIME_ZERO)])
        )

    def label(self, condition: Condition) -> str:
        definition = self.conditions.get(condition)
        return definition.label if definition else default_label(condition)

    def risks(self, condition: Condition) -> NDArray[np.float64]:
        """NaN where there is none. With no model, not even established AKI is shown as a risk."""
        if condition not in self.modelled:
            return np.full(len(self.assessments), np.nan)
        return np.array([each.risk(condition) for each in self.assessments], float)

    def onsets(self, condition: str) -> list[Millis]:
        return [
            t for name, times in self.outcome.onsets.items() if name == condition for t in times
        ]

    @property
    def group(self) -> str:
        """The group in the outcomes file, or else one such as `Sepsis` or `No sepsis`."""
        known = [condition for condition in self.conditions if condition in self.outcome.onsets]
        if self.outcome.group or not known:
            return self.outcome.group or ""
        name = self.label(known[0])
        if died_first(self.outcome, known[0], self.conditions[known[0]]):
            return f"Died before {name}"
        return name if self.outcome.onsets[known[0]] else f"No {in_a_sentence(name)}"


def from_recordings(
    pipeline: Pipeline,
    outcomes: Mapping[str, Outcome],
    recordings: list[Recording],
    in_full: bool = True,
) -> list[list[StayReport]]:
    """Each recording's stays, with the alerts that a daemon would have raised.

    A subject that the model was trained on is scored by the fold's model that never saw it.
    A comparison needs no stay `in_full`: it shows only the first alert for each condition.
    """
    reports, models, profile = [], HeldOutModels(pipeline), pipeline.profile
    for recording in (with_weight(each, outcomes) for each in recordings):
        held_out = models.pipeline_for(stays := stays_of(recording))
        scored = [score_stay(held_out or pipeline, stay, in_full) for stay in stays]
        has_alert = in_full and any(each.has_alert for own, _ in scored for each in own)
        raised = _raised(alert_changes(held_out or pipeline, recording) if has_alert else ())
        each = outcome_by_stay(stays, outcomes, recording.outcomes)
        reports.append(
            [
                StayReport(
                    stay,
                    *own,
                    raised[stay.number] if in_full else _first_alerts(own.assessments, profile),
                    outcome,
                    profile.conditions,
                    tuple(pipeline.models),
                    recording.written_units,
                    bool(held_out),
                    recording.elapsed_zero,
                )
                for stay, own, outcome in zip(stays, scored, each, strict=True)
            ]
        )
    return reports


def from_archive(
    archive: Archive,
    pipeline: Pipeline,
    outcomes: Mapping[str, Outcome],
    subject: str,
    in_full: bool = True,
) -> list[StayReport]:
    """A subject's stays, scored with all later corrections, and the alerts that were raised."""
    stays = [stay for stay in archive.stays(subject) if len(stay.measurements.times)]
    raised = _raised(archive.changes(subject))
    return [
        StayReport(
            stay,
            *score_stay(pipeline, stay, in_full),
            raised[stay.number],
            own,
            pipeline.profile.conditions,
            tuple(pipeline.models),
        )
        for stay, own in zip(stays, outcome_by_stay(stays, outcomes), strict=True)
    ]


def _first_alerts(assessments: list[Assessment], profile: Profile) -> list[Raised]:
    """The engine is slow over a fast feed, and is needed only for an alert's tier and reasons."""
    return [
        Raised(time, condition)
        for condition in profile.labels
        for time in islice((a.time for a in assessments if a.level(condition) == "alert"), 1)
    ]


def _raised(changes: Iterable[Change]) -> dict[int | None, list[Raised]]:
    """The pages of each stay, and the beginning of each clinical alert that was no page."""
    raised: dict[int | None, list[Raised]] = defaultdict(list)
    for change in changes:
        alert, told = change.alert, change.alert.current
        if is_new_page(change):
            raised[alert.stay].append(Raised(told.time, alert.condition, told.reasons))
        elif alert.is_clinical and alert.history == ("raised",):
            why = alert.hold.why if alert.hold else _SILENCES[alert.silenced or "known"]
            raised[alert.stay].append(Raised(told.time, alert.condition, told.reasons, why))
    return raised
