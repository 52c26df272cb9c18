"""The one validation that a long table goes through, whichever format it came from."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.channel import Refusal, name_key
from stream_ee.clinical.profile import Profile
from stream_ee.events.values import read_subject, readings_of
from stream_ee.formats.cells import UNKNOWN, Cell, CellReader
from stream_ee.formats.encoded import Encoded, Integers, groups, numbered
from stream_ee.formats.headings import meaning
from stream_ee.formats.long_table import LongRows, LongTable, Part, Written
from stream_ee.formats.mapping import FileMapping

_SUMMARIES = {"total", "totals", "subtotal", "grandtotal", "sum", "mean", "average", "median"}
_BARE_NUMBER = re.compile(r"[\s\d.,'’eE+-]+")
_reader = lru_cache(4)(CellReader)
_unknown = lru_cache(1024)(Profile.unknown)


class Validated(NamedTuple):
    """A long table's rows that say something. A pressure such as 120/80 has become two."""

    rows: LongRows
    cells: Encoded[Cell]
    """What each row says. Here, equal cells may be listed more than once."""

    def channels(self) -> NDArray[np.int16]:
        """Each row's channel, or -1 if it holds no measured value."""
        return self.cells.array(lambda c: c.channel if c.role == "measured" else -1, np.int16)


def validate(table: LongTable, profile: Profile, mapping: FileMapping) -> Validated:
    """What is refused is also reported."""
    rows = _with_checked_subjects(table)
    found = list(starmap(_reader(profile, mapping, table.marks).read, rows.written.distinct))
    sizes, codes = np.array(list(map(len, found)), np.int32), rows.written.codes
    positions = (sizes.cumsum(dtype=np.int32) - sizes)[codes]
    if (sizes != 1).any():
        each = np.repeat(np.arange(len(codes)), sizes[codes])
        positions = positions[each] + np.arange(len(each)) - each.searchsorted(each)
        rows = rows.where(each)
    cells = Encoded(list(chain.from_iterable(found)), positions)
    refused = np.flatnonzero(cells.mask(lambda cell: cell.role == "refused"))
    if len(refused):
        refused = refused[np.lexsort((rows.line[refused], rows.part[refused]))]
        _report(table.parts, rows.part[refused], rows.line[refused], cells[refused], profile)
        if against := _in_another_unit(rows.where(refused), profile, mapping):
            cells = _refuse_columns(table.parts, Validated(rows, cells), against)
    return Validated(rows, cells)


def _report(
    parts: list[Part], part: Integers, line: Integers, refused: Encoded[Cell], profile: Profile
) -> None:
    """Each part's first refusal of each kind, with their number."""
    numbers, firsts = numbered(part, refused.map(lambda cell: cell.kind).codes)
    for row, cases in zip(firsts.tolist(), np.bincount(numbers).tolist(), strict=True):
        kind, text = refused.at(row).kind or "", refused.at(row).text or ""
        said = _unknown(profile, text) if kind.startswith(UNKNOWN) else text
        parts[part[row]].report(kind, int(line[row]), said, cases)
        parts[part[row]].leave_out(kind, cases)


def _with_checked_subjects(table: LongTable) -> LongRows:
    rows, changed, reasons = table.rows, {}, {}
    for text in rows.subject.distinct:
        try:
            changed[text] = subject = read_subject(text)
            if name_key(subject).rstrip(":") in _SUMMARIES:
                reasons[text] = f"{subject!r} sums up other rows"
        except Refusal as refusal:
            reasons[text] = refusal.text
    if reasons:
        unusable = rows.where(is_unusable := rows.subject.mask(reasons.__contains__))
        _, firsts = numbered(unusable.part, unusable.line, unusable.subject.codes)
        for row in firsts[unusable.line[firsts].argsort(kind="stable")].tolist():
            text = f"{reasons[unusable.subject.at(row)]}. The row is left out"
            table.parts[unusable.part[row]].report("unusable subject", unusable.line[row], text)
        rows = rows.where(~is_unusable)
    return rows._replace(subject=rows.subject.map(changed.__getitem__))


def _in_another_unit(
    refused: LongRows, profile: Profile, mapping: FileMapping
) -> Counter[tuple[int, str]]:
    """For each part and column with no unit, how many refused values would fit another unit."""
    meanings = {name: meaning(name, profile, mapping) for name in refused.names().distinct}

    def fits(cell: Written) -> bool:
        name, text, unit = cell[:3]
        found = meanings[name]
        if unit.strip() or found.role != "measured" or found.unit:
            return False
        channel, numbers = profile.channels[found.name], readings_of(text.strip()[:60]).values()
        return not channel.recognised_units and any(map(channel.possible_units, numbers))

    fitting = refused.where(refused.written.mask(fits))
    return Counter(zip(fitting.part.tolist(), fitting.names().tolist(), strict=True))


def _refuse_columns(
    parts: list[Part], validated: Validated, against: Counter[tuple[int, str]]
) -> Encoded[Cell]:
    """If most of a column fits only another unit, the few values that fit ours are wrong too."""
    (rows, cells), doubted = validated, {name for _, name in against}

    def is_bare(cell: Written) -> object:
        return cell[0] in doubted and not cell[2].strip() and _BARE_NUMBER.fullmatch(cell[1])

    bare = np.flatnonzero(rows.written.mask(is_bare) & cells.mask(lambda c: c.role == "measured"))
    part, names, codes = rows.part[bare], rows.names()[bare], cells.codes.copy()
    columns = {(int(part[own[0]]), names.at(own[0])): own for own in groups(part, names.codes)}
    for (number, name), own in sorted(columns.items()):
        if len(own) < against[number, name]:
            text = (
                f"most values of {name.strip()!r} seem to be in another unit, so the other "
                f"{len(own):,} are left out too. Give the unit"
            )
            parts[number].report(f"{name.strip()} in another unit", None, text)
            codes[bare[own]] = len(cells.distinct)
    return Encoded([*cells.distinct, Cell("refused")], codes)
