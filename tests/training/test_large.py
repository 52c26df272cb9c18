from pathlib import Path

import numpy as np
import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import HOUR
from stream_ee.cohorts.folds import patient_folds
from stream_ee.cohorts.labels import label, target_of
from stream_ee.cohorts.progress import quietly
from stream_ee.cohorts.stays import cohort_stays
from stream_ee.features.layout import layout_of
from stream_ee.formats.recording import Recording
from stream_ee.models.pipeline import load_pipeline
from stream_ee.training import recipe, trainer
from stream_ee.training.boosted import boosted_trees, trees_with_clock
from stream_ee.training.cross_validation import CrossValidation
from stream_ee.training.examples import TableSettings, TrainingSet
from stream_ee.training.simple import simple_candidates
from tests.features.stays import ADULT, HUMAN, START, gentle, hourly, stay_of

pytestmark = pytest.mark.slow

SEPSIS = target_of(HUMAN, "sepsis", 6 * HOUR)


def recording(number, readings, onset, profile=HUMAN):
    measurements, source = (
        stay_of(hourly(readings), profile).measurements,
        Path("AB"[number % 2], "x"),
    )
    outcomes = {"sepsis": None if onset is None else START + onset * HOUR}
    return Recording(f"s{number}", measurements, ADULT, (), source, START, outcomes)


def training_set(cohort):
    stays, layout = [each for r in cohort for each in cohort_stays(r, {})], layout_of(HUMAN)
    labelled = [label(HUMAN, SEPSIS, each) for each in stays]
    settings = TableSettings(layout.names, lambda stay: stay)
    return TrainingSet(layout, [each.stay for each in stays], labelled, settings, 0, quietly)


def test_a_signal_in_an_added_channel_is_learned_and_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "LARGE_COHORT", 200)
    (tmp_path / "site.toml").write_text('extends = "human"\n[channels.zeta]\n')
    profile, random = load_profile(tmp_path / "site.toml"), np.random.default_rng(0)

    def zeta(onset):
        return [{"zeta": random.normal(20 if hour >= onset - 6 else 10, 2)} for hour in range(16)]

    onsets = [int(random.integers(8, 16)) if number % 3 == 0 else None for number in range(200)]
    cohort = [recording(n, zeta(onset or 99), onset, profile) for n, onset in enumerate(onsets)]
    result = trainer.train(profile, cohort, {}, tmp_path / "model", trainer.TrainingOptions())

    assert result.training.findings["sepsis"].chosen == "boosted trees"
    assert "No recorded subject" in result.training.findings["aki"].untrained
    pipeline = load_pipeline(profile, tmp_path / "model")
    last = pipeline.score([stay_of(hourly(zeta(12)), profile)])[0][-1]
    assert (last.level("sepsis"), last.level("aki")) == ("alert", "unknown")
    (judgement,) = result.evaluation.model_dump()["judgements"]
    assert judgement["same_hour_auroc"]["value"] > 0.95
    assert judgement["healthy_rows_at_alert"]["value"] < 0.03
    assert judgement["comparisons"]["Trained on the other hospitals"]["Tested on B"]["AUROC"] > 0.95


def test_a_label_that_only_the_clock_tells_is_not_learned():
    """Here the long stays are the septic ones, as in PhysioNet 2019. No value differs."""
    cohort = [
        recording(n, gentle(24 if n % 3 == 0 else 12, n), 20 if n % 3 == 0 else None)
        for n in range(150)
    ]
    data = training_set(cohort)
    features = recipe.features_for(data.layout, "sepsis", HUMAN.channels)
    examples, taught = data.examples, np.arange(len(cohort)) % 2 == 0

    def odds_ratio(candidate):
        rows = ~taught[examples.stays]
        log_odds, labels = (
            candidate.fit(data, taught).log_odds(examples, rows),
            examples.labels[rows],
        )
        return np.exp(log_odds[labels == 1].mean() - log_odds[labels == 0].mean())

    assert odds_ratio(trees_with_clock(SEPSIS, features, 0)) > 10
    assert odds_ratio(boosted_trees(SEPSIS, features, 0)) < 2


def test_a_folds_own_labels_change_neither_its_risks_nor_its_thresholds():
    random = np.random.default_rng(0)
    cohort = [
        recording(
            n, [{"hr": random.normal(80 + n % 2 * h, 4)} for h in range(12)], 10 if n % 2 else None
        )
        for n in range(20)
    ]
    data = training_set(cohort)
    folds, candidates = patient_folds(data.labelled), simple_candidates(data.layout)[:2]
    before = CrossValidation(data, candidates, folds).predictions()
    data.examples.labels[folds[data.examples.stays] == 0] ^= 1
    after = CrossValidation(data, candidates, folds).predictions()
    for fold, old, new in zip(folds, before, after, strict=True):
        same = old.thresholds == new.thresholds and np.array_equal(old.risks, new.risks)
        assert same == (fold == 0)


def test_progress_is_shown_while_the_first_choice_is_fitted():
    shown = []

    def progress(items, description, total):
        for item in items:
            yield item
            shown.append(description)

    data = training_set(
        [recording(n, [{"hr": 80.0 + n}] * 12, n % 2 * 10 or None) for n in range(20)]
    )
    data.progress = progress
    folds = patient_folds(data.labelled)
    CrossValidation(data, simple_candidates(data.layout)[:1], folds).choose()
    assert shown == ["sepsis: fitting"] * len(set(folds))


def test_a_cohort_with_no_cases_is_refused_and_nothing_is_written(tmp_path):
    cohort = [recording(n, gentle(3), None) for n in range(20)]
    with pytest.raises(InputError, match="Nothing can be trained"):
        trainer.train(HUMAN, cohort, {}, tmp_path / "m", trainer.TrainingOptions())
    assert not (tmp_path / "m").exists()
