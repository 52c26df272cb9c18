"""Compiles what the commands calculate with, so that the first need not wait.

`make install` runs it, as `python -m stream_ee.cli.precompile`.
"""

import numpy as np

from stream_ee.clinical.kdigo import kdigo_rows
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.stay import Demographics, Measurements, Stay
from stream_ee.engine.engine import warm_up
from stream_ee.entropy import bls_profile, signatures
from stream_ee.features.pool import summary
from stream_ee.features.rows import feature_rows
from stream_ee.features.slots import ee_rows, slot_table
from stream_ee.models.pipeline import load_pipeline
from stream_ee.web.views import series


def precompile() -> None:
    profile = load_profile("animal")  # It needs all that a person's does, and more.
    times = np.arange(3) * profile.slot
    pulses = Measurements(times, np.full(3, profile.index["hr"]), np.full(3, 80.0)).packed()
    stay = Stay("-", 1, pulses, Demographics(), ((profile.slot, "baseline end"),))
    feature_rows(profile, stay)
    kdigo_rows(profile, stay, times)
    ee_rows(profile, slot_table(profile, stay))
    # What only a subject's page needs.
    summary(np.ones(2), False)
    signatures(np.random.default_rng(0).random((8, 3)), step=2)
    bls_profile(np.ones(4, bool))
    series.warm_up()
    warm_up(load_pipeline(load_profile("human")))


if __name__ == "__main__":
    precompile()
