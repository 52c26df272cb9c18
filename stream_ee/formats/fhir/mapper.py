"""From Observations, Encounters and Patients to records. The live route and files share this.

A fault that makes a resource unusable raises a `Refusal`. One that loses only a value is added to
`problems`. Neither ever quotes free text, which may hold a name.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from hashlib import sha256

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.clinical.profile import Named
from stream_ee.clinical.time import DAY, Millis, to_millis
from stream_ee.events.coded import CodedValue
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.events.validation import Problem, Validator
from stream_ee.events.values import read_name
from stream_ee.formats.fhir.document import Item, Links
from stream_ee.formats.fhir.patients import id_of, patient_id
from stream_ee.formats.fhir.records import HospitalVisit, Move, Result, ResultStatus
from stream_ee.formats.fhir.resources import (
    Component,
    Encounter,
    FhirLocation,
    Observation,
    Patient,
    Report,
    Resource,
)

_STATUSES = {
    "preliminary": ResultStatus.PRELIMINARY,
    "amended": ResultStatus.CORRECTED,
    "corrected": ResultStatus.CORRECTED,
    "cancelled": ResultStatus.WITHDRAWN,
    "entered-in-error": ResultStatus.WITHDRAWN,
}
_NOT_IN_A_BED = {"AMB", "FLD", "HH", "PRENC", "VR"}
"""Classes of Encounter: ambulatory, in the field, at home, before admission, and virtual."""
_DEEPEST_PANEL = 3
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[Tt ][\d:.]{5,18}([Zz]|[+-][\d:]{2,5})?")
_NUMBER_AND_UNIT = re.compile(r"((?:[<>≤≥]=?)? ?[+-]?[\d.,]{1,20}) ?(.{0,20})")
_RESOURCE_TYPE = re.compile(r"[A-Z][a-z][A-Za-z]*")
_CODE = re.compile(r"[\w.:-]{1,30}")


class ResourceMapper:
    """Maps resources that came together, and so may refer to each other.

    `read_time` turns a date and time into milliseconds, and `zone` is that of a date alone.
    """

    def __init__(
        self,
        validator: Validator,
        codes: Codes,
        links: Links,
        read_time: Callable[[str], Millis],
        zone: tzinfo = UTC,
        pseudonyms: Pseudonyms | None = None,
    ) -> None:
        self._validator, self._codes, self._links = validator, codes, links
        self._read_time, self._zone = read_time, zone
        self._pseudonyms = pseudonyms or Pseudonyms()
        self._last_time: tuple[str | None, Millis] = None, 0
        self.patients: dict[str, Patient] = {}
        """The Patient resources that have been met so far, by subject."""

    def read(self, item: Item, problems: list[Problem]) -> Result | HospitalVisit | None:
        match item.kind:
            case "Observation":
                return self._result(item, problems)
            case "Encounter":
                return self._visit(item, problems)
            case "Patient" if item.method != "DELETE":
                if id := id_of(patient := item.read(Patient)):
                    self.patients[self._pseudonyms.subject(id)] = patient
            case kind if kind and not _RESOURCE_TYPE.fullmatch(kind):
                raise Refusal("bad_resource", "a resourceType must be spelled as in Observation")
        return None

    def _result(self, item: Item, problems: list[Problem]) -> Result | None:
        observation = item.read(Observation)
        id, status = self._id(observation), _STATUSES.get(observation.status, ResultStatus.FINAL)
        updated = _instant(observation.meta.last_updated or observation.issued)
        withdrawn = status == ResultStatus.WITHDRAWN
        parts = self._measured(observation, problems)
        if observation.status == "registered":
            return None
        if not parts and observation.code.coding:
            # If it is a correction, its earlier version may have had a code of ours.
            return (
                Result("", 0, id, status, updated)
                if id and status >= ResultStatus.CORRECTED
                else None
            )
        if observation.status == "cancelled" and not id:
            return None  # Whatever else stands at its time is not what was cancelled.
        try:
            if not parts:
                raise Refusal("no_code", "the Observation has no code, only text or nothing")
            if observation.focus:
                raise Refusal("bad_subject", "the Observation has a focus other than its subject")
            subject, written = self._subject_and_time(item, observation, parts[0][0].name)
            time = self._time(written)
        except Refusal:
            if withdrawn and id:
                return Result("", 0, id, status, updated)
            raise
        channels = tuple(dict.fromkeys(named.name for named, _ in parts))
        values = (self._value(named, part, [] if withdrawn else problems) for named, part in parts)
        # A day's weight needs no time of day.
        date_only = bool(_DATE.fullmatch(written)) and channels != ("weight",)
        usable = tuple(filter(None, values))
        return Result(subject, time, id, status, updated, channels, usable, date_only)

    def _measured(
        self, observation: Observation, problems: list[Problem]
    ) -> list[tuple[Named, Component]]:
        """The Observation and its components, as far as the profile has channels for them."""
        parts: list[tuple[Named, Component]] = []
        for part in observation, *observation.component:
            codings = part.code.coding
            meanings = filter(None, (self._codes.meaning(c.system, c.code) for c in codings))
            found = (Named(each.channel, int(not each.second_best)) for each in meanings)
            # A general code often stands beside a particular one, such as that of a cuff, or
            # "systolic" beside "systolic in the pulmonary artery".
            if named := min(found, key=_generality, default=None):
                parts.append((named, part))
            elif codings and part.value_quantity:
                problems.append(_unknown(codings[0].code))
        if not (parts or problems or observation.has_member) and observation.code.coding:
            problems.append(_unknown(observation.code.coding[0].code))
        return parts

    def _value(self, named: Named, part: Component, problems: list[Problem]) -> CodedValue | None:
        channel, quantity = self._validator.profile.channels[named.name], part.value_quantity
        value: CodedValue | None = None
        if quantity and quantity.value is not None:
            unit = self._codes.unit(quantity.system, quantity.code, quantity.unit)
            if quantity.system == "http://snomed.info/sct":
                unit = quantity.unit or unit
            number, comparator = quantity.value, quantity.comparator
            # The exponent keeps 1.234 from being read as a thousand and more.
            given = f"{comparator}{number:.12e}" if comparator else number
            value = CodedValue(named, given, unit[:40])
        elif part.value_integer is not None:
            value = CodedValue(named, part.value_integer)
        elif part.value_boolean is not None and channel.words:
            value = CodedValue(named, float(part.value_boolean))
        elif part.value_string is not None or part.value_codeable_concept:
            codings = part.value_codeable_concept.coding if part.value_codeable_concept else ()
            text = (part.value_string or (codings[0].code if codings else "")).strip()
            written = _NUMBER_AND_UNIT.fullmatch(text) if part.value_string else None
            if text.casefold() in map(str.casefold, channel.words):
                value = CodedValue(named, text)
            elif written and (not written[2] or channel.knows(written[2])):
                value = CodedValue(named, written[1], written[2])
        elif part.data_absent_reason or not (
            quantity or part.value_range or part.value_ratio or part.value_sampled_data
        ):
            return None
        if value is None:
            text = f"{named.name} is not given as one number. Send a valueQuantity"
            problems.append(Problem("not_a_number", text, named.name))
            return None
        sent = {"value": value.value, "unit": value.unit} if value.unit else value.value
        usable, _ = self._validator.values({named.name: sent}, problems)
        return value if usable else None

    def _subject_and_time(self, item: Item, report: Report, channel: str) -> tuple[str, str]:
        """What an Observation leaves out, it takes from its panel or its report."""
        subject, period = self._subject(item, report), report.effective
        for _ in range(_DEEPEST_PANEL):
            if (subject and period) or not (parent := self._links.parent(item)):
                break
            item, report = parent, parent.read(Report)
            subject, period = subject or self._subject(item, report), period or report.effective
        if not subject:
            raise Refusal("bad_subject", "the Observation has no subject")
        if not period:
            raise Refusal(
                "bad_time",
                "the Observation has no effectiveDateTime, effectiveInstant or effectivePeriod. "
                "(`issued` is when it was released, not when it was measured.)",
            )
        # A sample is drawn at the start. An average or a volume is not known until the end.
        if self._validator.profile.channels[channel].kind in ("lab", "state"):
            return subject, period.start or period.end
        return subject, period.end or period.start

    def _subject(self, item: Item, resource: Report | Encounter) -> str | None:
        if resource.subject:
            id, patient = patient_id(resource.subject, item, self._links)
            subject = self._pseudonyms.subject(id)
            if patient:
                self.patients[subject] = patient
            return subject
        if isinstance(resource, Report) and resource.encounter:
            target = self._links.target(resource.encounter.reference, item)
            if target and target.kind == "Encounter":
                return self._subject(target, target.read(Encounter))
        return None

    def _visit(self, item: Item, problems: list[Problem]) -> HospitalVisit | None:
        encounter = item.read(Encounter)
        id, updated = self._id(encounter), _instant(encounter.meta.last_updated)
        withdrawn, period = encounter.status in ("cancelled", "entered-in-error"), encounter.period
        if withdrawn and id:
            return HospitalVisit("", 0, id, updated, "withdrawn")
        if encounter.status == "planned" or encounter.class_.code in _NOT_IN_A_BED:
            text = "the Encounter is only planned, or is an outpatient's, so it opens no stay"
            problems.append(Problem("no_stay", text))
            return None
        if not (subject := self._subject(item, encounter)):
            raise Refusal("bad_subject", "the Encounter has no subject")
        if not period.start:
            raise Refusal("bad_time", "the Encounter has no period.start")
        start = self._time(period.start)
        id = id or self._hashed(f"{subject} {start}")
        if withdrawn:
            return HospitalVisit("", 0, id, updated, "withdrawn")
        moves = self._moves(item, encounter, start)
        # The end of an Encounter that is still going on is only the expected one.
        if encounter.status != "finished":
            return HospitalVisit(subject, start, id, updated, "open", None, moves)
        end = self._time(period.end) if period.end else None
        if end is not None and _DATE.fullmatch(period.end):
            end += DAY - 1
        if end is not None and end < start:
            raise Refusal("bad_time", "the Encounter ends before it starts")
        return HospitalVisit(subject, start, id, updated, "finished", end, moves)

    def _moves(self, item: Item, encounter: Encounter, start: Millis) -> tuple[Move, ...]:
        """If no location is said to be a bed, one of no stated type is taken for it."""
        beds: dict[Millis, str] = {}
        untyped: dict[Millis, str] = {}
        wards: dict[Millis, str] = {}
        for each in encounter.location:
            name, kind = each.location.display, each.physical_type
            target = self._links.target(each.location.reference, item)
            if target and target.kind == "Location":
                location = target.read(FhirLocation)
                name, kind = location.name or name, kind or location.physical_type
            over = each.status == "completed" and not each.period.start
            if over or each.status in ("planned", "reserved"):
                continue
            since = max(start, self._time(each.period.start)) if each.period.start else start
            with suppress(Refusal):
                if kind is None:
                    untyped[since] = read_name(name)
                elif kind.has("bd"):
                    beds[since] = read_name(name)
                elif kind.has("wa"):
                    wards[since] = read_name(name)
        beds = beds or untyped
        return tuple(Move(time, beds.get(time), wards.get(time)) for time in sorted(beds | wards))

    def _time(self, written: str) -> Millis:
        """The Observations of one reading come together, and share their time."""
        if written != self._last_time[0]:
            self._last_time = written, self._new_time(written)
        return self._last_time[1]

    def _new_time(self, written: str) -> Millis:
        if _DATE.fullmatch(written):
            with suppress(ValueError):
                written = datetime.fromisoformat(written).replace(tzinfo=self._zone).isoformat()
        if not _TIME.fullmatch(written):
            raise Refusal("bad_time", "a time must be written as in 2026-03-01T10:20:00+01:00")
        return self._read_time(written)

    def _id(self, resource: Resource) -> str:
        if resource.id:
            return self._hashed(resource.id)
        first = resource.identifier[0] if resource.identifier else None
        return self._hashed(f"{first.system}|{first.value}") if first and first.value else ""

    def _hashed(self, id: str) -> str:
        """A resource's id is often made from the patient's."""
        return self._pseudonyms.subject(sha256(id.encode(errors="replace")).hexdigest()[:24])


def _unknown(code: str) -> Problem:
    code = code if _CODE.fullmatch(code) else "?"
    text = f"the code {code} stands for no channel. A profile's codes can add it"
    return Problem("unknown_channel", text, code)


def _instant(written: str) -> Millis | None:
    if not written:
        return None
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(written)).tzinfo:
            return to_millis(moment)
    return None


def _generality(named: Named) -> tuple[bool, int]:
    return named.name in ("sbp", "map", "dbp"), named.rank
