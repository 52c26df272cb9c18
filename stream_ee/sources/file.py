"""The source for `run --watch`: a file that an analyser or a person keeps adding to."""

import asyncio
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from stream_ee.clinical.clock import now
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.events.inputs import ChartEvent, Entry, Reading, Void
from stream_ee.formats.mapping import DEFAULTS, ReadOptions
from stream_ee.sources.changes import SETTLED
from stream_ee.sources.days import FirstDay
from stream_ee.sources.follow import FileFollower
from stream_ee.sources.source import BATCH, Inbox, SourceHealth
from stream_ee.store.refusals import RefusedInput

NAME = "file"
_DAYS = TypeAdapter(dict[str, FirstDay])


class FileSource:
    """Only an edit is recorded with an author, which lets it replace any value.

    So a cell that is changed back to its old value is still a correction, while reading the file
    again after a restart undoes no correction that was made on the ward page.
    """

    def __init__(self, path: Path, profile: Profile, options: ReadOptions = DEFAULTS) -> None:
        self._path, self._profile, self._options = path, profile, options
        self._author = f"file {path.name}"
        self._health = SourceHealth(NAME, str(path))

    def health(self) -> SourceHealth:
        return self._health

    async def run(self, inbox: Inbox) -> None:
        # Each run starts afresh, since one that failed may have read rows that it did not store.
        follower = FileFollower(self._path, self._profile, self._options)
        follower.reader.days = saved = _DAYS.validate_json(inbox.load_state(self._author) or "{}")
        met: set[str] = set()
        with closing(follower.tail):
            while True:
                events, problems = await asyncio.to_thread(follower.poll)
                self._health = self._health._replace(fault=follower.fault)
                days = follower.reader.days
                if days != saved and inbox.save_state(self._author, _DAYS.dump_json(days).decode()):
                    saved = days
                if problems:
                    name = self._path.name
                    await inbox.record(
                        [], [RefusedInput(now(), name, None, NAME, p) for p in problems]
                    )
                for batch in _batches(self._entries(events, follower, inbox, met)):
                    await inbox.record(batch)
                    await asyncio.sleep(0.002)
                await asyncio.sleep(0.5)

    async def check(self) -> SourceHealth:
        follower = FileFollower(self._path, self._profile, self._options)
        with closing(follower.tail):
            events, problems = follower.poll()
            if list(islice(events, 1)):
                return self._health
            await asyncio.sleep(SETTLED / SECOND)
            return self._health._replace(fault=" ".join([*problems, *follower.poll()[1]]) or None)

    def _entries(
        self, events: Iterable[ChartEvent], follower: FileFollower, inbox: Inbox, met: set[str]
    ) -> Iterator[Entry]:
        """`met` has the subjects that this run has met, and gains those of the events."""
        stored: dict[str, _Stored] = {}
        for event in events:
            if event.subject not in met:
                met.add(event.subject)
                stored[event.subject] = _Stored(inbox.journal(event.subject), self._author)
            if isinstance(event, Reading) and (past := stored.get(event.subject)):
                # The total before this one has left the file, so its amount cannot be told.
                unknown = {
                    name
                    for name in event.values
                    if (event.subject, event.time, name) in follower.reader.first_amounts
                    and past.first.get(name, event.time) < event.time
                }
                if edited := past.edited(event) - unknown:
                    yield Entry(now(), _only(event, edited), self._author, NAME)
                if rest := event.values.keys() - unknown - edited:
                    yield Entry(now(), _only(event, rest), None, NAME)
            else:
                author = self._author if follower.changes.is_edit(event) else None
                yield Entry(now(), event, author, NAME)


class _Stored:
    """What the journal holds of a subject, to find cells that were edited while no daemon ran."""

    def __init__(self, journal: Iterable[Entry], author: str) -> None:
        self.first: dict[str, Millis] = {}
        self._edits: dict[tuple[Millis, str], float | None] = {}
        # Arrays, as a monitor's journal may hold millions of values.
        self._sent: dict[str, tuple[array[float], array[float]]] = defaultdict(
            lambda: (array("d"), array("d"))
        )
        for _, event, by, _ in journal:
            if isinstance(event, Reading):
                for channel, value in event.values.items():
                    self.first.setdefault(channel, event.time)
                    times, values = self._sent[channel]
                    times.append(event.time)
                    values.append(value)
                    if by == author:
                        self._edits[event.time, channel] = value
            elif isinstance(event, Void) and event.channel and by == author:
                self._edits[event.first, event.channel] = None
        for columns in self._sent.values():
            order = np.frombuffer(columns[0]).argsort(kind="stable")
            for column in map(np.frombuffer, columns):
                column[:] = column[order]

    def edited(self, reading: Reading) -> set[str]:
        return {
            channel
            for channel, value in reading.values.items()
            if (earlier := self._values(reading.time, channel)) and value not in earlier
        }

    def _values(self, time: Millis, channel: str) -> Sequence[float | None]:
        """The file's last edit, or else every value that was sent for this time."""
        if (time, channel) in self._edits:
            return [self._edits[time, channel]]
        times, values = self._sent.get(channel, ((), ()))
        return values[bisect_left(times, time) : bisect_right(times, time)]


def _only(reading: Reading, channels: set[str]) -> Reading:
    if len(channels) == len(reading.values):
        return reading
    values = {name: value for name, value in reading.values.items() if name in channels}
    bounds = {name: bound for name, bound in (reading.bounds or {}).items() if name in channels}
    return reading.model_copy(update={"values": values, "bounds": bounds or None})


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """The edits of one save stay together, so that no half-corrected chart is ever assessed."""
    batch: list[Entry] = []
    edits: list[Entry] = []
    for entry in entries:
        (edits if entry.by else batch).append(entry)
        if len(batch) == BATCH:
            yield batch
            batch = []
    if batch or edits:
        yield batch + edits
