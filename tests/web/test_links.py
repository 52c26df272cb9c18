"""From a notification's link to an answer, on a phone."""

import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.time import HOUR
from stream_ee.events.inputs import Discharge, Uncharted
from tests.processes import Receiver, until
from tests.web.page import press, region, submit
from tests.web.site import ALERT, SHOCK, START, WELL, admitted, readings


@pytest.fixture
def pager():
    receiver = Receiver().start()
    yield receiver
    receiver.stop()


def test_a_link_opens_its_own_alert_and_says_who_answered_or_that_it_is_over(sites, pager, sign_in):
    site, ill = sites(destination=[{"url": pager.url}]), SHOCK | {"hr": ALERT, "creatinine": 9}
    site.feed(admitted("ann", bed="4"), *readings("ann", WELL, ill, ill))
    site.feed(Uncharted(subject=None, reasons=("potassium in ICU 7: 8.5 is critical",)))
    until(lambda: len(pager.got()) == 4)
    sent = {body["data"]["condition"]: body["data"] for *_, body in pager.attempts}
    page = sign_in(site, viewport={"width": 390, "height": 700})
    linked = page.locator(".linked")

    for condition in "uncharted", "deterioration", "sepsis", "aki":
        page.goto(sent[condition]["url"])
        expect(linked.get_by_role("heading", level=2)).to_have_text(sent[condition]["label"])
        expect(linked).to_be_focused()
        assert linked.bounding_box()["y"] >= page.locator("#top").bounding_box()["height"] - 1
        expect(linked.get_by_role("button", name="Snooze")).to_be_in_viewport(ratio=1)

    site.add_user("Bo")
    site.do(f"alerts/{sent['aki']['id']}/acknowledge", role="Bo", snooze_minutes=30, note="<b>CT")
    expect(linked).to_contain_text(re.compile(r"\d\d:\d\d snoozed by Bo · until .*\d · <b>CT"))
    site.do(f"alerts/{sent['aki']['id']}/acknowledge", verdict="treating")
    expect(linked).to_contain_text("acknowledged by responder · already treating")
    press(page, "Mark as known", linked)
    page.get_by_label("Reason").fill("on dialysis")
    submit(page, "Mark as known")
    expect(linked).to_contain_text(re.compile(r"on dialysis \(responder, \d\d:\d\d\)"))

    site.feed(Discharge(subject="ann", time=START + 3 * HOUR), *readings("ann", ill, ill, first=12))
    page.goto(sent["sepsis"]["url"])
    expect(linked).to_contain_text("This alert was resolved at")
    expect(linked.get_by_role("button")).to_have_count(0)
    expect(linked).to_contain_text("It belongs to an earlier stay.")
    expect(region(page, "Sepsis")).to_contain_text("the level was alert")
    expect(page.locator(".verdict.is-alert, .latest .critical")).to_have_count(0)
    linked.get_by_role("link", name="Open now: Sepsis").click()
    expect(linked.get_by_role("button", name="Snooze")).to_be_in_viewport()

    page.goto(f"{site.url}/#/subject?name=ann&stay=2&alert=erased")
    expect(linked).to_contain_text("cannot be shown")
    expect(region(page, "Sepsis").get_by_role("button", name="Snooze")).to_be_visible()
