"""The page in Chromium, when the API tells of other conditions than the shipped ones."""

import json
import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.time import HOUR
from stream_ee.events.inputs import Reading
from tests.web.page import press, region, serious_faults
from tests.web.site import ALERT, LOW, START, WATCH, WELL, admitted, readings

WALL = {"width": 1920, "height": 1080}
CUT = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(e => e.outerHTML)"
NONE = {}
SIX = {
    "bleed": "Major haemorrhage",
    "shock": "Shock",
    "bed": "<b>Sores</b>",
    "vap": "Ventilator-associated pneumonia",
    "ileus": "Ileus",
}

# The stream never ends, so it cannot be intercepted like the other answers.
STREAM = """
const fetchAny = fetch;
window.fetch = async (url, options) => {
  if (!url.startsWith("api/stream")) return fetchAny(url, options);
  const send = (stream) => stream.enqueue(new TextEncoder().encode(%s));
  const start = (stream) => (send(stream), setInterval(send, 3000, stream));
  return new Response(new ReadableStream({ start }));
};
"""


@pytest.fixture(scope="module")
def site(shared_site):
    for number in range(30):
        values = WELL | {"hr": {0: ALERT, 1: WATCH}.get(number % 10, LOW)}
        name = f"p{number}"
        shared_site.feed(admitted(name, bed=f"Bed {number}"), *readings(name, *[values] * 3))
    lactate = Reading(subject="p2", time=START + 5 * HOUR, values={"lactate": 1}, replayed=True)
    shared_site.feed(lactate)
    return shared_site


def declaring(labels, answer):
    """Each declared condition takes the place of sepsis, and the first has its alerts."""
    if isinstance(answer, list):
        gone = [each for each in answer if not labels and "sepsis" in json.dumps(each)]
        return [declaring(labels, each) for each in answer if each not in gone or "id" not in each]
    if not isinstance(answer, dict):
        return next(iter(labels), answer) if answer == "sepsis" else answer
    kept = {k: declaring(labels, v) for k, v in answer.items() if k not in ("sepsis", "aki")}
    return kept | {name: answer["sepsis"] for name in labels if "sepsis" in answer}


def stream(page, **events):
    text = "".join(f"event: {kind}\ndata: {json.dumps(data)}\n\n" for kind, data in events.items())
    page.add_init_script(STREAM % json.dumps(text))


def declare(page, site, labels):
    def answer(route):
        body = declaring(labels, route.fetch().json())
        if "api/ward" in route.request.url:
            body["conditions"] |= labels
        route.fulfill(json=body)

    page.route(re.compile(r"/api/(ward|stay)\?"), answer)
    tiles = declaring(labels, list(site.tiles().values()))
    stream(page, status=site.get("status"), subjects={"changed": tiles, "removed": []})
    page.reload()


@pytest.mark.parametrize("labels", [NONE, SIX], ids=["one", "six"])
def test_every_view_shows_the_declared_conditions_and_no_others(site, sign_in, labels):
    shown = ["Deterioration", *labels.values()]
    page = sign_in(site, viewport=WALL)
    declare(page, site, labels)
    expect(page.locator(".tile:not(.lead, .full)").last).to_be_visible()
    assert page.locator(".tile, .risks, .risk").evaluate_all(CUT) == []
    assert serious_faults(page) == []

    press(page, "All in full")
    expect(page.locator(".tile").first.locator(".condition")).to_have_text(shown)
    assert page.locator(".tile, .risk, .condition, .values :is(dt, dd)").evaluate_all(CUT) == []
    expect(page.locator("main")).not_to_contain_text(re.compile("Sepsis|AKI|KDIGO"))

    press(page, "Admit")
    expect(page.get_by_role("dialog").locator("fieldset .tick")).to_have_text(shown)
    page.get_by_role("dialog").get_by_label("Subject").fill("new")
    page.get_by_role("dialog").get_by_label("Bed", exact=True).fill("7A")
    page.get_by_label("Deterioration", exact=True).check()
    page.route("**/api/admissions?", lambda route: route.fulfill(status=422, json={}))
    with page.expect_request("**/api/admissions?") as sent:
        press(page, "Admit", page.get_by_role("dialog"))
    assert sent.value.post_data_json["known"] == ["deterioration"]
    press(page, "Cancel")

    page.locator(".tile[title=p0]").click()
    expect(page.locator(".verdict h2")).to_have_text(shown)
    for lane in "Heart rate", *(f"{label} risk" for label in labels.values()):
        expect(region(page, "Course")).to_contain_text(lane)
    expect(region(page, "Latest values")).not_to_contain_text("KDIGO")
    # An alert from before the profile changed keeps its name.
    expect(region(page, "Alerts").locator(".alert-name")).to_have_text(["Sepsis"])

    page.get_by_role("link", name="System").click()
    expect(region(page, "Input")).to_contain_text("Profile")
    expect(page.get_by_text("Track record")).to_have_count(0)


def test_a_stay_says_like_its_tile_that_the_vital_signs_are_older(site, sign_in):
    page = sign_in(site)
    page.get_by_role("searchbox").fill("p2")
    expect(page.locator(".tile[title=p2]")).to_contain_text("vitals 3 h ago")
    page.locator(".tile[title=p2]").click()
    expect(page.locator(".title")).to_contain_text("vitals 3 h ago")


def test_a_reload_says_why_the_ward_cannot_be_shown(site, sign_in):
    page = sign_in(site)
    page.route("**/api/ward?", lambda route: route.fulfill(status=503, json={"detail": "Busy."}))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Busy. Trying again.")
    expect(page.locator("main")).to_contain_text("The ward cannot be shown")
    page.unroute("**/api/ward?")
    expect(page.locator(".tile")).to_have_count(30)

    # A worker that is out of touch with its cluster sends its status, but no subjects.
    stream(page, status=site.get("status") | {"fault": "the cluster is out of reach"})
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The cluster is out of reach")
    expect(page.locator("main")).to_contain_text("The ward cannot be shown")
