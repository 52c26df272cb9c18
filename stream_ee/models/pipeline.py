"""A profile's features and models, together: from a stay to its assessments."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.aki import new_criteria
from stream_ee.clinical.assessment import Assessment, Reason, joined_notes
from stream_ee.clinical.bedside import missing_parts
from stream_ee.clinical.condition import DEPARTURE, Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.explainer import RuleExplainer
from stream_ee.clinical.profile import MODELLED, Profile, load_profile
from stream_ee.clinical.sofa import missing_organs
from stream_ee.clinical.stay import Bound, Stay
from stream_ee.clinical.time import Millis
from stream_ee.features.columns import KDIGO
from stream_ee.features.feature_state import BLOCK, FeatureState
from stream_ee.features.layout import layout_of
from stream_ee.models.columns import Columns, assessments_of, column_names, rating_columns
from stream_ee.models.departure import DepartureScorer
from stream_ee.models.fit import fitted_profile, models_for, with_label_rules
from stream_ee.models.folder import CHECKSUMS, Contents, digest, encode, profile_of, read_folder
from stream_ee.models.grounds import Grounds
from stream_ee.models.model import Model, Spec
from stream_ee.models.names import NO_MODEL, model_named
from stream_ee.models.reasons import baseline_notes, reasons
from stream_ee.models.scorer import Scorer

__all__ = ["SHIPPED", "MisfitError", "Pipeline", "load_pipeline", "profile_of", "shipped_model"]

SHIPPED = Path(__file__).parent
"""Holds a model folder for each species, named after it."""

Times: TypeAlias = Sequence[Millis] | NDArray[np.int64]


class MisfitError(InputError):
    """A model folder is sound, but cannot serve the profile."""

    cause = ""


class Pipeline:
    """A condition that has no model is `unknown`, but established AKI is `alert` all the same."""

    def __init__(
        self,
        profile: Profile,
        models: Mapping[Condition, Model],
        title: str,
        simulated: bool = False,
        trained_with: Profile | None = None,
    ) -> None:
        self.models = models_for(profile, models)
        self.title, self.simulated = title, simulated
        self.folder: Path | None = None
        self._fitted = fitted_profile(profile, trained_with or profile, self.models)
        # An AKI model is labelled, judged and adapted by the target that it learned.
        learned = {c: d.label_rule for c, d in self._fitted.conditions.items() if d.is_staged}
        self.profile = with_label_rules(profile, learned)
        self.layout = layout_of(self._fitted)
        self._scorers = {c: Scorer(self.layout, c, self.models.get(c)) for c in profile.conditions}
        self._departure = DepartureScorer(self.layout) if profile.departure else None
        self._raters = self._scorers | ({DEPARTURE: self._departure} if self._departure else {})
        self._column_names = column_names(profile.rated)
        self._rules = RuleExplainer(profile)
        ruled = [rule.channel for rule in profile.deterioration.values()]
        self.grounds: dict[Condition, Grounds] = {
            "deterioration": Grounds(self.layout, ruled),
            **{condition: rater.grounds for condition, rater in self._raters.items()},
        }
        """What each condition's `low` rests on."""

    @cached_property
    def name(self) -> str:
        return self._named(
            digest(" ".join(self._files()[CHECKSUMS].decode().splitlines()).encode())
        )

    @property
    def shown_name(self) -> str:
        return model_named(self.name) or "none"

    def thresholds(self, condition: Condition) -> tuple[float, float] | None:
        """The risks, or departure's scores, at which `watch` and `alert` begin."""
        if condition == DEPARTURE and self._departure:
            return self._departure.thresholds
        model = self.models.get(condition)
        return (model.spec.watch, model.spec.alert) if model else None

    def horizon(self, condition: Condition) -> Millis | None:
        """How long before its onset the model was taught to see the condition."""
        model = self.models.get(condition)
        return model.spec.horizon if model else None

    def track(self) -> FeatureState:
        return FeatureState(self.layout)

    def assess(self, times: Times, features: NDArray[np.float64]) -> list[Assessment]:
        """An assessment for each row of `features`, with one prediction for each model."""
        if not len(times):
            return []
        return assessments_of(self.columns(times, features), self.profile.rated)

    def columns(self, times: Times, features: NDArray[np.float64]) -> Columns:
        """The same assessments, with a column for each of their fields."""

        def column(name: str) -> NDArray[np.float64]:
            return features[:, self.layout.index[name]].copy()

        def missing(name: str, in_words: Callable[[int], str]) -> list[str]:
            return list(map(in_words, column(name).astype(int).tolist()))

        summaries = features[:, self.layout.plan.deterioration_at :]
        levels, notes = self._rules.levels_and_notes(summaries)
        columns: dict[str, Any] = {
            "time": np.asarray(times, np.int64),
            "kdigo_stage": column("kdigo.stage"),
            "news2": column("bedside.news2"),
            "news2_missing": missing("bedside.news2_missing", missing_parts),
            "eigen_entropy": column("ee.value"),
            "qsofa": column("bedside.qsofa"),
            "sirs": column("bedside.sirs"),
            "baseline_note": baseline_notes(self.profile, self.layout, features),
            "deterioration_level": levels,
            "deterioration_note": notes,
            "sofa": column("sofa.total"),
            "sofa_missing": missing("sofa.missing", missing_organs),
            "comfort_care": column("care.comfort"),
            "windowed_entropy": (
                column("ee.window_value") if self.profile.ee_window else np.full(len(times), np.nan)
            ),
        }
        for name, rater in self._raters.items():
            columns |= zip(rating_columns(name), rater.verdicts(features), strict=True)
        return self._grounded({name: columns[name] for name in self._column_names}, features)

    def explain(
        self,
        features: NDArray[np.float64],
        condition: Condition,
        bounds: Mapping[str, Bound] = {},
    ) -> list[Reason]:
        """What raised this level, the weightiest first. It is never empty at watch or alert.

        `bounds` has the channels whose latest value is a limit.
        """
        if condition == "deterioration":
            summary = features[self.layout.plan.deterioration_at :]
            return self._rules.reasons(summary, features[self.layout.index["subject.age"]], bounds)
        if condition == DEPARTURE and self._departure:
            return self._departure.reasons(features)
        return reasons(self._scorers[condition], features, bounds)

    def kidney_findings(self, features: NDArray[np.float64], condition: Condition) -> set[str]:
        """The stages, from `stage 2` up, of what establishes AKI now and is news.

        Neither a lesser injury nor a creatinine as high as on admission counts. `dialysis` comes
        with every stage, so that none is new when it stops.
        """
        if features[self.layout.index["kdigo.dialysis"]]:
            return {"dialysis", "stage 2", "stage 3"}
        stages = new_criteria(self._scorers[condition].definition, features[KDIGO]).values()
        return {f"stage {stage}" for stage in range(2, max(stages, default=0) + 1)}

    def doubted(self, features: NDArray[np.float64]) -> list[str]:
        """The channels whose latest value looks like a sensor's fault, so no model has seen it."""
        return self._rules.doubted(features[self.layout.plan.deterioration_at :])

    def score(self, stays: Sequence[Stay]) -> list[list[Assessment]]:
        """For each stay, an assessment at each distinct reading time."""
        counts = [0] * len(stays)
        assessments: list[Assessment] = []
        for times, rows in self.feature_blocks(stays, counts):
            assessments += self.assess(times, rows)
        remaining = iter(assessments)
        return [list(islice(remaining, count)) for count in counts]

    def table(
        self, stays: Sequence[Stay]
    ) -> Iterator[tuple[Columns, NDArray[np.float64], NDArray[np.intp]]]:
        """The rows of `score`, a block at a time, with features and each row's stay."""
        subjects = np.array([stay.subject for stay in stays], object)
        numbers = np.array([stay.number for stay in stays], np.int64)
        counts, done = [0] * len(stays), 0
        for times, features in self.feature_blocks(stays, counts):
            rows = np.arange(done, done := done + len(times))
            owners = np.cumsum(counts).searchsorted(rows, "right")
            columns = {"subject": subjects[owners].tolist(), "stay": numbers[owners]}
            columns |= self.columns(times, features) | {"model": [self.shown_name] * len(times)}
            yield columns, features, owners

    def feature_blocks(
        self, stays: Sequence[Stay], counts: list[int]
    ) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        """Times and features, one stay after another. Each stay's rows are added up in `counts`."""
        for batch in self._batches(stays, counts):
            times, rows = map(np.concatenate, zip(*batch, strict=True))
            yield times, rows

    def recalibrated(
        self, condition: Condition, intercept: float, slope: float, watch: float, alert: float
    ) -> "Pipeline":
        """A pipeline whose log-odds are `intercept + slope ×` this one's, with new thresholds."""
        predictor, old = self.models[condition]
        changes = {
            "intercept": intercept + slope * old.intercept,
            "slope": slope * old.slope,
            "watch": watch,
            "alert": alert,
        }
        model = Model(predictor, Spec.model_validate(old.model_dump() | changes))
        models = self.models | {condition: model}
        return Pipeline(self.profile, models, self.title, self.simulated, self._fitted)

    def with_threshold(self, condition: Condition, alert: float) -> "Pipeline":
        """The same risks, with `alert` from this one. `watch` moves only if it would be higher."""
        watch = min(self.models[condition].spec.watch, alert)
        return self.recalibrated(condition, 0, 1, watch, alert)

    def save(self, folder: Path) -> None:
        files = self._files()
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)

    def _grounded(self, columns: dict[str, Any], features: NDArray[np.float64]) -> Columns:
        """A `low` with no grounds becomes `unknown`. No other level changes."""
        for condition, grounds in self.grounds.items():
            levels, notes = columns[f"{condition}_level"], columns[f"{condition}_note"]
            for row, why in grounds.lacks(features).items():
                if levels[row] == "low":
                    levels[row], notes[row] = "unknown", joined_notes(why, notes[row])
                    if condition in self._raters:
                        columns[rating_columns(condition)[0]][row] = np.nan
        return columns

    def _files(self) -> dict[str, bytes]:
        return encode(Contents(self._fitted, self.models, self.title, self.simulated))

    def _named(self, checksum: str) -> str:
        label = "-simulated" if self.simulated and "simulated" not in self.title else ""
        return f"{self.title}{label}-{checksum[:8]}"

    def _batches(self, stays: Sequence[Stay], counts: list[int]) -> Iterator[list[Any]]:
        batch, size = [], 0
        for position, stay in enumerate(stays):
            for times, rows in self.track().blocks(stay):
                batch.append((times, rows))
                counts[position] += len(times)
                size += len(times)
                if size >= BLOCK:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch


def shipped_model(profile: Profile) -> Path | None:
    """A lab that gives its pigs another slot does without. A hospital that does so is stopped."""
    if profile.species == "swine" and profile.slot != load_profile("swine").slot:
        return None
    return SHIPPED / profile.species if profile.species in MODELLED else None


def load_pipeline(
    profile: Profile, folder: Path | None = None, only: Collection[Condition] | None = None
) -> Pipeline:
    """The pipeline in `folder`, or else the one shipped for the profile's species, if any.

    With `only`, the models of other conditions are left out, and need not fit the profile.
    """
    or_its_own = " With recordings, leave out --profile to use the model's own." if folder else ""
    if not (folder := folder or shipped_model(profile)):
        return Pipeline(profile, {}, NO_MODEL)
    (trained_with, models, title, simulated), checksum = read_folder(folder)
    if only is not None:
        models = {name: each for name, each in models.items() if name in only}
    try:
        pipeline = Pipeline(profile, models, title, simulated, trained_with)
    except InputError as error:
        misfit = MisfitError(
            f"The model {folder} does not fit the profile {profile.name}: {error}. "
            f"Use the profile that it was trained with ({trained_with.name}), or train another."
            + or_its_own
        )
        misfit.cause = str(error)
        raise misfit from None
    pipeline.folder, pipeline.name = folder, pipeline._named(checksum)
    return pipeline
