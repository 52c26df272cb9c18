"""The reader for WFDB numerics: a monitor's numbers, as in PhysioNet's waveform databases."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND
from stream_ee.events.times import local_times
from stream_ee.formats.headings import meaning
from stream_ee.formats.long_table import LongTable, Part, from_frame
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.times import TimeColumn

FASTEST = 2
"""In samples a second. A faster record holds waveforms."""

_MOST_VALUES = 50_000_000
_MIMIC_RECORD = re.compile(r"([ps]\d{5,6})-\d{4}(-\d\d){4}n")
"""The subject, and then when this one of its records began."""
_DETAIL = re.compile(r"<?\b(age|sex)>?:\s*([^\s<]+)", re.IGNORECASE)
_UNITS = {"pm": "/min", "NU": "", "mV": ""}
"""A header that names no unit gets mV from the library."""


def read_wfdb(parts: list[Part], profile: Profile, mapping: FileMapping) -> LongTable:
    tables = [_record(part, profile, mapping).with_columns(part=n) for n, part in enumerate(parts)]
    return LongTable(from_frame(pl.concat(tables, how="diagonal")), parts)


def _record(part: Part, profile: Profile, mapping: FileMapping) -> pl.DataFrame:
    header, record = _open(part.path)
    column = TimeColumn(mapping, None, str(part.path))
    if header.base_datetime:
        start = local_times(header.base_datetime, column.zone)[0]
    else:
        start, part.time_form = column.zero, "elapsed"
    signals = np.asarray(record.signals.values)
    times = start + np.rint(np.arange(len(signals)) * SECOND / header.fs).astype(np.int64)
    tables = [
        pl.DataFrame({"time": [start], "name": [name], "value": [value], "unit": [""]})
        for name, value in _DETAIL.findall(" ".join(header.comments or ()))
    ]
    heard = np.nan_to_num(signals).any(axis=1)
    if silent := np.count_nonzero(~heard & (signals == 0).any(axis=1)):
        text = f"every signal is 0 in {silent:,} samples, which is taken to mean no signal"
        part.report("all signals 0", None, text)
    for signal, values in zip(record.metadata.signals, signals.T, strict=True):
        name, unit = signal.name or "", signal.units or ""
        found = meaning(name, profile, mapping)
        # A monitor writes 0 for a sensor that is not connected. Beside another signal, a heart or
        # breathing rate of 0 may be real, so it is kept for the rules on sensor faults to judge.
        may_be_zero = found.name in ("hr", "resp") and found.rank > 0
        kept = heard & ~np.isnan(values) & ((values != 0) | may_be_zero)
        part.leave_out("no signal", int(np.count_nonzero(~np.isnan(values) & ~kept)))
        tables.append(
            pl.DataFrame({"time": times[kept], "value": values[kept].round(6)}).with_columns(
                pl.col("value").cast(pl.String),
                name=pl.lit(name),
                unit=pl.lit(_UNITS.get(unit, unit)),
            )
        )
    named = _MIMIC_RECORD.fullmatch(part.path.stem)
    part.named = bool(named)
    subject = pl.lit(named[1] if named else part.path.stem)
    return pl.concat(tables, how="diagonal").with_columns(subject=subject, line=0)


def _open(path: Path) -> tuple[Any, Any]:
    """The header and the record."""
    try:
        import wfdb
    except ImportError:
        raise InputError(
            f'{path}: WFDB needs an extra: pip install ".[wfdb]" in a clone.'
        ) from None
    # Absolute, as the library would fetch a name that looks like a cloud address.
    name = str(path.absolute())
    try:
        header = wfdb.read_header(name)
        if header.fs > FASTEST:
            raise InputError(
                f"{path} holds waveforms, at {header.fs:g} samples a second. Give the numerics "
                "record, whose name ends in n."
            )
        if not 0 < (header.n_frames or 1) * header.n_signals <= _MOST_VALUES:
            raise InputError(f"{path} holds no signal, or over {_MOST_VALUES:,} values.")
        return header, wfdb.read_record(name, layout="uniform")
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} needs {Path(error.filename or '').name} beside it.") from None
    except Exception as error:  # A damaged record fails in many ways.
        raise InputError(f"{path} is not a readable WFDB record: {error}") from None
