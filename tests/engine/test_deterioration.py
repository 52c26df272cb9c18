"""Deterioration has the whole life of an alert. Its limits are tested with the clinical rules."""

from stream_ee.events.inputs import MarkKnown, Void
from tests.engine.ward import CALM, Ward, plain_pipeline, time

WELL = {"hr": CALM, "map": 80, "spo2": 97, "resp": 14}
SHOCKED = WELL | {"map": 45}


def shocked(ward):
    return ward.at("09:00").reads(**WELL).reads_hourly(10, 11, **SHOCKED)


def test_it_is_raised_escalates_and_resolves_with_no_risk_and_no_model(ward):
    shocked(ward)
    assert (ward.last.risk, ward.last.model) == (None, None)
    assert ward.last.reasons[0].startswith("mean pressure 45")
    ward.at("11:16").ticks().reads_hourly(12, 14, **WELL)
    kinds = ("raised", "escalated", "resolved")
    assert ward.notifications == [f"deterioration {kind}" for kind in kinds]


def test_a_second_failing_system_pages_again_and_the_first_does_not(ward):
    shocked(ward).acknowledges().reads_hourly(12, 20, **SHOCKED)
    assert len(ward.notifications) == 2
    ward.reads_hourly(21, 24, **SHOCKED | {"spo2": 75})
    assert ward.notifications[2:] == ["deterioration escalated"]


def test_a_chart_that_ends_in_collapse_pages_at_its_last_reading(ward):
    ward.reads_hourly(9, 11, **WELL).at("12:00").reads(hr=36, resp=0)
    assert ward.notifications == ["deterioration raised"]
    assert ward.last.reasons == ["respiration 0, under 5", "heart rate 36, under 40"]


def test_it_stays_open_while_the_pressure_is_no_longer_measured(ward):
    shocked(ward).reads_hourly(12, 40, hr=CALM, spo2=97, resp=14)
    assert ward.notifications == ["deterioration raised"]


def test_it_ends_when_the_reading_that_made_it_sustained_is_voided(ward):
    void = Void(subject="ann", first=time("10:00"), last=time("10:00"), reason="wrong patient")
    shocked(ward).receives(void, by="nurse")
    assert ward.notifications == ["deterioration raised", "deterioration resolved"]


def test_it_can_be_known_or_in_shadow(ward):
    ward.at("08:00").reads(**WELL).receives(MarkKnown(subject="ann", condition="deterioration"))
    for quiet, why in (ward, "known"), (Ward(shadow=("deterioration",)), "shadow"):
        assert [change.withheld for change in shocked(quiet).changes] == [why]


def test_a_mark_covers_what_had_failed_by_then_and_nothing_new(ward):
    shocked(ward).receives(MarkKnown(subject="ann", condition="deterioration"), by="nurse")
    ward.reads_hourly(12, 20, **WELL).reads_hourly(21, 24, **SHOCKED)
    heard = len(ward.notifications)
    assert ward.changes[-1].withheld == "known"
    ward.reads_hourly(25, 28, **SHOCKED | {"spo2": 75})
    assert ward.notifications[heard:] == ["deterioration raised"]
    assert any("SpO₂ 75" in reason for reason in ward.last.reasons)


def test_a_page_says_how_old_a_late_result_is(ward):
    ward.at("10:00").reads(hr=80).reads(timed="7:00", potassium=8.5)
    assert ward.last.reasons[0].endswith(", sampled 3 h before the latest reading")


def test_that_age_does_not_depend_on_the_length_of_a_slot():
    ward = Ward(plain_pipeline("swine"))
    ward.at("10:00").reads(hr=80).reads(timed="9:00", lactate=20)
    assert (
        ward.changes[0]
        .alert.evidence.reasons[0]
        .endswith(", sampled 60 min before the latest reading")
    )


def test_a_coma_pages_once_and_does_not_resolve_until_the_subject_wakes(ward):
    ward.at("08:00").reads(**WELL, gcs=15).reads_hourly(10, 60, **WELL, gcs=3)
    assert ward.notifications == ["deterioration raised"]
    assert ward.last.reasons == ["GCS 3, down from 15 in 2 h"]
    ward.reads_hourly(61, 64, **WELL, gcs=14)
    assert ward.notifications[1:] == ["deterioration resolved"]


def test_a_rising_need_for_oxygen_does_not_hide_a_later_fall_in_saturation(ward):
    ward.at("08:00").reads(**WELL, fio2=0.4).reads_hourly(9, 12, **WELL, fio2=1)
    ward.acknowledges().reads_hourly(13, 14, **WELL | {"spo2": 82})
    assert ward.notifications[2:] == ["deterioration escalated"]
    assert ward.last.reasons[0] == "SpO₂ 82%, under 85 for 60 min, with FiO₂ at or over 0.6"


def test_a_coma_neither_resolves_nor_pages_again_for_a_gap_in_its_charting(ward):
    ward.at("08:00").reads(**WELL, gcs=15).at("10:00").reads(gcs=3).reads_hourly(11, 32, **WELL)
    ward.reads_hourly(33, 40, **WELL, gcs=3)
    assert ward.notifications == ["deterioration raised"]


def test_a_bleed_pages_once_for_all_its_rules_and_ends_if_its_start_was_a_slip(ward):
    ward.at("08:00").reads(**WELL, hgb=12, hct=36).at("10:00").reads(**WELL, hgb=6.5)
    ward.at("10:30").reads(**WELL, hct=19.5)
    assert ward.notifications == ["deterioration raised"]
    ward.reads(timed="08:00", hgb=7, hct=21)
    assert ward.notifications[1:] == ["deterioration resolved"]
