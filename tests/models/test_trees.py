import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xgboost

from stream_ee.clinical.profile import load_profile
from stream_ee.models.forest import forest_of
from stream_ee.models.pipeline import load_pipeline
from stream_ee.models.trees import Trees


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    return np.where(random.random((200, 5)) < 0.2, np.nan, random.normal(size=(200, 5)))


@pytest.fixture(scope="module")
def booster(rows):
    data = xgboost.DMatrix(rows, np.nansum(rows, axis=1) > 0)
    return xgboost.train({"objective": "binary:logistic", "base_score": 0.5}, data, 8)


@pytest.mark.parametrize("which", [slice(None), slice(1), slice(None, None, -3)])
def test_predictions_are_those_of_xgboosts_python_package(booster, rows, which):
    trees, data = Trees(booster), xgboost.DMatrix(rows[which])
    assert np.array_equal(trees.log_odds(rows[which]), booster.predict(data, output_margin=True))
    shares = booster.predict(data, pred_contribs=True)[:, :-1]
    assert trees.contributions(rows[which]) == pytest.approx(shares, abs=1e-6)


@pytest.mark.parametrize("species", ["human", "swine"])
@pytest.mark.parametrize("condition", ["sepsis", "aki"])
def test_shipped_trees_agree_with_xgboost_at_their_own_thresholds_and_in_repeated_rows(
    species, condition
):
    trees, random = (
        load_pipeline(load_profile(species)).models[condition][0],
        np.random.default_rng(0),
    )
    booster = trees.booster
    choices = [[np.nan, -1e9, 1e9] for _ in range(booster.num_features())]
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
        "trees"
    ]:
        for feature, threshold in zip(tree["split_indices"], tree["split_conditions"], strict=True):
            choices[feature].append(threshold)
    rows = np.array([random.choice(each, 300) for each in choices]).T
    rows = rows.repeat(3, 0)
    rows[2::3, :3] = np.nan
    expected = booster.inplace_predict(rows, predict_type="margin")
    assert np.array_equal(trees.log_odds(rows), expected)
    shares = booster.predict(xgboost.DMatrix(rows[:30]), pred_contribs=True)[:, :-1]
    assert trees.contributions(rows[:30]) == pytest.approx(shares, abs=1e-5)


def test_trees_that_start_from_another_risk_or_never_split_agree_with_xgboost(rows):
    data = xgboost.DMatrix(rows, rows[:, 0] > 1)
    for least_gain in 0, 1e9:
        booster = xgboost.train({"objective": "binary:logistic", "gamma": least_gain}, data, 3)
        expected = booster.predict(data, output_margin=True)
        assert Trees(booster).log_odds(rows) == pytest.approx(expected, abs=1e-6)
        shares = booster.predict(data, pred_contribs=True)[:, :-1]
        assert Trees(booster).contributions(rows) == pytest.approx(shares, abs=1e-6)


def test_a_split_at_minus_infinity_sets_the_missing_values_apart(booster, rows):
    """Newer releases of XGBoost grow these."""
    model = json.loads(booster.save_raw("json"))
    tree = model["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["split_conditions"][0], tree["default_left"][0] = -np.inf, 1
    changed = xgboost.Booster(model_file=bytearray(json.dumps(model).encode()))
    expected = changed.inplace_predict(rows, predict_type="margin")
    assert np.array_equal(Trees(changed).log_odds(rows), expected)


@pytest.mark.parametrize(
    "damage",
    [
        {"left_children": 0, "right_children": 1},
        {"left_children": 10**6, "right_children": 10**6 + 1},
        {"right_children": 1},
        {"split_indices": 5},
        {"split_indices": -1},
        {"split_type": 1},
    ],
)
def test_a_tree_that_cannot_be_walked_is_refused(booster, damage):
    learner = json.loads(booster.save_raw("json"))["learner"]
    for key, value in damage.items():
        learner["gradient_booster"]["model"]["trees"][0][key][0] = value
    with pytest.raises(ValueError, match="tree"):
        forest_of(learner)


@pytest.mark.parametrize("kind", ["dart", "gblinear"])
def test_a_booster_that_is_not_plain_trees_is_refused(rows, kind):
    data = xgboost.DMatrix(rows, np.nansum(rows, axis=1) > 0)
    with pytest.raises(ValueError, match=f"plain trees.*{kind}"):
        Trees(xgboost.train({"objective": "binary:logistic", "booster": kind}, data, 2))


def test_no_rows_give_no_predictions(booster, rows):
    assert Trees(booster).log_odds(rows[:0]).shape == (0,)


def test_trees_can_be_sent_to_another_process(booster, rows):
    trees = Trees(booster)
    assert np.array_equal(pickle.loads(pickle.dumps(trees)).log_odds(rows), trees.log_odds(rows))


def test_the_wrong_number_of_features_is_an_error(booster, rows):
    with pytest.raises(ValueError, match="shape mismatch"):
        Trees(booster).log_odds(rows[:, :4])


@pytest.mark.parametrize("data", [b"", b"not a model"])
def test_what_is_no_model_is_an_error(data):
    with pytest.raises(ValueError):  # noqa: PT011
        Trees.from_bytes(data)


def test_xgboost_is_not_imported_until_there_are_trees_to_load():
    program = "import sys, stream_ee.models.pipeline; print('xgboost' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
