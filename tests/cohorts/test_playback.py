"""Playback must give just the alerts of an engine that is sent every reading, as a daemon's is."""

from pathlib import Path

import numpy as np
import pytest

from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.stay import Demographics, Measurements
from stream_ee.clinical.time import DAY, HOUR, MINUTE, SECOND
from stream_ee.cohorts.alerts import Alerts, entries_of, folded
from stream_ee.cohorts.playback import Playback
from stream_ee.cohorts.score import stays_of
from stream_ee.formats.read import read_recordings
from stream_ee.formats.recording import Recording
from stream_ee.models.linear import Linear
from stream_ee.models.model import Model, Need
from stream_ee.models.pipeline import Pipeline, load_pipeline
from tests.cohorts.made_up import command, heart_rate_model
from tests.engine.ward import MIDNIGHT

HUMAN = load_profile("human")
GAPS = [300, 2 * SECOND, 5 * SECOND, 40 * SECOND, 20 * MINUTE, HOUR, 5 * HOUR, 8 * DAY]
CHANCES = [0.05, 0.05, 0.05, 0.15, 0.2, 0.39, 0.1, 0.01]
WELL_OR_ILL = {
    "hr": (0.8, 70, 135),
    "map": (0.4, 85, 45),
    "lactate": (0.1, 1, 7),
    "potassium": (0.1, 4, 7),
    "creatinine": (0.1, 0.8, 3),
}
"""How often each is measured, and its two values."""


def played_as_by_a_daemon(pipeline, recordings):
    """Compares them, and gives the changes."""
    playback = Playback(pipeline, recordings)
    for columns, features, _ in pipeline.table([s for r in recordings for s in stays_of(r)]):
        playback.take(columns, features)
    expected = [Alerts.of(folded(pipeline, entries_of(pipeline, each))) for each in recordings]
    assert [playback.alerts(each) for each in recordings] == expected
    return [change for each in expected for change in each.changes]


def erratic(seed):
    """Spells of illness, charted unevenly, with markers, limits, comfort care and readmissions."""
    random, rows, is_ill = np.random.default_rng(seed), [], False
    times = (MIDNIGHT + random.choice(GAPS, 70, p=CHANCES).cumsum()).tolist()
    for time in times:
        is_ill ^= random.random() < (0.25 if is_ill else 0.06)
        for name, (chance, *values) in WELL_OR_ILL.items():
            if random.random() < chance:
                value = values[is_ill and random.random() < 0.7] * random.uniform(0.9, 1.1)
                rows.append((time, HUMAN.index[name], round(value, 1)))
        if random.random() < 0.01:
            rows.append((time, HUMAN.index["comfort_care"], random.integers(2)))
    values = Measurements(*map(np.array, zip(*rows, strict=True))).packed()
    lactates = values.of(HUMAN.index["lactate"]).times[::2].tolist()
    marked = random.choice(times, 20) + random.choice([0, SECOND, MINUTE], 20)
    return Recording(
        f"p{seed}",
        values,
        Demographics(age=60),
        tuple((time, "turned") for time in np.unique(marked).tolist()),
        Path("made-up.csv"),
        MIDNIGHT,
        {},
        bed="4",
        bounds={(time, HUMAN.index["lactate"]): ">" for time in lactates},
        known=("aki",) * (seed % 5 == 0),
    )


def test_erratic_recordings_have_the_daemons_alerts(tmp_path):
    changes = played_as_by_a_daemon(heart_rate_model(tmp_path), list(map(erratic, range(80))))
    assert {each.kind for each in changes} == {"raised", "escalated", "acknowledged", "resolved"}
    assert "a new stay has begun" in {each.note for each in changes}


def test_so_have_those_with_late_results_a_flood_or_a_late_admission(tmp_path):
    late, flooded, admitted_late = map(erratic, (1, 2, 3))
    rates = late.measurements.of(HUMAN.index["hr"])
    times = np.append(MIDNIGHT + np.arange(300), MIDNIGHT + HOUR)
    flood = Measurements(times, np.full(301, HUMAN.index["hr"]), np.linspace(20, 140, 301))
    recordings = [
        late._replace(delays=rates._replace(values=np.full(len(rates.times), 2.0 * HOUR))),
        flooded._replace(measurements=flood.packed(), bounds={}),
        admitted_late._replace(origin=MIDNIGHT + 100 * DAY),
    ]
    assert played_as_by_a_daemon(heart_rate_model(tmp_path), recordings)


def test_so_have_simulated_pigs(tmp_path):
    command("simulate", "--out", tmp_path / "pigs.csv", "--controls=1", "--septic=3", "--every=60")
    pipeline = load_pipeline(load_profile("swine"))
    recordings = read_recordings([tmp_path / "pigs.csv"], pipeline.profile)
    assert played_as_by_a_daemon(pipeline, recordings)


@pytest.mark.parametrize("name", ["physionet2012", "physionet2019"])
def test_so_have_real_stays(unpacked, name):
    files = sorted(unpacked(name).glob("*/*"))[:40]
    assert played_as_by_a_daemon(load_pipeline(HUMAN), read_recordings(files, HUMAN))


def test_the_rules_run_again_after_a_last_marker(tmp_path):
    """Sepsis is held for AKI's page, at the very reading that then resolves AKI."""
    pulse, spec = heart_rate_model(tmp_path).models["sepsis"]
    by_breath = spec.model_copy(update={"features": ("resp.last",), "needs": (Need(("resp",)),)})
    aki = Model(Linear(centres=(20,), scales=(4,), weights=(2,), intercept=0), by_breath)
    pipeline = Pipeline(HUMAN, {"sepsis": Model(pulse, spec), "aki": aki}, "two")
    rows = [
        (MIDNIGHT + hour * HOUR, HUMAN.index[name], value)
        for name, values in [("hr", [70, 70, 70, 125, 125]), ("resp", [28, 28, 12, 12, 12])]
        for hour, value in enumerate(values)
    ]
    marked = MIDNIGHT + 4 * HOUR + MINUTE
    recording = erratic(1)._replace(
        measurements=Measurements(*map(np.array, zip(*sorted(rows), strict=True))).packed(),
        markers=((marked, "turned"),),
        bounds={},
    )
    last = played_as_by_a_daemon(pipeline, [recording])[-1]
    assert (last.alert.condition, last.at) == ("sepsis", marked)
