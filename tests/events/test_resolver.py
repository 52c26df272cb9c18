"""What a value is taken for, written as HL7, as FHIR and as a message."""

import json

import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import HOUR, MINUTE, iso
from stream_ee.cohorts.arrived import delays_in
from stream_ee.events.inputs import Entry, Uncharted
from stream_ee.formats.messages.parse import Parser
from stream_ee.formats.read import read_file
from stream_ee.sources.parsed_messages import ParsedMessages
from tests.formats.fhir.resources import bundle, concept, observation
from tests.formats.files import HUMAN, read, save
from tests.sources.hl7.feed import START, at, obx, oru, ras, rxa

SNOMED = "http://snomed.info/sct"


def values(result):
    readings = (reading for each in result.recordings for reading in each.readings(HUMAN))
    return {name: value for reading in readings for name, value in reading.values.items()}


def row(code, value, unit="", path="", site="", kind="NM"):
    return f"OBX|1|{kind}|{code}|{path}|{value}|{unit}|||||F{'|' * 9}{site}"


def device(code, path):
    return f"OBX|1||{code}|{path}|||||||X"


HR, TEMP = "147842^^MDC", "150344^^MDC"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row(HR, 80), row(HR, 185)], {"hr": 185}),
        ([row(HR, 80, path="1.6.3"), row(HR, 120, path="1.7.4")], {"hr": 120}),
        (
            [
                device("69670^MDC_DEV_ANALY_CARD_OUTPUT_VMD^MDC", "1.1.0.0"),
                row(HR, 185, path="1.1.1.1"),
                device("69798^MDC_DEV_ECG_VMD^MDC", "1.2.0.0"),
                row(HR, 80, path="1.2.1.1"),
            ],
            {"hr": 80},
        ),
        ([row(TEMP, 24.5), row(TEMP, 39.2)], {"temp": 39.2}),
        ([row(TEMP, 37.9, site="^Rectum"), row(TEMP, 38.4, site="^Axilla")], {"temp": 37.9}),
        ([row(TEMP, 31, site="^Skin")], {}),
        ([row("39789-3^^LN", 8.1), row("2519-7^^LN", 12)], {"potassium": 8.1, "lactate": 12}),
        ([row("2160-0^^LN", 35), "SPM|1|||UR^^HL70487"], {}),
        (["SPM|1|||122575003^^SCT", row("2160-0^^LN", 3)], {}),
        ([row("2160-0^^LN", 3), "SPM|1|||Q7^^L"], {"creatinine": 3}),
        ([row("2160-0^^LN", 3), "SPM|1|||SER", row("8310-5^^LN", 21)], {"creatinine": 3}),
        ([row("2703-7^^LN", 36), row("2744-1^^LN", 7.3), "SPM|1|||BLDV"], {"ph": 7.3}),
        ([row("31208-2^^LN", "Venous", kind="ST"), row("2703-7^^LN", 36)], {}),
        ([row("15074-8^^LN", 28)], {"glucose": pytest.approx(28 * 18.016, abs=0.01)}),
        ([row("3151-8^^LN", 6)], {"oxygen": 1}),
        ([row("3151-8^^LN", 0, "L/min")], {"oxygen": 0}),
        ([row("9269-2^^LN", "10T", kind="ST")], {"gcs": 10, "ventilation": 1}),
        ([row("9269-2^^LN", "E3V4M5", kind="ST")], {"gcs": 12}),
        ([row("67775-7^^LN", "LA17107-6^^LN", kind="CWE")], {"consciousness": 3}),
    ],
)  # fmt: skip
def test_a_message_s_values_are_what_a_clinician_takes_them_for(tmp_path, rows, expected):
    assert values(read(tmp_path, oru("a", 1, *rows), "a.hl7")) == expected


def test_the_specimen_may_be_in_the_order(tmp_path):
    message = oru("a", 1, obx("2160-0^^LN", 3)).replace(
        f"{at(1)}\rOBX", f"{at(1)}{'|' * 8}UR&Urine\rOBX"
    )
    result = read(tmp_path, message, "a.hl7")
    assert result.account.left_out == {"of another specimen: creatinine": 1}


def test_a_file_takes_a_result_that_comes_again_for_a_repeat_as_the_daemon_does(tmp_path):
    result = read(tmp_path, "\r".join(oru("a", 1, rate) for rate in (80, 170, 80)), "a.hl7")
    assert values(result) == {"hr": 170}


def coded(name, value, *codings, **fields):
    resource = observation("a", START, name, value, **fields)
    resource["code"]["coding"] += [each["coding"][0] for each in codings]
    return resource


URINE = {"resourceType": "Specimen", "id": "s", "type": concept("122575003", SNOMED)}
FLOW = {"code": concept("3151-8"), "valueQuantity": {"value": 6, "unit": "L/min"}}
VOICE = {"valueQuantity": None, "valueCodeableConcept": concept("300202002", SNOMED)}


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ([coded("temp", 31, concept("39106-0"))], {}),
        ([coded("temp", 31, bodySite=concept("39937001", SNOMED))], {}),
        ([coded("temp", 39.5, code=concept("8328-7"))], {"temp": 39.5}),
        ([coded("hr", 170, code=concept("8889-8"))], {"hr": 170}),
        ([coded("hr", 185, id="a"), coded("hr", 80, id="b")], {"hr": 185}),
        ([coded("sbp", 90), coded("sbp", 120, device={"display": "NIBP cuff"})], {"sbp": 90}),
        ([coded("lactate", 12, specimen={"reference": "Specimen/s"}), URINE], {}),
        ([coded("lactate", 12, specimen={"reference": "#s"}, contained=[URINE])], {}),
        ([coded("hr", 95, component=[FLOW])], {"hr": 95, "oxygen": 1}),
        ([coded("hr", 0, code=concept("67775-7"), **VOICE)], {"consciousness": 2}),
    ],
)  # fmt: skip
def test_an_observation_is_what_a_clinician_takes_it_for(tmp_path, resources, expected):
    assert values(read(tmp_path, json.dumps(bundle(*resources)), "a.json")) == expected


def test_two_servers_patients_with_one_id_are_two_subjects(tmp_path):
    servers = {"north": 70, "south": 120}
    sent = [
        coded("hr", rate, subject={"reference": f"https://{name}.example/r4/Patient/1"})
        for name, rate in servers.items()
    ]
    recordings, (said,) = read(tmp_path, json.dumps(bundle(*sent)), "a.json")
    assert [each.subject for each in recordings] == ["1", "1@SOUTH.EXAMPLE/R4"]
    assert "same_authority" in said


def test_a_result_is_available_from_its_issue_in_files(tmp_path):
    issued = oru("a", 0, obx("2524-7^^LN", 4)).replace(
        f"{at(0)}\rOBX", f"{at(0)}{'|' * 15}{at(90)}\rOBX"
    )
    resources = coded("lactate", 4, issued=iso(START + 90 * MINUTE)), coded("hr", 80)
    files = {"a.hl7": f"{issued}\r{oru('a', 0, 80)}", "a.json": json.dumps(bundle(*resources))}
    for name, content in files.items():
        (recording,), _ = read(tmp_path, content, name)
        timed = [
            (t - START, m.values) for t, m in recording.timed_messages(HUMAN) if m.type == "reading"
        ]
        assert timed == [(0, {"hr": 80}), (90 * MINUTE, {"lactate": 4})], name


def received(**fields):
    parsed = ParsedMessages(Parser(HUMAN))
    payload = json.dumps({"time": iso(START), **fields}).encode()
    parsed.add("ward", "ward/a/readings", payload, START + 5 * HOUR)
    return parsed.entries


def test_a_result_is_available_from_its_issue_in_a_data_folder():
    (entry,) = received(values={"lactate": 4}, issued=iso(START + HOUR))
    assert delays_in([Entry(START, entry.event)], HUMAN).values.tolist() == [HOUR]


def test_a_message_may_name_the_specimen_for_one_value_or_for_all():
    (entry,) = received(values={"ph": {"value": 6.5, "specimen": "urine"}, "gcs": "3T"})
    assert entry.event.values == {"gcs": 3, "ventilation": 1}
    (entry,) = received(values={"pO2": 36, "K": 4}, specimen="venous")
    assert entry.event.values == {"potassium": 4}


@pytest.mark.parametrize(
    ("value", "told"),
    [
        ({"iCa": {"value": 0.6, "critical": True}}, True),
        ({"K": {"value": 8.1, "unit": "furlongs"}}, True),
        ({"K": {"value": 8.1, "specimen": "tube with a yellow cap"}}, True),
        ({"K": {"value": 4.1, "unit": "furlongs"}}, False),
        ({"K": {"value": 8.1, "specimen": "urine"}}, False),
        ({"spo2": {"value": 0, "critical": True}}, False),
        ({"iCa": 0.6}, False),
    ],
)
def test_someone_is_told_only_of_a_value_that_might_have_paged(value, told):
    events = [each.event for each in received(values={"hr": 80, **value})]
    assert any(isinstance(each, Uncharted) for each in events) == told


def test_a_profile_adds_specimens_answers_and_drugs(tmp_path):
    text = """
        extends = "human"
        channels.urine_sodium = { unit = "mmol/L" }
        origins.urine = { codes = ["Harn"], instead = { sodium = "urine_sodium" } }
        answers.oxygen.yes.words = ["Nasenbrille"]
        drugs.noradrenaline.words = ["NA-Perfusor"]
    """
    profile = load_profile(save(tmp_path / "site.toml", text))
    rows = row("oxygen^^99SEE", "Nasenbrille", kind="ST"), row("2951-2^^LN", 30), "SPM|1|||Harn"
    dose = ras("a", 1, rxa("7^NA-Perfusor^L", 0.2, "ug/kg/min", 1))
    (recording,), _ = read_file(save(tmp_path / "a.hl7", f"{oru('a', 1, *rows)}\r{dose}"), profile)
    (reading,) = recording.readings(profile)
    assert reading.values == {"oxygen": 1, "urine_sodium": 30, "noradrenaline": 0.2}


@pytest.mark.parametrize(
    "text",
    [
        'origins.x.not_for = ["sodim"]',
        'answers.oxygen.maybe.words = ["x"]',
        'drugs.aspirin.words = ["x"]',
        'codes.L.X = { channel = "ph", origin = "moon" }',
    ],
)
def test_a_slip_in_those_tables_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=text.partition(".")[0]):
        load_profile(save(tmp_path / "site.toml", f'extends = "human"\n{text}'))
