"""Reads a request into records, without the store, and notes what became of each entry."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.time import Millis
from stream_ee.events.ids import PatientIds
from stream_ee.events.problem import NO_FAULT, Problem, at_bed, unplaced
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.events.resolver import Resolver
from stream_ee.events.times import zone_named
from stream_ee.events.validation import Validator
from stream_ee.formats.fhir.context import Context, Remarks
from stream_ee.formats.fhir.document import Item, Links, entries_of, items_of, parse
from stream_ee.formats.fhir.mapper import ResourceMapper
from stream_ee.formats.fhir.patients import person
from stream_ee.formats.fhir.records import Diagnosis, HospitalVisit, Person, Result, ResultStatus
from stream_ee.sources.fhir.stays import OTHER_UNIT

MOST_RESOURCES = 10_000
MOST_ENCOUNTERS = 1000

_NO_FAULT = {*NO_FAULT, "no_stay", "unknown_resource", "not_used", OTHER_UNIT}
"""Things that a feed may well send, and that are of no use here."""


@dataclass
class Receipt:
    """What became of a request. An entry is known by its position, and a lone resource is 0."""

    bundle_type: str | None = None
    entries: int = 1
    problems: dict[int, list[Problem]] = field(default_factory=lambda: defaultdict(list))
    failed: set[int] = field(default_factory=set)
    """The entries of which nothing could be used, because of a fault."""
    subjects: dict[int, str] = field(default_factory=dict)
    rejected: bool = False
    """It is a transaction with a fault, so none of it was stored."""

    def refuse(self, position: int, refusal: Refusal) -> None:
        if refusal.code == OTHER_UNIT:
            # The patient is not monitored, so no stored refusal may name them or quote a value.
            self.problems[position].clear()
            self.failed.discard(position)
            self.subjects.pop(position, None)
        self.problems[position].append(Problem(refusal.code, refusal.text))
        if refusal.code not in _NO_FAULT:
            self.failed.add(position)

    @contextmanager
    def noting(self, position: int) -> Iterator[None]:
        """A refusal that is raised inside becomes this entry's problem."""
        try:
            yield
        except Refusal as refusal:
            self.refuse(position, refusal)


@dataclass
class Request:
    receipt: Receipt
    ids: PatientIds
    records: list[tuple[int, Result | HospitalVisit]] = field(default_factory=list)
    """Each with the position of its entry."""
    people: list[Person] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)
    """The subjects of Observations whose every value was refused, each with a reason."""
    critical: dict[str | None, list[Problem]] = field(default_factory=lambda: defaultdict(list))
    """By subject, the values that might have paged and are in no record."""

    def is_apart_from(self, other: "Request") -> bool:
        """Whether each means the same, whether or not the other has been stored."""
        own, others = self._subjects, other._subjects
        return own is not None and others is not None and own.isdisjoint(others)

    @cached_property
    def _subjects(self) -> set[str] | None:
        """Whom it bears on. None for anyone, as a later version is matched by its id alone."""
        records = [record for _, record in self.records]
        are_new = all(isinstance(e, Result) and e.status < ResultStatus.CORRECTED for e in records)
        if self.diagnoses or not are_new:
            return None
        return {*self.ids.claimed.values(), *(each.subject for each in (*records, *self.people))}


class RequestReader:
    def __init__(self, validator: Validator, timezone: str | None, pseudonyms: Pseudonyms) -> None:
        self._validator = validator
        self._zone, self._pseudonyms = zone_named(timezone or "UTC"), pseudonyms

    def read(self, body: bytes, arrived: Millis, ids: PatientIds) -> Request:
        json, receipt = parse(body), Receipt()
        items = list(islice(items_of(json), MOST_RESOURCES + 1))
        if json["resourceType"] == "Bundle":
            receipt = Receipt(str(json.get("type")), len(entries_of(json)))
        if max(len(items), receipt.entries) > MOST_RESOURCES:
            raise Refusal("too_large", f"a request may hold {MOST_RESOURCES:,} resources at most")
        if sum(item.kind == "Encounter" for item in items) > MOST_ENCOUNTERS:
            raise Refusal("too_large", f"a request may hold {MOST_ENCOUNTERS:,} Encounters at most")
        read_time = partial(self._validator.time, now=arrived)
        context = Context(Links(items), ids, read_time, self._zone, self._pseudonyms)
        mapper, request = ResourceMapper(self._validator.resolver, context), Request(receipt, ids)
        for item in items:
            try:
                _read_item(mapper, self._validator.resolver, item, request)
            except Refusal as refusal:
                receipt.refuse(item.position, refusal)
                if receipt.bundle_type == "transaction" and refusal.code not in _NO_FAULT:
                    receipt.rejected = True
        firsts: dict[str, Millis] = {}
        for _, record in request.records:
            firsts[record.subject] = min(record.time, firsts.get(record.subject, arrived))
        request.people = [
            person(subject, patient, firsts.get(subject, arrived))
            for subject, patient in context.patients.items()
        ]
        request.diagnoses = [
            Diagnosis(subject, arrived, id, known)
            for subject, own in context.diagnoses.items()
            for id, known in own.items()
        ]
        return request


def _read_item(mapper: ResourceMapper, resolver: Resolver, item: Item, request: Request) -> None:
    receipt, position = request.receipt, item.position
    if item.method not in ("", "POST", "PUT", "DELETE") and receipt.bundle_type != "history":
        raise Refusal("bad_method", "an entry's method must be POST, PUT or DELETE")
    if not item.kind:
        raise Refusal("bad_resource", "the entry holds no resource")
    if not mapper.uses(item):
        code = "not_used" if receipt.bundle_type or item.kind == "Condition" else "bad_resource"
        used = "Observations, MedicationAdministrations, Encounters and Patients"
        raise Refusal(code, f"only {used} are used, and Conditions that mark one as known")
    remarks = Remarks()
    try:
        records = mapper.read(item, remarks)
    finally:
        if remarks.problems:
            receipt.problems[position] += remarks.problems
        if remarks.subject:
            receipt.subjects[position] = remarks.subject
            critical = [each for each in remarks.problems + remarks.lost if each.critical]
            request.critical[remarks.subject] += critical
        elif lost := [each for each in remarks.lost if each.code == "no_patient"]:
            request.critical[None] += at_bed(lost, "an unknown bed")
    faults = [each.text for each in remarks.problems if each.code not in _NO_FAULT]
    for record in records:
        if record.subject:
            receipt.subjects[position] = record.subject
        if isinstance(record, Result) and record.status != ResultStatus.WITHDRAWN:
            if record.date_only:
                text = f"{record.channels[0]} has a date, but no time of day"
                request.critical[record.subject] += [
                    unplaced(resolver.profile, resolver.value(*each), "bad_time", text)
                    for each in record.values
                ]
                raise Refusal("bad_time", text)
            if faults and not record.values:
                request.unusable[record.subject] = faults[0]
        request.records.append((position, record))
    if faults and not any(getattr(record, "values", ()) for record in records):
        receipt.failed.add(position)
