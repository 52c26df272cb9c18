"""A cluster's worker. It follows the log, serves the whole ward, and does its share of the work."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from secrets import token_hex
from time import monotonic

from stream_ee import logs
from stream_ee.clinical.time import Millis
from stream_ee.cluster.agreement import digest_of, disagreement, scoring_of
from stream_ee.cluster.changes import Changes
from stream_ee.cluster.decisions import Decisions, SharedStore
from stream_ee.cluster.devices import DeviceSource
from stream_ee.cluster.inbox import ClusterInbox, ClusterWriter, DeviceInbox
from stream_ee.cluster.inputs import Added, Inputs, partition_of
from stream_ee.cluster.leases import LEASE_SECONDS, Lease, LeaseBucket, holding
from stream_ee.cluster.log import Log
from stream_ee.cluster.metrics import ClusterMetrics
from stream_ee.cluster.overview import DELIVERY, DEVICES, UPKEEP, Overview
from stream_ee.cluster.partition import Partition, WorkerResources
from stream_ee.cluster.registry import Registry
from stream_ee.cluster.replica import Applied, Replica
from stream_ee.cluster.requests import answer_requests
from stream_ee.cluster.roster import Duty, Roster, WorkerStatus
from stream_ee.cluster.upkeep import keep_clearing_traces, keep_up
from stream_ee.daemon.base import BaseDaemon, Job
from stream_ee.daemon.settings import Settings
from stream_ee.engine.engine import Engine
from stream_ee.engine.subject import Subject
from stream_ee.models.pipeline import Pipeline
from stream_ee.notify.signing import signing_keys
from stream_ee.sources.source import SourceHealth
from stream_ee.store.audit import AuditLog
from stream_ee.store.authorities import AuthorityRecords
from stream_ee.store.census import Census
from stream_ee.store.fhir_records import FhirRecords
from stream_ee.store.rows import ISSUED_COLUMNS
from stream_ee.store.store import Store
from stream_ee.store.users import Users

GIVE_UP_SECONDS = 15
"""A worker that lags behind the log for longer leaves its duties to others. No election does."""
_NOTICE_AFTER_SECONDS = 30
"""How long monitoring may be interrupted before the destinations are told. A failover is not."""
_TIME = ISSUED_COLUMNS.index("time")


class Worker(BaseDaemon):
    def __init__(
        self,
        settings: Settings,
        pipeline: Pipeline,
        store: Store,
        log: Log,
        leases: LeaseBucket,
        registry: Registry,
        devices: DeviceSource,
        partitions: int,
    ) -> None:
        self.log, self._jetstream, self._leases, self._devices = log, log.jetstream, leases, devices
        inputs = Inputs(store.db, partitions)
        shared = self._shared = SharedStore(store, inputs)
        self._changes = log_changes(store, inputs, shared)
        self.replica = Replica(store.db, log, self._changes)
        store.writer = ClusterWriter(store.db, self.replica, inputs, self._lock)
        # A key that this worker made for itself would be unknown to the others.
        keys = signing_keys(
            settings.destinations, settings.signing_secret, settings.data_dir, make_own=False
        )
        super().__init__(settings, pipeline, store, keys)
        self.name = settings.worker_name or f"{socket.gethostname()}:{settings.address[1]}"
        self.notifier.on_duty = lambda: False
        self.processor = ClusterInbox(store, self.replica, inputs, self._observe)
        self._device_inbox = DeviceInbox(
            store, self.replica, inputs, self._observe, lambda n: n not in self._unowned
        )
        self._devices_heard = monotonic()
        resources = WorkerResources(
            partitions=partitions,
            settings=settings,
            pipeline=pipeline,
            store=store,
            inputs=inputs,
            shared=shared,
            replica=self.replica,
            route=self.notifier.route,
            observe=self._observe,
            devices_behind=lambda: monotonic() - self._devices_heard,
            faults=lambda: self.overview.faults,
            on_owning=lambda: self._roster.announce(),
        )
        self._partitions = [Partition(number, resources) for number in range(partitions)]
        self._roster = Roster(
            leases,
            {each.name: partial(self._own, each) for each in self._partitions},
            {
                DEVICES: self._role(DEVICES, lambda: self._devices.run(self._device_inbox)),
                DELIVERY: self._deliver,
                UPKEEP: self._role(UPKEEP, partial(keep_up, settings, store, shared, registry)),
            },
            self._status,
        )
        self._roster.listeners.append(self._review)
        self._identity = WorkerStatus(
            name=self.name, settings=digest_of(settings), scoring=scoring_of(settings, pipeline)
        )
        self._unowned: set[int] = set()
        self._unmonitored: set[int] = set()
        self._warned: list[str] = []
        self.silent_shards: set[str] = set()
        self.metrics.registry.register(ClusterMetrics(lambda: self.overview))

    @property
    def engines(self) -> Sequence[Engine]:
        return [each.engine for each in self._partitions]

    def engine_of(self, subject: str | None) -> Engine:
        return self._partition_of(subject).engine

    def subject(self, name: str) -> Subject | None:
        return self._partition_of(name).subject(name)

    def is_monitored(self, subject: str) -> bool:
        return self._partition_of(subject).number not in self._unmonitored

    @property
    def overview(self) -> Overview:
        silent = sorted(self.silent_shards)
        return Overview(self._roster.workers, len(self._partitions), self._leases.servers, silent)

    @property
    def is_in_touch(self) -> bool:
        return self.lag < LEASE_SECONDS

    @property
    def lag(self) -> float:
        """Seconds since this worker was sure to know all that the cluster has done."""
        return max(self._roster.age, self.replica.lag)

    @property
    def store_fault(self) -> str | None:
        return self.replica.fault

    @property
    def fault(self) -> str | None:
        if not (self.store_fault or self.is_in_touch):
            return f"the worker {self.name} cannot reach the cluster: {self._jetstream.error}"
        return super().fault

    @property
    def gap(self) -> str | None:
        behind = f"the devices' messages have waited for over {GIVE_UP_SECONDS} s"
        return self.overview.gap or (None if self._is_fed else behind)

    @property
    def _is_fed(self) -> bool:
        return monotonic() - self._devices_heard < GIVE_UP_SECONDS

    def source_health(self) -> list[SourceHealth]:
        nobody = self._devices.health()._replace(fault="no worker is taking the devices' messages")
        return [self.overview.devices or nobody, *super().source_health()]

    async def _start(self, group: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        following = group.create_task(self.replica.follow())
        await self.replica.catch_up()
        self._identity.joined = self.replica.position
        self.replica.listeners.append(self._follow)
        for partition in self._partitions:
            await partition.load()
        await self.replica.catch_up()
        # On a quiet log, catching up may end before the first read, and writes would be refused.
        await self.replica.until(lambda: self.replica.is_current)
        return [following, group.create_task(self._roster.run())]

    def _last_alive(self) -> Millis | None:
        return self._shared.last_alive(0)

    async def _finish(self) -> None:
        await self._roster.leave()

    def _jobs(self) -> dict[str, Job]:
        jobs = super()._jobs()
        jobs["requests"] = partial(answer_requests, self.store.folder, self.store.writer)
        jobs["outage notice"] = self._tell_of_an_outage
        if self.settings.retention is not None:
            jobs["retention"] = partial(keep_clearing_traces, self.store)
        return jobs

    def _partition_of(self, subject: str | None) -> Partition:
        return self._partitions[partition_of(subject, len(self._partitions))]

    def _lock(self, name: str) -> AbstractAsyncContextManager[None]:
        lease = Lease(self._leases, f"lock-{name}", token_hex(8))
        return holding(self._jetstream, lease, lambda: not self._unfitness())

    def _unfitness(self) -> str | None:
        """Why this worker should leave all work to the others, while it should."""
        if self.store_fault:
            return f"its data folder cannot be written: {self.store_fault}"
        if self.replica.lag > GIVE_UP_SECONDS:
            return "it cannot keep up with the log"
        return disagreement(self._identity, self._roster.workers)

    async def _follow(self, applied: Applied) -> None:
        """Bring what is in memory up to date with a record that has just been stored."""
        outbox = self.store.outbox
        for change, result in zip(applied.changes, applied.results, strict=True):
            if isinstance(result, Added):
                for number in result.ids:
                    self._partitions[number].inputs_added.set()
            elif isinstance(result, Decisions):
                await self._partitions[result.partition].follow(result)
                rows = result.rows
                if not self._partitions[result.partition].is_owned_here:
                    self.clock.hear((row[0], row[_TIME]) for row in rows.assessments)
                if rows.deliveries:
                    self.notifier.wake()
                alerted = (name for _, name, kind, *_ in rows.alerts if kind != "unmonitored")
                self._tell_watchers({*(name for name, *_ in rows.subjects), *alerted})
            elif self._changes.is_call_of(change, outbox.add, outbox.retry, outbox.retry_all):
                # A person has asked for a test or a retry, perhaps on another worker's page.
                self.notifier.resume(each.name for each in self.notifier.status())

    def _status(self) -> WorkerStatus:
        roles = [role for role in (DEVICES, DELIVERY, UPKEEP) if self._roster.holds(role)]
        status = self._identity.model_copy()
        status.fault, status.clock_fault = self._unfitness(), self.clock.fault
        if not status.fault:
            status.partitions = [
                each.number
                for each in self._partitions
                if each.is_owned_here and not self.supervisor.failure(each.name)
            ]
            status.roles = roles
        if DEVICES in status.roles:
            health = self._devices.health()
            status.devices = health._replace(fault=self.supervisor.failure(DEVICES) or health.fault)
            status.devices_behind = monotonic() - max(self._devices.confirmed, self._devices_heard)
        if UPKEEP in status.roles and (failure := self.supervisor.failure(UPKEEP)):
            status.warning = f"{self.name} cannot save checkpoints or apply retention: {failure}."
        if DELIVERY in status.roles:
            status.destinations = {each.name: each.error for each in self.notifier.status()}
        return status

    def _review(self) -> None:
        overview = self.overview
        for warning in overview.warnings:
            if warning not in self._warned:
                logs.log.warning(warning)
        self._warned = overview.warnings
        for each in overview.workers:
            if each.devices_behind is not None:
                # Workers' clocks may differ, so it counts from when the status was made at worst.
                made = monotonic() - self._roster.age - LEASE_SECONDS
                self._devices_heard = max(self._devices_heard, made - each.devices_behind)
        self._unowned, every = overview.unowned, set(range(overview.partitions))
        unknown = self._unowned if self.is_in_touch and self._is_fed else every
        changed, self._unmonitored = self._unmonitored ^ unknown, unknown
        self._tell_watchers([name for number in changed for name in self.engines[number].subjects])

    async def _own(self, partition: Partition, lease: Lease) -> None:
        await self.supervisor.keep_running(partition.name, partial(partition.own, lease))

    def _role(self, name: str, job: Job) -> Duty:
        async def duty(lease: Lease) -> None:
            async with asyncio.TaskGroup() as group:
                task = group.create_task(self.supervisor.keep_running(name, job))
                self._roster.announce()
                await lease.ending.wait()
                task.cancel()

        return duty

    async def _deliver(self, lease: Lease) -> None:
        """Not from a store that lags, as it may not show what another worker has delivered."""

        async def begin() -> None:
            await self.replica.catch_up()
            await self.notifier.adopt_queue()
            self.notifier.on_duty = lambda: lease.is_held and self.replica.is_current
            self.notifier.wake()

        await self._role(DELIVERY, begin)(lease)
        await self.notifier.finish()

    async def _tell_of_an_outage(self) -> None:
        """A worker that is cut off speaks for itself. Otherwise one speaks for all."""
        seconds = 0
        while True:
            await asyncio.sleep(1)
            self._review()
            overview, reason = self.overview, None
            if self._roster.age > LEASE_SECONDS or not (self.store_fault or self.is_in_touch):
                reason = f"the worker {self.name} cannot reach the NATS servers"
            elif overview.workers and overview.workers[0].name == self.name:
                reason = overview.gap or self.source_health()[0].fault or self.gap
            seconds = seconds + 1 if reason else 0
            if reason and seconds >= _NOTICE_AFTER_SECONDS:
                self.notifier.monitoring_stopped(reason, certain=False)
            elif not reason:
                self.notifier.monitoring_resumed()


def log_changes(store: Store, inputs: Inputs, shared: SharedStore) -> Changes:
    """Every change that a running daemon makes to its store.

    The servers keep the log under these names. So a name stays when its method is renamed.
    """
    census, outbox, users = Census(store), store.outbox, Users(store.db)
    return Changes(
        {
            "Inputs.add": inputs.add,
            "SharedStore.decide": shared.decide,
            "SharedStore.erase": shared.erase,
            "Outbox.add": outbox.add,
            "Outbox.mark": outbox.mark,
            "Outbox.retry": outbox.retry,
            "Outbox.retry_all": outbox.retry_all,
            "Outbox.reroute": outbox.reroute,
            "Outbox.apply_shadow": outbox.apply_shadow,
            "Outbox.release_withheld": outbox.release_withheld,
            "Users.put": users.put,
            "Users.revoke": users.revoke,
            "Users.restore": users.restore,
            "Users.open_session": users.open_session,
            "Users.end_session": users.end_session,
            "Census.set_key": census.set_key,
            "Census.set_movements": census.set_movements,
            "Census.receive": census.receive,
            "Census.merge": census.merge,
            "Census.keep": census.keep,
            "Census.reassign": census.reassign,
            "Census.forget": census.forget,
            "EarlyMessages.keep": census.early.keep,
            "EarlyMessages.forget": census.early.forget,
            "FhirRecords.save": FhirRecords(store.db).save,
            "AuthorityRecords.add": AuthorityRecords(store.db).add,
            "AuditLog.add": AuditLog(store.writer).add,
        }
    )
