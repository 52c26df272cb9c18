from datetime import datetime

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE, iso, to_millis
from stream_ee.events.inputs import Reading
from tests.processes import until
from tests.web.site import ALERT, LOW, START, admitted, hourly


def values(site, subject="p1"):
    return [item["values"] for item in site.get("readings", subject=subject)["items"]]


def test_typed_readings_alone_raise_an_alert_and_each_action_has_its_author(sites, receiver):
    site = sites(webhook=[receiver.url])
    site.do("admissions", subject="p1", bed="4B", age="67", weight_kg="154 lb", time=iso(START))
    site.do("readings", subject="p1", values={"Pulse": "140", "temp": "101.3 degF"})
    site.do("markers", subject="p1", label="fluids given")
    site.do("moves", subject="p1", bed="7")

    assert until(lambda: receiver.got(subject="p1", condition="sepsis"))
    assert values(site) == [{"hr": 140, "temp": 38.5}]
    stay = site.get("stay", subject="p1")
    assert (stay["bed"], stay["age"], round(stay["weight_kg"], 1)) == ("7", 67, 69.9)
    assert [marker["label"] for marker in stay["markers"]] == ["fluids given"]
    assert [(a["by"], a["event"]["type"]) for a in site.get("actions", subject="p1")["items"]] == [
        ("responder", kind) for kind in ("admission", "marker", "reading", "admission")
    ]


def test_every_refused_value_is_named_and_nothing_is_stored(site):
    site.feed(admitted("p1"))
    answer = site.post("readings", subject="p1", values={"urine": 50, "hr": 900, "lactat": 2})
    assert answer.status_code == 422
    assert "hr 900 is not plausible" in answer.text
    assert "Did you mean lactate?" in answer.text
    assert values(site) == []


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("readings", '"values": {"hr": NaN}', "not a finite number"),
        ("readings", '"values": {"hr": null}', "no value"),
        ("readings", '"values": {}', "values"),
        ("readings", '"values": {"hr": 80}, "time": "2999-01-01T00:00Z"', "ahead"),
        ("readings", '"values": {"hr": 80}, "time": "2026-03-01T10:20"', "no zone"),
        ("readings", '"values": {"hr": 80}, "time": [[]]', "time"),
        ("readings", '"values": {"\\ud800": 80}', "unknown channel"),
        ("admissions", '"weight": 70', "weight"),
        ("markers", '"label": "  "', "label"),
        ("known", '"condition": "sepsis", "reason": "\\ud800"', "reason"),
        ("voids", '"first": 1e99, "last": 1e99, "reason": "r"', "time"),
        ("voids", '"first": THEN, "last": THEN, "channel": "hrr", "reason": "r"', "mean hr"),
        ("voids", '"first": THEN, "last": THEN, "channel": "temp", "reason": "r"', "no value"),
    ],
)
def test_bad_input_is_refused_with_its_cause(shared_site, path, body, cause):
    site = shared_site
    site.feed(*hourly("p1", LOW))
    answer = site.client().post(
        f"/api/{path}",
        content=f'{{"subject": "p1", {body}}}'.replace("THEN", str(START)),
        headers={"Content-Type": "application/json"},
    )
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]
    assert site.get("actions", subject="p1")["items"] == []


def test_a_correction_can_be_undone_and_a_value_voided(site):
    site.feed(*hourly("p1", LOW, temp=37))
    for rate in 85, LOW:
        site.do("readings", subject="p1", time=iso(START), values={"hr": rate})
        assert values(site) == [{"hr": rate, "temp": 37}]
    site.do("voids", subject="p1", first=START, last=START, channel="temp", reason="probe out")
    assert values(site) == [{"hr": LOW}]


def test_a_snooze_is_bounded_and_is_in_the_history_with_its_note(site):
    site.feed(*hourly("p1", ALERT))
    path = f"alerts/{site.tiles()['p1']['alerts'][0]['id']}/acknowledge"
    assert site.post(path, snooze_minutes=241).status_code == 422
    site.do(path, snooze_minutes=30, note="cultures sent")
    (alert,) = site.get("alerts", open=True)["items"]
    change = alert["changes"][-1]
    assert (change["state"], change["by"], change["note"]) == (
        "snoozed",
        "responder",
        "cultures sent",
    )
    assert alert["due"] == iso(to_millis(datetime.fromisoformat(change["at"])) + 30 * MINUTE)


def test_a_discharge_is_never_timed_before_the_last_reading(site):
    site.feed(*hourly("p1", LOW), Reading(subject="p1", time=now() + 4 * MINUTE, values={"hr": 80}))
    assert "after that time" in site.post("discharges", subject="p1", time=START + HOUR).text
    site.do("moves", subject="p1", bed="5")
    site.do("discharges", subject="p1")
    assert site.tiles() == {}
    assert site.get("stay", subject="p1")["stays"] == 1


def test_a_mistyped_name_opens_no_stay(site):
    for path, body in {"moves": {"bed": "1"}, "markers": {"label": "x"}, "discharges": {}}.items():
        assert site.post(path, subject="nobody", **body).status_code == 404
    assert site.tiles() == {}


def test_while_the_store_cannot_be_written_actions_are_refused_and_the_ward_is_shown(site):
    site.feed(*hourly("p1", LOW))
    site.token()
    site.on_loop(lambda: site.daemon.store.db.execute("PRAGMA query_only = ON"))
    site.feed(*hourly("p1", LOW, first=1), wait=False)
    until(lambda: site.get("status")["fault"])
    assert site.post("markers", subject="p1", label="x").status_code == 503
    assert list(site.tiles()) == ["p1"]
    site.on_loop(lambda: site.daemon.store.db.execute("PRAGMA query_only = OFF"))
    until(lambda: not site.get("status")["fault"])
    site.do("markers", subject="p1", label="x")
