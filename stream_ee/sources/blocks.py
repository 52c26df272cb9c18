"""Reads a large followed file a block of rows at a time, as reading takes 20 times their size.

Some things are judged by the whole file, such as a column's unit or what a running total has
gained. If one of those might come out differently in blocks, the file has to be read at once.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Demographics
from stream_ee.clinical.time import Millis
from stream_ee.events.values import read_conditions
from stream_ee.formats.clocks import YEAR
from stream_ee.formats.column_units import IN_ANOTHER_UNIT
from stream_ee.formats.encoded import Numbers
from stream_ee.formats.files import OpenedFile, open_files
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.measured import never_falls
from stream_ee.formats.problems import Problems
from stream_ee.formats.recording import Recording
from stream_ee.formats.spreadsheet import Interpretation

T = TypeVar("T")

BLOCK = 1024**2
_OF_ONE_TIME = {"given twice", "from two sources", "too many cells", "too few cells"}
"""Problems that rows of other times have no bearing on. So it is with most refused cells."""
_LINES_TRIED = 100_000
_NEVER = np.iinfo(np.int64).min


class Inseparable(Exception):
    """The rows of one block bear on those of another."""


def read_blocks(
    path: Path, profile: Profile, mapping: FileMapping, content: bytes, now: Millis
) -> Iterator[tuple[OpenedFile, OpenedFile]]:
    """Each block, and the file up to its end, whose recordings have their details and no values."""

    def read(text: bytes, mapping: FileMapping, skipped_lines: int = 0) -> OpenedFile:
        try:
            (file,) = open_files([path], profile, mapping, text, now, skipped_lines)
        except InputError:
            raise Inseparable from None
        _require(len(file.parts) == 1 and None in file.sheets)
        form = file.parts[0].time_form
        _require(form == "dated" or (form == "elapsed" and mapping.start))
        return file

    _require(len(content) > BLOCK and content.count(b"\r") == content.count(b"\r\n"))
    _require(not mapping.encoding.startswith(("utf-16", "utf-32")))
    sheet = read(_sample(content), mapping).sheets[None]
    _require(sheet.first_line)
    head = head_of(content, sheet)
    settled = mapping.model_copy(update={"dates": sheet.times.order})
    # A date that does not fit the order of the others is an error of the whole file.
    harmless = _OF_ONE_TIME | ({"unreadable time"} if settled.dates == mapping.dates else set())
    problems, subjects, marks, lines = Problems(), _Subjects(profile), sheet.marks, 0
    for rows in _blocks(content, len(head), sheet):
        block = read(head + rows, settled, lines)
        lines += rows.count(b"\n")
        own = block.sheets[None]
        marks = marks or own.marks
        _require(own.marks in ((), marks) and own.times.order == sheet.times.order)
        _require(own.layout.meanings == sheet.layout.meanings and own.units == sheet.units)
        _require(block.problems.kinds <= harmless | _refusals(block))
        problems.extend(block.problems)
        so_far = OpenedFile(path, problems, block.parts, subjects.add(block.recordings))
        so_far.sheets[None] = sheet._replace(marks=marks)
        yield block, so_far
    _require(not subjects.has_rising_amounts())


def head_of(content: bytes, sheet: Interpretation) -> bytes:
    """The lines above the first row."""
    end = 0
    for _ in range((sheet.first_line or 1) - 1):
        end = content.find(b"\n", end) + 1 or end
    return content[:end]


def _require(condition: object) -> None:
    if not condition:
        raise Inseparable


def _next_line(content: bytes, at: int) -> int:
    return content.find(b"\n", at) + 1 or len(content)


def _sample(content: bytes) -> bytes:
    """The first lines, and some from all over, as only a late date may show the order of all."""
    first = _next_line(content, BLOCK // 2)
    starts = {_next_line(content, at) for at in range(first, len(content), BLOCK // 16)}
    later = (content[at : _next_line(content, at)] for at in sorted(starts))
    return b"".join([content[:first], *later])


def _blocks(content: bytes, start: int, sheet: Interpretation) -> Iterator[bytes]:
    """A block ends where the time seems to change, so that the rows of one time stay together."""
    column, delimiter = sheet.layout.at["time"], (sheet.delimiter or "").encode()

    def time_at(line: int) -> bytes:
        cells = content[line : _next_line(content, line)].split(delimiter)
        time = b"".join(cells[column : column + 1])
        return time if re.search(rb"\d", time) else b""

    while start < len(content):
        end = _next_line(content, start + BLOCK)
        time = time_at(end)
        for _ in range(_LINES_TRIED):
            if (end := _next_line(content, end)) == len(content) or time_at(end) not in (time, b""):
                break
        yield content[start:end]
        start = end


def _refusals(block: OpenedFile) -> set[str]:
    """The kinds of its refused cells, of which none may depend on the rest of its column."""
    kinds = {cell.kind for each in block.validated for cell in each.cells.distinct if cell.kind}
    # A column in doubt is among these even if all of its cells were refused for another reason.
    _require(not any("ambiguous" in kind or IN_ANOTHER_UNIT in kind for kind in kinds))
    return kinds


class _Subjects:
    """Joins each subject's recordings, provided that each goes on from the one before."""

    def __init__(self, profile: Profile) -> None:
        self._profile, channels = profile, list(profile.channels.values())
        self._is_amount = np.array([each.kind == "amount" for each in channels])
        self._details: dict[str, Recording] = {}
        self._newest = defaultdict[str, np.ndarray](lambda: np.full(len(channels), _NEVER))
        self._amounts: dict[tuple[str, int], list[Numbers]] = defaultdict(list)

    def add(self, recordings: list[Recording]) -> list[Recording]:
        for each in recordings:
            (times, channels, values), newest = each.measurements, self._newest[each.subject]
            _require(not (each.totals or each.rates) and (times > newest[channels]).all())
            details = each._replace(
                measurements=each.measurements.where(np.zeros(len(times), bool)), bounds={}
            )
            if earlier := self._details.get(each.subject):
                details = self._joined(earlier, details, each.origin > newest.max())
            self._details[each.subject] = details
            np.maximum.at(newest, channels, times)
            _require(int(newest.max()) - details.origin <= YEAR)
            for channel in set(channels[self._is_amount[channels]].tolist()):
                self._amounts[each.subject, channel].append(values[channels == channel])
        return list(self._details.values())

    def has_rising_amounts(self) -> bool:
        return any(never_falls(np.diff(np.concatenate(each))) for each in self._amounts.values())

    def _joined(self, earlier: Recording, later: Recording, is_newer: bool) -> Recording:
        def agreed(one: T | None, other: T | None) -> T | None:
            _require(one is None or other is None or one == other)
            return other if one is None else one

        def latest(one: str | None, other: str | None) -> str | None:
            return (other or one) if is_newer else agreed(one, other)

        return earlier._replace(
            origin=min(earlier.origin, later.origin),
            demographics=Demographics._make(map(agreed, earlier.demographics, later.demographics)),
            markers=tuple(sorted({*earlier.markers, *later.markers})),
            bed=latest(earlier.bed, later.bed),
            unit=latest(earlier.unit, later.unit),
            known=read_conditions(self._profile, [*earlier.known, *later.known]),
        )
