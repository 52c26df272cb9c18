"""The source that takes what devices publish to the NATS servers over MQTT.

A server acknowledges a QoS 1 message once a majority has it in the stream `$MQTT_msgs`, which
keeps it only while some consumer wants it. So this reads that stream through a durable consumer.
A stream of our own on the same subjects would miss acknowledged messages during its elections.
"""

import asyncio
import json
import string
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import AckPolicy, ConsumerConfig, ConsumerInfo, RetentionPolicy
from nats.js.errors import NotFoundError

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import Millis
from stream_ee.cluster.connection import CancellableClient
from stream_ee.events.inputs import BROKER
from stream_ee.formats.messages.parse import Parser
from stream_ee.logs import log
from stream_ee.sources.parsed_messages import ParsedMessages
from stream_ee.sources.source import BATCH, Inbox, SourceHealth

STREAM = "$MQTT_msgs"
_STORED = "$MQTT.msgs."
"""What the server puts before a message's subject to store it in that stream."""

# In seconds.
_ACK_WAIT = 0.5
"""It can be shorter than storing takes, since nothing is delivered again until we ask."""
_PULL_EXPIRES = 0.5
_REPEATS_EXPIRE = 2
_PULL_TIMEOUT = 3
_REQUEST_TIMEOUT = 1
_PAUSE = 0.25
_PREPARE_TIMEOUT = 60

_NO_MORE = ("404", "408")


class DeviceClient(CancellableClient):
    """A client that survives a topic that is not UTF-8, which the server lets through."""

    def _build_message(self, sid: int, subject: bytes, *rest: Any) -> Msg:
        if not subject.isascii():
            # No subject's name may hold a control character, so the message will be refused.
            subject = subject.decode(errors="replace").replace("\ufffd", "\x1a").encode()
        return super()._build_message(sid, subject, *rest)  # type: ignore[no-any-return]


class _Delivery(NamedTuple):
    id: tuple[int, int]
    """The message's place in the stream, and when it was stored there."""
    number: int
    """The consumer counts its deliveries, repeats included. So a gap shows a lost one."""
    message: Msg

    @classmethod
    def of(cls, message: Msg) -> Self:
        """`Msg.metadata` reads the same fields, at several times the cost."""
        _, place, number, stored, _ = message.reply.rsplit(".", 4)
        return cls((int(place), int(stored)), int(number), message)


class DeviceSource:
    """Every worker calls `prepare` at its start. One at a time calls `run`."""

    def __init__(
        self, client: Client, address: str, prefix: str, parser: Parser, replicas: int
    ) -> None:
        self._client, self._address, self._prefix = client, address, prefix
        self._parser, self._replicas = parser, replicas
        self._jetstream = client.jetstream(timeout=_REQUEST_TIMEOUT)
        self._subjects = subjects_under(prefix)
        # A name may hold no slash, and a consumer with % in its name never answers.
        self._consumer = "stream-ee-devices-" + quote(prefix, safe="").replace("%", "=")
        self._fault: str | None = "not started yet"
        self.confirmed: Millis = 0
        """What the devices sent up to this time has been stored."""
        self._stored: deque[set[tuple[int, int]]] = deque(maxlen=8)
        """The ids in the latest batches, which come again if their acknowledgements are lost."""

    def health(self) -> SourceHealth:
        return SourceHealth(BROKER, self._address, self._fault)

    async def check(self) -> SourceHealth:
        try:
            await self._jetstream.account_info()
        except NatsError as error:
            return SourceHealth(BROKER, self._address, _no_answer(error))
        return SourceHealth(BROKER, self._address)

    async def prepare(self) -> None:
        """From now on, the servers keep for us every message that they acknowledge."""
        deadline = asyncio.get_running_loop().time() + _PREPARE_TIMEOUT
        while True:
            try:
                return await self._create()
            except NatsError as error:
                if asyncio.get_running_loop().time() > deadline:
                    raise InputError(
                        f"Cannot make the queue for MQTT messages at {self._address}: {error}. "
                        f"Check that {self._replicas} servers run there, with JetStream."
                    ) from None
            await asyncio.sleep(_PAUSE)

    async def _create(self) -> None:
        jetstream = self._jetstream
        try:
            config = (await jetstream.stream_info(STREAM)).config
        except NotFoundError:
            # As the server does, but only when the first device connects.
            await jetstream.add_stream(
                name=STREAM,
                subjects=[f"{_STORED}>"],
                retention=RetentionPolicy.INTEREST,
                num_replicas=self._replicas,
            )
        else:
            # The server makes one copy for each of its `routes`, which often leave out its own.
            if (config.num_replicas or 1) < self._replicas:
                await jetstream.update_stream(config, num_replicas=self._replicas)
        try:
            await jetstream.consumer_info(STREAM, self._consumer)
        except NotFoundError:
            consumer = ConsumerConfig(
                durable_name=self._consumer,
                filter_subject=_STORED + self._subjects,
                ack_policy=AckPolicy.EXPLICIT,
                ack_wait=_ACK_WAIT,
                max_ack_pending=BATCH,  # So that one batch can hold all that must come again.
            )
            await jetstream.add_consumer(STREAM, consumer)

    async def run(self, inbox: Inbox) -> None:
        self._fault = "reading the messages that waited"
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._take_unacknowledged(inbox))
                tasks.create_task(self._take_acknowledged(inbox))
        finally:
            self._fault = "not taking messages"

    async def _take_unacknowledged(self, inbox: Inbox) -> None:
        """The servers do not store QoS 0, so it is heard only as it is sent."""
        heard: asyncio.Queue[Msg] = asyncio.Queue(BATCH)

        async def hear(message: Msg) -> None:
            if (message.headers or {}).get("Nmqtt-Pub", "0") == "0":
                await heard.put(message)

        async with self._subscribed(self._subjects, hear):
            while True:
                batch = [await heard.get()]
                batch += [heard.get_nowait() for _ in range(min(heard.qsize(), BATCH - 1))]
                await self._record(inbox, batch)

    async def _take_acknowledged(self, inbox: Inbox) -> None:
        while True:
            try:
                await self._take_until_gap(inbox)
            except (NatsError, TimeoutError) as error:
                if self._fault != (fault := _no_answer(error)):
                    log.warning("Cannot take MQTT messages", broker=self._address, reason=fault)
                self._fault = fault
                await asyncio.sleep(_PAUSE)

    async def _take_until_gap(self, inbox: Inbox) -> None:
        """Return if a delivery goes missing. What came after it is left to come again, in order."""
        info, repeats = await self._wait_for_repeats(inbox)
        backlog = (info.num_pending or 0) + (info.num_ack_pending or 0)
        expected = None if info.num_ack_pending else _deliveries(info) + 1
        replies: asyncio.Queue[Msg] = asyncio.Queue()
        address = self._client.new_inbox()
        async with self._subscribed(f"{address}.*", replies.put):
            for request in count():
                asked = now()
                if batch := await self._pull(f"{address}.{request}", replies, repeats):
                    first = expected or batch[0].number
                    expected = first + len(batch)
                    if [delivery.number for delivery in batch] != list(range(first, expected)):
                        return
                    await self._store(inbox, batch)
                self.confirmed = max(self.confirmed, batch[-1].id[1] // 10**6 if batch else asked)
                backlog, repeats = backlog - len(batch), 0
                if self._fault and (backlog <= 0 or not batch):
                    log.info("Taking MQTT messages", broker=self._address)
                    self._fault = None

    async def _wait_for_repeats(self, inbox: Inbox) -> tuple[ConsumerInfo, int]:
        """Wait until all that is unacknowledged is due to come again, and say how much that is."""
        deliveries, repeats = None, 0
        while True:
            try:
                info = await self._jetstream.consumer_info(STREAM, self._consumer)
            except NotFoundError:
                log.error("The servers have no queue for MQTT messages. Any sent since are lost.")
                await self._create()
                continue
            if not info.num_ack_pending or _deliveries(info) == deliveries:
                return info, repeats
            deliveries, repeats = _deliveries(info), await self._refuse_undeliverable(inbox, info)
            await asyncio.sleep(_ACK_WAIT + _PAUSE)

    async def _refuse_undeliverable(self, inbox: Inbox, info: ConsumerInfo) -> int:
        """Refuse unacknowledged messages whose topic has a tab or line break. Count the rest.

        The server stores one, but each delivery of it breaks the connection that carries it. So it
        would hold up every later message for good. Asking for it by its place is safe.
        """
        place, rest = info.ack_floor.stream_seq if info.ack_floor else 0, 0
        with suppress(NotFoundError):
            while info.delivered and place < info.delivered.stream_seq:
                found = await self._jetstream.get_msg(
                    STREAM, place + 1, _STORED + self._subjects, next=True
                )
                assert found.seq is not None
                place, subject = found.seq, found.subject or ""
                if set(subject) & set(string.whitespace):
                    await self._record(inbox, [Msg(self._client, subject, data=found.data or b"")])
                    await self._jetstream.delete_msg(STREAM, place)
                else:
                    rest += 1
        return rest

    async def _pull(self, reply: str, replies: asyncio.Queue[Msg], repeats: int) -> list[_Delivery]:
        """The next batch. Any repeats come by themselves, and are given time to come whole.

        The timeout also drops what a worker was sent just before it froze.
        """
        most, seconds = min(repeats, BATCH) or BATCH, _REPEATS_EXPIRE if repeats else _PULL_EXPIRES
        # With both options, the server waits for one message and then sends all that it has.
        request = json.dumps({"batch": most, "no_wait": True, "expires": int(seconds * 1e9)})
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{self._consumer}"
        batch: list[_Delivery] = []
        async with asyncio.timeout(_PULL_TIMEOUT):
            while not batch:
                await self._client.publish(subject, request.encode(), reply)
                # A request that expires while the server is busy with it ends without a word.
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds + _PAUSE):
                        while len(batch) < most:
                            message = await replies.get()
                            if message.reply:
                                batch.append(_Delivery.of(message))
                            elif message.subject == reply:
                                _check_status(message)
                                return batch
        return batch

    async def _store(self, inbox: Inbox, batch: Sequence[_Delivery]) -> None:
        new = {delivery.id: delivery.message for delivery in batch}
        ids = set(new).difference(*self._stored)
        if ids:
            await self._record(inbox, [new[id] for id in sorted(ids)])
            self._stored.append(ids)
        for delivery in batch:
            await self._client.publish(delivery.message.reply)

    async def _record(self, inbox: Inbox, messages: Sequence[Msg]) -> None:
        parsed, arrived = ParsedMessages(self._parser), now()
        for message in messages:
            topic = _topic(message.subject.removeprefix(_STORED))
            parsed.add(self._prefix, topic, message.data, arrived)
        await inbox.record(parsed.entries, parsed.refusals)

    @asynccontextmanager
    async def _subscribed(
        self, subject: str, receive: Callable[[Msg], Awaitable[None]]
    ) -> AsyncIterator[None]:
        subscription = await self._client.subscribe(subject, cb=receive)
        try:
            yield
        finally:
            with suppress(NatsError):
                await subscription.unsubscribe()


def _check_status(message: Msg) -> None:
    status = message.headers or {}
    if status.get("Status") not in _NO_MORE:
        raise NatsError(status.get("Description", "the queue has no leader"))


def _deliveries(info: ConsumerInfo) -> int:
    return info.delivered.consumer_seq if info.delivered else 0


def _no_answer(error: Exception) -> str:
    return f"the NATS servers do not answer: {str(error) or 'timeout'}"


def subjects_under(prefix: str) -> str:
    levels = prefix.split("/")
    if not all(levels) or not prefix.isprintable() or set(prefix) & set(". *>"):
        raise InputError(
            f"NATS cannot carry the prefix {prefix!r}. "
            "Choose one with no dot, space, * or >, and no empty level."
        )
    return ".".join([*levels, ">"])


def _topic(subject: str) -> str:
    """A NATS subject has `.` between levels, `/` for an empty one, and from 2.10 `//` for a dot."""
    if "/" not in subject:
        return subject.replace(".", "/")
    return "/".join(level.replace("//", ".").strip("/") for level in subject.split("."))
