"""Compares what a followed file says now with what it said before, and gives the events."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import polars as pl

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis, to_datetime
from stream_ee.events.inputs import Admission, ChartEvent, Marker, Reading, Void
from stream_ee.events.times import MAX_AHEAD, MAX_BEHIND, check_clock, local_times
from stream_ee.formats.recording import Recording
from stream_ee.sources.contents import VALUES, FileContents
from stream_ee.sources.packed import KEY, PackedFrame

SETTLED = 3 * SECOND
"""What has been missing from a file for this long was not just caught in the middle of a save."""
_MANY_ROWS = 10
_LINE, _TIME = pl.col("line"), pl.col("time")
_THERE, _WAS_THERE = pl.col("value").is_not_null(), pl.col("line_was").is_not_null()
_GONE = ~_THERE & _WAS_THERE
_DIFFERS = _THERE & (
    pl.col("value").ne_missing(pl.col("value_was"))
    | pl.col("bound").ne_missing(pl.col("bound_was"))
)
_KNOWN = pl.Schema(VALUES | {"mistimed": pl.Boolean()})


class Changes:
    """Here, `both` has each value as the file now gives it, beside what was known of it."""

    def __init__(self, path: Path, profile: Profile, zone: tzinfo) -> None:
        self._path, self._names, self._zone = path, list(profile.channels), zone
        self._known = PackedFrame([_KNOWN.to_frame()])
        """Every value that the file has held. One that has left it has no line."""
        self._headings: frozenset[str] = frozenset()
        self._shrunk: tuple[FileContents, Millis] | None = None
        """A version that only lacks values, as one caught in the middle of a save would."""
        self._missing: dict[tuple[str, Millis, int], Millis] = {}
        """The values to void, and since when each has been missing."""
        self._admissions: dict[str, Admission] = {}
        self._markers: set[Marker] = set()
        self._edited: set[tuple[str, Millis]] = set()

    def after_save(
        self, contents: FileContents, now: Millis, problems: list[str]
    ) -> Iterable[ChartEvent]:
        """Admissions, then new or changed readings and markers in time order.

        The readings are made as they are taken, since a file may hold millions.
        """
        both = self._compare(contents.values)
        changed, moved = _select(both, _DIFFERS), self._in_repeated_hours(both)
        if len(moved):
            # A row that later rows have moved to the other repeated hour has been sent already.
            changed = PackedFrame(each.join(moved, moved.columns, "anti") for each in changed)
        shrunk = not _count(changed, _THERE) and _count(both, _THERE) < _count(both, _WAS_THERE)
        self._shrunk = (contents, now) if shrunk else None
        if not shrunk:
            self._accept(both, contents.headings, now, problems)
        return self._events(changed, contents.recordings, now, problems, whole=True)

    def after_append(
        self,
        recordings: list[Recording],
        values: pl.DataFrame,
        lines: range,
        now: Millis,
        problems: list[str],
    ) -> Iterable[ChartEvent] | None:
        """The `recordings` and `values` are from the old `lines` and those added.

        None means that the added rows bear on others, so the whole file must be compared.
        """
        both = values.join(self._known.at(values), KEY, "left", suffix="_was")
        added = lines.stop <= _LINE
        is_far = pl.col("name_was").is_not_null() & (pl.col("line_was").fill_null(0) < lines.start)
        if self._shrunk or len(both.filter((added & is_far) | (~added & _DIFFERS))):
            return None
        new = both.filter(added).sort("time", "subject", "channel")
        if new["name_was"].count():
            self._known.remove(new)
        self._known.add(_last_said(new, now))
        return self._events(_select([new], _DIFFERS), recordings, now, problems, whole=False)

    def removals(self, now: Millis, problems: list[str]) -> list[Void]:
        """Voids the values that were taken out of the file a while ago."""
        if self._shrunk and now - self._shrunk[1] >= SETTLED:
            (contents, since), self._shrunk = self._shrunk, None
            self._accept(self._compare(contents.values), contents.headings, since, problems)
        due = [key for key, since in self._missing.items() if now - since >= SETTLED]
        if not due:
            return []
        self._missing = {key: at for key, at in self._missing.items() if now - at < SETTLED}
        voided = self._known.at(pl.DataFrame(due, {c: VALUES[c] for c in KEY}, orient="row"))
        self._known.remove(voided)
        self._known.add(voided.with_columns(value=pl.lit(None, pl.Float64)))
        reason = f"removed from {self._path.name}"
        return [
            Void(
                subject=subject, first=time, last=time, channel=self._names[channel], reason=reason
            )
            for subject, time, channel in sorted(voided.remove("mistimed")[KEY].rows())
        ]

    def is_edit(self, event: ChartEvent) -> bool:
        """Whether one of the latest events replaces something that was sent before."""
        if isinstance(event, Reading):
            return (event.subject, event.time) in self._edited
        return isinstance(event, Void)

    def _compare(self, values: PackedFrame) -> PackedFrame:
        joined = values.join(self._known, "full")
        return PackedFrame(each.sort("time", "subject", "channel") for each in joined)

    def _accept(
        self, both: PackedFrame, headings: frozenset[str], now: Millis, problems: list[str]
    ) -> None:
        """Takes a new version of the file as known, and decides what its missing values mean."""
        for each in both if self._missing else ():
            for key in each.filter(_THERE, ~_WAS_THERE)[KEY].iter_rows():
                self._missing.pop(key, None)
        if _count(both, _GONE):
            deleted = self._deleted(both, self._headings - headings, problems)
            self._missing |= dict.fromkeys(deleted, now)
        self._headings = headings
        self._known = PackedFrame(_last_said(each, now) for each in both)

    def _deleted(
        self, both: PackedFrame, lost_headings: frozenset[str], problems: list[str]
    ) -> list[tuple[str, Millis, int]]:
        """The values that someone took out as wrong, among all that have just left the file."""
        missing, dropped = _select(both, _GONE), _was_dropped(both)
        in_lost_column = pl.col("name_was").is_in(list(lost_headings))
        lost = _select(missing, in_lost_column & ~dropped)
        if columns := {name for each in lost for name in each["name_was"].unique()}:
            problems.append(
                f"{self._path}: the column {min(columns).strip()!r} is gone or cannot be "
                "read. Its earlier values are kept."
            )
        deleted = _select(missing, ~in_lost_column & ~dropped)
        lines = {line for each in deleted for line in each["line_was"].unique()[: _MANY_ROWS + 1]}
        most = _count(deleted, _GONE) > _count(both, _THERE) and len(lines) > _MANY_ROWS
        if most or _count(missing, dropped):
            problems.append(
                f"{self._path}: its earlier rows are gone, and their values are kept. "
                "If they were wrong, void them on the ward page."
            )
        keys = (key for each in deleted for key in each[KEY].iter_rows())
        return [] if most else [key for key in keys if not self._repeats(key[1])]

    def _in_repeated_hours(self, both: PackedFrame) -> pl.DataFrame:
        """The values that have left an hour that came twice, each at both of its times."""
        found = [
            (subject, meaning, channel, value)
            for gone in (each.filter(_GONE) for each in both)
            for time in filter(self._repeats, gone["time"].unique())
            for subject, channel, value in gone.filter(time == _TIME)[
                "subject", "channel", "value_was"
            ].iter_rows()
            for meaning in self._meanings(time)
        ]
        return pl.DataFrame(found, {c: VALUES[c] for c in (*KEY, "value")}, orient="row")

    def _repeats(self, time: Millis) -> bool:
        """A row from the hour that the clocks went back may be there still, in the other hour."""
        return len(self._meanings(time)) > 1

    def _meanings(self, time: Millis) -> list[Millis]:
        shown = to_datetime(time).astimezone(self._zone).replace(tzinfo=None, fold=0)
        return local_times(shown, self._zone)

    def _events(
        self,
        changed: PackedFrame,
        recordings: list[Recording],
        now: Millis,
        problems: list[str],
        whole: bool,
    ) -> Iterable[ChartEvent]:
        """`changed` is in order of time and subject."""
        self._edited, starts, mistimed = set(), dict[str, Millis](), None
        for each in changed:
            mistimed = max(each.remove(_timely(now))["time"].tail(1), default=mistimed)
            timely = each.filter(_timely(now))
            edits = timely.filter(pl.col("name_was").is_not_null())
            self._edited.update(edits["subject", "time"].iter_rows())
            starts = dict(timely.group_by("subject").agg(pl.min("time")).iter_rows()) | starts
        if mistimed is not None:
            self._is_timely(mistimed, now, problems)
        markers = [
            marker
            for each in recordings
            for time, label in each.markers
            if (marker := Marker(subject=each.subject, time=time, label=label)) not in self._markers
            and self._is_timely(time, now, problems)
        ]
        self._markers.update(markers)
        markers.sort(key=attrgetter("time"))
        for marker in markers:
            starts[marker.subject] = min(marker.time, starts.get(marker.subject, marker.time))
        readings = self._readings(each.filter(_timely(now)) for each in changed)
        timed: Iterator[Marker | Reading] = heapq.merge(markers, readings, key=attrgetter("time"))
        return chain(self._admit(recordings, starts, whole), timed)

    def _readings(self, values: Iterable[pl.DataFrame]) -> Iterator[Reading]:
        rows = chain.from_iterable(each[*KEY, "value", "bound"].iter_rows() for each in values)
        for (subject, time), together in groupby(rows, itemgetter(0, 1)):
            cells = [(self._names[row[2]], *row[3:]) for row in together]
            numbers = {name: value for name, value, _ in cells}
            bounds = {name: bound for name, _, bound in cells if bound} or None
            yield Reading(subject=subject, time=time, values=numbers, bounds=bounds)

    def _is_timely(self, time: Millis, now: Millis, problems: list[str]) -> bool:
        try:
            check_clock(time, now)
        except Refusal as refusal:
            problems.append(f"{self._path}: {refusal}.")
            return False
        return True

    def _admit(
        self, recordings: list[Recording], starts: dict[str, Millis], whole: bool
    ) -> list[Admission]:
        """`starts` has the time of each subject's first new event."""
        changed = []
        for recording in recordings:
            earlier = self._admissions.get(recording.subject)
            if earlier is None and recording.subject not in starts:
                continue
            kept: dict[str, Any] = {"time": earlier.time if earlier else starts[recording.subject]}
            if earlier and not whole:
                # As in the whole file, the first age or weight counts, and the last bed.
                kept = earlier.model_dump(exclude_none=True) | {
                    "bed": recording.bed or earlier.bed,
                    "unit": recording.unit or earlier.unit,
                    "known": tuple(dict.fromkeys(earlier.known + recording.known)),
                }
            if (admission := recording.admission().model_copy(update=kept)) != earlier:
                self._admissions[recording.subject] = admission
                changed.append(admission)
        return changed


def _select(frames: Iterable[pl.DataFrame], wanted: pl.Expr) -> PackedFrame:
    return PackedFrame(each.filter(wanted) for each in frames)


def _count(frames: Iterable[pl.DataFrame], wanted: pl.Expr) -> int:
    return sum(len(each.filter(wanted)) for each in frames)


def _timely(now: Millis) -> pl.Expr:
    return _TIME.is_between(now - MAX_BEHIND, now + MAX_AHEAD)


def _last_said(both: pl.DataFrame, now: Millis) -> pl.DataFrame:
    """A time from a wrong clock does not become right by waiting for it, so it is marked."""
    said = (pl.when(_THERE).then(c).otherwise(f"{c}_was") for c in ("value", "bound", "name"))
    mistimed = pl.when(_DIFFERS).then(~_timely(now)).otherwise("mistimed")
    return both.with_columns(said, mistimed=mistimed).select(_KNOWN.names())


def _was_dropped(both: PackedFrame) -> pl.Expr:
    """A file may keep only its last rows, with the newest at either end, or be started afresh."""
    line = pl.col("line_was")
    limits = {"top": line.min(), "bottom": line.max(), "first": _TIME.min(), "last": _TIME.max()}
    ends = pl.concat(each.filter(_THERE).group_by("subject").agg(**limits) for each in both)
    top, bottom = (pl.lit(each, pl.Int32) for each in (ends["top"].min(), ends["bottom"].max()))
    first, last = (pl.lit(each, pl.Int64) for each in (ends["first"].min(), ends["last"].max()))
    firsts = dict(ends.group_by("subject").agg(pl.min("first")).iter_rows())
    subject = pl.col("subject").cast(pl.String)
    own_first = subject.replace_strict(firsts, default=None, return_dtype=pl.Int64)
    oldest_at_the_bottom = (line > bottom) & (first == _TIME) & (last > _TIME)
    oldest = (oldest_at_the_bottom | (own_first > _TIME)).fill_null(False)
    return (line < top).fill_null(True) | oldest
