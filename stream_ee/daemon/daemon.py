"""The single daemon: it joins the sources, the engine, the store and delivery on one loop."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from stream_ee.clinical.clock import now, surely_now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import Millis
from stream_ee.daemon.base import TICK_SECONDS, BaseDaemon, Job
from stream_ee.daemon.batch_processor import Batch, BatchProcessor
from stream_ee.daemon.settings import Settings
from stream_ee.daemon.stalls import StallDetector
from stream_ee.engine.engine import Engine, warm_up
from stream_ee.events.inputs import BROKER, Entry, Event, SourceUp, Start, Tick
from stream_ee.models.pipeline import Pipeline, load_pipeline
from stream_ee.notify.signing import signing_keys
from stream_ee.sources.mqtt import MqttSource
from stream_ee.store.database import belongs_to_a_cluster
from stream_ee.store.retention import erase_expired
from stream_ee.store.store import Store, open_store

_NOTICE_AFTER_SECONDS = 3
"""How long the store may be unwritable before the destinations are told. A brief lock is not."""


class Daemon(BaseDaemon):
    processor: BatchProcessor

    def __init__(self, settings: Settings, pipeline: Pipeline, store: Store) -> None:
        keys = signing_keys(settings.destinations, settings.signing_secret, settings.data_dir)
        super().__init__(settings, pipeline, store, keys)
        self.mqtt = next((each for each in self.sources if isinstance(each, MqttSource)), None)
        self.processor = BatchProcessor(
            store, pipeline, settings.timing, self.notifier.route, StallDetector()
        )
        self.processor.observers += [self._follow, self._observe]
        self.processor.give_way = self.notifier.catch_up
        self.engine = self.processor.engine

    @property
    def engines(self) -> Sequence[Engine]:
        return [self.engine]

    def engine_of(self, subject: str | None) -> Engine:
        return self.engine

    @property
    def store_fault(self) -> str | None:
        return self.processor.fault

    async def _start(self, group: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        warm_up(self.pipeline)
        start = Start(since=self.store.last_alive() or now(), shadow=self.settings.shadow)
        events: list[Event] = [start] if self.mqtt else [start, SourceUp()]
        await self.processor.record([Entry(now(), event) for event in events])
        return [group.create_task(self._tick())]

    def _jobs(self) -> dict[str, Job]:
        jobs = super()._jobs() | {"full-disk notice": self._tell_of_a_full_disk}
        if self.settings.retention is not None:
            jobs["retention"] = partial(self._erase_expired, self.settings.retention)
        return jobs

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            confirmed = {BROKER: self.mqtt.confirmed} if self.mqtt else None
            faults = (self.clock.fault,) if self.clock.fault else ()
            await self.processor.record([Entry(now(), Tick(confirmed=confirmed, faults=faults))])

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
            async with self.processor.lock:  # No subject may be erased while it is being loaded.
                more = erase_expired(
                    self.store, surely_now() - retention, keep=self.engine.subjects
                )
            await asyncio.sleep(TICK_SECONDS if more else 3600)

    def _follow(self, batch: Batch) -> None:
        changes = batch.outcome.changes
        if changes:
            self.notifier.wake()
        self._tell_watchers({*batch.outcome.subjects, *(each.alert.subject for each in changes)})


def refuse_a_workers_folder(settings: Settings) -> None:
    if belongs_to_a_cluster(settings.data_dir):
        raise InputError(
            f"{settings.data_dir} belongs to a cluster's worker, and a single daemon would put it "
            "out of step. Use --broker nats://…, or another --data-dir."
        )


@contextmanager
def open_daemon(settings: Settings) -> Iterator[Daemon]:
    """A daemon that holds its data folder, and is yet to run."""
    pipeline = load_pipeline(load_profile(settings.profile), settings.model)
    refuse_a_workers_folder(settings)
    with open_store(settings.data_dir, pipeline) as store:
        yield Daemon(settings, pipeline, store)
