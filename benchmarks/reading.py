"""What it costs to turn files and messages into values."""

import csv
import gzip
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.figure import Figure
from benchmarks.meter import cost_of
from stream_ee.clinical.profile import load_profile
from stream_ee.formats.mapping import FileMapping, ReadOptions
from stream_ee.formats.messages.parse import Parser, payload
from stream_ee.formats.read import find_files, read_files, read_recordings
from stream_ee.formats.recording import Recording

FILES = 2000
HUMAN = load_profile("human")


def measure(data: Path) -> Iterator[Figure]:
    for year in 2019, 2012:
        files = find_files([data / f"physionet{year}"])
        seconds, recordings = _read(files[:: len(files) // FILES][:FILES])
        rows = sum(len(np.unique(each.measurements.times)) for each in recordings)
        detail = f"{FILES:,} files, {rows:,} reading times, {seconds:.2f} s"
        yield Figure(
            f"reading PhysioNet {year}", seconds / rows * 1e6, 25, "µs a row", True, detail
        )

    parser = Parser(HUMAN)
    readings = [reading for each in recordings[:300] for reading in each.readings(HUMAN)]
    sent = [(each.subject, payload(each, HUMAN)[1], each.time) for each in readings]
    started = time.process_time()
    for subject, content, arrived in sent:
        parser.parse("readings", subject, content, arrived)
    cost = (time.process_time() - started) / len(sent) * 1e6
    yield Figure("parsing a reading", cost, 15, "µs", True, f"{len(sent):,} readings")

    alone = sum(_read([file])[0] for file in find_files([data / "physionet2019"])[:200]) / 200
    yield Figure("reading one small file alone", alone * 1e3, 2, "ms", True, "the mean of 200")

    with tempfile.TemporaryDirectory() as folder:
        few, many = (_read([_long_file(Path(folder), recordings[:n])])[0] for n in (200, 2000))
        detail = f"200 stays in {few:.2f} s, 2,000 in {many:.2f} s"
        yield Figure("reading a long CSV of ten times the stays", many / few, 11, "×", True, detail)
        yield from _fast_pigs(Path(folder))


def _fast_pigs(folder: Path) -> Iterator[Figure]:
    """54 made-up recordings of four hours at 1 Hz, with six channels to six decimals."""
    means = {"hr": 100, "sbp": 100, "map": 70, "dbp": 55, "temp": 38, "cvp": 8}
    random, clock, size = np.random.default_rng(0), "time (s)", 4 * 3600
    wide = pl.DataFrame(
        {"subject": np.repeat([f"pig-{n}" for n in range(54)], size)}
        | {clock: np.tile(np.arange(size), 54)}
        | {name: random.normal(mean, mean / 30, 54 * size).round(6) for name, mean in means.items()}
    )
    pigs = wide.partition_by("subject", include_key=False)
    layouts = {
        "a file each": {f"pig-{n}": own for n, own in enumerate(pigs)},
        "a column each": {name: wide.pivot("subject", index=clock, values=name) for name in means},
        "one wide file": {"all": wide},
        "one long file": {"all": wide.unpivot(index=["subject", clock], variable_name="channel")},
    }
    for name, files in layouts.items():
        (folder / name).mkdir()
        for stem, rows in files.items():
            rows.write_csv(folder / name / f"{stem}.csv")
        code = f"from benchmarks.reading import *; read_pigs(Path({str(folder / name)!r}))"
        cost = cost_of([sys.executable, "-c", code])
        detail = f"CPU of the whole process; {cost.megabytes:,.0f} MB at its peak"
        yield Figure(f"reading 54 pigs at 1 Hz from {name}", cost.busy, 10, "s", True, detail)


def read_pigs(folder: Path) -> None:
    options = ReadOptions(mapping=FileMapping(subjects_across=True))
    assert read_recordings([folder], load_profile("swine"), options).account.used == 54 * 86_400


def _read(paths: list[Path]) -> tuple[float, list[Recording]]:
    started = time.process_time()
    recordings = [each for file in read_files(paths, HUMAN) for each in file.recordings]
    return time.process_time() - started, recordings


def _long_file(folder: Path, recordings: list[Recording]) -> Path:
    names, path = list(HUMAN.channels), folder / "long.csv.gz"
    with gzip.open(path, "wt", 1, newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["subject", "time", "channel", "value"])
        for each in recordings:
            rows = zip(*(column.tolist() for column in each.measurements), strict=True)
            writer.writerows((each.subject, at, names[index], value) for at, index, value in rows)
    return path
