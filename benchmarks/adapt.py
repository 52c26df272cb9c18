"""`adapt` on PhysioNet 2012. The shipped model knows these stays, so it is only recalibrated."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.meter import Cost, cost_of
from benchmarks.training import sample


def measure(data: Path) -> Iterator[Figure]:
    small, large = (_cost(data / "physionet2012", stays) for stays in (800, 8000))
    detail = (
        f"{large.megabytes:.0f} MB at most; it takes far longer when a retrained model ranks best"
    )
    yield Figure("`adapt` on 8,000 stays", large.busy, 60, "s of CPU", True, detail, before=165)
    detail = f"{large.busy:.0f} s of CPU for 8,000 stays, against {small.busy:.0f} s for 800"
    yield Figure("`adapt`, ten times the stays", large.busy / small.busy, 11, "×", True, detail)


def _cost(source: Path, stays: int) -> Cost:
    with TemporaryDirectory() as scratch:
        program = ["env", "OMP_NUM_THREADS=1", sys.executable, "-m", "stream_ee", "adapt"]
        folder = sample(source, stays, Path(scratch))
        return cost_of([*program, folder, "--profile", "human", "--out", Path(scratch, "model")])
