"""One connection to the broker, driven from the asyncio loop.

It uses paho directly because a message must be acknowledged only after it is stored. Each
connection has a client of its own, so an old packet id can never acknowledge a new message.
"""

import asyncio
import secrets
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from stream_ee.network import why_it_failed
from stream_ee.sources.broker import Broker

BATCH = 1024
"""The most messages in a batch. In a backlog, a large one shares its commit and uses two cores."""

KEEPALIVE = 20
"""Seconds. The broker drops a client that sends nothing for one and a half times this."""

WAIT = 1.0
"""Seconds in one wait for a packet.

Time limits are counted in waits and not on the clock, so that the broker is never blamed for
time in which this process was frozen or busy.
"""

MOST_WAITS = 5
"""After this many waits with no packet, the broker counts as frozen. It is pinged after one."""


class BrokerError(ConnectionError):
    """The text says why, and holds no secret."""


class BrokerTimeout(BrokerError):
    """The connection is open, but the broker has stopped answering."""


class Connection:
    def __init__(self, broker: Broker, client_id: str | None) -> None:
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id or f"streamee{secrets.token_hex(5)}",
            clean_session=client_id is None,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # No limit: whoever calls `send` keeps its own.
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        self._received: list[MQTTMessage] = []
        self._answers: list[ReasonCode] = []
        self._lost = False
        self._empty_waits = 0
        self._pinged = False
        self._unanswered_unsubscribes = 0
        self.resumed = False
        """Whether the broker had kept a queue for this client."""
        self.unacknowledged: set[int] = set()
        """The ids from `send` that the broker has yet to acknowledge."""
        client.on_publish = lambda _client, _data, id, *_: self.unacknowledged.discard(id)
        client.on_message = lambda _client, _data, message: self._received.append(message)
        client.on_connect = lambda _client, _data, flags, code, _: self._connected(flags, code)
        client.on_subscribe = lambda _client, _data, _id, codes, _: self._answers.extend(codes)
        client.on_unsubscribe = lambda *_: self._unsubscribed()

    async def subscribe(self, topic: str) -> None:
        self._client.subscribe(topic, qos=1)
        if (answer := await self._answer()).value != 1:
            raise BrokerError(f"it refused a QoS 1 subscription to {topic}: {answer}")

    def unsubscribe(self, topic: str) -> None:
        """Messages that the broker has already queued for this client still arrive."""
        self._unanswered_unsubscribes += 1
        self._client.unsubscribe(topic)

    async def publish(self, topic: str, payload: bytes) -> None:
        """Send at QoS 0, and return once the broker has dealt with it."""
        self._client.publish(topic, payload)
        self._ping()
        while self._unanswered_unsubscribes:
            await self._receive()

    def send(self, topic: str, payload: bytes) -> int:
        """Send at QoS 1, and return the message's id. `listen` takes the acknowledgements."""
        id = self._client.publish(topic, payload, qos=1).mid
        self.unacknowledged.add(id)
        return id

    async def listen(self, seconds: float) -> bool:
        """Wait once for packets, then read a batch of them. Returns whether any came."""
        client, stream = self._client, self._client.socket()
        if self._lost or not isinstance(stream, socket.socket):
            raise BrokerError("the connection was lost")
        # Bytes that are already decrypted no longer make the socket readable.
        decrypted = isinstance(stream, ssl.SSLSocket) and stream.pending() > 0
        heard = decrypted or await _readable(stream.fileno(), seconds)
        for _ in range(BATCH):
            before = len(self._received)
            self._lost = bool(client.loop_read())
            if self._lost or len(self._received) == before:
                break
        self._lost = self._lost or bool(client.loop_write() or client.loop_misc())
        return heard

    async def batches(self) -> AsyncIterator[list[MQTTMessage]]:
        """The messages, in order. A batch is acknowledged when the next one is asked for.

        An empty batch comes about once a second while there are no messages. It means that the
        broker still answers, and has nothing more in its queue.
        """
        while True:
            if not self._received:
                if self._empty_waits and not self._pinged:
                    self._ping()
                    self._pinged = True
                await self._receive()
                if self._pinged and not self._unanswered_unsubscribes:
                    self._pinged = False
                    if not self._received:
                        yield []
                continue
            batch, self._received = self._received[:BATCH], self._received[BATCH:]
            yield batch
            for message in batch:
                self._client.ack(message.mid, message.qos)
            if len(batch) >= BATCH:
                # In a backlog, the page may get only these turns of the loop. One longer pause
                # would give it fewer, as a busy turn outlasts it.
                for _ in range(3):
                    await asyncio.sleep(0.001)

    def _ping(self) -> None:
        # paho sends PINGREQ only on its own slow schedule. A broker must also answer an
        # UNSUBSCRIBE, even from a topic that nobody subscribed to (MQTT 3.1.1, section 3.10.4).
        self.unsubscribe("stream-ee-ping")

    def _unsubscribed(self) -> None:
        self._unanswered_unsubscribes -= 1

    def _connected(self, flags: ConnectFlags, code: ReasonCode) -> None:
        self.resumed = flags.session_present
        self._answers.append(code)

    async def _open(self, broker: Broker) -> None:
        try:
            await asyncio.to_thread(self._client.connect, broker.host, broker.port, KEEPALIVE)
        except (OSError, UnicodeError) as error:
            raise BrokerError(why_it_failed(error)) from None
        if (answer := await self._answer()).is_failure:
            raise BrokerError(f"it refused the connection: {answer}")

    async def _answer(self) -> ReasonCode:
        while not self._answers:
            await self._receive()
        return self._answers.pop()

    async def _receive(self) -> None:
        self._empty_waits = 0 if await self.listen(WAIT) else self._empty_waits + 1
        if self._empty_waits >= MOST_WAITS:
            raise BrokerTimeout("it does not answer")


@asynccontextmanager
async def connect(broker: Broker, client_id: str | None = None) -> AsyncIterator[Connection]:
    """With a `client_id`, the broker keeps the subscriptions and a queue between connections."""
    connection = Connection(broker, client_id)
    try:
        await connection._open(broker)
        yield connection
    finally:
        connection._client.disconnect()


async def _readable(descriptor: int, seconds: float) -> bool:
    """Given a socket, asyncio would work out its `repr` each time, with two system calls."""
    loop = asyncio.get_running_loop()
    ready: asyncio.Future[bool] = loop.create_future()

    def finish(readable: bool) -> None:
        if not ready.done():
            ready.set_result(readable)

    timer = loop.call_later(seconds, finish, False)
    loop.add_reader(descriptor, finish, True)
    try:
        return await ready
    finally:
        loop.remove_reader(descriptor)
        timer.cancel()
