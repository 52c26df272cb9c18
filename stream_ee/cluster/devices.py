"""The source that takes what devices publish to the NATS servers over MQTT."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic
from typing import Any

from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.cluster.address import PAUSE_SECONDS, CancellableClient, in_plain_words
from stream_ee.cluster.connection import JetStream
from stream_ee.cluster.device_queue import STRETCH, DeviceQueue, Queued, subjects_under, topic_of
from stream_ee.events.inputs import BROKER
from stream_ee.formats.messages.parse import Parser
from stream_ee.logs import log
from stream_ee.sources.parsed_messages import ParsedMessages
from stream_ee.sources.source import BATCH, Inbox, SourceHealth

_SECONDS_TO_PREPARE, _SECONDS_TO_CONNECT = 60, 3
_SECONDS_TO_STORE = 0.005
"""A message is heard about this long before the queue has it."""
_SECONDS_TO_GATHER = 0.05
"""The least between two batches, but in a backlog. A batch costs far more than a message in it."""


class DeviceClient(CancellableClient):
    """A client that survives a topic that is not UTF-8, which the server lets through.

    nats-py would stop reading, and every QoS 0 message would be lost until its pings had failed.
    It has no public way to decode a subject, so this overrides a private method.
    """

    def _build_message(self, sid: int, subject: bytes, *rest: Any) -> Msg:
        if not subject.isascii():
            subject = subject.decode(errors="replace").encode()
        return super()._build_message(sid, subject, *rest)  # type: ignore[no-any-return]


class DeviceSource:
    """Every worker calls `prepare` at its start. One at a time calls `run`."""

    def __init__(self, jetstream: JetStream, address: str, prefix: str, parser: Parser) -> None:
        self._jetstream, self._address, self._prefix = jetstream, address, prefix
        self._parser, self._queue = parser, DeviceQueue(jetstream, prefix)
        self._fault: str | None = "not started yet"
        self._heard = asyncio.Event()
        self._stored: set[object] = set()
        """The messages in the latest batch, which come again if they could not be deleted."""
        self._mark: tuple[float, int] | None = None
        """A time, and the queue's end at that time. A busy queue may never be empty."""
        self.confirmed = -math.inf
        """What the devices sent up to this time, on the monotonic clock, has been stored."""

    def health(self) -> SourceHealth:
        return SourceHealth(BROKER, self._address, self._fault)

    async def prepare(self) -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_PREPARE):
                await self._jetstream.retrying(self._queue.create)
        except TimeoutError:
            raise InputError(
                f"Cannot make the queue for MQTT messages at {self._address}: "
                f"{self._jetstream.error}. Check that {self._jetstream.copies} servers run there, "
                "with JetStream."
            ) from None

    async def run(self, inbox: Inbox) -> None:
        self._fault = "reading the messages that waited"
        passing: asyncio.Queue[Msg] = asyncio.Queue(BATCH)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(passing))
                tasks.create_task(self._take_unacknowledged(inbox, passing))
                tasks.create_task(self._take_acknowledged(inbox))
        finally:
            self._fault = "not taking messages"

    async def _listen(self, passing: asyncio.Queue[Msg]) -> None:
        """On a connection of its own, so that no flood from devices holds up the log or a lease."""
        jetstream = self._jetstream

        async def hear(message: Msg) -> None:
            if (message.headers or {}).get("Nmqtt-Pub", "0") == "0":
                await passing.put(message)
            else:
                self._heard.set()

        while True:
            server = jetstream.server
            with suppress(NatsError, TimeoutError):
                async with (
                    asyncio.timeout(_SECONDS_TO_CONNECT) as connecting,
                    server.connected(DeviceClient, jetstream.note_error) as client,
                ):
                    connecting.reschedule(None)
                    await client.subscribe(subjects_under(self._prefix), cb=hear)
                    while client.is_connected and server is jetstream.server:  # noqa: ASYNC110
                        await asyncio.sleep(PAUSE_SECONDS)

    async def _take_unacknowledged(self, inbox: Inbox, passing: asyncio.Queue[Msg]) -> None:
        """The servers do not store QoS 0, so it is heard only as it is sent."""
        while True:
            batch = [await passing.get()]
            batch += [passing.get_nowait() for _ in range(min(passing.qsize(), BATCH - 1))]
            await self._record(inbox, batch)

    async def _take_acknowledged(self, inbox: Inbox) -> None:
        taken = 0
        while True:
            was_heard, began = self._heard.is_set(), monotonic()
            self._heard.clear()
            try:
                taken, is_all = await self._take(inbox, min(2 * taken + STRETCH, BATCH))
            except NatsError as error:
                self._fault = f"the NATS servers do not answer: {in_plain_words(error)}"
                await self._jetstream.recover(error)
                continue
            if is_all:
                # What was heard before this look may have been stored only after it.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS_TO_GATHER if was_heard else PAUSE_SECONDS):
                        await self._heard.wait()
                rest = began + _SECONDS_TO_GATHER - monotonic() if taken else 0
                await asyncio.sleep(max(rest, _SECONDS_TO_STORE))

    async def _take(self, inbox: Inbox, most: int) -> tuple[int, bool]:
        """Returns how many it took, and whether there were no more."""
        asked = monotonic()
        batch, is_all = await self._queue.oldest(most)
        if new := [each for each in batch if (each.place, each.time) not in self._stored]:
            await self._record(inbox, new)
            self._stored = {(each.place, each.time) for each in batch}
        await self._queue.delete(batch)
        if is_all:
            self._confirm(asked)
        elif not self._mark:
            self._mark = monotonic(), await self._queue.end()
        elif batch[-1].place >= self._mark[1]:
            self._confirm(self._mark[0])
        return len(batch), is_all

    def _confirm(self, time: float) -> None:
        if self._fault:
            log.info("Taking MQTT messages", broker=self._address)
        self.confirmed, self._fault, self._mark = time, None, None

    async def _record(self, inbox: Inbox, messages: Iterable[Msg | Queued]) -> None:
        parsed, arrived = ParsedMessages(self._parser), now()
        for message in messages:
            # It stands for bytes that are not UTF-8. No name may hold a control character.
            topic = topic_of(message.subject).replace("\ufffd", "\x1a")
            parsed.add(self._prefix, topic, message.data, arrived)
        await inbox.record(parsed.entries, parsed.refusals)
