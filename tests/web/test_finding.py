"""Search, filters and the jump to a time."""

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, iso
from stream_ee.events.inputs import Admission, Discharge
from stream_ee.store.refusals import RefusedInput
from tests.web.site import ALERT, LOW, START, WATCH, admitted, hourly, readings


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site
    site.feed(admitted("José Sørensen", bed="4B"), *hourly("José Sørensen", ALERT))
    site.feed(*hourly("p2", LOW, 95, LOW, 85), *hourly("p2", LOW, first=2, lactate=1))
    site.feed(*hourly("p3", LOW, creatinine=9))
    site.do(f"alerts/{site.tiles()['p3']['alerts'][0]['id']}/acknowledge", note="renal called")
    refusal = RefusedInput(START, "topic", "p2", "implausible", "hr 900 is not plausible")
    other = RefusedInput(START + HOUR, "topic", "p3", "bad_time", "the time is wrong")
    site.feed(refusals=[refusal, refusal, other])
    return site


def found(site, path, field="subject", **query):
    return [item[field] for item in site.get(path, **query)["items"]]


@pytest.mark.parametrize(
    ("query", "hours"),
    [
        ({"channel": "Lactate"}, [2]),
        ({"abnormal": True}, [1]),
        ({"until": iso(START + HOUR)}, [1, 0]),
    ],
)
def test_readings(site, query, hours):
    times = found(site, "readings", "time", subject="p2", **query)
    assert times == [iso(START + hour * HOUR) for hour in hours]


@pytest.mark.parametrize(
    ("query", "subjects"),
    [
        ({"search": "sorensen JOSE"}, ["José Sørensen"]),
        ({"search": "bed 4b"}, ["José Sørensen"]),
        ({"search": "heart rate"}, ["José Sørensen"]),
        ({"search": "renal"}, ["p3"]),
        ({"search": "bed 4"}, ["José Sørensen"]),
        ({"search": "bed 40"}, []),
        ({"search": "acknowledged responder"}, ["p3"]),
        ({"search": "unacknowledged"}, ["José Sørensen"]),
        ({"search": "%' OR nobody"}, []),
        ({"condition": "aki"}, ["p3"]),
        ({"until": iso(START)}, []),
    ],
)
def test_alerts(site, query, subjects):
    assert found(site, "alerts", **query) == subjects


def test_refusals(site):
    assert found(site, "refusals", "count", subject="p2") == [2]
    for query in {"code": "implausible"}, {"search": "Heart rate 900"}, {"until": iso(START)}:
        assert found(site, "refusals", **query) == ["p2"]
    assert site.get("system")["refusals"] == {"implausible": 2, "bad_time": 1}


def test_a_finished_stay_is_still_listed_after_a_readmission(site):
    site.feed(*hourly("Åsa", LOW), Discharge(subject="Åsa", time=START + HOUR))
    assert found(site, "subjects/discharged", "stay", search="asa") == [None]
    site.feed(Admission(subject="Åsa", time=now()))
    assert found(site, "subjects/discharged", "stay", search="asa", readmitted=True) == [1]
    assert found(site, "subjects/discharged") == []


def test_readings_are_found_by_channel_and_value(shared_site):
    values = {"hr": 80, "temp": 38.24}, {"hr": 38, "lactate": 4.1}, {"hr": 82, "spo2": 97}
    shared_site.feed(*readings("searched", *values))
    expected = {
        "Lactate": [38],
        "38": [38, 80],
        "temp 38,2": [80],
        "82 heart rate": [82],
        "SpO2": [82],
        "x9": [],
    }
    for search, rates in expected.items():
        found = shared_site.get("readings", subject="searched", search=search)["items"]
        assert [each["values"]["hr"] for each in found] == rates, search


def test_an_alert_began_when_the_level_last_rose_from_low(shared_site):
    shared_site.feed(*hourly("rising", WATCH, LOW, WATCH, WATCH, ALERT))
    (alert,) = shared_site.get("alerts", subject="rising", condition="sepsis")["items"]
    assert (alert["began"], alert["onset"]) == (iso(START + 2 * HOUR), iso(START + 4 * HOUR))
