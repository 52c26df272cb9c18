"""The servers' queue of the MQTT messages that they have acknowledged.

A server acknowledges a QoS 1 message once a majority has it in the stream `$MQTT_msgs`. A stream of
our own on the same subjects would miss acknowledged messages during its elections.

Messages are read from the stream's leader, and deleted once they are stored. None is taken from a
consumer. That has a leader of its own, and across an election it can pass over a message for good.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from nats.js.api import AckPolicy, ConsumerConfig, RawStreamMsg, RetentionPolicy
from nats.js.errors import NotFoundError

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.connection import JetStream

STREAM = "$MQTT_msgs"
_STORED = "$MQTT.msgs."
"""What the server puts before a message's subject to store it in that stream."""
_CONSUMER = "stream-ee-devices-"
RUN = 16
"""About how many messages are read one after another."""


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

    async def oldest(self, most: int) -> tuple[list[RawStreamMsg], bool]:
        """Some messages, which stay in the queue, and whether there were no more.

        Only a message of ours says where to ask for the next, as other prefixes share the stream.
        So that this does not take a round trip each, several stretches are read side by side.
        """
        if not (first := await self._from(1)):
            return [], True
        assert first.seq
        length = round(RUN * self._spacing)
        starts = [first.seq + 1 + n * length for n in range(max(most // RUN, 1))]
        runs = await asyncio.gather(*(self._run(start, start + length) for start in starts))
        found, is_all = {first.seq: first}, False
        for start, (run, is_all) in zip(starts, runs, strict=True):  # noqa: B007
            found |= run
            if max(found) < start + length - 1:  # To go on could leave a message out.
                break
        if len(found) > 1:
            self._spacing = (max(found) - first.seq) / (len(found) - 1)
        return list(found.values())[:most], is_all and len(found) <= most

    async def end(self) -> int:
        return (await self._jetstream.api.stream_info(STREAM)).state.last_seq

    async def delete(self, messages: Iterable[RawStreamMsg]) -> None:
        """One by one. NATS 2.9, when it restarts, repeats a purge as if it had no limit."""
        api = self._jetstream.api
        await asyncio.gather(*(api.delete_msg(STREAM, each.seq or 0) for each in messages))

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

    async def _run(self, start: int, end: int) -> tuple[dict[int, RawStreamMsg], bool]:
        """Our messages by place, until one is at the stretch's end or past it, or there are many.

        Also whether there were no more.
        """
        found: dict[int, RawStreamMsg] = {}
        while start < end and len(found) < 2 * RUN:
            if not (message := await self._from(start)):
                return found, True
            assert message.seq
            found[message.seq], start = message, message.seq + 1
        return found, False

    async def _from(self, place: int) -> RawStreamMsg | None:
        with suppress(NotFoundError):
            return await self._jetstream.api.get_msg(STREAM, place, self._subjects, next=True)
        return None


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
