import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ee.cli.options import (
    CohortFile,
    MappingFile,
    ModelFolder,
    TimeUnit,
    Timezone,
    read_options,
)
from stream_ee.cli.scoring import (
    DataFolder,
    OptionalFiles,
    OptionalProfile,
    check_one_source,
    choose_pipeline,
)
from stream_ee.cli.terminal import console, progress, show_account, warn

if TYPE_CHECKING:
    from stream_ee.cohorts.budget import Feed
    from stream_ee.formats.read import ReadOptions
    from stream_ee.models.pipeline import Pipeline

_FEW_PAGES = 30
_ABOUT_TRAINING = ("reference.json", "trained-on-*.bin")


def threshold(
    condition: Annotated[
        str, typer.Option(metavar="NAME", help="Whose threshold to set, such as sepsis.")
    ],
    files: OptionalFiles = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The model folder to write.")
    ] = None,
    risk: Annotated[
        float | None, typer.Option("--risk", metavar="RISK", help="Alert from this risk, as 0.05.")
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(metavar="PAGES", help="Page at most this often in 100 patient-days."),
    ] = None,
    profile: OptionalProfile = None,
    model: ModelFolder = None,
    data_dir: DataFolder = None,
    cohort_file: CohortFile = None,
    time_unit: TimeUnit = None,
    timezone: Timezone = None,
    mapping: MappingFile = None,
) -> None:
    """Set a model's alert threshold by a risk or a budget of pages, or find departure's."""
    from stream_ee.cli.selecting import open_selection
    from stream_ee.clinical.condition import DEPARTURE
    from stream_ee.clinical.errors import InputError
    from stream_ee.cohorts.budget import PageCounter, archived_feeds, recorded_feeds
    from stream_ee.cohorts.flow import Flow, flow_text
    from stream_ee.cohorts.selection import stored_steps
    from stream_ee.cohorts.stored import stored_account
    from stream_ee.evaluation.trial.record import stored_stays
    from stream_ee.models.pipeline import load_pipeline
    from stream_ee.store.archive import Archive

    if condition.casefold() == DEPARTURE:
        if out or risk is not None or budget is not None or data_dir or not files:
            raise InputError(
                "For departure, give only recordings of well subjects and their --profile. The "
                "profile's `false_alerts_per_day` is the budget."
            )
        options = read_options(time_unit, timezone, mapping)
        _find_for_departure(choose_pipeline(profile, model), files, options, cohort_file)
        return
    if not out:
        raise InputError("Give --out, the model folder to write.")
    _check(risk, budget, out, has_stays=bool(files or data_dir))
    if files or data_dir or cohort_file:
        check_one_source(files, data_dir, profile=profile, cohort=cohort_file)
    with ExitStack() as stack:
        feeds: Iterable[Feed] | None = None
        if data_dir:
            archive = stack.enter_context(Archive(data_dir))
            pipeline = load_pipeline(archive.profile, model) if model else archive.pipeline()
            feeds = archived_feeds(archive)
            show_account(stored_account(archive))
            steps = stored_steps(
                s for name in archive.subjects() for s in stored_stays(archive, name, {})
            )
        else:
            pipeline = choose_pipeline(profile, model)
        condition = pipeline.profile.condition(condition)
        if not (before := pipeline.thresholds(condition)):
            raise InputError(f"There is no model for {condition}, and so no threshold.")
        if files:
            options = read_options(time_unit, timezone, mapping)
            chosen = stack.enter_context(
                open_selection(files, pipeline.profile, options, cohort_file)
            )
            feeds, steps = recorded_feeds(pipeline, chosen.cohort.recordings()), chosen.steps
        counted = None
        if feeds:
            print(flow_text(Flow(steps=steps)), end="\n\n")
            counter = PageCounter(pipeline, condition, feeds, progress)
            counted = counter.within(budget) if budget else counter.at(risk or 1)
            risk = counted.threshold

    assert risk is not None
    changed = pipeline.with_threshold(condition, risk)
    _save(changed, pipeline.folder, out)
    label = pipeline.profile.labels[condition]
    print(f"{label} alerts from a risk of {risk:g}. It was {before[1]:g}.")
    if risk < before[0]:
        print(f"That is below `watch`, which began at {before[0]:g}, so no risk now gives `watch`.")
    if counted:
        print(f"On these stays that gives {counted}. Other conditions page besides.")
        if counted.pages < _FEW_PAGES:
            warn(f"With under {_FEW_PAGES} pages the rate is rough. More stays would settle it.")
    console.print(f"Wrote the model {changed.name}. Add `--model {out}` to your `run` command.")


def _find_for_departure(
    pipeline: "Pipeline", files: list[Path], options: "ReadOptions", cohort_file: Path | None
) -> None:
    from stream_ee.cli.selecting import open_selection
    from stream_ee.clinical.errors import InputError
    from stream_ee.cohorts.false_alerts import AlertCounter
    from stream_ee.cohorts.score import stays_of

    if not (settings := pipeline.profile.departure):
        raise InputError(f"The profile {pipeline.profile.name} has no [departure] table.")
    with open_selection(files, pipeline.profile, options, cohort_file) as chosen:
        stays = (stay for each in chosen.cohort.recordings() for stay in stays_of(each))
        counter = AlertCounter(pipeline, stays)
    wanted = settings.false_alerts_per_day
    found = counter.within(wanted)
    print(f"From a score of {settings.alert:g}, these subjects have {counter.at(settings.alert)}.")
    print(f"From {found.threshold:g} they have {found}, where the profile allows {wanted:g}.")
    print(f"If they were all well, put `alert = {found.threshold:g}` under [departure].")
    if wanted * counter.days < _FEW_PAGES:
        warn(f"It takes about {_FEW_PAGES / wanted:,.0f} well days to settle so low a rate.")


def _check(risk: float | None, budget: float | None, out: Path, has_stays: bool) -> None:
    from stream_ee.clinical.errors import InputError
    from stream_ee.models.folder import check_writable
    from stream_ee.store.database import FILE

    if (risk is None) == (budget is None):
        raise InputError("Give either --risk, such as 0.05, or --budget, such as 10.")
    if risk is not None and not 0 < risk < 1:
        raise InputError(f"--risk {risk:g} is not between 0 and 1. For 5%, write 0.05.")
    if budget is not None and not budget > 0:
        raise InputError(f"--budget {budget:g} is not above 0. To send no pages, use shadow mode.")
    if budget and not has_stays:
        raise InputError("A budget is counted on your own stays. Give recordings or --data-dir.")
    if (out.resolve().parent.parent / FILE).exists() and out.resolve().parent.name == "models":
        raise InputError(f"{out} is a data folder's record of a model. Choose another --out.")
    check_writable(out)


def _save(pipeline: "Pipeline", source: Path | None, out: Path) -> None:
    """What the model knows of its training data goes with it, but not its reports."""
    pipeline.save(out)
    if source and not source.samefile(out):
        for pattern in _ABOUT_TRAINING:
            for old in list(out.glob(pattern)):
                old.unlink()
            for file in source.glob(pattern):
                shutil.copyfile(file, out / file.name)
