import random

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import MINUTE
from stream_ee.events.inputs import Discharge, Entry
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.formats.hl7.beds import occupants, only
from stream_ee.formats.hl7.movements import standing
from stream_ee.sources.hl7 import intake
from stream_ee.store.retention import erase_expired
from tests.processes import eventually
from tests.sources.hl7.feed import BIRTH, NAME, START, STREET, adt, obx, oru, unit

LACTATE, WARD = "32693-4^^LN", "WARD7^1^A"


async def test_a_stay_runs_from_the_transfer_in_to_the_transfer_out(icu):
    await icu.send(adt("A01", "a", 0, WARD), oru("a", 1, 70, bed=WARD), adt("A08", "a", 2))
    assert icu.rows("SELECT * FROM subjects") == icu.rows("SELECT * FROM hl7_movements") == []
    await icu.send(adt("A02", "a", 10), oru("a", 11, 80), adt("A02", "a", 20, "ICU^5^A"))
    assert icu.beds == {"a": "5A"}
    await icu.send(adt("A08", "a", 25, WARD, obx("29463-7^^LN", 154, "[lb_av]")))
    (span,) = icu.census.chart("a").spans
    assert (span.bed, span.demographics.sex, round(span.demographics.weight_kg)) == (
        "5A", "female", 70,
    )  # fmt: skip
    await icu.send(adt("A02", "a", 30, WARD), adt("A08", "a", 40), oru("a", 41, 90, bed=WARD))
    await icu.send(oru("a", 15, obx(LACTATE, 3.1, "mmol/L"), bed=WARD))
    assert (icu.beds, icu.values("a"), icu.values("a", "lactate")) == ({}, {11: 80}, {15: 3.1})


async def test_a_bed_s_reading_goes_to_its_occupant_of_that_time_after_a_restart(tmp_path):
    async with unit(tmp_path) as icu:
        await icu.send(adt("A01", "a", 0), adt("A03", "a", 60), oru(None, 95, 95))
    async with unit(tmp_path) as icu:
        assert "ICU^4^B (1)" in icu.daemon.source_health()[0].warning
        await icu.send(adt("A01", "b", 90), oru(None, 50, 50), oru(None, 100, 100))
        await icu.send(oru(None, 70, 70), oru(None, 70, 70))
        assert (icu.values("a"), icu.values("b")) == ({50: 50}, {95: 95, 100: 100})
        assert icu.census.held() == {"ICU^4^B": 1}
        assert icu.beds == {"b": "4B"}


async def test_late_paperwork_moves_a_bed_s_readings_and_no_others(icu):
    await icu.send(adt("A01", "a", 0), *(oru(None, m, 60 + m) for m in (10, 30, 50, 60)))
    await icu.send(
        oru("a", 55, 72, bed="ICU^5^A"), adt("A02", "a", 20, "ICU^5^A"), adt("A01", "b", 40)
    )
    assert (icu.values("a"), icu.values("b")) == ({10: 70, 55: 72}, {50: 110, 60: 120})
    await icu.send(adt("A11", "b", 70), adt("A12", "a", 71))
    assert (icu.values("a"), icu.values("b")) == ({10: 70, 30: 90, 50: 110, 55: 72, 60: 120}, {})
    assert icu.beds == {"a": "4B"}


async def test_a_late_discharge_takes_the_next_patient_s_readings_away(icu):
    await icu.send(adt("A01", "a", 0), oru(None, 10, 70), oru(None, 50, 110), adt("A03", "a", 20))
    assert (icu.values("a"), icu.beds, icu.census.held()) == ({10: 70}, {}, {"ICU^4^B": 1})


async def test_with_two_patients_in_one_bed_nothing_is_guessed(icu):
    await icu.send(adt("A01", "a", 0), adt("A01", "b", 30), oru(None, 40, 80))
    assert icu.values("a") == icu.values("b") == {}
    assert "two patients" in icu.rows("SELECT reason FROM refusals")[0][0]
    await icu.send(adt("A03", "a", 25))
    assert icu.values("b") == {40: 80}


async def test_a_discharge_on_the_page_frees_the_bed(icu):
    await icu.send(adt("A01", "a", 0))
    discharge = Discharge(subject="a", time=START + 20 * MINUTE)
    await icu.daemon.processor.record([Entry(now(), discharge, "nurse")])
    await icu.send(oru(None, 10, 70), oru(None, 35, 80), adt("A01", "b", 30), oru(None, 40, 90))
    assert (icu.values("a"), icu.values("b")) == ({10: 70}, {35: 80, 40: 90})


@pytest.mark.slow
async def test_after_any_muddle_of_messages_each_reading_is_with_its_bed_s_occupant(icu):
    triggers = ["A01", "A01", "A02", "A02", "A03", "A08", "A11", "A12", "A13", "A40"]
    for seed in range(50):
        chance, sent = random.Random(seed), {}
        patients, beds = [f"{n}{seed}" for n in "abc"], [f"ICU^{seed}^{n}" for n in "AB"]
        for minute in chance.sample(range(100), 25):
            bed, (patient, other) = chance.choice(beds), chance.sample(patients, 2)
            if chance.random() < 0.5:
                sent[minute] = bed
                await icu.send(oru(None, minute, 60 + minute, bed=bed))
            else:
                place = chance.choice([bed, bed, bed, WARD])
                await icu.send(adt(chance.choice(triggers), patient, minute, place, f"MRG|{other}"))
        expected = {patient: {} for patient in patients}
        for minute, bed in sent.items():
            if patient := only(occupants(icu.census.in_bed(bed, 0), bed, START + minute * MINUTE)):
                expected[patient][minute] = 60 + minute
        assert {patient: icu.values(patient) for patient in patients} == expected, seed
        for patient in patients:
            moves = standing(icu.census.movements(patient))
            assert icu.census.has_stay(patient) == bool(moves and moves[-1].inside), (seed, patient)


async def test_a_cancelled_discharge_continues_the_same_stay(icu):
    discharge = adt("A03", "a", 20)
    await icu.send(adt("A01", "a", 0), oru("a", 10, 70), discharge, oru(None, 30, 90))
    await icu.send(adt("A13", "a", 40), discharge)
    assert (icu.beds, icu.values("a")) == ({"a": "4B"}, {10: 70, 30: 90})
    assert len(icu.census.chart("a").spans) == 1


async def test_a_cancelled_admission_stays_cancelled_until_it_is_entered_anew(icu):
    admission = adt("A01", "a", 0)
    await icu.send(admission, oru("a", 5, 70), adt("A11", "a", 10), admission)
    assert icu.beds == {}
    await icu.send(adt("A01", "a", 0, "ICU^6^A"))
    assert icu.beds == {"a": "6A"}


async def test_a_cancelled_transfer_out_brings_the_patient_back(icu):
    await icu.send(adt("A01", "a", 0), adt("A02", "a", 10, WARD), adt("A12", "a", 20))
    await icu.send(oru(None, 15, 80))
    assert (icu.beds, icu.values("a")) == ({"a": "4B"}, {15: 80})


async def test_a_merge_joins_two_charts_and_can_be_reversed(icu):
    merge = adt("A40", "real", 30, "", "MRG|temp^^^GENERAL^MR")
    await icu.send(adt("A01", "temp", 0), oru(None, 10, 70), oru("real", 20, 80), merge, merge)
    await icu.send(oru("temp", 40, 90), oru(None, 50, 100))
    whole = {10: 70, 20: 80, 40: 90, 50: 100}
    assert (icu.beds, icu.values("real"), icu.values("temp")) == ({"real": "4B"}, whole, {})
    await icu.send(adt("A40", "temp", 60, "", "MRG|real^^^GENERAL^MR"))
    assert (icu.beds, icu.values("temp"), icu.values("real")) == ({"temp": "4B"}, whole, {})


async def test_results_are_corrected_and_withdrawn_and_resending_changes_nothing(icu):
    def result(minute, value, status, sent):
        return oru("a", minute, obx(LACTATE, value, "mmol/L", status), sent=sent)

    messages = [adt("A01", "a", 0), *(result(minute, 9, "F", 5) for minute in (1, 2, 3, 4))]
    messages += [result(1, 2, "C", 6), result(1, 9, "C", 7), result(2, "", "D", 8)]
    messages += [result(3, 9, "W", 9), result(4, "haemolysed", "C", 9)]
    await icu.send(*messages)
    assert icu.values("a", "lactate") == {1: 9}
    journal = icu.rows("SELECT * FROM journal WHERE subject = 'a'")
    await icu.send(*messages, *reversed(messages))
    assert icu.rows("SELECT * FROM journal WHERE subject = 'a'") == journal


async def test_nothing_names_the_patient(tmp_path, capfd):
    key, number = "k" * 32, "73915468"
    async with unit(tmp_path, pseudonym_key=key) as icu:
        await icu.send(adt("A01", number, 0), oru(number, 1, 70, obx(LACTATE, f"Told {NAME}")))
        for bad in oru(number, 2, obx(LACTATE, f"12 {STREET}")), NAME, adt("A99", number, 3):
            assert (await icu.answer(bad))["MSA.1"] != "AA"
        assert list(icu.beds) == [Pseudonyms(key).subject(number)]
        kept = b"".join(file.read_bytes() for file in tmp_path.glob("*.*") if file.is_file())
    assert b"lactate is text" in kept
    kept += "".join(capfd.readouterr()).encode()
    assert [word for word in (NAME, STREET, BIRTH, number, key) if word.encode() in kept] == []
    with pytest.raises(InputError, match="pseudonym key"):
        await unit(tmp_path).__aenter__()


@pytest.mark.slow
async def test_retention_erases_the_census_and_held_readings_expire(icu, monkeypatch):
    await icu.send(adt("A01", "a", 0), oru(None, 1, 70), adt("A03", "a", 2), oru(None, 3, 70))
    erase_expired(icu.daemon.store, 2**62)
    for table in "movements", "occupancy", "received", "bed_readings WHERE subject NOT NULL":
        assert icu.rows(f"SELECT * FROM hl7_{table}") == []
    monkeypatch.setattr(intake, "KEEP_BED_READINGS", 0)
    await eventually(lambda: icu.rows("SELECT 1 FROM refusals WHERE code = 'dropped'"))
    assert icu.census.held() == {}
