"""Publishes recordings over MQTT, as the devices at their bedsides would have."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, cycle

import aiomqtt

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.events.inputs import Message
from stream_ee.formats.messages.parse import payload
from stream_ee.formats.messages.topics import NOT_FOR_NATS, topic
from stream_ee.formats.recording import Recording
from stream_ee.sources.broker import Broker
from stream_ee_sim.schedule import Due, Schedule

_IN_FLIGHT = 200
_TIMEOUT_SECONDS = 10
_RECONNECTION_SECONDS = 3
"""Shorter, as a NATS server never answers a connection that was made during an election."""
_RECONNECTIONS = 60


async def replay(
    recordings: Sequence[Recording],
    profile: Profile,
    broker: Broker,
    speed: float | None = None,
    end: Millis | None = None,
    keep_open: bool = False,
    prefix: str = "stream-ee",
    progress: Callable[[Iterable[Due], str, int], Iterable[Due]] = lambda items, *_: items,
    warn: Callable[[str], None] = lambda text: None,
    others: Sequence[Broker] = (),
) -> int:
    """Send the `Schedule`, and return the number of messages once the broker has them all.

    If the connection breaks, whatever was not acknowledged is sent again, in order. `others` are
    the other servers of the broker's cluster, which are tried in turn.
    """
    for_nats = False

    def encode(message: Message) -> tuple[str, bytes]:
        kind, body = payload(message, profile)
        return topic(prefix, message.subject, kind, for_nats), body

    schedule = Schedule(recordings, profile, now(), speed, end, keep_open)
    total = schedule.total()
    upcoming = iter(progress(schedule.messages(), "Replaying", total))
    unacknowledged: deque[Due] = deque()
    servers = cycle([broker, *others])
    tries_left, timeout, suspect = 1 + len(others), _TIMEOUT_SECONDS, None
    while True:
        server, connected = next(servers), False
        try:
            async with _client(server, timeout) as client, asyncio.TaskGroup() as tasks:
                connected, tries_left, timeout = True, 1 + _RECONNECTIONS, _RECONNECTION_SECONDS
                watcher = tasks.create_task(_notice_loss(client))
                await _publish(client, tasks, encode, unacknowledged, upcoming)
                watcher.cancel()
            return total
        except* aiomqtt.MqttError as errors:
            tries_left -= 1
            if not tries_left:
                raise InputError(
                    f"Cannot publish to the broker at {server}: {errors.exceptions[0]}. Check that "
                    "it is running there, and the credentials if it wants any."
                ) from None
        if connected:
            # Other brokers get names as they are, which is what their access rules expect.
            before, suspect = (
                suspect,
                None if for_nats else _first_that_nats_refuses(unacknowledged),
            )
            if suspect and suspect is before:
                for_nats = True
                warn(f"{server} refuses a dot or a space in a topic. Sending them as %2E and %20.")
            else:
                warn(f"Lost the broker at {server}. Trying again, up to {_RECONNECTIONS} times.")
        await asyncio.sleep(1 / (1 + len(others)))


def _first_that_nats_refuses(unacknowledged: Iterable[Due]) -> Due | None:
    sent = (due for due in unacknowledged if due.at <= now())
    return next((due for due in sent if set(due.message.subject) & set(NOT_FOR_NATS)), None)


def _client(broker: Broker, timeout: float) -> aiomqtt.Client:
    client = aiomqtt.Client(
        broker.host,
        broker.port,
        username=broker.username,
        password=broker.password,
        tls_context=broker.tls,
        timeout=timeout,
        max_inflight_messages=_IN_FLIGHT,
    )
    client.pending_calls_threshold = _IN_FLIGHT + 1
    return client


async def _notice_loss(client: aiomqtt.Client) -> None:
    """Nothing is subscribed to, but waiting for a message fails as soon as the connection does."""
    await anext(client.messages)


async def _publish(
    client: aiomqtt.Client,
    tasks: asyncio.TaskGroup,
    encode: Callable[[Message], tuple[str, bytes]],
    unacknowledged: deque[Due],
    upcoming: Iterator[Due],
) -> None:
    """Tasks start in the order of their creation, so pipelining keeps the messages' order."""
    in_flight: deque[asyncio.Task[None]] = deque()
    again = list(unacknowledged)
    for position, due in enumerate(chain(again, upcoming)):
        if position >= len(again):
            unacknowledged.append(due)
        if (wait := due.at - now()) > 0:
            await asyncio.sleep(wait / SECOND)
        while in_flight and (in_flight[0].done() or len(in_flight) == _IN_FLIGHT):
            # Unshielded, our cancellation would go to a task that can finish and so swallow it.
            await asyncio.shield(in_flight.popleft())
            unacknowledged.popleft()
        sending = client.publish(*encode(due.message), qos=1, timeout=_TIMEOUT_SECONDS)
        in_flight.append(tasks.create_task(sending))
    await asyncio.gather(*in_flight)
