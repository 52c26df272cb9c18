"""Joins the engine to the store. Each batch is on disk before the next one is folded."""

import asyncio
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from time import monotonic
from typing import NamedTuple

from stream_ee.clinical.clock import elapsed, now
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.daemon.folding import CRASHED, fold
from stream_ee.daemon.stalls import StallDetector
from stream_ee.engine.engine import BatchResult, Engine, Timing
from stream_ee.events.inputs import Entry
from stream_ee.models.pipeline import Pipeline
from stream_ee.sources.source import BATCH
from stream_ee.store.database import get_meta, set_meta
from stream_ee.store.full_disk import WriteRetry
from stream_ee.store.outbox import Route
from stream_ee.store.refusals import RefusedInput
from stream_ee.store.rows import journal_of
from stream_ee.store.store import Store

IDLE_SAVE = 20 * SECOND
"""With nothing else to store, the engine's clocks are saved this often."""


class Batch(NamedTuple):
    outcome: BatchResult
    refusals: list[RefusedInput]
    writes: Sequence[partial[None]] = ()

    @property
    def has_news(self) -> bool:
        return bool(self.outcome.journal or self.outcome.duplicates or self.refusals or self.writes)


class StoreInbox(ABC):
    """The `Inbox` that every source writes to."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    async def record(
        self,
        entries: Sequence[Entry],
        refusals: Sequence[RefusedInput] = (),
        writes: Sequence[partial[None]] = (),
    ) -> BatchResult: ...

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


class BatchProcessor(StoreInbox):
    def __init__(
        self,
        store: Store,
        pipeline: Pipeline,
        timing: Timing,
        route: Route,
        stalls: StallDetector | None = None,
    ) -> None:
        super().__init__(store)
        self._route, self._stalls = route, stalls
        self.engine = Engine(pipeline, timing, store.uptime(), store.open_alerts())
        self.engine.load(store.subjects(store.active()))
        self.observers: list[Callable[[Batch], None]] = []
        """Each is called with every batch, once it is stored."""
        self.give_way: Callable[[float], Awaitable[None]] | None = None
        """Awaited after a full batch, with the seconds that it took.

        In a backlog the loop turns only a few times for each batch, and a webhook needs dozens.
        """
        self.lock = asyncio.Lock()
        """Held from loading a batch's subjects until the batch is stored."""
        self._unsaved: Batch | None = None
        self._saved_at: Millis = 0
        self._error: Exception | None = None
        self._retry = WriteRetry(
            "Readings wait at the broker, unacknowledged and unscored, until there is room"
        )

    @property
    def fault(self) -> str | None:
        """Why the store cannot be written, while it cannot."""
        return self._retry.fault

    async def record(
        self,
        entries: Sequence[Entry],
        refusals: Sequence[RefusedInput] = (),
        writes: Sequence[partial[None]] = (),
    ) -> BatchResult:
        """Return only when the entries and their results are stored, however long that takes.

        After an unexpected error, the engine may hold what the store does not. A message that
        came again would then pass for a duplicate, and be lost. So every later call raises too.
        """
        async with self.lock:
            if self._error:
                raise self._error
            began = monotonic()
            try:
                outcome = await self._record(entries, refusals, writes)
            except Exception as error:
                self._error = error
                raise
        if self.give_way and len(entries) >= BATCH:
            await self.give_way(monotonic() - began)
        return outcome

    async def _record(
        self,
        entries: Sequence[Entry],
        refusals: Sequence[RefusedInput],
        writes: Sequence[partial[None]],
    ) -> BatchResult:
        await self._save()  # A caller that was cancelled on a full disk leaves its batch behind.
        batch = await fold_batch(self.engine, self.store, self._stalls, entries)
        batch = Batch(batch.outcome, [*refusals, *batch.refusals], writes)
        if batch.has_news or now() - self._saved_at > IDLE_SAVE:
            self._unsaved = batch
            await self._save()
        return batch.outcome

    async def _save(self) -> None:
        if batch := self._unsaved:
            outcome, refusals, writes = batch
            await self._retry.until_written(
                lambda: self.store.save(
                    outcome, refusals, self.engine.uptime, now(), self._route, writes
                )
            )
            self._unsaved, self._saved_at = None, now()
            for observe in self.observers:
                observe(batch)


async def fold_batch(
    engine: Engine,
    store: Store,
    stalls: StallDetector | None,
    entries: Sequence[Entry],
    is_own: Callable[[str | None], bool] = lambda subject: True,
) -> Batch:
    entries = stalls.account_for(entries, now(), elapsed()) if stalls else entries
    outcome = await fold(engine, store, entries, is_own)
    return Batch(outcome, [_refusal(e, why) for e, why in outcome.refused if e.by is None])


def _refusal(entry: Entry, reason: str) -> RefusedInput:
    subject, payload = getattr(entry.event, "subject", None), entry.event.model_dump_json()
    code = "crashed" if reason == CRASHED else "limit"
    return RefusedInput(entry.arrived, entry.event.type, subject, code, reason, payload.encode())
