"""Runs the daemon and its HTTP server on one loop."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from typing import Generic, NamedTuple, TypeVar

import uvicorn
from fastapi import FastAPI

from stream_ee.clinical.errors import InputError
from stream_ee.daemon.backend import DaemonBackend
from stream_ee.daemon.base import BaseDaemon, Job
from stream_ee.daemon.daemon import Daemon, open_daemon
from stream_ee.daemon.settings import Settings
from stream_ee.daemon.welcome import welcome
from stream_ee.logs import log
from stream_ee.store.database import SHARD, set_meta
from stream_ee.web.app import create_app
from stream_ee.web.backend import Backend

D = TypeVar("D", bound=BaseDaemon)


class Served(NamedTuple, Generic[D]):
    daemon: D
    url: str


class _Uvicorn(uvicorn.Server):
    """Leaves signals to the daemon."""

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


class _HttpServer:
    def __init__(self, app: FastAPI, listener: socket.socket) -> None:
        self._app, self._listener = app, listener
        self._config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2
        )

    async def run(self) -> None:
        """Serve until cancelled, and then give requests under way a moment to finish."""
        server = _Uvicorn(self._config)
        # uvicorn closes the socket that it is given. A copy keeps the port ours for a restart.
        with self._listener.dup() as listener:
            task = asyncio.create_task(server.serve([listener]))
            try:
                await asyncio.shield(task)
            except asyncio.CancelledError:
                self._app.state.closing = server.should_exit = True
                await task
                raise
            finally:
                for accepting in getattr(server, "servers", ()):
                    accepting.close()
        raise RuntimeError("The HTTP server stopped without being asked to.")


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[Served[Daemon]]:
    """The daemon works, and the ward page is served, for as long as the block lasts."""
    with open_daemon(settings) as daemon, listen(settings) as listener:
        async with serving_page(daemon, DaemonBackend(daemon), listener) as served:
            yield served


@asynccontextmanager
async def serving_page(
    daemon: D,
    backend: Backend,
    listener: socket.socket,
    extend: Callable[[FastAPI], Mapping[str, Job]] = lambda _: {},
) -> AsyncIterator[Served[D]]:
    """`extend` may add to the web application, and returns any jobs that this needs."""
    settings, port = daemon.settings, listener.getsockname()[1]
    url = f"http://{settings.http.rpartition(':')[0]}:{port}"
    daemon.notifier.page_url = page_url = settings.page_url(port)
    daemon.notifier.shard = backend.shard
    with daemon.store.db as db:
        set_meta(db, SHARD, backend.shard or "")  # For `export`, which has only the folder.
    app = create_app(backend, page_url, settings.oidc)
    async with daemon.running(**extend(app), HTTP=_HttpServer(app, listener).run):
        log.info("Serving", url=url)
        yield Served(daemon, url)


def listen(settings: Settings) -> socket.socket:
    host, port = settings.address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot serve HTTP on {settings.http}: {error.strerror}. Choose another --http."
        ) from None
    # Connections inherit this. Without it, each answer's body waits about 40 ms for the client to
    # acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def stop_signal() -> Iterator[asyncio.Event]:
    """Within the block, SIGTERM or Ctrl-C sets this. On Windows, so does Ctrl-Break."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    numbers = [signal.SIGTERM, signal.SIGINT]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)
    with ExitStack() as stack:
        for number in numbers:
            before = signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            stack.callback(signal.signal, number, before)
        yield stop


async def serve(service: AbstractAsyncContextManager[Served[D]]) -> None:
    """Run until a signal comes. One that comes during the start ends the process at once."""
    # Otherwise the garbage collector walks every library's objects during each batch.
    gc.freeze()
    gc.set_threshold(20_000)
    with ExitStack() as until_stopped:
        async with service as served:
            stop = until_stopped.enter_context(stop_signal())
            await welcome(*served)
            await stop.wait()
    log.info("Stopped")
