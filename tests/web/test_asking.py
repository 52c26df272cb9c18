"""Two nurses in two browsers: what a form asks, and what it keeps."""

import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.time import HOUR, iso
from tests.web.page import press, region, serious_faults, submit
from tests.web.site import START, admitted, readings


@pytest.fixture
def nurses(site, sign_in):
    """Both on the page of p1, who has a page for AKI. Ann sees only her unit."""
    site.feed(admitted("p1", unit="MICU", bed="4"), admitted("other", unit="SICU"))
    site.feed(*readings("p1", {"hr": 80, "creatinine": 1}, {"creatinine": 2.5}))
    site.add_user("Ann", units=["MICU"])
    site.add_user("Ben")
    pages = [sign_in(site, name, timezone_id="UTC") for name in ("Ann", "Ben")]
    for page in pages:
        page.locator("a[href$='name=p1']").first.click()
    return pages


def fill(page, fields):
    for label, text in fields.items():
        page.get_by_role("dialog").get_by_label(label, exact=True).fill(text)


def asks(page, verb, question):
    press(page, verb, page.get_by_role("dialog"))
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(question))


def cancel(page):
    """The first press only declines the question."""
    press(page, "Cancel")
    submit(page, "Cancel")


def test_forms_ask_about_news_and_slips_and_keep_what_was_typed(site, nurses):
    meet_news(site, nurses)
    make_slips(site, nurses)


def meet_news(site, nurses):
    ann, ben = nurses
    hers, his = (region(page, "AKI") for page in nurses)
    press(ann, "Acknowledge", hers)
    fill(ann, {"Note (optional)": "on my way"})
    press(ben, "Snooze", his)
    submit(ben, "Snooze")
    asks(ann, "Acknowledge", r"Ben snoozed it until .*\d\d:\d\d\. This cancels the snooze")
    press(ann, "Cancel")
    expect(ann.get_by_label("Note")).to_have_value("on my way")
    assert site.tiles()["p1"]["alerts"][0]["state"] == "snoozed"
    site.feed(*readings("p1", {"creatinine": 3.5}, first=2))
    asks(ann, "Acknowledge", "has risen to stage 3")
    submit(ann, "Acknowledge anyway")

    # Ben's snooze lands between her tap and its arrival.
    expect(hers.get_by_role("button", name="Acknowledge", exact=True)).to_have_count(0)
    snooze = f"alerts/{site.tiles()['p1']['alerts'][0]['id']}/acknowledge"
    ann.route(
        "**/acknowledge*",
        lambda route: site.post(snooze, "Ben", snooze_minutes=60) and route.continue_(),
        times=1,
    )
    press(ann, "Not real", hers)
    expect(ann.get_by_role("dialog")).to_contain_text("Ben snoozed it until")
    submit(ann, "Cancel")
    assert site.tiles()["p1"]["alerts"][0]["state"] == "snoozed"

    press(ann, "Mark as known", hers)
    for known in True, False:
        site.post("known", "Ben", subject="p1", condition="aki", known=known, reason="slip")
    fill(ann, {"Reason": "dialysis"})
    asks(ann, "Mark as known", "Ben chose “Page again” for AKI")
    cancel(ann)

    for page, verb in (ann, "Void"), (ben, "Correct"):
        page.get_by_role("button", name=f"{verb} the reading").last.click()
    fill(ben, {"Heart rate": "85"})
    submit(ben, "Save correction")
    fill(ann, {"Reason": "slip"})
    asks(ann, "Void", "Ben entered heart rate 85")
    cancel(ann)

    site.do("readings", subject="p1", time=START + 3 * HOUR, values={"comfort_care": "yes"})
    press(ann, "Void a span")
    minute = iso(START + 3 * HOUR)[:16]
    fill(ann, {"From": minute, "To": minute, "Reason": "probe off"})
    asks(ann, "Void", "This withdraws comfort care")
    cancel(ann)
    assert site.tiles()["p1"]["comfort_care"]


def make_slips(site, nurses):
    ann, ben = nurses
    dialog = ann.get_by_role("dialog")
    press(ann, "Enter reading")
    fill(ann, {"Creatinine": "40"})
    asks(ann, "Save reading", "creatinine 40.* mg/dL. Could it be in µmol/L")
    address = ann.url
    for leave in ann.go_back, ann.go_back, lambda: ann.keyboard.press("Escape"):
        leave()
        press(ann, "Keep editing")
    ann.mouse.click(1, 1)
    with ann.expect_event("dialog") as prompt:
        ann.once("dialog", lambda prompt: prompt.dismiss())
        ann.evaluate("location.reload()")
    assert (prompt.value.type, ann.url) == ("beforeunload", address)
    dialog.get_by_label("Unit of Creatinine").select_option("µmol/L")
    submit(ann, "Save reading")

    press(ann, "Move bed")
    fill(ann, {"Unit": "SIUC"})
    asks(ann, "Move", r"SIUC is not a unit in use \(yours: MICU\)")
    ann.go_back()
    submit(ann, "Discard")
    expect(ann.locator(".tile")).to_have_count(1)
    press(ben, "Move bed")
    fill(ben, {"Unit": "SICU"})
    submit(ben, "Move")
    assert site.tiles()["p1"]["bed"] == "4"

    ben.get_by_role("link", name="Ward").click()
    for page in nurses:
        press(page, "Admit")
        fill(page, {"Subject": "Smith, John", "Unit": "MICU", "Age (years)": "67"})
    submit(ben, "Admit")
    fill(ann, {"Age (years)": "31"})
    asks(ann, "Admit", r"already on the ward \(MICU, 67 years\).*add their record number")
    ann.keyboard.type("4417")
    assert serious_faults(ann) == []
    submit(ann, "Admit")
    ages = [site.get("stay", subject=name)["age"] for name in ("Smith, John", "Smith, John (4417)")]
    assert ages == [67, 31]

    site.do("discharges", subject="Smith, John")
    ben.get_by_role("link", name="Ward").click()
    press(ben, "Admit")
    fill(ben, {"Subject": "Smith, John"})
    asks(ben, "Admit", r"Smith, John was discharged at .* \(MICU, 67 years\)")
    ben.get_by_label("This is the same person").check()
    submit(ben, "Admit")
    assert site.tiles()["Smith, John"]["stay"] == 2

    site.do("details", subject="Smith, John", unit="SICU", bed="S2", age=68, sex="male")
    site.do("discharges", subject="Smith, John")
    ben.goto(f"{site.url}/#/subject?name=Smith,+John&stay=1")
    press(ben, "Admit again")
    submit(ben, "Admit")
    stay = site.get("stay", subject="Smith, John")
    assert [stay[f] for f in ("stay", "unit", "bed", "age", "sex")] == [3, "SICU", "S2", 68, "male"]
