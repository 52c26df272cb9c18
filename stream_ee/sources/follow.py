"""Follows a file that an analyser or a person is still writing."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import structlog
from polars.exceptions import PanicException

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.events.inputs import ChartEvent
from stream_ee.events.times import zone_named
from stream_ee.formats.mapping import DEFAULTS, ReadOptions
from stream_ee.sources.changes import SETTLED, Changes
from stream_ee.sources.contents import ContentsReader
from stream_ee.sources.tail import Tail

SMALL = 32 * 1024
"""A file of up to this many bytes is read whole at every change."""
_CHECKED_A_SECOND = 1024**2

log = structlog.get_logger()


class FileFollower:
    """Gives the events that keep a chart equal to what `read_file` would read from the file.

    When the file has only grown, just its last rows are read. After any other change it is read
    whole, and compared with what it said before.
    """

    def __init__(
        self,
        path: Path,
        profile: Profile,
        options: ReadOptions = DEFAULTS,
        clock: Callable[[], Millis] = now,
    ) -> None:
        self._path, self._clock, mapping = path, clock, options.resolved()
        self.tail = Tail(path)
        self.reader = ContentsReader(path, profile, mapping)
        self.changes = Changes(path, profile, zone_named(mapping.timezone or "UTC"))
        self._version: object = None
        self._changed: Millis | None = None
        """When the file last changed, until it has settled."""
        self._check_at: Millis | None = None
        """When to check that rows were only added, and no earlier one was edited as well."""
        self._error: str | None = None
        self._reported: set[str] = set()
        self._found = False

    @property
    def fault(self) -> str | None:
        """Why a file that was once there has not been readable for a few seconds."""
        return self._error if self._found and self._changed is None else None

    def poll(self) -> tuple[Iterable[ChartEvent], list[str]]:
        """What is new, edited or removed since the last poll, and problems not yet reported.

        The events can be gone through only once.
        """
        now = self._clock()
        events: Iterable[ChartEvent] = []
        problems: list[str] = []
        try:
            events = self._look(now, problems)
        except InputError as error:
            self._error = str(error)
        except OSError as error:
            if self._version is not None or self._error is None:
                self._version, self._changed = None, now
            self._error = f"{self._path}: {error.strerror}. It is read as soon as it can be."
        except (Exception, PanicException):
            log.exception("The watched file could not be read", path=str(self._path))
            self._error = f"{self._path} could not be read. The log has the details."
        if self._changed is not None and now - self._changed >= SETTLED:
            self._changed = None
            if self._error:
                problems.append(self._error)
            elif self.tail.unfinished:
                problems.append(
                    f"{self._path}: its last line may be half written, and is not read until it "
                    "ends. If it is whole, add a line end after it."
                )
        if not self._error:
            events = chain(events, self.changes.removals(now, problems))
        # A count that grows does not make a problem new.
        fresh = [each for each in problems if getattr(each, "first", each) not in self._reported]
        self._reported |= {getattr(each, "first", each) for each in fresh}
        return events, fresh

    def _look(self, now: Millis, problems: list[str]) -> Iterable[ChartEvent]:
        try:
            status, self._found = self._path.stat(), True
        except FileNotFoundError:
            if old := self.tail.rotated():
                return self._compare(old, now, now, problems)
            raise
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if self._check_at is not None and now >= self._check_at:
            self._check_at = None
            edited = not self.tail.is_intact()
        else:
            edited = False
        if version == self._version and not edited:
            return []
        failed, self._version, self._changed, self._error = self._error, version, now, None
        if not (edited or failed) and (events := self._read_added(now, problems)) is not None:
            return events
        if old := self.tail.rotated():
            self._version = None  # The new file is read at the next poll.
            return self._compare(old, now, now, problems)
        return self._compare(self.tail.whole(), status.st_mtime_ns // 1_000_000, now, problems)

    def _read_added(self, now: Millis, problems: list[str]) -> Iterable[ChartEvent] | None:
        end, lines = self.tail.end, self.tail.lines
        if self.tail.size <= SMALL or not lines or (added := self.tail.added()) is None:
            return None
        # The checksum costs in step with the file, so a larger file is checked less often.
        self._check_at = self._check_at or now + self.tail.size * SECOND // _CHECKED_A_SECOND
        read = self.reader.added(end, added, lines, now)
        return self.changes.after_append(*read, now, problems) if read else None

    def _compare(
        self, content: bytes, saved: Millis, now: Millis, problems: list[str]
    ) -> Iterable[ChartEvent]:
        contents = self.reader.whole(content, saved, now)
        del content  # It may be larger than all that the comparison needs.
        problems += contents.problems
        return self.changes.after_save(contents, now, problems)
