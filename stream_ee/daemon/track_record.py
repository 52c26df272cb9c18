"""Judges the AKI model by the stays that it has scored. KDIGO staging gives their outcomes.

Labels, alerts and cases come from the code behind `evaluate --data-dir`, so the two agree.
"""

# River's metrics have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from river import metrics, stats

from stream_ee.clinical.time import HOUR
from stream_ee.cohorts.labels import target_of
from stream_ee.cohorts.progress import quietly
from stream_ee.cohorts.words import count
from stream_ee.evaluation.alerts import Alerting
from stream_ee.evaluation.metrics import FEWEST_CASES
from stream_ee.evaluation.predictions import Predictions, Slots, Thresholds
from stream_ee.evaluation.resample import Array, Estimate, Resamples
from stream_ee.evaluation.trial.record import read_records
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.archive import Archive
from stream_ee.web.views.track_record import Calibration, TrackRecord

_CALIBRATED = (0.8, 1.25)
"""Observed over expected may be anywhere in this range without a need to adapt."""
_FEWEST_CAUGHT = 0.5

_RANGES: tuple[Literal["all", "low", "watch", "alert"], ...] = ("all", "low", "watch", "alert")


class JudgedStay(NamedTuple):
    """What the record needs of one stay. Its size does not grow with the stay's length."""

    patient: str
    risks: Array
    labels: Array
    caught: list[bool]
    """For each onset after admission, whether it was alerted in time."""
    in_time: list[bool]
    """For each alert that was a prediction, whether it came in time."""

    @classmethod
    def of(cls, predictions: Predictions) -> "JudgedStay":
        slots, alerting = Slots.of([predictions]).early().with_risk(), Alerting(predictions)
        verdicts = map(alerting.verdict, alerting.alerts)
        return cls(
            predictions.stay.patient,
            slots.risks,
            slots.labels,
            [case.result == "in time" for case in alerting.cases()],
            [each == "in time" for each in verdicts if each in ("in time", "late", "false")],
        )


def judge(archive: Archive, pipeline: Pipeline, subject: str) -> list[JudgedStay]:
    """The subject's stays that have a label, and that no other model had a part in."""
    spec = pipeline.models["aki"].spec
    target = target_of(pipeline.profile, "aki", spec.horizon or 0)
    return [
        JudgedStay.of(record.predictions("aki", Thresholds(spec.watch, spec.alert)))
        for record in read_records(archive, {}, [target], quietly, subjects=[subject])
        if record.models == {pipeline.name} and record.labelled["aki"].source
    ]


def summarise(pipeline: Pipeline, stays: Sequence[JudgedStay]) -> TrackRecord:
    cases = sum(len(stay.caught) for stay in stays)
    controls = sum(len(stay.labels) > 0 and not stay.caught for stay in stays)
    if min(cases, controls) < FEWEST_CASES:
        text = (
            f"Too few to tell yet: {count(cases, 'case')} of AKI, and "
            f"{count(controls, 'stay')} without. It takes {FEWEST_CASES} of each."
        )
        return TrackRecord(
            model=pipeline.shown_name, state="too_few", text=text, stays=len(stays), cases=cases
        )

    recall, precision, brier = metrics.Recall(), metrics.Precision(), metrics.MSE()
    for stay in stays:
        for caught in stay.caught:
            recall.update(True, caught)
        for in_time in stay.in_time:
            precision.update(in_time, True)
        for label, risk in zip(stay.labels.tolist(), stay.risks.tolist(), strict=True):
            brier.update(label, risk)
    observed, expected = np.array([(stay.labels.sum(), stay.risks.sum()) for stay in stays]).T
    ratio = Resamples([stay.patient for stay in stays]).ratio(observed, expected)
    warned = [each for stay in stays for each in stay.caught]
    whose = [stay.patient for stay in stays for _ in stay.caught]
    faults = list(_faults(ratio, Estimate.share(warned, whose)))
    return TrackRecord(
        model=pipeline.shown_name,
        state="due" if faults else "not_due",
        text=f"Adapting is due: {', and '.join(faults)}." if faults else "Adapting is not due.",
        stays=len(stays),
        cases=cases,
        caught_in_time=recall.get(),
        pages_in_time=precision.get() if any(stay.in_time for stay in stays) else None,
        observed_over_expected=ratio.value,
        brier=brier.get(),
        calibration=list(_calibration(pipeline, stays)),
    )


def _faults(ratio: Estimate, caught: Estimate) -> Iterator[str]:
    """A figure counts only if its whole 95% interval is out of bounds."""
    low, high = (ratio.value, ratio.value) if ratio.low is None else (ratio.low, ratio.high)
    if low is not None and high is not None and (high < _CALIBRATED[0] or low > _CALIBRATED[1]):
        yield (
            f"the risks are too {'high' if high < 1 else 'low'} here, as AKI came "
            f"{ratio.show('.2f')} times as often as they said"
        )
    if caught.high is not None and caught.high < _FEWEST_CAUGHT:
        yield f"only {caught.show('.0%')} of cases were caught in time at this threshold"


def _calibration(pipeline: Pipeline, stays: Sequence[JudgedStay]) -> Iterator[Calibration]:
    spec = pipeline.models["aki"].spec
    means = {name: (stats.Mean(), stats.Mean()) for name in _RANGES}
    for stay in stays:
        for label, risk in zip(stay.labels.tolist(), stay.risks.tolist(), strict=True):
            level = _RANGES[1 + (risk >= spec.watch) + (risk >= spec.alert)]
            for predicted, observed in means["all"], means[level]:
                predicted.update(risk)
                observed.update(label)
    for name, (predicted, observed) in means.items():
        if predicted.n:
            hours = round(predicted.n * pipeline.profile.slot / HOUR)
            yield Calibration(
                risks=name, hours=hours, predicted=predicted.get(), observed=observed.get()
            )
