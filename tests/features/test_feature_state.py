import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stream_ee.clinical.time import FOREVER, MINUTE
from stream_ee.features.feature_state import BLOCK, FeatureState
from stream_ee.features.layout import layout_of
from stream_ee.features.review import STRIDE
from stream_ee.features.rows import feature_rows
from stream_ee.features.saved import Saved
from stream_ee.features.slots import slot_table
from tests.features.stays import HUMAN, START, SWINE, gentle, hourly, stay_of

CHOICES = {
    "hr": [0, 24, 48, 80, 81, 120, 170],
    "temp": [25, 35.2, 37.1, 37.3, 39.9],
    "sbp": [22, 55, 120, 264],
    "map": [21, 40, 55, 70.3, 90, 264],
    "dbp": [21, 30, 264],
    "spo2": [50, 75, 90, 96, 97, 98],
    "urine": [0, 10.1, 20.2, 150.3],
    "creatinine": [0.9, 1.2, 2.9],
    "lactate": [1.1, 4.2, 12],
    "oxygen": [0, 1],
    "gcs": [3, 9, 15],
    "ventilation": [0, 1],
    "fio2": [0.3, 0.6, 1],
    "noradrenaline": [0, 0.05, 0.45],
}
readings = st.fixed_dictionaries(
    {}, optional={name: st.sampled_from(values) for name, values in CHOICES.items()}
).filter(bool)
minutes = st.one_of(st.integers(0, 45), st.integers(0, 30).map(lambda n: n * 50), st.just(6000))


def assert_tracks(profile, arrivals, markers=()):
    """After every arrival, the track says exactly what the sorted readings say."""
    track = FeatureState(layout_of(profile))
    for count, (minute, _) in enumerate(arrivals, 1):
        stay = stay_of(arrivals[:count], profile, markers=markers)
        live = track.update(stay, START + minute * MINUTE)
        assert_array_equal(live, feature_rows(profile, stay)[1][-1])


@settings(max_examples=80)
@given(st.sampled_from([HUMAN, SWINE]), st.lists(st.tuples(minutes, readings), min_size=5))
def test_the_order_of_arrival_and_corrections_leave_no_trace(profile, arrivals):
    assert_tracks(profile, [(0, {"hr": 70}), *arrivals])


@pytest.mark.slow
@settings(max_examples=10)
@given(st.sampled_from([HUMAN, SWINE]), st.sampled_from([1, 7, 60]), st.integers(0, 999))
def test_a_long_feed_with_lagging_channels_equals_the_sorted_one(profile, step, seed):
    random = np.random.default_rng(seed)
    arrivals = [
        (n * step, {name: float(random.choice(CHOICES[name]))})
        for n in range(100)
        for name in ("hr", "map", "urine")
    ]
    lag = random.choice([0, 0, 0, 4, 90], len(arrivals)) + np.arange(len(arrivals))
    marked = [(10 * step, "baseline start"), (30 * step, "baseline end")]
    assert_tracks(profile, [arrivals[i] for i in lag.argsort(kind="stable")], marked)


def test_a_late_reading_is_judged_from_the_right_save_in_a_long_stay():
    stride = 8 * STRIDE
    sent = [(n / 6, values) for n, values in enumerate(gentle(3 * stride // 7))]
    sent[-40:] = [(minute, values | {"spo2": 60}) for minute, values in sent[-40:]]
    track = FeatureState(layout_of(HUMAN))
    track.update(stay_of(sent), START)
    last = len(sent) - 1
    for n in 1, stride // 7, stride // 7 + 1, 2 * stride // 7, last - 40, last - 30, last:
        for minute in n / 6 - 0.05, n / 6:
            sent.append((minute, {"spo2": 99 if n > last - 35 else 55, "lactate": 11}))
            stay = stay_of(sent)
            live = track.update(stay, START + round(minute * MINUTE))
            assert_array_equal(live, feature_rows(HUMAN, stay)[1][-1])


def test_no_row_depends_on_a_later_reading():
    sent = [(n * 17, values) for n, values in enumerate(gentle(120))]
    for profile in HUMAN, SWINE:
        whole = feature_rows(profile, stay_of(sent, profile))[1]
        for count in 1, 2, 5, 60:
            assert_array_equal(feature_rows(profile, stay_of(sent[:count]))[1], whole[:count])


def test_a_stay_of_several_blocks_ends_where_a_restored_track_does():
    stay = stay_of([(n / 3, values) for n, values in enumerate(gentle(2 * BLOCK + 1))])
    times, rows = feature_rows(HUMAN, stay)
    assert_array_equal(times, np.unique(stay.measurements.times))
    assert_array_equal(FeatureState(layout_of(HUMAN)).update(stay, START), rows[-1])


def test_an_update_does_not_alter_the_features_already_given():
    track, sent = FeatureState(layout_of(HUMAN)), hourly(gentle(2))
    first = track.update(stay_of(sent[:1]), START)
    kept = first.copy()
    track.update(stay_of(sent), START + 60 * MINUTE)
    assert_array_equal(first, kept)


def test_a_stay_with_no_readings_has_no_rows():
    times, rows = feature_rows(HUMAN, stay_of([]))
    assert (len(times), rows.shape) == (0, (0, len(layout_of(HUMAN).names)))


MONITORED = [(n / 2, values) for n, values in enumerate(gentle(500))]


@pytest.mark.parametrize("profile", [HUMAN, SWINE], ids=["human", "swine"])
@pytest.mark.parametrize("minute", [-5, 0, 7.2, 150, 199.5, 199.7, 400])
def test_a_saved_state_resumes_as_if_it_had_never_stopped(profile, minute):
    track = FeatureState(layout_of(profile))
    track.update(stay_of(MONITORED[:400], profile), START)
    stay = stay_of([*MONITORED, (minute, {"hr": 150, "urine": 5})], profile)
    changed = START + round(min(minute, 200) * MINUTE)
    resumed = FeatureState(layout_of(profile)).resume(stay, track.saved(), changed)
    assert_array_equal(resumed, feature_rows(profile, stay)[1][-1])


def test_a_saved_state_is_not_moved_by_later_readings():
    track = FeatureState(layout_of(HUMAN))
    track.update(stay_of(MONITORED[:400]), START)
    saved = track.saved()
    cursor = saved.cursor.tolist()
    track.update(stay_of(MONITORED[:410]), FOREVER)
    assert saved.cursor.tolist() == cursor


def test_a_saved_state_is_used_only_for_its_own_profile_and_demographics():
    stay, track = stay_of(MONITORED), FeatureState(layout_of(HUMAN))
    track.update(stay, START)
    saved = track.saved()
    saved.table[:] += 1

    def is_used(profile, stay):
        resumed = FeatureState(layout_of(profile)).resume(stay, saved, FOREVER)
        return not np.array_equal(resumed, feature_rows(profile, stay)[1][-1], equal_nan=True)

    assert is_used(HUMAN, stay)
    assert not is_used(HUMAN, stay._replace(demographics=stay.demographics._replace(age=61)))
    assert not is_used(HUMAN.model_copy(update={"bls_window": 12}), stay)


def test_a_state_that_other_code_saved_is_worked_out_afresh_whatever_its_arrays():
    stay = stay_of(MONITORED)
    saved = Saved("other code", np.zeros(8, int), np.arange(3), *np.zeros((4, 3, 3)))
    resumed = FeatureState(layout_of(HUMAN)).resume(stay, saved, FOREVER)
    assert_array_equal(resumed, feature_rows(HUMAN, stay)[1][-1])


def test_a_marker_changes_the_baseline_without_a_new_state():
    track = FeatureState(layout_of(SWINE))
    track.update(stay_of(MONITORED, SWINE), START)
    stay = stay_of(MONITORED, SWINE, markers=[(100, "baseline start"), (130, "baseline end")])
    live = track.update(stay, int(stay.measurements.times[-1]))
    assert_array_equal(live, feature_rows(SWINE, stay)[1][-1])


def test_the_slots_that_a_state_holds_are_those_of_the_stay():
    stay, track = stay_of(MONITORED[:430]), FeatureState(layout_of(HUMAN))
    track.update(stay, START)
    for held, expected in zip(track.slot_table(), slot_table(HUMAN, stay), strict=True):
        assert_array_equal(held, expected)


def test_columns_of_any_layout_give_the_same_features():
    stay = stay_of(hourly(gentle(9)))
    times, channels, values = stay.measurements
    odd = stay.measurements._make(
        (times.repeat(2)[::2], channels.astype(int), values[::-1].copy()[::-1])
    )
    assert_array_equal(
        feature_rows(HUMAN, stay._replace(measurements=odd))[1], feature_rows(HUMAN, stay)[1]
    )
