"""Chooses among candidates, and judges that whole choice on patients that it never saw."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from stream_ee.cohorts.folds import patients_in
from stream_ee.cohorts.labels import LEFT_OUT
from stream_ee.evaluation.predictions import Predictions, Thresholds, is_early, periods_of
from stream_ee.evaluation.ranking import auroc, has_both
from stream_ee.evaluation.resample import Array
from stream_ee.models.model import Model, Spec, as_risks
from stream_ee.models.predictor import Predictor
from stream_ee.models.scorer import Scorer
from stream_ee.models.usual import Unusual
from stream_ee.training.candidate import Candidate, Fitted
from stream_ee.training.examples import Examples, TrainingSet
from stream_ee.training.levels import calibrate, choose_thresholds
from stream_ee.training.needs import needs_of
from stream_ee.training.usual import with_usual

Folds: TypeAlias = frozenset[int]

_WORTH_COMPLEXITY = 0.03
"""Divided by the square root of the number of patients: the AUROC to gain over a simpler model."""
_NEVER = Thresholds(1, 1)


class Choice(NamedTuple):
    candidate: Candidate
    fitted: Fitted
    spec: Spec
    scores: dict[str, float]
    """Each candidate's same-time AUROC, if there were several."""

    @property
    def model(self) -> Model:
        return Model(self.fitted.predictor, self.spec)

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.spec.watch, self.spec.alert)


class CrossValidation:
    """`candidates` come simplest first, and `folds` has each stay's fold.

    To judge a fold, a model is chosen, calibrated and given thresholds on the other folds, each of
    them predicted by a fit that saw neither it nor the fold being judged. With one candidate
    there is nothing to choose, so they are predicted by the fits that left out only themselves.

    With `abstains`, each model also learns what is usual, and gives no risk for what is not.
    """

    def __init__(
        self,
        data: TrainingSet,
        candidates: Sequence[Candidate],
        folds: Array,
        abstains: bool = False,
    ) -> None:
        self._abstains = abstains
        self.data, self.candidates, self.folds = data, candidates, folds
        self._row_folds = folds[data.examples.stays]
        self._fits: dict[tuple[Candidate, Folds], Fitted | None] = {}
        self._predicted: dict[tuple[int, int], Array] = {}
        self._count = int(folds.max()) + 1
        for fold in self._each_fold("fitting"):
            for candidate in candidates:
                self._fit(candidate, frozenset([fold]))

    @cached_property
    def choices(self) -> list[Choice | None]:
        """For each fold, the model that judges it. With several candidates this takes more fits."""
        return [self.choose(frozenset([fold])) for fold in self._each_fold("cross-validation")]

    def choose(self, without: Folds = frozenset()) -> Choice | None:
        """The best finished model from all folds but these. None if none can be fitted."""
        examples = self.data.examples
        predicted = {each: self._out_of_fold(each, without) for each in self.candidates}
        recorded = ~examples.is_copy
        # A second round adds the copies on which the first winner would give a risk, so that a
        # model gains by coping with fewer channels.
        first = self._best(predicted, recorded, without)
        choice = first and self._best(predicted, recorded | self._admits(first, examples), without)
        if choice is None:
            return None
        admitted = self._admits(choice, examples)
        log_odds = predicted[choice.candidate]
        choice = self._with_levels(choice, log_odds, admitted & np.isfinite(log_odds))
        if choice is None or not self._abstains:
            return choice
        model = with_usual(choice.model, self.data, ~np.isin(self.folds, list(without)))
        return choice._replace(spec=model.spec)

    def predictions(self, examples: Examples | None = None) -> list[Predictions]:
        """Each stay's risks and thresholds, from the model that never saw its patient.

        `examples` may show the stays in another view.
        """
        table = examples or self.data.examples
        risks, row_folds = np.full(len(table.times), np.nan), self.folds[table.stays]
        for fold, choice in enumerate(self.choices):
            if choice:
                rows = table.known & (row_folds == fold)
                if examples:
                    log_odds = choice.fitted.log_odds(examples, rows)
                else:
                    log_odds = self._predict(choice.candidate, frozenset([fold]), fold)
                risks[rows] = as_risks(choice.spec.intercept + choice.spec.slope * log_odds)
                risks[rows & ~self._admits(choice, table)] = np.nan
                if usual := choice.spec.usual:
                    unusual = Unusual(usual, self.data.index, self.data.layout.profile.channels)
                    raised = risks[rows] >= choice.spec.watch
                    if found := unusual.check(table.features[rows], raised):
                        risks[np.flatnonzero(rows)[found[0]]] = np.nan
        thresholds = [choice.thresholds if choice else _NEVER for choice in self.choices]
        return self.data.predictions(table, risks, [thresholds[fold] for fold in self.folds])

    def fits_without_each_fold(self, candidate: Candidate) -> dict[int, Fitted]:
        fits = {fold: self._fit(candidate, frozenset([fold])) for fold in range(self._count)}
        return {fold: fitted for fold, fitted in fits.items() if fitted}

    def _each_fold(self, work: str) -> Iterable[int]:
        description = f"{self.data.target.condition}: {work}"
        return self.data.progress(range(self._count), description, self._count)

    def _fit(self, candidate: Candidate, without: Folds) -> Fitted | None:
        if (key := (candidate, without)) not in self._fits:
            self._fits[key] = candidate.fit(self.data, ~np.isin(self.folds, list(without)))
        return self._fits[key]

    def _predict(self, candidate: Candidate, without: Folds, fold: int) -> Array:
        """The log-odds of the fold's known rows."""
        examples, fitted = self.data.examples, self._fit(candidate, without)
        rows = examples.known & (self._row_folds == fold)
        if fitted is None:
            return np.full(rows.sum(), np.nan)
        # A candidate that learns nothing has one predictor for all folds. Any other's predictions
        # are wanted again only if it left out a single fold.
        if (key := (id(fitted.predictor), fold)) in self._predicted:
            return self._predicted[key]
        log_odds = fitted.log_odds(examples, rows)
        if len(without) == 1 or fitted.predictor is self._predictor(candidate, fold):
            self._predicted[key] = log_odds
        return log_odds

    def _predictor(self, candidate: Candidate, fold: int) -> Predictor | None:
        fitted = self._fit(candidate, frozenset([fold]))
        return fitted.predictor if fitted else None

    def _out_of_fold(self, candidate: Candidate, without: Folds) -> Array:
        log_odds = np.full(len(self._row_folds), np.nan)
        unseen = without if len(self.candidates) > 1 else frozenset()
        for fold in set(self.folds.tolist()) - without:
            rows = self.data.examples.known & (self._row_folds == fold)
            log_odds[rows] = self._predict(candidate, unseen | {fold}, fold)
        return log_odds

    def _best(
        self, predicted: dict[Candidate, Array], rows: Array, without: Folds
    ) -> Choice | None:
        """The simplest candidate that is nearly as good as the best. It is not yet calibrated."""
        data, examples = self.data, self.data.examples
        among = ~np.isin(self._row_folds, list(without))
        best, scores = self.candidates[0], {}
        if len(self.candidates) > 1:
            judged = examples.judged & rows & among
            periods = periods_of(examples.elapsed[judged], data.target.slot)
            for candidate, log_odds in predicted.items():
                if np.isfinite(log_odds[judged]).any():
                    area = auroc(examples.labels[judged], log_odds[judged], periods)
                    scores[candidate.name] = area.value
            patients = patients_in(data.labelled)
            enough = max(scores.values(), default=0) - _WORTH_COMPLEXITY / np.sqrt(patients)
            best = next((c for c in self.candidates if scores.get(c.name, -1) >= enough), best)
        if (fitted := self._fit(best, without)) is None:
            return None
        spec = Spec(
            features=tuple(data.names[column] for column in fitted.columns),
            needs=data.needs or needs_of(fitted, data, examples.judged & ~examples.is_copy & among),
            horizon=data.target.horizon,
            labels="kdigo" if any(each.source == "kdigo" for each in data.labelled) else "outcomes",
            watch=1,
            alert=1,
        )
        return Choice(best, fitted, spec, scores)

    def _admits(self, choice: Choice, examples: Examples) -> Array:
        """The rows on which the model would give a risk."""
        if self.data.needs:
            return examples.known
        scorer = Scorer(self.data.layout, self.data.target.condition, choice.model)
        return scorer.gate.admits(examples.features[:])

    def _with_levels(self, choice: Choice, log_odds: Array, rows: Array) -> Choice | None:
        """Calibrate the model and set its thresholds, from these rows' out-of-fold log-odds."""
        examples, species = self.data.examples, self.data.layout.profile.species
        labels, judged = examples.labels, rows & examples.judged & ~examples.is_copy
        if not has_both(labels[judged]):
            return None
        early = judged & is_early(examples.elapsed)
        calibrated = early if has_both(labels[early]) else judged
        line = calibrate(labels[calibrated], log_odds[calibrated])
        risks = as_risks(line.intercept + line.slope * log_odds)
        views = [judged]
        if species != "human":
            # Any reading can page a control, and so can one that lacks some channels.
            labelled = rows & (labels != LEFT_OUT)
            views = [labelled & ~examples.is_copy, labelled & examples.is_copy]
        has_onset, of = self.data.has_onset, self.data.target.definition
        thresholds = [
            choose_thresholds(risks[v], labels[v], examples.stays[v], has_onset, species, of)
            for v in views
            if has_both(labels[v])
        ]
        highest = Thresholds(*np.max(thresholds, axis=0).tolist())
        return choice._replace(
            spec=choice.spec.model_copy(update=line._asdict() | highest._asdict())
        )
