"""The connection to the NATS servers, and the names of what one cluster keeps there."""

import asyncio
import copy
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.errors import APIError, NotFoundError
from nats.js.kv import KeyValue

from stream_ee.clinical.errors import InputError
from stream_ee.daemon.settings import Settings
from stream_ee.logs import log

T = TypeVar("T")

_PORT = 4222
_REQUEST_SECONDS = 2
_PAUSE_SECONDS = 0.25
_LOG_EVERY_SECONDS = 10
_NOT_CLUSTERED = 10074
"""JetStream's error code for asking a lone server for several copies."""

_ADVICE = {
    "Authorization Violation": "the user was refused. Check broker_username and broker_password",
    "CERTIFICATE_VERIFY_FAILED": "the server's certificate is not trusted. Check broker_ca, and "
    "that the certificate names the host in broker",
    "expecting INFO": "that port does not speak NATS. Give broker the workers' port, not MQTT's",
    "no suitable peers": "all three servers must be up to begin a cluster",
    "Connect call failed": "nothing answers at that address",
}
"""By what the library's message holds."""


def in_plain_words(error: Exception) -> str:
    text = str(error).removeprefix("nats: ") or "no answer"
    return next((advice for sign, advice in _ADVICE.items() if sign in text), text)


class CancellableClient(Client):
    """nats-py can swallow a cancellation that comes with a reply. The task would then never end."""

    async def publish(self, *arguments: Any, **options: Any) -> None:
        with _keeping_cancellation():
            await super().publish(*arguments, **options)

    async def request(self, *arguments: Any, **options: Any) -> Msg:
        with _keeping_cancellation():
            return await super().request(*arguments, **options)


@contextmanager
def _keeping_cancellation() -> Iterator[None]:
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


class NatsAddress:
    """`nats://HOST:PORT,nats://HOST:PORT`, or the same with `tls://`."""

    def __init__(self, settings: Settings) -> None:
        assert settings.broker
        try:
            given = settings.broker.get_secret_value().split(",")
            urls = [urlsplit(each.strip()) for each in given]
            self.servers = [
                f"{url.scheme}://{url.netloc.rpartition('@')[2]}{'' if url.port else f':{_PORT}'}"
                for url in urls
            ]
        except ValueError:
            urls = []
        schemes = {url.scheme if url.hostname else None for url in urls}
        if schemes not in ({"nats"}, {"tls"}):
            raise InputError(
                "A cluster's servers must each be nats://HOST:PORT, or each be tls://HOST:PORT, "
                "with commas between them."
            )
        if schemes == {"nats"} and (settings.broker_ca or settings.broker_cert):
            raise InputError("Certificates are set, but nats:// is not encrypted. Use tls://.")
        user, password = settings.credentials(urls[0])
        self._options: dict[str, Any] = {
            "user": user,
            "password": password,
            "tls": settings.tls() if schemes == {"tls"} else None,
        }

    def __str__(self) -> str:
        return ", ".join(self.servers)

    def one_by_one(self) -> Iterator[Self]:
        for server in self.servers:
            alone = copy.copy(self)
            alone.servers = [server]
            yield alone

    @asynccontextmanager
    async def connected(
        self, client: Client, on_error: Callable[[Exception], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """Wait for a server. If that one is lost, the client moves to another by itself."""
        try:
            await client.connect(
                self.servers,
                error_cb=on_error,
                max_reconnect_attempts=-1,
                reconnect_time_wait=_PAUSE_SECONDS,  # type: ignore[arg-type]
                ping_interval=2,
                max_outstanding_pings=2,
                **self._options,
            )
            yield
        finally:
            with suppress(NatsError, OSError):
                async with asyncio.timeout(_REQUEST_SECONDS):
                    await client.close()


class JetStream:
    """One cluster's streams and buckets. Clusters with other prefixes can share the servers."""

    def __init__(self, prefix: str) -> None:
        self.client = CancellableClient()
        self.api = self.client.jetstream(timeout=_REQUEST_SECONDS)
        self._prefix = re.sub(r"[^A-Za-z0-9-]", lambda found: f"_{ord(found[0]):x}_", prefix)
        self.copies = 3
        """How many servers keep each stream."""
        self.error = "no answer"
        """The latest thing that went wrong."""
        self._logged_at = -float("inf")

    @classmethod
    @asynccontextmanager
    async def at(cls, address: NatsAddress, prefix: str) -> AsyncIterator[Self]:
        jetstream = cls(prefix)
        async with address.connected(jetstream.client, jetstream.note_error):
            yield jetstream

    def name(self, kind: str) -> str:
        return f"{self._prefix}_{kind}"

    async def note_error(self, error: Exception) -> None:
        """Errors come in bursts while servers elect a leader, so few of them are logged."""
        self.error = in_plain_words(error)
        if time.monotonic() - self._logged_at > _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            log.warning("Cannot use a NATS server, and will keep trying", reason=self.error)

    async def recover(self, error: NatsError) -> None:
        """Call between a request that failed and the next attempt."""
        if self.client.is_closed:
            raise InputError(f"The NATS server closed the connection: {self.client.last_error}")
        await self.note_error(error)
        await asyncio.sleep(_PAUSE_SECONDS)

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

    async def bucket(self, kind: str, seconds: float | None = None) -> KeyValue:
        """A key-value bucket, whose entries expire after `seconds`."""
        name = self.name(kind)
        return await self.find_or_create(
            lambda: self.api.key_value(name),
            lambda: self.api.create_key_value(bucket=name, ttl=seconds, replicas=self.copies),
        )
