"""The page in Chromium, on one ward of 200 subjects that these tests share."""

import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE, iso
from stream_ee.events.inputs import Discharge, Marker, Reading
from stream_ee.store.refusals import RefusedInput
from tests.processes import until
from tests.web.page import press, region, serious_faults, submit
from tests.web.site import ALERT, LOW, SHOCK, START, WATCH, WELL, admitted, hourly, readings

WALL = {"width": 1920, "height": 1080}
PHONE = {"width": 390, "height": 844}
CUT = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
DYING, JOSE = "MRN-20260150", "José Müller-Sørensen"


@pytest.fixture(scope="module")
def site(shared_site):
    events = []
    for number in range(199):
        name, bed = f"MRN-2026{number:04}", f"{'MS'[number % 2]}ICU Bed {number // 2}"
        values = WELL | {"hr": {3: ALERT, 7: WATCH}.get(number % 20, LOW)}
        events += [
            admitted(name, bed=bed),
            *readings(name, *[SHOCK if name == DYING else values] * 2),
        ]
    shared_site.feed(*events, admitted(JOSE, bed="4B"), *readings(JOSE, WELL))
    reason = f"[Errno 111] Connection refused at {iso(START + 974)}"
    shared_site.feed(
        refusals=[RefusedInput(now(), f"ward/{DYING}", DYING, "limit", reason, b"{}" * 99)]
    )
    return shared_site


def go_to(page, subject):
    page.evaluate("name => location.hash = `#/subject?name=${encodeURIComponent(name)}`", subject)
    expect(page.get_by_role("heading", level=1)).to_contain_text(subject)
    expect(region(page, "Latest values")).to_be_visible()


def test_the_wall_shows_every_bed_whole_with_the_dying_first(site, sign_in):
    page = sign_in(site, "viewer", viewport=WALL)
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(200)
    expect(tiles.last).to_be_in_viewport(ratio=1)
    assert page.locator(".tile, .who > *, .risks, dd.value").evaluate_all(CUT) == 0
    expect(tiles.first).to_contain_text(re.compile("^1MICU Bed 75.*DeteriorationAlert"))
    expect(tiles.first.locator(".critical dt")).to_have_text(["SpO₂", "BP", "MAP"])

    search = page.get_by_role("searchbox")
    search.fill("micu bed 7")
    expect(page.locator(".tile:not(.small) strong")).to_have_text(["MICU Bed 7"])
    for words in "bed 4B", "sorensen jose", "MULLER":
        search.fill(words)
        expect(page.locator(".tile:not(.small)")).to_have_text([re.compile(JOSE)])
    expect(tiles).to_have_count(1 + 11)
    site.feed(*readings("MRN-20260000", *[WELL | {"hr": ALERT}] * 2, first=2))
    expect(tiles.filter(has_text="MRN-20260000")).to_be_visible()
    assert serious_faults(page) == []

    tiles.filter(has_text=JOSE).click()
    page.go_back()
    expect(search).to_have_value("MULLER")


def test_every_view_works_on_a_phone_in_plain_words(site, sign_in):
    def check():
        expect(page.get_by_text("Loading…")).to_have_count(0)
        overflow = page.locator("html, .card:not([aria-label=Readings]) .scrolls").evaluate_all(CUT)
        assert (overflow, serious_faults(page)) == (0, [])
        assert not re.search(r"Errno|\dT\d\d:|\.\d{4}", page.locator("main").inner_text())

    page = sign_in(site, viewport=PHONE)
    go_to(page, DYING)
    expect(region(page, "Refused messages and values")).to_contain_text("Connection refused")
    expect(region(page, "Deterioration")).to_contain_text(re.compile("Why it was raised.*Began"))
    check()
    for view in "System", "Discharged":
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        check()
    go_to(page, JOSE)
    press(page, "Details")
    assert serious_faults(page) == []


def test_two_nurses_with_forms_open_at_once(site, sign_in):
    site.feed(admitted("shared", age=60, weight_kg=69.8532), *readings("shared", WELL))
    ann, bob = sign_in(site), sign_in(site)
    for page in ann, bob:
        go_to(page, "shared")
        press(page, "Details")
    ann.get_by_label("Weight (kg)").fill("72")
    for _ in range(2):
        ann.keyboard.press("Escape")
    submit(ann, "Save")
    bob.get_by_label("Age (years)").fill("")
    submit(bob, "Save")
    stay = site.get("stay", subject="shared")
    assert (stay["age"], stay["weight_kg"]) == (None, 72)

    press(ann, "Move bed")
    ann.get_by_label("New bed").fill("4b")
    press(ann, "Move")
    expect(ann.get_by_role("dialog")).to_contain_text(f"taken by {JOSE}")
    submit(ann, "Move anyway")

    press(ann, "Enter reading")
    ann.get_by_role("textbox", name="Lactate", exact=True).fill("2")
    press(bob, "Discharge")
    submit(bob, "Discharge")
    press(ann, "Save reading")
    expect(ann.get_by_role("dialog")).to_contain_text("responder discharged shared")
    assert "shared" not in site.tiles()

    press(bob, "Admit again")
    bob.get_by_role("dialog").get_by_label("AKI", exact=True).check()
    press(bob, "Admit", bob.get_by_role("dialog"))
    submit(bob, "Admit anyway")  # The last stay's bed is taken.
    expect(region(bob, "AKI")).to_contain_text("Known, and not paging")
    bob.get_by_role("link", name="Discharged").click()
    bob.get_by_role("link", name="shared").click()
    expect(bob.get_by_text("stay 1 of 2")).to_be_visible()
    site.do("discharges", subject="shared")


def test_focus_stays_on_its_reading_and_back_keeps_the_place(site, sign_in):
    site.feed(*hourly("busy", *[LOW] * 14, creatinine=0.995475))
    site.feed(Marker(subject="busy", time=START - 90 * 24 * HOUR, label="wrong date"))
    page = sign_in(site, timezone_id="UTC")
    go_to(page, "busy")
    table = region(page, "Readings")
    void = table.get_by_role("button", name=re.compile(f"Void.*{iso(START + 5 * HOUR)[11:16]}"))
    void.focus()
    site.feed(*hourly("busy", 81, first=14))
    expect(table.get_by_role("cell", name="81", exact=True)).to_be_visible()
    expect(void).to_be_focused()
    site.feed(Reading(subject="busy", time=START + 14 * HOUR + MINUTE, values={"hr": 82}))
    expect(table).to_contain_text("This list has changed")
    page.keyboard.press("Enter")
    page.get_by_label("Reason").fill("slip")
    submit(page, "Void")
    assert site.get("actions", subject="busy")["items"][0]["event"]["first"] == iso(
        START + 5 * HOUR
    )
    expect(void).to_have_count(0)
    expect(table.locator(":focus")).to_have_count(1)
    expect(table).not_to_contain_text("0.995475")

    expect(region(page, "Course")).to_contain_text("Heart rate")
    expect(region(page, "Course")).not_to_contain_text("wrong date")
    page.get_by_role("button", name="Remove the marker").click()
    submit(page, "Remove")
    expect(region(page, "Markers")).to_contain_text("No marker")
    expect(region(page, "Markers")).to_be_focused()

    table.get_by_label("Go back to").fill(iso(START + HOUR)[:16])
    expect(table.get_by_role("row")).to_have_count(1 + 2)
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0
    page.get_by_role("link", name="System").dispatch_event("click")
    expect(region(page, "Input")).to_be_visible()
    page.go_back()
    expect(table.get_by_role("row")).to_have_count(1 + 2)
    until(lambda: page.evaluate("scrollY") == scrolled)
    site.feed(Discharge(subject="busy", time=now()))
