"""Parquet files and data frames. Their cells become text, and are then read as a CSV file's are."""

import io
from pathlib import Path

import polars as pl

from stream_ee.clinical.errors import InputError


def read_parquet(path: Path, content: bytes | None = None, rows: int | None = None) -> pl.DataFrame:
    try:
        source = path if content is None else io.BytesIO(content)
        return pl.read_parquet(source, n_rows=rows, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a readable Parquet file: {cause}") from None


def as_written(frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Each cell as text that loses nothing, with "" for no value."""
    for name, kind in frame.schema.items():
        if kind.is_nested() or kind == pl.Binary:
            raise InputError(
                f"{path}: the column {name!r} holds {kind.base_type()} values. Remove it, or "
                "give each value a cell of its own."
            )
    texts = (_as_text(pl.nth(at), kind).fill_null("") for at, kind in enumerate(frame.dtypes))
    return frame.lazy().select(texts).collect(engine="in-memory")


def as_lines(frame: pl.DataFrame, path: Path, separator: str) -> tuple[list[str], str]:
    """The header, and a line for each row."""
    # pandas saves an index that has no name under this one.
    frame = frame.drop(pl.selectors.matches(r"^__index_level_\d+__$"))
    texts = [column.name for column in frame if not column.dtype.is_numeric()]
    frame = as_written(frame, path)
    if not frame.width:
        return [], ""
    if {"channel", "value", "bound"} <= set(frame.columns):  # As `stream_ee.read` gives them.
        frame = frame.with_columns(value=pl.col("bound") + pl.col("value")).drop("bound")
    cells = pl.selectors.by_name(texts, require_all=False)
    frame = frame.with_columns(cells.str.replace_many(["\n", "\r", separator], [" "]))
    lines = frame.write_csv(include_header=False, separator=separator, quote_style="never")
    return frame.columns, lines.removesuffix("\n")


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(kind.time_zone))
    if isinstance(kind, pl.Duration):
        return column.dt.total_milliseconds().cast(pl.String) + " ms"
    if kind.is_float():
        # pandas turns a column of whole numbers, such as ids, into floats if one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)
