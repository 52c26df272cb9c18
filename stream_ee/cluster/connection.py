"""A worker's way to the NATS servers, and the names of what one cluster keeps there."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from secrets import token_hex
from typing import Self, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.client import JetStreamContext
from nats.js.errors import APIError, NotFoundError

from stream_ee.cluster.address import (
    PAUSE_SECONDS,
    REQUEST_SECONDS,
    CancellableClient,
    NatsAddress,
    in_plain_words,
)
from stream_ee.logs import log

T = TypeVar("T")

_TRIAL_SECONDS = 0.5
_LOG_EVERY_SECONDS = 10
_NOT_CLUSTERED = 10074
"""JetStream's error code for asking a lone server for several copies."""


def as_name(prefix: str) -> str:
    """With only the characters that a stream's name may have. No two prefixes give the same."""
    return re.sub(r"[^A-Za-z0-9-]", lambda found: f"_{ord(found[0]):x}_", prefix)


class JetStream:
    """One cluster's streams and buckets. Clusters with other prefixes can share the servers.

    It is connected to every server, and uses one. A server that has lost the other two keeps its
    clients, and for a while answers them with old data. So when a request fails, each server is
    given the `trial`, and the first to pass is used from then on.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = as_name(prefix)
        self.clients: dict[NatsAddress, Client] = {}
        """The latest connection to each server."""
        self.server: NatsAddress
        """The one in use."""
        self.trial: Callable[[JetStreamContext], Awaitable[object]] = JetStreamContext.account_info
        """A request that only a server on the majority's side can answer."""
        self.copies = 3
        """How many servers keep each stream."""
        self.error = "no answer"
        """The latest thing that went wrong."""
        self._logged_at = -float("inf")
        self._failed, self._connected = asyncio.Event(), asyncio.Event()
        self._listeners: dict[str, Callable[[Client], Awaitable[object]]] = {}

    @classmethod
    @asynccontextmanager
    async def at(cls, address: NatsAddress, prefix: str) -> AsyncIterator[Self]:
        """Wait for the first server to answer."""
        self = cls(prefix)
        jobs = self._keep_to_the_majority(), *map(self._stay_connected, address.one_by_one())
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            await self._connected.wait()
            self.server = next(iter(self.clients))
            yield self
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    @property
    def client(self) -> Client:
        return self.clients[self.server]

    @property
    def api(self) -> JetStreamContext:
        """Do not keep it, as the next request may have to go to another server."""
        return self.client.jetstream(timeout=REQUEST_SECONDS)

    def name(self, kind: str) -> str:
        return f"{self._prefix}_{kind}"

    async def listen(self, subject: str, hear: Callable[[Client, Msg], Awaitable[None]]) -> None:
        """A message is heard once, through any one server. It is lost if that one is cut off.

        Answer through the connection that it came by. Another server may not know the inbox yet.
        """
        queue = token_hex(8)

        async def subscribe(client: Client) -> None:
            await client.subscribe(subject, queue, partial(hear, client))

        self._listeners[subject] = subscribe
        for client in list(self.clients.values()):
            with suppress(NatsError):
                await subscribe(client)

    async def note_error(self, error: Exception) -> None:
        """Errors come in bursts while servers elect a leader, so few of them are logged."""
        self.error = in_plain_words(error)
        if time.monotonic() - self._logged_at > _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            log.warning("Cannot use a NATS server, and will keep trying", reason=self.error)

    async def recover(self, error: NatsError) -> None:
        """Call between a request that failed and the next attempt."""
        self._failed.set()
        if self.client.is_connected:
            await self.note_error(error)
        await asyncio.sleep(PAUSE_SECONDS)

    async def retrying(self, request: Callable[[], Awaitable[T]]) -> T:
        """Ask until there is an answer. The servers may carry out a request that timed out."""
        while True:
            try:
                return await request()
            except NatsError as error:
                await self.recover(error)

    async def find_or_create(
        self, find: Callable[[], Awaitable[T]], create: Callable[[], Awaitable[T]]
    ) -> T:
        """`create` must ask for as many copies as `self.copies` says when it is called."""

        async def attempt() -> T:
            with suppress(NotFoundError):
                return await find()
            try:
                return await create()
            except APIError as error:
                if error.err_code != _NOT_CLUSTERED:
                    raise
            self.copies = 1
            return await create()

        return await self.retrying(attempt)

    async def make_bucket(self, kind: str, seconds: float | None = None) -> None:
        """A key-value bucket, whose entries expire after `seconds`."""
        name = self.name(kind)
        await self.find_or_create(
            lambda: self.api.key_value(name),
            lambda: self.api.create_key_value(bucket=name, ttl=seconds, replicas=self.copies),
        )

    async def _stay_connected(self, server: NatsAddress) -> None:
        while True:
            async with server.connected(CancellableClient, self.note_error) as client:
                self.clients[server] = client
                self._connected.set()
                with suppress(NatsError):
                    for subscribe in list(self._listeners.values()):
                        await subscribe(client)
                while client.is_connected:  # noqa: ASYNC110
                    await asyncio.sleep(PAUSE_SECONDS)

    async def _keep_to_the_majority(self) -> None:
        seconds = _TRIAL_SECONDS
        while await self._failed.wait():
            servers = list(self.clients)
            results = await asyncio.gather(*(self._passes(each, seconds) for each in servers))
            passed = [server for server, result in zip(servers, results, strict=True) if result]
            # If none passes for long, their disks may only be slow.
            seconds = _TRIAL_SECONDS if passed else min(1.05 * seconds, REQUEST_SECONDS)
            if passed:
                self._failed.clear()
            if passed and self.server not in passed:
                self.server = passed[0]
                log.info("Moved to another NATS server", server=str(self.server))
            await asyncio.sleep(PAUSE_SECONDS)

    async def _passes(self, server: NatsAddress, seconds: float) -> bool:
        with suppress(NatsError):
            await self.trial(self.clients[server].jetstream(timeout=seconds))
            return True
        return False
