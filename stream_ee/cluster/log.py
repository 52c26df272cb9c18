"""The log: one replicated stream, which puts everything that happens in a cluster in one order."""

import asyncio
import secrets
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple, Self

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import RawStreamMsg
from nats.js.errors import NotFoundError
from pydantic import BaseModel, Field

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.connection import JetStream

_ROOM_FOR_A_HEADER = 16_000
_AT_ONCE = 32
"""How many records a reader that is behind asks for together, or holds from the news."""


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
    """A record is a line of JSON, the header, and then a line for each change.

    Once the servers have stored a record, its writer sends it to every worker as *news*, with its
    position. That saves each a request. News may be lost, so readers also ask the servers.
    """

    def __init__(self, jetstream: JetStream) -> None:
        self.jetstream = jetstream
        self.name = jetstream.name("log")
        # Devices publish under the prefix, so these subjects must not begin with it.
        self._records, self._parts = f"_{self.name}.record", f"_{self.name}.part"
        self._news = f"_{self.name}.stored"
        self._known_end = 0
        self._heard: dict[int, bytes] = {}
        self._has_grown = asyncio.Event()
        """Set when there is word of a record that the reader has not asked for."""

    @classmethod
    async def open(cls, jetstream: JetStream) -> Self:
        self = cls(jetstream)
        found = await jetstream.find_or_create(
            lambda: jetstream.api.stream_info(self.name),
            lambda: jetstream.api.add_stream(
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
        position = await self._publish(self._records, message := b"%s\n%s" % (line, last))
        news = b"" if parts else message
        self._note_end(position, news)
        with suppress(NatsError):
            await self.jetstream.client.publish(self._news, b"%d %s" % (position, news))
        return position

    async def listen(self) -> None:
        """From now on, `hear` also gives what other workers append."""

        async def note(_: Client, message: Msg) -> None:
            position, news = message.data.split(b" ", 1)
            self._note_end(int(position), news)

        await self.jetstream.listen(self._news, note)

    async def hear(self, position: int, seconds: float) -> Record | None:
        """Wait for the record at this position. None if it is late, or must be asked for."""
        if self._known_end < position:
            self._has_grown.clear()
        if position not in self._heard:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._has_grown.wait()
        news = self._heard.pop(position, None)
        return await self._record(RawStreamMsg(seq=position, data=news)) if news else None

    async def read(self, position: int) -> Record | None:
        """The first record at this position or after it."""
        found = await self._get(position)
        return await self._record(found) if found else None

    async def read_on(self, position: int) -> tuple[list[Record], bool]:
        """The next records from this position on, and whether they are known to be the last."""
        self._has_grown.clear()
        self._heard.clear()  # The servers now give these records, unless they have lost them.
        count = min(max(self._known_end - position + 2, 1), _AT_ONCE)
        found = await asyncio.gather(*map(self._get, range(position, position + count)))
        # Asking at the position of a part gives the record that follows it.
        messages = {each.seq: each for each in takewhile(bool, found) if each}
        return [await self._record(each) for each in messages.values()], None in found

    async def end(self) -> int:
        """The position of the last message."""
        self._note_end(end := (await self.jetstream.api.stream_info(self.name)).state.last_seq)
        return end

    async def trim(self, keep_from: int) -> None:
        if keep_from > 1:  # To the server, 1 means everything.
            await self.jetstream.api.purge_stream(self.name, seq=keep_from)

    def _note_end(self, position: int, news: bytes = b"") -> None:
        if position > self._known_end:
            self._known_end, self._heard[position] = position, news
            self._has_grown.set()
            if len(self._heard) > _AT_ONCE:
                del self._heard[min(self._heard)]

    async def _get(self, position: int) -> RawStreamMsg | None:
        """From the stream's leader. Unlike a consumer, this has no state to lose in an election."""
        with suppress(NotFoundError):
            return await self.jetstream.api.get_msg(self.name, position, self._records, next=True)
        return None

    async def _record(self, message: RawStreamMsg) -> Record:
        line, _, last = (message.data or b"").partition(b"\n")
        header = Header.model_validate_json(line)
        try:
            parts = [
                (await self.jetstream.api.get_msg(self.name, at)).data or b"" for at in header.parts
            ]
        except NotFoundError:
            raise OutOfStepError("the log has been trimmed past it") from None
        return Record(message.seq or 0, header, b"".join([*parts, last]).splitlines())

    async def _publish(self, subject: str, data: bytes) -> int:
        return (
            await self.jetstream.retrying(lambda: self.jetstream.api.publish(subject, data))
        ).seq
