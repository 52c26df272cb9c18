"""The ward page's queries of the store. Lists come a page at a time, the newest first."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date, datetime, time, tzinfo
from itertools import islice, takewhile
from typing import Literal, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.assessment import ENTROPIES, Assessment, Rating
from stream_ee.clinical.condition import TECHNICAL, Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.paging import Tier
from stream_ee.clinical.time import Millis, to_millis
from stream_ee.engine.alert import Alert, Change
from stream_ee.events.care_units import NO_UNIT
from stream_ee.events.inputs import Entry
from stream_ee.store.audit import Visit
from stream_ee.store.rows import ALERT, CHANGE_COLUMNS, EVENT, ISSUED_COLUMNS, to_change, to_issued
from stream_ee.store.search import finder, name_words, search_key
from stream_ee.store.unit_filter import narrow_to_units

Row = TypeVar("Row")
WordsOf: TypeAlias = Callable[[Row], Iterable[str | None]]
"""Gives the texts in which a search looks for a row."""
AuditName: TypeAlias = Literal["subject", "user"]

LAST = 2**63 - 1
"""Above every row's number."""

_SHOWN = "NOT IN (SELECT value FROM json_each(:hidden))"
_OWED = "state IN ('pending', 'failed')"
_TIER = "iif(json_extract(alert, '$.hold') IS NULL, 'page', 'notice')"
_SENT_ABOUT = "json_extract(body, '$.data.condition')"
# The page's words for these rows.
_DID = """CASE action
    WHEN 'viewed' THEN 'Opened the subject''s page'
    WHEN 'listed' THEN 'Saw on the ward or in a list'
END"""
_NOT_MERGED = "name NOT IN (SELECT retired FROM main.hl7_merges)"
"""An id that was merged away is discharged too, but its patient has not left."""
_MOST_NAMES = 10
_EARLIER_STAY = "'stay ' || stay || ', since admitted again'"


class StoredDelivery(NamedTuple):
    seq: int
    id: str
    destination: str
    body: str
    created: Millis
    state: str
    attempts: int
    due: Millis
    tried: Millis | None
    error: str | None


class RefusalGroup(NamedTuple):
    """Refusals with one sender and cause. The other fields are those of the latest."""

    count: int  # type: ignore[assignment]
    first: Millis
    seq: int
    arrived: Millis
    source: str
    subject: str | None
    code: str
    reason: str
    payload: bytes


class AlertFilter(NamedTuple):
    subject: str | None = None
    only_open: bool = False
    condition: str | None = None
    search: str = ""
    until: Millis = LAST
    tier: Tier | None = None
    id: str | None = None


class DeliveryFilter(NamedTuple):
    undelivered: bool = False
    search: str = ""
    until: Millis = LAST


class RefusalFilter(NamedTuple):
    subject: str | None = None
    code: str | None = None
    search: str = ""
    until: Millis = LAST


class AuditFilter(NamedTuple):
    subject: str | None = None
    user: str | None = None
    action: str | None = None
    search: str = ""
    since: Millis = 0
    until: Millis = LAST

    def on_days(self, first: date | None, last: date | None, zone: tzinfo) -> Self:
        """Only from the start of one day to the end of another, by that zone's clocks."""
        if first and last and first > last:
            raise InputError(f"The first day, {first}, is after the last, {last}. Swap them.")
        since = to_millis(datetime.combine(first or date.min, time.min, zone))
        until = to_millis(datetime.combine(last or date.max, time.max.replace(fold=1), zone))
        return self._replace(since=max(self.since, since), until=min(self.until, until))


def _no_words(_: object) -> Iterable[str]:
    return ()


class History:
    """Leaves out the alerts and deliveries of `hidden` conditions, as if they had never been."""

    def __init__(self, db: sqlite3.Connection, hidden: Collection[str] = ()) -> None:
        self._db, self._hidden = db, json.dumps(list(hidden))

    def limited_to(self, units: Collection[str], destinations: Collection[str]) -> Self:
        """From now on, its connection also leaves out other units' subjects and destinations."""
        narrow_to_units(self._db, units, destinations)
        return self

    def alerts(
        self, wanted: AlertFilter, after: str, limit: int, words: WordsOf[Alert]
    ) -> list[Alert]:
        """`after` is an alert's id, since gaps in row numbers would give away hidden alerts."""
        rows = self._rows(
            f"""
            SELECT alert FROM alerts WHERE condition {_SHOWN} AND state != 'pending'
                {"AND subject = :subject" if wanted.subject is not None else ""}
                {"AND id = :id" if wanted.id is not None else ""}
                {"AND state != 'resolved'" if wanted.only_open else ""}
                {f"AND {_TIER} = :tier" if wanted.tier else ""}
                AND condition = coalesce(:condition, condition)
                AND json_extract(alert, '$.raised') <= :until
                AND seq < coalesce(
                    (SELECT seq FROM alerts WHERE id = :after AND condition {_SHOWN}), {LAST}
                )
            ORDER BY seq DESC
            """,
            **wanted._asdict(),
            after=after,
        )
        return _found((ALERT.validate_json(text) for (text,) in rows), wanted.search, words, limit)

    def alerts_since(self, start: Millis, also: Collection[str]) -> list[Alert]:
        """Those that changed since then, and those with these ids, the oldest first."""
        rows = self._rows(
            f"""
            SELECT alert FROM alerts WHERE condition {_SHOWN} AND id IN (
                SELECT alert_id FROM main.changes WHERE at >= :start
                UNION SELECT value FROM json_each(:also)
            )
            ORDER BY +seq
            """,
            start=start,
            also=json.dumps(list(also)),
        )
        return [ALERT.validate_json(text) for (text,) in rows]

    def began(self, alert: Alert) -> Millis:
        """When the level rose to watch or alert, and then stayed up until this alert."""
        if not alert.is_clinical:
            return alert.onset
        level = "deterioration_level"
        if alert.condition != "deterioration":
            level = f"coalesce({_rated(alert.condition, 'level')}, 'unknown')"
        before = "subject = :subject AND time < :onset AND stay = :stay"
        (began,) = self._rows(
            f"""
            SELECT min(time) FROM assessments WHERE {before} AND time > coalesce((
                SELECT time FROM assessments AS calm
                WHERE {before} AND {level} NOT IN ('watch', 'alert')
                    -- Of the assessments for one time, the last one issued counts.
                    AND NOT EXISTS (
                        SELECT 1 FROM assessments
                        WHERE subject = :subject AND stay = :stay
                            AND time = calm.time AND seq > calm.seq
                    )
                ORDER BY time DESC LIMIT 1
            ), -{LAST})
            """,
            subject=alert.subject,
            onset=alert.onset,
            stay=alert.stay,
        ).fetchone()
        return alert.onset if began is None else int(began)

    def changes(self, alert: Alert) -> list[Change]:
        """In the order in which they happened."""
        rows = self._rows(
            f"SELECT {', '.join(CHANGE_COLUMNS)} FROM changes "
            "WHERE subject IS :subject AND alert_id = :id ORDER BY seq",
            subject=alert.subject,
            id=alert.id,
        )
        return [to_change(row) for row in rows]

    def pages_and_answers(self, since: Millis) -> Iterator[Change]:
        """The clinical pages' changes from that time, in order, without their resolutions."""
        # The plus makes SQLite use the index, and not go through the table from its start.
        rows = self._rows(
            f"""
            SELECT {", ".join(CHANGE_COLUMNS)} FROM changes
            WHERE seq >= (SELECT min(+seq) FROM main.changes WHERE at >= :since) AND +at >= :since
                AND condition {_SHOWN} AND condition NOT IN (SELECT value FROM json_each(:faults))
                AND kind != 'resolved' AND {_TIER} = 'page'
            ORDER BY seq
            """,
            since=since,
            faults=json.dumps(list(TECHNICAL)),
        )
        return map(to_change, rows)

    def deliveries(
        self,
        wanted: DeliveryFilter,
        before: int,
        limit: int,
        words: WordsOf[StoredDelivery] = _no_words,
    ) -> list[StoredDelivery]:
        rows = self._rows(
            f"""
            SELECT {", ".join(StoredDelivery._fields)} FROM outbox
            WHERE seq < :before AND created <= :until AND {_SENT_ABOUT} {_SHOWN}
                {f"AND seq IN (SELECT seq FROM outbox WHERE {_OWED})" if wanted.undelivered else ""}
            ORDER BY seq DESC
            """,
            until=wanted.until,
            before=before,
        )
        return _found(map(StoredDelivery._make, rows), wanted.search, words, limit)

    def undelivered(self) -> dict[tuple[str, str], int]:
        """How many, for each destination and state."""
        rows = self._rows(
            "SELECT destination, state, count(*) FROM outbox "
            f"WHERE {_OWED} AND {_SENT_ABOUT} {_SHOWN} GROUP BY 1, 2"
        )
        return {(destination, state): count for destination, state, count in rows}

    def refusals(
        self,
        wanted: RefusalFilter,
        before: int,
        limit: int,
        words: WordsOf[RefusalGroup] = _no_words,
    ) -> list[RefusalGroup]:
        rows = self._rows(
            f"""
            SELECT {", ".join(RefusalGroup._fields)} FROM refusals
            WHERE seq < :before AND first <= :until AND code = coalesce(:code, code)
                {"AND sender = :subject AND subject = :subject" if wanted.subject else ""}
            ORDER BY seq DESC
            """,
            **wanted._asdict(),
            before=before,
        )
        return _found(map(RefusalGroup._make, rows), wanted.search, words, limit)

    def refusal_counts(self) -> dict[str, int]:
        return dict(self._rows("SELECT code, sum(count) FROM refusals GROUP BY 1 ORDER BY 2 DESC"))

    def visits(self, wanted: AuditFilter, before: int, limit: int) -> dict[int, Visit]:
        """The audit's rows, by their number. Letter case matters only between two subjects."""
        named = "(SELECT name FROM subjects WHERE name = :subject COLLATE {})"
        subject = f"coalesce({named.format('BINARY')}, {named.format('NOCASE')}, :subject)"
        rows = self._rows(
            f"""
            SELECT seq, {", ".join(Visit._fields)} FROM audit
            WHERE seq < :before AND last >= :since AND first <= :until
                {f"AND subject = {subject}" if wanted.subject is not None else ""}
                AND user = coalesce(:user, user) COLLATE NOCASE
                AND action = coalesce(:action, action)
                AND {self._matches(wanted.search, "user", "action", _DID, "subject")}
            ORDER BY seq DESC LIMIT :limit
            """,
            **wanted._asdict(),
            before=before,
            limit=limit,
        )
        return {seq: Visit(*visit) for seq, *visit in rows}

    def mistaken_names(self, wanted: AuditFilter) -> dict[AuditName, list[str]]:
        """For a subject or user whom no row of the audit names, some names that hold its words."""
        alone: dict[AuditName, AuditFilter] = {
            "subject": AuditFilter(subject=wanted.subject),
            "user": AuditFilter(user=wanted.user),
        }
        similar = {}
        for column, only in alone.items():
            if (name := getattr(only, column)) and not self.visits(only, LAST, 1):
                rows = self._rows(f"SELECT DISTINCT {column} FROM audit WHERE {column} NOTNULL")
                names = iter(sorted(each for (each,) in rows))
                similar[column] = _found(names, name[:200], lambda each: [each], _MOST_NAMES)
        return similar

    def actions(self, subject: str, skip: int, limit: int) -> list[Entry]:
        """What people did to a subject's chart. Acknowledgements are among an alert's changes."""
        rows = self._rows(
            """
            SELECT arrived, event, author FROM journal
            WHERE subject = :subject AND author IS NOT NULL
                AND json_extract(event, '$.type') != 'acknowledge'
            ORDER BY seq DESC LIMIT :limit OFFSET :skip
            """,
            subject=subject,
            skip=skip,
            limit=limit,
        )
        return [Entry(arrived, EVENT.validate_json(event), by) for arrived, event, by in rows]

    def author(self, subject: str, channel: str, time: Millis) -> str | None:
        """Who last entered the channel's value for that time, if a person did."""
        rows = self._rows(
            """
            SELECT author FROM journal WHERE subject = :subject AND author IS NOT NULL
                AND json_extract(event, '$.time') = :time
                AND :channel IN (SELECT key FROM json_each(event, '$.values'))
            ORDER BY seq DESC LIMIT 1
            """,
            subject=subject,
            channel=channel,
            time=time,
        )
        return next((by for (by,) in rows), None)

    def discharged_since(self, start: Millis) -> list[tuple[str, str, Millis]]:
        """The name, unit and time of leaving, in order, of each whose discharge arrived since."""
        return self._rows(
            f"""
            SELECT name, unit, json_extract(event, '$.time') AS time
            FROM subjects JOIN main.journal ON journal.seq = (
                SELECT seq FROM journal
                WHERE subject = name AND json_extract(event, '$.type') = 'discharge'
                ORDER BY seq DESC LIMIT 1
            )
            WHERE NOT active AND touched >= :start AND arrived >= :start AND {_NOT_MERGED}
            ORDER BY time
            """,
            start=start,
        ).fetchall()

    def last_stored(self, subject: str) -> tuple[Millis, Millis]:
        """When the subject's newest event arrived, and when one of its alerts last changed.

        Row numbers would serve too, but their gaps would give away what the caller may not see.
        """
        newest = "ORDER BY seq DESC LIMIT 1"
        arrived, changed = self._rows(
            f"""
            SELECT (SELECT arrived FROM journal WHERE subject = :subject {newest}),
                (SELECT at FROM changes WHERE subject = :subject AND condition {_SHOWN} {newest})
            """,
            subject=subject,
        ).fetchone()
        return arrived or 0, changed or 0

    def entries_since(self, subject: str, arrived: Millis) -> list[Entry]:
        """In order, those after the one that `last_stored` timed."""
        query = "SELECT arrived, event, author FROM journal WHERE subject = :subject "
        rows = self._rows(query + "ORDER BY seq DESC", subject=subject)
        newer = takewhile(lambda row: row[0] != arrived, rows)
        return [Entry(at, EVENT.validate_json(event), by) for at, event, by in newer][::-1]

    def changes_since(self, subject: str, changed: Millis) -> list[Change]:
        """In order, those after the one that `last_stored` timed."""
        rows = self._rows(
            f"SELECT {', '.join(CHANGE_COLUMNS)} FROM changes "
            f"WHERE subject = :subject AND condition {_SHOWN} ORDER BY seq DESC",
            subject=subject,
        )
        return list(takewhile(lambda change: change.at != changed, map(to_change, rows)))[::-1]

    def discharged(
        self, search: str, others: Sequence[tuple[str, Millis, int]], skip: int, limit: int
    ) -> list[tuple[str, Millis, int | None]]:
        """Each discharged subject's name, and when its last event arrived.

        `others` are listed among them: a name, a time and the number of a stay.
        """
        return self._rows(
            f"""
            SELECT * FROM (
                SELECT name, touched, NULL AS stay FROM subjects WHERE NOT active AND {_NOT_MERGED}
                UNION ALL
                SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),
                    json_extract(value, '$[2]') FROM json_each(:others)
            )
            WHERE {self._matches(search, "name", _EARLIER_STAY)}
            ORDER BY touched DESC, name LIMIT :limit OFFSET :skip
            """,
            others=json.dumps(others),
            skip=skip,
            limit=limit,
        ).fetchall()

    def lookalikes(self, subject: str) -> list[str]:
        """The others who differ only in case, accents, punctuation, order or a last bracket."""
        key, words = search_key(subject), name_words(subject)
        return [
            name
            for (name,) in self._rows("SELECT name FROM subjects WHERE name != :name", name=subject)
            if any(
                search_key(each) == key or name_words(each) == words
                for each in {name, name.rsplit(" (", 1)[0]}
            )
        ]

    def units(self) -> set[str]:
        """The care units that subjects are in or were discharged from, or that limit a user."""
        query = "SELECT unit FROM subjects UNION SELECT value FROM users, json_each(users.units)"
        return {unit for (unit,) in self._rows(query)} - {NO_UNIT}

    def knows(self, subject: str) -> bool:
        return any(self._rows("SELECT 1 FROM subjects WHERE name = :name", name=subject))

    def trend(
        self,
        subject: str,
        conditions: Collection[Condition],
        first: Millis,
        last: Millis,
        step: Millis,
        most: int = LAST,
    ) -> NDArray[np.float64]:
        """Rows of a time, each condition's risk and the `ENTROPIES`, as issued.

        They are at least `step` apart and end at `last`, the oldest first, and there are no more
        than `most`. Each costs one look-up in the index, however often the subject reports.
        """
        newest = """(
            SELECT seq FROM assessments AS earlier
            WHERE subject = :subject AND earlier.time BETWEEN :first AND {}
            ORDER BY earlier.time DESC, seq DESC LIMIT 1
        )"""
        return self._plotted(
            conditions,
            f"""
            WITH RECURSIVE point (seq) AS (
                SELECT {newest.format(":last")} UNION ALL
                SELECT {newest.format("later.time - :step")}
                FROM point JOIN assessments AS later USING (seq) LIMIT :most
            )
            """,
            subject=subject,
            first=first,
            last=last,
            step=max(step, 1),
            most=most,
        )

    def issued_before(self, subject: str, stay: int, time: Millis) -> Assessment | None:
        """The stay's last assessment before that time. It includes the hidden conditions."""
        row = self._rows(
            f"SELECT {', '.join(ISSUED_COLUMNS)} FROM assessments "
            "WHERE subject = :subject AND time < :time ORDER BY time DESC, seq DESC LIMIT 1",
            subject=subject,
            time=time,
        ).fetchone()
        issued = to_issued(row) if row else None
        return issued.assessment if issued and issued.stay == stay else None

    def peaks(
        self,
        subject: str,
        conditions: Collection[Condition],
        periods: Sequence[int],
        length: Millis,
    ) -> NDArray[np.float64]:
        """Rows like `trend`'s: those with the least or greatest of any column in a period."""
        extremes = ", ".join(
            f"""(
                SELECT seq FROM assessments WHERE subject = :subject AND {column} NOTNULL
                    AND time >= period.value * :length AND time < (period.value + 1) * :length
                ORDER BY {column} {order} LIMIT 1
            )"""
            for column in _plotted_columns(conditions)
            for order in ("ASC", "DESC")
        )
        return self._plotted(
            conditions,
            f"""
            WITH point (seq) AS (
                SELECT DISTINCT extreme.value
                FROM json_each(:periods) AS period, json_each(json_array({extremes})) AS extreme
            )
            """,
            subject=subject,
            periods=json.dumps(periods),
            length=length,
        )

    def periods(self, subject: str, length: Millis) -> list[int]:
        """The numbers, counted from 1970, of the periods in which the subject was assessed."""
        query = "SELECT time FROM assessments WHERE subject = :subject AND time >= :start"
        query += " ORDER BY time LIMIT 1"
        periods, start = [], -LAST
        while following := self._rows(query, subject=subject, start=start).fetchone():
            periods.append(following[0] // length)
            start = (periods[-1] + 1) * length
        return periods

    def newest_issued(self) -> int:
        """The number of the newest assessment, in any care unit."""
        return int(self._rows("SELECT coalesce(max(seq), 0) FROM main.assessments").fetchone()[0])

    def issued_since(self, subject: str, seq: int) -> list[Millis]:
        """The times of the subject's assessments after that number."""
        # The plus keeps SQLite from going through all that the subject has in the index.
        query = "SELECT time FROM assessments WHERE seq > :seq AND +subject = :subject"
        return [time for (time,) in self._rows(query, subject=subject, seq=seq)]

    def _plotted(
        self, conditions: Collection[Condition], points: str, **given: object
    ) -> NDArray[np.float64]:
        """`points` defines the table `point`, which numbers some assessments. NaN is no value."""
        columns = ", ".join(("time", *_plotted_columns(conditions)))
        query = f"{points} SELECT {columns} FROM point CROSS JOIN assessments USING (seq)"
        rows = self._rows(f"{query} ORDER BY time, seq", **given).fetchall()
        return np.array(rows, np.float64).reshape(-1, 1 + len(conditions) + len(ENTROPIES))

    def _matches(self, search: str, *columns: str) -> str:
        """An SQL condition: each word of the search is in one of the columns."""
        if not search:
            return "TRUE"
        found = finder(search)
        self._db.create_function("matches", -1, lambda *texts: found(texts))
        return f"matches({', '.join(columns)})"

    def _rows(self, query: str, **given: object) -> sqlite3.Cursor:
        return self._db.execute(query, {"hidden": self._hidden, **given})


def _found(rows: Iterator[Row], search: str, words: WordsOf[Row], limit: int) -> list[Row]:
    """The first rows that match. No more are read than it takes to find them."""
    found = finder(search)
    return list(islice((row for row in rows if not search or found(words(row))), limit))


def _plotted_columns(conditions: Collection[Condition]) -> list[str]:
    return [*(_rated(condition, "risk") for condition in conditions), *ENTROPIES]


def _rated(condition: Condition, part: str) -> str:
    """SQL for one part of an assessment's rating. A profile allows no name that needs quoting."""
    return f"json_extract(ratings, '$.{condition}[{Rating._fields.index(part)}]')"
