"""Writes a data folder's assessments and alerts as CSV."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, TextIO

import numpy as np
import polars as pl

from stream_ee.clinical.condition import DEPARTURE, Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import iso
from stream_ee.engine.alert import Change
from stream_ee.engine.engine import Issued
from stream_ee.events.notification import sent_id
from stream_ee.models.columns import Columns, columns_of
from stream_ee.models.folder import alert_thresholds
from stream_ee.models.names import model_named
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.archive import Archive, model_folder
from stream_ee.store.cells import NEEDS_QUOTES, as_text
from stream_ee.store.table import tables_of, write_csv

_VALUES, _ROWS = 50_000, 5_000
_ALERT_COLUMNS = (
    *("alert", "subject", "stay", "bed", "condition", "change", "at", "by", "note", "withheld"),
    *("snoozed_until", "time", "risk", "kdigo_stage", "reasons", "model", "webhook_id"),
    *("tier", "verdict"),
)


def write_with_hindsight(
    out: IO[bytes], archive: Archive, subjects: Iterable[str], pipeline: Pipeline
) -> None:
    """Score the stored readings again, with all that is known now, as `score` would."""
    blocks = (
        columns
        for stays in _some_at_a_time(map(archive.stays, subjects))
        for columns, _, _ in pipeline.table(stays)
    )
    headings = _issued_columns([], pipeline.profile.rated)
    write_csv(tables_of(chain([headings], blocks)), out)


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


def write_as_issued(out: IO[bytes], archive: Archive, subjects: Iterable[str]) -> None:
    """Each assessment names its model, and the folder's copy of that model has the thresholds."""
    conditions = archive.conditions()

    @cache
    def thresholds(model: str) -> dict[Condition, float]:
        try:
            return alert_thresholds(model_folder(archive.folder, model))
        except InputError:
            return {}  # A lost copy of a model must not keep the assessments from being read.

    def block(rows: list[Issued]) -> Columns:
        columns = _issued_columns(rows, conditions) | {"arrived": [iso(r.arrived) for r in rows]}
        for name in (each for each in conditions if each != DEPARTURE):
            alerts = [thresholds(row.model).get(name) for row in rows]
            columns[f"{name}_threshold"] = np.array(alerts, float)
        return columns

    issued = chain.from_iterable(map(archive.issued, subjects))
    batches = chain([[]], iter(lambda: list(islice(issued, _ROWS)), []))
    write_csv(tables_of(map(block, batches), ("model", "arrived")), out)


def _issued_columns(rows: list[Issued], conditions: list[Condition]) -> Columns:
    return {
        "subject": [row.subject for row in rows],
        "stay": np.array([row.stay for row in rows], np.int64),
        **columns_of([row.assessment for row in rows], conditions),
        "model": [model_named(row.model) or "none" for row in rows],
    }


def write_alerts(out: TextIO, changes: Iterable[Change], shard: str | None) -> None:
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
            "webhook_id": None if change.withheld else sent_id(change.id, shard),
        }
        writer.writerow({k: as_text(v) if isinstance(v, str) else v for k, v in row.items()})


def write_joined(out: IO[bytes], parts: Mapping[str, Path]) -> None:
    """Shards' exports as one, with the column `shard` first. Their profiles' columns may differ."""
    tables = [
        pl.scan_csv(path, infer_schema=False, glob=False).select(
            pl.lit(as_text(shard)).alias("shard"), pl.all()
        )
        for shard, path in parts.items()
    ]
    cell = pl.all()
    quoted = '"' + cell.str.replace_all('"', '""') + '"'
    cells = pl.when(cell.str.contains_any(list(NEEDS_QUOTES))).then(quoted).otherwise(cell)
    pl.concat(tables, how="diagonal").select(cells.name.keep()).sink_csv(out, quote_style="never")
    out.flush()
