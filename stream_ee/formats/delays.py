"""Reads the column that says when each row's values became available."""

from copy import copy

import numpy as np

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.errors import InputError
from stream_ee.events.times import RepeatedTime
from stream_ee.events.values import NOTHING, DecimalMark
from stream_ee.formats.encoded import Encoded, Integers, Mask
from stream_ee.formats.long_table import Part
from stream_ee.formats.table import Table
from stream_ee.formats.timeline import NO_TIME, Timeline
from stream_ee.formats.times import Stamp, TimeColumn


def read_delays(table: Table, timeline: Timeline, marks: tuple[DecimalMark, ...]) -> None:
    """Gives the table's one part its delays, and takes the unreadable rows off the timeline."""
    (part,), (sheet,), at = table.parts, table.sheets, table.layout.at["available"]
    written = table.column("available")
    rows = np.flatnonzero((timeline.times != NO_TIME) & is_stated(written))
    written, lines = written[rows], table.line[rows]
    # The zone, the unit and the order of dates are the time column's, unless the heading differs.
    column = copy(timeline.column)
    if note := table.layout.meanings[at].unit or table.units.get(at):
        column = TimeColumn(column.mapping, note, sheet.place(sheet.header_line))
        column.order = column.order or timeline.column.order
    stamps = column.read(
        written.distinct, marks, lambda n: sheet.place(lines[np.argmax(written.codes == n)])
    )
    available = np.array([_time(stamp, timeline) for stamp in stamps], np.int64)[written.codes]
    if len(rows) and (available == NO_TIME).all():
        raise InputError(
            f"{sheet.place(lines[0])}: {written.at(0)[:40]!r} cannot be read as the time at "
            "which the row became available. Give both this and the row's own time with a date, or "
            f'both as elapsed times, or map {sheet.header[at].strip()!r} to "ignore".'
        )
    keep_delays(part, lines, timeline.times[rows], available, written)
    timeline.times[rows[available == NO_TIME]] = NO_TIME


def is_stated(written: Encoded[str]) -> Mask:
    """Whether something is written as each row's time of availability."""
    return written.mask(lambda text: text.lower() not in NOTHING)


def keep_delays(
    part: Part, lines: Integers, times: Integers, available: Integers, written: Encoded[str]
) -> None:
    """A row that is `available` at `NO_TIME` is reported here, and the caller leaves it out."""
    if len(unread := np.flatnonzero(available == NO_TIME)):
        text = (
            f"{written.at(unread[0])[:40]!r} cannot be read as the time at which the row became "
            "available. The row is left out"
        )
        part.report("unreadable availability", lines[unread[0]], text, len(unread))
    if len(early := np.flatnonzero((available != NO_TIME) & (available < times))):
        text = (
            f"the row is said to be available at {written.at(early[0])}, before it was measured. "
            "It counts from its measurement. Check that both columns are in one time zone"
        )
        part.report("available before measured", lines[early[0]], text, len(early))
    late = available > times
    part.delays = lines[late], available[late] - times[late]


def _time(stamp: Stamp | Refusal, timeline: Timeline) -> int:
    """`NO_TIME` unless it is written in the same way as the times of measurement."""
    dated = timeline.form == "dated"
    if isinstance(stamp, RepeatedTime) and dated:
        return max(stamp.times)  # With the later of the two, no score can see a value early.
    if not isinstance(stamp, Stamp) or timeline.form == "clock":
        return NO_TIME
    if dated:
        return stamp.millis if stamp.form == "instant" else NO_TIME
    return timeline.column.zero + stamp.millis if stamp.form in ("elapsed", "hh:mm") else NO_TIME
