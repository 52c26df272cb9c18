from pathlib import Path

import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import DAY, HOUR
from stream_ee.cohorts.labels import label, target_of
from stream_ee.cohorts.onsets import outcome_by_stay
from stream_ee.cohorts.score import stays_of
from stream_ee.cohorts.stays import cohort_stays
from stream_ee.events.replayed import replay_marker
from stream_ee.formats.outcomes import Outcome, read_outcomes
from stream_ee.formats.recording import Recording
from stream_ee.paper.subjects import from_recordings
from tests.features.stays import ADULT, HUMAN, START, hourly, stay_of


def recording(days=(0, 30, 60, 90), carried=None, markers=()):
    """A stay of ten hours begins on each of these days."""
    hours = {24 * day + hour for day in days for hour in range(10)}
    readings = [{"hr": 80} if hour in hours else {} for hour in range(max(hours) + 1)]
    measurements = stay_of(hourly(readings)).measurements
    return Recording("a", measurements, ADULT, markers, Path("a.csv"), START, carried or {})


def sepsis_by_stay(recorded, *onsets):
    outcomes = outcome_by_stay(stays_of(recorded), {"a": Outcome({"sepsis": onsets})})
    return [outcome.onsets.get("sepsis") for outcome in outcomes]


def test_each_episode_belongs_to_its_stay_and_later_stays_are_unlabelled(tmp_path):
    (tmp_path / "o.csv").write_text(
        "subject,condition,onset\na,sepsis,2026-03-09 10:00\na,sepsis,2026-03-01 10:00\n"
    )
    first, second = read_outcomes(tmp_path / "o.csv")["a"].onsets["sepsis"]
    assert second - first == 8 * DAY
    first, second = START + 5 * HOUR, START + 60 * DAY + 12 * HOUR
    assert sepsis_by_stay(recording(), first, second) == [(first,), (), (second,), None]
    assert sepsis_by_stay(recording()) == [()] * 4


def test_with_an_onset_in_the_second_stay_the_first_is_a_control_for_study_and_train_alike():
    twice, outcomes = recording((0, 30)), {"a": Outcome({"sepsis": (START + 30 * DAY + HOUR,)})}
    (series,) = from_recordings([twice], outcomes, HUMAN, "sepsis", ["hr"], print).cases
    first = label(HUMAN, target_of(HUMAN, "sepsis", 6 * HOUR), cohort_stays(twice, outcomes)[0])
    assert not series.ill
    assert first.labels.tolist() == [0] * 10


@pytest.mark.parametrize(("days", "said"), [(-365, "365 days before"), (10, "10 days after")])
def test_an_onset_far_from_every_stay_is_refused_with_the_cause(days, said):
    with pytest.raises(InputError, match=f"onset of a .* matches no stay. It is {said}"):
        sepsis_by_stay(recording(), START + days * DAY)


def test_a_row_that_only_gives_a_group_keeps_the_recordings_own_onset():
    own = recording([0], {"sepsis": START + HOUR})
    (stay,) = cohort_stays(own, {"a": Outcome({}, "treated")})
    assert stay.outcome == Outcome({"sepsis": (START + HOUR,)}, "treated")
    (stay,) = cohort_stays(own, {"a": Outcome({"sepsis": ()})})
    assert stay.outcome == Outcome({"sepsis": ()})


def test_after_a_replay_an_onset_may_be_on_either_clock():
    replayed = recording([0], markers=((START, replay_marker(400 * DAY)),))
    for given in START + HOUR, START + HOUR - 400 * DAY:
        assert sepsis_by_stay(replayed, given) == [(START + HOUR,)]
