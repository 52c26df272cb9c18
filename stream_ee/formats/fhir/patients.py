"""Finds whom a resource is about."""

from datetime import date
from urllib.parse import parse_qs

from dateutil.relativedelta import relativedelta

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.time import Millis, to_datetime
from stream_ee.events.ids import PatientId
from stream_ee.events.values import AGE, read_sex
from stream_ee.formats.fhir.document import Item, Links, server_for, server_of, type_and_id
from stream_ee.formats.fhir.records import Person
from stream_ee.formats.fhir.resources import FhirReference, Identifier, Patient


def patient_id(
    subject: FhirReference, source: Item, links: Links
) -> tuple[PatientId, Patient | None]:
    """The patient's id, and the Patient resource if it came too."""
    reference, patient = subject.reference, None
    kind, number = type_and_id(reference)
    id = PatientId(number, server := server_for(reference, source))
    if target := links.target(reference, source):
        kind, id = target.kind, PatientId("")
        if kind == "Patient":
            id, patient = id_of(target), target.read(Patient)
            id = id._replace(authority=id.authority or server)
    elif reference.startswith("Patient?"):
        tokens = parse_qs(reference.partition("?")[2]).get("identifier", [""])
        system, _, number = tokens[0].rpartition("|")
        kind, id = "Patient", PatientId(number, _without_scheme(system))
    elif not number:
        kind = subject.type or "Patient"
    if kind != "Patient":
        raise Refusal("bad_subject", "the subject is not a Patient")
    if not (id := id if id.name else _from(subject.identifier)).name:
        raise Refusal(
            "bad_subject",
            "the subject's reference leads to no Patient with an id or a medical record number",
        )
    return id, patient


def id_of(item: Item) -> PatientId:
    """A Patient's id, or else its record number, which an only identifier with no type is too."""
    patient = item.read(Patient)
    if patient.id:
        return PatientId(patient.id, server_of(item.url))
    numbers = [each for each in patient.identifier if each.type.has("MR")]
    if len(patient.identifier) == 1 and not patient.identifier[0].type.coding:
        numbers = [patient.identifier[0]]
    return _from(numbers[0]) if numbers else PatientId("")


def _from(identifier: Identifier) -> PatientId:
    return PatientId(identifier.value, _without_scheme(identifier.system))


def _without_scheme(system: str) -> str:
    return system.rpartition("://")[2].rstrip("/")


def person(subject: str, patient: Patient, time: Millis) -> Person:
    """The age is in whole years, so that the date of birth cannot be worked out from it."""
    written = patient.birth_date[:10]
    try:
        # A year or a month alone stands for its middle.
        born = date.fromisoformat(written + {4: "-07-01", 7: "-15"}.get(len(written), ""))
    except ValueError:
        return Person(subject, time, None, read_sex(patient.gender))
    years = relativedelta(to_datetime(time).date(), born).years
    least, most = AGE.plausible
    return Person(
        subject, time, years if least <= years <= most else None, read_sex(patient.gender)
    )
