"""The daemon, `score` and the page agree on when `low` has grounds."""

import pytest
from playwright.sync_api import expect

import stream_ee
from stream_ee.clinical.clock import now
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import HOUR, MINUTE, iso
from stream_ee.events.inputs import Entry, Reading, SourceUp, Tick
from stream_ee.models.pipeline import load_pipeline
from tests.processes import table
from tests.web.site import WELL

STAYS = {
    "antibiotic": (6 * HOUR, {"antibiotic": 1}, ["unknown", "unknown", "unknown"]),
    "glucose": (6 * HOUR, {"glucose": 110}, ["unknown", "unknown", "unknown"]),
    "pulse": (6 * HOUR, {"hr": 80}, ["unknown", "unknown", "unknown"]),
    "creatinine": (6 * HOUR, {"creatinine": 0.9}, ["unknown", "unknown", "low"]),
    "potassium": (6 * HOUR, {"potassium": 8.5}, ["alert", "unknown", "unknown"]),
    "between-rounds": (210 * MINUTE, {"glucose": 110}, ["low", "low", "low"]),
    "round": (6 * HOUR, WELL, ["low", "low", "low"]),
}
"""How long ago the subject was well, what has come just now, and the three levels."""


@pytest.fixture
def site(sites):
    return sites(models=load_pipeline(load_profile("human")).models)


def feed(site, *names):
    moment, sent = now(), []
    for name in names:
        ago, values, _ = STAYS[name]
        sent.append(Reading(subject=name, time=moment - ago, values=WELL))
        sent.append(Reading(subject=name, time=moment, values=values))
    site.feed(*sent)
    return sent


def test_the_daemon_score_and_the_page_agree(site, tmp_path):
    rows = [
        f"{each.subject},{iso(each.time)},{channel},{value}"
        for each in feed(site, *STAYS)
        for channel, value in each.values.items()
    ]
    (tmp_path / "sent.csv").write_text("\n".join(["subject,time,channel,value", *rows]))
    scores = stream_ee.score(tmp_path / "sent.csv", profile="human")
    scored = {row["subject"]: row for row in scores.to_dicts()}
    for name, (*_, levels) in STAYS.items():
        issued = table(site.client().get("/api/stay.csv", params={"subject": name}).text)[-1]
        views = site.tiles()[name], site.get("stay", subject=name)
        for condition, level in zip(load_profile("human").labels, levels, strict=True):
            shown, said = (view["conditions"][condition] for view in views)
            assert shown == said
            assert shown["level"] == level
            for row in scored[name], issued:
                assert row[f"{condition}_level"] == level
                assert (row[f"{condition}_note"] or "") == shown["note"]
        found = site.client().get("/fhir/RiskAssessment", params={"subject": name}).json()
        predictions = found["entry"][0]["resource"]["prediction"]
        assert [each["qualitativeRisk"]["text"] for each in predictions] == levels


def test_a_treatment_does_not_restore_low_while_vital_signs_are_known_to_be_missing(sites):
    site, then = sites(), now() - 3 * HOUR
    site.feed(SourceUp(), Reading(subject="ann", time=then, values=WELL))

    def levels_after(values):
        reading = Reading(subject="ann", time=now(), values=values)
        entries = [Entry(now() + 3 * HOUR, event) for event in (Tick(), reading)]
        site.on_loop(lambda: site.daemon.processor.record(entries))
        return [each["level"] for each in site.tiles()["ann"]["conditions"].values()]

    assert levels_after({"antibiotic": 1}) == ["unknown", "unknown", "unknown"]
    assert levels_after({"creatinine": 0.9}) == ["unknown", "unknown", "low"]
    assert levels_after(WELL) == ["low", "low", "low"]


def test_a_tile_says_why_and_gives_the_age_of_its_vital_signs(site, sign_in):
    feed(site, "antibiotic", "pulse", "round")
    page = sign_in(site)
    for name in "antibiotic", "pulse":
        tile = page.locator(f".tile[title={name}]")
        expect(tile.locator(".last")).to_have_text("vitals 6 h ago")
        expect(tile.locator(".rule .why")).to_have_text(
            "vitals due: Low needs 2 of heart rate, SpO₂, blood pressure, respiration "
            "from the last 5 h"
        )
    expect(page.locator(".tile[title=round] .last")).not_to_contain_text("vitals")
