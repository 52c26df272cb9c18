"""A story's messages in each format. `name` gives each patient's id."""

from stream_ee.clinical.time import MINUTE, iso
from stream_ee.formats.hl7.times import write_time
from tests.formats.fhir.resources import concept, encounter
from tests.stories.story import DISCHARGE, HEART, START


def when(minute):
    return START + minute * MINUTE


def as_mqtt(story, name):
    for patient, leaves in enumerate(story.leaves):
        yield f"stream-ee/{name(patient)}/admit", {"time": iso(when(0)), "bed": patient}
        if leaves:
            yield f"stream-ee/{name(patient)}/discharge", {"time": iso(when(DISCHARGE))}
    for value, number, corrected in story.sendings():
        test = value.test
        given = {"value": number, "unit": test.unit, "specimen": test.specimen, "site": test.site}
        reading = {"time": iso(when(value.minute)), "values": {test.name: given}}
        if corrected:
            reading["corrected"] = iso(when(corrected))
        yield f"stream-ee/{name(value.patient)}/readings", reading


def as_hl7(story, name):
    """A monitor names only its bed. Each patient also has a visit to a clinic."""

    def message(kind, minute, patient, visit, *more, flag="P", named=True):
        time = write_time(when(minute))
        place = "O|CLINIC^1" if visit == "clinic" else f"I|ICU^{name(patient)}^A^NORTH"
        return "\r".join(
            [
                f"MSH|^~\\&|HIS||||{time}||{kind}|1|{flag}|2.5",
                *[f"PID|1||{name(patient)}^^^NORTH^MR"] * named,
                f"PV1|1|{place}{'|' * 16}{visit}",
                *more,
            ]
        )

    for patient, leaves in enumerate(story.leaves):
        yield message("ADT^A01", 0, patient, "stay")
        yield message("ADT^A04", 20, patient, "clinic")
        yield message("ADT^A03", 30, patient, "clinic")
        yield message("ADT^A03", 5, patient, "stay", flag="T")
        if leaves:
            yield message("ADT^A03", DISCHARGE, patient, "stay")
    for value, number, corrected in story.sendings():
        test, status = value.test, "C" if corrected else "F"
        yield message(
            "ORU^R01",
            corrected or value.minute,
            value.patient,
            "stay",
            f"OBR|1||||||{write_time(when(value.minute))}",
            f"OBX|1|NM|{test.code}^^LN||{number}|{test.unit}|||||{status}{'|' * 9}^{test.site}",
            f"SPM|1|||^{test.specimen}",
            named=test != HEART,
        )


def as_fhir(story, name):
    for patient, leaves in enumerate(story.leaves):
        yield encounter(name(patient), when(0))
        yield encounter(name(patient), when(20), when(30), "EMER")
        if leaves:
            yield encounter(name(patient), when(0), when(DISCHARGE))
    for value, number, corrected in story.sendings():
        test = value.test
        yield {
            "resourceType": "Observation",
            "id": f"{name(value.patient)}-{story.values.index(value)}",
            "status": "corrected" if corrected else "final",
            "subject": {"reference": f"Patient/{name(value.patient)}"},
            "effectiveDateTime": iso(when(value.minute)),
            "code": concept(test.code),
            "valueQuantity": {"value": number, "code": test.unit},
            "specimen": {"display": test.specimen},
            "bodySite": {"text": test.site},
        }


HEADER = "subject,time,channel,value,unit,specimen,site,available"


def as_rows(story, name):
    for value, number, corrected in story.sendings():
        test, time = value.test, iso(when(value.minute))
        cells = name(value.patient), time, test.name, number, test.unit, test.specimen, test.site
        yield ",".join(map(str, (*cells, iso(when(corrected)) if corrected else "")))
