import numpy as np
import pytest
from scipy.special import expit

from stream_ee.clinical.time import HOUR, MINUTE, SECOND, iso
from stream_ee.entropy import SignatureStream, bls_profile, eigen_entropy
from stream_ee.events.inputs import Discharge, Reading
from stream_ee.web import chunks, course
from stream_ee.web.views.series import MOST_POINTS
from tests.processes import table
from tests.web.site import ALERT, LOW, START, WATCH, admitted, hourly


def test_a_stay_says_why_and_holds_its_entropy(site):
    rows = np.random.default_rng(0).normal([90, 80, 18], [15, 8, 3], (24, 3)).round()
    rows[-1, 0] = ALERT
    for hour, (rate, pressure, breaths) in enumerate(rows.tolist()):
        site.feed(*hourly("p1", rate, first=hour, map=pressure, resp=breaths))
    stay = site.get("stay", subject="p1")

    assert stay["reasons"]["sepsis"][0].startswith("heart rate 140")
    assert stay["eigen_entropy"]["values"][-1] == pytest.approx(eigen_entropy(rows), abs=1e-6)
    events = (rows[:, 0] < 51) | (rows[:, 0] > 90)
    assert stay["circles"][0]["slots"] == events.tolist()
    assert stay["circles"][0]["profile"] == pytest.approx(bls_profile(events))

    # A signature is drawn at the slot where a stream would first know it.
    stream, known = SignatureStream(), {}
    for hour, row in enumerate(rows):
        stream.update(row)
        for scale, values in stream.signatures().items():
            if len(values):
                known.setdefault(scale, {}).setdefault(len(values), (hour, values[-1]))
    assert len(stay["signatures"]) == 10
    for signature in stay["signatures"]:
        hours, values = zip(*known[signature["scale"]].values(), strict=True)
        assert signature["times"] == [iso(START + hour * HOUR) for hour in hours]
        assert signature["values"] == pytest.approx(values)


def test_a_pig_has_its_own_baseline(sites):
    site = sites(profile="swine")
    site.feed(*hourly("pig", 90, 100, 150))
    stay = site.get("stay", subject="pig")
    assert stay["baseline"] == {"first": iso(START), "last": iso(START + HOUR)}
    assert stay["channels"][0]["baseline"] == 95


def monitor(rates, first=0):
    """One every ten seconds from `START`."""
    return [
        Reading(subject="p1", time=START + step * 10 * SECOND, values={"hr": rate})
        for step, rate in enumerate(rates, first)
    ]


@pytest.mark.parametrize("hindsight", [True, False])
def test_a_long_stay_is_thinned_and_keeps_its_extremes(site, monkeypatch, hindsight):
    monkeypatch.setattr(course, "MOST_RESCORED", 3000 if hindsight else 2000)
    monkeypatch.setattr(chunks, "CHUNK", 1100)
    rates = [LOW + step % 7 for step in range(2500)]
    rates[1234], rates[77] = 190, 31
    site.feed(*monitor(rates))
    stay = site.get("stay", subject="p1")
    (trace,), risks = stay["channels"], stay["risks"]["sepsis"]
    assert (min(trace["values"]), max(trace["values"]), trace["thinned"]) == (31, 190, True)
    assert stay["hindsight"] == hindsight
    assert MOST_POINTS / 2 < len(risks["times"]) <= MOST_POINTS
    assert risks["times"][-1] == trace["times"][-1] == stay["time"]

    times = [iso(each.time) for each in monitor(rates)[2000:2300]]
    (zoomed,) = site.get("stay", subject="p1", first=times[0], last=times[-1])["channels"]
    shown = dict(zip(zoomed["times"], zoomed["values"], strict=True))
    assert [shown[time] for time in times] == rates[2000:2300]
    assert (min(shown.values()), max(shown.values())) == (31, 190)

    found = site.get("readings", subject="p1", search="hr 31")["items"]
    assert [item["time"] for item in found] == [iso(START + 770 * SECOND)]
    across_pieces = site.get("readings", subject="p1", search="hr 86", limit=500)["items"]
    assert len({item["time"] for item in across_pieces}) == rates.count(86)


def test_a_risk_that_was_issued_once_is_among_the_peaks(site, monkeypatch):
    monkeypatch.setattr(course, "MOST_RESCORED", 10)
    monkeypatch.setattr("stream_ee.web.views.stay.MOST_POINTS", 2)

    def highest(**query):
        risks = site.get("stay", subject="p1", **query)["risks"]["sepsis"]
        return max(zip(risks["values"], risks["times"], strict=True))

    # The sample has every fifth hour or so. The log-odds are (hr − 100) / 10 − 3.
    site.feed(*hourly("p1", *[LOW] * 17, 100, LOW, LOW))
    assert highest()[0] == pytest.approx(expit(-5), abs=1e-4)
    assert highest(peaks=True) == (pytest.approx(expit(-3), abs=1e-4), iso(START + 17 * HOUR))
    site.feed(*hourly("p1", 110, LOW, first=20))
    assert highest(peaks=True) == (pytest.approx(expit(-2), abs=1e-4), iso(START + 20 * HOUR))


def test_when_an_alert_began_follows_what_is_issued_later(site):
    site.feed(*hourly("p1", LOW, WATCH, WATCH, ALERT))
    assert site.get("alerts", subject="p1")["items"][0]["began"] == iso(START + HOUR)
    span = {"first": iso(START + 2 * HOUR), "last": iso(START + 3 * HOUR)}
    site.do("voids", subject="p1", reason="wrong patient", **span)
    site.feed(*hourly("p1", LOW, first=2))
    assert site.get("alerts", subject="p1")["items"][0]["began"] == iso(START + 3 * HOUR)


def test_the_csv_is_the_export_with_the_readings_beside_it(site, cli):
    site.feed(*hourly("=cmd()", LOW, ALERT, temp=37.5), *hourly("=cmd()", 95, first=-1))
    rows = table(site.client().get("/api/stay.csv", params={"subject": "=cmd()"}).text)
    exported = table(cli("export", "--data-dir", site.folder).stdout)
    assert [{name: row[name] for name in exported[0]} for row in rows] == exported
    assert [(row["subject"], row["hr"], row["temp"]) for row in rows] == [
        ("'=cmd()", "95.0", ""),
        ("'=cmd()", "80.0", "37.5"),
        ("'=cmd()", "140.0", "37.5"),
    ]


def test_no_two_columns_of_the_csv_have_one_name_in_any_letter_case(sites, tmp_path):
    own = "".join(f'[channels.{name}]\nlabel = "{name}"\n' for name in ("SOFA", "sofa_charted"))
    (profile := tmp_path / "own.toml").write_text(f'name = "own"\nextends = "human"\n{own}')
    site = sites(profile=profile)
    site.feed(*hourly("p1", LOW, comfort_care=1, SOFA=7, sofa_charted=8))
    text = site.client().get("/api/stay.csv?subject=p1").text
    names, (row,) = text.splitlines()[0].lower().split(","), table(text)
    assert len(names) == len(set(names))
    charted = "comfort_care_charted", "SOFA_charted_charted", "sofa_charted"
    assert [row[name] for name in charted] == ["1.0", "7.0", "8.0"]


def test_earlier_stays_can_be_read_after_the_subject_has_left(site):
    site.feed(*hourly("p1", 70), Discharge(subject="p1", time=START + MINUTE))
    site.feed(*hourly("p1", 71, 72, first=1), Discharge(subject="p1", time=START + 3 * HOUR))
    site.stop()
    site.start()
    stays = [site.get("stay", subject="p1", stay=1), site.get("stay", subject="p1")]
    assert [stay["channels"][0]["values"] for stay in stays] == [[70], [71, 72]]
    assert {(stay["stays"], stay["discharged"]) for stay in stays} == {(2, True)}
    for query in {"subject": "p1", "stay": 3}, {"subject": "nobody"}:
        assert site.client().get("/api/stay", params=query).status_code == 404


def test_readings_come_newest_first_a_page_at_a_time(site):
    site.feed(*hourly("p1", 70, 71, 72, temp=37))
    first = site.get("readings", subject="p1", limit=2)
    rest = site.get("readings", subject="p1", limit=2, cursor=first["next"])
    assert [item["values"]["hr"] for item in first["items"] + rest["items"]] == [72, 71, 70]
    assert rest["next"] is None


def test_any_name_reaches_its_own_stay_even_before_a_reading(site):
    names = ["..", ".", "a/b", "a%2Fb", "x?y=1&z#", "a+b c", '"; x', "Åsa 猪"]
    site.feed(*(admitted(name, bed=str(bed)) for bed, name in enumerate(names)))
    for bed, name in enumerate(names):
        assert site.get("stay", subject=name)["bed"] == str(bed)
        assert site.client().get("/api/stay.csv", params={"subject": name}).status_code == 200
