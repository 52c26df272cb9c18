"""The feature step: what a row costs, and how long the first command waits for it to compile."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.wards import HUMAN
from stream_ee.cohorts.score import stays_of
from stream_ee.features.feature_state import FeatureState
from stream_ee.features.layout import layout_of
from stream_ee.formats.read import read_recordings


def measure(data: Path) -> Iterator[Figure]:
    files = sorted((data / "physionet2019" / "training_setA").iterdir())[:1000]
    yield _a_row(files)
    yield _first_command(files[0])


def _a_row(files: Sequence[Path]) -> Figure:
    stays = [stay for each in read_recordings(files, HUMAN) for stay in stays_of(each)]
    layout, seconds = layout_of(HUMAN), []
    for _ in range(3):
        start = time.process_time()
        rows = sum(len(times) for stay in stays for times, _ in FeatureState(layout).blocks(stay))
        seconds.append(time.process_time() - start)
    detail = f"all {len(layout.names)} features of {rows:,} rows"
    return Figure("the feature step", min(seconds) / rows * 1e6, 10, "µs a row", True, detail)


def _first_command(file: Path) -> Figure:
    command = [Path(sys.executable).with_name("stream-ee"), "score", file, "--profile=human"]
    seconds = []
    with TemporaryDirectory() as cache:
        for is_first in True, False:
            start = _childrens_seconds()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            done = subprocess.run(command, env=environment, capture_output=True, check=True)
            seconds.append(_childrens_seconds() - start)
            assert done.stderr.count(b"Compiling") == is_first
            assert b"Compiling" not in done.stdout
    first, second = seconds
    detail = f"`score` on one small file with an empty cache; the second run takes {second:.1f} s"
    return Figure("the first command after installing", first, 10, "s of CPU", True, detail)


def _childrens_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
