"""The events that are in the log, and wait for their partition's owner to fold them."""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pydantic import TypeAdapter

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Entry
from stream_ee.sources.source import BATCH
from stream_ee.store import refusals
from stream_ee.store.refusals import MOST_BYTES, RefusedInput

_ENTRIES = TypeAdapter(list[Entry])


def partition_of(subject: str | None, partitions: int) -> int:
    """What is about no subject falls in the first. A change here would scatter stored subjects."""
    return zlib.crc32((subject or "").encode()) % partitions


class Waiting(NamedTuple):
    entries: list[Entry]
    last: int
    """The id of the last row that they came from."""


class Added(NamedTuple):
    ids: dict[int, int]
    """The new row of each partition."""


class Inputs:
    """A row holds what one record brought for one partition. The methods commit nothing."""

    def __init__(self, db: sqlite3.Connection, partitions: int) -> None:
        self._db, self._partitions = db, partitions

    def adding(
        self, entries: Sequence[Entry], refused: Sequence[RefusedInput], lane: str | None
    ) -> partial[Added]:
        """The change that adds these."""
        shares = defaultdict(list)
        for entry in entries:
            subject = getattr(entry.event, "subject", None)
            shares[partition_of(subject, self._partitions)].append(entry)
        rows = [(n, len(share), _ENTRIES.dump_json(share).decode()) for n, share in shares.items()]
        cut = [each._replace(payload=each.payload[:MOST_BYTES]) for each in refused]
        return partial(self.add, rows, cut, lane, now())

    def add(
        self,
        rows: list[tuple[int, int, str]],
        refused: list[RefusedInput],
        lane: str | None,
        arrived: Millis,
    ) -> Added:
        if refused:
            refusals.keep(self._db, refused)
        query = (
            "INSERT INTO cluster_inputs (partition, count, entries, lane, arrived) "
            "VALUES (?, ?, ?, ?, ?)"
        )
        ids = {
            row[0]: self._db.execute(query, (*row, lane, arrived)).lastrowid or 0 for row in rows
        }
        return Added(ids)

    def remove(self, partition: int, last: int) -> None:
        query = "DELETE FROM cluster_inputs WHERE partition = ? AND id <= ?"
        self._db.execute(query, (partition, last))

    def next_batch(self, partition: int) -> Waiting:
        entries, last = [], 0
        query = "SELECT id, entries FROM cluster_inputs WHERE partition = ? ORDER BY id"
        for id, text in self._db.execute(query, (partition,)):
            entries += _ENTRIES.validate_json(text)
            last = id
            if len(entries) >= BATCH:
                break
        return Waiting(entries, last)

    def oldest(self, partition: int) -> Millis | None:
        query = "SELECT arrived FROM cluster_inputs WHERE partition = ? ORDER BY id LIMIT 1"
        return next((arrived for (arrived,) in self._db.execute(query, (partition,))), None)

    def counts(self) -> dict[int, int]:
        """How many events wait for each partition."""
        query = "SELECT partition, sum(count) FROM cluster_inputs GROUP BY partition"
        return dict(self._db.execute(query).fetchall())

    def holds(self, id: int) -> bool:
        return any(self._db.execute("SELECT 1 FROM cluster_inputs WHERE id = ?", (id,)))

    def holds_any_from(self, lane: str) -> bool:
        return any(self._db.execute("SELECT 1 FROM cluster_inputs WHERE lane = ?", (lane,)))

    def subjects(self) -> set[str]:
        query = """
            SELECT json_extract(value, '$[1].subject') FROM cluster_inputs, json_each(entries)
        """
        return {subject for (subject,) in self._db.execute(query)}
