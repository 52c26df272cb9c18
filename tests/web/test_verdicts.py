"""Saying what a page was worth, and the counts of what was said."""

import re

from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import DAY
from stream_ee.events.inputs import Entry
from tests.processes import until
from tests.web.page import press, region, serious_faults, submit
from tests.web.site import ALERT, WELL, admitted, readings

SEPTIC, BLUE = WELL | {"hr": ALERT}, WELL | {"spo2": 75}
PHONE = {"width": 360, "height": 740}


def say(site, subject, **form):
    site.do(f"alerts/{site.tiles()[subject]['alerts'][0]['id']}/acknowledge", **form)


def said(site):
    return {name: [a["verdict"] for a in tile["alerts"]] for name, tile in site.tiles().items()}


def counts(site, role="responder", **query):
    """Pages, and then acting, treating and not real."""
    return {
        each["rule"] or each["condition"]: (each["pages"], *each["verdicts"].values())
        for each in site.get("verdicts", role, **query)
    }


def test_a_verdict_reaches_the_receiver_and_outlasts_a_plain_acknowledgement(sites, receiver):
    site = sites(webhook=[receiver.url])
    site.feed(*readings("p1", SEPTIC))
    until(lambda: receiver.got(subject="p1"))
    say(site, "p1", verdict="treating")
    until(lambda: receiver.got("alert.acknowledged", verdict="treating"))
    say(site, "p1", snooze_minutes=30)
    (alert,) = site.get("alerts")["items"]
    assert alert["verdict"] == "treating"
    assert [change["verdict"] for change in alert["changes"]] == [None, "treating", None]
    refused = site.post(f"alerts/{alert['id']}/acknowledge", verdict="maybe")
    assert (refused.status_code, "not_real" in refused.text) == (422, True)


def test_a_technical_alert_is_acknowledged_and_keeps_no_verdict(sites):
    site = sites(expected_interval_minutes=0.001)
    site.feed(*readings("p1", WELL))
    until(lambda: site.tiles()["p1"]["alerts"])
    say(site, "p1", verdict="not_real")
    (alert,) = site.tiles()["p1"]["alerts"]
    assert (alert["state"], alert["verdict"], counts(site)) == ("acknowledged", None, {})


def test_counts_keep_to_the_callers_units_and_hide_a_condition_in_shadow(sites):
    site = sites(shadow=["sepsis"])
    for name, unit, values in ("a", "MICU", BLUE), ("b", "SICU", BLUE), ("c", "MICU", SEPTIC):
        site.feed(admitted(name, unit=unit), *readings(name, values, values))
    say(site, "a", verdict="acting")
    say(site, "b", verdict="not_real")
    site.add_user("ann", units=["MICU"])
    both = dict.fromkeys(["deterioration", "low_spo2"], (2, 1, 0, 1))
    assert counts(site) == both
    assert counts(site, "researcher") == both | {"sepsis": (1, 0, 0, 0)}
    assert counts(site, "ann") == dict.fromkeys(both, (1, 1, 0, 0))


def test_a_page_from_before_the_period_is_left_out_with_its_verdict(site):
    old = [Entry(now() - 8 * DAY, each) for each in readings("old", SEPTIC, first=-8 * 24)]
    site.feed(*readings("new", SEPTIC))
    site.on_loop(lambda: site.daemon.processor.record(old))
    say(site, "old", verdict="acting")
    assert counts(site, days=7) == {"sepsis": (1, 0, 0, 0)}
    assert counts(site, days=9) == {"sepsis": (2, 1, 0, 0)}


def test_one_tap_on_a_phone_answers_and_a_second_does_not_answer_the_next_subject(site, sign_in):
    site.feed(*readings("p1", SEPTIC), *readings("p2", SEPTIC))
    page = sign_in(site, viewport=PHONE, has_touch=True, is_mobile=True)
    page.clock.install()
    page.reload()
    first = page.locator(".tile").first
    expect(first).to_contain_text("p1")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert serious_faults(page) == []
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3)
    button = first.get_by_role("button", name="Not real")
    button.tap()
    expect(first).to_contain_text("p2")
    button.tap()
    expect(page.get_by_role("status")).to_contain_text("Not acknowledged")
    assert said(site) == {"p1": ["not_real"], "p2": [None]}
    page.clock.run_for(1000)
    first.get_by_role("button", name="Acting on it").tap()
    expect(page.locator(".flag")).to_have_text(["acting on it", "not real"])


def test_the_keyboard_answers_a_tiles_pages_in_turn_and_stays_on_the_tile(site, sign_in):
    site.feed(*readings("p1", *[SEPTIC | {"spo2": 75}] * 2), *readings("p2", SEPTIC))
    page = sign_in(site)
    tile = page.locator(".tile[title=p1]")
    tile.get_by_role("link").focus()
    for condition, tabs in ("Deterioration", 1), ("Sepsis", 3):
        expect(tile.get_by_role("group")).to_have_accessible_name(f"Acknowledge {condition}, p1")
        for _ in range(tabs):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(tile).to_be_focused()
    assert said(site) == {"p1": ["acting", "treating"], "p2": [None]}


def test_a_verdict_is_changed_on_the_stay_page_and_the_system_view_gives_shares(site, sign_in):
    for name in "abcd":
        site.feed(*readings(name, BLUE, BLUE))
    say(site, "a", verdict="acting")
    say(site, "b", verdict="acting")
    page = sign_in(site, viewport=PHONE)
    page.locator(".tile[title=c] a").click()
    card = region(page, "Deterioration")
    press(page, "Acknowledge", card)
    page.get_by_label("Verdict").select_option("treating")
    submit(page, "Acknowledge")
    expect(card.get_by_role("button", pressed=True)).to_have_text("Already treating")
    assert card.evaluate("card => card.scrollWidth - card.clientWidth") == 0
    press(page, "Not real", card)
    expect(region(page, "Alerts")).to_contain_text(re.compile("already treating.*not real"))

    page.get_by_role("link", name="System").click()
    shares = ["4", "3", "67% (2)", "0% (0)", "33% (1)"]
    cells = region(page, "Verdicts on pages").get_by_role("cell")
    expect(cells).to_have_text(["Deterioration", *shares, "low_spo2", *shares])
