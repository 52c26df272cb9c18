import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stream_ee.clinical.time import HOUR, MINUTE
from stream_ee.cohorts.labels import label
from stream_ee.cohorts.progress import quietly
from stream_ee.cohorts.stays import cohort_stays
from stream_ee.features.layout import layout_of
from stream_ee.training.examples import Sampling, TableSettings, TrainingSet
from tests.features.stays import HUMAN
from tests.training.test_large import SEPSIS, recording


@pytest.mark.parametrize("delay", [0, HOUR + 20 * MINUTE])
def test_a_sampled_copy_has_the_features_of_the_whole_stay_at_its_time(delay):
    random, cohort = np.random.default_rng(0), []
    for number in range(8):
        readings = [
            {"hr": 80.0 + random.integers(20), "lactate": random.uniform(1, 3)} for _ in range(20)
        ]
        made = recording(number, readings, 16 if number % 2 else None)
        late = made.measurements.of(HUMAN.index["lactate"])
        delays = late._replace(values=np.full(len(late.times), float(delay))) if delay else None
        cohort += [each.with_delays(delays) for each in cohort_stays(made, {})]
    layout = layout_of(HUMAN)
    settings = TableSettings(layout.names, lambda stay: stay, sampling=Sampling(1, 0.3))
    stays, labelled = [e.stay for e in cohort], [label(HUMAN, SEPSIS, e) for e in cohort]
    table = TrainingSet(layout, stays, labelled, settings, 0, quietly).examples

    copies, whole = table.where(table.is_copy), table.where(~table.is_copy)
    assert 5 < len(copies.times) < len(whole.times) / 4
    for stay, time, features in zip(copies.stays, copies.times, copies.features, strict=True):
        assert_array_equal(
            [features], whole.features[(whole.stays == stay) & (whole.times == time)]
        )
