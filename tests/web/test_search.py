"""In a browser: what is on screen can be searched for, and what a message quotes is kept."""

import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, iso
from stream_ee.events.inputs import Discharge
from stream_ee.events.replayed import replay_marker
from stream_ee.store.refusals import RefusedInput
from tests.web.page import region
from tests.web.site import ALERT, LOW, START, Site, admitted, hourly

SENT = "2026-03-01T10:20:00Z"
WITHOUT_TIMES = """rows => rows.map((row) => {
  for (const part of row.querySelectorAll("time, button")) part.hidden = true;
  return [row.dataset.key, row.innerText];
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, dead_end):
    site = Site(tmp_path_factory.mktemp("search") / "data", webhook=[dead_end]).start()
    for name, unit, bed, rate in [
        ("Ann", "MICU", "7", LOW),
        ("Anna", "MICU", "17", ALERT),
        ("Bo", "MICU", "70", LOW),
        ("Annika", "SICU", "3", ALERT),
        ("Annette", "SICU", "4", LOW),
    ]:
        site.feed(admitted(name, unit=unit, bed=bed), *hourly(name, rate, rate))
    site.feed(Discharge(subject="Annette", time=START + 2 * HOUR))
    alert = site.tiles()["Anna"]["alerts"][0]["id"]
    site.do(f"alerts/{alert}/acknowledge", verdict="not_real", note="probe fell off")
    reasons = "hr 900 is not plausible", f"the time '{SENT} x' is not like {iso(START)}"
    refusals = [RefusedInput(now(), "ward/Bo", "Bo", "limit", why, b"of Annika") for why in reasons]
    site.feed(refusals=refusals * 2)
    site.add_user("nurse", units=["MICU"])
    site.add_user("privacy", "viewer", auditor=True)
    yield site
    site.stop()


def test_the_ward_s_search_says_where_someone_is_only_to_those_who_may_know(site, sign_in):
    page, nurse = sign_in(site), sign_in(site, "nurse")
    for words, count in ("sepsis", 2), ("aki low", 0), ("sepsis low", 2), ("not real", 1):
        page.get_by_role("searchbox").fill(words)
        expect(page.get_by_text(f"matches {count} of 4")).to_be_visible()
    page.get_by_label("Unit").select_option("MICU")
    for words, names in ("acknowledged", []), ("bed 7", ["Ann"]), ("not real", ["Anna"]):
        page.get_by_role("searchbox").fill(words)
        expect(page.get_by_text(f"matches {len(names)} of 3")).to_be_visible()
        expect(page.locator(".tile .name")).to_have_text(names)
    for each in page, nurse:
        each.get_by_role("searchbox").fill("ann")
        expect(each.locator(".tile .name")).to_have_text(["Anna", "Ann"])
    expect(page.get_by_text("Annika is in SICU, bed 3")).to_be_visible()
    expect(page.get_by_text("Annette has been discharged")).to_be_visible()

    with nurse.expect_response(re.compile(r"discharged\?search=anne")):
        nurse.get_by_role("searchbox").fill("anne")
    expect(nurse.get_by_text("The search covers only your units: MICU")).to_be_visible()
    expect(nurse.locator("main")).not_to_contain_text(re.compile("Annika|Annette|SICU"))
    assert site.get("refusals", "nurse", search="annika")["items"] == []

    page.get_by_role("searchbox").fill("annette")
    page.get_by_role("link", name="Search the subjects who have left").click()
    expect(page.get_by_label("Find a subject")).to_have_value("annette")


def test_every_word_in_a_row_finds_it_and_quoted_times_stay_as_they_were_sent(site, sign_in):
    page = sign_in(site, "privacy")
    lists = {
        "System": {
            "Alert history": ("alerts", "id"),
            "Deliveries": ("deliveries", "seq"),
            "Refused messages and values": ("refusals", "seq"),
        },
        "Audit": {"Who saw whom": ("audit", "seq")},
    }
    for view, sections in lists.items():
        page.get_by_role("link", name=view, exact=True).click()
        if view == "System":
            expect(page.get_by_text(f"The time '{SENT} x' is not like")).not_to_contain_text(
                iso(START)
            )
        for title, (path, key) in sections.items():
            rows = region(page, title).locator("tbody tr")
            expect(rows.first).to_be_visible()
            for row, text in rows.evaluate_all(WITHOUT_TIMES):
                words = re.findall(r"\b[^\W\d]{3,}\b", text.partition("is not like")[0])
                for some in (words[at : at + 12] for at in range(0, len(words), 12)):
                    found = site.get(path, "privacy", search=" ".join(some))["items"]
                    assert row in [str(each[key]) for each in found], some


def test_a_replay_s_marker_is_shown_without_its_milliseconds(site):
    site.do("markers", subject="Bo", label=replay_marker(-2678149121000))
    (marker,) = site.get("stay", subject="Bo")["markers"]
    assert marker["label"] == "Replay begins"
    site.do("markers/remove", subject="Bo", **marker)
