"""Vasopressors, SOFA and the channels that give way to a profile's own."""

import numpy as np
import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.stay import Demographics, Measurements, Stay
from stream_ee.clinical.time import HOUR
from stream_ee.events.validation import Validator
from stream_ee.formats.read import read_recordings
from stream_ee.models.fit import added_channels
from stream_ee.models.pipeline import Pipeline, load_pipeline

HUMAN = load_profile("human")
RULES = Pipeline(HUMAN, {}, "rules")
WELL = {"hr": 80, "map": 80, "spo2": 97}


def stay_of(by_hour, profile=HUMAN, **person):
    rows = sorted(
        (round(hour * HOUR), profile.index[name], value)
        for hour, values in by_hour.items()
        for name, value in values.items()
    )
    columns = zip(zip(*rows, strict=True), (np.int64, np.int16, float), strict=True)
    return Stay("ann", 1, Measurements(*(np.array(*c) for c in columns)), Demographics(**person))


def features(stay, pipeline=RULES):
    return np.concatenate([rows for _, rows in pipeline.track().blocks(stay)])


def assessed(by_hour, **person):
    return RULES.score([stay_of(by_hour, **person)])[0]


@pytest.mark.parametrize(
    ("doses", "equivalent"),
    [
        ({"noradrenaline": 0.1, "adrenaline": 0.05}, 0.15),
        ({"phenylephrine": 1, "dopamine": 10, "vasopressin": 0.04}, 0.3),
        ({"noradrenaline_per_min": 8}, 0.1),
        ({"noradrenaline_per_min": 8, "weight": 40}, 0.2),
        ({"metaraminol": 4.8}, 0.125),
        ({"angiotensin": 20}, 0.2),
        ({"dobutamine": 5}, 0),
    ],
)
def test_the_noradrenaline_equivalent_follows_the_formula(doses, equivalent):
    (row,) = features(stay_of({0: doses}, weight_kg=80))
    assert row[RULES.layout.index["deterioration.dose"]] == pytest.approx(equivalent)


def test_a_dose_not_by_weight_is_taken_under_the_drug_s_name(tmp_path):
    for given in "8 mcg/min", {"value": 0.48, "unit": "mg/h"}:
        reading = Validator(HUMAN).reading("ann", 0, {"Norepinephrine": given}, [])
        assert reading.values == {"noradrenaline_per_min": 8}
    problems = []
    assert Validator(HUMAN).reading("ann", 0, {"noradrenaline": 8}, problems) is None
    assert "Give its unit" in problems[0].text
    (file := tmp_path / "ann.csv").write_text("time,Norad (µg/min)\n2026-03-01 10:00,8\n", "utf-8")
    (recording,) = read_recordings([file], HUMAN)
    assert next(recording.readings(HUMAN)).values == {"noradrenaline_per_min": 8}


def test_a_pressure_on_vasopressors_is_never_low_until_they_stop():
    found = assessed({0: WELL | {"noradrenaline_per_min": 4}, 1: WELL, 2: {"noradrenaline": 0}})
    assert [each.deterioration_level for each in found] == ["watch", "watch", "low"]
    assert "vasopressors are running; there is no weight" in found[1].deterioration_note


@pytest.mark.parametrize(
    ("values", "points"),
    [
        ({"pao2": 80, "fio2": 0.2}, 0),
        ({"pao2": 84, "oxygen": 0}, 0),
        ({"pao2": 60, "fio2": 1}, 2),
        ({"pao2": 60, "fio2": 0.6, "ventilation": 1}, 3),
        ({"pao2": 60, "fio2": 1, "ventilation": 1}, 4),
        ({"pao2": 60}, None),
        *(({"platelets": n}, p) for n, p in [(150, 0), (149, 1), (99, 2), (49, 3), (19, 4)]),
        *(({"bilirubin_total": n}, p) for n, p in [(1.1, 0), (1.2, 1), (2, 2), (6, 3), (12, 4)]),
        *(({"gcs": n}, p) for n, p in [(15, 0), (13, 1), (10, 2), (6, 3), (5, 4)]),
        *(({"creatinine": n}, p) for n, p in [(1.1, 0), (1.2, 1), (2, 2), (3.5, 3), (5, 4)]),
        *(({"dopamine": n}, p) for n, p in [(5, 2), (15, 3), (16, 4)]),
        *(({"noradrenaline": n}, p) for n, p in [(0.1, 3), (0.11, 4)]),
        ({"dobutamine": 20}, 2),
        ({"map": 69}, 1),
    ],
)
def test_sofa_gives_the_published_points(values, points):
    assert assessed({0: values})[0].sofa == points


def test_sofa_takes_each_organ_s_worst_of_a_day_and_names_the_missing():
    found = assessed({0: {"gcs": 6, "platelets": 90}, 1: {"gcs": 15}, 24.5: WELL, 49: WELL})
    assert [each.sofa for each in found] == [5, 5, 2, 0]
    assert found[0].sofa_missing == "respiration liver circulation kidney"
    assert assessed({0: {"gcs": 6}}, age=9)[0].sofa is None
    assert assessed({hour: {"urine": 20} for hour in range(25)})[-1].sofa == 3


def test_a_late_value_gives_the_sofa_that_it_would_have_given_on_time():
    on_time = {0: WELL, 1: {"gcs": 6}, 2: WELL | {"gcs": 15}}
    state = RULES.track()
    state.update(stay_of({0: WELL, 2: on_time[2]}), 2 * HOUR)
    assert state.update(stay_of(on_time), HOUR)[RULES.layout.index["sofa.total"]] == 3


@pytest.mark.parametrize("species", ["human", "swine"])
def test_no_treatment_changes_anything_that_a_model_can_see(species):
    profile, random = load_profile(species), np.random.default_rng(0)
    pipeline = load_pipeline(profile)
    treatments = {name: 1 for name, channel in profile.channels.items() if channel.treatment}
    assert {"antibiotic", "culture", "noradrenaline", "fluids"} <= treatments.keys()
    plain = {h: {n: v - random.random() for n, v in WELL.items()} for h in range(0, 60, 2)}
    # Treatments come with readings, and also in slots of their own.
    treated = {hour: plain.get(hour, {}) | treatments for hour in range(59)}
    one, other = (features(stay_of(each, profile), pipeline) for each in (plain, treated))
    layout = pipeline.layout
    np.testing.assert_allclose(one[:, : layout.rules_at], other[::2, : layout.rules_at], atol=1e-9)
    assert not {name.partition(".")[0] for name in layout.names} & treatments.keys()
    for model in pipeline.models.values():
        assert set(model.spec.features) <= set(layout.names[: layout.rules_at])


def profile_of(tmp_path, text):
    (tmp_path / "own.toml").write_text(f'extends = "human"\n{text}', "utf-8")
    return load_profile(tmp_path / "own.toml")


@pytest.mark.parametrize("field", ["ee_channels", "bls_channels"])
def test_a_treatment_cannot_enter_the_entropy(tmp_path, field):
    with pytest.raises(InputError, match="antibiotic is a treatment"):
        profile_of(tmp_path, f'{field} = ["hr", "antibiotic"]')


def test_a_profile_s_own_names_keep_their_meaning(tmp_path):
    profile = profile_of(
        tmp_path,
        'channels.cvp = { unit = "cmH2O" }\nchannels.SvO2 = {}\nchannels.be = {}\n'
        'channels.noradrenaline = { unit = "mL/h" }\nchannels.comfort_care = {}\n'
        'channels.map.aliases = ["MPAP"]\nchannels.adrenaline.aliases = ["Suprarenin"]',
    )
    assert added_channels(profile) == ("cvp", "SvO2", "be", "noradrenaline", "comfort_care")
    assert (profile.channels["cvp"].unit, "cvp" in profile.ee_channels) == ("cmH2O", True)
    assert [profile.find(n).name for n in ("BE", "MPAP", "Lac")] == ["be", "map", "lactate"]
    assert profile.channels[profile.find("Suprarenin").name].treatment
    stay = stay_of({0: WELL | {"noradrenaline": 9, "comfort_care": 1}}, profile)
    ((found,),) = load_pipeline(profile).score([stay])
    assert (found.deterioration_level, found.comfort_care) == ("low", 0)
