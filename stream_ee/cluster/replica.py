"""Applies the log to this worker's store, so that every worker's store holds the same rows.

Nothing else changes the store. To make a change, a worker appends it to the log and waits until it
comes back.
"""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.changes import Changes
from stream_ee.cluster.leases import LEASE_SECONDS
from stream_ee.cluster.log import Header, Log, OutOfStepError, Record
from stream_ee.cluster.progress import Progress
from stream_ee.store.full_disk import WriteRetry

_POLL_SECONDS = 0.25
_SECONDS_FOR_A_LEADER = 20
"""How long a newly elected server may take to have the whole log."""


@dataclass
class Lane:
    """A series of records that each depend on the one before, such as a partition's decisions.

    A lease lets one worker write a lane at a time. But a worker that was frozen may not know that
    its lease has run out. So each record names the one that it follows, and is ignored by every
    worker if another has come between.
    """

    name: str
    last: int


class OvertakenError(sqlite3.OperationalError):
    def __init__(self) -> None:
        super().__init__("another worker took over just then")


class Applied(NamedTuple):
    position: int
    changes: list[bytes]
    results: list[Any]
    """What each change returned."""


class Replica:
    def __init__(self, db: sqlite3.Connection, log: Log, changes: Changes) -> None:
        self._db, self._log, self._changes = db, log, changes
        self._progress = Progress(db)
        self.position, _ = self._progress.last()
        self.listeners: list[Callable[[Applied], Awaitable[None]]] = []
        """Each is called with every record once it is stored, and before the next is."""
        self.paused = asyncio.Lock()
        """While this is held, the store does not change."""
        self._retry = WriteRetry("This worker leaves its work to the others until there is room")
        self._complete_at = -float("inf")
        self._own: dict[str, tuple[float, asyncio.Future[Applied]]] = {}
        """The records that this worker waits for, by id, each with when it began to."""
        self._advanced = asyncio.Event()
        self._checked_connection: object = None
        db.execute("PRAGMA synchronous = NORMAL")  # What a power cut undoes is in the log.

    @property
    def fault(self) -> str | None:
        """Why the store cannot be written, while it cannot."""
        return self._retry.fault

    @property
    def lag(self) -> float:
        """Seconds since the store last held the whole log, this worker's own changes included."""
        return monotonic() - min([self._complete_at, *(since for since, _ in self._own.values())])

    @property
    def is_current(self) -> bool:
        """Whether the store is recent enough to write or deliver from."""
        return self.lag < LEASE_SECONDS

    async def follow(self) -> None:
        """Run until cancelled."""
        await self._log.listen()
        goal: tuple[float, int] | None = None
        while True:
            asked = monotonic()
            records, are_the_last = await self._log.jetstream.retrying(self._read)
            for record in records:
                await self._take(record)
            if are_the_last:
                self._complete_at, goal = asked, None
            elif not goal:  # Under steady load, the end may move on before it is ever reached.
                goal = monotonic(), await self._log.jetstream.retrying(self._log.end)
            if goal and self.position >= goal[1]:
                self._complete_at, goal = goal[0], None
            self._wake_waiters()
            if are_the_last:
                await self._follow_the_news()

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for something that the next records will make true."""
        while not condition():
            await self._advanced.wait()

    async def catch_up(self) -> None:
        """Return once the store holds everything that was in the log when this was called."""
        asked = monotonic()
        end = await self._log.jetstream.retrying(self._log.end)
        await self.until(lambda: self.position >= end or self._complete_at >= asked)

    def lane(self, name: str) -> Lane:
        """For writing what follows from the store as it is now."""
        return Lane(name, self._progress.last_in(name))

    def is_overtaken(self, lane: Lane) -> bool:
        return self._progress.last_in(lane.name) != lane.last

    async def commit(self, changes: Sequence[partial[Any]], lane: Lane | None = None) -> list[Any]:
        """Make these changes together, in every worker's store. Returns what each returned."""
        header = Header(lane=lane.name, after=lane.last) if lane else Header()
        applied: asyncio.Future[Applied] = asyncio.Future()
        self._own[header.id] = monotonic(), applied
        try:
            await self._log.append(header, [self._changes.encode(change) for change in changes])
            position, _, results = await applied
        finally:
            del self._own[header.id]
        if lane:
            lane.last = position
        return results

    async def _follow_the_news(self) -> None:
        """Only for a moment, since none but the servers can say that nothing is missing."""
        deadline = monotonic() + _POLL_SECONDS
        while (seconds := deadline - monotonic()) > 0 and (
            record := await self._log.hear(self.position + 1, seconds)
        ):
            await self._take(record)
            self._wake_waiters()

    def _wake_waiters(self) -> None:
        self._advanced.set()
        self._advanced = asyncio.Event()

    async def _read(self) -> tuple[list[Record], bool]:
        """After a new connection or a gap, the log may not be the one that was followed so far."""
        try:
            records, are_the_last = await self._log.read_on(self.position + 1)
            connection = self._log.jetstream.client
            has_gap = records and records[-1].position > self.position + len(records)
            if has_gap or connection is not self._checked_connection:
                await check_in_step(self._log, self._progress)
                self._checked_connection = connection
        except OutOfStepError as error:
            raise InputError(
                f"This worker's data folder is out of step with the cluster: {error}. "
                "Start the worker again."
            ) from None
        return records, are_the_last

    async def _take(self, record: Record) -> None:
        async with self.paused:
            outcome = await self._retry.until_written(partial(self._store, record))
            self.position = record.position
            if isinstance(outcome, Applied):
                for listener in list(self.listeners):
                    await listener(outcome)
        _, waiting = self._own.get(record.header.id, (0, None))
        if outcome and waiting and not waiting.done():
            if isinstance(outcome, Applied):
                waiting.set_result(outcome)
            else:
                waiting.set_exception(outcome)

    def _store(self, record: Record) -> Applied | Exception | None:
        """None for a repeat. A record that is refused is refused alike by every worker."""
        with self._db:
            return self._apply(record)

    def _apply(self, record: Record) -> Applied | Exception | None:
        position, header, changes = record
        if not self._progress.advance(position, header.id):
            return None
        if header.lane and self.is_overtaken(Lane(header.lane, header.after)):
            return OvertakenError()
        try:
            results = [self._changes.make(change) for change in changes]
        except (InputError, ValueError, OverflowError, sqlite3.IntegrityError) as error:
            self._db.rollback()
            self._progress.advance(position, header.id)
            return error
        if header.lane:
            self._progress.advance_lane(header.lane, position)
        return Applied(position, changes, results)


async def check_in_step(log: Log, progress: Progress) -> None:
    """Raise `OutOfStepError` unless the log still has the last record that was applied."""
    position, id = progress.last()
    for _ in range(_SECONDS_FOR_A_LEADER):
        if record := await log.read(position):
            break
        await asyncio.sleep(1)
    if record and record.position > position:
        raise OutOfStepError("the log has been trimmed past it")
    if not record or record.header.id != id:
        raise InputError(
            "This data folder holds changes that the NATS servers have lost. See "
            '"Beginning again" in docs/cluster.md.'
        )
