"""Reads the bytes of a followed file, or of its newest rows, into values at their real times."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import Millis
from stream_ee.formats.column_units import IN_ANOTHER_UNIT
from stream_ee.formats.encoded import greatest, numbered
from stream_ee.formats.files import OpenedFile, open_files
from stream_ee.formats.long_table import stacked
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.merge import with_amounts
from stream_ee.formats.recording import Recording
from stream_ee.formats.timeline import DOUBTFUL_HOUR
from stream_ee.formats.validate import Validated
from stream_ee.sources.blocks import BLOCK, Inseparable, head_of, read_blocks
from stream_ee.sources.days import FirstDay, first_day, instants, retimed
from stream_ee.sources.packed import KEY, PackedFrame

VALUES = pl.Schema([
    ("subject", pl.Categorical()), ("time", pl.Int64), ("channel", pl.Int16), ("value", pl.Float64),
    ("bound", pl.Categorical()), ("line", pl.Int32), ("name", pl.Categorical()),
])  # fmt: skip
# With these problems, what a row means depends on rows far above it.
_FAR_REACHING = ("subject from above", IN_ANOTHER_UNIT, "given one unit", "from an oximeter")
# Whether a new row has one of these depends on rows far above it.
_JUDGED_BY_THE_WHOLE = (" ambiguous", "given twice", "wrong clock", DOUBTFUL_HOUR)


class FileContents(NamedTuple):
    recordings: list[Recording]
    """For their details and markers. They may lack their values."""
    values: PackedFrame
    """Every value, with the line and the heading or channel name that it stands under."""
    headings: frozenset[str]
    """The headings of the columns that could be read."""
    problems: list[str]


class _Start(NamedTuple):
    """What the whole file showed, and its last rows alone would not."""

    head: bytes
    mapping: FileMapping
    marks: set[str]
    problems: set[str]


class ContentsReader:
    def __init__(self, path: Path, profile: Profile, mapping: FileMapping) -> None:
        self._path, self._profile, self._mapping = path, profile, mapping
        self.days: dict[str, FirstDay] = {}
        """Hand these to the next reader of the file, and no row changes its day."""
        self.first_amounts: set[tuple[str, Millis, str]] = set()
        """The amounts that came from a running total or a rate with no entry before it."""
        self._earlier: dict[tuple[str, str], Measurements] = {}
        self._start: _Start | None = None

    def whole(self, content: bytes, saved: Millis, now: Millis) -> FileContents:
        self._start = None
        if not content or content.isspace():
            return FileContents([], PackedFrame([VALUES.to_frame()]), frozenset(), [])
        with suppress(Inseparable):
            blocks = read_blocks(self._path, self._profile, self._mapping, content, now)
            return self._from_blocks(blocks, content, saved)
        (file,) = open_files([self._path], self._profile, self._mapping, content, now)
        return self._from_blocks([(file, file)], content, saved)

    def added(
        self, end: bytes, added: bytes, lines: int, now: Millis
    ) -> tuple[list[Recording], pl.DataFrame, range] | None:
        """Reads the header, the `end` of the `lines` that were read before, and those `added`.

        The range is of the old lines among them. None means that the whole file must be read.
        """
        if self._start is None or len(added) > BLOCK:
            return None
        head, mapping, marks, problems = self._start
        end = end.partition(b"\n")[2]
        old = range(lines - end.count(b"\n") + 1, lines + 1)
        text, skipped = head + end + added, old.start - 1 - head.count(b"\n")
        try:
            (file,) = open_files([self._path], self._profile, mapping, text, now, skipped)
        except InputError:
            return None
        news = {kind for kind in file.problems.kinds - problems if not kind.endswith("never falls")}
        forms = {part.time_form for part in file.parts}
        if news or len(file.parts) > 1:
            return None
        if not marks.issuperset(file.sheets[None].marks) or self._undated(forms):
            return None
        values = self._values(file, file.recordings, _lines(file.validated))
        return file.recordings, pl.concat(values), old

    def _undated(self, forms: set[str]) -> bool:
        return bool(forms - {"dated"} - ({"elapsed"} if self._mapping.start else set()))

    def _start_of(self, file: OpenedFile, content: bytes) -> _Start | None:
        sheet, kinds = file.sheets.get(None), file.problems.kinds
        if (
            sheet is None
            or len(file.parts) > 1
            or sheet.first_line is None
            or self._mapping.encoding.startswith(("utf-16", "utf-32"))
            or self._undated({file.parts[0].time_form})
            or any(each in kind for each in _FAR_REACHING for kind in kinds)
        ):
            return None
        marks = sheet.marks
        settled = {"dates": sheet.times.order, "decimal": marks[0] if len(marks) == 1 else None}
        mapping = self._mapping.model_copy(update=settled)
        kinds = {kind for kind in kinds if not kind.endswith(_JUDGED_BY_THE_WHOLE)}
        return _Start(head_of(content, sheet), mapping, set(marks), kinds)

    def _from_blocks(
        self, blocks: Iterable[tuple[OpenedFile, OpenedFile]], content: bytes, saved: Millis
    ) -> FileContents:
        """Each block comes with the file up to its end."""
        values, columns = PackedFrame([VALUES.to_frame()]), _Columns()
        for block, file in blocks:
            problems, recordings = file.problems.listed(), block.recordings
            lines = _lines(block.validated)
            if not self._mapping.start and any(each.time_form != "dated" for each in recordings):
                recordings, lines = self._dated(block, lines, saved, problems)
                file.recordings = recordings
            for frame in self._values(block, recordings, lines):
                values.add(frame)
            columns.add(block.validated)
        headings = {name for sheet in file.sheets.values() for name in sheet.header}
        headings -= (unreadable := columns.unreadable)
        if across := [
            own for sheet in file.sheets.values() for own in sheet.layout.across.values()
        ]:
            whose = self._mapping.subject
            headings = {
                f"{whose(s)} {heading}" for s, heading in across if heading not in unreadable
            }
        self._start = self._start_of(file, content)
        return FileContents(file.recordings, values, frozenset(headings), problems)

    def _dated(
        self, file: OpenedFile, lines: pl.DataFrame, saved: Millis, problems: list[str]
    ) -> tuple[list[Recording], pl.DataFrame]:
        if any(each.time_form != "clock" for each in file.recordings):
            raise InputError(
                f'{self._path}: its times have no date. In a mapping, put times = "clock" if '
                "they are times of day, or else say when they count from: "
                "start = 2026-03-01T09:30:00."
            )
        column = next(iter(file.sheets.values())).times
        self.days = {
            each.subject: first_day(each, self.days.get(each.subject), saved, column)
            for each in file.recordings
        }
        recordings, frames, lines_of = [], [], lines.partition_by("subject", as_dict=True)
        for each in file.recordings:
            real = instants(each, self.days[each.subject], column, problems)
            recordings.append(retimed(each, real))
            time = pl.col("time").replace_strict(real, default=None, return_dtype=pl.Int64)
            frames.append(lines_of[each.subject,].with_columns(time).drop_nulls("time"))
        return recordings, pl.concat(frames)

    def _values(
        self, file: OpenedFile, recordings: list[Recording], lines: pl.DataFrame
    ) -> Iterator[pl.DataFrame]:
        if not recordings:
            yield VALUES.to_frame()
            return
        limits = [
            (each.subject, *key, bound) for each in recordings for key, bound in each.bounds.items()
        ]
        bounds = pl.DataFrame(limits, {c: VALUES[c] for c in (*KEY, "bound")}, orient="row")
        name = pl.col("name")
        if any(sheet.layout.across for sheet in file.sheets.values()):
            # A column is then known by its subject and its channel.
            name = pl.concat_str("subject", name, separator=" ").cast(pl.Categorical)
        for frame in self._measured(recordings).join(PackedFrame([lines]), "left"):
            yield frame.join(bounds, KEY, "left").with_columns(name=name).select(VALUES.names())

    def _measured(self, recordings: list[Recording]) -> PackedFrame:
        found = list(map(self._continued, recordings))
        times, channels, values = map(np.concatenate, zip(*found, strict=True))
        whose = np.arange(len(found), dtype=np.uint32).repeat([len(each.times) for each in found])
        subjects = pl.Series([each.subject for each in recordings], dtype=pl.Categorical)[whose]
        columns = {"subject": subjects, "time": times, "channel": channels, "value": values}
        return PackedFrame([pl.DataFrame(columns, {name: VALUES[name] for name in columns})])

    def _continued(self, recording: Recording) -> Measurements:
        """Its values, with totals and rates going on from rows that have since left the file."""
        if not (recording.totals or recording.rates):
            return recording.measurements
        before, names = recording, list(self._profile.channels)
        for field in "totals", "rates":
            if (own := getattr(recording, field)) and len(own.times):
                known = self._earlier.get((recording.subject, field), own)
                earlier = known.where(slice(known.times.searchsorted(own.times[0])))
                both = Measurements(
                    np.append(earlier.times, own.times),
                    np.append(earlier.channels, own.channels),
                    np.append(earlier.values, own.values),
                )
                self._earlier[recording.subject, field] = both
                before = before._replace(**{field: earlier.where(slice(-100, None))})  # type: ignore[arg-type]
                if not len(earlier.times):
                    first = recording.subject, int(own.times[0]), names[own.channels[0]]
                    self.first_amounts.add(first)
        return with_amounts([before, recording], self._profile)[1]


def _lines(tables: list[Validated]) -> pl.DataFrame:
    """The last `line` and `name` that each subject, time and channel was given under.

    A cell that is no measured value has the channel -1.
    """
    rows = stacked([table.rows for table in tables])
    channel = np.concatenate([table.channels() for table in tables])
    value, firsts = numbered(rows.subject.codes, channel, rows.time)
    line, last = (greatest(each, value, firsts) for each in (rows.line, np.arange(len(value))))
    subject, name = (
        pl.Series(each.distinct, dtype=pl.Categorical).gather(each.codes[last])
        for each in (rows.subject, rows.names())
    )
    columns = subject, rows.time[last], channel[last], line.astype(np.int32), name
    return pl.DataFrame(dict(zip([*KEY, "line", "name"], columns, strict=True)))


class _Columns:
    """A mistyped unit makes every cell of a column unreadable, which withdraws none of them."""

    def __init__(self) -> None:
        self._refused, self._readable = Counter[str](), set[str]()

    def add(self, tables: list[Validated]) -> None:
        for rows, cells in tables:
            names, is_refused = rows.names(), cells.mask(lambda cell: cell.role == "refused")
            self._refused.update(names[is_refused].tolist())
            self._readable.update(names[~is_refused].distinct)

    @property
    def unreadable(self) -> set[str]:
        return {name for name, count in self._refused.items() if count > 1} - self._readable
