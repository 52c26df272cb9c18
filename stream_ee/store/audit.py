"""The audit: who saw or exported which subject, and when.

A row is a *visit*: one user seeing one subject in one way, from `first` to `last`. A page that
stays open extends its rows once a minute, and starts new ones each day.
"""

import asyncio
import csv
import io
import sqlite3
from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from stream_ee.clinical.time import DAY, MINUTE, SECOND, Millis, iso
from stream_ee.logs import log
from stream_ee.store.cells import as_text
from stream_ee.store.writer import Writer

AuditAction: TypeAlias = Literal[
    "listed",
    "viewed",
    "exported",
    "saw on a handover",
    "printed on a handover",
    "signed in",
    "read the audit",
]
"""`listed` is a tile on the ward or a row in a list. `viewed` is the subject's own data."""
EXPORTS = ("exported", "printed on a handover")
"""These leave a copy with the user."""

_PRECISION = MINUTE
_LONGEST_PAUSE = 5 * MINUTE
"""After a longer one, a new visit begins."""
_RETRY_AFTER = 30 * SECOND
_SECONDS_FOR_A_PAGE = 1
"""How long a page waits for its visits to be stored, where storing them takes a network."""
_ONE_ROW_EACH = (*EXPORTS, "signed in")

_EXTEND = f"""
    UPDATE audit SET last = max(last, :last)
    WHERE subject IS :subject AND user = :user AND action = :action
        AND first > :last - {DAY} AND last >= :first - {_LONGEST_PAUSE}
"""
_INSERT = """
    INSERT INTO audit (first, last, user, action, subject)
    VALUES (:first, :last, :user, :action, :subject)
"""


class Visit(NamedTuple):
    first: Millis
    last: Millis
    user: str
    action: AuditAction
    subject: str | None


_Key: TypeAlias = tuple[str, AuditAction, str | None]


class AuditLog:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._minute = 0
        self._noted: set[_Key] = set()
        """What has been noted in this minute, and need not be again."""
        self._unwritten: dict[_Key, Visit] = {}
        self._retry_at: Millis = 0

    async def record(
        self, user: str, action: AuditAction, subjects: Iterable[str | None], now: Millis
    ) -> bool:
        """False if the store cannot be written. The visits then wait in memory until it can."""
        if now // _PRECISION != self._minute:
            self._minute, self._noted = now // _PRECISION, set()
        for subject in subjects:
            key = (user, action, subject)
            if key not in self._noted or action in _ONE_ROW_EACH:
                self._noted.add(key)
                waiting = self._unwritten.get(key)
                self._unwritten[key] = Visit(waiting.first if waiting else now, now, *key)
        if self._unwritten and (now >= self._retry_at or action in _ONE_ROW_EACH):
            return await self._write(now, None if action in _ONE_ROW_EACH else _SECONDS_FOR_A_PAGE)
        return not self._unwritten

    def add(self, visits: Sequence[Visit]) -> None:
        """This joins the caller's transaction."""
        db = self._writer.db
        for visit in visits:
            row = visit._asdict()
            if visit.action in _ONE_ROW_EACH or not db.execute(_EXTEND, row).rowcount:
                db.execute(_INSERT, row)

    async def _write(self, now: Millis, seconds: float | None) -> bool:
        visits, self._unwritten = self._unwritten, {}
        try:
            async with asyncio.timeout(seconds):
                await self._writer.write(partial(self.add, list(visits.values())))
            visits = {}
        except (sqlite3.OperationalError, TimeoutError) as error:
            log.warning("The audit cannot be written just now", reason=str(error) or "no answer")
            self._retry_at = now + _RETRY_AFTER
        finally:
            self._unwritten = visits | self._unwritten
        return not visits


def as_csv(visits: Iterable[Visit], header: bool = True, zone: tzinfo = UTC) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    if header:
        out.write(",".join(Visit._fields) + "\n")
    for first, last, user, action, subject in visits:
        times = iso(first, zone), iso(last, zone)
        writer.writerow([*times, as_text(user), action, as_text(subject or "")])
    return out.getvalue()
