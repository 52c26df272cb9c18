"""Narrows a connection to the subjects and destinations of some care units.

Each table is covered by a temporary view of the same name, which SQLite prefers to the table.
So no query has to remember the filter. A table whose rows name no subject appears empty.
"""

import sqlite3
from collections.abc import Iterable

from stream_ee.events.care_units import unit_key

_IN_UNITS = """EXISTS (
    SELECT 1 FROM main.subjects AS own WHERE own.name = {} AND own.unit IN temp.own_units
)"""


def _about(subject: str, unit: str) -> str:
    """An alert about a bed is for its unit. One about the daemon, and a test, are for everyone."""
    no_subject = f"{unit} IS NULL OR unit_key({unit}) IN temp.own_units"
    return f"iif({subject} IS NULL, {no_subject}, {_IN_UNITS.format(subject)})"


_SPECIAL = {
    "subjects": "unit IN temp.own_units",
    "alerts": _about("subject", "json_extract(alert, '$.unit')"),
    "changes": _about("subject", "json_extract(alert, '$.unit')"),
    "outbox": "destination IN temp.own_destinations AND "
    + _about("json_extract(body, '$.data.subject')", "json_extract(body, '$.data.unit')"),
}
_TABLES = """
    SELECT name, 'subject' IN (SELECT name FROM pragma_table_info(each.name, 'main'))
    FROM sqlite_master AS each WHERE type = 'table' AND name NOT LIKE 'sqlite%'
"""


def narrow_to_units(
    db: sqlite3.Connection, units: Iterable[str], destinations: Iterable[str]
) -> None:
    """This lasts as long as the connection, and changes nothing in the store."""
    db.create_function("unit_key", 1, unit_key, deterministic=True)
    for table, names in ("own_units", map(unit_key, units)), ("own_destinations", destinations):
        db.execute(f"CREATE TEMP TABLE {table} (name TEXT)")
        db.executemany(f"INSERT INTO {table} VALUES (?)", ((name,) for name in names))
    for table, names_a_subject in db.execute(_TABLES).fetchall():
        shown = _SPECIAL.get(table, _IN_UNITS.format("subject") if names_a_subject else "FALSE")
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE {shown}")
