"""A user who is limited to one unit learns and changes nothing about another's."""

import json
import re
from contextlib import closing
from unittest.mock import AsyncMock

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, iso
from stream_ee.events.inputs import Admission, Discharge, Marker, Unmonitored
from stream_ee.store.refusals import RefusedInput
from stream_ee.web.fhir.risks import id_of
from tests.web.routes import operations
from tests.web.site import ALERT, LOW, START, Site, admitted, hourly

pytestmark = pytest.mark.slow

HIDDEN = ("secret-sicu", "secret-nowhere", "secret-gone")
THEIRS = "secret-pager"
BED = dict.fromkeys(("place", "bed", "cause", "advice"), "secret-bed") | {"unit": "SICU"}


@pytest.fixture(scope="module")
def ward(tmp_path_factory, dead_end):
    destinations = [
        {"name": name, "url": f"{dead_end}/{name}", "units": [unit]}
        for name, unit in (("MICU", "MICU"), (THEIRS, "SICU"))
    ]
    site = Site(tmp_path_factory.mktemp("units") / "data", destination=destinations).start()
    for name, unit in zip(("mine", *HIDDEN), ("micu", "SICU", None, "SICU"), strict=True):
        site.feed(
            admitted(name, unit=unit, bed="4"),
            *hourly(name, LOW, ALERT, ALERT),
            Marker(subject=name, time=START, label="turned"),
            refusals=[
                RefusedInput(now(), "topic", name, "implausible", f"hr of {name}", b"secret")
            ],
        )
        site.do("markers", subject=name, label=f"seen {name}")
    site.feed(
        Discharge(subject="secret-gone", time=now()),
        refusals=[RefusedInput(now(), "topic", None, "json", "not JSON", b"secret-sicu")],
    )
    # The other unit's destination also has a test, and the pages of someone who has moved here.
    site.do("deliveries/test", destination=THEIRS)
    site.feed(admitted("moved", unit="SICU"), *hourly("moved", ALERT))
    site.feed(
        Admission(subject="moved", time=now(), unit="MICU", update=True),
        Unmonitored(**BED, time=now(), values={"hr": 20}, critical={"hr": "heart rate: 20"}),
    )
    site.add_user("ann", units=["MICU"], auditor=True)
    yield site
    site.stop()


def read(site, user, path, subject):
    """What a route answers when it is asked about this subject, or about everyone."""
    if path == "/api/stream":
        with closing(site.events(user)) as events:
            return json.dumps(next(data for kind, data in events if kind == "subjects"))
    path = path.replace("RiskAssessment/1", f"RiskAssessment/{id_of(subject or '')}")
    return site.client(user).get(path, params={"subject": subject} if subject else {}).text


def rows(site, query):
    return site.on_loop(lambda: site.daemon.store.db.execute(query).fetchall())


def test_no_route_shows_another_units_subject_bed_or_destination(ward):
    ward.add_user("everyone", auditor=True)
    revealing = set()
    for path in (path for method, path in operations(ward) if method == "get"):
        for name in None, *HIDDEN:
            answer = read(ward, "ann", path, name)
            # An error and a search's own link repeat the name that was asked for.
            assert "secret" not in re.sub(f"(no subject |subject=){name}", "", answer), path
        if "secret" in read(ward, "everyone", path, "secret-sicu"):
            revealing.add(path)
    assert len(revealing) >= 15
    for user, sees in ("ann", False), ("everyone", True):
        offered = ward.get("audit", user, subject="secret")["mistaken_names"]["subject"]
        assert bool(offered) == sees
    assert ward.client("ann").get("/api/readings?subject=secret-sicu").status_code == 404


def test_every_route_that_names_a_subject_is_audited(ward):
    for number, path in enumerate(path for method, path in operations(ward) if method == "get"):
        ward.add_user(user := f"reader{number}")
        answer = read(ward, user, path, "secret-sicu")
        query = f"SELECT subject FROM audit WHERE user = '{user}'"
        assert {name for name in HIDDEN if name in answer} <= {
            name for (name,) in rows(ward, query)
        }, path


def test_no_action_reaches_another_units_subject(ward):
    when = iso(START + HOUR)
    forms = {
        "readings": {"values": {"hr": 70}},
        "admissions": {"unit": "MICU"},
        "details": {"unit": "MICU"},
        "moves": {"bed": "9"},
        "discharges": {},
        "markers": {"label": "x"},
        "markers/remove": {"label": "turned", "time": iso(START)},
        "voids": {"first": when, "last": when, "reason": "x"},
        "known": {"condition": "sepsis", "reason": "x"},
    }
    alert = ward.tiles()["secret-sicu"]["alerts"][0]["id"]
    bed = ward.get("status")["unmonitored"][0]["id"]
    deliveries = [each["seq"] for each in ward.get("deliveries", search="secret")["items"]]
    by_id = {"alerts/1/acknowledge": [alert, bed], "deliveries/1/retry": deliveries}
    allowed = {f"/api/{path}" for path in (*forms, *by_id, "deliveries/retry", "deliveries/test")}
    for method, path in operations(ward):
        if method != "get" and path not in allowed:
            assert ward.client("ann").request(method, path, json={}).status_code == 403, path

    for path, form in forms.items():
        for name in HIDDEN:
            assert ward.post(path, "ann", subject=name, **form).status_code in (403, 404), path
    for path, ids in by_id.items():
        assert {ward.post(path.replace("1", str(id)), "ann").status_code for id in ids} == {404}
    assert ward.post("readings", "ann", subject="new", values={"hr": 70}).status_code == 403
    assert ward.post("admissions", "ann", subject="new", unit="SICU").status_code == 403
    assert rows(ward, "SELECT * FROM journal WHERE author = 'ann'") == []


def test_a_limited_user_has_only_their_units_destinations(ward, monkeypatch):
    assert [each["name"] for each in ward.get("system", "ann")["destinations"]] == ["MICU"]
    assert ward.post("deliveries/test", "ann", destination=THEIRS).status_code == 404
    assert ward.post("deliveries/test", "ann").status_code == 204
    tested = rows(ward, "SELECT destination FROM outbox WHERE alert_id LIKE 'test-%' ORDER BY seq")
    assert tested == [(THEIRS,), ("MICU",)]

    monkeypatch.setattr(ward.daemon.notifier, "retry", retry := AsyncMock())
    assert ward.post("deliveries/retry", "ann").status_code == 204
    to = dict(rows(ward, "SELECT seq, destination FROM outbox"))
    assert {to[call.args[0]] for call in retry.call_args_list} == {"MICU"}


def test_a_limited_user_has_all_of_their_own_subject(ward):
    assert set(ward.tiles("ann")) == {"mine", "moved"}
    for path in "alerts", "refusals", "readings", "actions", "deliveries", "audit":
        assert ward.get(path, "ann", subject="mine")["items"], path
    alert = ward.tiles("ann")["mine"]["alerts"][0]["id"]
    assert ward.post(f"alerts/{alert}/acknowledge", "ann").status_code == 204


def test_a_subject_with_no_unit_is_counted_and_can_be_granted(ward):
    assert (ward.get("status", "ann")["unplaced"], ward.get("status")["unplaced"]) == (1, 0)
    ward.add_user("wall", "viewer", units=["MICU", "None"])
    assert set(ward.tiles("wall")) == {"mine", "moved", "secret-nowhere"}
    assert ward.get("alerts", "wall", subject="secret-nowhere")["items"]
    assert [each["subject"] for each in ward.get("subjects", unit="sicu")["items"]] == [
        "secret-sicu"
    ]


def test_each_unit_is_paged_for_its_own_and_for_those_with_no_unit(ward):
    sent = {
        (each["destination"], each["notification"]["data"]["subject"])
        for each in ward.get("deliveries", search="raised")["items"]
    }
    theirs = {(THEIRS, name) for name in (*HIDDEN, "moved", None)}
    assert sent == {("MICU", "mine"), ("MICU", "secret-nowhere"), *theirs}


def test_a_form_asks_about_a_new_unit_and_a_bed_taken_in_the_same_unit(ward):
    def asked(unit):
        form = {"subject": "mine", "unit": unit, "confirmed": []}
        return ward.post("details", **form).json()["detail"]

    assert "SIUC is not a unit in use" in asked("SIUC")
    assert "taken by secret-sicu" in asked("SICU")
    assert "secret-sicu" not in asked("micu")


def test_a_limited_user_is_asked_about_a_new_unit_and_told_of_no_other(ward):
    def asked(unit):
        return ward.post("details", "ann", subject="mine", unit=unit, confirmed=[]).json()["detail"]

    assert "SIUC is not a unit in use (yours: MICU)" in asked("SIUC")
    assert "SICU" not in asked("SIUC")
    assert asked("SICU").splitlines() == [
        "This takes mine out of your units, so you will no longer see them.",
        "You cannot see the beds of SICU. Check that bed 4 is free.",
    ]
    taken = ward.post("admissions", "ann", subject="secret-sicu", unit="MICU", returning=False)
    assert ("record number" in taken.text, "SICU" in taken.text) == (True, False)


def test_a_transfer_asks_first_and_takes_the_subject_out_of_an_open_stream(ward):
    assert ward.post("admissions", "ann", subject="moving", unit="MICU").status_code == 204
    with closing(ward.events("ann")) as events:
        changes = (data for kind, data in events if kind == "subjects")
        assert "moving" in {tile["subject"] for tile in next(changes)["changed"]}
        asked = ward.post("details", "ann", subject="moving", unit="SICU", confirmed=[]).json()
        assert "no longer see" in asked["detail"]
        ward.feed(Admission(subject="moving", time=now(), unit="SICU", update=True))
        assert next(data["removed"] for data in changes if data["removed"]) == ["moving"]
    assert ward.client("ann").get("/api/stay?subject=moving").status_code == 404
