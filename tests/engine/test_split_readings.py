"""Which part of a reading pages at once, and what the rest then does."""

from itertools import permutations

import pytest

from stream_ee.clinical.profile import load_profile
from stream_ee.engine.engine import Engine, Timing
from stream_ee.events.inputs import Reading
from stream_ee.models.pipeline import Pipeline
from tests.engine.ward import CALM, Ward, plain_pipeline, time

WELL = {"hr": CALM, "sbp": 120, "map": 80, "dbp": 60, "spo2": 97, "resp": 14}
RAISED = ["deterioration raised"]


def part(clock="10:00", marks=None, **values):
    return Reading(subject="ann", time=time(clock), values=values, **(marks or {}))


def well(ward):
    return ward.reads_hourly(8, 9, **WELL).at("10:00")


@pytest.mark.parametrize("result", [{"potassium": 8}, {"glucose": 20}, {"ph": 6.8}, {"hgb": 4}])
@pytest.mark.parametrize("sampled", ["10:00", "08:30"])
def test_a_critical_result_pages_at_once_and_only_once(ward, result, sampled):
    assert well(ward).receives(part(sampled, **result)).notifications == RAISED
    assert ward.waits().at("10:05").reads(**WELL).notifications == RAISED


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        (part(hr=0), [part(spo2=97)]),
        (part(hr=20, marks={"second_best": ("hr",)}), [part(hr=CALM)]),
        (part(sbp=55), [part(map=54), part(dbp=53)]),
        (part(gcs=3), [part(ventilation=1)]),
        (part(hgb=6.5, marks={"second_best": ("hgb",)}), [part(hgb=11)]),
    ],
)
def test_a_value_that_another_part_can_disprove_waits_for_it(first, rest):
    def heard(*parts):
        ward = Ward().reads_hourly(8, 9, **WELL | {"hr": 44, "sbp": 82, "gcs": 15, "hgb": 12})
        return ward.at("10:00").receives(*parts).waits().notifications

    assert (heard(first), heard(first, *rest)) == (RAISED, [])


def test_a_panels_other_critical_results_share_a_second_page(ward):
    well(ward).receives(part(potassium=8), part(glucose=20), part(sodium=140), part(ph=6.8))
    assert ward.notifications == RAISED
    assert ward.waits().notifications == [*RAISED, "deterioration escalated"]
    named = {reason.split()[0].lower() for reason in ward.last.reasons}
    assert named == {"glucose", "ph", "potassium"}
    assert ward.at("10:05").reads(**WELL).pages == ["deterioration"] * 2


def test_a_panels_normal_results_add_no_page(ward):
    well(ward).receives(part(potassium=8), part(sodium=140), part(glucose=90)).waits()
    assert ward.at("10:05").reads(**WELL).notifications == RAISED


@pytest.mark.parametrize(
    ("panel", "pages"),
    [
        (
            [part(potassium=8), part(creatinine=5)],
            [("deterioration", ()), ("aki", ("Deterioration",))],
        ),
        ([part(creatinine=5), part(potassium=8)], [("deterioration", ("AKI",))]),
        (
            [part(potassium=8), part(creatinine=5), part(glucose=20)],
            [("deterioration", ()), ("deterioration", ("AKI",))],
        ),
    ],
)
def test_a_page_names_the_kidney_injury_that_a_panel_shows(panel, pages):
    ward = Ward(plain_pipeline(policy=True)).reads_hourly(8, 9, **WELL, creatinine=1)
    ward.at("10:00").receives(*panel).waits().at("10:05").reads(**WELL)
    sent = [change.alert for change in ward.changes if change.is_page]
    assert [(alert.condition, alert.current.also) for alert in sent] == pages


def test_a_page_does_not_name_an_earlier_part_that_may_yet_be_disproved(ward):
    ward.reads_hourly(8, 9, **WELL | {"sbp": 82}).at("10:00")
    ward.receives(part(sbp=55), part(potassium=8), part(map=54), part(dbp=53)).waits()
    assert ward.notifications == RAISED
    assert ward.changes[0].alert.evidence.rules == ("high_potassium",)


def test_past_readings_that_come_together_page_only_for_the_last(ward):
    past = [part(t, {"backfill": True}, potassium=k) for t, k in [("9:10", 8), ("9:40", 4)]]
    assert well(ward).receives(*past).waits().notifications == []


def test_a_result_is_waited_for_if_the_profile_gives_it_an_excuse(tmp_path):
    (file := tmp_path / "ward.toml").write_text(
        'extends = "human"\ndeterioration.high_potassium.unless.dialysis = "yes"\n'
        "deterioration.high_potassium.watch = false"
    )
    ward = well(Ward(Pipeline(load_profile(str(file)), {}, "plain")))
    assert "deterioration" not in ward.receives(part(potassium=8), part(dialysis=1)).waits().pages


def test_parts_in_any_order_and_any_batches_tell_what_the_whole_reading_does():
    pipeline, values = plain_pipeline(policy=True), {"potassium": 8, "lactate": 12, "hr": 0}
    whole = well(Ward(pipeline)).reads(**values)

    def last_told(ward):
        return [change for change in ward.changes if change.is_page][-1].alert.current.rules

    for order in permutations(values):
        ward = well(Ward(pipeline))
        for name in order:
            ward.receives(part(**{name: values[name]}))
        assert last_told(ward.waits()) == last_told(whole)
        assert len(ward.pages) <= 2
        assert Engine(pipeline, Timing()).fold(ward.journal).changes == ward.changes
