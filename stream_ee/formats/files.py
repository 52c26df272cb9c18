"""The way from a file to its recordings: a reader, then `validate`, then `assemble`.

To add a format, write a reader that gives a `LongTable`, and call it from `open_files`.
"""

import gc
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stream_ee.clinical.channel import name_key
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import Millis
from stream_ee.formats.across import layout_of, with_one_header
from stream_ee.formats.assemble import assemble
from stream_ee.formats.fhir.names import is_json
from stream_ee.formats.headings import layout, meaning
from stream_ee.formats.hl7.names import is_hl7
from stream_ee.formats.kinds import is_labchart, is_parquet, is_wfdb
from stream_ee.formats.long_table import LongTable, Part, combined
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.merge import by_subject, check_parts
from stream_ee.formats.outcome_columns import is_outcomes_header
from stream_ee.formats.oximeter import with_oximeters
from stream_ee.formats.physionet import is_as_published, is_physionet, read_physionet
from stream_ee.formats.problems import Problems
from stream_ee.formats.recording import Recording
from stream_ee.formats.sheets import Sheet, read_sheets, restarts
from stream_ee.formats.spreadsheet import Interpretation, read_spreadsheet
from stream_ee.formats.table import read_tables
from stream_ee.formats.time_points import is_named_point
from stream_ee.formats.validate import Validated, validate

# These readers are loaded only for a file that needs them.
_NOT_SHEETS = (
    ("a FHIR", is_json, "fhir.bulk:read_fhir", "Post it to /fhir"),
    ("an HL7", is_hl7, "hl7.file:read_hl7", "Send its messages to `run --hl7`"),
    ("a WFDB", is_wfdb, "wfdb:read_wfdb", "Replay it"),
    ("a LabChart", is_labchart, "labchart:read_labchart", "Replay it"),
)


@dataclass
class OpenedFile:
    path: Path
    problems: Problems = field(default_factory=Problems)
    parts: list[Part] = field(default_factory=list)
    recordings: list[Recording] = field(default_factory=list)
    sheets: dict[str | None, Interpretation] = field(default_factory=dict)
    """How each sheet was understood, by its name. A text file has one, under None."""
    validated: list[Validated] = field(default_factory=list)
    """The validated rows of all the files that were opened together."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes many objects and no cycles. Looking for cycles would only slow it down."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def open_files(
    paths: list[Path],
    profile: Profile,
    mapping: FileMapping,
    content: bytes | None = None,
    now: Millis | None = None,
    skipped_lines: int = 0,
) -> list[OpenedFile]:
    """For one file that is still being written, give its `content` and the time `now`.

    `skipped_lines` is how many lines under the header that content lacks.
    """
    if now is not None and is_parquet(paths[0]):
        raise InputError(f"{paths[0]}: a Parquet file cannot be watched. Replay it.")
    files = {path: OpenedFile(path) for path in paths}
    tables: dict[tuple[object, FileMapping], list[LongTable]] = defaultdict(list)
    for name, fits, reader, live in _NOT_SHEETS:
        if own := [file for file in files.values() if fits(file.path)]:
            if content is not None:
                raise InputError(f"{paths[0]}: {name} file cannot be watched. {live}.")
            for file in own:
                file.parts.append(Part(file.path, problems=file.problems))
            read = resolve_name(f"{__package__}.{reader}")
            tables[name, mapping].append(read([file.parts[0] for file in own], profile, mapping))
    unread = [file for file in files.values() if not file.parts]
    for long, sheet in _read_sheets(unread, profile, mapping, content, now, skipped_lines):
        tables[long.marks, sheet.layout.mapping].append(long)
        for part in long.parts:
            files[part.path].sheets[part.sheet] = sheet
    recordings: dict[int, list[Recording]] = {}
    validated = []
    for (_, own_mapping), alike in tables.items():
        rows = validate(table := combined(alike), profile, own_mapping)
        if files[table.parts[0].path].sheets:
            rows = with_oximeters(rows, table.parts, profile)
        validated.append(rows)
        recordings |= zip(map(id, table.parts), assemble(rows, table.parts, profile), strict=True)
    for file in files.values():
        _check_sheets(file, mapping)
        parts = [recording for part in file.parts for recording in recordings[id(part)]]
        check_parts(parts, file.problems)
        file.problems.account.empty.update(*(part.empty for part in file.parts))
        file.recordings, file.validated = by_subject(parts, profile), validated
    return [files[path] for path in paths]


def _read_sheets(
    files: list[OpenedFile],
    profile: Profile,
    mapping: FileMapping,
    content: bytes | None,
    now: Millis | None,
    skipped_lines: int,
) -> Iterator[tuple[LongTable, Interpretation]]:
    groups: dict[tuple[Any, ...], tuple[list[Sheet], list[Part]]] = defaultdict(lambda: ([], []))

    @lru_cache
    def is_header(cells: tuple[str, ...]) -> bool:
        columns = layout(cells, profile, mapping)
        return columns.usable or columns.may_be_across

    for file in files:
        skipped = file.problems.account.passed_over
        sheets = read_sheets(
            file.path, mapping, lambda cells: is_header(tuple(cells)), content, skipped=skipped
        )
        sheets = [each._replace(header_line=each.header_line + skipped_lines) for each in sheets]
        sheets = [with_one_header(sheet, profile, mapping) for sheet in sheets]
        usable = _with_a_header(file, sheets, profile, mapping)
        for sheet in usable:
            columns = layout_of(sheet, profile, mapping)
            subject = _subject_of(sheet, len(usable), columns.mapping)
            for own in restarts(sheet) if columns.mapping.whole_rows else [sheet]:
                file.parts.append(part := Part(file.path, sheet.name, file.problems, subject))
                alone = id(part) if columns.across else None
                alike, parts = groups[is_as_published(own), own.separator, alone, *own.header]
                alike.append(own)
                parts.append(part)
    for (published, *_), (sheets, parts) in groups.items():
        for table in read_tables(sheets, parts, profile, mapping, published):
            if published or is_physionet(table):
                yield read_physionet(table, profile, mapping)
            else:
                yield read_spreadsheet(table, now)


def _subject_of(sheet: Sheet, sheets: int, mapping: FileMapping) -> str | None:
    """The subject that the mapping finds in the name of a sheet or a folder."""
    if mapping.sheets == "subjects" and sheet.name and (sheets > 1 or not sheet.is_untitled):
        return sheet.name
    return sheet.path.absolute().parent.name if mapping.folders else None


def _with_a_header(
    file: OpenedFile, sheets: list[Sheet], profile: Profile, mapping: FileMapping
) -> list[Sheet]:
    if not sheets:
        raise InputError(f"{file.path} is empty.")
    reasons = [_why_unusable(sheet, profile, mapping) for sheet in sheets]
    usable = [sheet for sheet, reason in zip(sheets, reasons, strict=True) if not reason]
    for sheet, reason in zip(sheets, reasons, strict=True):
        if reason:
            if not usable:
                raise InputError(f"{sheet.place()}: {reason}.")
            file.problems.add(f"sheet {sheet.name!r}", sheet.place(), f"left out, as {reason}")
            file.problems.account.passed_over.append(sheet.place())
    if not any(re.search(r"\w", sheet.body) for sheet in usable):
        file.problems.add("no rows", str(file.path), "there are no values under the header")
    return usable


def _check_sheets(file: OpenedFile, mapping: FileMapping) -> None:
    unnamed = [s for s in file.sheets.values() if not s.layout.names_subjects and s.has_cells]
    if len(unnamed) > 1 and not all(s.layout.mapping.sheets or mapping.folders for s in unnamed):
        raise InputError(
            f"{file.path}: several sheets name no subject. If each is one subject, put "
            'sheets = "subjects" in a file given with --mapping; if not, sheets = "one subject".'
        )


def _why_unusable(sheet: Sheet, profile: Profile, mapping: FileMapping) -> str | None:
    if not sheet.header:
        return _no_header(sheet, profile, mapping)
    if layout(tuple(sheet.header), profile, mapping).usable:
        return None
    if layout_of(sheet, profile, mapping).across:
        return None
    return (
        "neither its name nor its headings name a channel. If it has a column for each subject, "
        f'give its channel under [columns] in the mapping, as in "{sheet.names[0]}" = "hr"'
    )


def _no_header(sheet: Sheet, profile: Profile, mapping: FileMapping) -> str:
    rows = [cells for _, cells in sheet.rows if "".join(cells).strip()]
    if not rows:
        return "it is empty"
    if sheet.delimiter:
        rows = [re.split("[,;|\t]", cells[0].replace('"', "")) for cells in rows]
    if any(map(is_outcomes_header, rows)):
        return "it holds outcomes, not a recording"
    if any(sum(map(is_named_point, cells)) > 1 for cells in rows):
        return (
            "its time points run across the top. Transpose it, so that each time point has a row "
            "and each channel a column"
        )
    roles = [[meaning(cell, profile, mapping).role for cell in cells] for cells in rows]
    best = max(range(len(rows)), key=lambda n: sum(role != "unknown" for role in roles[n]))
    lacking = "channel of the profile" if {"time", "date"} & set(roles[best]) else "time column"
    shown = ", ".join(cell.strip()[:30] for cell in rows[best][:12] if name_key(cell))
    return (
        f"no header names a time and a channel. The nearest, {shown!r}, has no {lacking}. "
        "Rename the columns, or say which is which in a file given with --mapping. "
        "`stream-ee check --draft` guesses one"
    )
