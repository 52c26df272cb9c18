"""The handover, as the nurse who comes on shift reads it."""

import re

import pytest
from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE, iso
from stream_ee.events.inputs import Admission, Marker, Reading, Uncharted
from stream_ee.events.replayed import replay_marker
from tests.web.page import press, serious_faults
from tests.web.site import ALERT, WELL, Site

END = now() // MINUTE * MINUTE


def ago(hours):
    return END - round(hours * HOUR)


def stay(name, bed, hours, unit="MICU", **more):
    """Well, each hour. `more` has other values for some hours, as in `h3={"hr": 120}`."""
    yield Admission(subject=name, time=ago(hours), bed=bed, unit=unit)
    for hour in range(hours, -1, -1):
        yield Reading(subject=name, time=ago(hour), values=WELL | more.get(f"h{hour}", {}))


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("handover") / "data", shadow=["aki"]).start()
    site.add_user("Ann", units=["MICU"])
    site.feed(
        *stay("calm", "2", 14, h1={"hr": 55}, h0={"hr": 56}),
        *stay("elsewhere", "1", 2, "SICU", h0={"hr": ALERT}),
        *stay("gone", "3", 2, h0={"hr": ALERT}),
        *stay("missed", "5", 1, h0={"hr": ALERT}),
        *list(stay("sim-pig-1", "4", 2, h1={"noradrenaline": 0.02}))[:-1],
        *stay(
            "<b>ill",
            "9",
            16,
            h15={"noradrenaline": 0.1, "ventilation": 0, "fluids": 900, "antibiotic": 1},
            h14={"potassium": 4, "vasopressin": 0.03},
            h8={"temp": 39.5, "fluids": 500, "antibiotic": 1, "ventilation": 1},
            h5={"noradrenaline_per_min": 20, "fluids": 250, "vasopressin": 0},
            h0={"hr": ALERT, "potassium": 7.8, "creatinine": 9, "noradrenaline_per_min": 12},
        ),
        Marker(subject="<b>ill", time=ago(13), label="last shift's"),
        Marker(subject="<b>ill", time=ago(4), label="CT"),
        Marker(subject="elsewhere", time=ago(2), label=replay_marker(-2678149121000)),
        Admission(subject="left", time=ago(3), unit="SICU"),
        Uncharted(subject=None, reasons=("potassium in ICU 7: 8.5 is critical",)),
    )
    for alert in site.get("alerts", subject="<b>ill", condition="sepsis")["items"]:
        site.do(f"alerts/{alert['id']}/acknowledge", role="Ann", verdict="acting", note="cultures")
    site.do("details", subject="<b>ill", bed="10")
    site.do("readings", role="Ann", subject="sim-pig-1", values={"comfort_care": "yes"})
    site.do("readings", subject="sim-pig-1", values={"hr": 150, "sbp": 110})
    site.feed(Reading(subject="sim-pig-1", time=ago(0.5), values={"noradrenaline": 0.2}))
    for on in True, False:
        site.do("known", role="Ann", subject="gone", condition="sepsis", reason="AF", known=on)
    for word in "yes", "no":
        site.do("readings", role="Ann", subject="gone", values={"comfort_care": word})
    site.do("discharges", subject="gone")
    site.do("discharges", subject="missed")
    site.do("discharges", subject="left", time=ago(2))
    yield site
    site.stop()


def test_the_sheet_tells_the_shift_and_prints_in_black_on_white(ward, sign_in):
    page = sign_in(ward, "Ann", timezone_id="UTC")
    page.get_by_role("link", name="Handover").click()
    rows = page.locator(".sheet tbody tr")
    expect(rows.locator("th a")).to_have_text(["<b>ill", "sim-pig-1", "calm", "gone", "missed"])
    nobodys, ill, comforted, calm, gone, missed = rows.all()
    expect(nobodys).to_contain_text(re.compile("Uncharted value .*unacknowledged.*ICU 7"))

    def at(hours):
        return rf"(\w+ \d+ )?{iso(ago(hours))[11:16]}"

    for said in (
        r"Sepsis low → alert \(73%\)",
        r"Sepsis page, .*acknowledged by Ann · acting on it · cultures",
        r"Potassium 4\.0 → 7\.8 mmol/L \(critical",
        r"HR 80 → 140",
        r"Temp 37\.0 \(reached 39\.5\)",
        rf"Mechanical ventilation no → yes \(since {at(8)}\)",
        rf"Noradrenaline 0\.1 µg/kg/min → 20 \({at(5)}\) → 12 µg/min \({at(0)}\)",
        rf"Vasopressin 0\.03 U/min → stopped \({at(5)}\)",
        r"Intravenous fluids 750 mL",
        rf"Antibiotic given {at(8)}(?!,)",
        rf"Events{at(4)} CT · .* moved from MICU 9$",
    ):
        expect(ill).to_contain_text(re.compile(said))
    for said in (
        rf"nobody is paged \(Ann, .*{at(2)} admitted",
        rf"\d: HR 150 Sys 110 · {at(1)}: SpO₂ 97 Temp 37\.0 MAP 85 Dia 68 Resp 14",
        r"Deterioration watch \((Heart rate 150|On vasopressors)",
        r"Sepsis alert that paged nobody",
        rf"Noradrenaline started 0\.02 \({at(1)}\) → 0\.2 µg/kg/min \({at(0.5)}\)",
    ):
        expect(comforted).to_contain_text(re.compile(said))
    expect(calm).to_contain_text(re.compile(rf"{at(0)}: HR 56 .* BP 120/68"))
    expect(gone.locator(".change")).to_contain_text(
        [
            "marked as known by Ann · AF",
            "unmarked as known by Ann · page sent",
            "comfort care started by Ann",
            "comfort care ended by Ann · page sent",
        ]
    )
    expect(missed).to_contain_text(re.compile("Discharged .*Sepsis page, .*never acknowledged"))
    expect(page.locator("thead")).to_contain_text(
        re.compile("MICU.*printed by Ann.*Simulated data")
    )
    assert "AKI" not in page.locator("tbody").inner_text()
    assert serious_faults(page) == []

    page.evaluate("() => { window.print = () => document.body.append('On paper'); }")
    press(page, "Print")
    expect(page.locator("body")).to_contain_text("On paper")
    query = "SELECT action, subject FROM audit WHERE user = 'Ann' AND action != 'listed'"
    audited = ward.on_loop(lambda: ward.daemon.store.db.execute(query).fetchall())
    assert sorted(audited) == [
        (action, name)
        for action in ("printed on a handover", "saw on a handover")
        for name in ("<b>ill", "calm", "gone", "missed", "sim-pig-1")
    ]

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 710, "height": 1000})  # A4, less its margins.
    colours = "all => [...new Set(all.map((each) => getComputedStyle(each).color))]"
    assert page.locator(".sheet *").evaluate_all(colours) == ["rgb(0, 0, 0)"]
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.get_by_role("button")).to_have_count(0)
    assert calm.bounding_box()["height"] < 30

    page.emulate_media(media="screen")
    page.get_by_label("Shift").select_option("24")
    expect(ill).to_contain_text(re.compile("1650 mL.*last shift's"))


def test_a_unit_and_shadow_mode_narrow_it(ward):
    def seen(role, **query):
        found = ward.get("handover", role, **query)
        alerts = {(each["subject"], each["condition"]) for each in found["alerts"]}
        alerts.remove((None, "uncharted"))  # It may be any unit's.
        return alerts, {c for each in found["subjects"] for c in each["levels_before"]}

    assert seen("viewer", unit="sicu")[0] == {("elsewhere", "sepsis")}
    assert seen("Ann", unit="sicu") == (set(), set())
    for role, sees in ("viewer", False), ("researcher", True):
        alerts, levels = seen(role)
        assert (("<b>ill", "aki") in alerts, "aki" in levels) == (sees, sees)
    assert ward.client().get("/api/handover?hours=0").status_code == 422


def test_a_discharge_and_a_marker_read_as_on_the_subject_s_page(ward):
    found = ward.get("handover", unit="SICU")
    assert found["discharged"] == [{"subject": "left", "time": iso(ago(2))}]
    assert [each["label"] for each in found["subjects"][0]["markers"]] == ["Replay begins"]
