"""The reader for files of HL7 messages. It maps them as the listener does.

The files are read together, since one may admit the patient or correct a result of another.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import NamedTuple

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import Millis, to_millis
from stream_ee.events.inputs import Reading
from stream_ee.events.times import local_times, zone_named
from stream_ee.events.validation import Validator
from stream_ee.formats.hl7 import movements
from stream_ee.formats.hl7.mapping import AdtEvent, Hl7Mapper, Merge, Results, Statement
from stream_ee.formats.hl7.message import Hl7Message
from stream_ee.formats.hl7.movements import Movements, Occupancy
from stream_ee.formats.hl7.site import Site
from stream_ee.formats.long_table import LongTable, Part, Row, from_tuples
from stream_ee.formats.mapping import FileMapping

# A message begins a line, or an MLLP frame that a logger has kept.
_START = re.compile(rb"(?:^|(?<=[\r\n\x0b])|(?<=\xef\xbb\xbf))[ \t]*MSH[^\w\s]")
_MOST_CODES = 20
_FRAMING = b"\x0b\x1c"
_DETAILS = {
    "age": "years", "sex": "", "weight_kg": "kg", "baseline_creatinine": "mg/dL", "bed": "",
}  # fmt: skip


class _Found(NamedTuple):
    part: int
    line: int
    statement: Statement


def read_hl7(parts: Sequence[Part], profile: Profile, mapping: FileMapping) -> LongTable:
    site = Site(mapping.hl7_units, mapping.hl7_id_authority, mapping.hl7_beds)
    mapper = Hl7Mapper(Validator(profile), site)
    zone = zone_named(mapping.timezone or "UTC")
    found = [
        _Found(number, line, statement)
        for number, part in enumerate(parts)
        for line, statement in _statements(part, mapper, zone)
    ]
    census = _Census(found, site)
    values = _Values()
    rows: list[Row] = []
    owners: dict[str, tuple[int, int]] = {}
    unknown: dict[int, dict[str, None]] = defaultdict(dict)
    for part, line, results in found:
        if not isinstance(results, Results):
            continue
        unknown[part].update(dict.fromkeys(results.unknown_codes))
        for problem in results.problems:
            parts[part].report(f"{problem.channel} {problem.code}", line, problem.text)
        for reading in results.readings:
            try:
                subject = census.subject(results, reading.time)
            except Refusal as refusal:
                parts[part].report(refusal.code, line, refusal.text)
                continue
            values.add(subject, reading, part, line)
            owners.setdefault(subject, (part, line))
        for marker in results.markers:
            subject = census.survivor(marker.subject)
            rows.append((part, line, subject, marker.time, "marker", marker.label, ""))
    for part, codes in unknown.items():
        if names := ["^".join(code.split("^")[:2])[:50] for code in codes]:
            more = f" and {len(names) - _MOST_CODES:,} more" if len(names) > _MOST_CODES else ""
            text = f"no channel has the codes {', '.join(names[:_MOST_CODES])}{more}"
            parts[part].report("unknown code", None, f"{text}. A profile can add them")
    if found and not unknown:
        text = "there are only ADT messages, and measurements come from ORU^R01"
        parts[found[0].part].report("no results", None, text)
    for (subject, time, name), (text, part, line) in values.standing.items():
        rows.append((part, line, subject, time, name, text, profile.channels[name].unit))
    for subject, place in owners.items():
        rows += [(*place, subject, *detail) for detail in census.details(subject)]
    return LongTable(from_tuples(rows), list(parts), (".",))


def _statements(part: Part, mapper: Hl7Mapper, zone: tzinfo) -> Iterator[tuple[int, Statement]]:
    content = part.path.read_bytes()
    starts = [each.start() for each in _START.finditer(content)]
    if not starts:
        raise InputError(f"{part.path} holds no HL7 v2 message: no line begins with MSH.")
    line = _lines(content[: starts[0]]) + 1
    for start, end in zip(starts, [*starts[1:], len(content)], strict=True):
        try:
            message = Hl7Message.decode(content[start:end].translate(None, _FRAMING))
            for statement in mapper.read(message, partial(_settle, zone)):
                yield line, statement
        except Refusal as refusal:
            part.report(refusal.code, line, f"the message is left out: {refusal}")
        line += _lines(content[start:end])


def _lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def _settle(zone: tzinfo, moment: datetime) -> Millis:
    if moment.tzinfo or zone is UTC:
        return to_millis(moment.replace(tzinfo=moment.tzinfo or UTC))
    first, *second = local_times(moment, zone)
    if second:
        raise Refusal("ambiguous_time", f"{moment} happened twice in {zone}. Add its offset")
    return first


class _Census:
    """Who was in which bed, by all the ADT messages of the files."""

    def __init__(self, found: Sequence[_Found], site: Site) -> None:
        self._site = site
        self._survivors: dict[str, str] = {}
        self._movements: dict[str, Movements] = defaultdict(list)
        seen = set()
        for _, _, each in found:
            if isinstance(each, Merge):
                self._merge(each)
            elif isinstance(each, AdtEvent) and each.movement not in seen:
                seen.add(each.movement)
                subject = self.survivor(each.subject)
                self._movements[subject] = movements.with_movement(
                    self._movements[subject], each.movement, has_stay=not site.units
                )
        self._beds: dict[str | None, list[Occupancy]] = defaultdict(list)
        self._stays: dict[str, list[Occupancy]] = {}
        for subject, own in self._movements.items():
            self._stays[subject] = movements.occupancies(subject, own)
            for stay in self._stays[subject]:
                self._beds[stay.bed].append(stay)

    def survivor(self, subject: str) -> str:
        return self._survivors.get(subject, subject)

    def subject(self, results: Results, time: Millis) -> str:
        """Whose these results are, or a `Refusal`."""
        if not results.subject:
            bed = results.location.key
            if occupant := movements.occupant(self._beds[bed], time):
                return occupant
            text = f"a reading is left out, as no ADT message says who was in the bed {bed} then"
            raise Refusal("empty bed", text)
        subject = self.survivor(results.subject)
        stays = self._stays.get(subject, ())
        if self._site.includes(results.location) or any(s.first <= time <= s.end for s in stays):
            return subject
        raise Refusal("other unit", "results from outside hl7_units are left out")

    def details(self, subject: str) -> Iterator[tuple[Millis, str, str, str]]:
        """The latest of each detail, with its unit, as the daemon would show it."""
        latest = {}
        for movement in self._movements[subject]:
            given = movement.details.model_dump(include=set(_DETAILS), exclude_none=True)
            for name, value in given.items():
                latest[name] = movement.time, name, str(value), _DETAILS[name]
            if known := movement.details.known:
                yield movement.time, "known", " ".join(known), ""
        yield from latest.values()

    def _merge(self, merge: Merge) -> None:
        retired, subject = self.survivor(merge.retired), self.survivor(merge.subject)
        if merge.retired == subject:
            subject = merge.subject
        if retired != subject:
            own, others = self._movements[subject], self._movements.pop(retired, [])
            self._movements[subject] = movements.merged(own, others)
            earlier = [name for name, survivor in self._survivors.items() if survivor == retired]
            self._survivors |= dict.fromkeys([retired, *earlier], subject)


class _Values:
    """The values that stand after resending, corrections and withdrawals."""

    def __init__(self) -> None:
        self.standing: dict[tuple[str, Millis, str], tuple[str, int, int]] = {}
        """Each value as text, with its part and line."""
        self._corrected: dict[tuple[str, Millis, str], Millis] = {}

    def add(self, subject: str, reading: Reading, part: int, line: int) -> None:
        for name in (*reading.values, *reading.withdrawn):
            key = subject, reading.time, name
            last = self._corrected.get(key)
            if last is not None and (reading.corrected is None or reading.corrected < last):
                continue
            if reading.corrected is not None:
                self._corrected[key] = reading.corrected
            if name in reading.withdrawn:
                self.standing.pop(key, None)
            else:
                bound = (reading.bounds or {}).get(name, "")
                self.standing[key] = f"{bound}{reading.values[name]!r}", part, line
