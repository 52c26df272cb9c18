from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ee.cli.options import (
    MappingFile,
    ModelFolder,
    OutcomesFile,
    TimeUnit,
    Timezone,
    read_options,
)
from stream_ee.cli.scoring import (
    DataFolder,
    Jobs,
    OptionalFiles,
    OptionalProfile,
    check_one_source,
    choose_pipeline,
    cores,
    report_path,
    without,
)
from stream_ee.cli.terminal import console, progress, show_account, warn

if TYPE_CHECKING:
    from stream_ee.models.pipeline import Pipeline


def report(
    files: OptionalFiles = None,
    profile: OptionalProfile = None,
    model: ModelFolder = None,
    data_dir: DataFolder = None,
    outcomes: OutcomesFile = None,
    subject: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this subject, in full. Repeat it to compare some."),
    ] = None,
    align: Annotated[
        str | None,
        typer.Option(metavar="MARKER", help="The marker that is time zero, or 'first reading'."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="GROUP", help="The group that the others are tested against."),
    ] = None,
    design: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file of factors, phases and contrasts."),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="The report, or a folder for it with figures and tables."
        ),
    ] = Path("report.html"),
    jobs: Jobs = None,
    time_unit: TimeUnit = None,
    timezone: Timezone = None,
    mapping: MappingFile = None,
) -> None:
    """Report on a stay or a whole experiment, with figures, statistics and cleaned tables."""
    from functools import partial

    from stream_ee.clinical.errors import InputError
    from stream_ee.cohorts.cohort import open_cohort
    from stream_ee.cohorts.stored import stored_account
    from stream_ee.cohorts.words import some
    from stream_ee.formats.account import Account
    from stream_ee.formats.outcomes import read_outcomes
    from stream_ee.reports.account import with_doubts
    from stream_ee.reports.design import NO_DESIGN, load_design
    from stream_ee.reports.document import report_page
    from stream_ee.reports.stay_report import from_archive, from_recordings
    from stream_ee.store.archive import Archive

    check_one_source(files, data_dir, profile=profile, model=model)
    options, path = read_options(time_unit, timezone, mapping), report_path(out, "report.html")
    plan = load_design(design) if design else NO_DESIGN
    if data_dir:
        with Archive(data_dir, verify=True) as archive:
            known = read_outcomes(outcomes, options, (), archive.profile) if outcomes else {}
            pipeline, names = archive.pipeline(), _chosen(archive.subjects(), subject)
            found = [
                from_archive(archive, pipeline, known, name, in_full=len(names) == 1)
                for name in progress(names, "Scoring subjects", len(names))
            ]
            account = stored_account(archive, names if subject else ())
        source = f"{data_dir.resolve().name}: risks with hindsight, alerts as raised"
    else:
        pipeline, paths = _pipeline(profile, model), without(files or [], outcomes)
        with open_cohort(paths, pipeline.profile, options, warn, cores(jobs), progress) as cohort:
            known = (
                read_outcomes(outcomes, options, cohort.recordings(), pipeline.profile)
                if outcomes
                else {}
            )
            everyone = cohort.subjects
            cohort.keep(names := _chosen(cohort.subjects, subject))
            score = partial(from_recordings, pipeline, known, in_full=len(names) == 1)
            found = list(cohort.map(score, "Scoring subjects"))
        if known and pipeline.profile.species != "human":
            for first, *_ in (own for own in found if len(own) > 1):
                raise InputError(
                    f"{first.name} has a gap of over {pipeline.profile.new_stay_days:g} days, so "
                    "it would count as two animals. Raise new_stay_days in the profile or, if they "
                    "are two, give each a name of its own."
                )
        account = cohort.account
        if len(names) < len(everyone):
            used = sum(len(each.stay.measurements.times) for own in found for each in own)
            others = Counter({"of another subject": account.used - used})
            account = Account(used, account.left_out + others, account.passed_over)
        source = some([each.resolve().name for each in paths])
    reports = [report for own in found for report in own]
    rows = {name: row for row, name in enumerate(known)}
    reports.sort(key=lambda each: rows.get(each.stay.subject, len(rows)))
    if not reports:
        raise InputError("There is no reading to report on.")
    if outcomes and (lacking := [name for name in names if name not in known]):
        warn(f"{outcomes} says nothing of {some(lacking)}.")
    marked = options.resolved().marker_at_zero
    if not align and all(each.outcome.zero is None for each in reports):
        align = marked if any(marked in dict(each.markers).values() for each in reports) else None
    folder = out if out.is_dir() else None
    account = with_doubts(account, reports, pipeline.profile)
    page = report_page(reports, pipeline, align, source, reference, folder, account, plan)
    path.write_text(page, encoding="utf-8")
    show_account(account)
    console.print(f"Wrote {path}" + ", with its figures and any tables beside it" * bool(folder))


def _pipeline(profile: str | None, model: Path | None) -> "Pipeline":
    """A lab's own profile needs no model: the simulator's has nothing to say about its animals."""
    from stream_ee.clinical.profile import SHIPPED, load_profile
    from stream_ee.models.names import NO_MODEL
    from stream_ee.models.pipeline import Pipeline

    if profile and not model and profile.lower() not in SHIPPED:
        own = load_profile(profile)
        if own.species != "human":
            return Pipeline(own, {}, NO_MODEL)
    return choose_pipeline(profile, model)


def _chosen(subjects: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    from stream_ee.clinical.errors import InputError
    from stream_ee.cohorts.words import some

    if absent := sorted(set(wanted or ()) - set(subjects)):
        raise InputError(f"There is no subject {absent[0]!r}. There are {some(subjects)}.")
    return sorted(set(wanted or subjects))
