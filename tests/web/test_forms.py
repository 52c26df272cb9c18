"""A form does what it says, or says why not, and asks before a surprise."""

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import DAY, HOUR, MINUTE, SECOND, iso
from stream_ee.events.inputs import Admission, Discharge, Marker, Reading
from tests.web.site import SHOCK, WELL, admitted, readings

AN_HOUR_AGO = now() // MINUTE * MINUTE - HOUR


@pytest.fixture
def site(shared_site):
    return shared_site


@pytest.fixture
def name(site, request):
    """A subject of this test's own, admitted an hour ago with one reading."""
    name = request.node.name[-100:]
    site.feed(
        Admission(subject=name, time=AN_HOUR_AGO, age=60, weight_kg=70, bed=name[-60:]),
        Reading(subject=name, time=AN_HOUR_AGO, values={"hr": 80, "urine": 40}),
    )
    return name


def values(site, name):
    return [item["values"] for item in site.get("readings", subject=name)["items"]]


def questions(site, path, **body):
    """Sends a form twice: to get its questions, which stores nothing, and to confirm them."""
    before = site.get("actions", subject=body["subject"])
    answer = site.post(path, confirmed=[], **body)
    assert answer.status_code == 409, answer.text
    assert site.get("actions", subject=body["subject"]) == before
    site.do(path, confirmed=answer.json()["questions"], **body)
    return answer.json()["detail"]


def test_details_change_only_what_is_sent_and_null_clears_a_field(site, name):
    site.do("details", subject=name, weight_kg="154 lb")
    site.do("details", subject=name, age=None, sex="female", bed=None)
    stay = site.get("stay", subject=name)
    assert (stay["age"], stay["sex"], stay["bed"]) == (None, "female", None)
    assert stay["weight_kg"] == pytest.approx(69.85, abs=0.01)


def test_replacing_a_colleagues_change_asks_first(site, name):
    site.do("details", subject=name, weight_kg=72, was={"weight_kg": 70}, confirmed=[])
    asked = questions(site, "details", subject=name, weight_kg=75, was={"weight_kg": 70})
    assert "changed to 72" in asked

    correction = {"subject": name, "time": AN_HOUR_AGO, "was": {"hr": 80}}
    site.do("readings", values={"hr": 85}, confirmed=[], **correction)
    assert "changed to 85" in questions(site, "readings", values={"hr": 90}, **correction)


FORMS = {
    "details": {"age": 61},
    "moves": {"bed": "9"},
    "readings": {"values": {"hr": 81}},
    "markers": {"label": "fluids given"},
    "known": {"condition": "aki", "reason": "dialysis"},
    "discharges": {},
}


def test_a_form_that_was_opened_before_a_discharge_does_nothing(site, name):
    site.do("discharges", subject=name)
    for path, body in FORMS.items():
        assert "just discharged" in site.post(path, subject=name, stay=1, **body).text
    assert name not in site.tiles()

    site.do("admissions", subject=name)
    for path, body in FORMS.items():
        assert "has begun another" in site.post(path, subject=name, stay=1, **body).text
    assert len(site.get("actions", subject=name)["items"]) == 2


def test_a_marker_that_falls_in_no_stay_is_refused(site, name):
    site.feed(Discharge(subject=name, time=AN_HOUR_AGO + MINUTE))
    assert "No stay" in site.post("markers", subject=name, label="late").text
    site.do("markers", subject=name, label="in time", time=AN_HOUR_AGO)


def test_a_readmission_cannot_come_before_the_discharge_but_may_share_its_minute(site, name):
    site.feed(Discharge(subject=name, time=AN_HOUR_AGO + 10 * MINUTE + 40 * SECOND))
    answer = site.post("admissions", subject=name, bed="new", time=AN_HOUR_AGO + 9 * MINUTE)
    assert "Choose a later time" in answer.text
    site.do("admissions", subject=name, bed="new", time=AN_HOUR_AGO + 10 * MINUTE)
    assert site.tiles()[name]["stay"] == 2
    assert site.get("stay", subject=name, stay=1)["bed"] != "new"


def test_a_reading_in_the_wrong_month_is_refused_and_one_on_the_wrong_day_asks(site, name):
    form = {"subject": name, "stay": 1, "values": {"hr": 70}}
    assert "Check the date" in site.post("readings", time=AN_HOUR_AGO - 30 * DAY, **form).text
    assert "date right" in questions(site, "readings", time=AN_HOUR_AGO - 2 * DAY, **form)
    assert site.get("stay", subject=name)["stays"] == 1


def test_a_second_urine_for_the_same_minute_asks_and_then_counts_too(site, name):
    form = {"subject": name, "values": {"urine": 30}, "add": True}
    assert "makes it 70" in questions(site, "readings", time=AN_HOUR_AGO, **form)
    assert "Both will count" in questions(site, "readings", time=AN_HOUR_AGO + SECOND, **form)
    assert values(site, name) == [{"urine": 30}, {"hr": 80, "urine": 70}]


def test_a_taken_bed_and_a_name_in_another_case_ask(site, name):
    site.do("admissions", subject="Pig-07", bed="Bed 4B", confirmed=[])
    assert "taken by Pig-07" in questions(site, "moves", subject=name, bed="4b")
    assert "already a subject Pig-07" in questions(site, "admissions", subject="pig-07")
    assert "already on the ward" in questions(site, "admissions", subject="Pig-07")


def asked(site, path, **body):
    answer = site.post(path, confirmed=[], **body)
    assert answer.status_code in (204, 409), answer.text
    return answer.json()["detail"] if answer.content else ""


def test_a_bed_or_a_name_that_is_written_another_way_asks(site, name):
    site.feed(admitted("Smith, Ann", bed="M2"), admitted("pen 1 pig 2"))
    for bed in "m 2", "M02", "bed M-2":
        assert asked(site, "moves", subject=name, bed=bed) == "Bed M2 is taken by Smith, Ann."
    assert not asked(site, "moves", subject=name, bed="M20")
    assert "already a subject Smith, Ann" in asked(site, "admissions", subject="Ann Smith")
    assert not asked(site, "admissions", subject="pen 2 pig 1")


def test_pressures_out_of_order_ask_in_a_correction_too(site, name):
    form = {"subject": name, "time": AN_HOUR_AGO}
    assert "60 mmHg is not above" in asked(site, "readings", values={"sbp": 60, "dbp": 120}, **form)
    assert not asked(site, "readings", values={"sbp": 120, "dbp": 60}, **form)
    assert "not above" in asked(site, "readings", values={"dbp": 120}, was={"dbp": 60}, **form)
    assert "not above" in asked(site, "readings", values={"map": 55}, **form)


def test_a_steep_change_of_rate_and_a_second_dose_in_one_minute_ask(site, name):
    def chart(second, **values):
        time = AN_HOUR_AGO + second * SECOND
        return asked(site, "readings", subject=name, time=time, values=values)

    assert not chart(1, noradrenaline=0.08, antibiotic="yes")
    assert "10 times more than the last, 0.08" in chart(2, noradrenaline=0.8)
    assert "10 times less" in chart(2, noradrenaline=0.008)
    for second, rate in enumerate((0.16, 0, 0.9), 2):
        assert not chart(second, noradrenaline=rate)
    assert "charts it again" in chart(30, antibiotic="yes")


def test_a_discharge_names_the_open_pages_unless_a_program_sends_it(site):
    site.feed(*readings("shocked", WELL, SHOCK, SHOCK))
    question = asked(site, "discharges", subject="shocked")
    assert "open deterioration page" in question
    assert "unacknowledged" in question
    site.do("discharges", subject="shocked")
    assert "shocked" not in site.tiles()


def test_a_mark_that_stops_every_deterioration_page_asks(site):
    site.feed(*readings("calm", WELL), *readings("near", WELL | {"noradrenaline": 0.05}))
    site.feed(*readings("failing", WELL, SHOCK, SHOCK))
    assert site.tiles()["near"]["conditions"]["deterioration"]["level"] == "watch"
    for name, has_findings in ("calm", False), ("near", False), ("failing", True):
        assert site.tiles()[name]["has_findings"] == has_findings
        question = asked(site, "known", subject=name, condition="deterioration", reason="COPD")
        assert ("stops every deterioration page" in question) != has_findings
    assert "stops every" in asked(site, "admissions", subject="new", known=["deterioration"])


def test_only_a_namesake_who_has_left_may_be_the_same_person(site, name):
    form = {"subject": name, "returning": False}
    assert "may_return" not in site.post("admissions", **form).json()
    site.do("discharges", subject=name)
    assert site.post("admissions", **form).json()["may_return"]


def test_a_marker_can_be_removed_once(site, name):
    marker = {"subject": name, "label": "fluids given"}
    site.feed(Marker(time=AN_HOUR_AGO - 400 * DAY, **marker), Marker(time=AN_HOUR_AGO, **marker))
    site.do("markers/remove", time=iso(AN_HOUR_AGO - 400 * DAY), **marker)
    assert [each["time"] for each in site.get("stay", subject=name)["markers"]] == [
        iso(AN_HOUR_AGO)
    ]
    again = site.post("markers/remove", time=iso(AN_HOUR_AGO - 400 * DAY), **marker)
    assert again.status_code == 404


def test_a_discharge_can_be_timed_before_a_bed_move(site, name):
    site.do("moves", subject=name, bed="corridor")
    site.do("discharges", subject=name, time=AN_HOUR_AGO + MINUTE)
    assert name not in site.tiles()
    site.do("admissions", subject=name)
    assert (site.tiles()[name]["stay"], site.tiles()[name]["bed"]) == (2, None)


def test_voiding_several_readings_asks_with_their_number(site, name):
    site.feed(Reading(subject=name, time=AN_HOUR_AGO + MINUTE, values={"hr": 81}))
    span = {"first": AN_HOUR_AGO, "last": AN_HOUR_AGO + HOUR, "reason": "wrong patient"}
    assert "2 readings" in questions(site, "voids", subject=name, **span)
    assert values(site, name) == []


def test_an_admission_can_mark_a_condition_as_known(site):
    site.do("admissions", subject="on dialysis", known=["aki"])
    assert list(site.tiles()["on dialysis"]["known"]) == ["aki"]


def test_an_empty_field_is_named_in_plain_words(site):
    assert site.post("admissions").json()["detail"] == "subject must be given."
