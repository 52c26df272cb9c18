from contextlib import closing

import pytest

from stream_ee.clinical.time import DAY, HOUR, MINUTE, SECOND
from stream_ee.store import database
from stream_ee.store.audit import AuditLog, as_csv
from stream_ee.store.history import LAST, AuditFilter, History
from stream_ee.store.writer import Writer


@pytest.fixture
def db(tmp_path):
    with closing(database.write(tmp_path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


def visits(db, **wanted):
    return list(History(db).visits(AuditFilter(**wanted), LAST, 100).values())[::-1]


async def test_a_wall_that_is_always_open_takes_one_row_a_day_for_a_subject(db):
    audit = AuditLog(Writer(db))
    for time in range(0, DAY + HOUR, 30 * SECOND):
        await audit.record("wall", "listed", ["p1"], time)
    assert [each[:2] for each in visits(db)] == [(0, DAY - MINUTE), (DAY, DAY + HOUR - MINUTE)]
    assert db.total_changes == 25 * 60


async def test_a_pause_starts_a_new_visit_and_each_export_counts(db):
    audit = AuditLog(Writer(db))
    for time in 0, SECOND, HOUR:
        await audit.record("ann", "viewed", ["p1"], time)
        await audit.record("=bob", "exported", ["p2"], time)
    assert [each.first for each in visits(db, user="ANN")] == [0, HOUR]
    assert [each.first for each in visits(db, search="p2 export", until=MINUTE)] == [0, SECOND]
    row = as_csv(visits(db, subject="p2", since=HOUR), header=False)
    assert row == '"1970-01-01T01:00:00Z","1970-01-01T01:00:00Z","\'=bob","exported","p2"\n'


async def test_visits_wait_while_the_store_cannot_be_written(db):
    audit = AuditLog(Writer(db))
    db.execute("PRAGMA query_only = ON")
    assert not await audit.record("ann", "viewed", ["p1"], 0)
    db.execute("PRAGMA query_only = OFF")
    assert await audit.record("bob", "listed", [], HOUR)
    assert visits(db) == [(0, 0, "ann", "viewed", "p1")]
