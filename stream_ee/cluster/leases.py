"""Leases: entries in a key-value bucket that expire unless their holder renews them."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic

from nats.errors import Error as NatsError
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from stream_ee.cluster.connection import JetStream

LEASE_SECONDS = 5
RENEW_SECONDS = 1


class Lease:
    """The entry holds its holder's id, or nothing once it is released."""

    def __init__(self, bucket: KeyValue, key: str, holder: str) -> None:
        self._bucket, self._key, self._holder = bucket, key, holder.encode()
        self._renewed = -float("inf")
        self.ending = asyncio.Event()
        """Set when whatever is done under this lease should stop."""

    @property
    def is_held(self) -> bool:
        return not self.ending.is_set() and monotonic() - self._renewed < LEASE_SECONDS

    async def claim(self) -> bool:
        """Take the lease or renew it. False if another has it."""
        asked = monotonic()
        if claimed := await self._replace(self._holder, (self._holder, None)):
            self._renewed = asked
        return claimed

    async def release(self) -> None:
        """If the servers do not answer, it is left to expire."""
        self.ending.set()
        with suppress(NatsError):
            await self._replace(b"", (self._holder,))

    async def _replace(self, new: bytes, expected: tuple[bytes | None, ...]) -> bool:
        while True:
            try:
                entry = await self._bucket.get(self._key)
                value, revision = entry.value or None, entry.revision
            except KeyNotFoundError:
                value, revision = None, 0
            if value not in expected:
                return False
            with suppress(KeyWrongLastSequenceError):  # It changed or expired since we looked.
                await self._bucket.update(self._key, new, revision)
                return True
            await asyncio.sleep(0.005)


@asynccontextmanager
async def holding(
    jetstream: JetStream, lease: Lease, can_work: Callable[[], bool]
) -> AsyncIterator[None]:
    """Wait for a lease, and keep it for as long as the block lasts.

    While this worker cannot work, as on a full disk, it lets the lease go rather than hold up all.
    """

    async def claim() -> bool:
        return can_work() and await lease.claim()

    async def renew() -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with suppress(NatsError):
                await claim()

    # A bucket tells nobody when an entry expires, so there is nothing to wait on.
    while not await jetstream.retrying(claim):  # noqa: ASYNC110
        await asyncio.sleep(random.uniform(0.002, 0.02))
    renewing = asyncio.create_task(renew())
    try:
        yield
    finally:
        renewing.cancel()
        await lease.release()
