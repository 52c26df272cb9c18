"""Keeps the ward's tiles as JSON, and remakes one only if it has changed and someone is looking."""

import asyncio
import time
from collections.abc import Collection
from typing import NamedTuple

from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.time import Millis
from stream_ee.web.backend import Backend
from stream_ee.web.views.assessment import freshness_of
from stream_ee.web.views.tile import next_change, tile

_SLICE = 0.02
"""Seconds of work, after which readings get their turn on the event loop."""
_REST = 5
"""After a round of work, the live stream waits this many times as long before the next."""
_FORGET_AFTER = 60
"""Seconds with nobody looking, after which changes are no longer tracked."""


class CachedTile(NamedTuple):
    urgency: int
    unit: str | None
    json: str
    expires: Millis | None
    """When it changes with no new event."""


class TileCache:
    """One cache serves all the callers from whom the same conditions are hidden."""

    def __init__(self, backend: Backend, hidden: tuple[Condition, ...]) -> None:
        self._backend, self._hidden = backend, hidden
        self._tiles: dict[str, CachedTile] = {}
        self._changed: set[str] | None = None
        """The subjects whose tiles must be remade. None while nobody looks."""
        self._looked = self._rested = 0.0
        self._lock = asyncio.Lock()
        backend.on_change(self._note_changes)

    async def tiles(self, may_lag: bool = False) -> dict[str, CachedTile]:
        """Returns the same dict until a tile changes. With `may_lag`, it may be slightly old."""
        async with self._lock:
            self._looked = time.monotonic()
            if self._changed is None:
                self._changed = {subject.name for subject in self._backend.subjects()}
            elif may_lag and self._looked < self._rested:
                return self._tiles
            moment = now()
            self._changed.update(
                name for name, each in self._tiles.items() if each.expires and each.expires < moment
            )
            if self._changed:
                await self._remake(self._changed)
            return self._tiles

    def _note_changes(self, names: Collection[str]) -> None:
        if self._changed is None:
            return
        if time.monotonic() - self._looked > _FORGET_AFTER and not self._lock.locked():
            self._changed, self._tiles = None, {}
        else:
            self._changed.update(names)

    async def _remake(self, changed: set[str]) -> None:
        tiles, names = dict(self._tiles), list(changed)
        changed.clear()
        spent = 0.0
        try:
            while names:
                started = time.monotonic()
                while names and time.monotonic() - started < _SLICE:
                    self._remake_one(names[-1], tiles)
                    names.pop()
                spent += time.monotonic() - started
                await asyncio.sleep(0)
        finally:
            # If this was cancelled, the next caller finishes the work.
            changed.update(names)
            self._tiles = tiles
            self._rested = time.monotonic() + _REST * spent

    def _remake_one(self, name: str, tiles: dict[str, CachedTile]) -> None:
        if subject := self._backend.subject(name):
            freshness = freshness_of(self._backend, subject)
            made = tile(self._backend, subject, self._hidden, freshness)
            expires = next_change(self._backend.pipeline.profile, made, freshness)
            tiles[name] = CachedTile(made.urgency, made.unit, made.model_dump_json(), expires)
        else:
            tiles.pop(name, None)
