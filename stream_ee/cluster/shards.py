"""Joins a worker to the other shards: clusters on the same servers that name each other."""

import asyncio
from functools import partial

from fastapi import FastAPI
from starlette.middleware import Middleware

from stream_ee.cluster.backend import WorkerBackend
from stream_ee.cluster.calls import Answerer, Calls
from stream_ee.cluster.exports import EXPORT, answer_export, fetch_exports
from stream_ee.cluster.relay import HTTP, Relay, answer_request
from stream_ee.cluster.shard_backend import SIGN_OUT, USER, ShardBackend, silence_of
from stream_ee.cluster.worker import Worker
from stream_ee.daemon.base import Job

_SECONDS_BETWEEN_CALLS, _SECONDS_WHILE_SILENT = 10, 2
"""Every worker calls every other shard, so this cost grows with their number."""


class Shards:
    """With no setting `shards`, it calls and answers nobody."""

    def __init__(self, worker: Worker) -> None:
        settings, self._worker, self._folder = worker.settings, worker, worker.store.folder
        self._calls = Calls(worker.log.jetstream, settings.prefix, settings.shards)
        self.backend = (
            ShardBackend(worker, self._calls) if settings.shards else WorkerBackend(worker)
        )

    def join(self, app: FastAPI) -> dict[str, Job]:
        """Returns the jobs that the worker must run."""
        app.user_middleware.append(Middleware(Relay, self._calls))  # Within the browser's checks.
        jobs: dict[str, Job] = {"exports": partial(fetch_exports, self._folder, self._calls)}
        if isinstance(backend := self.backend, ShardBackend):
            answerers: dict[str, Answerer] = {
                HTTP: partial(answer_request, app),
                USER: backend.tell_user,
                SIGN_OUT: backend.sign_out,
                EXPORT: partial(answer_export, backend, self._folder),
            }
            jobs["shards"] = partial(self._calls.answer, answerers, self._is_fit)
            jobs |= {f"watch on {each}": partial(self._watch, each) for each in self._calls.others}
        return jobs

    async def _watch(self, shard: str) -> None:
        """A shard that has lost every worker cannot page for itself."""
        while True:
            # A worker that is cut off hears no shard, and the fault is its own.
            if await silence_of(self._calls, shard) and self._worker.is_in_touch:
                self._worker.silent_shards.add(shard)
                await asyncio.sleep(_SECONDS_WHILE_SILENT)
            else:
                self._worker.silent_shards.discard(shard)
                await asyncio.sleep(_SECONDS_BETWEEN_CALLS)

    def _is_fit(self) -> bool:
        return self._worker.is_in_touch and not self._worker.store_fault
