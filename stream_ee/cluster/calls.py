"""Calls from one shard to another, over NATS. Any one worker of that shard answers.

A worker listens only to the shards that it names, and calls only those. Each worker that hears a
call offers to answer, and the caller takes the first offer. So a frozen worker holds up nobody,
and when it thaws, it does nothing that a caller has given up on.

An answer comes in pieces, and the caller acknowledges each, so neither side holds more than one.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import TypeAlias

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.connection import JetStream, as_name
from stream_ee.logs import log

Reply: TypeAlias = Callable[[bytes], Awaitable[None]]
Answerer: TypeAlias = Callable[[str, bytes, Reply], Awaitable[None]]
"""It is given the shard that calls, and the request. It refuses with an `InputError`."""

PIECE_BYTES = 256 * 1024
"""A server takes messages of up to 1 MB."""
_SILENCE_SECONDS = 5
_SECONDS_TO_ACKNOWLEDGE = 60
"""A caller may be passing the answer on to a slow browser."""
_OFFER, _MORE, _END, _REFUSED = b"?", b"+", b".", b"!"
"""A message's first byte. The server's own, which says that nobody listens, is empty."""
_TAKEN = b"yes"
_SECONDS_TO_HOLD_BACK = 1


class ShardError(InputError):
    """Another shard has not given a whole answer."""


class Calls:
    def __init__(self, jetstream: JetStream, own: str, shards: Sequence[str]) -> None:
        self._jetstream, self.own, self.shards = jetstream, own, shards
        self.others = [each for each in shards if each != own]

    async def pieces(self, shard: str, kind: str, request: bytes) -> AsyncGenerator[bytes]:
        """An empty piece says that the shard is still at work."""
        client, verdict = self._jetstream.client, _TAKEN
        try:
            inbox = await client.subscribe(client.new_inbox())
            try:
                await client.publish(_subject(shard, self.own, kind), request, inbox.subject)
                while (message := await inbox.next_msg(_SILENCE_SECONDS)).data:
                    sign, piece = message.data[:1], message.data[1:]
                    await message.respond(verdict)
                    verdict = b""  # The first message is an offer. Any later one is declined.
                    if sign == _REFUSED:
                        raise ShardError(f"The shard {shard} cannot answer: {piece.decode()}")
                    if sign == _END:
                        return
                    yield piece
            finally:
                await inbox.unsubscribe()
        except NatsError:
            raise ShardError(f"The shard {shard} does not answer.") from None
        raise ShardError(
            f"The shard {shard} does not answer: no worker of it is running, "
            f"or its setting shards does not name {self.own}."
        )

    async def ask(self, shard: str, kind: str, request: bytes) -> bytes:
        return b"".join([piece async for piece in self.pieces(shard, kind, request)])

    async def answer(self, answerers: Mapping[str, Answerer], is_fit: Callable[[], bool]) -> None:
        """Answer each kind of call, until cancelled. An unfit worker lets another offer first."""
        heard: asyncio.Queue[tuple[str, Answerer, Client, Msg]] = asyncio.Queue()

        async def offer(caller: str, answerer: Answerer, client: Client, call: Msg) -> None:
            if not is_fit():
                await asyncio.sleep(_SECONDS_TO_HOLD_BACK)
            with suppress(NatsError):  # The caller has gone.
                if (await client.request(call.reply, _OFFER, _SILENCE_SECONDS)).data == _TAKEN:
                    await _answer(partial(answerer, caller, call.data), client, call.reply)

        async def hear(caller: str, answerer: Answerer, client: Client, call: Msg) -> None:
            heard.put_nowait((caller, answerer, client, call))

        for caller, (kind, answerer) in product(self.shards, answerers.items()):
            subject = _subject(self.own, caller, kind)
            await self._jetstream.listen(subject, partial(hear, caller, answerer))
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(offer(*await heard.get()))


async def _answer(answer: Callable[[Reply], Awaitable[None]], client: Client, inbox: str) -> None:
    async def send(sign: bytes, piece: bytes = b"") -> None:
        await client.request(inbox, sign + piece, _SECONDS_TO_ACKNOWLEDGE)

    async def reply(data: bytes) -> None:
        for start in range(0, len(data), PIECE_BYTES):
            await send(_MORE, data[start : start + PIECE_BYTES])

    async def work() -> None:
        with suppress(NatsError):  # The caller has gone.
            try:
                await answer(reply)
            except InputError as error:
                await send(_REFUSED, str(error).encode())
            except NatsError:
                raise
            except Exception:
                log.exception("Failed to answer another shard")
                await send(_REFUSED, b"its worker's log says why.")
            else:
                await send(_END)

    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=1))[0]:
            await send(_MORE)
    finally:
        working.cancel()


def _subject(shard: str, caller: str, kind: str) -> str:
    return f"{as_name(shard)}_calls.{as_name(caller)}.{kind}"
