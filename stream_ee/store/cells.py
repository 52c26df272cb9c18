"""Users' text in a cell of a CSV file."""

import re

NEEDS_QUOTES = ',;"\t\r\n'
"""A spreadsheet may split at a semicolon or a tab too."""
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE = re.compile(r"-[0-9]+\.[0-9]+")
"""A value in a column that is text because another is a limit, such as `<-30.0`."""


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = cell.lstrip(" ").startswith(_FORMULA_STARTS) and not _NEGATIVE.fullmatch(cell)
    return "'" + cell if is_formula else cell


def as_cell(cell: str) -> str:
    text = as_text(cell)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(NEEDS_QUOTES) else text
