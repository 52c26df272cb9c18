"""The whole daemon, with Mosquitto, SQLite and a receiver, each in its own process."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import httpx2
import numpy as np
import psutil

from benchmarks.bare_consumer import consume
from benchmarks.figure import Figure
from benchmarks.live import send_steadily, stored, ward, wire
from benchmarks.wards import HUMAN, readings
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR
from stream_ee.daemon.batch_processor import BatchProcessor
from stream_ee.engine.engine import Timing
from stream_ee.events.inputs import Entry, Reading
from stream_ee.models.pipeline import load_pipeline
from stream_ee.store.store import open_store
from tests.processes import STREAM_EE, Daemon, until


def measure(data: Path) -> Iterator[Figure]:
    yield _help()
    yield _alone(data, 200)._replace(before=5.5)
    yield _alone(data, 2000)
    yield _throughput(data, 1000)._replace(before=0.215)
    yield _throughput(data, 10_000)._replace(before=0.155)
    yield _page_during_a_backlog(data)
    yield _restart(data)
    yield _memory(data)


def _preload(daemon: Daemon, history: Iterator[Reading]) -> None:
    async def load(processor: BatchProcessor) -> None:
        while batch := [Entry(now(), each) for each in islice(history, 10_000)]:
            await processor.record(batch)

    pipeline = load_pipeline(HUMAN)
    with open_store(daemon.folder, pipeline) as store:
        asyncio.run(load(BatchProcessor(store, pipeline, Timing(), lambda *_: [])))


def _help() -> Figure:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([STREAM_EE, "--help"], capture_output=True, check=True)
        return time.perf_counter() - start

    seconds = float(np.median([once() for _ in range(7)]))
    return Figure("`stream-ee --help`", seconds, 0.5, "s", True, "the median of 7")


def _throughput(data: Path, subjects: int) -> Figure:
    """Both drain the same queue. Each is timed from its first commit to its last."""
    messages = [wire(each) for each in readings(data, subjects, 48, now(), HOUR)]
    with ward() as (broker, daemon, receiver):
        bare = (broker.port, str(broker.folder / "bare.sqlite"))
        consume(*bare, 0)
        daemon.start().stop()
        broker.publish(messages)
        theirs = len(messages) / consume(*bare, len(messages))
        daemon.launch()
        until(lambda: stored(daemon), pause=0.005)
        start = time.perf_counter()
        until(lambda: stored(daemon) == len(messages), seconds=600, pause=0.02)
        ours = len(messages) / (time.perf_counter() - start)
        detail = (
            f"{ours:,.0f} and {theirs:,.0f} readings a second; "
            f"{len(receiver.accepted)} webhooks delivered meanwhile"
        )
    work = f"the daemon's rate with {subjects:,} subjects, beside a bare consumer"
    return Figure(work, ours / theirs, 0.35, detail=detail)


def _alone(data: Path, subjects: int) -> Figure:
    """Both hear the same readings at the same time, each in a process of its own."""
    history = readings(data, subjects, 15, now(), HOUR)
    with ward() as (broker, daemon, _):
        _preload(daemon, islice(history, 15 * subjects - 3000))
        feed = list(history)
        bare = (broker.port, str(broker.folder / "bare.sqlite"))
        consume(*bare, 0)
        daemon.start()
        arguments = map(str, (*bare, 2 * len(feed)))
        with subprocess.Popen([sys.executable, "-m", "benchmarks.bare_consumer", *arguments]) as it:
            processes = [psutil.Process(pid) for pid in (daemon.process.pid, it.pid)]
            send_steadily(broker, feed[:500], 100)
            before = [sum(each.cpu_times()[:2]) for each in processes]
            send_steadily(broker, feed[500:], 100)
            after = [sum(each.cpu_times()[:2]) for each in processes]
            it.kill()
    ours, theirs = np.subtract(after, before) * 1000 / len(feed[500:])
    work = f"CPU for a lone reading, with {subjects:,} subjects, beside a bare consumer's"
    detail = f"{ours:.2f} and {theirs:.2f} ms, at 100 readings a second"
    return Figure(work, ours / theirs, 2, at_most=True, detail=detail)


def _page_during_a_backlog(data: Path) -> Figure:
    messages = [wire(each) for each in readings(data, 200, 200, now())]
    with ward() as (broker, daemon, _):
        daemon.start().stop()
        add = [STREAM_EE, "user", "add", "ann", "--role", "viewer", "--data-dir", daemon.folder]
        token = subprocess.run(add, capture_output=True, text=True, check=True).stdout.strip()
        broker.publish(messages)
        daemon.start()
        waits = []
        with httpx2.Client(headers={"authorization": f"Bearer {token}"}) as page:
            while stored(daemon) < len(messages):
                waits.append(page.get(f"{daemon.url}/api/subjects").raise_for_status().elapsed)
                time.sleep(0.2)
    seconds = [wait.total_seconds() for wait in waits]
    detail = f"the slowest of {len(waits)}; the median is {np.median(seconds):.2f} s"
    return Figure("the ward's 200 tiles during a backlog", max(seconds), 1, "s", True, detail)


def _restart(data: Path) -> Figure:
    with ward() as (_, daemon, _):
        _preload(daemon, readings(data, 1000, 7 * 72, now()))
        size = (daemon.folder / "store.sqlite").stat().st_size / stored(daemon)
        start = time.perf_counter()
        daemon.start()
        seconds = time.perf_counter() - start
    detail = f"504,000 readings, which take {size:.0f} bytes each on disk"
    return Figure("a restart with 1,000 week-long stays", seconds, 15, "s", True, detail)


def _memory(data: Path) -> Figure:
    feed = readings(data, 10_000, 73, now())
    with ward() as (broker, daemon, _):
        _preload(daemon, islice(feed, 720_000))
        daemon.start()
        broker.publish([wire(each) for each in feed])
        daemon.drain(broker)
        resident = psutil.Process(daemon.process.pid).memory_info().rss
    detail = "resident memory, after a restart and one more reading from each"
    return Figure("10,000 subjects with a day's readings", resident / 1e6, 600, "MB", True, detail)
