"""Notices and pages under the shipped policy, where a risk must last until the next round."""

import re

import pytest
from playwright.sync_api import expect

from tests.processes import until
from tests.web.page import count_tones, press, region, serious_faults
from tests.web.site import ALERT, WATCH, WELL, readings
from tests.web.test_fhir import risks

SEPTIC = WELL | {"hr": ALERT}
TOO_NEW = "it has not lasted 50 min"


@pytest.fixture
def site(sites):
    return sites(profile="human")


def test_a_notice_says_why_and_is_raised_again_as_a_page(site):
    site.feed(*readings("p1", SEPTIC), *readings("p2", SEPTIC, SEPTIC))
    (notice,), (page,) = (site.get("alerts", tier=tier)["items"] for tier in ("notice", "page"))
    assert (notice["subject"], notice["tier"], notice["why_notice"]) == ("p1", "notice", TOO_NEW)
    assert (page["subject"], page["tier"], page["why_notice"]) == ("p2", "page", None)
    assert [(each["kind"], each["tier"], each["why_notice"]) for each in page["changes"]] == [
        ("raised", "notice", TOO_NEW),
        ("raised", "page", None),
    ]

    metrics = site.client(None).get("/metrics").text
    assert 'kind="raised",tier="notice"} 2.0' in metrics
    assert 'kind="raised",tier="page"} 1.0' in metrics

    def extensions(subject):
        found = (each.get("extension") for each in risks(site)[subject]["prediction"])
        return [[tuple(each.values()) for each in some] for some in found if some]

    assert extensions("p1") == [
        [("urn:stream-ee:tier", "notice"), ("urn:stream-ee:why-notice", TOO_NEW)]
    ]
    assert extensions("p2") == [[("urn:stream-ee:tier", "page")]]


def test_a_notice_ranks_under_an_answered_page_and_above_watch(site):
    site.feed(
        *readings("a", WELL | {"hr": WATCH, "temp": 39.5, "resp": 30}),
        *readings("b", SEPTIC | {"temp": 39.5}),
        *readings("c", SEPTIC, SEPTIC),
    )
    site.do(f"alerts/{site.tiles()['c']['alerts'][0]['id']}/acknowledge")
    assert list(site.tiles()) == ["c", "b", "a"]


def test_a_notice_is_in_plain_sight_and_silent_until_it_becomes_a_page(site, sign_in):
    page = sign_in(site)
    count_tones(page)
    press(page, "Sound off")
    until(lambda: page.evaluate("tones") == 1)
    site.feed(*readings("p1", SEPTIC))
    tile = page.locator(".tile")
    expect(tile).to_contain_text(re.compile(f"SepsisNotice.*No page: {TOO_NEW}"))
    expect(page.locator(".summary")).to_have_text("1 subject1 notice")
    expect(page.locator(".unanswered, .waiting, .is-alert, .is-paged, .tile button")).to_have_count(
        0
    )
    assert (page.title(), page.evaluate("tones"), serious_faults(page)) == ("stream-ee", 1, [])

    site.feed(*readings("p1", SEPTIC, first=1))
    expect(page.locator(".tile.unanswered")).to_contain_text("SepsisAlert")
    expect(tile).not_to_contain_text("No page")
    expect(page).to_have_title("(1) stream-ee")
    until(lambda: page.evaluate("tones") > 1)
    tile.get_by_role("link").click()
    history = re.compile(f"raised as a notice · {TOO_NEW}.*became a page")
    expect(region(page, "Alerts")).to_contain_text(history)


def test_a_notices_card_says_what_an_answer_does_and_offers_no_snooze(site, sign_in):
    site.feed(*readings("p1", SEPTIC))
    page = sign_in(site)
    page.get_by_role("link", name="p1").click()
    card = region(page, "Sepsis")
    expect(card).to_contain_text(f"No page: {TOO_NEW}. Once acknowledged, it pages only if")
    expect(card.get_by_role("button", name="Snooze")).to_have_count(0)
    press(page, "Already treating", card)
    expect(card.locator(".state")).to_contain_text("already treating")
    site.feed(*readings("p1", SEPTIC, first=1))
    expect(card).to_contain_text("No page: someone has answered its notice")


def test_the_system_view_says_which_tiers_each_destination_takes(sites, sign_in, dead_end):
    inbox = {"name": "inbox", "url": f"{dead_end}/inbox", "tiers": ["page", "notice"]}
    page = sign_in(sites(destination=[{"name": "pager", "url": dead_end}, inbox]))
    page.get_by_role("link", name="System").click()
    expect(page.locator(".destination")).to_contain_text(
        [re.compile("pager.*Pages: "), re.compile("inbox.*Pages and notices: ")]
    )
