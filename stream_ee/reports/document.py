"""Writes the report on an experiment, or the report on one subject's stays."""

from collections.abc import Sequence
from pathlib import Path

from stream_ee.clinical.simulated import is_simulated
from stream_ee.cohorts.words import count, some
from stream_ee.formats.account import Account, in_full
from stream_ee.models.pipeline import Pipeline
from stream_ee.reports import html
from stream_ee.reports.account import account_blocks, doubt_notices
from stream_ee.reports.design import NO_DESIGN, Design
from stream_ee.reports.experiment import analyse
from stream_ee.reports.experiment_page import experiment_blocks
from stream_ee.reports.groups import MOST_ANALYSED
from stream_ee.reports.methods import methods
from stream_ee.reports.stay_page import stay_blocks
from stream_ee.reports.stay_report import StayReport
from stream_ee.reports.tables import save_tables
from stream_ee.reports.time_axis import choose_axis
from stream_ee.training.held_out import HeldOutModels


def report_page(
    reports: Sequence[StayReport],
    pipeline: Pipeline,
    align: str | None,
    source: str,
    reference: str | None = None,
    folder: Path | None = None,
    account: Account | None = None,
    design: Design = NO_DESIGN,
) -> str:
    """With a `folder`, the figures, tables and methods are also saved there as files."""
    models = HeldOutModels(pipeline)
    blocks = [*_training_notices(reports, models), *doubt_notices(account)]
    subjects = {each.stay.subject for each in reports}
    real = not any(is_simulated(each.stay) for each in reports)
    if len(subjects) > 1:
        experiment = analyse(reports, pipeline.profile, align, reference, design)
        title = f"Report on {count(len(reports), experiment.noun)}"
        paragraph = methods(experiment, pipeline, not real)
        blocks += [
            *experiment_blocks(experiment),
            html.heading("Methods"),
            html.paragraph(paragraph),
        ]
        if folder:
            text = f"{paragraph}\n" + (f"\n{in_full(account)}\n" if account else "")
            (folder / "methods.txt").write_text(text, encoding="utf-8")
        if folder and len(reports) <= MOST_ANALYSED:
            save_tables(experiment, folder / "tables")
    else:
        (title,), time_axis = subjects, choose_axis(reports, align)
        scorer = models.pipeline_for([each.stay for each in reports]) or pipeline
        for each in reports:
            blocks += [html.heading(f"Stay {each.stay.number}")] * (len(reports) > 1)
            blocks += stay_blocks(each, scorer, time_axis)
    blocks += account_blocks(account)
    model = f"model {pipeline.name}" if pipeline.models else "no model"
    subtitle = f"{source} · profile {pipeline.profile.name} · {model}"
    figures = folder and folder / "figures"
    return html.page(title, blocks, subtitle, pipeline.simulated or not real, real, figures)


def _training_notices(reports: Sequence[StayReport], models: HeldOutModels) -> list[html.Block]:
    blocks = []
    if held_out := [each.name for each in reports if each.held_out]:
        blocks.append(
            html.paragraph(
                f"Risks are held out. The model was trained on {some(held_out)}, so the risks and "
                "levels of each come from the cross-validation model that never saw it."
            )
        )
    if seen := [each.name for each in reports if models.is_flattered(each.stay)]:
        blocks.append(
            html.notice(
                f"The model was trained on {some(seen)}, and its folder has no held-out models. "
                "These risks flatter it: use the figures of its cross-validation instead."
            )
        )
    return blocks
