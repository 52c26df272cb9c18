"""An evaluation's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from stream_ee.clinical.time import HOUR
from stream_ee.evaluation.alerts import WINDOW
from stream_ee.evaluation.calibration import Calibration
from stream_ee.evaluation.decision_curve import DecisionCurve
from stream_ee.evaluation.metrics import Metrics
from stream_ee.evaluation.ranking import CLOCK, MODEL
from stream_ee.evaluation.resample import Array, Estimate
from stream_ee.evaluation.subgroups import Subgroup
from stream_ee.evaluation.workload import Workload
from stream_ee.reports.html import COLOURS, GREY, legend, new_figure
from stream_ee.reports.metrics_tables import caught_label

_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.3g}%")
_GUIDE = {"color": "#9ca3af", "linewidth": 0.6, "zorder": 0}
_PER = 1000
_WITH_ROOM = np.array([-0.04, 1.04])
"""From 0 to 1, with room for a whole marker at either end."""
_RIVALS = {"NEWS2": (COLOURS[1], "s"), "qSOFA": (COLOURS[2], "^"), "SIRS": (COLOURS[3], "D")}


def discrimination(metrics: Metrics) -> Figure:
    drawing, (roc, precision) = new_figure(1, 2, height=3.3)
    for ranking in metrics.rankings:
        colour, marker = _RIVALS.get(ranking.name, (COLOURS[4], ""))
        style = {
            MODEL: {"color": COLOURS[0], "linewidth": 1.8, "zorder": 3},
            CLOCK: {"color": GREY, "linestyle": ":", "linewidth": 1},
        }.get(ranking.name, {"color": colour, "marker": marker, "linewidth": 0.9, "ms": 2.5})
        for axes, points, area in (
            (roc, ranking.roc, ranking.auroc),
            (precision, ranking.precision_recall, ranking.average_precision),
        ):
            axes.plot(*np.transpose(points), label=f"{ranking.name}: {area.point()}", **style)
    roc.plot([0, 1], [0, 1], **_GUIDE)
    roc.set(title="(a) ROC", xlabel="1 − specificity", ylabel="Sensitivity", ylim=_WITH_ROOM)
    roc.legend(loc="lower right", title="AUROC", alignment="left")
    precision.axhline(metrics.rows_positive / metrics.rows_judged, **_GUIDE)
    precision.set(title="(b) Precision-recall", xlabel="Sensitivity (recall)", ylabel="Precision")
    # Precision among the first handful of rows is noise, which must not set the axis.
    top = max(y for each in metrics.rankings for x, y in each.precision_recall if x >= 0.05)
    precision.set_ylim(min(1, 1.5 * top) * _WITH_ROOM)
    precision.legend(title="Average precision", alignment="left")
    for axes in roc, precision:
        axes.set_xlim(_WITH_ROOM)
    return drawing


def calibration(panels: Mapping[str, Calibration]) -> Figure:
    drawing, grid = new_figure(1, len(panels), height=3.6, width=3.6 * len(panels))
    shown = [
        value
        for panel in panels.values()
        for band in panel.bands
        for value in (band.predicted, band.observed.value, band.observed.high)
        if value
    ]
    limits = max(min(shown, default=0.01) / 1.5, 1e-4), min(1.5 * max(shown, default=1), 1.05)
    # A band with no case has no place on a logarithmic axis.
    logarithmic = all(band.observed.value for panel in panels.values() for band in panel.bands)
    for axes, (title, panel) in zip(grid, panels.items(), strict=True):
        observed = [band.observed for band in panel.bands]
        predicted = [band.predicted for band in panel.bands]
        axes.errorbar(predicted, _values(observed), _bars(observed), fmt="o", elinewidth=0.8)
        if logarithmic and limits[1] > 10 * limits[0] > 0:
            axes.set(xscale="log", yscale="log")
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_locator(LogLocator(subs=(1, 3)))
                axis.set_minor_formatter(NullFormatter())
            span = limits
        else:
            span = -0.02 * limits[1], min(1.03, limits[1] / 1.4 if limits[1] < 1 else 1.03)
        axes.plot(span, span, **_GUIDE)
        axes.set_title(title, pad=26)
        axes.set(xlabel="Predicted risk", ylabel="Observed", xlim=span, ylim=span)
        axes.xaxis.set_major_formatter(_PERCENT)
        axes.yaxis.set_major_formatter(_PERCENT)
        text = (
            f"Slope {panel.slope.show('.2f')}\n"
            f"Observed ÷ expected {panel.observed_over_expected.show('.2f')}"
        )
        axes.text(0, 1.015, text, transform=axes.transAxes, va="bottom", size=7.5)
    return drawing


def decision_curve(curve: DecisionCurve, alert: float) -> Figure:
    drawing, (axes,) = new_figure(height=3.2, width=5.4)
    thresholds = [each.threshold for each in curve.points]
    model = [each.model for each in curve.points]
    benefit, (below, above) = _PER * _values(model), _PER * _bars(model)
    axes.plot(thresholds, benefit, color=COLOURS[0], linewidth=1.8, label=MODEL, zorder=3)
    axes.fill_between(thresholds, benefit - below, benefit + above, alpha=0.15, linewidth=0)
    treat_all = _PER * np.array([curve.prevalence, *(each.treat_all for each in curve.points)])
    axes.plot([0, *thresholds], treat_all, color=COLOURS[1], linewidth=1, label="Treat all")
    axes.axhline(0, color="black", linewidth=0.8, label="Treat none")
    if alert < 1:
        axes.axvline(alert, color=GREY, linestyle="--", linewidth=0.8, label="Alert threshold")
    # Treating all soon falls far below the axis, which is scaled for the model and its band.
    top = 1.05 * max(_PER * curve.prevalence, (benefit + above).max())
    bottom = min(1.05 * (benefit - below).min(), -0.2 * top)
    axes.set(xlim=(0, thresholds[-1]), ylim=(max(bottom, -top), top))
    axes.set(xlabel="Threshold risk", ylabel=f"Net benefit in {_PER:,} slots")
    axes.xaxis.set_major_formatter(_PERCENT)
    handles, labels = axes.get_legend_handles_labels()
    legend(drawing, dict(zip(labels, handles, strict=True)))
    return drawing


def alerts(metrics: Metrics) -> Figure:
    thresholds, chosen, rivals = metrics.thresholds, metrics.at_alert, metrics.rivals

    def place(workload: Workload) -> Array:
        return _values([workload.alerts_per_100_patient_days, workload.caught_in_time])

    drawing, (trade, lead) = new_figure(1, 2, height=3.2)
    cost = _values([each.alerts_per_100_patient_days for each in thresholds])
    caught = [each.caught_in_time for each in thresholds]
    below, above = _bars(caught)
    trade.errorbar(cost, _values(caught), (below, above), fmt="o-", elinewidth=0.6, label=MODEL)
    trade.plot(*place(chosen), "o", ms=8, mfc="none", color="black", label="Its alert threshold")
    for name, workload in rivals.items():
        colour, marker = _RIVALS[name.split()[0]]
        first = name == min(other for other in rivals if other.split()[0] == name.split()[0])
        fill = colour if first else "white"
        trade.plot(*place(workload), marker, color=colour, mfc=fill, ms=4.5, label=name)
    trade.set(title="(a) Cost and catch", xlabel="Alerts per 100 patient-days")
    dearest = max(trade.dataLim.x1, 1)
    trade.set(xlim=dearest * _WITH_ROOM, ylabel=caught_label(metrics), ylim=_WITH_ROOM)
    handles, labels = trade.get_legend_handles_labels()
    key = dict(zip(labels, handles, strict=True))
    legend(drawing, {MODEL: key[MODEL]} | key)
    _lead_time(lead, np.array(metrics.lead_times_hours), chosen.cases)
    for axes in trade, lead:
        axes.yaxis.set_major_formatter(_PERCENT)
    return drawing


def _lead_time(axes: Axes, leads: Array, cases: int) -> None:
    hours = np.sort(-leads)
    start = max(min(1.1 * hours.min(initial=0), -1), -WINDOW / HOUR)
    end = min(max(1.1 * hours.max(initial=0), -start / 8), 12)
    steps = np.array([start, *np.unique(hours[(hours > start) & (hours < end)].round(1)), end])
    alerted = hours.round(1).searchsorted(steps, side="right") / max(cases, 1)
    axes.step(steps, alerted, where="post")
    axes.fill_between(steps, alerted, step="post", alpha=0.12, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.6, linestyle="--")
    axes.set(
        title="(b) Time of the first alert",
        xlabel="Hours from onset",
        ylabel="Cases alerted by then",
    )
    axes.set(xlim=(start, end), ylim=_WITH_ROOM)


def subgroups(metrics: Metrics) -> Figure:
    groups = metrics.subgroups
    drawing, grid = new_figure(1, 3, height=0.9 + 0.22 * len(groups), sharey=True)
    kinds = list(dict.fromkeys(group.by for group in groups))
    places = [row + 0.6 * kinds.index(group.by) for row, group in enumerate(groups)]
    rows: list[Metrics | Subgroup] = [metrics, *groups]
    columns = {
        "AUROC": [each.auroc for each in rows],
        caught_label(metrics): [each.at_alert.caught_in_time for each in rows],
        "Alerts per 100 patient-days": [each.at_alert.alerts_per_100_patient_days for each in rows],
    }
    for axes, (label, (overall, *each)) in zip(grid, columns.items(), strict=True):
        axes.errorbar(_values(each), places, xerr=_bars(each), fmt="o", elinewidth=0.8)
        axes.axvline(_values([overall])[0], **_GUIDE)
        axes.set_xlabel(label)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=5)
    grid[1].xaxis.set_major_formatter(_PERCENT)
    grid[0].set_yticks(places, [f"{group.by}: {group.name[:30]}" for group in groups])
    grid[0].set_ylim(places[-1] + 0.7, -0.7)
    return drawing


def _values(estimates: Sequence[Estimate]) -> Array:
    return np.array([each.value for each in estimates], dtype=float)


def _bars(estimates: Sequence[Estimate]) -> Array:
    low, high = np.array([[e.low for e in estimates], [e.high for e in estimates]], dtype=float)
    values = _values(estimates)
    return np.nan_to_num([values - low, high - values]).clip(0)
