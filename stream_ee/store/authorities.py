"""Which hospital or assigning authority each subject's id is from."""

import sqlite3
from typing import Literal, TypeAlias, get_args

from stream_ee.store.database import set_meta

Feed: TypeAlias = Literal["hl7", "fhir"]
"""The two spell one authority differently, so each has its own record of it."""


class AuthorityRecords:
    """They are rows of `meta`. The methods that write commit nothing."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def of(self, feed: Feed, number: str) -> dict[str, str]:
        """The subjects with this number, each with its authority."""
        start = _key(feed, "")
        rows = self._db.execute(
            "SELECT key, value FROM meta WHERE key = ?1 OR (key > ?1 || '@' AND key < ?1 || 'A')",
            (start + number,),
        )
        return {key.removeprefix(start): authority for key, authority in rows}

    def add(self, feed: Feed, authorities: dict[str, str]) -> None:
        for subject, authority in authorities.items():
            set_meta(self._db, _key(feed, subject), authority)

    def erase(self, subject: str) -> None:
        """Also of the ids that were merged into the subject."""
        merged = self._db.execute("SELECT retired FROM hl7_merges WHERE subject = ?", (subject,))
        names = [subject, *(name for (name,) in merged)]
        keys = [(_key(feed, name),) for feed in get_args(Feed) for name in names]
        self._db.executemany("DELETE FROM meta WHERE key = ?", keys)


def _key(feed: Feed, subject: str) -> str:
    return f"authority {feed} {subject}"
