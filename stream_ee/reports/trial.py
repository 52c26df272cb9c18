"""A silent trial's report."""

from collections.abc import Iterator
from pathlib import Path

from stream_ee.cohorts.flow import flow_text
from stream_ee.cohorts.folds import FOLDS
from stream_ee.cohorts.words import count, of_patients
from stream_ee.evaluation.alerts import Verdict
from stream_ee.evaluation.metrics import Metrics
from stream_ee.evaluation.resample import Estimate
from stream_ee.evaluation.trial.review import FINDINGS
from stream_ee.evaluation.trial.trial import Recalibration, Trial, TrialCondition
from stream_ee.events.inputs import VERDICTS
from stream_ee.formats.account import Account
from stream_ee.models.names import model_named
from stream_ee.reports import evaluation, html
from stream_ee.reports import metrics_plots as plots
from stream_ee.reports import metrics_tables as tables
from stream_ee.reports.account import account_blocks
from stream_ee.reports.evaluation import tile
from stream_ee.reports.flow import flow_blocks
from stream_ee.reports.pages import as_text, page_blocks, page_summary

_NO_VERDICTS = "No page has been acknowledged with a verdict."


def save_trial(trial: Trial, path: Path, account: Account | None = None) -> None:
    blocks = [
        *map(html.notice, trial.warnings),
        *flow_blocks(trial.flow),
        html.paragraph(
            "Each assessment is judged as it was issued, with nothing that came later. "
            + evaluation.INTERVALS
        ),
        *page_blocks([trial.pages]),
        html.paragraph(_own_beds(trial)),
        html.subheading("What people said"),
        html.table(*_verdicts(trial)) if _has_verdicts(trial) else html.paragraph(_NO_VERDICTS),
    ]
    for finding in trial.conditions:
        blocks += _section(finding)
    blocks += account_blocks(account)
    subtitle = (
        f"{of_patients(trial.stays, trial.patients)}, "
        f"{trial.first[:10]} to {trial.last[:10]} · {model_named(trial.model) or 'no model'}"
    )
    page = html.page("Silent trial", blocks, subtitle, trial.simulated)
    evaluation.save_report(path, page, trial, account)


def trial_summary(trial: Trial) -> str:
    verdicts = as_text(_verdicts(trial)) if _has_verdicts(trial) else _NO_VERDICTS
    lines = [flow_text(trial.flow), ""]
    lines += [page_summary([trial.pages]), "", _own_beds(trial), "", verdicts, ""]
    for finding in trial.conditions:
        metrics = finding.judgement
        stays = (metrics.stays, metrics.patients) if metrics else (0, 0)
        cases = (metrics.cases, metrics.case_patients) if metrics else (0, 0)
        doubt = " (too few cases to tell)" if metrics is None or metrics.too_few else ""
        lines.append(
            f"{finding.label}: {of_patients(*stays, 'labelled stay')}, "
            f"{finding.unlabelled_stays:,} unlabelled, {of_patients(*cases, 'case')}{doubt}"
        )
        lines += [f"  {label}: {value.show(style)}" for label, value, style in _headlines(finding)]
        lines += [f"  {finding.recalibration.verdict}"] if finding.recalibration else []
    return "\n".join(lines).rstrip()


def _own_beds(trial: Trial) -> str:
    if not trial.days:
        return "No vital sign was charted, so there is no monitored time to give a rate over."
    return (
        f"On average {trial.patient_days / trial.days:.1f} beds were monitored, over "
        f"{trial.days:.1f} days, with {trial.pages.all.pages / trial.days:.1f} pages a day. "
        "Pages in shadow mode count as sent."
    )


def _has_verdicts(trial: Trial) -> bool:
    return any(each.answered for each in trial.verdicts)


def _verdicts(trial: Trial) -> tables.TextTable:
    labels = trial.pages.labels
    return tables.TextTable(
        ["Paged for", "Pages to answer", "With a verdict", *map(str.capitalize, VERDICTS.values())],
        [
            [
                f"Rule {each.rule}" if each.rule else labels.get(each.condition, each.condition),
                f"{each.pages:,}",
                f"{each.answered:,}",
                *(each.shares[verdict].point(".0%") for verdict in VERDICTS),
            ]
            for each in trial.verdicts
        ],
        "Shares are of the pages with a verdict. Pages of one alert with no acknowledgement "
        "between them are one, since one verdict answers them all.",
    )


def _headlines(finding: TrialCondition) -> Iterator[tuple[str, Estimate, str]]:
    alerts = next(each for each in finding.ward.thresholds if each.threshold == finding.alert)
    yield "Alerts a day", alerts.alerts_a_day, ".1f"
    if metrics := finding.judgement:
        yield from ((*share, ".0%") for share in tables.alert_shares(metrics.at_alert))
        yield tables.caught_label(metrics), metrics.at_alert.caught_in_time, ".0%"
        yield tables.timing_label(metrics), metrics.at_alert.hours_from_onset, ".1f"
    yield "Unmonitored time", finding.ward.unmonitored, ".1%"


def _section(finding: TrialCondition) -> Iterator[html.Block]:
    metrics, ward = finding.judgement, finding.ward
    yield html.heading(finding.label)
    if metrics:
        yield from evaluation.too_few(metrics)
    else:
        yield html.notice("No stay has this outcome recorded, so only the alerts are counted.")
    yield html.tiles(tile(*headline) for headline in _headlines(finding))
    yield html.paragraph(
        f"The daemon raised {count(finding.alerts_recorded, 'alert')}; one "
        "that is still open counts again below if its risk calms and returns. For "
        f"{ward.no_recent_reading.point('.1%')} of patient time there was no recent reading, and "
        f"for {ward.level_unknown.point('.1%')} the level was unknown."
    )
    if metrics and finding.unlabelled_stays:
        yield html.paragraph(
            f"Alerts a day and unmonitored time include {count(finding.unlabelled_stays, 'stay')} "
            "with no outcome. No other figure does."
        )
    yield html.subheading("Alerts at each threshold")
    yield _alerts(finding)
    if metrics:
        yield from evaluation.alerts(metrics)
    yield html.subheading("Stays to review")
    yield html.table(
        ["At the alert threshold", "Stays"],
        [(name.capitalize(), finding.stays[name]) for name in FINDINGS if name in finding.stays],
        "The CSV beside this report lists each of them.",
    )
    if metrics:
        yield html.paragraph(tables.cohort(metrics))
        yield from evaluation.risks(metrics)
        yield from evaluation.subgroups(metrics)
    if metrics and finding.recalibration:
        yield from _recalibration(finding.recalibration, metrics)


def _alerts(finding: TrialCondition) -> html.Block:
    kinds: list[Verdict] = ["in time", "late", "false", "on admission"]
    kinds += ["established"] * finding.is_staged
    metrics = finding.judgement
    judged = {each.threshold: each.alerts for each in metrics.thresholds} if metrics else {}
    rows = []
    for each in finding.ward.thresholds:
        counts = judged.get(each.threshold, {})
        rows.append(
            [
                tables.threshold_name(each.threshold, finding.alert),
                each.alerts_a_day.show(".1f"),
                each.alerts,
                *(counts.get(kind, 0) for kind in kinds),
                each.alerts - sum(counts.values()),
            ]
        )
    return html.table(
        ["Alerts at", "Alerts a day", "All alerts", *map(str.capitalize, kinds), "Unlabelled"],
        rows,
        "On admission: any alert in a stay that began with the condition."
        + " Established: AKI was already a measured fact, so nothing was predicted."
        * finding.is_staged,
    )


def _recalibration(new: Recalibration, metrics: Metrics) -> Iterator[html.Block]:
    yield html.subheading("Recalibration")
    yield html.notice(new.verdict)
    if not new.held_out:
        return
    yield html.paragraph(
        f"New log-odds = {new.intercept:.2f} + {new.slope:.2f} × old log-odds. Watch begins at "
        f"{new.watch:.2%} and alert at {new.alert:.2%}. The new folder is fitted to all labelled "
        f"stays. Below, they are split into {FOLDS} parts by patient, and each part is judged by a "
        "fit to the others."
    )
    panels = {
        "(a) As issued": metrics.calibration_all_hours,
        "(b) Recalibrated, on held-out stays": new.held_out.calibration,
    }
    yield html.figure(
        plots.calibration(panels),
        f"{metrics.condition}-recalibration",
        f"{metrics.label}: calibration before and after.",
    )
    workloads = metrics.at_alert, new.held_out.at_alert
    yield html.table(
        ["", "As issued", "Recalibrated, held out"],
        [
            ["Brier score", *(panel.brier.show(".4f") for panel in panels.values())],
            ["Fall in Brier score", "", new.held_out.brier_gain.show(".5f")],
            [
                "Alerts per 100 patient-days",
                *(each.alerts_per_100_patient_days.show(".1f") for each in workloads),
            ],
            ["Alerts in time", *(each.alert_shares["in time"].show(".0%") for each in workloads)],
            [
                tables.caught_label(metrics),
                *(each.caught_in_time.show(".0%") for each in workloads),
            ],
        ],
    )
