"""The reader for LabChart's text export. It reduces each signal to one value for each slot."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from stream_ee.clinical.channel import name_key
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.formats.account import NO_CHANNEL
from stream_ee.formats.headings import meaning
from stream_ee.formats.long_table import LongTable, Part, from_frame
from stream_ee.formats.mapping import TIME_UNITS, FileMapping
from stream_ee.formats.sheets import MAX_TEXT
from stream_ee.formats.times import TimeColumn

_WINDOW = 2 * SECOND
"""Long enough to hold a whole heartbeat, from 30 a minute up."""
_SLOWEST_WAVE = 50
"""In ms between samples. A slower pressure signal does not show its peaks."""
_EXCEL_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_SETTING = r"^([A-Za-z]+)=\t?(.*)"
_OF_A_PRESSURE_WAVE = {"sbp": "highest", "map": "mean", "dbp": "lowest"}
_MEAN_ONLY = {"map": "mean"}


class _Block(NamedTuple):
    """One run of the recorder."""

    settings: dict[str, list[str]]
    """Its header, such as `ChannelTitle` with the title of each signal."""
    samples: pl.DataFrame
    """The `line` and `text` of each."""


def read_labchart(parts: list[Part], profile: Profile, mapping: FileMapping) -> LongTable:
    tables = [_file(part, profile, mapping).with_columns(part=n) for n, part in enumerate(parts)]
    return LongTable(from_frame(pl.concat(tables)), parts)


def _file(part: Part, profile: Profile, mapping: FileMapping) -> pl.DataFrame:
    windows, markers, unused = [], [], dict[str, None]()
    for block in _blocks(part):
        interval, samples = _timed(block, part, mapping)
        comments = pl.col("text").str.extract_all(r"#(\*|\d+) [^#\t]*")
        markers.append(samples.select("line", "time", value=comments).explode("value").drop_nulls())
        for title, unit, values in _signals(block):
            found = meaning(title, profile, mapping)
            signal = samples.select("line", "time", value=values).drop_nulls()
            if found.role == "bp":
                shown = _OF_A_PRESSURE_WAVE if interval <= _SLOWEST_WAVE else _MEAN_ONLY
            elif found.role == "measured":
                shown = {title: "mean"}
            else:
                unused |= {} if found.role == "ignore" else {title: None}
                slots = ((signal["time"] - samples["time"][0]) // profile.slot).n_unique()
                kind = "ignored" if found.role == "ignore" else NO_CHANNEL
                part.leave_out(f"{kind}: {title[:60]}", slots)
                continue
            windows += [_windows(signal, name, unit, how) for name, how in shown.items()]
    advice = "If one is a channel of the profile, say which in a file given with --mapping"
    if not windows:
        raise InputError(f"{part.path}: none of {', '.join(unused)} is a known signal. {advice}.")
    if unused:
        part.report("unknown signals", None, f"left out {', '.join(unused)}. {advice}")
    labels = pl.concat(markers).with_columns(
        pl.col("value").str.replace(r"^\S+ ", ""), name=pl.lit("marker"), unit=pl.lit("")
    )
    part.named = False
    rows = pl.concat([_by_slot(pl.concat(windows), profile), labels], how="diagonal")
    return rows.with_columns(subject=pl.lit(part.path.stem))


def _blocks(part: Part) -> Iterator[_Block]:
    if part.path.stat().st_size > MAX_TEXT:
        raise InputError(f"{part.path} holds over {MAX_TEXT >> 30} GB. Export fewer samples.")
    # LabChart writes the computer's own code page, which matters only for the ° of a unit.
    text = pl.Series([part.path.read_text("utf-8-sig", errors="ignore")])
    lines = pl.DataFrame({"text": text.str.split("\n")[0]}).with_row_index("line", 1)
    lines = lines.filter(pl.col("text").str.strip_chars() != "")
    starts = lines["text"].str.starts_with("Interval=").arg_true().to_list()
    for first, after in pairwise([*starts, len(lines)]):
        is_setting = lines["text"][first:after].str.contains(_SETTING)
        header, samples = (lines[first:after].filter(each) for each in (is_setting, ~is_setting))
        found = filter(None, (re.match(_SETTING, line) for line in header["text"]))
        if len(samples):
            yield _Block({each[1]: each[2].split("\t") for each in found}, samples)


def _timed(block: _Block, part: Part, mapping: FileMapping) -> tuple[float, pl.DataFrame]:
    """The time between samples, and the samples with their times."""
    column = TimeColumn(mapping, None, str(part.path))
    try:
        number, unit = block.settings["Interval"][0].replace(",", ".").split()
        interval = float(number) * TIME_UNITS[unit]
        day = float(block.settings["ExcelDateTime"][0].replace(",", "."))
        start: Millis = column.instant(_EXCEL_ZERO + timedelta(day))
        if not (block.settings["ChannelTitle"] and 0 < interval < 1e9):
            raise ValueError
    except (KeyError, ValueError, OverflowError):
        raise InputError(
            f"{part.path} line {block.samples['line'][0]}: the header above needs a readable "
            "Interval, ExcelDateTime and ChannelTitle. Export it with the block header."
        ) from None
    since = (pl.int_range(pl.len()) * interval).round().cast(pl.Int64)
    return interval, block.samples.with_columns(time=start + since)


def _signals(block: _Block) -> Iterator[tuple[str, str, pl.Expr]]:
    """Each signal's title, unit and values. Columns for the time and the date may come first."""
    titles = "\t".join(block.settings["ChannelTitle"]).rstrip("\t").split("\t")
    text = pl.col("text").str.replace(r"\t#(\*|\d+) .*", "").str.strip_chars_end("\t")
    widths = block.samples.head(100).select(text.str.count_matches("\t") + 1).to_series()
    first = max(max(widths) - len(titles), 0)
    units, ranges = (dict(enumerate(block.settings.get(key, ()))) for key in ("UnitName", "Range"))
    for at, title in enumerate(titles):
        # `*` stands for no conversion, so the signal is in the unit of its range.
        unit = units.get(at, "*").strip()
        unit = ranges.get(at, "").strip().partition(" ")[2] if unit == "*" else unit
        cell = pl.col("text").str.splitn("\t", first + at + 2).struct[first + at]
        values = cell.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
        if name_key(title):
            yield title.strip(), unit, values.fill_nan(None)


def _windows(signal: pl.DataFrame, name: str, unit: str, how: str) -> pl.DataFrame:
    value = pl.col("value")
    summary = {"highest": value.max(), "mean": value.mean(), "lowest": value.min()}[how]
    window = ((pl.col("time") - pl.col("time").min()) // _WINDOW).alias("window")
    found = signal.group_by(window).agg(pl.max("line", "time"), summary, first=pl.min("time"))
    return found.with_columns(name=pl.lit(name), unit=pl.lit(unit))


def _by_slot(windows: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    """The median of a slot's windows, which a flush or a loose lead hardly moves.

    It is timed at the slot's last sample, since it is not known before then.
    """
    slot = (pl.col("first") - pl.col("first").min()) // profile.slot
    slots = windows.with_columns(slot=slot).with_columns(pl.max("time").over("slot"))
    median = pl.median("value").round_sig_figs(5).cast(pl.String)
    return slots.group_by("time", "name", "unit").agg(pl.min("line"), median).sort("time", "name")
