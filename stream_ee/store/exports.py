"""Writes a data folder's assessments and alerts as CSV."""

import csv
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TextIO

import numpy as np

from stream_ee.clinical.assessment import CONDITIONS, Assessment
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import iso
from stream_ee.engine.alert import Change
from stream_ee.models.folder import alert_thresholds
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.archive import Archive, model_folder
from stream_ee.store.table import as_text, write_assessments

_VALUES = 50_000
_ALERT_COLUMNS = (
    *("alert", "subject", "stay", "bed", "condition", "change", "at", "by", "note", "withheld"),
    *("snoozed_until", "time", "risk", "kdigo_stage", "reasons", "model", "webhook_id"),
)


def write_with_hindsight(
    out: TextIO, archive: Archive, subjects: Iterable[str], pipeline: Pipeline
) -> None:
    """Score the stored readings again, with all that is known now, as `score` would."""
    rows = (
        (stay.subject, stay.number, assessment, pipeline.name)
        for stays in _some_at_a_time(map(archive.stays, subjects))
        for stay, assessment in _assessed(pipeline, stays)
    )
    write_assessments(out, rows, ["model"])


def _some_at_a_time(each_subject: Iterable[list[Stay]]) -> Iterator[list[Stay]]:
    """A prediction costs much less a row among many."""
    stays: list[Stay] = []
    values = 0
    for own in each_subject:
        stays += own
        if (values := values + sum(len(stay.measurements.times) for stay in own)) >= _VALUES:
            yield stays
            stays, values = [], 0
    yield stays


def _assessed(pipeline: Pipeline, stays: list[Stay]) -> Iterator[tuple[Stay, Assessment]]:
    """A block at a time, so that a long stay's assessments are never all in memory."""
    counts, done = [0] * len(stays), 0
    for times, features in pipeline.feature_blocks(stays, counts):
        rows = np.arange(done, done := done + len(times))
        owners = (stays[n] for n in np.cumsum(counts).searchsorted(rows, "right"))
        yield from zip(owners, pipeline.assess(times, features), strict=True)


def write_as_issued(out: TextIO, archive: Archive, subjects: Iterable[str]) -> None:
    """Each assessment names its model, and the folder's copy of that model has the thresholds."""

    @cache
    def thresholds(model: str) -> list[float | None]:
        try:
            alerts = alert_thresholds(model_folder(archive.folder, model))
        except InputError:
            alerts = {}  # A lost copy of a model must not keep the assessments from being read.
        return [alerts.get(condition) for condition in CONDITIONS]

    rows = (
        (subject, stay, assessment, model, iso(arrived), *thresholds(model))
        for name in subjects
        for subject, stay, assessment, arrived, model in archive.issued(name)
    )
    appended = [f"{condition}_threshold" for condition in CONDITIONS]
    write_assessments(out, rows, ["model", "arrived"], appended=appended)


def write_alerts(out: TextIO, changes: Iterable[Change]) -> None:
    writer = csv.DictWriter(
        out,
        _ALERT_COLUMNS,
        extrasaction="ignore",
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC,
    )
    out.write(",".join(_ALERT_COLUMNS) + "\n")
    for change in changes:
        data = change.notification().data
        row = data.model_dump() | {
            "alert": data.id,
            "change": change.kind,
            "at": iso(change.at),
            "withheld": change.withheld,
            "reasons": "; ".join(data.reasons),
            "webhook_id": None if change.withheld else change.id,
        }
        writer.writerow({k: as_text(v) if isinstance(v, str) else v for k, v in row.items()})
