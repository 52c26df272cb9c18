"""The log: one replicated stream, which puts everything that happens in a cluster in one order."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, Self

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError
from pydantic import BaseModel, Field

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.connection import JetStream

_ROOM_FOR_A_HEADER = 16_000


class Header(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(12))
    lane: str | None = None
    after: int = 0
    """The position of the lane's last record, as far as the writer knew. See `replica.Lane`."""
    parts: list[int] = []
    """Where the beginning of a body is that was too large for one message."""


class Record(NamedTuple):
    position: int
    header: Header
    changes: list[bytes]


class OutOfStepError(InputError):
    """The log does not continue from where a worker's copy ends."""


class Log:
    """A record is a line of JSON, the header, and then a line for each change."""

    def __init__(self, jetstream: JetStream) -> None:
        self.jetstream, self._api = jetstream, jetstream.api
        self.name = jetstream.name("log")
        # Devices publish under the prefix, so these subjects must not begin with it.
        self._records, self._parts = f"_{self.name}.record", f"_{self.name}.part"
        self._news = f"_{self.name}.news"

    @classmethod
    async def open(cls, jetstream: JetStream) -> Self:
        self = cls(jetstream)
        found = await jetstream.find_or_create(
            lambda: self._api.stream_info(self.name),
            lambda: self._api.add_stream(
                name=self.name, subjects=[self._records, self._parts], num_replicas=jetstream.copies
            ),
        )
        jetstream.copies = found.config.num_replicas or 1
        return self

    async def append(self, header: Header, changes: list[bytes]) -> int:
        """Returns its position once most servers have it. After a timeout it may be there twice."""
        body, size = b"\n".join(changes), self.jetstream.client.max_payload - _ROOM_FOR_A_HEADER
        *parts, last = [body[at : at + size] for at in range(0, len(body) or 1, size)]
        header.parts = [await self._publish(self._parts, part) for part in parts]
        line = header.model_dump_json(exclude_defaults=True).encode()
        position = await self._publish(self._records, b"%s\n%s" % (line, last))
        with suppress(NatsError):  # Readers also look for themselves, but less often.
            await self.jetstream.client.publish(self._news)
        return position

    async def on_news(self, callback: Callable[[Msg], Awaitable[None]]) -> None:
        await self.jetstream.client.subscribe(self._news, cb=callback)

    async def read(self, position: int) -> Record | None:
        """The first record at this position or after it. It comes from the stream's leader."""
        try:
            found = await self._api.get_msg(self.name, position, self._records, next=True)
        except NotFoundError:
            return None
        line, _, last = (found.data or b"").partition(b"\n")
        header = Header.model_validate_json(line)
        try:
            parts = [(await self._api.get_msg(self.name, at)).data or b"" for at in header.parts]
        except NotFoundError:
            raise OutOfStepError("the log has been trimmed past it") from None
        return Record(found.seq or 0, header, b"".join([*parts, last]).splitlines())

    async def end(self) -> int:
        """The position of the last message."""
        return (await self._api.stream_info(self.name)).state.last_seq

    async def trim(self, keep_from: int) -> None:
        await self._api.purge_stream(self.name, seq=keep_from)

    async def _publish(self, subject: str, data: bytes) -> int:
        return (await self.jetstream.retrying(lambda: self._api.publish(subject, data))).seq
