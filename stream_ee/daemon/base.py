"""What a single daemon and a cluster's worker have in common: sources, delivery and upkeep."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeAlias

from standardwebhooks import Webhook

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import Millis
from stream_ee.daemon.batch_logger import BatchLogger
from stream_ee.daemon.batch_processor import Batch, StoreInbox
from stream_ee.daemon.clock_monitor import ClockMonitor
from stream_ee.daemon.drift_monitor import DriftMonitor
from stream_ee.daemon.heartbeat import send_heartbeats
from stream_ee.daemon.metrics import DaemonMetrics, Gauges
from stream_ee.daemon.settings import Settings
from stream_ee.daemon.sources import make_sources
from stream_ee.daemon.supervisor import Supervisor
from stream_ee.daemon.track_record_monitor import TrackRecordMonitor
from stream_ee.engine.engine import Engine
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import BROKER
from stream_ee.events.times import zone_named
from stream_ee.logs import log
from stream_ee.models.drift import Drift
from stream_ee.models.fit import without_model
from stream_ee.models.pipeline import Pipeline
from stream_ee.notify.notifier import Notifier
from stream_ee.sources.source import SourceHealth
from stream_ee.store.early_messages import keep_forgetting
from stream_ee.store.store import Store

TICK_SECONDS = 0.5

Job: TypeAlias = Callable[[], Awaitable[None]]


class BaseDaemon(ABC):
    processor: StoreInbox
    """Where the sources and the page put their events."""

    def __init__(
        self,
        settings: Settings,
        pipeline: Pipeline,
        store: Store,
        keys: Mapping[str, list[Webhook]],
    ) -> None:
        self.settings, self.pipeline, self.store = settings, pipeline, store
        self.sources = make_sources(settings, pipeline.profile, store)
        zone = zone_named(settings.timezone or "UTC")
        self.notifier = Notifier(settings.destinations, keys, store.writer, settings.shadow, zone)
        self.drift = Drift(pipeline)
        self._drift_monitor = DriftMonitor(self.drift, settings.shadow)
        self.track_record = TrackRecordMonitor(pipeline, settings.data_dir)
        self.clock = ClockMonitor()
        self.metrics = DaemonMetrics(self._gauges, store.outbox)
        self.observers: list[Callable[[Batch], None]] = [
            self._drift_monitor.observe,
            self.clock.observe,
            self.metrics.count,
            BatchLogger(),
        ]
        """Each is called with every batch that is folded here, once it is stored."""
        self.watchers: list[Callable[[Collection[str]], None]] = []
        """Each is called with the subjects whose chart or alerts have changed."""
        self.supervisor = Supervisor()
        self._needed_jobs: list[str] = []

    @property
    @abstractmethod
    def engines(self) -> Sequence[Engine]:
        """Together they hold every open stay and alert."""

    @abstractmethod
    def engine_of(self, subject: str | None) -> Engine:
        """The one that holds this subject, or would."""

    @property
    @abstractmethod
    def store_fault(self) -> str | None:
        """Why the data folder cannot be written, while it cannot."""

    def subject(self, name: str) -> Subject | None:
        return self.engine_of(name).subjects.get(name)

    def source_health(self) -> list[SourceHealth]:
        """What each source says of itself, unless it has stopped with an error."""
        return [
            health._replace(fault=self.supervisor.failure(health.name) or health.fault)
            for health in (source.health() for source in self.sources)
        ]

    @property
    def fault(self) -> str | None:
        """Why readings are not being taken, if they are not. It is public, and names no subject."""
        if self.store_fault:
            return f"the data folder cannot be written: {self.store_fault}"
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

    @property
    def unreadiness(self) -> str | None:
        """Why a health check fails, while it does."""
        return self.fault or self.gap or self.clock.fault

    @property
    def gap(self) -> str | None:
        """What is left undone although readings are being taken. Only a cluster can have one."""
        return None

    @asynccontextmanager
    async def running(self, **extra_jobs: Job) -> AsyncIterator[None]:
        """Work for as long as the block lasts, with these jobs besides the daemon's own.

        A job that fails is started again, and the daemon is not ready while an extra job is down.
        An error in the engine, the store or delivery ends the block instead: what is in memory
        can no longer be trusted, and a new start rebuilds it from the store.
        """
        self._needed_jobs += extra_jobs
        extra_jobs["clock"] = partial(self.clock.run, self.processor, self._last_alive())
        try:
            async with asyncio.TaskGroup() as group:
                tasks = await self._start(group)
                self._log_start()
                tasks.append(group.create_task(self.notifier.run()))
                tasks += [
                    group.create_task(self.supervisor.keep_running(name, job))
                    for name, job in (self._jobs() | extra_jobs).items()
                ]
                yield
                await self._finish()
                for task in tasks:
                    task.cancel()
        except* InputError as errors:
            raise _first(errors) from None

    @abstractmethod
    async def _start(self, group: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        """Get ready for input, and start the tasks that the daemon cannot do without."""

    def _last_alive(self) -> Millis | None:
        return self.store.last_alive()

    async def _finish(self) -> None:
        await self.notifier.finish()

    def _log_start(self) -> None:
        log.info("Started", profile=self.pipeline.profile.name, model=self.pipeline.shown_name)
        if self.pipeline.simulated:
            log.warning("The model was trained on simulated data")
        unmodelled = without_model(self.pipeline.profile, self.pipeline.models)
        for warning in *unmodelled, *self.settings.warnings():
            log.warning(warning)

    def _jobs(self) -> dict[str, Job]:
        settings = self.settings
        jobs: dict[str, Job] = {
            "drift": self._drift_monitor.run,
            "track record": self.track_record.run,
            "early messages": partial(keep_forgetting, self.store.writer),
        }
        for source in self.sources:
            jobs[source.health().name] = partial(source.run, self.processor)
        if settings.heartbeat_url:
            url, seconds = settings.heartbeat_url.get_secret_value(), settings.heartbeat_seconds
            jobs["heartbeat"] = partial(send_heartbeats, url, seconds, lambda: self.unreadiness)
        return jobs

    def _observe(self, batch: Batch) -> None:
        for observe in self.observers:
            observe(batch)

    def _tell_watchers(self, subjects: Collection[str | None]) -> None:
        """None stands for an alert with no subject, such as `broker_down`, which bears on all."""
        if None in subjects:
            subjects = {*subjects, *(name for each in self.engines for name in each.subjects)}
        names = [name for name in subjects if name]
        for watch in self.watchers:
            watch(names)

    def _gauges(self) -> Gauges:
        return Gauges(
            ready=not self.unreadiness,
            store_writable=not self.store_fault,
            subjects=sum(s.active for engine in self.engines for s in engine.subjects.values()),
            drift_findings=len(self._drift_monitor.findings),
            sources=self.source_health(),
        )


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
