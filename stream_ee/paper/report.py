"""A study's results as one HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stream_ee.entropy import signatures
from stream_ee.formats.account import Account
from stream_ee.paper.cases import StudySet
from stream_ee.paper.comparison import (
    Results,
    corrected,
    estimate,
    p_text,
    summary,
    values,
    verdict,
    welch,
)
from stream_ee.paper.splits import LEAKY, SIGNATURES
from stream_ee.reports import html
from stream_ee.reports.account import account_blocks

_MEASURES = {"recall": "Recall", "specificity": "Specificity", "auc": "AUC"}
_CLASSIFIERS = {
    "svm": "SVM",
    "forest": "Random forest",
    "knn": "Nearest neighbours",
    "logistic": "Logistic regression",
    "bayes": "Naive Bayes",
    "xgboost": "XGBoost",
}


def describe(cohort: StudySet, splits: int) -> str:
    return (
        f"{len(cohort.ill)} {'simulated ' * cohort.simulated}cases, {cohort.ill.sum()} of them ill "
        f"({cohort.positive}); {len(cohort.channels)} channels; the first {cohort.length} rows; "
        f"{splits} splits"
    )


def report(
    title: str, cohort: StudySet, results: Results, warnings: Sequence[str], account: Account
) -> str:
    claim, *caveats = verdict(results)
    blocks = [
        html.heading("Results"),
        html.notice(claim),
        *map(html.paragraph, caveats),
        html.table(
            *summary(results),
            "Means over the splits, with 95% intervals. Each p is against EE-TSS, and is corrected "
            "for the splits' overlap. "
            "Always answering “ill” has perfect recall, so read recall beside specificity and AUC.",
        ),
        _by_method(results),
        html.heading("Tests"),
        _tests(results),
        html.heading("Classifiers"),
        *_classifiers(results),
        html.heading("Cases"),
        html.paragraph(f"Channels: {', '.join(cohort.channels)}."),
        *([html.bullets(warnings)] if warnings else []),
        _signatures(cohort),
        _lengths(cohort),
        html.heading("Method"),
        html.bullets(_method(results)),
        *account_blocks(account),
    ]
    subtitle = describe(cohort, len(results[SIGNATURES]))
    # Here a case is a whole recording, ill or well, so the other reports' terms would mislead.
    return html.page(title, blocks, subtitle, cohort.simulated, with_terms=False)


def _by_method(results: Results) -> html.Block:
    drawing, axes = html.new_figure(1, 3, height=0.9 + 0.3 * len(results), sharey=True)
    for axis, (measure, label) in zip(axes, _MEASURES.items(), strict=True):
        for place, (method, splits) in enumerate(results.items()):
            sample = values(splits, measure)
            colour = {SIGNATURES: html.COLOURS[0], LEAKY: html.COLOURS[1]}.get(method, html.GREY)
            spread = place + np.linspace(-0.25, 0.25, len(sample))
            axis.scatter(sample, spread, s=5, color=colour, alpha=0.3, linewidths=0)
            mean, low, high = estimate(sample)
            axis.plot([low, high], [place, place], color=colour, linewidth=2)
            axis.plot(mean, place, "o", color=colour)
        axis.set(xlim=(-0.04, 1.04), xlabel=label)
    axes[2].axvline(0.5, color=html.GREY, linestyle=":")
    axes[0].set_yticks(range(len(results)), list(results))
    axes[0].invert_yaxis()
    return html.figure(drawing, "methods", "Each split, and the mean with its 95% interval.")


def _tests(results: Results) -> html.Block:
    rows = []
    for method in list(results)[1:]:
        row = [method]
        for measure in "recall", "auc":
            ours, theirs = values(results[SIGNATURES], measure), values(results[method], measure)
            row.append(f"{(ours - theirs).mean():+.2f}")
            row += [p_text(test(ours, theirs)) for test in (corrected, welch)]
        rows.append(row)
    tests = ["p", "the paper's p (too small)"]
    return html.table(
        ["EE-TSS less", "recall", *tests, "AUC", *tests],
        rows,
        "The splits share most of their cases. The verdicts' p allows for that (Nadeau and Bengio, "
        "2003), as the intervals do. The paper's Welch test does not, and decides nothing here.",
    )


def _classifiers(results: Results) -> Iterator[html.Block]:
    for method, splits in results.items():
        if scores := [split.by_classifier for split in splits if split.by_classifier]:
            chosen = Counter(split.chosen for split in splits)
            rows = [
                [label, *map(estimate, np.array([each[name] for each in scores]).T), chosen[name]]
                for name, label in _CLASSIFIERS.items()
            ]
            yield html.subheading(method)
            yield html.table(["classifier", "recall", "specificity", "AUC", "splits won"], rows)


def _signatures(cohort: StudySet) -> html.Block:
    scales = (0.5, 1, 2)
    found = [signatures(case.T, scales) for case in cohort.cut]
    drawing, axes = html.new_figure(1, len(scales), height=2.4, sharey=True)
    for axis, scale in zip(axes, scales, strict=True):
        curves = np.array([each[scale] for each in found])
        for ill, label, colour in _classes():
            low, median, high = np.percentile(curves[cohort.ill == ill], [25, 50, 75], axis=0)
            windows = np.arange(1, len(median) + 1)
            axis.fill_between(windows, low, high, color=colour, alpha=0.15, linewidth=0)
            axis.plot(windows, median, color=colour, label=label)
        axis.set(title=f"Scale {scale:g}", xlabel="Window")
        axis.locator_params(axis="x", integer=True)
    axes[0].set_ylabel("Signature")
    _legend_above(drawing, axes[-1])
    return html.figure(drawing, "signatures", "Each class's median and quartiles, over all cases.")


def _lengths(cohort: StudySet) -> html.Block:
    drawing, (axis,) = html.new_figure(height=2)
    edges = np.histogram_bin_edges(cohort.lengths, 30)
    kinds, labels, colours = zip(*_classes(), strict=True)
    lengths = [cohort.lengths[cohort.ill == ill] for ill in kinds]
    axis.hist(lengths, edges.tolist(), stacked=True, color=colours, label=labels)
    axis.axvline(cohort.length, color=html.GREY, linestyle=":", label="cut here")
    axis.set(xlabel="Rows in the whole case", ylabel="Cases")
    axis.locator_params(integer=True)
    _legend_above(drawing, axis)
    return html.figure(drawing, "lengths", "What padding would give away.")


def _legend_above(drawing: Figure, axis: Axes) -> None:
    handles, labels = axis.get_legend_handles_labels()
    html.legend(drawing, dict(zip(labels, handles, strict=True)))


def _classes() -> list[tuple[bool, str, str]]:
    return [(False, "not ill", html.COLOURS[0]), (True, "ill", html.COLOURS[1])]


def _method(results: Results) -> Iterator[str]:
    yield (
        "The protocol follows Patharkar et al., Scientific Reports 14:16076, 2024: stratified "
        "80:20 splits of the cases, with seeds counted from 0."
    )
    yield (
        "Every case is cut to the same length, and none is padded. Only “Length alone” sees how "
        "long a case was."
    )
    yield (
        "Signatures (EE-TSS), permutation entropy and summary statistics go through min-max "
        "scaling, recursive elimination down to a fifth, and a grid search of six classifiers. "
        "All are fitted, and the winner chosen, by 5-fold cross-validation on training cases alone."
    )
    yield (
        "The claim holds where recall is better than both DTW's and permutation entropy's, and AUC "
        "is worse than neither's. It fails where recall or AUC is worse than either's. Otherwise "
        "the sample cannot tell. Better and worse are by the corrected test, at 0.05."
    )
    if LEAKY in results:
        yield (
            f"“{LEAKY}” pads with the last row, scales and eliminates on all cases, and takes each "
            "split's classifier with the best test recall. It shows the leaks, and is no result."
        )
