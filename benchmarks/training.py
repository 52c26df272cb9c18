"""`train --quick` on both public sets, beside the time that XGBoost takes to fit the same rows."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.figure import Figure

RELEASE = {550: 2.4, 5500: 1.7}
"""By the number of stays from each set: the release's CPU time over that of today's bare fits.

Both were measured on the machine in docs/performance.md. The target is half of this.
"""


def measure(data: Path) -> Iterator[Figure]:
    for stays, release in RELEASE.items():
        with TemporaryDirectory() as scratch:
            folders = [sample(data / f"physionet{y}", stays, Path(scratch)) for y in (2019, 2012)]
            train = [
                "train",
                *folders,
                "--profile",
                "human",
                "--quick",
                "--out",
                f"{scratch}/model",
            ]
            done = subprocess.run(
                [sys.executable, "-m", __name__, *train],
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                capture_output=True,
                text=True,
                check=True,
            )
        whole, fits = map(float, done.stdout.split()[-2:])
        work = f"`train --quick` on {stays:,} stays of each set, beside its bare XGBoost fits"
        detail = f"{whole:.0f} s of CPU against {fits:.0f} s; the release took {release:g}×"
        yield Figure(work, whole / fits, release / 2, at_most=True, detail=detail)


def sample(source: Path, stays: int, into: Path) -> Path:
    """Links to evenly spaced files, each in a folder named after its hospital's."""
    files = sorted(source.glob("*/*"))
    for n in range(stays):
        file = files[n * len(files) // stays]
        link = into / source.name / file.relative_to(source)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    return into / source.name


def _run_the_command() -> None:
    """Ends its output with its CPU time, and the part of that which went to XGBoost's fits."""
    import xgboost

    from stream_ee.cli.main import main

    fit, spent = xgboost.train, []

    def timed(*arguments: Any, **options: Any) -> xgboost.Booster:
        start = time.process_time()
        booster = fit(*arguments, **options)
        spent.append(time.process_time() - start)
        return booster

    with patch.object(xgboost, "train", timed), suppress(SystemExit):
        main()
    print(time.process_time(), sum(spent))


if __name__ == "__main__":
    _run_the_command()
