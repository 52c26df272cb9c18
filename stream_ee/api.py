"""The functions that `stream_ee` offers to Python programs. docs/python.md is their guide."""

import io
import os
import pickle
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

import polars as pl

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile, load_profile
from stream_ee.clinical.simulated import is_simulated
from stream_ee.cohorts.cohort import Cohort
from stream_ee.cohorts.definition import load_definition
from stream_ee.cohorts.frames import alerts_frame, outcomes_frame, recordings_frame
from stream_ee.cohorts.outcomes import find_outcomes
from stream_ee.cohorts.progress import quietly
from stream_ee.cohorts.score import (
    Wanted,
    choose_other,
    choose_pipeline,
    score_columns,
)
from stream_ee.cohorts.selection import Selection, select
from stream_ee.formats.account import Account
from stream_ee.formats.mapping import ReadOptions
from stream_ee.formats.native import as_parquet, backend_of, is_frame, to_backend
from stream_ee.formats.outcomes import Outcome, read_outcomes
from stream_ee.formats.read import Recordings, read_frame, read_recordings
from stream_ee.formats.recording import Recording
from stream_ee.models.fit import without_model
from stream_ee.models.folder import check_writable
from stream_ee.models.pipeline import Pipeline
from stream_ee.models.writable import check_can_write
from stream_ee.store.table import table_of

if TYPE_CHECKING:
    from stream_ee.evaluation.metrics import Evaluation
    from stream_ee.training.adaptation import Adaptation
    from stream_ee.training.results import Training

__all__ = [
    "DataWarning",
    "InputError",
    "account",
    "adapt",
    "alerts",
    "evaluate",
    "label",
    "read",
    "score",
    "train",
]

PathLike: TypeAlias = str | os.PathLike[str]
Frame: TypeAlias = Any
"""A pandas or Polars data frame."""
Data: TypeAlias = Frame | PathLike | Iterable[PathLike]


class DataWarning(UserWarning):
    """Says what was left out of the data, or is in doubt."""


class ReadKeywords(TypedDict, total=False):
    """The same as the commands' `--time-unit`, `--timezone` and `--mapping`."""

    time_unit: str
    timezone: str
    mapping: PathLike


def read(
    data: Data, *, profile: PathLike, backend: str | None = None, **reading: Unpack[ReadKeywords]
) -> Frame:
    """Recordings as a tidy frame: a row for each value, checked and in its channel's default unit.

    :param data: A frame, a file, a folder, or a list of files and folders.
    :param profile: `"human"`, `"swine"`, `"animal"`, or a profile's TOML file.
    :param backend: The kind of frame to give, such as `"pandas"`. By default that is the kind of
        `data`, or Polars for files.
    :param reading: `time_unit`, `timezone` and `mapping`, as for the commands.
    """
    with _call(data, reading) as call:
        loaded = load_profile(Path(profile))
        return call.give(recordings_frame(call.recordings(loaded), loaded), backend)


def account(data: Data, *, profile: PathLike, **reading: Unpack[ReadKeywords]) -> Account:
    """What becomes of the values in the data, as `stream-ee check` counts them. See :func:`read`.

    The result has `given`, `used`, `left_out` by reason, and the files that were `passed_over`.
    """
    call = _Call(data, reading)
    call.recordings(load_profile(Path(profile)))
    return call.account


def score(
    data: Data,
    *,
    profile: PathLike | None = None,
    model: PathLike | None = None,
    reasons: bool = False,
    features: bool = False,
    backend: str | None = None,
    cohort: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> Frame:
    """The columns of `stream-ee score`, with a row for each reading. See :func:`read` for the rest.

    :param model: A model folder, in place of the shipped one. It brings its own profile.
    :param cohort: A cohort definition's TOML file, which says which stays to take.
    :param reasons: Add each condition's reasons, on the rows where it is at `watch` or `alert`.
    :param features: Add a column for each feature, such as `hr.last`.
    """
    with _call(data, reading) as call:
        pipeline = call.pipeline(profile, model)
        recordings = call.recordings(pipeline.profile, cohort)
        scores = score_columns(pipeline, Wanted(reasons, features), recordings)
        return call.give(table_of(scores.blocks), backend)


def alerts(
    data: Data,
    *,
    profile: PathLike | None = None,
    model: PathLike | None = None,
    backend: str | None = None,
    cohort: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> Frame:
    """The alerts that a daemon would have sent. The parameters are those of :func:`score`."""
    with _call(data, reading) as call:
        pipeline = call.pipeline(profile, model)
        scores = score_columns(
            pipeline, Wanted(alerts=True), call.recordings(pipeline.profile, cohort)
        )
        return call.give(alerts_frame(scores.alerts), backend)


def label(
    data: Data,
    *,
    profile: PathLike,
    without_cultures: bool = False,
    backend: str | None = None,
    cohort: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> Frame:
    """Outcomes by each label rule, found in the recordings: the table of `stream-ee label`.

    :param without_cultures: For a site that charts no cultures, as the command's option is.
    """
    with _call(data, reading) as call:
        loaded = load_profile(Path(profile))
        rows = find_outcomes(
            loaded,
            call.recordings(loaded, cohort, whole_subjects=True),
            without_cultures,
            call.doubts.append,
        )
        return call.give(outcomes_frame(rows), backend)


def evaluate(
    data: Data,
    *,
    profile: PathLike | None = None,
    model: PathLike | None = None,
    outcomes: Frame | PathLike | None = None,
    against: PathLike | None = None,
    out: PathLike | None = None,
    cohort: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> "Evaluation":
    """Count the pages, and judge the models. The result has `stream-ee evaluate`'s figures.

    :param outcomes: A frame or a file with the columns `subject`, `condition` and `onset`.
    :param against: Another profile, or a model folder, whose pages to count as well.
    :param out: An HTML file to write the report to. The JSON goes beside it.
    """
    from stream_ee.evaluation.recorded import compared, evaluate_cohort
    from stream_ee.reports.evaluation import save_evaluation

    with _call(data, reading) as call:
        pipeline = call.pipeline(profile, model)
        if out:
            check_can_write(Path(out).with_suffix(".html"), Path(out).with_suffix(".json"))
        chosen, zone = call.select(pipeline.profile, cohort, outcomes), call.options.zone
        evaluation = evaluate_cohort(
            pipeline, chosen.cohort, chosen.outcomes, call.source, zone=zone
        )
        if against:
            own, folder = (Path(each) if each else None for each in (profile, model))
            other = choose_other(Path(against), own, folder, call.doubts.append)
            # Its channels may differ, so the data is read again. Its doubts have been noted.
            again = chosen.repeated(_Call(data, reading).cohort(other.profile))
            evaluation = compared(evaluation, pipeline, other, again.cohort, again.outcomes, zone)
        call.doubts += evaluation.warnings
        chosen.begin(evaluation.flow, evaluation.warnings)
    if out:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        save_evaluation(evaluation, Path(out).with_suffix(".html"), call.account)
    return evaluation


def train(
    data: Data,
    *,
    profile: PathLike,
    out: PathLike,
    outcomes: Frame | PathLike | None = None,
    conditions: str | Iterable[str] = (),
    model: PathLike | None = None,
    simulated: bool = False,
    seed: int = 0,
    quick: bool = False,
    cohort: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> "Training":
    """Train models, as `stream-ee train` does. The result has the figures of `training.json`.

    :param out: The model folder to write.
    :param outcomes: As for :func:`evaluate`.
    :param conditions: Train only these, and keep the models of the profile's others.
    :param model: The folder of the models to keep, in place of the shipped one.
    :param simulated: Label the model as made from simulated data.
    :param seed: For folds and sampling.
    :param quick: For a large cohort: the same model, without comparisons.
    """
    from stream_ee.reports.training import save_training
    from stream_ee.training import trainer
    from stream_ee.training.kept import models_to_keep

    with _call(data, reading) as call:
        loaded, folder = load_profile(Path(profile)), Path(out)
        check_writable(folder)
        names = [conditions] if isinstance(conditions, str) else conditions
        chosen = [loaded.condition(name) for name in names]
        kept = models_to_keep(loaded, chosen, Path(model) if model else None, folder)
        selection = call.select(loaded, cohort, outcomes)
        recordings, known = list(selection.cohort.recordings()), selection.outcomes
        options = trainer.TrainingOptions(
            title=loaded.name,
            simulated=simulated or any(map(is_simulated, recordings)),
            seed=seed,
            comparisons=not quick,
            warn=call.doubts.append,
            conditions=chosen,
            kept=kept,
            steps=selection.steps,
        )
        result = trainer.train(loaded, recordings, known, folder, options)
    save_training(result, folder, call.account)
    return result.training


def adapt(
    data: Data,
    *,
    out: PathLike,
    profile: PathLike | None = None,
    model: PathLike | None = None,
    outcomes: Frame | PathLike | None = None,
    cohort: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> "Adaptation":
    """Fit a model to a site, as `stream-ee adapt` does. The result has the figures of its JSON.

    :param out: The model folder to write.
    :param model: The model folder to start from, in place of the shipped one.
    :param outcomes: As for :func:`evaluate`. AKI in people needs none.
    """
    from stream_ee.reports.adaptation import save_adaptation
    from stream_ee.training.adaptation import adapt_pipeline, check_out

    with _call(data, reading) as call:
        pipeline = call.pipeline(profile, model)
        check_out(Path(out), pipeline)
        call.doubts += without_model(pipeline.profile, pipeline.models, "is not adapted")
        chosen = call.select(pipeline.profile, cohort, outcomes)
        adaptation = adapt_pipeline(pipeline, list(chosen.stays()), Path(out))
        adaptation.flow.steps = chosen.steps
        call.doubts += adaptation.warnings
    save_adaptation(adaptation, Path(out), call.account)
    return adaptation


class _Call:
    """One call's data, and what its caller must be told about it."""

    def __init__(self, data: Data, reading: ReadKeywords) -> None:
        if unknown := sorted(reading.keys() - ReadKeywords.__optional_keys__):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        mapping = Path(reading["mapping"]) if reading.get("mapping") else None
        self.options = ReadOptions.checked(
            reading.get("time_unit"), reading.get("timezone"), mapping
        )
        self.frame: Frame | None = data if is_frame(data) else None
        self.paths = _paths(data) if self.frame is None else []
        self.source = ", ".join(path.resolve().name for path in self.paths[:3]) or "a frame"
        self.source += " and others" * (len(self.paths) > 3)
        self.doubts: list[str] = []
        self.account = Account()

    def pipeline(self, profile: PathLike | None, model: PathLike | None) -> Pipeline:
        if not (profile or model):
            raise InputError('Say what was recorded: profile="human", "swine", "animal" or a file.')
        paths = (Path(each) if each else None for each in (profile, model))
        return choose_pipeline(next(paths), next(paths), self.doubts.append)

    def recordings(
        self, profile: Profile, cohort: PathLike | None = None, whole_subjects: bool = False
    ) -> list[Recording]:
        if cohort:
            return list(self.select(profile, cohort, None, whole_subjects).cohort.recordings())
        return sorted(self._read(profile), key=lambda recording: recording.subject)

    def select(
        self, profile: Profile, file: PathLike | None, outcomes: Any, whole_subjects: bool = False
    ) -> Selection:
        definition = load_definition(Path(file) if file else None, profile)
        cohort = self.cohort(profile)
        known = self.outcomes(outcomes, profile, cohort.recordings())
        selection = select(cohort, definition, known, whole_subjects)
        self.doubts += selection.warnings
        return selection

    def cohort(self, profile: Profile) -> Cohort:
        cohort, found = Cohort(io.BytesIO(), profile, 1, quietly), self._read(profile)
        cohort.account = found.account
        for each in [*found, *found.empty]:
            cohort.add(each.subject, len(each.measurements.times) > 0, pickle.dumps(each))
        return cohort

    def _read(self, profile: Profile) -> Recordings:
        if self.frame is None:
            found = read_recordings(self.paths, profile, self.options, self.doubts.append)
        else:
            found = read_frame(as_parquet(self.frame), profile, self.options, self.doubts.append)
        self.account = found.account
        return found

    def outcomes(
        self, given: Any, profile: Profile, recordings: Iterable[Recording]
    ) -> dict[str, Outcome]:
        if not is_frame(given):
            return read_outcomes(Path(given), self.options, recordings, profile) if given else {}
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "outcomes.parquet")).write_bytes(as_parquet(given))
            try:
                return read_outcomes(path, self.options, recordings, profile)
            except InputError as error:
                raise InputError(str(error).replace(str(path), "outcomes")) from None

    def give(self, frame: pl.DataFrame, backend: str | None) -> Frame:
        own = "polars" if self.frame is None else backend_of(self.frame)
        return to_backend(frame, backend or own)


@contextmanager
def _call(data: Data, reading: ReadKeywords) -> Iterator[_Call]:
    """Warns at the end, also of a call that fails, and points the warnings at the caller's line."""
    call = _Call(data, reading)
    try:
        yield call
    finally:
        for doubt in call.doubts:
            warnings.warn(doubt, DataWarning, stacklevel=4)


def _paths(data: Any) -> list[Path]:
    given = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    if isinstance(data, dict) or not all(isinstance(each, str | os.PathLike) for each in given):
        raise TypeError(f"data must be a frame, a path or paths, not {type(data).__name__}")
    return list(map(Path, given))
