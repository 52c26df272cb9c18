"""How far a worker's store has followed the log. It is kept in the store, with what it counts."""

import sqlite3
from contextlib import closing
from pathlib import Path

from stream_ee.store import database
from stream_ee.store.database import CLUSTER, get_meta, set_meta

_REMEMBERED = 20_000
"""How many positions back a record that was appended twice is recognised."""

_TABLES = """
    CREATE TABLE IF NOT EXISTS cluster_records (position INTEGER PRIMARY KEY, id TEXT UNIQUE);
    CREATE TABLE IF NOT EXISTS cluster_lanes (lane TEXT PRIMARY KEY, position INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS cluster_inputs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        partition INTEGER NOT NULL,
        lane TEXT,
        arrived INTEGER NOT NULL,
        count INTEGER NOT NULL,
        entries TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS cluster_inputs_by_partition ON cluster_inputs (partition);
"""
"""Only a worker's store has these. Inputs that still wait are kept if it begins another cluster."""


def begin_following(folder: Path, position: int, cluster: str, partitions: int) -> None:
    """Make a store the copy of a new cluster, whose id is that of its first record."""
    with closing(database.write(folder)) as db:
        db.executescript(_TABLES)
        with db:
            db.execute("DELETE FROM cluster_records")
            db.execute("DELETE FROM cluster_lanes")
            Progress(db).advance(position, cluster)
            set_meta(db, CLUSTER, cluster)
            set_meta(db, "partitions", str(partitions))


class Progress:
    """The methods that write commit nothing: call them within a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @property
    def cluster(self) -> str | None:
        return get_meta(self._db, CLUSTER)

    def last(self) -> tuple[int, str]:
        """The position and the id of the last record that was applied."""
        query = "SELECT position, id FROM cluster_records ORDER BY position DESC LIMIT 1"
        position, id = self._db.execute(query).fetchone()
        return position, id

    def advance(self, position: int, id: str) -> bool:
        """False if this record has been applied before."""
        db = self._db
        repeated = db.execute("DELETE FROM cluster_records WHERE id = ?", (id,)).rowcount
        db.execute("DELETE FROM cluster_records WHERE position < ?", (position - _REMEMBERED,))
        db.execute("INSERT INTO cluster_records VALUES (?, ?)", (position, id))
        return not repeated

    def last_in(self, lane: str) -> int:
        query = "SELECT position FROM cluster_lanes WHERE lane = ?"
        return next((position for (position,) in self._db.execute(query, (lane,))), 0)

    def advance_lane(self, lane: str, position: int) -> None:
        self._db.execute("REPLACE INTO cluster_lanes VALUES (?, ?)", (lane, position))
