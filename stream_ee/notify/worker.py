"""Empties one destination's queue: by urgency, at least once, and in order for each alert."""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import SECOND
from stream_ee.logs import log
from stream_ee.notify.attempt import Failure, Send
from stream_ee.store.outbox import LONGEST_WAIT, DeliveryState, Outbox, QueuedDelivery
from stream_ee.store.writer import Writer

AT_ONCE = 8
FIRST_WAIT = 1.0
"""Seconds before the second attempt. The wait then doubles each time."""
LONGEST_PAUSE = 3600
"""The most seconds that a receiver can ask to be left alone for."""
MOST_REFUSALS = 8
"""A 3xx or 4xx may come from a receiver that is being updated, so it gets a few tries too."""

_POLL = 0.25
_PROMPT = 0.1
"""Seconds. A receiver that takes nothing for this long is not held up by us."""
_READ_AHEAD = 128
"""Deliveries. To find the most urgent sorts the whole queue, so it is not done for each one."""


class DeliveryWorker:
    def __init__(
        self,
        name: str,
        send: Send,
        writer: Writer,
        shadow: Collection[str],
        at_once: int,
        on_duty: Callable[[], bool],
    ) -> None:
        self.name, self._send = name, send
        self._writer, self._outbox = writer, Outbox(writer.db)
        self._shadow, self._at_once, self._on_duty = shadow, at_once, on_duty
        self._woken = asyncio.Event()
        self._next: deque[QueuedDelivery] = deque()
        self._next_expires = 0.0
        self._moved_on = asyncio.Event()
        self.in_flight: set[str] = set()
        """The alerts that have an attempt under way."""
        self.error: str | None = None
        """Why the latest attempt failed, if it did."""
        self._paused_until = 0.0
        self._pauses = 0
        """How often the receiver has asked for a pause since it last took something."""
        self._unstored: asyncio.Queue[tuple[str, str, Sequence[str]]] = asyncio.Queue()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as attempts:
            attempts.create_task(self._deliver_unstored())
            while True:
                self._woken.clear()
                if self._has_room(urgency=0):
                    self._read_ahead()
                while self._next and self._has_room(self._next[0].urgency):
                    delivery = self._next.popleft()
                    self.in_flight.add(delivery.alert_id)
                    attempts.create_task(self._deliver(delivery))
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL):
                        await self._woken.wait()
                    self._moved_on.set()

    def wake(self) -> None:
        """Call when the outbox has changed, as what is new there may be the most urgent."""
        self._next.clear()
        self._woken.set()

    async def catch_up(self) -> None:
        """Wait for as long as there is something to send, and the receiver takes it promptly."""
        with suppress(TimeoutError):
            while (self.in_flight or self._woken.is_set()) and not self.error:
                self._moved_on.clear()
                async with asyncio.timeout(_PROMPT):
                    await self._moved_on.wait()

    def resume(self) -> None:
        """End any pause, because a person has asked for a test or a retry."""
        self._paused_until = 0
        self.wake()

    def send_unstored(self, id: str, body: str, pages: Sequence[str] = ()) -> None:
        """Deliver a notification from memory, for when the outbox cannot be written."""
        self._unstored.put_nowait((id, body, pages))

    def _read_ahead(self) -> None:
        """One delivery for each alert, and none for an alert that has an attempt under way."""
        if not self._next or time.monotonic() >= self._next_expires:
            firsts: dict[str, QueuedDelivery] = {}
            for each in self._outbox.due(self.name, now(), _READ_AHEAD, self._shadow):
                if each.alert_id not in self.in_flight:
                    firsts.setdefault(each.alert_id, each)
            self._next = deque(firsts.values())
            self._next_expires = time.monotonic() + _POLL

    def _has_room(self, urgency: int) -> bool:
        """Where several may be under way, as many again are kept for pages that cannot wait."""
        if time.monotonic() < self._paused_until or not self._on_duty():
            return False
        most = 1 if self._pauses else self._at_once
        return len(self.in_flight) < (2 * most if most > 1 and urgency == 0 else most)

    async def _deliver(self, delivery: QueuedDelivery) -> None:
        pages = self._outbox.pages(delivery.alert_id, self.name)
        failure = await self._attempt(delivery.id, delivery.body, pages)
        refused = bool(failure and failure.refused)
        reason = failure.reason if failure else None
        state: DeliveryState = "pending" if failure else "delivered"
        if refused and delivery.refused + 1 >= MOST_REFUSALS:
            state = "failed"
            log.error("Gave up on a notification", to=self.name, id=delivery.id, reason=reason)
        due = now() + round(back_off(delivery.attempts + 1) * SECOND) if failure else now()
        mark = partial(self._outbox.mark, delivery.seq, state, now(), reason, due, refused)
        while True:
            # On a full disk, wait rather than send the same notification over and over.
            with suppress(sqlite3.OperationalError):
                await self._writer.write(mark, durable=False)  # At worst it is sent again.
                break
            await asyncio.sleep(1)
        if failure:
            # Keeps a dead receiver with a long queue from taking the processor from scoring.
            await asyncio.sleep(_POLL)
        self.in_flight.remove(delivery.alert_id)
        self._woken.set()

    async def _deliver_unstored(self) -> None:
        while True:
            notification = await self._unstored.get()
            attempts = refusals = 0
            while refusals < MOST_REFUSALS:
                if time.monotonic() < self._paused_until:
                    await asyncio.sleep(_POLL)
                elif failure := await self._attempt(*notification):
                    attempts, refusals = attempts + 1, refusals + failure.refused
                    await asyncio.sleep(back_off(attempts))
                else:
                    break

    async def _attempt(self, id: str, body: str, pages: Sequence[str]) -> Failure | None:
        failure = await self._send(id, body, pages)
        if failure is None:
            if self.error:
                log.info("Delivering again", to=self.name)
            self.error, self._pauses = None, 0
            return None
        if failure.reason != self.error:
            log.warning("Cannot deliver, and will retry", to=self.name, reason=failure.reason)
        self.error = failure.reason
        if failure.pause is not None:
            # Attempts that were under way together count as one request for a pause.
            self._pauses += time.monotonic() >= self._paused_until
            pause = min(failure.pause or back_off(self._pauses), LONGEST_PAUSE)
            self._paused_until = max(self._paused_until, time.monotonic() + pause)
        return failure


def back_off(failures: int) -> float:
    """Seconds to wait after this many failures in a row."""
    return min(FIRST_WAIT * 2.0 ** min(failures - 1, 16), LONGEST_WAIT)
