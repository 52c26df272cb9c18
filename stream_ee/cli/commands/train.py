"""`stream-ee train`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from stream_ee.cli.options import (
    CohortFile,
    Files,
    MappingFile,
    OutcomesFile,
    ProfileName,
    TimeUnit,
    Timezone,
    read_options,
)
from stream_ee.cli.terminal import progress, warn


def train(
    files: Files,
    profile: ProfileName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    outcomes: OutcomesFile = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Train only this, and keep the others' models. May be repeated."
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The models to keep. By default the shipped ones."),
    ] = None,
    horizon: Annotated[
        float | None,
        typer.Option(
            metavar="HOURS",
            min=0,
            max=168,
            help="How long before its onset a reading counts as positive. "
            "By default, each condition's own in the profile.",
        ),
    ] = None,
    title: Annotated[
        str | None, typer.Option(help="Begins the model's name. By default the profile's name.")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Label the model as made from simulated data.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 2, help="For folds and sampling.")] = 0,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="For a large cohort: the same model, without comparisons."),
    ] = False,
    cohort_file: CohortFile = None,
    time_unit: TimeUnit = None,
    timezone: Timezone = None,
    mapping: MappingFile = None,
) -> None:
    """Train a model for each of the profile's conditions, and write them with their evaluation."""
    from stream_ee.cli.selecting import open_selection, warn_of_no_outcomes
    from stream_ee.clinical.errors import InputError
    from stream_ee.clinical.profile import load_profile
    from stream_ee.clinical.simulated import is_simulated
    from stream_ee.clinical.time import HOUR
    from stream_ee.models.folder import check_writable
    from stream_ee.reports.training import save_training, training_summary
    from stream_ee.training import trainer
    from stream_ee.training.kept import models_to_keep

    chosen, options = load_profile(profile), read_options(time_unit, timezone, mapping)
    if title is not None and not re.fullmatch(r"\w[\w .-]{0,59}", title):
        raise InputError("--title takes up to 60 letters, digits, spaces, dots and hyphens.")
    if horizon != horizon:
        raise InputError("--horizon takes a number of hours.")
    check_writable(out)
    conditions = [chosen.condition(name) for name in condition or ()]
    kept = models_to_keep(chosen, conditions, model, out)
    with open_selection(files, chosen, options, cohort_file, outcomes) as selection:
        warn_of_no_outcomes(chosen, conditions or chosen.conditions, selection.stays(), "trained")
        recordings, known = list(selection.cohort.recordings()), selection.outcomes
    lacking = [each for each in recordings if not each.outcomes and each.subject not in known]
    if outcomes and lacking:
        warn(f"{len(lacking)} subjects have no row in {outcomes}.")
    settings = trainer.TrainingOptions(
        horizon=None if horizon is None else round(horizon * HOUR),
        title=title or chosen.name,
        simulated=simulated or any(map(is_simulated, recordings)),
        seed=seed,
        comparisons=not quick,
        progress=progress,
        warn=warn,
        conditions=conditions,
        kept=kept,
        steps=selection.steps,
    )
    result = trainer.train(chosen, recordings, known, out, settings)
    save_training(result, out, selection.cohort.account)
    print(training_summary(result))
    print(f"Reports: {out / 'training.html'} and {out / 'evaluation.html'}")
