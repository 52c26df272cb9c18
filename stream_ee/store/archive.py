"""Reads a data folder, whether or not its daemon is running."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import Millis
from stream_ee.engine.alert import Alert, Change
from stream_ee.engine.chart import Chart
from stream_ee.engine.engine import Issued
from stream_ee.events.inputs import Entry
from stream_ee.models.pipeline import Pipeline, load_pipeline
from stream_ee.store import database
from stream_ee.store.damage import explaining_damage
from stream_ee.store.rows import ALERT, CHANGE_COLUMNS, EVENT, ISSUED_COLUMNS, to_change, to_issued
from stream_ee.store.snapshots import load_chart


class Archive:
    """The store as it was when this was opened, whatever the daemon writes afterwards.

    With `verify`, the whole store is first checked for damage. Without it, only damage in what is
    read is noticed.
    """

    def __init__(self, folder: Path, verify: bool = False) -> None:
        self.folder = folder
        with ExitStack() as cleanup:
            self.db = cleanup.enter_context(closing(database.read(folder, verify)))
            cleanup.enter_context(explaining_damage(folder))
            self.db.execute("BEGIN")
            profile = database.get_meta(self.db, "profile")
            if profile is None:
                raise InputError(f"No daemon has run on {folder} yet, so it holds no readings.")
            self.profile = Profile.model_validate_json(profile)
            self.shard = database.get_meta(self.db, database.SHARD) or None
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: Any) -> None:
        self._cleanup.__exit__(*raised)

    def pipeline(self, name: str | None = None) -> Pipeline:
        """The folder's own copy of a model that it has run with: by default, the latest."""
        name = name or database.get_meta(self.db, "model") or ""
        return load_pipeline(self.profile, model_folder(self.folder, name), self.profile.conditions)

    def subjects(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM subjects ORDER BY name")]

    def departed(self, quiet_since: Millis, model: str, limit: int) -> list[tuple[str, Millis]]:
        """Of the latest subjects to be discharged or fall quiet, those last scored by `model`.

        Each comes with the time at which its last event arrived.
        """
        query = """
            SELECT name, touched FROM (
                SELECT name, touched FROM subjects WHERE NOT active OR touched < ?
                ORDER BY touched DESC, name LIMIT ?
            ) WHERE ? = (
                SELECT model FROM assessments WHERE subject = name
                ORDER BY time DESC, seq DESC LIMIT 1
            )
        """
        return self.db.execute(query, (quiet_since, limit, model)).fetchall()

    def stays_by_model(self) -> Counter[str]:
        """How many stays each model scored from start to finish."""
        query = "SELECT min(model) FROM assessments GROUP BY subject, stay"
        rows = self.db.execute(f"{query} HAVING min(model) = max(model)")
        return Counter(model for (model,) in rows)

    def chart(self, subject: str) -> Chart:
        return load_chart(self.db, self.folder, subject, self.profile).chart

    def stays(self, subject: str) -> list[Stay]:
        """As they are known now: with late readings and corrections, and without voided values."""
        return self.chart(subject).stays()

    def journal(self, subject: str | None = None) -> Iterator[Entry]:
        for arrived, event, author in self._select(
            "journal", ("arrived", "event", "author"), subject
        ):
            yield Entry(arrived, EVENT.validate_json(event), author)

    def issued(self, subject: str) -> Iterator[Issued]:
        return map(to_issued, self._select("assessments", ISSUED_COLUMNS, subject))

    def conditions(self) -> list[Condition]:
        """The profile's, and then any that it declared before."""
        rows = self.db.execute("SELECT DISTINCT key FROM assessments, json_each(ratings)")
        return list(dict.fromkeys([*self.profile.rated, *(name for (name,) in rows)]))

    def alerts(self, subject: str | None = None) -> Iterator[Alert]:
        return (
            ALERT.validate_json(text) for (text,) in self._select("alerts", ("alert",), subject)
        )

    def changes(self, subject: str | None = None) -> Iterator[Change]:
        return map(to_change, self._select("changes", CHANGE_COLUMNS, subject))

    def _select(self, table: str, columns: tuple[str, ...], subject: str | None) -> Iterator[Any]:
        where, given = ("WHERE subject = ?", (subject,)) if subject is not None else ("", ())
        query = f"SELECT {', '.join(columns)} FROM {table} {where} ORDER BY seq"
        return self.db.execute(query, given)


def model_folder(folder: Path, name: str) -> Path:
    return folder / "models" / name.replace("/", "_")
