"""A subject that leaves its own normal alerts, with no labels and no model."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stream_ee_sim.telemetry import simulate_mouse

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.stay import Measurements, Stay
from stream_ee.clinical.time import DAY, FOREVER, HOUR, MINUTE
from stream_ee.cohorts.false_alerts import AlertCounter
from stream_ee.cohorts.score import stays_of
from stream_ee.events.inputs import Marker
from stream_ee.features.rows import feature_rows
from stream_ee.formats.read import ReadOptions, read_recordings
from stream_ee.models.pipeline import load_pipeline
from tests.engine.ward import MIDNIGHT, Ward, time

ANIMAL = load_profile("animal")


@cache
def animals():
    return load_pipeline(ANIMAL)


@pytest.fixture
def pipeline_of(tmp_path):
    def load(text):
        (tmp_path / "lab.toml").write_text(text)
        return load_pipeline(load_profile(tmp_path / "lab.toml"))

    return load


def monkey(times):
    """37 °C by night and 39 °C by day."""
    return np.where((times + 18 * HOUR) % DAY < 12 * HOUR, 39.0, 37.0)


def thermometer(times, values):
    channels = np.full(len(times), ANIMAL.index["temp"], np.int16)
    return Stay("monkey", 1, Measurements(times, channels, values))


def alert_hours(times, values):
    (assessments,) = animals().score([thermometer(times, values)])
    return [each.time / HOUR for each in assessments if each.level("departure") == "alert"]


def test_a_temperature_that_is_normal_by_day_is_a_fever_by_night():
    times = np.arange(0, 4 * DAY, 10 * MINUTE)
    assert alert_hours(times, monkey(times)) == []
    alerts = alert_hours(times, np.where(times < 60 * HOUR, monkey(times), 39))
    assert 66.5 <= alerts[0] <= 67.5
    assert not any(80 <= hour <= 90 for hour in alerts)


@pytest.mark.parametrize("minutes", [1, 5, 20, 60, 180])
def test_neither_handling_nor_the_first_values_after_a_gap_alert_at_any_rate(minutes):
    times = np.arange(0, 4 * DAY, minutes * MINUTE)
    handled = (times % DAY >= 12 * HOUR) & (times % DAY < 12.75 * HOUR) & (times > 2 * DAY)
    values = monkey(times) + 2 * handled
    heard = (times < 3 * DAY + 8 * HOUR) | (times >= 3.5 * DAY)
    assert alert_hours(times[heard], values[heard]) == []
    assert alert_hours(times, values - 2.4 * (times > 3 * DAY))


def test_the_score_is_the_shift_in_scatters_over_the_normal_quantile(pipeline_of):
    # The window is 15 min, so 0.192 a day is a chance of 0.001, which is 3.2905 deviations.
    pipeline = pipeline_of(
        'extends = "animal"\nbaseline_minutes = 180\n'
        "[departure]\nfalse_alerts_per_day = 0.192\nleast_scatter = { temp = 0.5 }"
    )
    times = np.arange(0, 5 * HOUR, 5 * MINUTE)
    (assessments,) = pipeline.score([thermometer(times, 37.0 + (times > 4 * HOUR))])
    assert assessments[-1].score("departure") == pytest.approx(1 / 0.5 / 3.2905, abs=1e-3)
    assert assessments[-1].risk("departure") is None


def test_simulated_mice_keep_to_the_false_alert_rate_and_the_ill_ones_alert_within_hours():
    def alerts(*arguments):
        stay = simulate_mouse(*arguments, seed=7).stay(ANIMAL)
        times, rows = feature_rows(ANIMAL, stay)
        return times[rows[:, animals().layout.index["departure.score"]] >= 1]

    days_with_alerts = [len(set(alerts(n, 0, 8) // DAY)) for n in range(10)]
    assert sum(days_with_alerts) <= 3  # 60 days at 0.02 give 1.2.
    for n in range(4):
        ill_from = 2 * DAY + n * 6 * HOUR
        assert ill_from + 4 * HOUR in alerts(n, 0, 3.5, ill_from, 1)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 40))
def test_live_scores_equal_those_of_a_file_even_when_a_reading_comes_late(seed, late):
    profile = ANIMAL.model_copy(update={"baseline_minutes": 90, "slot_minutes": 10})
    stay = simulate_mouse(seed, 0, 0.2, 2 * HOUR, 1).stay(profile)
    times, rows = feature_rows(profile, stay)
    pipeline, every = load_pipeline(profile), stay.measurements.times
    state, columns, late = pipeline.track(), pipeline.layout.departure, times[late % len(times)]
    for now, row in zip(times[:-1], rows, strict=False):
        known = stay.measurements.where((every <= now) & (every != late))
        if now != late:
            live = state.update(stay._replace(measurements=known), now)
        if now < late:
            np.testing.assert_allclose(live[columns], row[columns])
    np.testing.assert_allclose(state.update(stay, late)[columns], rows[-1, columns])
    resumed = pipeline.track().resume(stay, state.saved(), FOREVER)
    np.testing.assert_allclose(resumed[columns], rows[-1, columns])


def test_an_alert_is_raised_pages_again_when_severe_and_resolves(pipeline_of):
    ward = Ward(pipeline_of('extends = "animal"\nslot_minutes = 60\nbaseline_minutes = 360'))
    ward.reads_hourly(0, 5, temp=37.2, hr=600)
    assert ward.issued[-1].assessment.note("departure").startswith("learning its normal")
    ward.reads_hourly(6, 8, temp=37.2, hr=600).reads_hourly(9, 12, temp=35.9, hr=590)
    assert ward.pages == ["departure"]
    assert ward.last.reasons == ["temperature 35.9 °C, and lately 1.3 below its usual 37.2"]
    assert (ward.last.risk, ward.last.model, ward.last.label) == (None, None, "Departure")
    ward.acknowledges().reads_hourly(13, 18, temp=34.1, hr=400)
    assert ward.pages == ["departure"] * 2
    ward.reads_hourly(19, 26, temp=37.1, hr=610)
    assert ward.notifications[-1] == "departure resolved"


@pytest.mark.parametrize(
    ("unit", "usual", "cold"), [("°C", 37, 35.5), ("degC", 37, 35.5), ("°F", 98.6, 95.9)]
)
def test_a_labs_own_temperature_is_judged_as_finely_as_ours(pipeline_of, unit, usual, cold):
    text = f'slot_minutes = 60\nbaseline_minutes = 360\nchannels.brain.unit = "{unit}"'
    ward = Ward(pipeline_of(f'extends = "animal"\n{text}\ndeparture.channels = ["brain"]'))
    ward.reads_hourly(0, 8, brain=usual).reads_hourly(9, 12, brain=cold)
    assert ward.pages == ["departure"]


def test_a_marked_baseline_is_the_one_that_is_learned():
    ward = Ward(animals()).reads_hourly(0, 2, temp=35)
    ward.receives(Marker(subject="ann", time=time("3:00"), label="baseline start"))
    ward.reads_hourly(3, 8, temp=37)
    ward.receives(Marker(subject="ann", time=MIDNIGHT + 8 * HOUR, label="baseline end"))
    ward.reads_hourly(9, 12, temp=35)
    assert ward.last.reasons == ["temperature 35.0 °C, and lately 2.0 below its usual 37.0"]


@pytest.mark.parametrize("hours", [36, 72])
def test_a_weighing_before_the_telemetry_does_not_use_up_the_baseline(hours):
    times = np.arange(0, 4 * DAY, 10 * MINUTE)
    stay = thermometer(times, monkey(times) + 2 * (times > 3.5 * DAY))
    weighing = np.array([-hours * HOUR]), np.int16([ANIMAL.index["weight"]]), np.array([6.0])
    weighed = stay._replace(measurements=Measurements(*map(np.append, weighing, stay.measurements)))
    alone, (_, *after) = animals().score([stay, weighed])
    assert [each.ratings for each in after] == [each.ratings for each in alone]
    assert after[-1].level("departure") == "alert"


def test_a_marked_sedation_is_excused_and_is_no_part_of_the_normal(pipeline_of):
    settings = "slot_minutes = 60\nbaseline_minutes = 600\ndeparture.excused_minutes.sedat = 300"
    ward = Ward(pipeline_of(f'extends = "animal"\n{settings}'))
    for hour in 0, 12:
        ward.reads_hourly(hour, hour + 2, temp=38)
        ward.receives(Marker(subject="ann", time=time(f"{hour + 3}:00"), label="Sedated for blood"))
        ward.reads_hourly(hour + 3, hour + 6, temp=35)
        note = ward.issued[-1].assessment.note("departure")
        ward.reads_hourly(hour + 7, hour + 11, temp=38)
    assert (ward.pages, note) == ([], "excused after a marked procedure")
    assert ward.reads_hourly(24, 26, temp=39).pages == ["departure"]


def test_a_fever_that_comes_back_soon_pages_again(pipeline_of):
    ward = Ward(pipeline_of('extends = "animal"\nslot_minutes = 60\nbaseline_minutes = 360'))
    for first, last, temp in (0, 7, 38), (8, 10, 39), (11, 14, 38), (15, 17, 39):
        ward.reads_hourly(first, last, temp=temp)
    assert ward.pages == ["departure"] * 2


def test_a_channel_that_began_after_the_baseline_is_no_evidence(pipeline_of):
    ward = Ward(pipeline_of('extends = "animal"\nslot_minutes = 60\nbaseline_minutes = 360'))
    ward.reads_hourly(0, 6, temp=37).reads_hourly(7, 14, hr=500)
    assert ward.issued[-1].assessment.level("departure") == "unknown"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[departure]\nchannels = ['hrr']", "Did you mean hr"),
        ("[departure]\nleast_scatter = { tmp = 1 }", "Did you mean temp"),
        ("[departure]\nfalse_alerts_per_day = 0", "must be above 0"),
        ("[conditions.departure]\nhorizon_hours = 0", "means something else"),
    ],
)
def test_a_faulty_setting_is_named(pipeline_of, text, words):
    with pytest.raises(InputError, match=words):
        pipeline_of(f'extends = "swine"\n{text}')


def test_a_threshold_is_found_from_well_subjects_whose_baselines_do_not_count_as_days():
    # Over 8 days, two spells are 1.2 °C and 2 °C warm. At the default, 0.67 °C is a score of 1.
    times = np.arange(0, 10 * DAY + 1, 30 * MINUTE)
    spells = 1.2 * (times // (6 * HOUR) == 17) + 2 * (times // (6 * HOUR) == 29)
    counter = AlertCounter(animals(), [thermometer(times, 37 + spells)])
    assert (counter.days, counter.at(1).alerts) == (8, 2)
    found = counter.within(per_day=1 / 8)
    assert found.alerts == 1
    assert 1.2 / 0.67 < found.threshold < 1.06 * 1.2 / 0.67
    assert counter.within(per_day=0.01).alerts == 0


@pytest.mark.slow
def test_on_real_stays_it_changes_no_risk_and_finds_a_shock_that_is_added(pipeline_of, unpacked):
    files = sorted(unpacked("physionet2012").glob("**/set-b/*.txt"))[:40]
    on, off = pipeline_of('extends = "human"\ndeparture = true'), pipeline_of('extends = "human"')
    recordings = read_recordings(files, on.profile, ReadOptions(), lambda _: None)
    stays = [stay for each in recordings for stay in stays_of(each)]
    scored = on.score(stays)
    assert [[a.risk("sepsis") for a in own] for own in scored] == [
        [a.risk("sepsis") for a in own] for own in off.score(stays)
    ]

    def in_shock(stay):
        times, channels, values = stay.measurements
        factors = np.ones(len(on.profile.channels))
        factors[[on.profile.index[name] for name in ("sbp", "map", "dbp", "hr")]] = *[0.55] * 3, 1.5
        values = np.where(times > times[0] + DAY, values * factors[channels], values)
        return stay._replace(measurements=Measurements(times, channels, values))

    def alerting(assessments):
        return sum(any(a.level("departure") == "alert" for a in own) for own in assessments)

    assert alerting(scored) <= 20  # A patient's first hours are no calm baseline.
    assert alerting(on.score(list(map(in_shock, stays)))) >= 34
