"""`score` on PhysioNet 2019: beside bare prediction and recomputation, and as the work grows."""

import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from joblib import cpu_count

import stream_ee
from benchmarks.figure import Figure
from benchmarks.meter import cost_of
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import HOUR
from stream_ee.cohorts.cohort import open_cohort
from stream_ee.cohorts.frames import alerts_frame
from stream_ee.cohorts.output import score_cohort
from stream_ee.cohorts.score import Wanted
from stream_ee.engine.alert import Change
from stream_ee.engine.engine import Engine, Timing
from stream_ee.events.inputs import Entry, Reading
from stream_ee.features.rows import feature_rows
from stream_ee.formats.read import ReadOptions, read_files, read_recordings
from stream_ee.formats.recording import Recording
from stream_ee.models.pipeline import Pipeline, load_pipeline
from stream_ee.store.table import write_csv

_SCORE = Path(sys.executable).with_name("stream-ee"), "score", "--profile=human"
_TARGET = 0.45
"""Of the rate at which XGBoost predicts from features that are ready."""
_NEW_YEAR = 1_767_225_600


def measure(data: Path) -> Iterator[Figure]:
    pipeline = load_pipeline(load_profile("human"))
    files = sorted((data / "physionet2019").rglob("*.psv"))
    _score(pipeline, files[:100], alerts=True)
    yield from _beside_rivals(pipeline, files[:2000], files[2000:22_000])
    yield _day_30(pipeline, files[:1200])
    with tempfile.TemporaryDirectory() as scratch:
        yield from _other_forms(pipeline, files[:2000], Path(scratch))
        yield _one_small_file(files[0], Path(scratch))
        yield _longer_stays(pipeline, files[:1500], Path(scratch))
        yield from _large_folder(files, Path(scratch))


def _seconds(work: Callable[[], object], repeats: int = 2) -> float:
    """Processor time, the least of a few runs."""
    taken = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return min(taken)


def _score(pipeline: Pipeline, files: Sequence[Path], alerts: bool = False) -> None:
    changes: list[Change] = []
    with (
        open_cohort(files, pipeline.profile, ReadOptions(), lambda _: None) as cohort,
        Path(os.devnull).open("wb") as out,
    ):
        write_csv(score_cohort(pipeline, cohort, Wanted(alerts=alerts), changes), out)
        if alerts:
            write_csv([alerts_frame(changes)], out)


def _bare_prediction(pipeline: Pipeline, files: Sequence[Path]) -> tuple[float, list[Stay]]:
    """The microseconds that XGBoost alone takes for a row."""
    recordings = read_recordings(files, pipeline.profile)
    stays = [Stay(each.subject, 1, each.measurements, each.demographics) for each in recordings]
    features = np.concatenate([feature_rows(pipeline.profile, stay)[1] for stay in stays])
    ready = [
        (predictor, features.take([pipeline.layout.index[n] for n in spec.features], 1))
        for predictor, spec in pipeline.models.values()
    ]
    ready = [(trees.booster, columns.astype(np.float32)) for trees, columns in ready]
    seconds = _seconds(lambda: [booster.inplace_predict(columns) for booster, columns in ready])
    return 1e6 * seconds / len(features), stays


def _rows(stays: Iterable[Stay | Recording]) -> int:
    return sum(len(np.unique(each.measurements.times)) for each in stays)


def _beside_rivals(
    pipeline: Pipeline, files: Sequence[Path], tenfold: Sequence[Path]
) -> Iterator[Figure]:
    bare, stays = _bare_prediction(pipeline, files)
    rows = _rows(r for file in read_files(tenfold, pipeline.profile) for r in file.recordings)
    whole = _seconds(lambda: _score(pipeline, files))
    ours = 1e6 * whole / _rows(stays)
    many = 1e6 * _seconds(lambda: _score(pipeline, tenfold), 1) / rows
    for some, count, plain, repeats in (files, _rows(stays), ours, 2), (tenfold, rows, many, 1):
        detail = f"{plain:.1f} µs a row from file to CSV, against XGBoost's {bare:.1f} µs"
        work = f"score on {len(some):,} stays, one core, beside bare prediction"
        yield Figure(work, bare / plain, _TARGET, detail=detail, before=0.26)
        alerts = 1e6 * _seconds(partial(_score, pipeline, some, True), repeats) / count
        detail = f"{alerts:.1f} µs a row, against {plain:.1f} µs"
        work = f"score --alerts on {len(some):,} stays, beside score"
        yield Figure(work, alerts / plain, 1.5, at_most=True, detail=detail, before=4)

    histories = [
        stay._replace(measurements=stay.measurements.between(0, now))
        for stay in stays[:40]
        for now in np.unique(stay.measurements.times).tolist()
    ]

    def recompute() -> None:
        for stay in histories:
            now = int(stay.measurements.times[-1])
            pipeline.assess([now], pipeline.track().update(stay, now)[None])

    naive = 1e6 * _seconds(recompute) / len(histories)
    yield Figure(
        "score, one core, beside recomputing from the history",
        naive / ours,
        20,
        detail=f"{ours:.1f} µs a row, against {naive:.0f} µs with the same compiled step",
    )

    tenth = _seconds(lambda: [_score(pipeline, files[n::10]) for n in range(10)], 1) / 10
    yield Figure(
        "score, ten times the subjects",
        whole / tenth,
        11,
        at_most=True,
        detail=f"{whole:.2f} s for {len(files):,} stays, against {tenth:.2f} s for a tenth",
    )


def _other_forms(pipeline: Pipeline, files: Sequence[Path], scratch: Path) -> Iterator[Figure]:
    """The same stays as a site would give them, each admitted at a time of its own."""
    wide = pl.concat(
        pl.read_csv(file, separator="|", infer_schema=False, null_values="NaN")
        .cast(pl.Float64)
        .select(
            pl.lit(file.stem).alias("subject"),
            pl.from_epoch(_NEW_YEAR + 7919 * n + 3600 * pl.col("ICULOS").cast(int)).alias("time"),
            pl.exclude("Gender", "Unit1", "Unit2", "HospAdmTime", "ICULOS", "SepsisLabel"),
        )
        for n, file in enumerate(files)
    )
    long = wide.unpivot(index=["subject", "time"], variable_name="channel").drop_nulls()
    long = long.sort("subject", "time", maintain_order=True)
    bare, _ = _bare_prediction(pipeline, files)

    def from_file(frame: pl.DataFrame, name: str) -> float:
        path = scratch / name
        (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path)
        return _seconds(lambda: _score(pipeline, [path]), 1)

    def from_frame(frame: object) -> float:
        with warnings.catch_warnings(action="ignore"):
            return _seconds(lambda: stream_ee.score(frame, profile="human"), 1)

    forms: dict[str, tuple[pl.DataFrame, Callable[[pl.DataFrame], float]]] = {
        "a wide CSV": (wide, lambda frame: from_file(frame, "wide.csv")),
        "a long CSV": (long, lambda frame: from_file(frame, "long.csv")),
        "Parquet": (wide, lambda frame: from_file(frame, "wide.parquet")),
        "a Polars frame": (wide, from_frame),
        "a pandas frame": (wide, lambda frame: from_frame(_as_pandas(frame))),
    }
    from_frame(_as_pandas(wide.head(10)))
    some = pl.col("subject").is_in([file.stem for file in files[::10]])
    readings = long.filter(pl.col("channel") != "Age").unique(["subject", "time"])
    rows, few = len(readings), len(readings.filter(some))
    for form, (frame, seconds) in forms.items():
        small, ours = 1e6 * seconds(frame.filter(some)) / few, 1e6 * seconds(frame) / rows
        detail = f"{ours:.1f} µs a row for {len(files):,} stays, and {small:.1f} µs for a tenth"
        yield Figure(
            f"score from {form}, beside bare prediction", bare / ours, _TARGET, detail=detail
        )


def _as_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """Polars' own conversion needs pyarrow."""
    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def _one_small_file(file: Path, scratch: Path) -> Figure:
    header, *rows = file.read_text().splitlines()
    longer = [
        "|".join([*row.split("|")[:-2], str(hour), "0"]) for hour, row in enumerate(rows * 10, 1)
    ]
    (scratch / file.name).write_text("\n".join([header, *longer]))
    seconds, tenfold = (
        min(cost_of([*_SCORE, path]).busy for _ in range(3)) for path in (file, scratch / file.name)
    )
    detail = f"{len(rows)} rows; {tenfold:.2f} s for ten times the rows"
    return Figure("score, one small file, warm", seconds, 1.5, "s of CPU", True, detail)


def _day_30(pipeline: Pipeline, files: Sequence[Path], subjects: int = 50) -> Figure:
    """Each subject lives the same real day thirty times, so only the length of the stay differs."""
    profile = pipeline.profile
    days = [list(each.readings(profile))[:24] for each in read_recordings(files, profile)]
    days = [day for day in days if len(day) == 24][:subjects]
    engine = Engine(pipeline, Timing())

    def live(day: int) -> list[float]:
        batches = [
            [
                Entry(0, Reading(subject=r.subject, time=(24 * day + hour) * HOUR, values=r.values))
                for r in readings
            ]
            for hour, readings in enumerate(zip(*days, strict=True))
        ]
        # A stay's first reading also sets it up, which would flatter the ratio.
        return [_seconds(lambda b=batch: engine.fold(b), 1) for batch in batches][1:]

    costs = [1e6 * float(np.median(live(day))) / len(days) for day in range(30)]
    return Figure(
        "a reading on day 30, beside one on day 1",
        costs[-1] / costs[0],
        1.3,
        at_most=True,
        detail=f"{costs[-1]:.0f} µs through the engine, against {costs[0]:.0f} µs",
    )


def _longer_stays(pipeline: Pipeline, files: Sequence[Path], scratch: Path) -> Figure:
    """Real rows, joined end to end into ten long stays."""
    header = files[0].read_text().splitlines()[0].split("|")
    kept = header.index("Age")
    rows = [line.split("|")[:kept] for file in files for line in file.read_text().splitlines()[1:]]
    seconds = []
    for hours in 500, 5000:
        folder = scratch / f"{hours}-hours"
        folder.mkdir()
        for stay in range(10):
            own = [[*rows[stay * 5000 + hour % 500], str(hour + 1)] for hour in range(hours)]
            lines = map("|".join, [[*header[:kept], "ICULOS"], *own])
            (folder / f"{stay}.psv").write_text("\n".join(lines))
        seconds.append(_seconds(lambda folder=folder: _score(pipeline, [folder])))
    return Figure(
        "score, ten times the rows in a stay",
        seconds[1] / seconds[0],
        11,
        at_most=True,
        detail=f"{seconds[1]:.2f} s for stays of 5,000 h, against {seconds[0]:.2f} s for 500 h",
    )


def _large_folder(files: Sequence[Path], scratch: Path) -> Iterator[Figure]:
    assert len(files) >= 30_000, "needs both hospitals of PhysioNet 2019"
    runs = []
    for count in 3000, 30_000:
        folder = scratch / f"{count}-stays"
        folder.mkdir()
        for file in files[:count]:
            (folder / file.name).symlink_to(file.resolve())
        runs.append(cost_of([*_SCORE, folder, "--out", scratch / f"{count}.csv"]))
    (small, *_), (large, busy, seconds, _) = runs
    yield Figure(
        "score, memory for 30,000 stays beside 3,000",
        large / small,
        1.25,
        at_most=True,
        detail=f"{large:.0f} MB in the largest process, against {small:.0f}",
    )
    yield Figure(
        "score, share of the cores in use",
        100 * busy / seconds / cpu_count(),
        80,
        "%",
        detail=f"30,000 stays in {seconds:.0f} s on {cpu_count()} cores",
    )
