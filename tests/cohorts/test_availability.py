"""No score sees a result before it was available, and labels keep the time of measurement."""

import numpy as np
import polars as pl
import pytest
from stream_ee_sim.schedule import Schedule

import stream_ee
from stream_ee.clinical.stay import Demographics, Measurements, Stay
from stream_ee.clinical.time import HOUR, MINUTE
from stream_ee.cohorts.arrived import delays_in
from stream_ee.cohorts.labels import label, target_of
from stream_ee.cohorts.outcomes import find_outcomes
from stream_ee.cohorts.progress import quietly
from stream_ee.cohorts.score import alert_changes, stays_of
from stream_ee.cohorts.stays import cohort_stays
from stream_ee.events.inputs import Discharge, Entry, Reading
from stream_ee.features.layout import layout_of
from stream_ee.features.rows import feature_rows
from stream_ee.formats.outcomes import Outcome
from stream_ee.training.examples import TableSettings, TrainingSet
from tests.cohorts.made_up import heart_rate_model
from tests.evaluation.test_recorded import evaluated
from tests.formats.files import HUMAN, ZERO, read, save

HEADER = "time (h),channel,value,available (h)\n"
PULSES = "".join(f"{hour},hr,70,\n" for hour in range(13))
KIDNEYS = HEADER + PULSES + "0,creatinine,1.0,0.5\n6,creatinine,2.5,8.5\n11,creatinine,4.0,30\n"


def recording_of(folder, text):
    (recording,), problems = read(folder, text)
    assert problems == []
    return recording


@pytest.mark.parametrize("seed", range(4))
def test_each_row_is_that_of_a_stay_with_only_the_values_available_by_then(seed):
    random = np.random.default_rng(seed)
    usual = {"hr": 90, "map": 70, "sbp": 110, "resp": 18, "urine": 40, "creatinine": 1.5}
    cells = [(t, name) for t in range(0, 1800, 40) for name in usual if random.random() < 0.6]
    cells.sort(key=lambda cell: (cell[0], HUMAN.index[cell[1]]))
    values = Measurements(
        np.array([t * MINUTE for t, _ in cells]),
        np.array([HUMAN.index[name] for _, name in cells], np.int16),
        np.array([usual[name] * random.uniform(0.7, 1.3) for _, name in cells]).round(1),
    )
    waits = random.choice([0, 0, 10, 40, 300], len(cells)) * float(MINUTE)
    waits[values.times == values.times[0]] = 90 * MINUTE
    delays = values._replace(values=waits).where(waits > 0)
    stay = Stay("a", 1, values, Demographics(60, "male", 80))

    times, rows = feature_rows(HUMAN, stay._replace(delays=delays))

    assert times.tolist() == np.unique(values.times + waits).tolist()
    for time, row in zip(times, rows, strict=True):
        known = stay._replace(measurements=values.where(values.times + waits <= time))
        expected = feature_rows(HUMAN, known)[1][-1]
        expected[layout_of(HUMAN).elapsed] += time - known.measurements.times[-1]
        np.testing.assert_allclose(row, expected, atol=1e-6)


def onsets_found(recording):
    return [row.onset for row in find_outcomes(HUMAN, [recording], warn=print) if row.onset]


def test_aki_begins_at_the_sample_and_is_scored_and_paged_at_the_result(tmp_path):
    recording, pipeline = recording_of(tmp_path, KIDNEYS), heart_rate_model(tmp_path / "model")
    (stay,) = stays_of(recording)
    assert onsets_found(recording) == [ZERO + 6 * HOUR]
    (assessments,) = pipeline.score([stay])
    stages = {(each.time - ZERO) / HOUR: each.kdigo_stage for each in assessments}
    assert [stages[hour] for hour in (8, 8.5, 12, 30)] == [None, 2, 2, 3]
    page = alert_changes(pipeline, recording)[0]
    assert (page.alert.condition, (page.at - ZERO) // MINUTE) == ("aki", 8 * 60 + 30)


def test_sepsis_begins_at_the_sample_that_raised_sofa(tmp_path):
    rows = "0,age,60,\n0,platelets,250,\n7,platelets,40,11\n8,culture,1,\n9,antibiotic,1,\n"
    rows += "10,comfort_care,1,\n"
    assert onsets_found(recording_of(tmp_path, HEADER + PULSES + rows)) == [ZERO + 7 * HOUR]


def test_training_sees_a_result_when_it_came_and_never_one_that_came_after_the_stay(tmp_path):
    (each,) = cohort_stays(recording_of(tmp_path, KIDNEYS), {"ward": Outcome({"sepsis": ()})})
    labelled = label(HUMAN, target_of(HUMAN, "sepsis", 6 * HOUR), each)
    settings = TableSettings(("creatinine.last",), lambda stay: stay)
    examples = TrainingSet(layout_of(HUMAN), [each.stay], [labelled], settings, 0, quietly).examples
    hours, seen = (examples.times - ZERO) / HOUR, examples.features[:, 0]
    assert hours.max() == 12
    np.testing.assert_equal(seen, np.select([hours < 0.5, hours < 8.5], [np.nan, 1], 2.5))


def test_evaluation_credits_no_warning_to_a_value_that_came_too_late(tmp_path):
    rows = "".join(
        f"ill,{hour},{130 if hour == 8 else 70},{11 if hour == 8 else ''}\n" for hour in range(9)
    )
    rows += "".join(f"well,{hour},70,\n" for hour in range(9)) + "unseen,0,70,1\n"
    outcomes = {name: Outcome({"sepsis": ()}) for name in ("well", "unseen")}
    outcomes["ill"] = Outcome({"sepsis": (ZERO + 14 * HOUR,)})
    pipeline, areas = heart_rate_model(tmp_path / "model"), []
    for heading in "ignore", "available (h)":
        file = save(tmp_path / "ward.csv", f"subject,time (h),hr,{heading}\n{rows}")
        (sepsis,) = evaluated(pipeline, [file], outcomes).judgements
        areas.append(sepsis.auroc.value)
    assert areas == [1, pytest.approx(0.5, abs=0.05)]


def test_a_replay_sends_a_result_when_it_came_with_the_time_of_its_sample(tmp_path):
    schedule = Schedule([recording_of(tmp_path, KIDNEYS)], HUMAN, ZERO, speed=1)
    due = list(schedule.messages())
    assert [
        ((at - ZERO) / HOUR, (message.time - ZERO) / HOUR)
        for at, message in due
        if isinstance(message, Reading) and "creatinine" in message.values
    ] == [(0.5, 0), (8.5, 6), (30, 11)]
    assert isinstance(due[-1].message, Discharge)
    assert (due[-1].at, len(due)) == (ZERO + 30 * HOUR, schedule.total())


@pytest.mark.parametrize(("speed", "hours"), [(1, 2.5), (None, 3)])
def test_a_journal_shows_which_results_came_late(tmp_path, speed, hours):
    recording = recording_of(tmp_path, HEADER + PULSES + "6,creatinine,2.5,8.5\n")
    journal = [Entry(*due) for due in Schedule([recording], HUMAN, ZERO, speed).messages()]
    # A value that is sent again was known the first time.
    delays = delays_in([*journal, journal[2]._replace(arrived=journal[-1].arrived)], HUMAN)
    assert delays.channels.tolist() == [HUMAN.index["creatinine"]]
    assert delays.values.tolist() == [hours * HOUR]


def test_a_frame_keeps_the_times_of_availability(tmp_path):
    recording_of(tmp_path, KIDNEYS)
    file, model = tmp_path / "ward.csv", heart_rate_model(tmp_path / "model").folder
    frame = stream_ee.read(file, profile="human")
    waits = frame.filter(channel="creatinine").select(pl.col("available") - pl.col("time"))
    assert waits.to_series().dt.total_minutes().to_list() == [30, 150, 19 * 60]
    assert stream_ee.score(frame, model=model).equals(stream_ee.score(file, model=model))
