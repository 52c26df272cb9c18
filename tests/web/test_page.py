"""The page, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.time import HOUR, MINUTE, iso
from stream_ee.events.inputs import Marker, Reading
from tests.processes import STREAM_EE, free_port, table, until
from tests.web.page import count_tones, press, region, submit
from tests.web.site import ALERT, LOW, START, WATCH, admitted, hourly, one_channel_model

PHONE = {"width": 360, "height": 740}

LAB = """
extends = "swine"
baseline_minutes = false
[channels.il6]
label = "IL-6 <b>"
unit = "pg/mL"
high = 50
[channels.ngal]
unit = "ng/mL"
"""


def test_in_the_demo_a_pig_turns_red_and_its_acknowledgement_reaches_the_receiver(visit, tmp_path):
    log, link = tmp_path / "log", tmp_path / "data" / "sign-in-link"
    with log.open("w") as out:
        command = [STREAM_EE, "demo", "--speed", "3000", "--data-dir", link.parent]
        demo = subprocess.Popen(command, stdout=out, stderr=out)
    try:
        until(lambda: link.exists() or demo.poll() is not None)
        page = visit(link.read_text().strip())
        expect(page.get_by_text("Simulated model")).to_be_visible()
        assert "token" not in page.url
        red = page.get_by_role("link").filter(has_text=re.compile(r"unacknowledged.*SepsisAlert"))
        red.first.click()

        sepsis = region(page, "Sepsis")
        expect(sepsis.get_by_role("listitem").first).to_contain_text(re.compile(r"\d"))
        expect(sepsis).to_contain_text("trained on simulated data")
        expect(region(page, "Course")).to_contain_text("infusion started")
        press(page, "Acknowledge", sepsis)
        page.get_by_label("Note").fill("seen, cultures sent")
        submit(page, "Acknowledge")
        expect(region(page, "Alerts")).to_contain_text("acknowledged by operator · seen, cultures")
        pig = page.get_by_role("heading", level=1).text_content()[-10:]
        until(lambda: re.search(rf"(?i)verified.*acknowledged.*{pig}", log.read_text()))
        assert link.read_text().split("=")[1].strip() not in log.read_text()
    finally:
        demo.terminate()
        demo.wait()


def test_a_viewer_signs_in_cannot_act_and_is_signed_out_when_revoked(site, visit):
    site.feed(*hourly("p1", ALERT))
    page = visit(site.url)
    page.get_by_label("Token").fill(f" {site.token('viewer')} ")
    assert "p1" not in page.content()
    press(page, "Sign in")
    page.get_by_role("link", name="p1").click()
    expect(region(page, "Readings")).to_contain_text("140")
    buttons = page.get_by_role("button")
    expect(buttons).to_have_text(["Sound off", "Download CSV", "Sign out"])
    with page.expect_download() as download:
        press(page, "Download CSV")
    assert table(download.value.path().read_text())[0]["sepsis_level"] == "alert"

    site.revoke("viewer")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert "p1" not in page.content()


def test_a_lost_daemon_cannot_be_missed_and_the_page_recovers(site, sign_in):
    site.feed(*hourly("p1", LOW))
    page = sign_in(site)
    expect(page.locator(".tile")).to_contain_text("SepsisLow")
    site.stop()
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    expect(page).to_have_title(re.compile("NO CONNECTION"))
    expect(page.locator(".tile")).to_contain_text("SepsisUnknownno connection")
    expect(page.locator(".is-low")).to_have_count(0)
    site.start()
    site.feed(*hourly("p1", WATCH, first=1))
    expect(page.locator(".tile")).to_contain_text("SepsisWatch")
    expect(page.get_by_role("alert")).to_be_empty()


def test_the_wall_comes_back_after_a_proxy_has_refused_it(site, visit):
    page = visit(site.url)
    page.route("**/api/ward?*", lambda route: route.fulfill(status=403), times=1)
    page.goto(f"{site.url}/#token={site.token()}")
    expect(page.get_by_text("Nobody is on the ward")).to_be_visible()


def test_a_connection_that_falls_silent_counts_as_lost(site, sign_in):
    page = sign_in(site)
    page.clock.install()
    page.reload()
    expect(page.get_by_text("Nobody is on the ward")).to_be_visible()
    with site.frozen():
        banner = page.get_by_text("No connection")
        until(lambda: page.clock.fast_forward(9000) or banner.is_visible())


def test_without_the_broker_nothing_looks_low(sites, sign_in):
    site = sites(broker=f"mqtt://127.0.0.1:{free_port()}", broker_grace_seconds=0.1)
    site.feed(*hourly("p1", LOW))
    page = sign_in(site)
    expect(page.get_by_role("alert")).to_contain_text("No readings are coming in")
    expect(page.locator(".tile")).to_contain_text("SepsisUnknownreadings have stopped")
    press(page, "Acknowledge")
    submit(page, "Acknowledge")
    assert site.get("status")["broker_down"]["state"] == "acknowledged"


def test_an_alert_is_acknowledged_with_the_keyboard_alone_while_tiles_move(site, sign_in):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError("Tab never reaches it")

    site.feed(*hourly("p1", LOW), *hourly("p2", LOW))
    page = sign_in(site)
    tab_to(page.get_by_role("link", name="p2"))
    site.feed(*hourly("p2", ALERT, first=1))
    expect(page.locator(".tile").first).to_contain_text("p2")
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("button", name="Acknowledge"))
    page.keyboard.press("Enter")
    page.keyboard.type("on my way\n")
    expect(region(page, "Alerts")).to_contain_text("acknowledged by responder · on my way")


def test_users_text_stays_text(site, sign_in):
    name, markup = "../<script>x</script>?a#b", '<a href="https://example.org">x</a><img src=x>'
    site.feed(admitted(name, bed=markup), *hourly(name, LOW, ALERT))
    site.feed(Marker(subject=name, time=START + HOUR, label=markup[:35]))
    site.do(f"alerts/{site.tiles()[name]['alerts'][0]['id']}/acknowledge", note=markup)
    page = sign_in(site)
    page.get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(markup + name)
    expect(region(page, "Course")).to_contain_text(markup[:35])
    expect(region(page, "Alerts")).to_contain_text(markup)
    expect(page.locator("main").locator("script, img, a")).to_have_count(0)


def test_a_lab_types_its_own_channels_on_a_phone_with_no_broker(sites, sign_in, tmp_path):
    (tmp_path / "lab.toml").write_text(LAB)
    site = sites(profile=tmp_path / "lab.toml", models={"sepsis": one_channel_model("il6", 50, 10)})
    page = sign_in(site, viewport=PHONE, timezone_id="Asia/Kolkata")
    press(page, "Admit")
    page.get_by_label("Subject", exact=True).fill("pig 7")
    submit(page, "Admit")

    press(page, "Enter reading")
    page.get_by_role("textbox", name="IL-6 <b>", exact=True).fill("9o")
    page.get_by_label("Ngal", exact=True).fill("1,5")
    press(page, "Save reading")
    expect(page.get_by_role("dialog")).to_contain_text("IL-6 <b> '9o' is not a number")
    page.get_by_role("textbox", name="IL-6 <b>", exact=True).fill("90")
    submit(page, "Save reading")
    expect(region(page, "Sepsis")).to_contain_text("IL-6 <b> 90")
    expect(region(page, "AKI")).to_contain_text("Unknown")
    expect(region(page, "Course")).to_contain_text("IL-6 <b>")
    expect(region(page, "BLS time circles")).to_contain_text("over 50 in 1 of 1 slot")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    page.get_by_role("button", name="Correct the reading").click()
    page.get_by_role("textbox", name="IL-6 <b>", exact=True).fill("19")
    submit(page, "Save correction")
    page.get_by_role("button", name="Void the reading").click()
    page.get_by_role("dialog").get_by_label("What").select_option("ngal")
    page.get_by_label("Reason").fill("haemolysed")
    submit(page, "Void")
    assert [r["values"] for r in site.get("readings", subject="pig 7")["items"]] == [{"il6": 19}]
    page.get_by_role("link", name="Ward").click()
    expect(page.locator(".tile dt")).to_have_text(["IL-6 <b>"])


def test_the_other_actions_reach_the_journal_at_the_browsers_local_time(site, sign_in):
    site.feed(*hourly("p1", LOW, LOW + 1, ALERT))
    page = sign_in(site, timezone_id="Asia/Kolkata")
    local = iso(START + HOUR + 330 * MINUTE)[:16]
    page.get_by_role("link", name="p1").click()
    for opens, fields, verb in [
        ("Snooze", {}, "Snooze"),
        ("Move bed", {"New bed": "9C"}, "Move"),
        ("Details", {"Weight": "70"}, "Save"),
        ("Add marker", {"What happened": "fluids given", "Time": local}, "Add marker anyway"),
        ("Void a span", {"From": local, "To": local, "Reason": "wrong patient"}, "Void"),
        ("Mark as known", {"Reason": "treated"}, "Mark as known anyway"),
        ("Discharge", {}, "Discharge anyway"),
    ]:
        page.get_by_role("button", name=opens).first.click()
        for label, text in fields.items():
            page.get_by_role("dialog").get_by_label(re.compile(f"^{label}")).fill(text)
        if verb.endswith(" anyway"):
            press(page, verb.removesuffix(" anyway"), page.get_by_role("dialog"))
        submit(page, verb)
    expect(region(page, "Actions").get_by_role("row")).to_have_count(1 + 6)
    expect(region(page, "Alerts")).to_contain_text("snoozed by responder")
    stay = site.get("stay", subject="p1")
    assert (stay["bed"], stay["weight_kg"], stay["discharged"]) == ("9C", 70, True)
    assert stay["markers"] == [{"time": iso(START + HOUR), "label": "fluids given"}]
    assert stay["channels"][0]["values"] == [LOW, ALERT]
    page.get_by_role("link", name="Discharged").click()
    expect(page.get_by_role("link", name="p1")).to_be_visible()


def test_the_system_view_shows_refusals_and_retries_a_test(sites, sign_in, broker, receiver):
    receiver.answer = lambda _: (429, {"Retry-After": "3000"})
    site = sites(broker=broker.url, webhook=[receiver.url])
    until(lambda: not site.daemon.fault)
    broker.publish([("stream-ee/p1/readings", {"time": START, "values": {"hr": 80, "temp": 3}})])
    page = sign_in(site)
    page.get_by_role("link", name="System").click()
    expect(region(page, "Input")).to_contain_text("Working")
    expect(region(page, "Refused messages and values")).to_contain_text(
        "Temperature 3 is not plausible"
    )
    region(page, "Destinations").get_by_role("button", name="Test").click()
    expect(page.get_by_role("alert")).to_contain_text("Notifications are not reaching")
    receiver.answer = lambda _: 204
    press(page, "Retry all")
    expect(region(page, "Deliveries").get_by_role("cell", name="delivered")).to_be_visible()
    assert receiver.got("test", by="responder")


def test_a_condition_in_shadow_is_not_shown_as_low(sites, sign_in):
    site = sites(shadow=["aki"])
    site.feed(*hourly("p1", ALERT, creatinine=1))
    tile = sign_in(site, "viewer").locator(".tile")
    expect(tile).to_contain_text(re.compile("SepsisAlert.*AKIHidden"))

    site = sites(shadow=["deterioration", "sepsis", "aki"])
    site.feed(*(each for number in range(13) for each in hourly(f"p{number}", ALERT)))
    tile.page.goto(f"{site.url}/#token={site.token()}")
    expect(tile.locator(".is-hidden")).to_have_count(13)


def test_sound_is_off_until_chosen_and_then_tells_of_an_alert(site, sign_in):
    page = sign_in(site)
    count_tones(page)
    site.feed(*hourly("p1", ALERT))
    expect(page).to_have_title("(1) stream-ee")
    assert page.evaluate("tones") == 0
    press(page, "Sound off")
    expect(page.get_by_role("button", name="Sound on")).to_be_visible()
    until(lambda: page.evaluate("tones") > 1)


def test_a_reading_with_many_channels_can_be_corrected_without_scrolling_sideways(site, sign_in):
    values = {"hr": 80, "spo2": 97, "temp": 37, "map": 80, "resp": 14, "bun": 15, "sodium": 140}
    site.feed(Reading(subject="p1", time=START, values=values | {"glucose": 99, "platelets": 250}))
    page = sign_in(site, viewport=PHONE)
    page.get_by_role("link", name="p1").click()
    void = page.get_by_role("button", name="Void the reading").bounding_box()
    assert void["x"] + void["width"] <= PHONE["width"]


def test_two_alerts_and_their_treatment_have_labels_that_do_not_overlap(site, sign_in):
    site.feed(*hourly("p1", LOW), *hourly("p1", ALERT, first=9, creatinine=9))
    site.feed(Marker(subject="p1", time=START + 9 * HOUR, label="fluids given"))
    page = sign_in(site)
    page.get_by_role("link", name="p1").click()
    labels = region(page, "Course").get_by_text(re.compile("^(▲|fluids)"))
    expect(labels).to_have_count(3)
    top, middle, bottom = sorted(label.bounding_box()["y"] for label in labels.all())
    assert min(middle - top, bottom - middle) > 12


@pytest.mark.parametrize("size", [(1920, 1080), (1366, 768), (390, 844)])
def test_a_tiles_values_keep_apart_on_a_full_ward(site, sign_in, size):
    values = {"hr": 135, "spo2": 100, "temp": 39.6, "sbp": 100, "dbp": 80, "map": 104, "resp": 32}
    site.feed(*(Reading(subject=f"p{n}", time=START, values=values) for n in range(24)))
    page = sign_in(site, viewport=dict(zip(("width", "height"), size, strict=True)))
    shown = page.locator(".tile").first.locator("dd.value")
    expect(shown).to_have_count(6)
    assert shown.evaluate_all("all => all.map(v => v.scrollWidth - v.clientWidth)") == [0] * 6
