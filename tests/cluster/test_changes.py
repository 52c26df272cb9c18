"""The servers keep the log under these names, so none may change or go."""

from functools import partial

import pytest

from stream_ee.cluster.changes import Changes
from stream_ee.cluster.decisions import SharedStore
from stream_ee.cluster.inputs import Inputs
from stream_ee.cluster.requests import request_changes
from stream_ee.cluster.worker import log_changes
from stream_ee.store.users import Users
from tests.store.folders import writing

NAMES = b"""
    Inputs.add SharedStore.decide SharedStore.erase
    Outbox.add Outbox.mark Outbox.retry Outbox.retry_all Outbox.reroute
    Outbox.apply_shadow Outbox.release_withheld
    Users.put Users.revoke Users.restore Users.open_session Users.end_session
    Census.set_key Census.set_movements Census.receive Census.merge
    Census.keep Census.reassign Census.forget EarlyMessages.keep EarlyMessages.forget
    FhirRecords.save AuthorityRecords.add AuditLog.add
"""


@pytest.fixture
def store(tmp_path):
    with writing(tmp_path / "data") as writer:
        yield writer.store


def test_the_logs_changes_keep_their_names(store):
    inputs = Inputs(store.db, 1)
    changes = log_changes(store, inputs, SharedStore(store, inputs))
    assert set(changes.methods) == set(NAMES.split())
    assert changes.encode(partial(Users(store.db).revoke, "ann")) == b'Users.revoke ["ann"]'


def test_only_changes_to_users_may_be_requested(store):
    allowed = request_changes(Users(store.db)).methods
    assert set(allowed) == {b"Users.put", b"Users.revoke", b"Users.restore"}


def test_a_change_keeps_its_name_when_its_method_has_another():
    class Renamed:
        def double(self, number: int) -> int:
            return 2 * number

    changes = Changes({"Old.twice": Renamed().double})
    assert changes.encode(partial(Renamed().double, 4)) == b"Old.twice [4]"
    assert changes.make(b"Old.twice [4]") == 8
