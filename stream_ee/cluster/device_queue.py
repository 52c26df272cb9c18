"""The servers' queue of the MQTT messages that they have acknowledged.

A server acknowledges a QoS 1 message once a majority has it in the stream `$MQTT_msgs`. A stream of
our own on the same subjects would miss acknowledged messages during its elections.

Messages are read from the stream's leader, and deleted once they are stored. None is taken from a
consumer. That has a leader of its own, and across an election it can pass over a message for good.
"""

import asyncio
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from nats.js.api import AckPolicy, ConsumerConfig, RetentionPolicy
from nats.js.errors import APIError, NotFoundError
from pydantic_core import from_json, to_json

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.address import REQUEST_SECONDS
from stream_ee.cluster.connection import JetStream

STREAM = "$MQTT_msgs"
_STORED = "$MQTT.msgs."
"""What the server puts before a message's subject to store it in that stream."""
_CONSUMER = "stream-ee-devices-"
_GET, _DELETE = f"$JS.API.STREAM.MSG.GET.{STREAM}", f"$JS.API.STREAM.MSG.DELETE.{STREAM}"
_DELETED_AT_ONCE = 64
"""The servers sync their disks for each, and other prefixes' messages wait meanwhile."""
STRETCH = 16
"""About how many messages are read one after another."""


class Queued(NamedTuple):
    place: int
    time: str
    """Places begin again if the servers lose the stream. With this, a place names one message."""
    subject: str
    data: bytes


class DeviceQueue:
    def __init__(self, jetstream: JetStream, prefix: str) -> None:
        self._jetstream, self._subjects = jetstream, _STORED + subjects_under(prefix)
        # A name may hold no slash, and a consumer with % in its name never answers.
        self._consumer = _CONSUMER + quote(prefix, safe="").replace("%", "=")
        self._spacing = 1.0
        """How many places apart our messages have lately been. Other prefixes' lie between."""

    async def create(self) -> None:
        """From now on, the servers keep for us every message that they acknowledge."""
        api, copies = self._jetstream.api, self._jetstream.copies
        try:
            config = (await api.stream_info(STREAM)).config
        except NotFoundError:
            # As the server does, but only when the first device connects.
            await api.add_stream(
                name=STREAM,
                subjects=[f"{_STORED}>"],
                retention=RetentionPolicy.INTEREST,
                num_replicas=copies,
            )
        else:
            # The server makes one copy for each of its `routes`, which often leave out its own.
            if (config.num_replicas or 1) < copies:
                await api.update_stream(config, num_replicas=copies)
        try:
            await api.consumer_info(STREAM, self._consumer)
        except NotFoundError:
            for other in await api.consumers_info(STREAM):
                self._check_apart(other.name, other.config.filter_subject or "")
            # The stream keeps only what some consumer has yet to take.
            keeper = ConsumerConfig(
                durable_name=self._consumer,
                filter_subject=self._subjects,
                ack_policy=AckPolicy.EXPLICIT,
            )
            await api.add_consumer(STREAM, keeper)

    async def oldest(self, most: int) -> tuple[list[Queued], bool]:
        """Some messages, which stay in the queue, and whether there were no more.

        Other prefixes share the stream, so only a message of ours says where to ask for the next.
        To save a round trip for each, several stretches of the stream are read side by side.
        """
        if not (first := await self._from(1)):
            return [], True
        length = round(STRETCH * self._spacing)
        ends = [first.place + length * (n + 1) for n in range(max(most // STRETCH, 1))]
        stretches = await asyncio.gather(*(self._stretch(end - length, end) for end in ends))
        found, is_all = [first], False
        for end, (messages, is_all) in zip(ends, stretches, strict=True):  # noqa: B007
            found += [each for each in messages if each.place > found[-1].place]
            if found[-1].place < end:  # To go on could leave a message out.
                break
        if len(found) > 1:
            self._spacing = (found[-1].place - first.place) / (len(found) - 1)
        return found[:most], is_all and len(found) <= most

    async def end(self) -> int:
        return (await self._jetstream.api.stream_info(STREAM)).state.last_seq

    async def delete(self, messages: Sequence[Queued]) -> None:
        """One by one. NATS 2.9, when it restarts, repeats a purge as if it had no limit.

        Only some of the requests are answered. A message that is left is read again.
        """
        client, api = self._jetstream.client, self._jetstream.api
        for start in range(0, len(messages), _DELETED_AT_ONCE):
            *others, last = messages[start : start + _DELETED_AT_ONCE]
            for each in others:
                await client.publish(_DELETE, to_json({"seq": each.place}))
            await api.delete_msg(STREAM, last.place)

    def _check_apart(self, consumer: str, subjects: str) -> None:
        outer, inner = sorted((subjects[:-1], self._subjects[:-1]), key=len)
        if (
            consumer.startswith(_CONSUMER)
            and consumer != self._consumer
            and inner.startswith(outer)
        ):
            raise InputError(
                f"These servers have a cluster with the prefix {topic_of(subjects[:-2])}, and one "
                "would take the other's messages. Choose a prefix that does not overlap it."
            )

    async def _stretch(self, after: int, end: int) -> tuple[list[Queued], bool]:
        """As `oldest`. It stops at the first message at `end` or past it, or once it has many."""
        found: list[Queued] = []
        while after < end and len(found) < 2 * STRETCH:
            if not (message := await self._from(after + 1)):
                return found, True
            found.append(message)
            after = message.place
        return found, False

    async def _from(self, place: int) -> Queued | None:
        """`get_msg` would take twice as long, for headers and a time that need no parsing here."""
        request = to_json({"seq": place, "next_by_subj": self._subjects})
        answer = from_json(
            (await self._jetstream.client.request(_GET, request, REQUEST_SECONDS)).data
        )
        if "error" in answer:
            with suppress(NotFoundError):
                raise APIError.from_error(answer["error"])
            return None
        found = answer["message"]
        data = b64decode(found.get("data", ""))
        return Queued(found["seq"], found["time"], found["subject"], data)


def subjects_under(prefix: str) -> str:
    levels = prefix.split("/")
    if not all(levels) or not prefix.isprintable() or set(prefix) & set(". *>"):
        raise InputError(
            f"NATS cannot carry the prefix {prefix!r}. "
            "Choose one with no dot, space, * or >, and no empty level."
        )
    return ".".join([*levels, ">"])


def topic_of(subject: str) -> str:
    """A NATS subject has `.` between levels, `/` for an empty one, and from 2.10 `//` for a dot."""
    subject = subject.removeprefix(_STORED)
    if "/" not in subject:
        return subject.replace(".", "/")
    return "/".join(level.replace("//", ".").strip("/") for level in subject.split("."))
