"""Prints each figure beside its target. Name topics to run only those."""

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

import psutil

from tests.public_data import unpack

TOPICS = (
    "entropy",
    "features",
    "reading",
    "watch",
    "score",
    "engine",
    "store",
    "daemon",
    "delivery",
    "fhir",
    "fhir_posts",
    "hl7",
    "stay_page",
    "training",
    "adapt",
    "report",
    "cluster",
    "shards",
)
SETS = ("physionet2019", "physionet2012", "gaitpdb", "formats")


def hardware() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def main() -> None:
    if not (source := os.environ.get("STREAM_EE_DATA")):
        sys.exit("The benchmarks run on real recordings: set STREAM_EE_DATA (docs/data.md).")
    print(f"{hardware()}\n\n| work | measured | last release | target | met | from |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        for name in SETS:
            if (folder := unpack(Path(source).resolve(), name, data)) != data / name:
                (data / name).symlink_to(folder)
        for topic in sys.argv[1:] or TOPICS:
            for figure in importlib.import_module(f"benchmarks.{topic}").measure(data):
                unit = figure.unit if figure.unit == "×" else f" {figure.unit}"
                before = "" if figure.before is None else f"{figure.before:,g}{unit}"
                print(
                    f"| {figure.work} | {float(f'{figure.value:.3g}'):,g}{unit} | {before} "
                    f"| {'≤' if figure.at_most else '≥'} {figure.target:,g}{unit} "
                    f"| {'yes' if figure.met else '**no**'} | {figure.detail} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
