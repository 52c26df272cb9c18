"""Writes a cohort's assessments and alerts, as CSV or Parquet, some subjects at a time."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from stream_ee.cohorts.cohort import Cohort
from stream_ee.cohorts.frames import scores_frame
from stream_ee.cohorts.score import Scores, Wanted, score_columns
from stream_ee.engine.alert import Change
from stream_ee.formats.kinds import is_parquet
from stream_ee.formats.recording import Recording
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.table import as_cell

_ROWS_A_FRAME = 50_000
"""A call to Polars costs as much as some thousands of rows do."""


def score_cohort(
    pipeline: Pipeline, cohort: Cohort, wanted: Wanted, alerts: list[Change]
) -> Iterator[pl.DataFrame]:
    """The assessments, in order of subject. The alerts, if wanted, are added to `alerts`."""
    held = Scores([], [], alerts)
    most = _ROWS_A_FRAME // (10 if wanted.features else 1)
    for scores in filter(None, cohort.map(partial(_score, pipeline, wanted), "Scoring subjects")):
        held.stays.extend(scores.stays)
        held.blocks.extend(scores.blocks)
        alerts.extend(scores.alerts)
        if sum(len(block["time"]) for block in held.blocks) >= most:
            yield scores_frame(held, pipeline.name)
            held = Scores([], [], alerts)
    if held.blocks:
        yield scores_frame(held, pipeline.name)


def save(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """As Parquet if the name says so, and otherwise as CSV. A failure leaves an old file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        whole = Path(folder, "whole")
        if is_parquet(path):
            parts: list[Path] = []
            for frame in frames:
                parts.append(Path(folder, str(len(parts))))
                frame.write_ipc(parts[-1])
            pl.scan_ipc(parts, glob=False).sink_parquet(whole)
        else:
            with whole.open("wb") as out:
                write_csv(frames, out)
        whole.replace(path)


def write_csv(frames: Iterable[pl.DataFrame], out: IO[bytes]) -> None:
    """The same text as `write_assessments` gives, which a daemon uses so as not to load Polars."""
    for number, frame in enumerate(frames):
        if not number:
            out.write(",".join(map(as_cell, frame.columns)).encode() + b"\n")
        for some in frame.iter_slices(_ROWS_A_FRAME):
            cells, text = pl.DataFrame([_as_written(column) for column in some]), io.BytesIO()
            cells.write_csv(text, include_header=False, quote_style="never", float_precision=10)
            out.write(text.getbuffer())
    out.flush()


def _score(pipeline: Pipeline, wanted: Wanted, recordings: list[Recording]) -> list[Scores | None]:
    """Progress counts a result for each subject. The first result holds them all."""
    return [score_columns(pipeline, wanted, recordings), *[None] * (len(recordings) - 1)]


def _as_written(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        texts = column.unique().drop_nulls()
        changed = {text: cell for text in texts if (cell := as_cell(text)) != text}
        return column.replace(changed) if changed else column
    if column.dtype == pl.Datetime:
        times = column.unique()
        return column.replace_strict(times, times.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
    if column.name.endswith("risk"):
        return column.cast(pl.Decimal(9, 8))
    # A feature keeps all its digits.
    return (
        column if column.name == "eigen_entropy" or column.dtype.is_integer() else column.cast(str)
    )
