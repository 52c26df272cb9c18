"""Loading long stays from their snapshots, as a start does."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.monitors import USUAL, monitored
from benchmarks.wards import HUMAN
from stream_ee.clinical.time import DAY, SECOND
from stream_ee.engine.engine import Engine, Timing, warm_up
from stream_ee.events.inputs import Entry, Reading
from stream_ee.models.pipeline import Pipeline, load_pipeline
from stream_ee.store.snapshots import FEWEST_EVENTS, Loaded
from stream_ee.store.store import Store, open_store

MONITORS = 24
_END = 20_000 * DAY


def measure(data: Path) -> Iterator[Figure]:
    pipeline = load_pipeline(HUMAN)
    warm_up(pipeline)
    yield _start(pipeline, days=3, monitors=MONITORS)
    # All 24 would take 7 GB of memory and of disk. Each is loaded apart from the others.
    yield _start(pipeline, days=30, monitors=4)


def _start(pipeline: Pipeline, days: int, monitors: int) -> Figure:
    with TemporaryDirectory() as folder:
        with open_store(Path(folder), pipeline) as store:
            for n in range(monitors):
                _add_monitor(store, pipeline, f"s{n}", days, share_of_tail=(n + 0.5) / monitors)
        start = time.process_time()
        with open_store(Path(folder), pipeline) as store:
            subjects = store.subjects(store.active())
            charted = time.process_time()
            Engine(pipeline, Timing()).load(subjects)
            end = time.process_time()
    assert all(subject.chart.columns.size > days * DAY // SECOND for subject in subjects)
    scale = MONITORS / monitors
    charts, features = scale * (charted - start), scale * (end - charted)
    scaled = f", {monitors} monitors' time × {scale:g}" if scale > 1 else ""
    detail = (
        f"CPU time, on made-up readings{scaled}: {charts:.1f} s for the charts "
        f"and {features:.1f} s for their features"
    )
    work = f"loading {MONITORS} monitors that have sent every second for {days} days"
    return Figure(work, charts + features, 5, "s", True, detail)


def _add_monitor(
    store: Store, pipeline: Pipeline, name: str, days: int, share_of_tail: float
) -> None:
    """The journal holds only the rows after the snapshot, as a start reads no others."""
    engine, subject = Engine(pipeline, Timing()), monitored(name, days, _END - SECOND)
    engine.load([subject])
    outcome = engine.fold([Entry(_END, Reading(subject=name, time=_END, values=USUAL))])
    store.snapshots.track(Loaded(subject.chart, 0, FEWEST_EVENTS))
    store.save(outcome, [], engine.uptime, _END, lambda alert: [])
    store.snapshots.wait()
    tail = (
        Reading(subject=name, time=_END + n * SECOND, values=USUAL)
        for n in range(1, round(share_of_tail * store.snapshots.events_between(name)))
    )
    with store.db as db:
        db.executemany(
            "INSERT INTO journal (arrived, subject, event) VALUES (?, ?, ?)",
            ((each.time, name, each.model_dump_json()) for each in tail),
        )
