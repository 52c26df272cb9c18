"""A wall of 200 subjects, as someone at the door sees it."""

import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE
from stream_ee.events.inputs import Discharge, Marker, Reading, Uncharted
from stream_ee.events.replayed import REPLAY_ENDS, replay_marker
from stream_ee.web import tile_cache
from stream_ee.web.views import tile
from tests.web.page import press, serious_faults
from tests.web.site import ALERT, LOW, START, WATCH, WELL, admitted, readings

WALL = {"width": 1920, "height": 1080}
SHOCK = WELL | {"sbp": 62, "dbp": 30, "map": 41}
HYPOXIC = WELL | {"spo2": 72}

DOOR_PX = 40
"""On a 55-inch screen, a capital of this size fills 16 minutes of arc from four metres."""

# Each piece of text that is drawn, with its size and its contrast as WCAG 2 defines it.
TEXTS = """tiles => tiles.flatMap((tile) => {
  const parts = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = ([r, g, b, a], under) => [r, g, b].map((c, i) => c * a + under[i] * (1 - a));
  const behind = (at) =>
    at ? over(parts(getComputedStyle(at).backgroundColor), behind(at.parentElement)) : [0, 0, 0];
  const linear = (c) => (c <= 10.3 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  return [...tile.querySelectorAll(":not(.spoken)")]
    .filter((each) => [...each.childNodes].some((node) => node.data?.trim()))
    .map((each) => {
      const { color, fontSize } = getComputedStyle(each);
      const ratio = light(over(parts(color), behind(each))) / light(behind(each));
      const contrast = Math.max(ratio, 1 / ratio);
      return { text: each.textContent, px: parseFloat(fontSize), contrast };
    });
})"""


def measured(name, values, *minutes_ago):
    return [Reading(subject=name, time=now() - ago * MINUTE, values=values) for ago in minutes_ago]


@pytest.fixture(scope="module")
def site(shared_site):
    stuck = [
        Reading(subject="stuck", time=now() - 5 * step * MINUTE, values=values | {"hr": 170})
        for step in range(12, 0, -1)
        for values in [{"sbp": 120 + step, "spo2": 97, "resp": 14, "temp": 37}]
    ]
    stays = {
        "shock": measured("shock", SHOCK, 60, 30, 1),
        "hypoxic": measured("hypoxic", HYPOXIC, 30, 1),
        "stuck": stuck,
        "old": measured("old", SHOCK | {"spo2": 72, "hr": 135}, 600, 541),
        "eased": [*measured("eased", SHOCK, 90, 60), *measured("eased", WELL, 1)],
        "potassium": measured("potassium", WELL | {"potassium": 7.6}, 180),
        "kidney": readings("kidney", WELL, *[WELL | {"creatinine": 6}] * 2),
    }
    for number in range(193):
        name = f"MRN-2026{number:04}"
        stays[name] = readings(
            name, *[WELL | {"hr": {3: ALERT, 7: WATCH}.get(number % 16, LOW)}] * 2
        )
    for bed, (name, events) in enumerate(stays.items(), 1):
        events.insert(0, admitted(name, bed=str(bed), unit=["MICU", "SICU"][bed % 2]))
    shared_site.feed(*(event for events in stays.values() for event in events))
    tiles = shared_site.tiles()
    for alert in tiles["shock"]["alerts"] + tiles["potassium"]["alerts"]:
        shared_site.do(f"alerts/{alert['id']}/acknowledge", verdict="acting")
    return shared_site


def test_present_danger_comes_before_what_is_old_or_has_eased(site):
    first = list(site.tiles().values())[:6]
    assert [(each["subject"], each["rank"]) for each in first] == [
        ("stuck", "unanswered_deterioration"),
        ("hypoxic", "unanswered_deterioration"),
        ("shock", "deterioration"),
        ("potassium", "deterioration"),
        ("eased", "unanswered_earlier_deterioration"),
        ("old", "unanswered_earlier_deterioration"),
    ]


def test_the_wall_reads_from_the_door(site, sign_in):
    def colour(name):
        who = page.locator(f".tile[title={name}]").locator(
            "xpath=self::*[contains(@class,'small')] | .//*[@class='headline']"
        )
        return who.evaluate("each => getComputedStyle(each).backgroundColor")

    page = sign_in(site, viewport=WALL)
    tiles, leads = page.locator(".tile"), page.locator(".lead")
    expect(tiles).to_have_count(200)
    expect(tiles.last).to_be_in_viewport(ratio=1)
    expect(leads.locator(".place")).to_have_text(["1", "2", "3"])
    expect(leads.locator("strong")).to_have_text(["SICU 3", "MICU 2", "SICU 1"])
    expect(leads.locator(".headline")).to_contain_text(["HR 170", "SpO₂ 72", "BP 62/30"])
    large = leads.locator("strong, .headline").evaluate_all(TEXTS)
    assert len(large) >= 6
    assert min(each["px"] for each in large) >= DOOR_PX

    texts = tiles.evaluate_all(TEXTS)
    assert [each for each in texts if each["px"] < 12 or each["contrast"] < 4.5] == []
    assert "170↑" in [each["text"] for each in texts]

    assert colour("shock") == colour("hypoxic")
    assert len({colour(name) for name in ("shock", "old", "kidney")}) == 3
    expect(page.locator(".tile[title=old]")).to_contain_text("SpO₂ 72 critical (9 h ago)")
    expect(page.locator(".tile[title=potassium]")).to_contain_text("7.6 critical (3 h ago)")
    expect(page.locator(".tile[title=eased]")).to_contain_text(
        re.compile(r"pressure \d+ \(.* ago\)")
    )
    expect(leads.first).to_contain_text(site.tiles()["stuck"]["conditions"]["aki"]["note"])

    calm = page.locator(".bare-band").bounding_box()
    assert page.locator(".bare").count() == 169
    assert calm["height"] < WALL["height"] / 4
    counts = re.findall(r"\d+", page.locator(".summary").inner_text())
    assert counts == ["200", "4", "15", "12"]

    press(page, "Key")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Notice.*KDIGO.*NEWS2"))
    assert serious_faults(page) == []
    press(page, "Close")
    page.get_by_role("searchbox").fill("MRN")
    expect(page.locator(".tile[title=MRN-20260000] .name")).to_be_visible()


def test_a_value_grows_old_with_no_new_event(site, monkeypatch):
    assert site.tiles()["shock"]["rank"] == "deterioration"
    for module in tile, tile_cache:
        monkeypatch.setattr(module, "now", lambda: now() + 2 * HOUR)
    assert site.tiles()["shock"]["rank"] == "earlier_deterioration"


def test_what_has_not_paged_can_still_come_first(sites):
    site = sites()
    failing = WELL | {"hr": 99, "sbp": 76, "spo2": 88, "resp": 32}
    for name in "failing", "known", "doubted":
        site.feed(*readings(name, WELL))
    site.do("known", subject="known", condition="deterioration", reason="AF")
    site.feed(*readings("known", HYPOXIC, HYPOXIC, first=1), *readings("failing", failing, first=1))
    site.feed(*readings("doubted", WELL | {"hr": ALERT}, first=1))
    site.do(f"alerts/{site.tiles()['doubted']['alerts'][0]['id']}/acknowledge", verdict="not_real")
    assert [(name, each["rank"]) for name, each in site.tiles().items()] == [
        ("known", "critical_value"),
        ("failing", "critical_value"),
        ("doubted", "watch"),
    ]


def test_a_flag_names_its_alert_unless_the_headline_is_that_alerts(sites, sign_in):
    site = sites()
    site.feed(*measured("a", WELL | {"hr": ALERT, "potassium": 8.1}, 3, 2, 1))
    page = sign_in(site)
    expect(page.locator(".flag")).to_have_text("unacknowledged")
    (first,) = site.get("alerts", condition="deterioration")["items"]
    site.do(f"alerts/{first['id']}/acknowledge")
    expect(page.locator(".flag")).to_have_text("Sepsis: unacknowledged")
    expect(page.locator(".headline")).to_contain_text("8.1")


def test_a_headline_gives_what_waits_and_a_lead_that_widens_refuses_a_tap(sites, sign_in):
    site, kidney = sites(), {"creatinine": 6}
    site.feed(*readings("a", WELL, HYPOXIC | kidney), *readings("b", WELL, WELL | kidney))
    site.do("known", subject="a", condition="deterioration", known=True, reason="heart defect")
    site.do(f"alerts/{site.tiles()['b']['alerts'][0]['id']}/acknowledge")
    site.feed(Uncharted(subject="b", reasons=("potassium: 8.5 may be critical. It has no unit",)))
    site.feed(*measured("c", WELL | {"hr": ALERT}, 200))
    page = sign_in(site, viewport={"width": 1920, "height": 500})
    headlines = page.locator(".headline")
    expect(headlines).to_have_text(
        ["AKI: KDIGO stage 3", "Potassium: 8.5 may be critical", "Sepsis: heart rate 140 (3 h ago)"]
    )

    page.evaluate("() => { const later = performance.now() + 5000; performance.now = () => later }")
    site.feed(Discharge(subject="b", time=START + 2 * HOUR))
    expect(headlines).to_have_count(2)
    press(page, "Not real", page.locator(".lead").first)
    expect(page.get_by_role("status")).to_contain_text("Not acknowledged")

    site.feed(*measured("d", WELL, 200, 2), *measured("d", WELL | {"hr": ALERT}, 100))
    site.do("voids", subject="d", first=now() - 5 * MINUTE, last=now(), reason="wrong patient")
    expect(headlines.nth(2)).to_have_text("Sepsis: alert level")


def test_the_page_says_when_a_replay_has_ended(sites, sign_in):
    site = sites()
    for name in "a", "b":
        site.feed(*readings(name, WELL), Marker(subject=name, time=START, label=replay_marker(1)))
    page = sign_in(site)
    header, banners = page.locator("#header"), page.locator("#banners")
    site.feed(Marker(subject="a", time=START, label=REPLAY_ENDS))
    expect(page.locator(".tile[title=a]")).to_contain_text("replay ended")
    expect(header).to_contain_text("Replay")
    expect(banners).to_be_empty()
    site.feed(Discharge(subject="b", time=START))
    expect(banners).to_contain_text("The replay has ended")
    site.feed(*readings("a", WELL, first=1))
    expect(banners).to_be_empty()
    expect(header).not_to_contain_text("Replay")
