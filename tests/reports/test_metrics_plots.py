import pytest

from stream_ee.evaluation.metrics import Evaluation
from stream_ee.models.pipeline import SHIPPED
from stream_ee.reports import metrics_plots


@pytest.mark.parametrize("species", ["human", "swine"])
def test_no_marker_of_cost_and_catch_is_cut_by_the_plot_s_edge(species):
    evaluation = Evaluation.model_validate_json(
        (SHIPPED / species / "evaluation.json").read_bytes()
    )
    for metrics in evaluation.judgements:
        drawing = metrics_plots.alerts(metrics)
        drawing.draw_without_rendering()
        plot = drawing.axes[0]
        for line in plot.lines:
            radius = line.get_markersize() / 2 * drawing.dpi / 72
            points = plot.transData.transform(line.get_xydata())
            assert plot.bbox.padded(-radius).count_contains(points) == len(points)
