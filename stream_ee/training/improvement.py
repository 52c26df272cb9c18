"""Tries to improve one condition's model on a site's stays. docs/adapt.md explains the choice."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import BaseModel

from stream_ee.clinical.stay import Stay
from stream_ee.cohorts.folds import patient_folds, patients_in
from stream_ee.cohorts.labels import LabelledStay
from stream_ee.cohorts.progress import Progress
from stream_ee.evaluation.predictions import Predictions, Slots, Thresholds
from stream_ee.evaluation.ranking import auroc
from stream_ee.evaluation.resample import Array, Estimate, Resamples, Statistic
from stream_ee.features.layout import Layout
from stream_ee.models.model import Model, as_risks
from stream_ee.models.pipeline import Pipeline
from stream_ee.models.scorer import Scorer
from stream_ee.models.trees import Trees
from stream_ee.models.usual import Unusual
from stream_ee.training.boosted import added_trees
from stream_ee.training.candidate import Candidate, Fitted
from stream_ee.training.cross_validation import CrossValidation
from stream_ee.training.examples import TrainingSet
from stream_ee.training.needs import needs_of
from stream_ee.training.recalibration import brier_gain, rescale
from stream_ee.training.trainer import LARGE_COHORT, large_plan, small_plan
from stream_ee.training.usual import with_usual

Method: TypeAlias = Literal["kept", "recalibrated", "added trees", "trained afresh"]

MOST_TAUGHT = 200_000
"""Rows to learn from, drawn from all stays. This bounds the memory and time of each fit."""

_ERRORS_IN_AN_INTERVAL = 2 * 1.96
_MOST_UNUSUAL = 0.1


class Gain(BaseModel):
    """What a method gained over the starting model, on held-out patients who each count once.

    Above zero is better.
    """

    method: Method
    same_hour_auroc: Estimate
    brier: Estimate

    @property
    def is_worth_taking(self) -> bool:
        """A new ranking can do harm, so it must win by over a standard error.

        A new scale changes nobody's rank, so any gain in the Brier score is enough for it.
        """
        if self.method == "recalibrated":
            return (self.brier.value or 0) > 0
        area = self.same_hour_auroc
        if area.value is None or area.low is None or area.high is None:
            return False
        clearly_less_accurate = (self.brier.high or 0) < 0
        error = (area.high - area.low) / _ERRORS_IN_AN_INTERVAL
        return area.value > error and not clearly_less_accurate


class Improvement(NamedTuple):
    method: Method
    model: Model
    held_out: Sequence[Predictions]
    """Each stay's risks, by this method but without the stay's patient."""
    tried: list[Gain]


class Site:
    """One condition's labelled stays, and the model to start from."""

    def __init__(self, model: Model, data: TrainingSet, afresh: Sequence[Candidate]) -> None:
        self.model, self.data = model, data
        predictor, spec = model
        unchanged = Fitted(predictor, np.arange(len(spec.features)))
        self._unchanged = Candidate("the starting model", spec.features, lambda _: unchanged)
        self.methods: dict[Candidate, Method] = {self._unchanged: "recalibrated"}
        """The candidates, from the smallest change to the greatest."""
        if isinstance(predictor, Trees):
            self.methods[added_trees(data.target, predictor, spec.features, 0)] = "added trees"
        self.methods |= dict.fromkeys(afresh, "trained afresh")
        self.before = predictions_of(model, data)

    def improve(self, retrain: bool = True, seen: bool = False) -> Improvement:
        """The best new ranking if that is worth taking, or else a new scale, or else no change.

        `seen` says that the model learned from some of these stays. It is then surer of them than
        it can be of others, so a slope fitted to them would make it overconfident.
        """
        tried, recalibrated = [], partial(self._recalibrated, keep_slope=seen)
        for attempt in (self._retrained, recalibrated) if retrain else (recalibrated,):
            if found := attempt():
                tried += found.tried
                if tried[-1].is_worth_taking or (attempt is recalibrated and self._are_unusual()):
                    return found._replace(tried=tried)
        return Improvement("kept", self.model, self.before, tried)

    def _are_unusual(self) -> bool:
        """Whether the starting model would be `unknown` for much of these animals' time."""
        data, examples = self.data, self.data.examples
        if not (usual := self.model.spec.usual):
            return False
        rows = examples.judged & ~examples.is_copy
        unusual = Unusual(usual, data.index, data.layout.profile.channels)
        found = unusual.check(examples.features[rows], examples.labels[rows] == 1)
        return found is not None and bool(found[0].mean() > _MOST_UNUSUAL)

    def _retrained(self) -> Improvement | None:
        data = self.data
        validation = CrossValidation(data, list(self.methods), patient_folds(data.labelled))
        choice = validation.choose()
        if choice is None or choice.candidate == self._unchanged:
            return None
        method, model = self.methods[choice.candidate], choice.model
        if method == "trained afresh" and _is_experiment(data.layout, data.labelled):
            # A simple model may lean on other channels than the starting model did.
            needs = needs_of(choice.fitted, data, data.examples.judged & ~data.examples.is_copy)
            model = model._replace(spec=model.spec.model_copy(update={"needs": needs}))
        return self._judged(method, model, validation.predictions())

    def _recalibrated(self, keep_slope: bool) -> Improvement | None:
        species = self.data.layout.profile.species
        if (rescaling := rescale(self.before, species, keep_slope)) is None:
            return None
        (predictor, spec), (intercept, slope) = self.model, rescaling.line
        line = {"intercept": intercept + slope * spec.intercept, "slope": slope * spec.slope}
        spec = spec.model_copy(update=line | rescaling.thresholds._asdict())
        return self._judged("recalibrated", Model(predictor, spec), rescaling.held_out)

    def _judged(self, method: Method, model: Model, held_out: list[Predictions]) -> Improvement:
        resamples = Resamples([stay.patient for stay in self.data.labelled])
        old, new = Slots.of(self.before), Slots.of(held_out)
        area = Estimate(value=0)
        if method != "recalibrated":
            weights = resamples.evened(old.stays)
            was, now = (auroc(s.labels, s.risks, s.periods, weights) for s in (old, new))
            change = Statistic(now.value - was.value, now.influences - was.influences)
            area = resamples.around(old.stays, change, (-1, 1))
        gain = Gain(method=method, same_hour_auroc=area, brier=brier_gain(old, new, resamples))
        model = with_usual(model, self.data, np.ones(len(self.data.stays), bool))
        return Improvement(method, model, held_out, [gain])


def site_of(
    start: Pipeline, stays: Sequence[Stay], labelled: Sequence[LabelledStay], progress: Progress
) -> Site:
    """Every candidate is judged on the same rows: those on which `start` gives a risk."""
    condition = labelled[0].target.condition
    layout, model = start.layout, start.models[condition]
    gate = Scorer(layout, condition, model).gate
    # The site's animals may be unlike those that it knows, which is a reason to adapt it.
    everywhere = model._replace(spec=model.spec.model_copy(update={"usual": ()}))
    start = Pipeline(start.profile, {condition: everywhere}, start.title, False, layout.profile)

    def has_risk(features: Array) -> Array:
        known = gate.admits(features)
        # With no grounds, only a risk above `low` is given. Just those rows need to be scored.
        if rows := [row for row in start.grounds[condition].lacks(features) if known[row]]:
            known[rows] = np.isfinite(start.columns(rows, features[rows])[f"{condition}_risk"])
        return known

    afresh, settings = (
        small_plan(layout, stays, 0)
        if _is_experiment(layout, labelled)
        else large_plan(layout, labelled[0].target, stays, 0)
    )
    settings = settings._replace(
        features=model.spec.features + settings.features,
        needs=model.spec.needs or settings.needs,
        sampling=settings.sampling and settings.sampling._replace(most_rows=MOST_TAUGHT),
        only=has_risk,
    )
    return Site(model, TrainingSet(layout, stays, labelled, settings, 0, progress), afresh)


def predictions_of(model: Model, data: TrainingSet) -> list[Predictions]:
    """What a finished model says of each stay."""
    examples, spec = data.examples, model.spec
    fitted = Fitted(model.predictor, np.array([data.index[name] for name in spec.features]))
    risks, rows = np.full(len(examples.times), np.nan), examples.known & ~examples.is_copy
    risks[rows] = as_risks(spec.intercept + spec.slope * fitted.log_odds(examples, rows))
    return data.predictions(examples, risks, [Thresholds(spec.watch, spec.alert)] * len(data.stays))


def _is_experiment(layout: Layout, stays: Sequence[LabelledStay]) -> bool:
    """A small cohort of animals, for which training afresh means the simple candidates."""
    return layout.profile.species != "human" and patients_in(stays) < LARGE_COHORT
