"""The daemon: it joins the sources, the engine, the store and delivery on one asyncio loop."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import Millis
from stream_ee.daemon.batch_logger import BatchLogger
from stream_ee.daemon.batch_processor import Batch, BatchProcessor
from stream_ee.daemon.drift_monitor import DriftMonitor
from stream_ee.daemon.heartbeat import send_heartbeats
from stream_ee.daemon.metrics import DaemonMetrics, Gauges
from stream_ee.daemon.settings import Settings
from stream_ee.daemon.sources import make_sources
from stream_ee.daemon.stalls import StallDetector
from stream_ee.daemon.supervisor import Supervisor
from stream_ee.daemon.track_record_monitor import TrackRecordMonitor
from stream_ee.engine.engine import warm_up
from stream_ee.events.inputs import BROKER, Entry, Event, SourceUp, Start, Tick
from stream_ee.events.times import zone_named
from stream_ee.logs import log
from stream_ee.models.drift import Drift
from stream_ee.models.pipeline import Pipeline, load_pipeline
from stream_ee.notify.notifier import Notifier
from stream_ee.notify.signing import signing_keys
from stream_ee.sources.mqtt import MqttSource
from stream_ee.sources.source import SourceHealth
from stream_ee.store.retention import erase_expired
from stream_ee.store.store import Store, open_store

_TICK_SECONDS = 0.5

_NOTICE_AFTER_SECONDS = 3
"""How long the store may be unwritable before the destinations are told. A brief lock is not."""


class Daemon:
    def __init__(self, settings: Settings, pipeline: Pipeline, store: Store) -> None:
        self.settings, self.pipeline, self.store = settings, pipeline, store
        self.sources = make_sources(settings, pipeline.profile, store)
        self.mqtt = next((each for each in self.sources if isinstance(each, MqttSource)), None)
        self.notifier = Notifier(
            settings.destinations,
            signing_keys(settings.destinations, settings.signing_secret, settings.data_dir),
            store.writer,
            settings.shadow,
            zone_named(settings.timezone or "UTC"),
        )
        self.processor = BatchProcessor(
            store, pipeline, settings.timing, self.notifier.route, StallDetector()
        )
        self.engine = self.processor.engine
        self.drift = Drift(pipeline)
        self._drift_monitor = DriftMonitor(self.drift, settings.shadow)
        self.track_record = TrackRecordMonitor(pipeline, settings.data_dir)
        self.metrics = DaemonMetrics(self._gauges, store.outbox)
        self.processor.observers += [
            self._wake_notifier,
            self._drift_monitor.observe,
            self.metrics.count,
            BatchLogger(),
        ]
        self.supervisor = Supervisor()
        self._needed_jobs: list[str] = []

    def source_health(self) -> list[SourceHealth]:
        """What each source says of itself, unless it has stopped with an error."""
        return [
            health._replace(fault=self.supervisor.failure(health.name) or health.fault)
            for health in (source.health() for source in self.sources)
        ]

    @property
    def fault(self) -> str | None:
        """Why the daemon is not ready, if it is not. It is public, so it names no subject."""
        if self.processor.fault:
            return f"the data folder cannot be written: {self.processor.fault}"
        for health in self.source_health():
            if health.fault and health.name == BROKER:
                return f"no broker: {health.fault}"
            if health.fault:
                source = "watched file" if health.name == "file" else f"{health.name} source"
                return f"the {source} cannot be read. The System page and the log say why"
        for name in self._needed_jobs:
            if failure := self.supervisor.failure(name):
                return f"{name} is not working: {failure}"
        return "the data folder is damaged. The log says what to do" if self.store.damage else None

    @asynccontextmanager
    async def running(self, **extra_jobs: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Work for as long as the block lasts, with these jobs besides the daemon's own.

        A job that fails is started again, and the daemon is not ready while an extra job is down.
        An error in the engine, the store or delivery ends the block instead: what is in memory
        can no longer be trusted, and a new start rebuilds it from the store.
        """
        await self._start()
        self._needed_jobs += extra_jobs
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._tick()), group.create_task(self.notifier.run())]
            tasks += [
                group.create_task(self.supervisor.keep_running(name, job))
                for name, job in (self._jobs() | extra_jobs).items()
            ]
            yield
            await self.notifier.finish()
            for task in tasks:
                task.cancel()

    async def _start(self) -> None:
        warm_up(self.pipeline)
        start = Start(since=self.store.last_alive() or now(), shadow=self.settings.shadow)
        events: list[Event] = [start] if self.mqtt else [start, SourceUp()]
        await self.processor.record([Entry(now(), event) for event in events])
        log.info("Started", profile=self.pipeline.profile.name, model=self.pipeline.name)
        if self.pipeline.simulated:
            log.warning("The model was trained on simulated data")
        for warning in self.settings.warnings():
            log.warning(warning)

    def _jobs(self) -> dict[str, Callable[[], Awaitable[None]]]:
        settings = self.settings
        jobs: dict[str, Callable[[], Awaitable[None]]] = {
            "drift": self._drift_monitor.run,
            "track record": self.track_record.run,
            "full-disk notice": self._tell_of_a_full_disk,
        }
        for source in self.sources:
            jobs[source.health().name] = partial(source.run, self.processor)
        if settings.heartbeat_url:
            url, seconds = settings.heartbeat_url.get_secret_value(), settings.heartbeat_seconds
            jobs["heartbeat"] = partial(send_heartbeats, url, seconds, lambda: self.fault)
        if settings.retention is not None:
            jobs["retention"] = partial(self._erase_expired, settings.retention)
        return jobs

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            confirmed = {BROKER: self.mqtt.confirmed} if self.mqtt else None
            await self.processor.record([Entry(now(), Tick(confirmed=confirmed))])

    async def _tell_of_a_full_disk(self) -> None:
        seconds = 0
        while True:
            await asyncio.sleep(1)
            seconds = seconds + 1 if self.processor.fault else 0
            if seconds >= _NOTICE_AFTER_SECONDS:
                reason = f"the data folder cannot be written ({self.processor.fault})"
                self.notifier.monitoring_stopped(reason)
            elif not seconds:
                self.notifier.monitoring_resumed()

    async def _erase_expired(self, retention: Millis) -> None:
        while True:
            more = False
            async with self.processor.lock:  # No subject may be erased while it is being loaded.
                with suppress(sqlite3.OperationalError):
                    more = erase_expired(self.store, now() - retention, keep=self.engine.subjects)
            await asyncio.sleep(_TICK_SECONDS if more else 3600)

    def _wake_notifier(self, batch: Batch) -> None:
        if batch.outcome.changes:
            self.notifier.wake()

    def _gauges(self) -> Gauges:
        return Gauges(
            ready=not self.fault,
            store_writable=not self.processor.fault,
            subjects=sum(subject.active for subject in self.engine.subjects.values()),
            drift_findings=len(self._drift_monitor.findings),
            sources=self.source_health(),
        )


@contextmanager
def open_daemon(settings: Settings) -> Iterator[Daemon]:
    """A daemon that holds its data folder, and is yet to run."""
    pipeline = load_pipeline(load_profile(settings.profile), settings.model)
    with open_store(settings.data_dir, pipeline) as store:
        try:
            yield Daemon(settings, pipeline, store)
        except* InputError as errors:
            raise errors.exceptions[0] from None
