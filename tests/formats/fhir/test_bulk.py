"""FHIR files as recordings."""

import gzip
import json

import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import HOUR
from stream_ee.formats.read import find_files, read_file, read_recordings
from tests.formats.fhir.resources import bundle, encounter, measured, observation
from tests.formats.files import HUMAN, at, options, read, save, series

T = at("2026-03-01T10:00Z")


def lines(*resources):
    return "".join(f"{json.dumps(each)}\n" for each in resources)


def test_a_bulk_export_is_joined_across_its_files(tmp_path):
    patient = {"resourceType": "Patient", "id": "a", "gender": "male", "birthDate": "1958-06-11"}
    bed = {"resourceType": "Location", "id": "b", "name": "4B"}
    stay = encounter("a", T, location=[{"location": {"reference": "Location/b"}}])
    first = lines(
        observation("a", T, "hr", 80, subject={"reference": "urn:uuid:a"}),
        observation("a", T, "temp", 37, subject=None, encounter={"reference": "Encounter/IMP-a"}),
        observation("a", T, "urine", 500, id="u"),
        observation("a", T, "sbp", 120, id="s", status="entered-in-error"),
    )
    second = lines(
        observation("a", T, "urine", 50, id="u", status="corrected"),
        observation("a", T, "sbp", 120, id="s"),
        observation("a", T + HOUR, "lactate", 0) | measured("lactate", 1.234, comparator="<"),
    )
    save(tmp_path / "1.Observation.ndjson", f"{first}\n{{cut short\n")
    save(tmp_path / "2.Observation.ndjson.gz", gzip.compress(second.encode()))
    save(tmp_path / "Others.NDJSON", "\ufeff" + lines(patient, stay, bed).replace("\n", "\r\n"))
    warnings = []
    (recording,) = read_recordings([tmp_path], HUMAN, warn=warnings.append)
    assert [(each.values, each.bounds) for each in recording.readings(HUMAN)] == [
        ({"hr": 80, "temp": 37, "urine": 50}, None),
        ({"lactate": 1.234}, {"lactate": "<"}),
    ]
    assert (recording.demographics[:2], recording.bed) == ((67, "male"), "4B")
    assert "1.Observation.ndjson line 6: this is not JSON" in warnings[-1]


def test_two_bundles_that_use_the_same_ids_stay_apart(tmp_path):
    for name, time, value in ("a", "2026-03-01T10:00:00Z", 2), ("b", "2026-03-02T10:00:00Z", 3):
        report = {
            "resourceType": "DiagnosticReport",
            "subject": {"reference": f"Patient/{name}"},
            "effectiveDateTime": time,
            "result": [{"reference": "Observation/1"}],
        }
        result = observation(name, None, "lactate", value, id="1", subject=None)
        save(tmp_path / f"{name}.json", json.dumps(bundle(report, result)))
    found = [
        (r.subject, r.origin, series(r, "lactate")) for r in read_recordings([tmp_path], HUMAN)
    ]
    assert found == [("a", T, [2]), ("b", T + 24 * HOUR, [3])]


def test_a_date_alone_is_never_put_before_the_timed_values_of_its_day(tmp_path):
    sent = lines(
        observation("a", "2026-03-01", "lactate", 9),
        observation("a", "2026-03-01", "weight", 70),
        observation("a", "2026-03-01T11:00:00", "hr", 80),
        observation("a", "2026-02-27", "lactate", 1),
    )
    (recording,), problems = read(tmp_path, sent, "a.ndjson", timezone="Europe/Berlin")
    assert [(each.time, each.values) for each in recording.readings(HUMAN)] == [
        (at("2026-02-27T00:00+01:00"), {"lactate": 1}),
        (at("2026-03-01T00:00+01:00"), {"weight": 70}),
        (T, {"hr": 80}),
    ]
    assert "line 1: lactate has no time of day" in problems[0]


def test_a_period_gives_a_sample_its_start_and_a_volume_its_end(tmp_path):
    period = {"start": "2026-03-01T10:00:00Z", "end": "2026-03-01T11:00:00Z"}
    sent = [observation("a", None, n, 5, effectivePeriod=period) for n in ("lactate", "urine")]
    (recording,), _ = read(tmp_path, lines(*sent), "a.ndjson")
    assert [(each.time, each.values) for each in recording.readings(HUMAN)] == [
        (T, {"lactate": 5}),
        (T + HOUR, {"urine": 5}),
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"subject": {"reference": "Group/herd"}}, "not a Patient"),
        ({"subject": {"reference": "urn:uuid:nobody"}}, "leads to no Patient"),
        ({"resourceType": "observation"}, "resourceType must be spelled"),
        ({"valueQuantity": {"value": None}}, "not given as one number"),
        ({"focus": [{"display": "fetus"}]}, "focus"),
        ({"modifierExtension": [{"url": "negated"}]}, "modifierExtension"),
        ({"effectiveDateTime": "2026-03"}, "a time must be written"),
        ({"valueQuantity": {"value": "80"}}, "Observation.valueQuantity.value"),
        ({"valueQuantity": {"value": 80, "code": "kg"}}, "unknown unit"),
        ({"valueQuantity": None, "valueRange": {"low": {"value": 80}}}, "not given as one number"),
        ({"code": {"coding": [{"code": "x1"}]}}, "no channel has these codes: x1"),
    ],
)
def test_what_cannot_be_used_is_left_out_with_its_cause(tmp_path, change, cause):
    sent = json.dumps(observation("a", T, "hr", 80) | change)
    recordings, (problem,) = read(tmp_path, sent, "a.json")
    assert not recordings
    assert cause in problem


def test_other_json_in_a_folder_is_passed_over(tmp_path):
    ward = save(tmp_path / "ward.csv", "time,hr\n2026-03-01 10:00,80\n")
    model = save(tmp_path / "model.json", '{"format": 2}')
    save(tmp_path / "log.ndjson.gz", b"not even gzip")
    assert find_files([tmp_path]) == [ward]
    with pytest.raises(InputError, match=r"model\.json: this is not a FHIR resource"):
        read_file(model, HUMAN, options())


SAMPLES = {
    "Bundle-101": {"hgb": 17.6, "hct": 55, "platelets": 444, "wbc": 4.6},
    "Observation-blood-pressure": {"sbp": 107, "dbp": 60},
    "Observation-blood-pressure-dar": {"sbp": 107},
    "Observation-example": {"weight": pytest.approx(185 * 0.45359237, abs=1e-3)},
    "Observation-f005": {"hgb": 7.2},
    "Observation-glasgow": {"gcs": 13},
    "Observation-satO2": {"spo2": 95},
    "Observation-f202": "entered in error",
    "Observation-f203": "no effectiveDateTime",
    "Observation-ekg": "no channel has these codes: 131329",
}


@pytest.mark.slow
def test_the_specifications_examples_and_synthea_give_what_a_person_reads(unpacked):
    samples = unpacked("formats")
    for name, expected in SAMPLES.items():
        recordings, problems = read_file(samples / "fhir_r4_spec" / f"{name}.json", HUMAN)
        if isinstance(expected, str):
            assert not recordings
            assert expected in problems[0]
        else:
            assert [each.values for each in recordings[0].readings(HUMAN)] == [expected]
    for path in (samples / "fhir_synthea").glob("*.json"):
        sent = [each["resource"] for each in json.loads(path.read_text())["entry"]]
        weights = [r["valueQuantity"]["value"] for r in sent if "'29463-7'" in str(r.get("code"))]
        (recording,), _ = read_file(path, HUMAN)
        assert (recording.subject, series(recording, "weight")) == (sent[0]["id"], weights)
        assert len(series(recording, "sbp")) == 10


def test_a_pulmonary_pressure_is_not_taken_for_the_systemic_one_beside_it(tmp_path):
    systolic = observation("a", T, "sbp", 30)
    systolic["code"]["coding"].append({"system": "http://loinc.org", "code": "8440-0"})
    save(tmp_path / "a.ndjson", lines(systolic))
    (recording,) = read_recordings([tmp_path], HUMAN)
    assert next(recording.readings(HUMAN)).values == {"pap_systolic": 30}
