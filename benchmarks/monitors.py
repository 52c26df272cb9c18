"""Long stays of a monitor that sends every second, made up, as no public one is so long."""

import numpy as np

from benchmarks.wards import HUMAN
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import DAY, SECOND, Millis
from stream_ee.engine.chart import Chart
from stream_ee.engine.columns import Columns
from stream_ee.engine.rule_state import RuleState
from stream_ee.engine.subject import Subject

USUAL = {"hr": 80.0, "map": 85.0, "sbp": 120.0, "dbp": 65.0, "spo2": 96.0, "resp": 18.0}


def monitored(name: str, days: int, end: Millis) -> Subject:
    times = np.arange(end - days * DAY, end + 1, SECOND)
    channels = np.tile(np.array([HUMAN.index[name] for name in USUAL], np.int16), len(times))
    noise = np.random.default_rng(0).integers(-3, 4, len(channels), np.int8)
    values = np.tile(list(USUAL.values()), len(times))
    values += noise
    chart = Chart(name, HUMAN)
    chart.columns = Columns(Measurements(times.repeat(len(USUAL)), channels, values))
    return Subject(chart, RuleState())
