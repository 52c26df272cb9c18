"""The reader for FHIR files: `.json` with one resource or bundle, and `.ndjson` with one a line."""

import gzip
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import DAY, Millis, to_millis
from stream_ee.events.coded import best_reading
from stream_ee.events.times import EARLIEST, LATEST, RepeatedTime, local_times, zone_named
from stream_ee.events.validation import Problem, Validator
from stream_ee.formats.fhir.document import Item, Links, items_of, parse
from stream_ee.formats.fhir.mapper import ResourceMapper
from stream_ee.formats.fhir.names import is_bulk, open_bytes
from stream_ee.formats.fhir.patients import person
from stream_ee.formats.fhir.records import HospitalVisit, Result, ResultStatus
from stream_ee.formats.fhir.versions import Versions
from stream_ee.formats.long_table import LongTable, Part, Row, from_tuples
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.sheets import MAX_GROWTH

LARGEST_DOCUMENT = 256 * 1024**2
"""In bytes, for a `.json` file or for one line of a bulk file."""

_MOST_CODES = 20
_MAY_BE_REFERRED_TO = re.compile(rb'"(?:Patient|Encounter|Location|hasMember|result)"')


def read_fhir(parts: list[Part], profile: Profile, mapping: FileMapping) -> LongTable:
    """The files are read together, as a bulk export keeps Patients and Observations apart."""
    links = Links(item for part in parts for item in _items(part, for_links=True))
    reader = _Reader(parts, profile, zone_named(mapping.timezone or "UTC"), links)
    for number, part in enumerate(parts):
        for item in _items(part):
            reader.add(number, item)
    return LongTable(from_tuples(reader.rows()), parts, (".",))


class _Reader:
    def __init__(self, parts: list[Part], profile: Profile, zone: tzinfo, links: Links) -> None:
        self._parts, self._validator = parts, Validator(profile)
        self._mapper = ResourceMapper(
            self._validator, Codes(profile), links, partial(_time, zone), zone
        )
        self._versions = Versions()
        self._first_seen: dict[tuple[str, Millis], tuple[int, int]] = {}
        """The part and position at which each subject and time first has a value."""
        self._dated: list[tuple[int, int, Result]] = []
        self._visits: dict[str, HospitalVisit] = {}
        self._unknown_codes: dict[int, Counter[str]] = defaultdict(Counter)

    def add(self, part: int, item: Item) -> None:
        problems: list[Problem] = []
        try:
            record = self._mapper.read(item, problems)
            if isinstance(record, HospitalVisit):
                self._visits[record.id] = record
            elif record and record.date_only and record.status != ResultStatus.WITHDRAWN:
                self._dated.append((part, item.position, record))
            elif record:
                self._add(part, item.position, record)
        except Refusal as refusal:
            problems.append(Problem(refusal.code, refusal.text))
        for problem in problems:
            if problem.code == "unknown_channel":
                self._unknown_codes[part][problem.channel or ""] += 1
            elif problem.code != "no_stay":
                self._report(part, item.position, problem)

    def rows(self) -> list[Row]:
        self._place_dated()
        self._report_unknown_codes()
        rows: list[Row] = []
        firsts: dict[str, tuple[Millis, int]] = {}
        for (subject, time), (part, position) in self._first_seen.items():
            values = self._versions.values((subject, time))
            reading = best_reading(self._validator, subject, time, values, [])
            for name, number in reading.values.items() if reading else ():
                bound = reading and (reading.bounds or {}).get(name)
                unit = self._validator.profile.channels[name].unit
                line = self._line(part, position) or 0
                rows.append((part, line, subject, time, name, f"{bound or ''}{number!r}", unit))
                firsts[subject] = min(firsts.get(subject, (time, part)), (time, part))
        return rows + list(self._details(firsts))

    def _add(self, part: int, position: int, result: Result) -> None:
        if result.status == ResultStatus.WITHDRAWN:
            text = "the Observation was cancelled or entered in error, and is left out"
            self._report(part, position, Problem("withdrawn", text))
        try:
            if self._versions.add(result) and result.subject:
                self._first_seen.setdefault((result.subject, result.time), (part, position))
        except Refusal as refusal:
            if result.subject:
                self._report(part, position, Problem(refusal.code, refusal.text))

    def _place_dated(self) -> None:
        """Among timed values, one put at midnight would be scored before it was measured."""
        hour = DAY // 24
        timed = {(subject, time // hour) for subject, time in self._first_seen}
        for part, position, result in self._dated:
            first = result.time // hour
            if any((result.subject, first + n) in timed for n in range(24)):
                text = "has no time of day, though others on its day do, and is left out"
                self._report(part, position, Problem("no_time", f"{result.channels[0]} {text}"))
            else:
                text = "the Observation has no time of day, and is put at the start of its day"
                self._report(part, position, Problem("date_only", text))
                self._add(part, position, result)

    def _details(self, firsts: dict[str, tuple[Millis, int]]) -> Iterator[Row]:
        """Age, sex and bed go with each subject's first value."""
        beds: dict[str, list[tuple[Millis, str]]] = defaultdict(list)
        for visit in self._visits.values():
            beds[visit.subject] += [(time, bed) for time, bed, _ in visit.moves if bed]
        for subject, (time, part) in firsts.items():
            details: dict[str, object] = {"bed": max(beds[subject], default=(0, None))[1]}
            if patient := self._mapper.patients.get(subject):
                _, _, details["age"], details["sex"] = person(subject, patient, time)
            for name, detail in details.items():
                if detail is not None:
                    yield part, 0, subject, time, name, str(detail), ""

    def _report_unknown_codes(self) -> None:
        """In one sentence, as a hospital's export has hundreds."""
        for part, counts in self._unknown_codes.items():
            codes = ", ".join(code for code, _ in counts.most_common(_MOST_CODES))
            more = f" and {rest:,} others" if (rest := len(counts) - _MOST_CODES) > 0 else ""
            text = f"no channel has these codes: {codes}{more}. A profile's codes can add them"
            self._parts[part].report("unknown codes", None, text)

    def _line(self, part: int, position: int) -> int | None:
        return position if is_bulk(self._parts[part].path) else None

    def _report(self, part: int, position: int, problem: Problem) -> None:
        line, text = self._line(part, position), problem.text
        kind = f"{problem.channel or ''} {problem.code.replace('_', ' ')}".strip()
        if position and not line:
            text = f"in entry {position + 1}, {text}"
        self._parts[part].report(kind, line, text)


def _items(part: Part, for_links: bool = False) -> Iterator[Item]:
    """A bulk file is gone through twice, first for what others refer to, so it is never held."""
    for line, content in _documents(part.path):
        if for_links and line and not _MAY_BE_REFERRED_TO.search(content):
            continue
        try:
            yield from items_of(parse(content), str(part.path), line)
        except Refusal as refusal:
            if line is None:
                raise InputError(f"{part.path}: {refusal}.") from None
            if not for_links:
                part.report("bad JSON", line, refusal.text)


def _documents(path: Path) -> Iterator[tuple[int | None, bytes]]:
    bulk, line, size = is_bulk(path), 0, 0
    most = max(MAX_GROWTH * path.stat().st_size, LARGEST_DOCUMENT)
    try:
        with open_bytes(path) as file:
            while content := (file.readline if bulk else file.read)(LARGEST_DOCUMENT + 1):
                line, size = line + 1, size + len(content)
                if len(content) > LARGEST_DOCUMENT:
                    raise InputError(
                        f"{path} holds over {LARGEST_DOCUMENT >> 20} MB in one piece. "
                        "Export it as .ndjson, with one resource on each line."
                    )
                if size > most:
                    raise InputError(
                        f"{path} unpacks to over {MAX_GROWTH} times its size. Unpack it first."
                    )
                if content.strip():
                    yield line if bulk else None, content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None
    if not size:
        raise InputError(f"{path} is empty.")


def _time(zone: tzinfo, written: str) -> Millis:
    try:
        moment = datetime.fromisoformat(written.upper())
    except ValueError:
        raise Refusal("bad_time", f"there is no such time as {written}") from None
    if not EARLIEST <= to_millis(moment.replace(tzinfo=UTC)) <= LATEST:
        raise Refusal("bad_time", f"{written} is not between the years 1900 and 2300")
    if moment.tzinfo:
        return to_millis(moment)
    if len(times := local_times(moment, zone)) > 1:
        raise RepeatedTime(moment, zone)
    return times[0]
