"""Comfort care and treatments have forms of their own."""

import re

from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import MINUTE
from stream_ee.events.inputs import Reading
from tests.web.page import press, region, submit
from tests.web.site import ALERT, WELL


def test_a_nurse_starts_changes_and_stops_treatments_and_comfort_care(site, sign_in):
    site.feed(Reading(subject="ann", time=now() - 5 * MINUTE, values=WELL | {"hr": ALERT}))
    page = sign_in(site, viewport={"width": 390, "height": 844})
    page.goto(f"{site.url}/#/subject?name=ann")
    dialog, given = page.get_by_role("dialog"), region(page, "Treatments")
    site.add_user("Ben")

    def bens(values):
        site.do("readings", role="Ben", subject="ann", values=values)

    def latest():
        channels = site.get("stay", subject="ann")["channels"]
        return {each["channel"]: each["latest"]["value"] for each in channels}

    press(page, "Treatment")
    dialog.get_by_label("Treatment").select_option("Noradrenaline")
    dialog.get_by_role("textbox", name="Noradrenaline").fill("8")
    press(page, "Save treatment", dialog)
    expect(dialog).to_contain_text("Check the unit")
    dialog.get_by_label("Unit of").select_option("µg/min")
    submit(page, "Save treatment")
    expect(given).to_contain_text("Noradrenaline running at 8 µg/min")
    press(page, "Change Noradrenaline")
    dialog.get_by_role("textbox", name="Noradrenaline").fill("12")
    bens({"noradrenaline_per_min": 0})
    press(page, "Save treatment", dialog)
    expect(dialog).to_contain_text("Meanwhile, Ben entered noradrenaline")
    submit(page, "Save treatment anyway")
    expect(given).to_contain_text("Noradrenaline running at 12 µg/min")
    press(page, "Stop Noradrenaline")
    submit(page, "Stop")
    expect(given).to_contain_text("Noradrenaline stopped at")

    press(page, "Treatment")
    dialog.get_by_label("Treatment").select_option("Antibiotic given")
    submit(page, "Save treatment")
    assert latest().items() >= {"noradrenaline_per_min": 0, "antibiotic": 1}.items()
    expect(page.locator(".annotation", has_text="Antibiotic given")).to_be_attached()

    press(page, "Enter reading")
    expect(dialog).not_to_contain_text("omfort")
    press(page, "Cancel")
    press(page, "Comfort care")
    expect(dialog).to_contain_text(re.compile("Nobody will be paged for ann.*stop paging: Sepsis"))
    dialog.get_by_label("The aim of care has changed").check()
    bens({"comfort_care": 0})
    press(page, "Start comfort care", dialog)
    expect(dialog).to_contain_text("Meanwhile, Ben entered comfort care no")
    submit(page, "Start comfort care anyway")
    card = region(page, "Comfort care")
    expect(card).to_contain_text(re.compile("nobody will be paged.*Started at .*, by responder"))

    # A device whose clock is ahead charts it again. Ending it must still end it.
    site.feed(Reading(subject="ann", time=now() + MINUTE, values={"comfort_care": 1, "hr": 141}))
    expect(region(page, "Latest values")).to_contain_text("141")
    expect(card).to_contain_text("by responder")
    press(page, "End comfort care")
    submit(page, "End comfort care")
    expect(card).to_have_count(0)
    expect(page.locator(".tag.waiting")).to_contain_text("1 unacknowledged")
