"""Scores recordings. This uses no Polars, because it also runs in forked workers."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.availability import available_times
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import SHIPPED, load_profile
from stream_ee.clinical.stay import Bound, Stay
from stream_ee.clinical.time import Millis
from stream_ee.cohorts.playback import Playback
from stream_ee.engine.alert import Change
from stream_ee.engine.stays import split_stays
from stream_ee.formats.recording import Recording
from stream_ee.models.columns import Columns
from stream_ee.models.pipeline import Pipeline, load_pipeline, profile_of

Scored: TypeAlias = list[tuple[Stay, list[Assessment]]]


class Wanted(NamedTuple):
    """What to give besides the assessments."""

    reasons: bool = False
    features: bool = False
    alerts: bool = False


class Scores(NamedTuple):
    """The assessments of some stays, one stay after another."""

    blocks: list[Columns]
    """The rows, some at a time."""
    alerts: list[Change]


def choose_pipeline(
    profile: str | Path | None, model: Path | None, warn: Callable[[str], None]
) -> Pipeline:
    if not model and str(profile).lower() in SHIPPED:
        pipeline = _shipped(str(profile).lower())
    elif profile:
        pipeline = load_pipeline(load_profile(profile), model)
    elif model:
        pipeline = load_pipeline(profile_of(model), model)
    else:
        raise InputError("Say what was recorded: --profile human, swine, animal or a TOML file.")
    if pipeline.simulated:
        warn(
            f"The model {pipeline.name} was trained on simulated data. Its risks show that the "
            "pipeline works, not that it detects illness."
        )
    return pipeline


def choose_other(
    against: Path, profile: str | Path | None, model: Path | None, warn: Callable[[str], None]
) -> Pipeline:
    """`against` takes the place of the model if it is a folder, and else of the profile."""
    if against.is_dir() and str(against).lower() not in SHIPPED:
        return choose_pipeline(profile, against, warn)
    return choose_pipeline(against, model, warn)


@cache
def _shipped(species: str) -> Pipeline:
    """Loaded once, for a program that scores in a loop. A user's own files may change meanwhile."""
    return load_pipeline(load_profile(species))


def stays_of(recording: Recording) -> list[Stay]:
    subject, measurements, demographics, markers = recording[:4]
    stays = split_stays(
        subject, measurements, demographics, markers, recording.bounds, recording.longest_gap
    )
    stays = [stay._replace(patient=recording.patient) for stay in stays]
    if not (delays := recording.delays):
        return stays
    return [
        stay._replace(delays=delays.between(*stay.measurements.times[[0, -1]].tolist()))
        for stay in stays
    ]


def score_recordings(pipeline: Pipeline, recordings: list[Recording]) -> list[Scored]:
    """Each recording's stays with their assessments, predicted together."""
    stays = list(map(stays_of, recordings))
    assessments = iter(pipeline.score([stay for own in stays for stay in own]))
    return [[(stay, next(assessments)) for stay in own] for own in stays]


def score_columns(pipeline: Pipeline, wanted: Wanted, recordings: Sequence[Recording]) -> Scores:
    """The same assessments as `score_recordings`, as columns, which is faster for a table."""
    stays = [stay for recording in recordings for stay in stays_of(recording)]
    alerting = recordings if wanted.alerts else ()
    blocks, playback = [], Playback(pipeline, alerting)
    for columns, features, positions in pipeline.table(stays):
        blocks.append(columns)
        if wanted.alerts:
            playback.take(columns, features)
        if wanted.reasons:
            owners = [stays[position] for position in positions]
            columns |= dict(_reasons(pipeline, owners, columns, features))
        if wanted.features:
            columns |= zip(pipeline.layout.names, features.T, strict=True)
    return Scores(blocks, [change for each in alerting for change in playback.alerts(each).changes])


def alert_changes(pipeline: Pipeline, recording: Recording) -> list[Change]:
    """The alerts that a daemon would have sent, had each reading come when available."""
    playback = Playback(pipeline, [recording])
    for columns, features, _ in pipeline.table(stays_of(recording)):
        playback.take(columns, features)
    return playback.alerts(recording).changes


def _reasons(
    pipeline: Pipeline, stays: list[Stay], columns: Columns, features: NDArray[np.float64]
) -> Iterator[tuple[str, Any]]:
    """A column for each condition, with its reasons on the rows at `watch` or `alert`."""
    names = list(pipeline.profile.channels)
    for condition in pipeline.profile.labels:
        texts = [""] * len(stays)
        for row, level in enumerate(columns[f"{condition}_level"]):
            if level in ("watch", "alert"):
                bounds = _bounds_at(int(columns["time"][row]), stays[row], names)
                reasons = pipeline.explain(features[row], condition, bounds)
                texts[row] = "; ".join(reason.text for reason in reasons)
        yield f"{condition}_reasons", texts


def _bounds_at(time: Millis, stay: Stay, names: list[str]) -> dict[str, Bound]:
    """The channels whose latest value, at that time, is a limit such as >15."""
    if not stay.bounds:
        return {}
    known = available_times(stay.measurements, stay.delays) <= time
    times, channels, _ = stay.measurements.where(known)
    latest = {c: times[channels == c][-1:].tolist() for c in {c for _, c in stay.bounds}}
    return {names[c]: bound for (at, c), bound in stay.bounds.items() if latest[c] == [at]}
