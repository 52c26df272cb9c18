"""Units and the audit in a browser, with two people at once."""

import csv
from datetime import datetime
from functools import partial

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.time import to_millis
from stream_ee.store.audit import AuditLog, Visit
from tests.web.page import press, region, serious_faults, submit
from tests.web.site import ALERT, LOW, WATCH, admitted, hourly


@pytest.fixture(scope="module")
def site(shared_site):
    for name, unit, rate in ("m1", "MICU", LOW), ("s1", "SICU", ALERT), ("stray", None, LOW):
        shared_site.feed(admitted(name, unit=unit, bed="4"), *hourly(name, WATCH, rate))
    shared_site.add_user("ann", units=["MICU"])
    shared_site.add_user("privacy", "viewer", auditor=True)
    return shared_site


def test_a_wall_shows_and_sounds_for_one_unit(site, sign_in):
    page = sign_in(site, "viewer")
    expect(page.locator(".tile strong")).to_have_text(["SICU 4", "4 (no unit)", "MICU 4"])
    expect(page).to_have_title("(1) stream-ee")
    page.get_by_label("Unit").select_option("MICU")
    page.reload()
    expect(page.locator(".tile strong")).to_have_text(["4 (no unit)", "4"])
    expect(page).to_have_title("stream-ee")
    assert serious_faults(page) == []


def test_a_nurse_admits_to_her_unit_and_loses_sight_of_one_who_is_moved(site, sign_in):
    ann, other = sign_in(site, "ann"), sign_in(site)
    expect(ann.locator(".tile")).to_have_count(1)
    expect(ann.locator("#banners")).to_contain_text("1 subject with no unit")
    expect(ann.get_by_role("link", name="Audit")).to_have_count(0)
    press(ann, "Admit")
    ann.get_by_label("Subject", exact=True).fill("m2")
    submit(ann, "Admit")
    expect(region(ann, "Readings")).to_be_visible()

    other.locator(".tile", has_text="m2").click()
    press(other, "Move bed")
    other.get_by_role("dialog").get_by_label("Unit").fill("SICU")
    submit(other, "Move")
    expect(ann.get_by_text("There is no subject m2 in your units (MICU).").first).to_be_visible()
    expect(region(ann, "Readings")).to_be_hidden()


def test_an_auditor_selects_one_subject_one_user_and_one_of_her_own_days(site, sign_in, cli):
    # In Auckland the clocks went back on 5 April 2026, so that day had 25 hours.
    first, last = (
        to_millis(datetime.fromisoformat(each))
        for each in ("2026-04-05T00:00+13:00", "2026-04-05T23:59:59.999+12:00")
    )
    looks = [(time, "ann", "m1") for time in (first - 1, first, last, last + 1)]
    looks += [(first, "anna", "m1"), (first, "ann", "m10"), (first, "ann", "Patel, Priya")]
    visits = [Visit(time, time, user, "exported", subject) for time, user, subject in looks]
    site.write(partial(AuditLog(site.daemon.store.writer).add, visits))
    assert site.client("ann").get("/api/audit").status_code == 403

    zone, day = "Pacific/Auckland", "2026-04-05"
    page = sign_in(site, "privacy", viewport={"width": 390, "height": 844}, timezone_id=zone)
    page.get_by_role("link", name="Audit").click()
    for label, text in {"Subject": "M1 ", "User": "Ann", "From": day, "To": day}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Did").select_option("exported")
    expect(page.locator("tbody tr")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert serious_faults(page) == []
    with page.expect_download() as download:
        press(page, "Download CSV")
    text = download.value.path().read_text()
    assert [row[1:] for row in csv.reader(text.splitlines())][1:] == [
        ["2026-04-05T23:59:59.999+12:00", "ann", "exported", "m1"],
        ["2026-04-05T00:00:00+13:00", "ann", "exported", "m1"],
    ]
    options = "--subject", "m1", "--user", "ann", "--from", day, "--to", day, "--timezone", zone
    assert cli("audit", *options, "--data-dir", site.folder).stdout == text

    page.get_by_label("Subject", exact=True).fill("priya patel")
    expect(page.get_by_text("No row has that subject. The name must be exact.")).to_be_visible()
    press(page, "Patel, Priya")
    expect(page.locator("tbody tr")).to_contain_text(["Patel, Priya"])
    assert "Did you mean 'ann' or 'anna'?" in (
        cli("audit", "--user", "an", "--data-dir", site.folder).stderr
    )
    # Both names are right, and she did not look.
    assert site.get("audit", "privacy", subject="Patel, Priya", user="anna")["mistaken_names"] == {}

    page.get_by_label("To", exact=True).fill("2026-04-04")
    expect(page.get_by_text("is after the last")).to_be_visible()
