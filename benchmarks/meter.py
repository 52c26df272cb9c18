"""What a command costs, in a process of its own."""

import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process stands in between.
_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss, used.ru_utime + used.ru_stime, time.perf_counter() - start)
"""


class Cost(NamedTuple):
    megabytes: float
    """The peak of the largest process."""
    busy: float
    seconds: float
    printed: str


def cost_of(command: Sequence[object]) -> Cost:
    said = subprocess.check_output([sys.executable, "-c", _BETWEEN, *map(str, command)], text=True)
    printed, _, figures = said.rstrip().rpartition("\n")
    peak, busy, seconds = map(float, figures.split())
    return Cost(peak / (2**20 if sys.platform == "darwin" else 2**10), busy, seconds, printed)
