"""One sensor, test or dose never overwrites or withdraws another's value, live or in a file."""

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import MINUTE
from stream_ee.engine.chart import Chart
from stream_ee.events.inputs import Entry, Void
from stream_ee.formats.read import read_file
from tests.formats.files import HUMAN
from tests.sources.hl7.feed import START, adt, at, obx, oru, ras, rxa

SERUM, GAS, METER, LABORATORY = "2823-3^^LN", "6298-4^^LN", "41653-7^^LN", "2345-7^^LN"
LINE, CUFF = ("150037", "150038", "150039"), ("150021", "150022", "150023")
NONE = "", "", ""


def result(code, value, status="F", sent=10):
    return oru("a", 5, obx(code, value, "", status), sent=sent)


def report(first, sent):
    return oru("a", 5, obx(*first[:2], "", first[2]), obx(GAS, 4.3), sent=sent)


def pressures(codes, *values, status="F"):
    return [obx(f"{c}^^MDC", v, "mmHg", status) for c, v in zip(codes, values, strict=True)]


def dose(drug, amount, unit="mL", end=None):
    return ras("a", 30, rxa(drug, amount, unit, 5, end))


def deleted(message):
    return message.replace("|CP|A", "|CP|D").replace(at(30), at(31), 1)


def with_line(*values):
    return "\r".join([CUFF_55, *pressures(LINE, *values)])


VANCOMYCIN = dose("3^Vancomycin", 1, "g")
INFUSION = dose("7512^norepinephrine^RXNORM", 0.1, "ug/kg/min", end=20)
SALINE, ALBUMIN = dose("1^Sodium chloride 0.9%", 500), dose("2^Albumin 5%", 250)
CUFF_55 = oru("a", 5, *pressures(CUFF, 55, 30, 38))
STORIES = {
    "another test fails": ("potassium", 8.1, [result(SERUM, 8.1), result(GAS, "", "X", 20)]),
    "this test fails": ("potassium", None, [result(SERUM, 8.1), result(SERUM, "", "X", 20)]),
    "the critical test is first": ("potassium", 8.1, [result(SERUM, 8.1), result(GAS, 5.9)]),
    "the critical test is last": ("potassium", 8.1, [result(GAS, 5.9), result(SERUM, 8.1)]),
    "the critical test is corrected": (
        "potassium", 5.9, [result(SERUM, 8.1), result(GAS, 5.9), result(SERUM, 4.1, "C", 20)]
    ),
    "the critical test is withdrawn": (
        "potassium", 5.9, [result(GAS, 5.9), result(SERUM, 8.1), result(SERUM, "", "W", 20)]
    ),
    "a meter is second best": ("glucose", 110, [result(LABORATORY, 110), result(METER, 90)]),
    "a meter is critical": ("glucose", 25, [result(LABORATORY, 110), result(METER, 25)]),
    "an idle line": ("sbp", 55, [CUFF_55, oru("a", 5, *pressures(LINE, *NONE, status="X"))]),
    "a failed cuff": ("sbp", None, [CUFF_55, oru("a", 5, *pressures(CUFF, *NONE, status="X"))]),
    "a line that is open": ("sbp", 55, [with_line(22, 21, 21)]),
    "a line that is flushed": ("sbp", 55, [with_line(264, 264, 264)]),
    "a damped line": ("sbp", 55, [with_line(100, 92, 95)]),
    "a good line": ("sbp", 120, [with_line(120, 70, 85)]),
    "two fluids": ("fluids", 750, [SALINE, ALBUMIN]),
    "two orders of one fluid": ("fluids", 1000, [SALINE, SALINE.replace("ORC|RE", "ORC|RE|7")]),
    "one of two fluids is deleted": ("fluids", 500, [SALINE, ALBUMIN, deleted(ALBUMIN)]),
    "one of two antibiotics is deleted": (
        "antibiotic", 1, [VANCOMYCIN, dose("4^Cefazolin post-op", 2, "g"), deleted(VANCOMYCIN)]
    ),
    "an infusion is deleted with its end": ("noradrenaline", None, [INFUSION, deleted(INFUSION)]),
    "a report corrects one of its two tests": (
        "potassium", 4.3, [report((SERUM, 8.1, "F"), 10), report((SERUM, 4.1, "C"), 20)]
    ),
    "a report withdraws one test and gives another": (
        "potassium", 4.3, [result(SERUM, 8.1), report((SERUM, "", "W"), 20)]
    ),
    "a fluid comes again with another": (
        "fluids", 750, [ALBUMIN, "\r".join([SALINE, ALBUMIN.rpartition("\r")[2]])]
    ),
    "a dose is deleted under another name": (
        "fluids", None, [SALINE, deleted(SALINE).replace("Sodium chloride", "NaCl")]
    ),
    "a limit in words": ("potassium", 10, [result(SERUM, "GREATER THAN 10")]),
}  # fmt: skip


@pytest.mark.parametrize("story", STORIES)
async def test_the_right_value_stands_however_often_it_is_sent(icu, tmp_path, story):
    channel, right, messages = STORIES[story]
    expected = {} if right is None else {5: right}
    messages = [adt("A01", "a", 0), oru("a", 1, 80), *messages]
    for _ in range(2):
        await icu.send(*messages)
        assert icu.values("a", channel) == expected
    (file := tmp_path / "feed.hl7").write_text("\n".join(messages * 2))
    (recording,) = read_file(file, HUMAN).recordings
    values = [r.values[channel] for r in recording.readings(HUMAN) if channel in r.values]
    assert values == list(expected.values())


@pytest.mark.parametrize(("start", "end"), [(8, 20), (5, 25)])
async def test_an_infusion_is_moved_by_deleting_it_and_sending_it_again(icu, start, end):
    again = ras("a", 32, rxa("7512^norepinephrine^RXNORM", 0.1, "ug/kg/min", start, end))
    await icu.send(*[INFUSION, deleted(INFUSION), again] * 2)
    assert icu.values("a", "noradrenaline") == {start: 0.1, end: 0}


async def test_a_voided_test_does_not_come_back_with_its_rival_even_from_a_snapshot(icu):
    await icu.send(result(SERUM, 8.1))
    time = START + 5 * MINUTE
    void = Void(subject="a", first=time, last=time, channel="potassium", reason="haemolysed")
    await icu.daemon.processor.record([Entry(now(), void, by="nurse")])
    await icu.send(result(GAS, 4.2), result(SERUM, 8.1))
    assert icu.values("a", "potassium") == {5: 4.2}
    chart = icu.census.chart("a")
    assert Chart.restore("a", HUMAN, chart.columns, chart.snapshot()).snapshot() == chart.snapshot()


async def test_a_cuff_that_is_sent_again_much_later_still_gives_way(icu):
    await icu.send(oru("a", 5, *pressures(LINE, 120, 70, 85)), CUFF_55)
    await icu.send(*(oru("a", 6 + n, obx("149530^^MDC", 80)) for n in range(70)), CUFF_55)
    assert icu.values("a", "sbp") == {5: 120}


@pytest.mark.parametrize("remark", [" HEMOLYZED", ", hemolyzed", "(hemolyzed)"])
async def test_a_critical_number_with_a_remark_tells_someone(icu, remark):
    harmless = obx(GAS, "4.1 X Y"), obx(LABORATORY, "12 mmol/L fasting")
    await icu.send(oru("a", 5, 80, obx(SERUM, f"7.9{remark}", "mmol/L"), *harmless))
    assert await icu.changes() == [("a", "uncharted", "raised")]
    (reason,) = icu.daemon.engine.alerts.open["a", "uncharted"].current.reasons
    assert reason.startswith("potassium: 7.9 mmol/L may be critical")


async def test_a_sample_says_nothing_of_a_pressure_that_comes_with_it(icu):
    await icu.send(oru("a", 5, "SPM|1|||BLDV^Central line blood", obx("8478-0^^LN", 72)))
    assert (icu.values("a", "map"), icu.values("a", "cvp")) == ({5: 72}, {})
