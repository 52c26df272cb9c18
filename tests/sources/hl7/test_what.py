"""What a message's values are taken for, and what is said of those that are not used."""

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import MINUTE
from stream_ee.engine.uncharted import QUIET
from stream_ee.events.inputs import Acknowledge, Entry, Tick
from stream_ee.formats.hl7.message import Hl7Message, message_spans
from tests.sources.hl7.feed import adt, at, obx, oru, ras, rxa, unit

LACTATE, LINE, CUFF = "2524-7^^LN", "150039^^MDC", "150023^^MDC"


def flagged(code, value, unit, flag="HH"):
    return f"OBX|1|NM|{code}||{value}|{unit}||{flag}|||F"


@pytest.mark.parametrize("order", [(LINE, CUFF), (CUFF, LINE)])
async def test_the_line_s_pressure_stands_when_the_cuff_s_comes_in_its_own_message(icu, order):
    await icu.send(*(oru("a", 1, obx(code, 62 if code == LINE else 75)) for code in order))
    await icu.send(oru("a", 1, obx(CUFF, "", status="X")))
    assert icu.values("a", "map") == {1: 62}


async def test_a_second_best_value_can_be_corrected_after_a_restart(tmp_path):
    async with unit(tmp_path) as icu:
        await icu.send(oru("a", 1, obx(CUFF, 175)))
    async with unit(tmp_path) as icu:
        await icu.send(oru("a", 1, obx(CUFF, 75)))
        assert icu.values("a", "map") == {1: 75}


async def test_a_result_that_cannot_be_obtained_after_all_is_withdrawn_in_either_order(icu):
    first, last = obx(LACTATE, 12, status="P"), obx(LACTATE, "", status="X")
    await icu.send(oru("a", 1, first), oru("a", 1, last, sent=5))
    await icu.send(oru("a", 2, last, sent=5), oru("a", 2, first))
    assert icu.values("a", "lactate") == {}


async def test_a_monitor_s_idle_sensors_leave_no_trace(icu):
    await icu.send(*(oru("a", minute, 80, obx(CUFF, "", status="X")) for minute in (1, 2)))
    assert "withdrawn" not in str(icu.rows("SELECT event FROM journal"))


async def test_a_cuff_pressure_keeps_the_time_of_its_parent_row(icu):
    parent = f"OBX|1||150020^^MDC|1.0.1|||||||X|||{at(0)}"
    pressure = "OBX|2|NM|150021^^MDC|1.0.1.1|120||||||R"
    pulse = "OBX|3|NM|147842^^MDC|1.2.1.1|80||||||R"
    await icu.send(*(oru("a", minute, parent, pressure, pulse) for minute in (180, 181)))
    assert (icu.values("a", "sbp"), icu.values("a")) == ({0: 120}, {180: 80, 181: 80})


@pytest.mark.parametrize("wrapper", [["FHS|^~\\&", "BHS|^~\\&"], ["BHS|^~\\&"], []])
async def test_each_message_of_a_batch_is_stored_and_answered(icu, wrapper):
    messages = adt("A01", "a", 0), oru(None, 1, 70), oru("a", 2, 999), oru("a", 3, 72)
    icu.writer.writeblock("\r".join([*wrapper, *messages, *["BTS|4"][: len(wrapper)]]).encode())
    data = await icu.reader.readblock()
    answers = [Hl7Message.decode(data[start:end]) for start, end in message_spans(data)]
    assert data.startswith(b"BHS|")
    assert [each.segments[1].get(1) for each in answers] == ["AA", "AA", "AE", "AA"]
    assert icu.values("a") == {1: 70, 3: 72}


async def test_hex_escapes_are_read(icu):
    await icu.send(oru("a\\X2D\\1", 1, obx("2160-0^^LN", 88.4, "\\XC2B5\\mol/L")))
    assert icu.values("a-1", "creatinine") == {1: 1}


async def test_latin_1_needs_its_setting_and_the_refusal_names_it(tmp_path):
    message = oru("a", 1, obx("2160-0^^LN", 88.4, "µmol/L")).encode("latin-1")
    async with unit(tmp_path) as icu:
        await icu.send(oru("a", 0, 70).replace("Ann", "Zoë").encode("latin-1"))
        for each in message, oru("Zoë", 1, 70).encode("latin-1"):
            assert "hl7_encoding" in (await icu.answer(each))["MSA.3"]
    async with unit(tmp_path, hl7_encoding="latin-1") as icu:
        await icu.send(message)
        assert (icu.values("a"), icu.values("a", "creatinine")) == ({0: 70}, {1: 1})


async def test_an_unknown_code_that_is_flagged_critical_pages_once_until_it_is_answered(icu):
    calcium = flagged("ICA^Ionised calcium^L", 0.6, "mmol/L", "LL")
    await icu.send(oru("a", 1, 80, calcium, flagged("CRP^CRP^L", 90, "mg/L", "H")))
    await icu.send(oru("a", 2, 80, calcium))
    assert await icu.changes() == [("a", "uncharted", "raised")]
    alert = icu.daemon.engine.alerts.open["a", "uncharted"]
    assert alert.current.reasons == (
        "Ionised calcium: 0.6 mmol/L is flagged as critical. Its code is not known",
    )
    await icu.daemon.processor.record([Entry(now(), Acknowledge(subject="a", alert=alert.id), "n")])
    await icu.send(oru("a", 3, 80, obx("2823-3^^LN", 8.1, "furlongs")), oru("a", 4, 80))
    assert (await icu.changes())[-1] == ("a", "uncharted", "escalated")
    assert alert.current.reasons[0].startswith("potassium: 8.1 furlongs may be critical")
    later = now() + QUIET + MINUTE
    await icu.daemon.processor.record([Entry(later, Tick())])
    assert alert.state == "escalated"
    answer = Acknowledge(subject="a", alert=alert.id)
    await icu.daemon.processor.record([Entry(later, answer, "n"), Entry(later, Tick())])
    assert alert.state == "resolved"


async def test_nobody_is_told_in_a_silent_trial_or_of_a_code_that_the_profile_ignores(tmp_path):
    message = oru("a", 1, 80, flagged("ICA^^L", 0.6, "mmol/L"))
    (profile := tmp_path / "site.toml").write_text('extends = "human"\ncodes.L.ICA = false')
    for n, settings in enumerate([{"shadow": ["sepsis", "aki"]}, {"profile": str(profile)}]):
        async with unit(tmp_path / str(n), **settings) as icu:
            await icu.send(message)
            assert await icu.changes() == []
            assert "ICA" in icu.refusals()


NORADRENALINE = "N1^NOREPINEPHRINE 4 MG/250 ML IN SODIUM CHLORIDE 0.9%^L"


@pytest.mark.parametrize("step", [1, -1])
async def test_an_infusion_runs_from_rate_to_rate_until_its_end_in_any_order(icu, step):
    doses = [
        rxa(NORADRENALINE, 0.1, "ug/kg/min", 0, 10),
        rxa(NORADRENALINE, 0.3, "ug/kg", 10, 30, per="M1"),
    ]
    await icu.send(*(ras("a", 40, dose) for dose in doses[::step]))
    assert icu.values("a", "noradrenaline") == {0: 0.1, 10: 0.3, 30: 0}


async def test_a_dose_counts_only_if_it_was_given_and_can_be_taken_back(icu):
    meropenem = "M7^Meropenem 1 g^L"
    await icu.send(
        ras("a", 1, rxa(meropenem, 1, "g", 1)),
        ras("a", 2, rxa(meropenem, 1, "g", 2, status="NA")),
        ras("a", 3, rxa(meropenem, 1, "g", 3)),
        ras("a", 4, rxa(meropenem, 1, "g", 3, action="D")),
        ras("a", 5, rxa("P^Paracetamol^L", 1, "g", 5)),
        ras("a", 6, rxa("L^Lidocaine 1% with epinephrine^L", 5, "mL", 6)),
        ras("a", 7, rxa("R^Lactated Ringer's^L", 500, "mL", 7)),
    )
    assert (icu.values("a", "antibiotic"), icu.values("a", "fluids")) == ({1: 1}, {7: 500})
    assert "Paracetamol" in icu.refusals()


@pytest.mark.parametrize("unit", ["mL/h", "ug", ""])
async def test_a_pump_s_volume_or_a_bolus_is_no_rate_of_a_drug(icu, unit):
    answer = await icu.answer(ras("a", 1, rxa(NORADRENALINE, 0.5, unit, 1)))
    assert (answer["MSA.1"], icu.values("a", "noradrenaline")) == ("AE", {})
    assert "Send it in" in answer["MSA.3"]
