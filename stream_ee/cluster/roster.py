"""Shares the work among the workers. Each piece of it, a *duty*, goes with a lease."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import TypeAlias

from nats.errors import Error as NatsError
from pydantic import BaseModel

from stream_ee.cluster.leases import RENEW_SECONDS, Lease, LeaseBucket
from stream_ee.sources.source import SourceHealth

Duty: TypeAlias = Callable[[Lease], Awaitable[None]]
"""It runs until its lease is ending."""

_WORKERS = "workers."
_HOLD_BACK_SECONDS = 2
"""After an election every lease may have expired. Their holders get them back first."""
_STOP_SECONDS = 3


class WorkerStatus(BaseModel):
    """What a worker tells the others of itself. It expires as a lease does."""

    name: str
    id: str = ""
    settings: str
    """A digest of the settings that should be the same on every worker."""
    scoring: dict[str, str] = {}
    """What must be the same on every worker."""
    joined: int = 0
    """How long the log was when it started."""
    fault: str | None = None
    """Why it can take no duty, while it can take none."""
    clock_fault: str | None = None
    partitions: list[int] = []
    """Those whose subjects it is monitoring now."""
    roles: list[str] = []
    devices: SourceHealth | None = None
    """Only from the worker that takes the devices' messages."""
    devices_behind: float | None = None
    """From the same: what the devices sent up to this many seconds ago is in the log."""
    destinations: dict[str, str | None] | None = None
    """Only from the worker that delivers: what is wrong with each destination."""
    warning: str | None = None


async def find_workers(bucket: LeaseBucket) -> list[WorkerStatus]:
    found = await asyncio.gather(*map(bucket.get, await bucket.keys(f"{_WORKERS}*")))
    workers = [WorkerStatus.model_validate_json(e.data) for e in found if e and e.data]
    return sorted(workers, key=lambda worker: (worker.name, worker.id))


class Roster:
    """Each worker takes its share of the `partitions`. A role goes to whoever asks first."""

    def __init__(
        self,
        bucket: LeaseBucket,
        partitions: Mapping[str, Duty],
        roles: Mapping[str, Duty],
        status: Callable[[], WorkerStatus],
    ) -> None:
        self._bucket, self._status = bucket, status
        self._partitions, self._roles = partitions, roles
        self._id = secrets.token_hex(8)
        self._held: dict[str, tuple[Lease, asyncio.Task[None]]] = {}
        self._changed = asyncio.Event()
        self._seen_at = self._hold_back_until = -math.inf
        self._stopping = False
        self.workers: Sequence[WorkerStatus] = []
        """As last seen, this one included."""
        self.listeners: list[Callable[[], None]] = []
        """Each is called whenever the workers have been looked at again."""

    @property
    def age(self) -> float:
        """Seconds since a majority of the servers last took this worker's status."""
        return monotonic() - self._seen_at

    def holds(self, duty: str) -> bool:
        return duty in self._held and self._held[duty][0].is_held

    def announce(self) -> None:
        """Tell the others now that this worker's status has changed."""
        self._changed.set()

    async def run(self) -> None:
        """Run until cancelled. A duty that raises an error ends this too."""
        async with asyncio.TaskGroup() as duties:
            while True:
                self._changed.clear()
                try:
                    await self._review(duties)
                except NatsError as error:
                    await self._bucket.jetstream.recover(error)
                    self._hold_back_until = monotonic() + _HOLD_BACK_SECONDS
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(RENEW_SECONDS):
                        await self._changed.wait()

    async def leave(self) -> None:
        """Hand everything over, so that the others need not wait for leases to expire."""
        self._stopping = True
        with suppress(NatsError, TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                await self._bucket.put(_WORKERS + self._id, b"")
                for lease, _ in self._held.values():
                    lease.ending.set()
                await asyncio.gather(*(task for _, task in self._held.values()))
                await self._bucket.put(_WORKERS + self._id, b"")

    async def _review(self, duties: asyncio.TaskGroup) -> None:
        if self._stopping:
            return
        asked, status = monotonic(), self._status()
        status.id = self._id
        await self._bucket.put(_WORKERS + self._id, status.model_dump_json().encode())
        await asyncio.gather(*(self._renew(lease, status) for lease, _ in self._held.values()))
        self.workers, self._seen_at = await find_workers(self._bucket), asked
        for listener in self.listeners:
            listener()
        if status.fault or monotonic() < self._hold_back_until:
            return
        # The longest running come first, so one that joins takes no sole partition from another.
        oldest_first = sorted(self.workers, key=lambda worker: worker.joined)
        able = [worker.id for worker in oldest_first if not worker.fault]
        if self._id not in able:
            return
        share = len(range(able.index(self._id), len(self._partitions), len(able)))
        own = [name for name in self._partitions if self.holds(name)]
        for name in own[share:]:
            self._held[name][0].ending.set()
        await self._take(self._partitions, share - len(own), duties)
        await self._take(self._roles, len(self._roles), duties)

    async def _renew(self, lease: Lease, status: WorkerStatus) -> None:
        if not lease.ending.is_set() and (status.fault or not await lease.claim()):
            lease.ending.set()

    async def _take(self, wanted: Mapping[str, Duty], most: int, duties: asyncio.TaskGroup) -> None:
        for name, duty in wanted.items():
            if most > 0 and name not in self._held and not self._stopping:
                lease = Lease(self._bucket, name, self._id)
                if await lease.claim():
                    self._held[name] = lease, duties.create_task(self._serve(name, duty, lease))
                    most -= 1

    async def _serve(self, name: str, duty: Duty, lease: Lease) -> None:
        await duty(lease)
        await lease.release()
        del self._held[name]
        self.announce()
