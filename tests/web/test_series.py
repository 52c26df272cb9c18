import numpy as np
import pytest

from stream_ee.clinical.stay import Measurements
from stream_ee.web.views.series import MOST_POINTS, run_edges, series, thin


@pytest.mark.parametrize("seed", range(5))
def test_each_run_keeps_each_channels_extremes_and_a_sparse_channel_stays_whole(seed):
    random = np.random.default_rng(seed)
    times = random.integers(1, 1000, 20_000).cumsum()
    channels = random.choice(3, len(times), p=[0.6, 0.38, 0.02]).astype(np.int16)
    whole = Measurements(times, channels, random.normal(size=len(times)))
    edges = run_edges((times[0], times[-1]))
    kept, counts = thin(whole, 4, edges)

    def extremes(own):
        runs = np.split(own.values, own.times.searchsorted(edges))
        return [(run.min(), run.max()) for run in runs if len(run)], own.times[[0, -1]].tolist()

    for channel in (0, 1):
        assert extremes(kept.of(channel)) == extremes(whole.of(channel))
        assert len(kept.of(channel).times) <= MOST_POINTS
    assert kept.of(2).values.tolist() == whole.of(2).values.tolist()
    assert counts.tolist() == np.bincount(channels, minlength=4).tolist()


def test_a_long_gap_stays_a_gap_and_hides_no_peak():
    values = np.ones(10_000)
    values[2000:5000], values[3333] = np.nan, 7
    shown = series(np.arange(10_000), values, run_edges((0, 9999)))
    within = {v for time, v in zip(shown.times, shown.values, strict=True) if 2000 < time < 5000}
    assert within == {None, 7}
