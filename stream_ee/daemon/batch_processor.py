"""Joins the engine to the store. Each batch is on disk before the next one is folded."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.daemon.stalls import StallDetector
from stream_ee.engine.engine import BatchResult, Engine, Timing
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import Entry
from stream_ee.logs import log
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.database import get_meta, set_meta
from stream_ee.store.outbox import Route
from stream_ee.store.refusals import RefusedInput
from stream_ee.store.rows import journal_of
from stream_ee.store.store import Store

_IDLE_SAVE = 20 * SECOND
"""With nothing else to store, the engine's clocks are saved this often."""


class Batch(NamedTuple):
    outcome: BatchResult
    refusals: list[RefusedInput]
    writes: Sequence[Callable[[], None]] = ()


class BatchProcessor:
    """The `Inbox` that every source writes to."""

    def __init__(
        self,
        store: Store,
        pipeline: Pipeline,
        timing: Timing,
        route: Route,
        stalls: StallDetector | None = None,
    ) -> None:
        self.store, self._route, self._stalls = store, route, stalls
        helper = ThreadPoolExecutor(1, "models")
        self.engine = Engine(pipeline, timing, store.uptime(), store.open_alerts(), helper)
        self.engine.load(store.subjects(store.active()))
        self.observers: list[Callable[[Batch], None]] = []
        """Each is called with every batch, once it is stored."""
        self.fault: str | None = None
        """Why the store cannot be written, while it cannot."""
        self.lock = asyncio.Lock()
        """Held from loading a batch's subjects until the batch is stored."""
        self._unsaved: Batch | None = None
        self._saved_at: Millis = 0
        self._error: Exception | None = None

    async def record(
        self,
        entries: Sequence[Entry],
        refusals: Sequence[RefusedInput] = (),
        writes: Sequence[Callable[[], None]] = (),
    ) -> BatchResult:
        """Return only when the entries and their results are stored, however long that takes.

        After an unexpected error, the engine may hold what the store does not. A message that
        came again would then pass for a duplicate, and be lost. So every later call raises too.
        """
        async with self.lock:
            if self._error:
                raise self._error
            try:
                return await self._record(entries, refusals, writes)
            except Exception as error:
                self._error = error
                raise

    def journal(self, subject: str) -> Iterable[Entry]:
        return journal_of(self.store.db, subject)

    def load_state(self, key: str) -> str | None:
        return get_meta(self.store.db, key)

    def save_state(self, key: str, text: str) -> bool:
        try:
            with self.store.db as db:
                set_meta(db, key, text)
        except sqlite3.OperationalError:
            return False
        return True

    async def _record(
        self,
        entries: Sequence[Entry],
        refusals: Sequence[RefusedInput],
        writes: Sequence[Callable[[], None]],
    ) -> BatchResult:
        await self._save()  # A caller that was cancelled on a full disk leaves its batch behind.
        names = {getattr(entry.event, "subject", None) or "" for entry in entries}
        if returning := self.store.known(n for n in names if n and n not in self.engine.subjects):
            self.engine.load(await asyncio.to_thread(self._load, returning))
        if self._stalls:
            entries = self._stalls.account_for(entries, now())
        outcome = self.engine.fold(entries)
        refused = [*refusals, *(_refusal(e, why) for e, why in outcome.refused if e.by is None)]
        has_news = outcome.journal or outcome.duplicates or refused or writes
        if has_news or now() - self._saved_at > _IDLE_SAVE:
            self._unsaved = Batch(outcome, refused, writes)
            await self._save()
        return outcome

    def _load(self, names: list[str]) -> list[Subject]:
        """Read subjects whose stays had ended, and work out their features. This is slow."""
        subjects = self.store.subjects(names)
        for subject in subjects:
            subject.advance(self.engine.pipeline)
        return subjects

    async def _save(self) -> None:
        while batch := self._unsaved:
            try:
                self.store.save(
                    batch.outcome,
                    batch.refusals,
                    self.engine.uptime,
                    now(),
                    self._route,
                    batch.writes,
                )
            except sqlite3.OperationalError as error:
                if self.fault is None:
                    log.error(
                        "Cannot write to the data folder. Readings wait at the broker, "
                        "unacknowledged and unscored, until there is room",
                        reason=str(error),
                    )
                self.fault = str(error)
                await asyncio.sleep(1)
                continue
            if self.fault:
                log.info("The data folder can be written again")
            self._unsaved, self._saved_at, self.fault = None, now(), None
            for observe in self.observers:
                observe(batch)


def _refusal(entry: Entry, reason: str) -> RefusedInput:
    subject, payload = getattr(entry.event, "subject", None), entry.event.model_dump_json()
    return RefusedInput(entry.arrived, entry.event.type, subject, "limit", reason, payload.encode())
