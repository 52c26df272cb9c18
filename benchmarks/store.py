"""Loading long stays from their snapshots, as a start does."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figure import Figure
from benchmarks.wards import HUMAN
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import DAY, SECOND
from stream_ee.engine.columns import Columns
from stream_ee.engine.engine import Engine, Timing, warm_up
from stream_ee.events.inputs import Entry, Reading
from stream_ee.models.pipeline import Pipeline, load_pipeline
from stream_ee.store.snapshots import BYTES_FOR_AN_EVENT, Loaded
from stream_ee.store.store import Store, open_store

MONITORS = 24
_END = 20_000 * DAY
_USUAL = {"hr": 80.0, "map": 85.0, "sbp": 120.0, "dbp": 65.0, "spo2": 96.0, "resp": 18.0}


def measure(data: Path) -> Iterator[Figure]:
    pipeline = load_pipeline(HUMAN)
    warm_up(pipeline)
    with TemporaryDirectory() as folder:
        with open_store(Path(folder), pipeline) as store:
            for n in range(MONITORS):
                _add_monitor(store, pipeline, f"s{n}", share_of_tail=(n + 0.5) / MONITORS)
        start = time.process_time()
        with open_store(Path(folder), pipeline) as store:
            subjects = store.subjects(store.active())
            charted = time.process_time()
            Engine(pipeline, Timing()).load(subjects)
            end = time.process_time()
    detail = (
        f"CPU time, on made-up readings: {charted - start:.1f} s for the charts "
        f"and {end - charted:.1f} s for their features"
    )
    work = f"loading {MONITORS} monitors that have sent every second for three days"
    yield Figure(work, end - start, 5, "s", True, detail)


def _add_monitor(store: Store, pipeline: Pipeline, subject: str, share_of_tail: float) -> None:
    """The journal holds only the rows after the snapshot, as a start reads no others."""
    engine = Engine(pipeline, Timing())
    outcome = engine.fold([Entry(_END, Reading(subject=subject, time=_END, values=_USUAL))])
    chart, times = engine.subjects[subject].chart, np.arange(_END - 3 * DAY, _END + 1, SECOND)
    channels = np.tile(np.array([HUMAN.index[name] for name in _USUAL], np.int16), len(times))
    noise = np.random.default_rng(0).integers(-3, 4, len(channels))
    values = np.tile(list(_USUAL.values()), len(times)) + noise
    chart.columns = Columns(Measurements(times.repeat(len(_USUAL)), channels, values))
    store.snapshots.track(Loaded(chart, 0, len(times)))
    store.save(outcome, [], engine.uptime, _END, lambda *_: [])
    store.snapshots.wait()
    tail = (
        Reading(subject=subject, time=_END + n * SECOND, values=_USUAL)
        for n in range(1, round(share_of_tail * len(chart.snapshot()) / BYTES_FOR_AN_EVENT))
    )
    with store.db as db:
        db.executemany(
            "INSERT INTO journal (arrived, subject, event) VALUES (?, ?, ?)",
            ((each.time, subject, each.model_dump_json()) for each in tail),
        )
