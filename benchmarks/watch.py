"""What it costs to follow a large file. The engine and the store are left out."""

import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.meter import cost_of
from stream_ee.clinical.clock import now
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import MINUTE, SECOND, iso
from stream_ee.events.inputs import Reading
from stream_ee.sources.follow import FileFollower

BEDS = 200
_ADDED = 10


def measure(data: Path) -> Iterator[Figure]:
    for layout, rows in ("wide", 250_000), ("long", 270_000):
        for megabytes, size in (9, rows), (90, 10 * rows):
            cost = cost_of([sys.executable, "-m", __name__, layout, size])
            file = f"a {layout} watched file of {megabytes} MB"
            before = 1800 if (layout, megabytes) == ("wide", 90) else None
            detail = f"the whole process at its peak, with no engine; {cost.busy:.0f} s of CPU"
            work = f"the first reading of {file}"
            yield Figure(work, cost.megabytes, 500, "MB", True, detail, before)
            yield Figure(f"a row added to {file}", float(cost.printed), 50, "ms", True, "of CPU")


def wide(rows: int) -> Iterator[str]:
    """One monitor, with a row a second."""
    start = now() // SECOND * SECOND - rows * SECOND
    yield "time,hr,map,spo2,temp\n"
    for n in range(rows):
        yield f"{iso(start + n * SECOND)},{70 + n % 40},{60 + n % 30},{90 + n % 10},37.{n % 9}\n"


def long(rows: int) -> Iterator[str]:
    """A ward, with four rows a minute for each bed."""
    start = now() // SECOND * SECOND - (rows // (4 * BEDS) + 1) * MINUTE
    usual = ("hr", 70), ("map", 65), ("spo2", 90), ("resp", 12)
    yield "time,subject,channel,value\n"
    for n in range(rows):
        (name, value), moment = usual[n % 4], iso(start + n // (4 * BEDS) * MINUTE)
        yield f"{moment},p{n // 4 % BEDS:03},{name},{value + n % 11}\n"


def follow(path: Path, layout: str, rows: int) -> float:
    """The milliseconds of CPU that each added row takes, after the file has been read."""
    lines = {"wide": wide, "long": long}[layout](rows + _ADDED)
    with path.open("w") as file:
        file.writelines(islice(lines, 1 + rows))
    follower = FileFollower(path, load_profile("human"))
    values = sum(len(each.values) for each in follower.poll()[0] if isinstance(each, Reading))
    assert values == rows * (4 if layout == "wide" else 1)
    started = time.process_time()
    for line in lines:
        with path.open("a") as file:
            file.write(line)
        (_,), _ = follower.poll()
    follower.tail.close()
    return (time.process_time() - started) / _ADDED * 1e3


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(follow(Path(folder) / "pig.csv", sys.argv[1], int(sys.argv[2])))
