"""All of delivery, as the daemon sees it."""

import asyncio
import sqlite3
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import httpx2
from standardwebhooks import Webhook

from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.errors import InputError
from stream_ee.engine.alert import Alert
from stream_ee.events.notification import Notification, sent_id
from stream_ee.logs import log
from stream_ee.notify.attempt import Failure, Send
from stream_ee.notify.destination import Destination
from stream_ee.notify.links import with_link
from stream_ee.notify.notices import resumed_notice, stopped_notice, trial_notice
from stream_ee.notify.routing import recipients
from stream_ee.notify.senders import http_client, webhook_sender
from stream_ee.notify.signing import signing_keys
from stream_ee.notify.worker import AT_ONCE, DeliveryWorker
from stream_ee.store.outbox import NewDelivery, Outbox
from stream_ee.store.writer import Writer

STEADY = 5.0
"""Seconds that monitoring must keep working before it is announced as back."""

_FINISH = 2
"""Seconds that an attempt under way gets to finish when the daemon stops."""


class DestinationStatus(NamedTuple):
    name: str
    conditions: tuple[Condition, ...] | None
    only_escalated: bool
    error: str | None
    """Why notifications are not reaching it, in plain words, while they are not."""
    pending: int
    failed: int
    unreached: int
    """Open alerts with a page that was tried and has not arrived."""
    units: tuple[str, ...] | None


class Notifier:
    """Runs a worker for each recipient, so that none of them waits for another.

    `keys` sign the webhooks. `shadow` lists the conditions that are in shadow mode. Messages for
    people give their times in `zone`.
    """

    def __init__(
        self,
        destinations: Sequence[Destination],
        keys: Mapping[str, list[Webhook]],
        writer: Writer,
        shadow: Sequence[str] = (),
        zone: tzinfo = UTC,
    ) -> None:
        self._writer, self._outbox, self._shadow = writer, Outbox(writer.db), shadow
        self.page_url: str | None = None
        """Where people open the ward page. Once it is set, each notification links to it."""
        self.shard: str | None = None
        self.on_duty: Callable[[], bool] = lambda: True
        """Whether to deliver from the outbox. Of a cluster's workers, one does at a time."""
        self._http = http_client()
        self._destinations: dict[str, Destination] = {}
        self._workers: dict[str, DeliveryWorker] = {}
        for name, destination, send in _senders(destinations, keys, self._http, zone):
            at_once = AT_ONCE if destination.is_webhook else 1
            self._destinations[name] = destination
            self._workers[name] = DeliveryWorker(
                name, self._linking(send), writer, shadow, at_once, lambda: self.on_duty()
            )
        self._added = asyncio.Event()
        self._stopped: Notification | None = None
        self._resuming: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        """Deliver until cancelled."""
        if not self._workers:
            log.warning("No webhook or destination is set, so alerts show only on the ward page")
        # Name look-ups use the loop's threads. Those of a dead destination must not hold them all.
        threads = ThreadPoolExecutor(2 * AT_ONCE * (len(self._workers) + 1))
        asyncio.get_running_loop().set_default_executor(threads)
        async with self._http, asyncio.TaskGroup() as group:
            if self.on_duty():
                group.create_task(self.adopt_queue())
            if self._shadow:
                group.create_task(self._withhold())
            for worker in self._workers.values():
                group.create_task(worker.run())

    async def finish(self) -> None:
        """Let attempts under way end, which spares their receivers a repeat after a restart."""
        for _ in range(_FINISH * 20):
            if any(worker.in_flight for worker in self._workers.values()):
                await asyncio.sleep(1 / 20)

    def route(self, alert: Alert, told: Collection[str]) -> list[str]:
        """The names of the destinations that are told of a change to this alert."""
        return recipients(alert, self._destinations, told)

    def wake(self) -> None:
        """Call when notifications have been added to the outbox."""
        self._added.set()
        for worker in self._workers.values():
            worker.wake()

    async def catch_up(self, seconds: float) -> None:
        """Wait, for this long at most, while notifications are going out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(worker.catch_up() for worker in self._workers.values()))

    async def send_test(self, by: str, destination: str | None = None) -> bool:
        """Queue a test for one destination, or for all. False if there is none to test."""
        names = [name for name in self._workers if destination in (None, name)]
        test = trial_notice(by)
        id, body = test.data.id, test.model_dump_json()
        tests = [NewDelivery(id, id, name, body, now()) for name in names]
        await self._writer.write(partial(self._outbox.add, tests))
        self.resume(names)
        return bool(names)

    async def retry(self, seq: int) -> bool:
        """Try a waiting or failed delivery now. False if there is none by that number."""
        return await self._retry(partial(self._outbox.retry, seq)) > 0

    async def retry_all(self, destination: str | None = None) -> int:
        """Try all that one destination, or every one, has not received. Returns how many."""
        return await self._retry(partial(self._outbox.retry_all, destination))

    def resume(self, names: Iterable[str]) -> None:
        """End any pause that these destinations asked for."""
        for name in self._workers.keys() & names:
            self._workers[name].resume()

    def status(self) -> list[DestinationStatus]:
        statuses = []
        for name, each in self._destinations.items():
            backlog = self._outbox.backlog(name, self._shadow)
            error = self._workers[name].error
            if count := backlog.unreached:
                alerts = "1 open alert has" if count == 1 else f"{count} open alerts have"
                error = error or f"{alerts} not reached it yet"
            statuses.append(
                DestinationStatus(
                    name, each.conditions, each.only_escalated, error, *backlog, each.units
                )
            )
        return statuses

    def monitoring_stopped(self, reason: str, certain: bool = True) -> None:
        """Tell every destination, once, and without the store."""
        if self._resuming:
            self._resuming.cancel()
            self._resuming = None
        if not self._stopped:
            log.error("Telling every destination that monitoring has stopped", reason=reason)
            self._stopped = notice = stopped_notice(reason, certain)
            for worker in self._workers.values():
                worker.send_unstored(f"{notice.data.id}-raised-1", notice.model_dump_json())

    def monitoring_resumed(self) -> None:
        """Say so once it has lasted, since a nearly full disk can fail and recover each second."""
        if self._stopped and not self._resuming:
            loop = asyncio.get_running_loop()
            self._resuming = loop.call_later(STEADY, self._announce_resumed, self._stopped)

    def _linking(self, send: Send) -> Send:
        """The link is added at each attempt, so one that has waited has the present address."""

        async def send_with_link(id: str, body: str, pages: Sequence[str] = ()) -> Failure | None:
            linked = with_link(body, self.page_url, self.shard) if self.page_url else body
            id, *pages = (sent_id(each, self.shard) for each in (id, *pages))
            return await send(id, linked, pages)

        return send_with_link

    def _announce_resumed(self, stopped: Notification) -> None:
        self._stopped = self._resuming = None
        id, body = stopped.data.id, resumed_notice(stopped).model_dump_json()
        for worker in self._workers.values():
            worker.send_unstored(f"{id}-resolved-1", body, [f"{id}-raised-1"])

    async def adopt_queue(self) -> None:
        """Fit what an earlier run left undelivered to this run's destinations and shadow mode."""
        while True:
            with suppress(sqlite3.OperationalError):
                await self._writer.write(partial(self._outbox.release_withheld, self._shadow))
                await self._writer.write(partial(self._outbox.apply_shadow, self._shadow))
                count = await self._reroute()
                break
            await asyncio.sleep(1)
        if count:
            log.warning(
                "Notifications were waiting for a destination that is no longer set. "
                "They go to those that now take their condition, or wait for one",
                count=count,
            )
        self.wake()

    async def _withhold(self) -> None:
        """Mark what shadow mode forbids. Workers never send it, whether or not it is marked."""
        while await self._added.wait():
            self._added.clear()
            if self.on_duty():
                with suppress(sqlite3.OperationalError):
                    await self._writer.write(partial(self._outbox.apply_shadow, self._shadow))

    async def _retry(self, requeue: partial[list[str]]) -> int:
        names = await self._writer.write(requeue)
        await self._reroute()
        self.resume(names)
        self.wake()
        return len(names)

    async def _reroute(self) -> int:
        if routes := self._outbox.new_routes(self._workers, self.route):
            await self._writer.write(partial(self._outbox.reroute, routes))
        return len(routes)


async def check_destinations(
    destinations: Sequence[Destination], secret: str | None, data_dir: Path
) -> AsyncIterator[tuple[str, str | None]]:
    """Send each recipient a test, without the store. Yields its name, and what went wrong."""
    if not destinations:
        return
    keys = signing_keys(destinations, secret, data_dir, make_own=False)
    async with http_client() as http:
        for name, _, send in _senders(destinations, keys, http, UTC):
            test = trial_notice()
            failure = await send(test.data.id, test.model_dump_json())
            yield name, failure.reason if failure else None


def _senders(
    destinations: Sequence[Destination],
    keys: Mapping[str, list[Webhook]],
    http: httpx2.AsyncClient,
    zone: tzinfo,
) -> Iterator[tuple[str, Destination, Send]]:
    for each in destinations:
        if each.is_webhook:
            yield each.name, each, webhook_sender(each, keys[each.name], http)
        elif find_spec("apprise"):
            from stream_ee.notify.services import service_senders

            yield from ((name, each, send) for name, send in service_senders(each, zone).items())
        else:
            raise InputError(
                f'The destination {each.name} needs Apprise: pip install ".[apprise]" in a clone.'
            )
