"""The reader for CSV files and workbooks, wide or long."""

import re
from itertools import chain
from typing import NamedTuple

import numpy as np

from stream_ee.clinical.channel import name_key
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import Millis
from stream_ee.events.values import DecimalMark
from stream_ee.formats.blending import check_times_differ, check_unused_columns
from stream_ee.formats.cells import decimal_marks
from stream_ee.formats.delays import read_delays
from stream_ee.formats.encoded import Encoded, numbered
from stream_ee.formats.headings import HeaderLayout
from stream_ee.formats.long_table import LongRows, LongTable, from_tuples, stacked
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.sheets import stem
from stream_ee.formats.table import Table
from stream_ee.formats.time_points import ZERO_MARKER, is_baseline, is_time_point_heading
from stream_ee.formats.timeline import NO_TIME, Timeline
from stream_ee.formats.times import LATEST_FIRST_DURATION, TimeColumn
from stream_ee.formats.title import weight_in_title

_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d\d")


class Interpretation(NamedTuple):
    """How a sheet was understood."""

    header: list[str]
    layout: HeaderLayout
    units: dict[int, str]
    """The units from a row of their own under the header, by column."""
    times: TimeColumn
    marks: tuple[DecimalMark, ...]
    first_line: int | None
    """That of the first row, if there is one."""
    has_cells: bool
    delimiter: str | None


def read_spreadsheet(table: Table, now: Millis | None) -> tuple[LongTable, Interpretation]:
    mapping = table.layout.mapping
    if not table.layout.names_subjects:
        for part in table.parts:
            part.named = part.subject is not None
        name_subjects(table, [part.subject or stem(part.path) for part in table.parts])
    elif len(rounded := np.flatnonzero(table.subjects.mask(_ROUNDED.fullmatch))):
        raise InputError(
            f"{table.place(rounded[0])}: a spreadsheet has rounded the subject to "
            f"{table.subjects.at(rounded[0])}, which others may share. Save all its digits."
        )
    long, read = to_long(table, mapping, marks_of(table, mapping), now)
    form = table.parts[0].time_form
    check_unused_columns(table, long.rows, form)
    if now is None:
        check_times_differ(table, long.rows)
    rows, zero = _with_time_points(table, long.rows, read.times.named, mapping), read.times.zero
    marker = mapping.marker_at_zero or (ZERO_MARKER if read.times.named else None)
    by_the_clock = form == "hh:mm" and (rows.time - zero > LATEST_FIRST_DURATION).all()
    if marker and form in ("elapsed", "hh:mm") and not by_the_clock:
        for part in table.parts:
            part.marker = zero, marker
    return long._replace(rows=_with_weights(table, rows)), read


def _with_time_points(table: Table, rows: LongRows, named: bool, mapping: FileMapping) -> LongRows:
    """The long table's rows, and a marker where a time point ends the baseline.

    In a column of time points beside one of times, T0 becomes a marker too.
    """
    header = table.sheets[0].header
    beside = [header[n] for n in table.layout.cells if is_time_point_heading(header[n])]
    if named:  # Such a table has one part.
        points = rows.where(numbered(rows.line, rows.subject.codes)[1])
        texts = table.times[table.line.searchsorted(points.line)]
    elif beside:
        is_point = rows.written.mask(lambda cell: cell[0] in beside)
        rows, points = rows.where(~is_point), rows.where(is_point)
        texts = points.written.map(lambda cell: cell[1])
    else:
        return rows
    labels = {text: "baseline ends" for text in texts.distinct if is_baseline(text)}
    if not named:
        zeros = (text for text in texts.distinct if name_key(text) == "t0")
        labels |= dict.fromkeys(zeros, mapping.marker_at_zero or ZERO_MARKER)
    markers = points._replace(written=texts.map(lambda text: ("marker", labels.get(text, ""), "")))
    return stacked([rows, markers.where(texts.mask(labels.__contains__))])


def _with_weights(table: Table, rows: LongRows) -> LongRows:
    """The rows, and the weight above the header of each sheet that holds a single subject."""
    added = []
    for part, sheet in enumerate(table.sheets):
        if weight := weight_in_title(sheet):
            own = rows.where(rows.part == part)
            if len(subjects := own.subject.distinct) == 1:
                line, time = (int(each[own.time.argmin()]) for each in (own.line, own.time))
                added.append((part, line, subjects[0], time, "weight_kg", *weight))
    return stacked([rows, from_tuples(added)]) if added else rows


def name_subjects(table: Table, subjects: list[str]) -> None:
    """Gives each part of a table with no subject column its subject."""
    table.subjects = Encoded.of(subjects)[table.part]


def to_long(
    table: Table, mapping: FileMapping, marks: tuple[DecimalMark, ...], now: Millis | None = None
) -> tuple[LongTable, Interpretation]:
    timeline = Timeline(table, mapping, marks, now)
    for part in table.parts:
        part.time_form = timeline.form
        part.elapsed_zero = timeline.column.zero if timeline.form == "elapsed" else None
    table.leave_out(untimed := timeline.times == NO_TIME, "unreadable time")
    if "available" in table.layout.at:
        read_delays(table, timeline, marks)
        table.leave_out((timeline.times == NO_TIME) & ~untimed, "unreadable availability")
    at = table.row_of_cell
    rows = LongRows(
        table.part[at],
        table.line[at],
        timeline.times[at],
        table.subjects[at] if table.subject_of_cell is None else table.subject_of_cell,
        table.cells,
        table.numbers,
    )
    return LongTable(rows.where(rows.time != NO_TIME), table.parts, marks), Interpretation(
        table.sheets[0].header,
        table.layout,
        table.units,
        timeline.column,
        marks,
        int(table.line[0]) if len(table.line) else None,
        len(table.cells) > 0,
        table.sheets[0].delimiter,
    )


def marks_of(table: Table, mapping: FileMapping) -> tuple[DecimalMark, ...]:
    texts = chain((cell[1] for cell in table.cells.distinct), table.times.distinct)
    return decimal_marks(texts, table.sheets[0].delimiter, mapping)
