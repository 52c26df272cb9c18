"""The way to change a running daemon's store, for anything but a batch of events."""

import asyncio
import sqlite3
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TypeVar

T = TypeVar("T")


class Writer:
    """Changes this folder's store. A cluster has its own kind, which changes every worker's."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def write(self, change: partial[T], durable: bool = True) -> T:
        """Make a change in one transaction, or raise a `sqlite3.OperationalError`.

        `change` is a method of one of the store's classes, with positional arguments. Since each
        worker of a cluster calls it on its own store, it must read no clock and nothing random.
        A change that is not `durable` does not wait for the disk, so a power cut may undo it.
        """
        self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        try:
            with self.db:
                return change()
        finally:
            self.db.execute("PRAGMA synchronous = FULL")

    def exclusive(self, name: str) -> AbstractAsyncContextManager[None]:
        """For reading the store and then writing what follows from it, with nobody in between."""
        return self._locks[name]
