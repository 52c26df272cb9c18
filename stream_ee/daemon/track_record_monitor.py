"""Keeps the AKI model's track record up to date, from the data folder and in a thread.

Nothing of its own is stored. After a restart the record is read again from the same stays.
"""

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, Millis
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.archive import Archive
from stream_ee.web.views.track_record import TrackRecord

if TYPE_CHECKING:
    from stream_ee.daemon.track_record import JudgedStay

LATEST_SUBJECTS = 1000

_QUIET = 12 * HOUR
"""A subject who was never discharged counts as gone after this long with no event."""
_INTERVAL_SECONDS = 60
_WORK_SECONDS = 0.1
_REST_FACTOR = 9
"""The thread competes with the readings for Python's lock, so it works a tenth of the time."""


class TrackRecordMonitor:
    def __init__(self, pipeline: Pipeline, folder: Path) -> None:
        self._pipeline, self._folder = pipeline, folder
        self._judged: dict[tuple[str, Millis], list[JudgedStay]] = {}
        """By subject and the arrival of its last event, so that a late result is read again."""
        self._summarised: set[tuple[str, Millis]] | None = None
        text = "The stays that have ended are being read."
        self.latest = TrackRecord(model=pipeline.shown_name, state="reading", text=text)
        if pipeline.profile.species != "human" or not pipeline.horizon("aki"):
            text = "None is kept. That takes a model which predicts AKI in people."
            self.latest = TrackRecord(model=pipeline.shown_name, state="unlabelled", text=text)

    async def run(self) -> None:
        while self.latest.state != "unlabelled":
            began = time.monotonic()
            done = await asyncio.to_thread(self.advance)
            rest = _REST_FACTOR * (time.monotonic() - began)
            await asyncio.sleep(_INTERVAL_SECONDS if done else min(rest, _INTERVAL_SECONDS))

    def advance(self) -> bool:
        """Do a little of the work, and say whether `latest` is now up to date."""
        with Archive(self._folder) as archive:
            gone = archive.departed(now() - _QUIET, self._pipeline.name, LATEST_SUBJECTS)
            if set(gone) == self._summarised:
                return True
            if not gone:
                text = "No stay that this model scored has ended yet."
                self.latest = TrackRecord(
                    model=self._pipeline.shown_name, state="too_few", text=text
                )
                self._judged, self._summarised = {}, set()
                return True

            from stream_ee.daemon.track_record import judge, summarise  # Slow to import.

            self._judged = {key: self._judged[key] for key in gone if key in self._judged}
            until = time.monotonic() + _WORK_SECONDS
            for key in set(gone) - self._judged.keys():
                self._judged[key] = judge(archive, self._pipeline, key[0])
                if time.monotonic() > until:
                    return False
        stays = [stay for key in sorted(gone) for stay in self._judged[key]]
        self.latest, self._summarised = summarise(self._pipeline, stays), set(gone)
        return True
