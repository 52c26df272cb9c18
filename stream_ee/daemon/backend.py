"""The daemon, as the web server sees it."""

import asyncio
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from prometheus_client import generate_latest

from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import TECHNICAL, Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import Millis
from stream_ee.daemon.base import BaseDaemon
from stream_ee.engine.alert import Alert
from stream_ee.engine.chart import Chart
from stream_ee.engine.subject import Subject
from stream_ee.events.ids import Authorities
from stream_ee.events.inputs import Entry, Event
from stream_ee.events.validation import Validator
from stream_ee.models.drift import Finding
from stream_ee.sources.fhir.intake import FhirIntake
from stream_ee.sources.fhir.request import Receipt
from stream_ee.store.archive import Archive
from stream_ee.store.audit import AuditAction, AuditLog
from stream_ee.store.history import History
from stream_ee.store.users import User, Users, new_token, token_hash
from stream_ee.web.backend import DestinationHealth, Health
from stream_ee.web.views.track_record import TrackRecord

T = TypeVar("T")


class DaemonBackend:
    """Implements `web.backend.Backend`, where each method is described."""

    def __init__(self, daemon: BaseDaemon) -> None:
        self._daemon = daemon
        self.shard = daemon.settings.prefix if daemon.settings.shards else None
        self.pipeline, self.shadow = daemon.pipeline, daemon.settings.shadow
        self.validator = Validator(daemon.pipeline.profile, daemon.settings.timezone)
        self.expected_interval = daemon.engine_of(None).interval
        self._fhir = FhirIntake(
            self.validator,
            daemon.settings.timezone,
            daemon.settings.pseudonyms,
            daemon.store.writer,
            daemon.processor.record,
            daemon.settings.fhir_units,
            lambda name: daemon.engine_of(name).has_open_stay(name),
            Authorities(daemon.settings.same_authority),
        )
        self._users, self._audit = Users(daemon.store.db), AuditLog(daemon.store.writer)

    async def catch_up(self) -> None:
        pass

    def is_current(self) -> bool:
        return True

    async def user(self, token: str) -> User | None:
        return self._users.holding(token, now())

    async def shards(self, token: str) -> list[str]:
        return []

    async def open_session(self, user: User) -> str:
        hashed = token_hash(token := new_token())
        await self._daemon.store.writer.write(partial(self._users.open_session, user, hashed))
        return token

    async def end_session(self, token: str) -> None:
        if self._users.holding(token, now()):
            await self._daemon.store.writer.write(
                partial(self._users.end_session, token_hash(token))
            )

    async def audit(self, user: str, action: AuditAction, subjects: Iterable[str | None]) -> bool:
        return await self._audit.record(user, action, subjects, now())

    def health(self) -> Health:
        daemon = self._daemon
        every = (*self.pipeline.profile.labels, *TECHNICAL)
        tiers = {each.name: each.tiers for each in daemon.settings.destinations}
        destinations = [
            DestinationHealth(
                each.name,
                every if each.conditions is None else each.conditions,
                each.only_escalated,
                each.error,
                each.units,
                tiers[each.name],
            )
            for each in daemon.notifier.status()
        ]
        return Health(
            daemon.fault,
            daemon.store_fault,
            daemon.source_health(),
            destinations,
            daemon.gap,
            daemon.clock.fault,
        )

    def metrics(self) -> bytes:
        return generate_latest(self._daemon.metrics.registry)

    def subjects(self) -> Collection[Subject]:
        return [s for engine in self._daemon.engines for s in engine.subjects.values() if s.active]

    def subject(self, name: str) -> Subject | None:
        subject = self._daemon.subject(name)
        return subject if subject and subject.active else None

    def is_monitored(self, subject: str) -> bool:
        return True

    def open_alert(self, subject: str | None, condition: Condition) -> Alert | None:
        return self._daemon.engine_of(subject).alerts.open.get((subject, condition))

    def find_open_alert(self, id: str) -> Alert | None:
        alerts = (alert for engine in self._daemon.engines for alert in engine.alerts.open.values())
        return next((alert for alert in alerts if alert.id == id), None)

    def unmonitored_beds(self) -> list[Alert]:
        return [each for each in self._daemon.engine_of(None).alerts.open.values() if each.sender]

    def trend(
        self, subject: str, first: Millis, last: Millis, step: Millis, most: int
    ) -> NDArray[np.float64]:
        conditions = self.pipeline.profile.rated
        return History(self._daemon.store.db).trend(subject, conditions, first, last, step, most)

    def on_change(self, callback: Callable[[Collection[str]], None]) -> None:
        self._daemon.watchers.append(callback)

    async def chart(self, subject: str) -> Chart | None:
        def stored() -> Chart | None:
            with Archive(self._daemon.settings.data_dir) as archive:
                return archive.chart(subject) if History(archive.db).knows(subject) else None

        held = self._daemon.engine_of(subject).subjects.get(subject)
        return held.chart if held else await asyncio.to_thread(stored)

    async def read(self, query: Callable[[History], T], hidden: Collection[str] = ()) -> T:
        def run() -> T:
            with Archive(self._daemon.settings.data_dir) as archive:
                return query(History(archive.db, hidden))

        return await asyncio.to_thread(run)

    async def drift(self) -> Sequence[Finding]:
        return await asyncio.to_thread(self._daemon.drift.findings)

    def track_record(self) -> TrackRecord:
        if failure := self._daemon.supervisor.failure("track record"):
            text = f"The record cannot be kept: {failure}."
            return TrackRecord(model=self.pipeline.shown_name, state="failed", text=text)
        return self._daemon.track_record.latest

    def exclusive(self) -> AbstractAsyncContextManager[None]:
        return self._daemon.store.writer.exclusive("page")

    async def submit(self, event: Event, by: str) -> None:
        outcome = await self._daemon.processor.record([Entry(now(), event, by, "page")])
        for _, reason in outcome.refused:
            raise InputError(reason)

    async def take_fhir(self, body: bytes, sender: str, connection: Hashable = None) -> Receipt:
        return await self._fhir.take(body, sender, connection)

    async def send_test(self, by: str, destination: str | None = None) -> None:
        await self._daemon.notifier.send_test(by, destination)

    async def retry(self, seq: int) -> bool:
        return await self._daemon.notifier.retry(seq)

    async def retry_all(self, destination: str | None = None) -> None:
        await self._daemon.notifier.retry_all(destination)
