"""The reader for the Common Longitudinal ICU data Format (clif-icu.com), as Parquet or CSV.

Each hospitalisation is a subject. clif_tables.py says what is taken from each table.
"""

from pathlib import Path

import polars as pl

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.formats.cells import decimal_marks
from stream_ee.formats.clif_tables import TABLES
from stream_ee.formats.delays import is_stated, keep_delays
from stream_ee.formats.encoded import Encoded
from stream_ee.formats.kinds import clif_table, is_parquet
from stream_ee.formats.long_table import LongTable, Part, from_frame, stacked
from stream_ee.formats.mapping import FileMapping
from stream_ee.formats.parquet import as_written, read_parquet
from stream_ee.formats.problems import place
from stream_ee.formats.sheets import read_sheets
from stream_ee.formats.timeline import NO_TIME
from stream_ee.formats.times import Stamp, TimeColumn

_ID = "hospitalization_id"
_IDS = {_ID, "patient_id"}


def read_clif(parts: list[Part], profile: Profile, mapping: FileMapping) -> LongTable:
    tables = []
    for folder in dict.fromkeys(part.path.parent for part in parts):
        stays = _stays(folder, mapping)
        for number, part in enumerate(parts):
            if part.path.parent == folder and (name := clif_table(part.path)):
                rows = _values(name, part, stays, profile, mapping)
                tables.append(from_frame(_with_details(rows, stays).with_columns(part=number)))
    long = stacked(tables)
    values = (value for _, value, _ in long.written.distinct)
    return LongTable(long, parts, decimal_marks(values, ",", mapping))


def _values(
    name: str, part: Part, stays: pl.DataFrame, profile: Profile, mapping: FileMapping
) -> pl.DataFrame:
    table, rows = TABLES[name], _open(part.path, mapping)
    key = "patient_id" if name == "code_status" else _ID
    if missing := [column for column in (key, *table.needs) if column not in rows]:
        raise InputError(f"{part.path} has no column {missing[0]}, which this CLIF table needs.")
    rows = rows.with_columns(pl.lit("").alias(each) for each in table.may_have if each not in rows)
    written = pl.coalesce(pl.col(each).replace("", None) for each in table.times if each in rows)
    rows = rows.with_columns(written=written.fill_null(""))
    rows = rows.with_columns(time=_times(rows["written"], rows["line"], part.path, mapping))
    if len(untimed := rows.filter(pl.col("time").is_null())):
        text = f"{untimed['written'][0]!r} is not a date and time. The row is left out"
        part.report("unreadable time", untimed["line"][0], text, len(untimed))
    rows = rows.drop_nulls("time")
    if table.available:
        rows = _with_delays(rows, table.available, part, mapping)
    if key != _ID:
        during = pl.col("time").is_between("admitted", pl.col("discharged").fill_null(2**62))
        rows = rows.drop(_ID, strict=False).join(stays, key).filter(during)
    rows = table.values(rows).select("line", "time", "name", "value", "unit", subject=_ID)
    # CLIF holds many tests and drugs that a profile has no use for.
    names = rows["name"].drop_nulls().unique()
    known = [each for each in names if profile.find(each) or mapping.column(each)]
    if name == "labs" and (others := sorted(set(names) - set(known))):
        part.report("other tests", None, f"the profile has no channel for {', '.join(others)}")
    return rows.filter(pl.col("name").is_in(known))


def _with_delays(rows: pl.DataFrame, column: str, part: Part, mapping: FileMapping) -> pl.DataFrame:
    """Gives the part its delays, and leaves out the rows whose `column` cannot be read."""
    results = rows.filter(is_stated(Encoded.of(rows[column])))
    available = _times(results[column], results["line"], part.path, mapping)
    numbers = results["line"], results["time"], available.fill_null(NO_TIME)
    lines, times, known_at = (each.to_numpy() for each in numbers)
    keep_delays(part, lines, times, known_at, Encoded.of(results[column]))
    return rows.join(results.filter(available.is_null()), "line", "anti", maintain_order="left")


def _stays(folder: Path, mapping: FileMapping) -> pl.DataFrame:
    """Each hospitalisation with its patient, age, sex and times, if the folder tells them."""

    def columns(table: str, *names: str) -> tuple[Path, pl.DataFrame]:
        path = next((each for each in sorted(folder.iterdir()) if clif_table(each) == table), None)
        rows = _open(path, mapping) if path else pl.DataFrame(schema={"line": pl.UInt32})
        rows = rows.with_columns(pl.lit("").alias(name) for name in names if name not in rows)
        return path or folder, rows.select("line", *names).unique(names[0])

    times = "admission_dttm", "discharge_dttm"
    path, stays = columns("hospitalization", _ID, "patient_id", "age_at_admission", *times)
    admitted, discharged = (_times(stays[each], stays["line"], path, mapping) for each in times)
    _, patients = columns("patient", "patient_id", "sex_category")
    return (
        stays.with_columns(admitted=admitted, discharged=discharged)
        .join(patients, "patient_id", "left")
        .select(*_IDS, "admitted", "discharged", age="age_at_admission", sex="sex_category")
    )


def _with_details(rows: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    firsts = rows.group_by("subject").agg(pl.min("line", "time"))
    details = firsts.join(stays, left_on="subject", right_on=_ID).unpivot(
        ["age", "sex"], index=firsts.columns, variable_name="name"
    )
    stated = ~pl.col("value").str.to_lowercase().is_in(["unknown", "other"])
    return pl.concat([rows, details.filter(stated)], how="diagonal")


def _open(path: Path, mapping: FileMapping) -> pl.DataFrame:
    """The table as text, with the `line` of each row."""
    if is_parquet(path):
        rows = as_written(read_parquet(path), path).with_row_index("line", 1)
        return rows.rename(str.lower)
    (sheet,) = read_sheets(path, mapping, lambda cells: not _IDS.isdisjoint(_keys(cells)))
    if not sheet.header:
        raise InputError(f"{path} has no header with {_ID} or patient_id.")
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


def _times(texts: pl.Series, lines: pl.Series, path: Path, mapping: FileMapping) -> pl.Series:
    """Null where there is no date and time."""
    distinct = texts.unique(maintain_order=True)
    stamps = TimeColumn(mapping, None, str(path)).read(
        # CLIF's own examples end in "+00:00 UTC".
        distinct.str.replace(r"(\+00(:00)?) UTC$", "$1").to_list(),
        (),
        lambda n: place(path, None, lines.filter(texts == distinct[n])[0]),
    )
    times = [s.millis if isinstance(s, Stamp) and s.form == "instant" else None for s in stamps]
    return pl.Series(times, dtype=pl.Int64).gather(texts.cast(pl.Enum(distinct)).to_physical())
