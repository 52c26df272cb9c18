import math

import pytest

from stream_ee.clinical.time import HOUR, iso
from stream_ee.events.inputs import Discharge
from stream_ee.web import tile_cache
from tests.processes import until
from tests.web.site import ALERT, LOW, START, WATCH, WELL, admitted, hourly, readings


def changes(site, role="responder"):
    return (data for kind, data in site.events(role) if kind == "subjects")


def test_the_most_urgent_come_first(site):
    for name, rate in {"a": LOW, "c": WATCH, "d": ALERT, "e": ALERT, "f": ALERT}.items():
        site.feed(*readings(name, WELL | {"hr": rate}))
    site.feed(admitted("b"))
    site.do(f"alerts/{site.tiles()['d']['alerts'][0]['id']}/acknowledge")
    site.do("known", subject="f", condition="sepsis", reason="on antibiotics")
    assert list(site.tiles()) == ["e", "d", "c", "f", "b", "a"]


def test_a_tile_holds_the_risk_its_trend_and_each_latest_value(site):
    site.feed(
        admitted("p1", bed="4B"), *hourly("p1", LOW, temp=38.6), *hourly("p1", WATCH, first=13)
    )
    tile = site.tiles()["p1"]
    assert tile["bed"] == "4B"
    assert tile["conditions"]["sepsis"]["level"] == "watch"
    assert tile["conditions"]["aki"]["level"] == "unknown"
    expected = [1 / (1 + math.exp(5)), 1 / (1 + math.exp(2))]
    assert tile["trend"]["risks"]["sepsis"] == pytest.approx(expected, abs=1e-5)
    assert [(v["text"], v["time"], v["beyond"], v["expired"]) for v in tile["values"]] == [
        ("110", iso(START + 13 * HOUR), "high", False),
        ("38.6", iso(START), "high", True),
    ]


def test_voided_readings_leave_the_trend(site):
    site.feed(*hourly("p1", LOW, ALERT, LOW))
    site.do("voids", subject="p1", first=START + HOUR, last=START + HOUR, reason="wrong patient")
    assert site.tiles()["p1"]["trend"]["times"] == [iso(START), iso(START + 2 * HOUR)]


def test_pages_hold_every_subject_once(site):
    names = [f"p{number}" for number in range(7)]
    site.feed(*(reading for name in names for reading in hourly(name, ALERT)))
    site.feed(*(Discharge(subject=name, time=START) for name in names[:4]))
    for path, expected in (
        ("subjects", names[4:]),
        ("subjects/discharged", names[:4]),
        ("alerts", names),
    ):
        found, cursor = [], {}
        while cursor.get("cursor", True):
            page = site.get(path, limit=2, **cursor)
            found, cursor = [*found, *page["items"]], {"cursor": page["next"]}
        assert sorted(item["subject"] for item in found) == expected


def test_the_stream_sends_everyone_and_then_only_what_changed(site):
    site.feed(*hourly("a", LOW), *hourly("b", LOW))
    stream = changes(site)
    assert [tile["subject"] for tile in next(stream)["changed"]] == ["a", "b"]
    site.feed(*hourly("b", ALERT, first=1))
    (tile,) = next(stream)["changed"]
    assert (tile["subject"], tile["alerts"][0]["state"]) == ("b", "raised")
    site.feed(Discharge(subject="a", time=START))
    assert next(stream) == {"changed": [], "removed": ["a"]}


def test_a_tile_is_made_only_for_a_subject_that_changed_and_only_when_asked(site, monkeypatch):
    made, tile = [], tile_cache.tile
    monkeypatch.setattr(
        tile_cache, "tile", lambda *given: made.append(given[1].name) or tile(*given)
    )
    site.feed(*hourly("a", LOW), *hourly("b", LOW))
    assert not made
    site.tiles()
    for reading in hourly("b", LOW, LOW, LOW, first=1):
        site.feed(reading)
    site.tiles()
    assert sorted(made) == ["a", "b", "b"]


def test_a_silent_subject_says_so(sites):
    site = sites(expected_interval_minutes=0.001)
    site.feed(*hourly("p1", LOW))
    tile = until(lambda: (tile := site.tiles()["p1"])["silent"] and tile)
    assert [alert["condition"] for alert in tile["alerts"]] == ["no_data"]
    assert tile["rank"] == "unanswered_no_data"
