"""What a daemon issued for each stay, and when it was known."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.stay import LONGEST_GAP, Stay
from stream_ee.clinical.time import Millis
from stream_ee.cohorts.arrived import delays_in
from stream_ee.cohorts.labels import LabelledStay, Target, label
from stream_ee.cohorts.monitored import monitored_spans
from stream_ee.cohorts.onsets import Period, outcome_by_stay
from stream_ee.cohorts.progress import Progress
from stream_ee.cohorts.stays import CohortStay
from stream_ee.engine.chart import Chart
from stream_ee.engine.engine import Issued
from stream_ee.evaluation.predictions import (
    Predictions,
    Thresholds,
    calm_of,
    comfort_care_of,
    risks_of,
    scores_of,
    stages_of,
)
from stream_ee.evaluation.provenance import fingerprint
from stream_ee.evaluation.resample import Array
from stream_ee.events.inputs import Admission
from stream_ee.events.replayed import empty_end, replay_shifts
from stream_ee.formats.outcomes import Outcome
from stream_ee.store.archive import Archive

_REPLAY_SPEED = 2


class Record(NamedTuple):
    """One stay, with its assessments in the order in which they were issued."""

    subject: str
    number: int
    patient: str
    admitted: Millis
    ended: Millis
    monitored: Array
    """The start and the end of each spell of monitoring."""
    discharged: bool
    replayed: bool
    fingerprint: bytes
    models: frozenset[str]
    labelled: dict[Condition, LabelledStay]
    times: Array
    """Of the readings."""
    known: Array
    """When each assessment became known."""
    risks: dict[Condition, Array]
    calm: dict[Condition, Array]
    scores: dict[str, Array]
    stages: Array
    comfort_care: Array

    def predictions(self, condition: Condition, thresholds: Thresholds) -> Predictions:
        stay, risks, calm = self.labelled[condition], self.risks[condition], self.calm[condition]
        return Predictions(
            stay, thresholds, self.known, risks, self.scores, self.stages, self.comfort_care, calm
        )


def read_records(
    archive: Archive,
    outcomes: Mapping[str, Outcome],
    targets: list[Target],
    progress: Progress,
    subjects: list[str] | None = None,
) -> list[Record]:
    """Every stay of these subjects, or of all, labelled for each target.

    An assessment counts from its arrival. A replay's arrival times mean nothing, so there it counts
    from its reading's time, still without the results that came after it. A feed that is much
    faster than life is taken for a replay too.
    """
    subjects = archive.subjects() if subjects is None else subjects
    records = [
        record
        for subject in progress(subjects, "Reading the trial", len(subjects))
        for record in _records(archive, subject, outcomes, targets)
    ]
    heard = [record for record in records if len(record.times) and not record.replayed]
    measured = sum(int(np.ptp(record.times)) for record in heard)
    if measured > _REPLAY_SPEED * sum(int(np.ptp(record.known)) for record in heard):
        records = [record._replace(replayed=True) for record in records]
    now = max((int(record.known.max()) for record in heard), default=0)
    return [_as_of(now, record) for record in records]


def _as_of(now: Millis, record: Record) -> Record:
    """With no discharge, a live stay goes on to the trial's end, unless it is long silent."""
    if record.replayed:
        return record._replace(known=np.maximum.accumulate(record.times))
    running = not record.discharged and 0 < now - record.ended <= LONGEST_GAP
    known = np.maximum.accumulate(np.maximum(record.known, record.times))
    return record._replace(ended=now if running else record.ended, known=known)


def stored_stays(
    archive: Archive, subject: str, outcomes: Mapping[str, Outcome]
) -> list[CohortStay]:
    """One subject's stays as they are known now, with their outcomes and their late values."""
    stays = _stays(archive, archive.chart(subject), subject, outcomes)
    delays = delays_in(archive.journal(subject), archive.profile)
    return [each.with_delays(delays) for each, *_ in stays]


def _stays(
    archive: Archive, chart: Chart, subject: str, outcomes: Mapping[str, Outcome]
) -> Iterator[tuple[CohortStay, Millis, bool, bool]]:
    """Each stay, when it ended, whether that was by a discharge, and whether it was replayed."""
    profile = archive.profile
    admissions = [e for _, e, *_ in archive.journal(subject) if isinstance(e, Admission)]
    known = tuple(sorted({name for e in admissions if not e.cancelled for name in e.known}))
    found = []
    for span, stay in zip(chart.spans, chart.stays(), strict=True):
        readings = stay.measurements.times
        # An admission at the very time of the previous discharge belongs to this stay.
        times = [each.time for each in admissions if span.first - 1 <= each.time < span.last]
        if times := [*times, *readings[:1].tolist(), *readings[-1:].tolist()]:
            found.append((stay, min(times), span.last if span.discharged else max(times), span))
    replayed = any(replay_shifts(stay.markers) for stay, *_ in found)
    periods = [_period(stay, first, last, profile.slot, replayed) for stay, first, last, _ in found]
    by_stay = outcome_by_stay([stay for stay, *_ in found], outcomes, periods=periods)
    for (stay, admitted, ended, span), period, outcome in zip(found, periods, by_stay, strict=True):
        yield (
            CohortStay(stay, admitted, period, outcome, known=known),
            ended,
            span.discharged,
            replayed,
        )


def _records(
    archive: Archive, subject: str, outcomes: Mapping[str, Outcome], targets: list[Target]
) -> Iterator[Record]:
    conditions = archive.profile.conditions
    chart, profile = archive.chart(subject), archive.profile
    # A stay's number can change with hindsight, so an assessment goes by its time.
    ends = np.array([span.last for span in chart.spans])
    issued: dict[int, list[Issued]] = defaultdict(list)
    for each in archive.issued(subject):
        issued[1 + int(ends.searchsorted(each.assessment.time))].append(each)
    for cohort_stay, ended, discharged, replayed in _stays(archive, chart, subject, outcomes):
        stay = cohort_stay.stay
        own = issued[stay.number]
        assessments = [each.assessment for each in own]
        yield Record(
            subject,
            stay.number,
            cohort_stay.patient,
            cohort_stay.admitted,
            ended,
            monitored_spans(profile, stay),
            discharged,
            replayed=replayed,
            fingerprint=fingerprint(profile, stay),
            models=frozenset(each.model for each in own),
            labelled={each.condition: label(profile, each, cohort_stay) for each in targets},
            times=np.array([each.time for each in assessments], np.int64),
            known=np.array([each.arrived for each in own], np.int64),
            risks={condition: risks_of(assessments, condition) for condition in conditions},
            calm={condition: calm_of(assessments, condition) for condition in conditions},
            scores=scores_of(assessments),
            stages=stages_of(assessments),
            comfort_care=comfort_care_of(assessments),
        )


def _period(stay: Stay, admitted: Millis, ended: Millis, slot: Millis, replayed: bool) -> Period:
    """The times of the first and the last slot. A replay has those of its recording."""
    readings = stay.measurements.times
    if replayed and len(readings):
        first = min([int(readings[0]), *replay_shifts(stay.markers)])
        return first, int(readings[-1]) + empty_end(stay.markers)
    return admitted, max(admitted, ended - slot, *readings[-1:].tolist())
