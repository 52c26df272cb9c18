"""Lets senders that each wait for their answer share a commit."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress
from time import monotonic
from typing import Generic, TypeVar

from stream_ee.sources.source import BATCH

Sent = TypeVar("Sent")
Reply = TypeVar("Reply")

_GATHER_SECONDS, _BUSY_SECONDS = 0.005, 0.2


class Gathering(Generic[Sent, Reply]):
    """A queue that is emptied in groups. A batch of eight costs little more than one of one."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Hashable, Sent, asyncio.Future[Reply]]] = []
        self._heard: dict[Hashable, float] = {}
        self._busy: set[Hashable] = set()
        """The connections that have lately sent twice, and so may be about to send again."""
        self._added = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, connection: Hashable, sent: Sent) -> asyncio.Future[Reply]:
        """Whoever takes the group answers the future, unless its sender has cancelled it."""
        answer: asyncio.Future[Reply] = asyncio.Future()
        self._waiting.append((connection, sent, answer))
        if self._heard.get(connection, 0) > monotonic() - _BUSY_SECONDS:
            self._busy.add(connection)
        self._heard[connection] = monotonic()
        self._added.set()
        return answer

    async def wait(self) -> None:
        """Until there is something to take."""
        while not self._waiting:
            self._added.clear()
            await self._added.wait()

    async def take(self) -> list[tuple[Sent, asyncio.Future[Reply]]]:
        """The oldest, in order, after a moment's wait for each busy connection."""
        since = monotonic() - _BUSY_SECONDS
        self._heard = {each: heard for each, heard in self._heard.items() if heard > since}
        self._busy &= self._heard.keys()
        with suppress(TimeoutError):
            async with asyncio.timeout(_GATHER_SECONDS):
                while self._waiting and self._busy - {each for each, _, _ in self._waiting}:
                    self._added.clear()
                    await self._added.wait()
        group, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
        return [(sent, answer) for _, sent, answer in group]
