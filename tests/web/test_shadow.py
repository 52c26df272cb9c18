"""Two wards get the same readings. In one the model alerts, and in the other it never does."""

import re

import pytest

from stream_ee.models.drift import Finding
from tests.processes import table, until
from tests.web.site import ALERT, LOW, hourly, one_channel_model

READS = ["subjects", "alerts", "deliveries", "system", "stay", "stay.csv", "readings", "actions"]


def fill(site):
    site.feed(*hourly("a", LOW, LOW, creatinine=1), *hourly("z", LOW, ALERT, creatinine=1))
    site.do("known", subject="a", condition="sepsis", reason="treated")
    return site


def seen(site, role):
    """Less the model's name and the clock, which differ between any two runs."""
    texts = [site.client(role).get(f"/api/{path}?subject=z").text for path in READS]
    texts.append(str(next(data for kind, data in site.events(role) if kind == "subjects")))
    return [re.sub(r"plain-\w+|[-\d]+T[:\d]+\.\d+Z|\d{13}", "", text) for text in texts]


def test_only_a_researcher_can_tell_a_ward_in_alert_from_a_calm_one(sites):
    never = {
        "sepsis": one_channel_model("hr", 300, 10),
        "aki": one_channel_model("creatinine", 2, 1),
    }
    alerting, calm = fill(sites(shadow=["sepsis"])), fill(sites(shadow=["sepsis"], models=never))
    for role in "viewer", "responder":
        assert seen(alerting, role) == seen(calm, role)
    assert list(alerting.tiles("responder")) == ["a", "z"]
    assert list(alerting.tiles("researcher")) == ["z", "a"]
    (alert,) = alerting.get("alerts", "researcher")["items"]
    assert (alert["shadow"], alert["changes"][0]["withheld"]) == (True, "shadow")


def test_a_hidden_level_is_not_low_and_the_other_condition_still_shows(sites):
    conditions = fill(sites(shadow=["sepsis"])).tiles()["z"]["conditions"]
    assert conditions["sepsis"] == {"level": "hidden", "risk": None, "score": None, "note": ""}
    assert conditions["aki"]["level"] == "low"


def test_the_kdigo_stage_is_hidden_with_aki(sites):
    site = sites(shadow=["aki"])
    site.feed(*hourly("p1", LOW, creatinine=1), *hourly("p1", LOW, first=1, creatinine=2.5))
    for role, stage in ("researcher", 2), ("responder", None):
        assert site.tiles(role)["p1"]["kdigo_stage"] == stage
        assert site.get("stay", role, subject="p1")["kdigo_stage"] == stage
        rows = table(site.client(role).get("/api/stay.csv?subject=p1").text)
        assert rows[-1]["kdigo_stage"] == str(stage or "")


def test_a_hidden_alert_answers_like_one_that_does_not_exist(sites):
    site = fill(sites(shadow=["sepsis"]))
    (alert,) = site.get("alerts", "researcher")["items"]
    real, invented = (site.post(f"alerts/{id}/acknowledge") for id in (alert["id"], "0" * 20))
    assert (real.status_code, real.text) == (404, invented.text)


def test_a_hidden_change_sends_nothing_down_the_stream(sites):
    site = fill(sites(shadow=["sepsis"], escalate_after_minutes=1e-4))
    stream = (data for kind, data in site.events() if kind == "subjects")
    next(stream)
    site.feed(*hourly("y", ALERT))
    assert [tile["subject"] for tile in next(stream)["changed"]] == ["y"]
    until(lambda: site.tiles("researcher")["y"]["alerts"][0]["state"] == "escalated")
    site.feed(*hourly("b", LOW))
    assert [tile["subject"] for tile in next(stream)["changed"]] == ["b"]


def test_what_was_sent_before_shadow_mode_is_hidden_too(sites, receiver, tmp_path):
    before = sites(tmp_path / "data", webhook=[receiver.url])
    before.feed(*hourly("p1", ALERT))
    before.stop()
    site = sites(tmp_path / "data", webhook=[receiver.url], shadow=["sepsis"])
    for path in "alerts", "deliveries":
        assert [len(site.get(path, role)["items"]) for role in ("viewer", "researcher")] == [0, 1]


@pytest.mark.parametrize(
    ("role", "names"), [("viewer", ["hr"]), ("researcher", ["hr", "sepsis_risk"])]
)
def test_drift_of_a_hidden_risk_is_hidden(sites, monkeypatch, role, names):
    site = sites(shadow=["sepsis"])
    findings = [Finding("hr", "higher"), Finding("sepsis_risk", "higher")]
    monkeypatch.setattr(site.daemon.drift, "findings", lambda: findings)
    assert [finding["name"] for finding in site.get("system", role)["drift"]] == names
