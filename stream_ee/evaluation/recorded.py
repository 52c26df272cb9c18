"""Evaluates a profile and its models on recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, tzinfo
from functools import partial
from typing import NamedTuple

import numpy as np

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.simulated import is_simulated
from stream_ee.clinical.stay import Stay
from stream_ee.cohorts.alerts import Alerts
from stream_ee.cohorts.cohort import Cohort
from stream_ee.cohorts.flow import Flow
from stream_ee.cohorts.labels import Target, label, target_of
from stream_ee.cohorts.onsets import check_subjects, with_weight
from stream_ee.cohorts.playback import Playback
from stream_ee.cohorts.progress import Progress, quietly
from stream_ee.cohorts.selection import never_labelled
from stream_ee.cohorts.stays import CohortStay, cohort_stays
from stream_ee.cohorts.words import some
from stream_ee.evaluation import provenance
from stream_ee.evaluation.judged import judged_flow
from stream_ee.evaluation.metrics import Evaluation, evaluate
from stream_ee.evaluation.page_figures import PageFigures, page_figures
from stream_ee.evaluation.paged_stay import PagedStay, paged_stays
from stream_ee.evaluation.predictions import (
    Predictions,
    Thresholds,
    calm_of,
    comfort_care_of,
    risks_of,
    scores_of,
    stages_of,
)
from stream_ee.formats.outcomes import Outcome
from stream_ee.formats.recording import Recording
from stream_ee.formats.times import ELAPSED_ZERO
from stream_ee.models.columns import assessments_of
from stream_ee.models.fit import without_model
from stream_ee.models.pipeline import Pipeline


class _Scored(NamedTuple):
    """One stay, with the predictions of each model for which it has a label."""

    paged: PagedStay
    predictions: dict[Target, Predictions]
    fingerprint: bytes
    simulated: bool

    @property
    def identity(self) -> tuple[str, bytes]:
        return self.paged.patient, self.fingerprint


def targets_of(pipeline: Pipeline) -> dict[Target, Thresholds]:
    """What each of the pipeline's models is asked, and its thresholds."""
    if not pipeline.models:
        raise InputError("There is no model for any condition. Train one, and give it as --model.")
    return {
        target_of(pipeline.layout.profile, condition, spec.horizon or 0): Thresholds(
            spec.watch, spec.alert
        )
        for condition, (_, spec) in pipeline.models.items()
    }


def evaluate_cohort(
    pipeline: Pipeline,
    cohort: Cohort,
    outcomes: Mapping[str, Outcome],
    source: str,
    also_at: Sequence[float] = (),
    progress: Progress = quietly,
    zone: tzinfo = UTC,
    warn: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """`zone` says when it is night. `warn` is given the warnings that need no scoring, at once."""
    targets, subjects = targets_of(pipeline) if pipeline.models else {}, cohort.subjects
    warnings, judgements = check_subjects(outcomes, subjects), []
    warnings += without_model(pipeline.profile, pipeline.models, "is not judged")
    stays = (stay for each in cohort.recordings() for stay in cohort_stays(each, outcomes))
    warnings += [
        f"{pipeline.profile.labels[condition]} is not judged, since no subject has an outcome for "
        "it. Its pages are counted. --outcomes takes a file with the columns subject, condition "
        "and onset."
        for condition in never_labelled(pipeline.profile, targets, stays)
    ]
    for warning in warnings:
        warn(warning)
    scored, flow = _score_cohort(pipeline, cohort, outcomes, targets), Flow()
    patients = [each.paged.patient for each in scored]
    for target, thresholds in progress(targets.items(), "Evaluating", len(targets)):
        condition, name = target.condition, target.definition.label
        own = [each for each in scored if target in each.predictions]
        predictions = [each.predictions[target] for each in own]
        flow.conditions.append(judged_flow(pipeline.profile, condition, patients, predictions))
        if not own:
            continue
        warnings += provenance.overlap(pipeline, condition, [each.identity for each in own])
        if unlabelled := sorted(set(subjects) - {each.stay.subject for each in predictions}):
            warnings.append(f"{name}: left out for lack of an outcome: {some(unlabelled)}.")
        unknown = np.isnan(np.concatenate([each.risks for each in predictions]))
        if unknown.mean() > 0.5:
            warnings.append(
                f"{name}: {unknown.sum():,} of {len(unknown):,} readings got no risk, and so could "
                f"raise no alert. The {condition}_note column of `stream-ee score` says why."
            )
        judgements.append(evaluate(predictions, thresholds, also_at))
    return Evaluation(
        flow=flow,
        pages=_figures(pipeline, scored, zone),
        model=pipeline.name,
        simulated=pipeline.simulated or any(each.simulated for each in scored),
        method="each reading scored as it would be live",
        data=f"{len(subjects):,} subjects in {source}",
        warnings=warnings,
        judgements=judgements,
    )


def compared(
    evaluation: Evaluation,
    pipeline: Pipeline,
    other: Pipeline,
    cohort: Cohort,
    outcomes: Mapping[str, Outcome],
    zone: tzinfo = UTC,
) -> Evaluation:
    """With the pages that `other` sends. `cohort` is the same files, read with its profile."""
    scored, warnings = _score_cohort(other, cohort, outcomes, {}), evaluation.warnings
    assert evaluation.pages is not None
    pages, against = evaluation.pages, _figures(other, scored, zone)
    if pages.name == against.name and pipeline.name != other.name:
        pages = pages.model_copy(update={"name": pipeline.shown_name})
        against = against.model_copy(update={"name": other.shown_name})
    for condition in other.models if other.folder != pipeline.folder else ():
        seen = provenance.overlap(other, condition, [each.identity for each in scored])
        warnings = [*warnings, *(f"With {against.name}: {each}" for each in seen)]
    return evaluation.model_copy(
        update={
            "pages": pages,
            "against": against,
            "warnings": warnings,
            "simulated": evaluation.simulated or other.simulated,
        }
    )


def _figures(pipeline: Pipeline, scored: Sequence[_Scored], zone: tzinfo) -> PageFigures:
    profile = pipeline.profile
    return page_figures(profile.name, profile, [each.paged for each in scored], zone)


def _score_cohort(
    pipeline: Pipeline,
    cohort: Cohort,
    outcomes: Mapping[str, Outcome],
    targets: Mapping[Target, Thresholds],
) -> list[_Scored]:
    by_subject = cohort.map(partial(_score, pipeline, outcomes, targets), "Scoring subjects")
    if scored := [each for own in by_subject for each in own]:
        return scored
    raise InputError("There is no stay to evaluate: none has a reading, or all are excluded.")


def _score(
    pipeline: Pipeline,
    outcomes: Mapping[str, Outcome],
    targets: Mapping[Target, Thresholds],
    recordings: list[Recording],
) -> list[list[_Scored]]:
    """The stays of each recording."""
    stays = [cohort_stays(recording, outcomes) for recording in recordings]
    recordings = [with_weight(recording, outcomes) for recording in recordings]
    playback, scored = Playback(pipeline, recordings), []
    assessed = iter(_assessed(pipeline, [each.stay for own in stays for each in own], playback))
    for recording, every in zip(recordings, stays, strict=True):
        rows_of = [next(assessed) for _ in every]
        own = [each for each in every if not each.outcome.excluded]
        assessments = [r for r, e in zip(rows_of, every, strict=True) if not e.outcome.excluded]
        changes, noted = playback.alerts(recording) if own else Alerts([], {})
        outcome = outcomes.get(recording.subject, Outcome({}))
        paged = paged_stays(
            pipeline.profile,
            own,
            outcome,
            changes,
            noted.values(),
            has_clock=_has_clock(recording),
        )
        scored.append(
            [
                _Scored(
                    pages,
                    dict(_predictions(pipeline, targets, each, rows)),
                    provenance.fingerprint(pipeline.profile, each.stay),
                    is_simulated(each.stay),
                )
                for pages, each, rows in zip(paged, own, assessments, strict=True)
            ]
        )
    return scored


def _assessed(pipeline: Pipeline, stays: list[Stay], playback: Playback) -> list[list[Assessment]]:
    """Each stay's assessments. `playback` is shown them too."""
    assessed: list[list[Assessment]] = [[] for _ in stays]
    for columns, features, owners in pipeline.table(stays):
        playback.take(columns, features)
        rows = assessments_of(columns, pipeline.profile.rated)
        for owner, assessment in zip(owners.tolist(), rows, strict=True):
            assessed[owner].append(assessment)
    return assessed


def _has_clock(recording: Recording) -> bool:
    """A frame that was read from elapsed times has dates, but they begin at our own zero."""
    return recording.time_form in ("dated", "clock") and recording.origin != ELAPSED_ZERO


def _predictions(
    pipeline: Pipeline,
    targets: Mapping[Target, Thresholds],
    stay: CohortStay,
    assessments: Sequence[Assessment],
) -> Iterator[tuple[Target, Predictions]]:
    times, scores = np.array([a.time for a in assessments], np.int64), scores_of(assessments)
    stages, comfort_care = stages_of(assessments), comfort_care_of(assessments)
    for target, thresholds in targets.items():
        if (labelled := label(pipeline.profile, target, stay)).source:
            risks = risks_of(assessments, target.condition)
            calm = calm_of(assessments, target.condition)
            yield (
                target,
                Predictions(labelled, thresholds, times, risks, scores, stages, comfort_care, calm),
            )
