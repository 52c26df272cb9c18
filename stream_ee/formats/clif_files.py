"""Opens the file of one CLIF table, and reads its times."""

from pathlib import Path

import polars as pl

from stream_ee.clinical.errors import InputError
from stream_ee.formats.clif_tables import ID
from stream_ee.formats.kinds import clif_table, is_parquet
from stream_ee.formats.long_table import Part
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.parquet import as_written, read_parquet
from stream_ee.formats.problems import place
from stream_ee.formats.sheets import read_sheets
from stream_ee.formats.times import Stamp, TimeColumn

_IDS = {ID, "patient_id"}
_USUAL_TIME = r"^(2[0-2]\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d)\+00:00$"


def open_table(path: Path, mapping: FileMapping) -> pl.DataFrame:
    """The table as text, with the `line` of each row."""
    if is_parquet(path):
        rows = as_written(read_parquet(path), path).with_row_index("line", 1)
        return rows.rename(str.lower)
    (sheet,) = read_sheets(path, mapping, lambda cells: not _IDS.isdisjoint(_keys(cells)))
    if not sheet.header:
        raise InputError(f"{path} has no header with {ID} or patient_id.")
    names = _keys(sheet.header)
    if len(set(names)) < len(names):
        raise InputError(f"{sheet.place(sheet.header_line)}: two columns have the same heading.")
    text = pl.col("text")
    lines = pl.DataFrame({"text": sheet.body.split("\n")})
    lines = lines.with_row_index("line", sheet.header_line + 1).filter(text.str.contains(r"\w"))
    cells = text.str.splitn(sheet.separator, len(names) + 1).struct.rename_fields([*names, "\n"])
    rows = lines.select("line", cells).unnest("text")
    if len(long := rows.filter(pl.col("\n").str.contains(r"\w"))):
        raise InputError(f"{sheet.place(long['line'][0])}: the row has more cells than the header.")
    # R writes NA for no value.
    cells = pl.nth(range(1, len(names) + 1)).str.strip_chars().replace("NA", "")
    return rows.select("line", cells.fill_null(""))


def _keys(header: list[str]) -> list[str]:
    return ["_".join(cell.lower().split()) or f"column {n}" for n, cell in enumerate(header)]


def read_times(texts: pl.Series, lines: pl.Series, path: Path, mapping: FileMapping) -> pl.Series:
    """Null where there is no date and time. Polars reads CLIF's own form, which is far faster."""
    distinct = texts.unique(maintain_order=True)
    usual = distinct.str.extract(_USUAL_TIME).str.replace(" ", "T")
    times = usual.str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False).dt.epoch("ms")
    others = distinct.filter(times.is_null())
    stamps = TimeColumn(mapping, None, str(path)).read(
        # CLIF's own examples end in "+00:00 UTC".
        others.str.replace(r"(\+00(:00)?) UTC$", "$1").to_list(),
        (),
        lambda n: place(path, None, lines.filter(texts == others[n])[0]),
    )
    found = [s.millis if isinstance(s, Stamp) and s.form == "instant" else None for s in stamps]
    times.scatter(times.is_null().arg_true(), pl.Series(found, dtype=pl.Int64))
    return times.gather(texts.cast(pl.Enum(distinct)).to_physical())


def pass_over(part: Part) -> None:
    """Counts the rows of a table that holds nothing for us. A fault in it stops nothing."""
    try:
        if is_parquet(part.path):
            rows = pl.scan_parquet(part.path, glob=False)
        else:
            rows = pl.scan_csv(part.path, glob=False, infer_schema=False, encoding="utf8-lossy")
        number = rows.select(pl.len()).collect().item()
        part.leave_out(f"rows of a table that is not read: {clif_table(part.path)}", number)
    except pl.exceptions.PolarsError:
        part.problems.account.passed_over.append(str(part.path))
