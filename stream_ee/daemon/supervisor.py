"""Keeps the daemon's jobs running, so that an error in one does not end the others."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable

from stream_ee.logs import log

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0
"""Seconds before a job that failed is started again. The pause doubles with each failure."""

RECOVERED_AFTER = 5.0
"""Seconds for which a restarted job must run before its failure is no longer shown."""


class Supervisor:
    def __init__(self) -> None:
        self._failures: dict[str, tuple[str, float]] = {}

    def failure(self, name: str) -> str | None:
        """What stopped this job, unless it has recovered."""
        text, shown_until = self._failures.get(name, (None, 0))
        return text if time.monotonic() < shown_until else None

    async def keep_running(self, name: str, job: Callable[[], Awaitable[object]]) -> None:
        """Run a job until it returns or is cancelled, and start it again whenever it raises.

        A damaged database is passed on, since no job can work without it.
        """
        pause = FIRST_PAUSE
        while True:
            try:
                await job()
                return
            except Exception as error:
                if _is_damage(error):
                    raise
                pause = min(2 * pause, LONGEST_PAUSE) if self.failure(name) else FIRST_PAUSE
                log.error("A job failed, and will start again", job=name, exc_info=error)
                # The error's own text stays in the log, as it could quote a subject's data.
                text = "it stopped with an error, and will start again. The log has the details"
                self._failures[name] = text, time.monotonic() + pause + RECOVERED_AFTER
            await asyncio.sleep(pause)


def _is_damage(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_damage, error.exceptions))
    return type(error) is sqlite3.DatabaseError
