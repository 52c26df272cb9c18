"""Resources posted to a real daemon, and the risks that it serves."""

import itertools
import json

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import DAY, HOUR, MINUTE, iso
from stream_ee.events.inputs import Discharge, Reading
from stream_ee.store.rows import journal_of
from tests.formats.fhir.resources import (
    administration,
    bundle,
    concept,
    encounter,
    measured,
    observation,
    valid,
)
from tests.web.site import ALERT, START, WELL, readings

pytestmark = pytest.mark.slow

_NUMBERS = itertools.count(1000)
T = START + 47 * HOUR


class Patient:
    """A new patient of the shared daemon."""

    def __init__(self, site):
        self.site, self.id = site, f"p{next(_NUMBERS)}"

    def has(self, name, value, time=T, id=None, **fields):
        return observation(self.id, time, name, value, id=id and f"{self.id}-{id}", **fields)

    def post(self, *resources, status=200):
        for each in resources:
            answer = self.site.client().post("/fhir", json=each)
            assert answer.status_code == status, answer.text
            assert answer.headers["content-type"] == "application/fhir+json"
            valid(answer.json())
        return answer.json()

    @property
    def chart(self):
        return self.site.daemon.engine.subjects[self.id].chart

    def values(self, channel):
        index = self.site.daemon.pipeline.profile.index[channel]
        return self.chart.columns.get().of(index).values.tolist()

    def journal(self):
        return self.site.on_loop(lambda: list(journal_of(self.site.daemon.store.db, self.id)))


@pytest.fixture
def patient(shared_site):
    return Patient(shared_site)


def test_a_single_daemon_refuses_what_is_meant_for_a_shard(site):
    for path in "/api/readings", "/fhir/Observation", "/auth/sign-out":
        answer = site.client().post(f"{path}?shard=south", json={})
        assert (answer.status_code, "no shards here" in answer.text) == (400, True)


def test_a_panel_is_one_stored_reading_and_a_resend_changes_nothing(patient):
    pressure = {"coding": [{"system": "http://loinc.org", "code": "85354-9"}]}
    absent = {"code": measured("dbp", 0)["code"], "dataAbsentReason": {"text": "not done"}}
    sent = bundle(
        patient.has("hr", 0, code=pressure, valueQuantity=None)
        | {"component": [measured("sbp", 107), absent]},
        patient.has("temp", 0) | measured("temp", 100.4, code="[degF]"),
        patient.has("lactate", 0) | measured("lactate", 15, comparator=">="),
        patient.has("urine", 40, id="left"),
        patient.has("urine", 40, id="right"),
        kind="transaction",
    )
    assert patient.post(sent)["type"] == "transaction-response"
    (entry,) = patient.journal()
    assert entry.event.values == {"sbp": 107, "temp": 38, "lactate": 15, "urine": 80}
    assert (entry.event.time, entry.event.bounds, entry.by) == (T, {"lactate": ">"}, None)
    patient.post(sent, *(each["resource"] for each in sent["entry"]))
    assert patient.journal() == [entry]


@pytest.mark.parametrize("id", ["a", None])
def test_a_correction_stands_in_whatever_order_the_versions_come(shared_site, id):
    for order in itertools.permutations([(30, "preliminary"), (35, "final"), (53, "corrected")]):
        patient = Patient(shared_site)
        for value, status in order * 2:
            patient.post(patient.has("urine", value, id=id, status=status))
        assert patient.values("urine") == [53], order


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
def test_an_entry_in_error_takes_away_itself_and_not_its_replacement(shared_site, ids):
    versions = [(180, ids[0], "final"), (180, ids[0], "entered-in-error"), (80, ids[1], "final")]
    for order in itertools.permutations(versions):
        patient = Patient(shared_site)
        for value, id, status in order * 2:
            patient.post(patient.has("hr", value, id=id, status=status))
        assert patient.values("hr") == [80], order


def test_a_cuff_counts_only_while_the_line_has_no_value(patient):
    patient.post(patient.has("sbp", 90, id="line"), patient.has("cuff", 120, id="cuff"))
    assert patient.values("sbp") == [90]
    delete = {"request": {"method": "DELETE", "url": f"Observation/{patient.id}-line"}}
    patient.post({"resourceType": "Bundle", "type": "batch", "entry": [delete]})
    assert patient.values("sbp") == [120]


def test_a_correction_moves_a_value_to_the_right_patient_and_time(patient, shared_site):
    other = Patient(shared_site)
    patient.post(wrong := patient.has("lactate", 6, id="a"))
    patient.post(other.has("lactate", 6, T - HOUR, status="amended") | {"id": wrong["id"]}, wrong)
    assert (patient.values("lactate"), other.values("lactate")) == ([], [6])


def test_one_id_for_all_observations_loses_none(patient):
    patient.post(*(patient.has("hr", 80 + n, T + n * MINUTE, id="same") for n in range(3)))
    assert patient.values("hr") == [80, 81, 82]


def test_a_resend_leaves_a_voided_value_voided(patient):
    patient.post(sent := patient.has("hr", 80, status="corrected"))
    patient.site.do("voids", subject=patient.id, first=iso(T), last=iso(T), reason="a loose lead")
    patient.post(sent)
    assert patient.values("hr") == []


def test_an_encounter_admits_moves_and_discharges(patient):
    def bed(name, since, kind="bd"):
        kind = {"coding": [{"code": kind}]}
        return {
            "location": {"display": name},
            "physicalType": kind,
            "period": {"start": iso(since)},
        }

    born = {"resourceType": "Patient", "id": patient.id, "gender": "female"}
    patient.post(born | {"birthDate": iso(START - round(67.5 * 365.25) * DAY)[:10]})
    admitted = encounter(patient.id, START, location=[bed("4B", START)])
    moved = [bed("4B", START), bed("7", START + HOUR), bed("MICU", START + HOUR, "wa")]
    patient.post(encounter(patient.id, START - HOUR, kind="EMER"), admitted)
    patient.post(admitted | {"location": moved}, admitted)
    patient.post(encounter(patient.id, START - HOUR, START + MINUTE, kind="EMER"))
    patient.post(encounter(patient.id, T - HOUR, T, kind="AMB"))
    (span,) = patient.chart.spans
    assert (span.bed, span.unit, span.demographics[:2]) == ("7", "MICU", (67, "female"))
    assert not span.discharged
    patient.post(encounter(patient.id, START, T), admitted)
    assert [span.discharged for span in patient.chart.spans] == [True]
    assert patient.id not in patient.site.tiles()


@pytest.mark.parametrize("end", [iso(T)[:10], None])
def test_a_finished_encounter_needs_no_time_of_day(patient, end):
    period = {"start": iso(START)} | ({"end": end} if end else {})
    patient.post(patient.has("hr", 80), encounter(patient.id, START, T, period=period))
    assert [span.discharged for span in patient.chart.spans] == [True]


def test_an_old_encounter_does_not_discharge_whoever_is_back(patient):
    period = {"start": iso(START - 9 * DAY), "end": iso(START - 8 * DAY)[:10]}
    patient.post(patient.has("hr", 80), encounter(patient.id, START, T, period=period))
    assert patient.id in patient.site.tiles()


def test_shock_pages_and_the_alert_ends_when_it_was_entered_in_error(patient):
    def alerts():
        patient.site.feed()
        return [each["condition"] for each in patient.site.tiles()[patient.id]["alerts"]]

    times = [now() - n * MINUTE for n in (10, 5, 0)]
    shock = [patient.has("sbp", 55, time, id=str(time)) for time in times]
    patient.post(encounter(patient.id, START), *shock)
    assert alerts() == ["deterioration"]
    patient.post(bundle(*(each | {"status": "entered-in-error"} for each in shock)))
    assert alerts() == []


def test_an_encounter_entered_in_error_leaves_no_stay(patient):
    patient.post(sent := encounter(patient.id, START))
    assert patient.id in patient.site.tiles()
    patient.post(sent | {"status": "entered-in-error"}, sent)
    assert patient.id not in patient.site.tiles()


def test_a_faulty_entry_fails_a_transaction_but_only_itself_in_a_batch(patient):
    sent = patient.has("hr", 80), patient.has("temp", 37, iso(T)[:10]), patient.has("height", 170)
    refused = patient.post(bundle(*sent, kind="transaction"), status=422)["issue"][0]
    assert refused["expression"] == ["Bundle.entry[1]"]
    assert "no time of day" in refused["diagnostics"]
    assert not patient.journal()
    answers = patient.post(bundle(*sent))["entry"]
    assert [each["response"]["status"] for each in answers] == ["200", "422", "200"]
    assert (patient.values("hr"), patient.values("temp")) == ([80], [])
    assert "not plausible" in str(patient.post(patient.has("hr", 999, T + 1), status=422))


def test_no_name_address_or_birth_date_is_stored(patient):
    person = {
        "resourceType": "Patient", "id": patient.id, "birthDate": "1958-06-11",
        "name": [{"family": "Quillfeather"}], "address": [{"line": ["9 Quillfeather Row"]}],
    }  # fmt: skip
    named = {"reference": "urn:uuid:1", "display": "Quillfeather"}
    sent = bundle(
        person,
        patient.has("hr", 80, subject=named, note=[{"text": "Quillfeather"}]),
        patient.has("temp", 0, valueQuantity=None, valueString="38 Quillfeather"),
        patient.has("temp", 37, "Quillfeather"),
        patient.has("temp", 37, status="Quillfeather"),
        patient.has("temp", 37, subject={"display": "Quillfeather"}),
        patient.has("temp", 37, code={"text": "Quillfeather"}),
        encounter(patient.id, T, kind="HH", location=[{"location": named}]),
    )
    sent["entry"][0]["fullUrl"] = "urn:uuid:1"
    patient.post(sent)
    assert patient.site.client().post("/fhir", content=json.dumps(sent)[:-9]).status_code == 400
    assert patient.values("hr") == [80]
    stored = patient.site.on_loop(lambda: "".join(patient.site.daemon.store.db.iterdump()))
    assert "temp is text, not a number" in stored
    assert "quillfeather" not in stored.lower()
    assert "1958-06" not in stored


def test_every_error_is_an_operation_outcome(shared_site):
    nested = bundle()
    for _ in range(4):
        nested = bundle(nested)
    post, none = shared_site.client().post, shared_site.client(None)
    answers = [
        (401, none.post("/fhir", json=bundle())),
        (401, none.get("/fhir/RiskAssessment")),
        (403, shared_site.client("viewer").post("/fhir", json=bundle())),
        (404, shared_site.client().get("/fhir/Procedure")),
        (400, shared_site.client().get("/fhir/RiskAssessment?encounter=1")),
        (400, post("/fhir", content="[" * 100_000)),
        (400, post("/fhir", json=nested)),
        (400, post("/fhir", json={"hr": 80})),
        (413, post("/fhir", content=" " * (8 * 1024**2 + 1))),
        (413, post("/fhir", json=bundle(*[{"resourceType": "Basic"}] * 10_001))),
        (415, post("/fhir", content="<a/>", headers={"Content-Type": "application/fhir+xml"})),
        (422, post("/fhir", json={"resourceType": "Claim"})),
    ]
    for status, answer in answers:
        assert answer.status_code == status, answer.text
        assert valid(answer.json())["issue"][0]["severity"] == "error"


def test_the_capability_statement_is_valid_and_its_routes_exist(patient):
    statement = valid(patient.site.client(None).get("/fhir/metadata").json())
    assert statement["fhirVersion"] == "4.0.1"
    client = patient.site.client()
    client.post("/fhir/Observation", json=patient.has("hr", 80)).raise_for_status()
    client.put("/fhir/Observation/1", json=patient.has("temp", 37)).raise_for_status()
    assert (patient.values("hr"), patient.values("temp")) == ([80], [37])


def risks(site, role="responder", **query):
    found = valid(site.client(role).get("/fhir/RiskAssessment", params=query).json())
    return {e["resource"]["subject"]["identifier"]["value"]: e["resource"] for e in found["entry"]}


def levels(resource):
    return {
        each["outcome"]["coding"][0]["code"]: each["qualitativeRisk"]["text"]
        for each in resource["prediction"]
    }


def test_risks_are_valid_labelled_hidden_in_shadow_and_never_low_when_stale(sites):
    site = sites(shadow=["aki"], simulated=True)
    site.feed(*readings("ill", WELL | {"hr": ALERT}), *readings("pig 7/α", WELL))
    site.feed(Reading(subject="stale", time=START, values=WELL))
    site.feed(*readings("gone", WELL), Discharge(subject="gone", time=START + HOUR))
    found = risks(site)
    assert list(found) == ["ill", "pig 7/α", "stale"]
    assert levels(found["pig 7/α"]) == {"deterioration": "low", "sepsis": "low"}
    assert levels(found["stale"]) == {"deterioration": "unknown", "sepsis": "unknown"}
    assert "probabilityDecimal" not in str(found["stale"])
    assert found["ill"]["prediction"][1]["probabilityDecimal"] == pytest.approx(73.1, abs=0.1)
    assert found["ill"]["meta"]["tag"][0]["code"] == "simulated"
    assert levels(risks(site, "researcher", patient="Patient/ill")["ill"])["aki"] == "low"
    assert list(risks(site, subject="stale")) == ["stale"]

    page = valid(site.client().get("/fhir/RiskAssessment?_count=2").json())
    rest = site.client().get(page["link"][1]["url"]).json()
    assert (page["total"], len(page["entry"]), len(rest["link"])) == (3, 2, 1)
    assert site.client().get(rest["entry"][0]["fullUrl"]).json() == found["stale"]


@pytest.mark.parametrize(
    "search",
    [
        "identifier=urn:lab|{id}",
        "identifier={id}",
        "identifier=urn:lab%7C{id}&patient={id}",
        "_id={id}-k",
        "subject=Patient/{id}&code=http://loinc.org|2524-7&date=eq{time}",
    ],
)
@pytest.mark.parametrize("in_a_bundle", [True, False])
def test_a_conditional_delete_withdraws_what_it_finds(patient, search, in_a_bundle):
    identifier = [{"system": "urn:lab", "value": patient.id}]
    patient.post(patient.has("lactate", 12, id="k", identifier=identifier), patient.has("hr", 80))
    url = f"Observation?{search.format(id=patient.id, time=iso(T))}"
    if in_a_bundle:
        entry = {"request": {"method": "DELETE", "url": url}}
        patient.post({"resourceType": "Bundle", "type": "transaction", "entry": [entry]})
    else:
        assert patient.site.client().delete(f"/fhir/{url}").status_code == 200
    assert (patient.values("lactate"), patient.values("hr")) == ([], [80])


def test_a_delete_that_is_not_understood_or_names_another_patient_takes_nothing(patient):
    patient.post(patient.has("lactate", 12, id="k", identifier=[{"value": patient.id}]))
    for search, status in ("status=final", 422), ("patient=other", 200):
        url = f"/fhir/Observation?identifier={patient.id}&{search}"
        assert patient.site.client().delete(url).status_code == status
    assert patient.site.client().delete("/fhir/Observation").status_code == 422
    assert patient.site.client("viewer").delete(f"/fhir/Observation/{patient.id}-k").is_error
    assert patient.values("lactate") == [12]
    assert patient.site.client().delete(f"/fhir/Observation/{patient.id}-k").status_code == 200
    assert patient.values("lactate") == []


def test_an_infusion_ends_when_its_record_says_so_and_can_be_taken_back(patient):
    rate = {"rateQuantity": {"value": 0.2, "code": "ug/(kg.min)"}}

    def given(status, end=None):
        return administration(patient.id, "Noradrenaline", T - HOUR, end, status, **rate)

    patient.post(given("in-progress", T))
    assert patient.values("noradrenaline") == [0.2]
    patient.post(given("completed", T - MINUTE), given("completed", T))
    assert patient.values("noradrenaline") == [0.2, 0]
    assert patient.chart.columns.newest == T
    patient.post(given("entered-in-error"))
    assert patient.values("noradrenaline") == []


def test_a_drug_is_found_through_its_medication_and_a_rate_may_be_a_ratio(patient):
    ratio = {"numerator": {"value": 480, "code": "ug"}, "denominator": {"value": 1, "code": "h"}}
    dose = administration(patient.id, "", T, None, "in-progress", rateRatio=ratio)
    del dose["medicationCodeableConcept"]
    rxnorm = concept("7512", "http://www.nlm.nih.gov/research/umls/rxnorm")
    drug = {"resourceType": "Medication", "id": "m", "code": rxnorm}
    patient.post(bundle(dose | {"medicationReference": {"reference": "Medication/m"}}, drug))
    patient.post(administration(patient.id, "Meropenem", T - HOUR, T))
    patient.post(administration(patient.id, "Meropenem", T - MINUTE, status="not-done"))
    assert (patient.values("noradrenaline_per_min"), patient.values("antibiotic")) == ([8], [1])


@pytest.mark.parametrize("filler", [0, 100])
def test_one_number_from_two_systems_is_two_patients(patient, filler):
    def of(system, value):
        subject = {"identifier": {"system": system, "value": patient.id}}
        return bundle(*[patient.has("hr", value, subject=subject)] * (1 + filler))

    patient.post(of("https://north.example/mrn", 70), of("https://south.example/mrn", 120))
    other = Patient(patient.site)
    other.id = f"{patient.id}@SOUTH.EXAMPLE/MRN"
    assert (patient.values("hr"), other.values("hr")) == ([70], [120])


def test_an_emergency_visit_within_an_admission_does_not_end_it_in_any_order(shared_site):
    for step in 1, -1:
        patient = Patient(shared_site)
        visits = encounter(patient.id, START), encounter(patient.id, T - HOUR, T, "EMER")
        patient.post(*visits[::step])
        assert [span.discharged for span in patient.chart.spans] == [False]


def test_a_critical_result_with_an_unknown_code_tells_someone(patient):
    unknown = {"code": concept("1994-3", display="Ionised calcium")}
    low = {"interpretation": [concept("LL", "urn:flags")]}
    patient.post(patient.has("hr", 80), patient.has("lactate", 0.6, **unknown))
    assert patient.site.tiles()[patient.id]["alerts"] == []
    patient.post(patient.has("lactate", 0.6, **unknown, **low))
    (alert,) = patient.site.tiles()[patient.id]["alerts"]
    assert alert["condition"] == "uncharted"
    assert alert["reasons"][0].startswith("Ionised calcium: 0.6 mmol/L is flagged as critical")
