"""An evaluation as JSON and as a report."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from stream_ee.cohorts.flow import flow_text
from stream_ee.cohorts.words import of_patients
from stream_ee.evaluation.metrics import FEWEST_CASES, Evaluation, Metrics
from stream_ee.evaluation.page_figures import PageFigures
from stream_ee.evaluation.resample import RESAMPLES, Estimate
from stream_ee.formats.account import Account, as_json
from stream_ee.reports import html
from stream_ee.reports import metrics_plots as plots
from stream_ee.reports import metrics_tables as tables
from stream_ee.reports.account import account_blocks
from stream_ee.reports.flow import flow_blocks
from stream_ee.reports.pages import page_blocks, page_summary

INTERVALS = (
    f"Brackets and bars are 95% intervals: from {RESAMPLES} resamples of whole patients, or "
    "Wilson's for shares of stays and cases."
)


def save_report(path: Path, page: str, figures: BaseModel, account: Account | None) -> None:
    """Write a report and its figures, named like `path` with .html and .json."""
    path.with_suffix(".html").write_text(page, encoding="utf-8")
    fields = json.loads(figures.model_dump_json()) | {"account": account and as_json(account)}
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    path.with_suffix(".json").write_text(text, encoding="utf-8")


def save_evaluation(evaluation: Evaluation, path: Path, account: Account | None = None) -> None:
    blocks = [
        *map(html.notice, evaluation.warnings),
        *flow_blocks(evaluation.flow),
        html.paragraph(INTERVALS),
    ]
    if sides := _sides(evaluation):
        blocks += page_blocks(sides)
    for metrics in evaluation.judgements:
        blocks += _section(metrics)
    blocks += account_blocks(account)
    subtitle = f"{evaluation.data} · {evaluation.method}"
    page = html.page(f"Evaluation of {evaluation.model}", blocks, subtitle, evaluation.simulated)
    save_report(path, page, evaluation, account)


def evaluation_summary(evaluation: Evaluation) -> str:
    pages = [page_summary(sides)] if (sides := _sides(evaluation)) else []
    return "\n\n".join(
        [flow_text(evaluation.flow), *pages, judgements_summary(evaluation)]
    ).rstrip()


def judgements_summary(evaluation: Evaluation) -> str:
    lines = []
    for metrics in evaluation.judgements:
        early = metrics.present_on_admission
        lines.append(
            f"{metrics.label}: {of_patients(metrics.stays, metrics.patients)}, "
            f"{of_patients(metrics.cases, metrics.case_patients, 'case')}"
            f"{f', {early:,} of them on admission' if early else ''}"
            f"{' (too few to tell)' if metrics.too_few else ''}"
        )
        lines += [f"  {label}: {value.show(style)}" for label, value, style in _headlines(metrics)]
    return "\n".join(lines)


def _sides(evaluation: Evaluation) -> list[PageFigures]:
    return [each for each in (evaluation.pages, evaluation.against) if each]


def tile(label: str, estimate: Estimate, style: str) -> tuple[str, str, str]:
    return label, estimate.point(style), estimate.interval(style)


def _headlines(metrics: Metrics) -> list[tuple[str, Estimate, str]]:
    return [
        ("AUROC", metrics.auroc, ".3f"),
        ("Same-hour AUROC", metrics.same_hour_auroc, ".3f"),
        ("Calibration slope, first 48 h", metrics.calibration.slope, ".2f"),
        (tables.caught_label(metrics), metrics.at_alert.caught_in_time, ".0%"),
        *((*share, ".0%") for share in tables.alert_shares(metrics.at_alert)),
        ("Alerts per 100 patient-days", metrics.at_alert.alerts_per_100_patient_days, ".1f"),
    ]


def too_few(metrics: Metrics) -> Iterator[html.Block]:
    if metrics.too_few:
        cases = of_patients(metrics.at_alert.cases, metrics.at_alert.case_patients, "case")
        controls = of_patients(metrics.stays - metrics.cases, metrics.control_patients)
        yield html.notice(
            f"Too few cases to tell: {cases} began after admission, and {controls} had none. With "
            f"under {FEWEST_CASES} patients of either kind, read the intervals, not the figures."
        )


def _section(metrics: Metrics) -> Iterator[html.Block]:
    yield html.heading(metrics.label)
    yield from too_few(metrics)
    yield html.tiles(tile(*headline) for headline in _headlines(metrics))
    yield html.paragraph(tables.cohort(metrics))
    yield from risks(metrics)
    yield html.subheading("Alerts and lead time")
    yield from alerts(metrics)
    yield html.table(*tables.other_figures(metrics))
    yield from subgroups(metrics)
    for title, table in tables.comparisons(metrics):
        yield html.subheading(title)
        yield html.table(*table)


def risks(metrics: Metrics) -> Iterator[html.Block]:
    name = metrics.label
    if metrics.rankings:
        yield html.subheading("Discrimination")
        yield html.figure(
            plots.discrimination(metrics),
            f"{metrics.condition}-roc",
            f"{name}: ROC and precision-recall curves over slots. Grey lines are chance. "
            "Precision is mostly noise under a sensitivity of 0.05, and may leave the plot there.",
        )
        yield html.table(*tables.rankings(metrics))
        yield html.subheading("Calibration")
        panels = {
            "(a) First 48 h": metrics.calibration,
            "(b) All hours": metrics.calibration_all_hours,
        }
        if metrics.calibration == metrics.calibration_all_hours:
            panels = {"All hours": metrics.calibration}
        yield html.figure(
            plots.calibration(panels),
            f"{metrics.condition}-calibration",
            f"{name}: the share of slots that were positive, in bands of predicted risk. "
            "On the grey line a risk means what it says.",
        )
    if curve := metrics.decision_curve:
        yield html.subheading("Decision curve")
        yield html.figure(
            plots.decision_curve(curve, metrics.alert),
            f"{metrics.condition}-decision-curve",
            f"{name}: the net benefit of acting on each slot whose risk reaches a threshold p: "
            "true positives, less false positives × p / (1 − p) (Vickers and Elkin, 2006). The "
            f"unit is a slot of {curve.slot_minutes:g} min, not a stay. Of {curve.slots:,} slots, "
            f"{curve.prevalence:.1%} are positive, and one with no risk is not acted on. The model "
            "helps where it lies above both other lines. The band is its 95% interval.",
        )


def alerts(metrics: Metrics) -> Iterator[html.Block]:
    name = metrics.label
    if metrics.at_alert.cases:
        yield html.figure(
            plots.alerts(metrics),
            f"{metrics.condition}-alerts",
            f"{name}: (a) alerts against cases caught, as the threshold moves; (b) when the "
            f"cases that began after admission (n = {metrics.at_alert.cases:,}) were first "
            "alerted, at the alert threshold.",
        )
    yield html.table(*tables.workloads(metrics))


def subgroups(metrics: Metrics) -> Iterator[html.Block]:
    name = metrics.label
    if metrics.subgroups:
        yield html.subheading("Subgroups")
        yield html.figure(
            plots.subgroups(metrics),
            f"{metrics.condition}-subgroups",
            f"{name} by subgroup, at the alert threshold. Grey lines are all stays together.",
        )
        yield html.table(*tables.subgroups(metrics))
