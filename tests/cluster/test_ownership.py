"""What happens to a partition as its owner stops, stands still or is cut off."""

import asyncio
import json
import sqlite3
import threading
import time
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice

import pytest
from paho.mqtt.publish import single

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import iso
from stream_ee.cluster import worker as worker_module
from stream_ee.cluster.address import NatsAddress
from stream_ee.cluster.connection import JetStream
from stream_ee.cluster.leases import Lease, LeaseBucket
from stream_ee.cluster.log import Header, Log
from stream_ee.cluster.replica import OvertakenError, Replica
from stream_ee.daemon.settings import Settings
from stream_ee.daemon.welcome import welcome
from stream_ee.events.inputs import Reading
from stream_ee.store.users import User
from tests.cluster.workers import PARTITIONS, Workers
from tests.daemon.test_folding import crash_on
from tests.processes import until
from tests.web.site import ALERT, WELL, readings

SUBJECTS = [f"subject-{n}" for n in range(8)]


@pytest.fixture
def cluster(shared_servers, tmp_path, receiver):
    workers = Workers(shared_servers, tmp_path, webhook=[receiver.url])
    yield workers
    workers.stop()


def test_of_two_records_that_follow_the_same_one_only_the_first_counts(cluster):
    a, b = cluster.start("a"), cluster.start("b")
    lanes = {each: each.on_loop(partial(each.daemon.replica.lane, "test")) for each in (a, b)}

    def add(worker, name):
        change = partial(worker.users.put, User(name, "viewer", 0), name, False)
        worker.on_loop(lambda: worker.daemon.replica.commit([change], lanes[worker]))

    add(a, "first")
    with pytest.raises(OvertakenError):
        add(b, "second")
    add(a, "third")
    cluster.agree()
    assert b.rows("SELECT name FROM users") == [("first",), ("third",)]


async def test_of_those_who_claim_a_released_lease_together_one_gets_it(shared_servers):
    async with AsyncExitStack() as stack:
        buckets = []
        for server in shared_servers.all:
            address = NatsAddress(Settings(profile="human", broker=server.url))
            jetstream = await stack.enter_async_context(JetStream.at(address, "claims"))
            buckets.append(await LeaseBucket.open(jetstream))
        for turn in range(100):
            leases = [Lease(each, "it", f"{turn} {n}") for n, each in enumerate(buckets)]
            claimed = await asyncio.gather(*(lease.claim() for lease in leases))
            assert sum(claimed) == 1
            await leases[claimed.index(True)].release()


def test_a_record_that_was_appended_twice_counts_once(cluster, monkeypatch):
    a = cluster.start("a")
    log, append = a.daemon.log, a.daemon.log.append

    async def twice(header, changes):
        await append(header, changes)
        return await append(header, changes)

    monkeypatch.setattr(log, "append", twice)
    a.feed(*readings("ann", WELL))
    a.client().get("/api/stay.csv", params={"subject": "ann"}).raise_for_status()
    a.feed(*readings("ann", WELL, first=1))
    assert len(a.rows("SELECT * FROM audit WHERE action = 'exported'")) == 1
    assert len(a.rows("SELECT * FROM assessments")) == 2


def test_records_whose_news_is_lost_are_applied_in_their_places(cluster, monkeypatch):
    a, b = cluster.start("a"), cluster.start("b")
    note = b.daemon.log._note_end
    monkeypatch.setattr(b.daemon.log, "_note_end", lambda at, *news: at % 3 and note(at, *news))
    for hour in range(5):
        a.feed(*(each for name in SUBJECTS for each in readings(name, WELL, first=hour)))
    cluster.agree()
    assert len(b.rows("SELECT * FROM assessments")) == 5 * len(SUBJECTS)


async def test_news_of_a_record_that_the_servers_have_since_lost_is_not_believed(shared_servers):
    address = NatsAddress(Settings(profile="human", broker=shared_servers.url))
    async with JetStream.at(address, "lost") as jetstream:
        log = await Log.open(jetstream)
        position = await log.append(Header(), [b"lost"])
        await jetstream.api.delete_msg(log.name, position)
        assert await log.read_on(position) == ([], True)
        assert await log.hear(position, 0) is None


def test_a_subject_with_no_owner_shows_as_unmonitored_and_never_as_low(cluster, monkeypatch):
    a, b = cluster.start("a"), cluster.start("b")
    a.feed(*(reading for name in SUBJECTS for reading in readings(name, WELL)))
    orphans = {name for name in SUBJECTS if b.owns(name)}
    assert {tile["conditions"]["sepsis"]["level"] for tile in a.tiles().values()} == {"low"}

    with monkeypatch.context() as patch:
        patch.setattr(a.daemon._roster, "_hold_back_until", float("inf"))
        b.stop()
        assert until(lambda: a.get("status")["gap"]).startswith(f"2 of the cluster's {PARTITIONS}")
        assert a.client(None).get("/readyz").status_code == 503
        for name, tile in a.tiles().items():
            level = tile["conditions"]["sepsis"]["level"]
            assert (tile["monitored"], level) == (
                (False, "unknown") if name in orphans else (True, "low")
            )
    cluster.settle()
    assert all(tile["monitored"] for tile in a.tiles().values())


def test_a_worker_with_a_full_disk_leaves_the_ward_to_the_other(cluster, receiver):
    a, b = cluster.start("a"), cluster.start("b")
    a.token()

    async def fill_the_disk_during_an_action():
        await action.enter_async_context(a.daemon.store.writer.exclusive("page"))
        a.daemon.store.db.execute("PRAGMA query_only = ON")

    action = AsyncExitStack()
    a.on_loop(fill_the_disk_during_an_action)
    b.feed(*(each for name in SUBJECTS for each in readings(name, *[WELL | {"hr": ALERT}] * 2)))
    until(lambda: len(receiver.got(condition="sepsis")) == len(SUBJECTS))
    assert "cannot be written" in a.get("status")["fault"]
    assert a.post("markers", subject=SUBJECTS[0], label="turned").status_code == 503
    b.do("markers", subject=SUBJECTS[0], label="turned")

    a.on_loop(lambda: a.daemon.store.db.execute("PRAGMA query_only = OFF"))
    a.on_loop(action.aclose)
    cluster.settle()
    cluster.agree()
    assert a.tiles() == b.tiles()
    assert len(receiver.attempts) == len(SUBJECTS)


def test_an_input_that_crashes_the_engine_pages_and_holds_up_no_other(
    cluster, receiver, monkeypatch
):
    a = cluster.start("a")
    crash_on(monkeypatch, hr=99)
    a.feed(*readings("ann", WELL, WELL | {"hr": 99}, WELL), *readings("bob", WELL))
    until(lambda: receiver.got(subject="ann", condition="uncharted"))
    assert len(a.rows("SELECT * FROM assessments")) == 3


def test_a_partition_that_keeps_crashing_counts_as_unmonitored(cluster, receiver, monkeypatch):
    a = cluster.start("a")
    monkeypatch.setattr(worker_module, "_NOTICE_AFTER_SECONDS", 8)
    monkeypatch.setattr(a.daemon._partitions[1], "_tick", lambda: 1 / 0)
    (notice,) = until(lambda: receiver.got(condition="monitoring_stopped"))
    assert "1 of the cluster's 4 partitions has no worker" in notice["reasons"][1]


def test_by_default_one_worker_scores_until_it_stops_whoever_joins(cluster, monkeypatch):
    def shares(worker):
        return {each.name: each.partitions for each in worker.daemon.overview.workers}

    b = cluster.start("b", partitions=None)
    b.feed(*readings("ann", WELL))
    a = cluster.start("a", partitions=None)
    a.feed(*readings("ann", WELL, first=1))
    assert shares(a) == shares(b) == {"a": [], "b": [0]}
    b.stop()
    a.feed(*readings("ann", WELL, first=2))
    assert len(a.rows("SELECT * FROM assessments")) == 3
    monkeypatch.setattr(a.daemon._partitions[0], "_tick", lambda: 1 / 0)
    until(lambda: a.get("status")["gap"] == "no worker is scoring")


def test_a_cluster_keeps_its_partitions_when_the_setting_is_left_out(cluster):
    cluster.start("a", partitions=12).stop()
    (worker,) = cluster.start("b", partitions=None).daemon.overview.workers
    assert worker.partitions == list(range(12))


def test_three_workers_share_four_partitions_with_none_idle(cluster):
    *_, last = (cluster.start(name) for name in "abc")
    assert [len(each.partitions) for each in last.daemon.overview.workers] == [2, 1, 1]


def test_no_subject_is_silent_while_the_devices_messages_wait(cluster, receiver, monkeypatch):
    held = threading.Event()
    a = cluster.start("a", expected_interval_minutes=1 / 60)
    monkeypatch.setattr(a.daemon._device_inbox, "_has_room", held.is_set)
    a.feed(Reading(subject="ann", time=now(), values=WELL))
    body = json.dumps({"time": iso(now()), "values": WELL})
    single(
        f"{cluster.prefix}/ann/readings",
        body,
        1,
        port=cluster.servers.all[0].mqtt_port,
        hostname="127.0.0.1",
    )
    time.sleep(5)  # Twice the time after which a subject is overdue.
    assert not a.rows("SELECT * FROM alerts")
    held.set()
    until(lambda: receiver.got(condition="no_data"))
    assert len(a.rows("SELECT * FROM assessments")) == 2


def test_a_task_that_is_asking_the_servers_can_always_be_cancelled(cluster):
    a = cluster.start("a")

    async def ask_for_ever():
        while True:
            await a.daemon.log.read(1)

    async def cancel_with_a_reply_on_its_way():
        asking = asyncio.create_task(ask_for_ever())
        await a.daemon.log.end()
        asking.cancel()
        await asyncio.wait([asking], timeout=10)
        return asking.cancelled()

    assert all(a.on_loop(cancel_with_a_reply_on_its_way) for _ in range(200))


def test_a_worker_that_is_slow_to_read_the_log_can_write_once_it_has_started(cluster, monkeypatch):
    follow = Replica.follow

    async def late(self):
        await asyncio.sleep(2)
        await follow(self)

    monkeypatch.setattr(Replica, "follow", late)
    a = cluster.make("a").start()
    assert "#token=" in a.on_loop(lambda: welcome(a.daemon, a.url))


def test_a_worker_that_loses_the_servers_says_so(servers, tmp_path, receiver, monkeypatch, cli):
    cluster = Workers(servers, tmp_path, webhook=[receiver.url])
    try:
        a = cluster.start("a")
        a.feed(*readings("ann", WELL))
        a.token()
        (lost := servers.all[-1]).kill()
        until(lambda: f"{lost.name} is down" in str(a.get("system")["cluster"]["warnings"]))
        assert "stream_ee_cluster_servers 2.0" in a.client(None).get("/metrics").text
        checked = cli("check", "--profile", "human", "--broker", servers.url, check=False)
        assert f"FAILED  NATS server {lost.url}: nothing answers" in checked.stdout
        cluster.settle()
        (fault,) = until(lambda: receiver.got(condition="system_fault"))
        assert f"{lost.name} is down" in fault["reasons"][0]

        monkeypatch.setattr(worker_module, "_NOTICE_AFTER_SECONDS", 1)
        for server in servers.all:
            server.kill()
        (notice,) = until(lambda: receiver.got(condition="monitoring_stopped"))
        assert "may be unmonitored" in notice["reasons"][0]
        assert "cannot reach the cluster" in a.get("status")["fault"]
        assert a.on_loop(lambda: not a.daemon.is_monitored("ann"))
        assert a.post("markers", subject="ann", label="turned").status_code == 503
        # Until then, a change waits for the servers, in case they are only electing a leader.
        until(lambda: not a.daemon.replica.is_current)
        with pytest.raises(sqlite3.OperationalError, match="cannot reach"):
            a.add_user("nina")
        assert a.on_loop(lambda: welcome(a.daemon, a.url, always=True)) is None
        # It cannot know that the token has not been revoked.
        until(lambda: a.client().get("/api/subjects").status_code == 503)
        open_to_all = {"/api/ward", "/api/status", "/api/stream", "/api/shards"}
        for path in a.client().get("/openapi.json").json()["paths"].keys() - open_to_all:
            if path.startswith("/api/") and "{" not in path:
                assert a.client().get(path, params={"subject": "ann"}).status_code in (405, 503)
        assert a.client().get("/fhir/RiskAssessment?subject=ann").status_code == 503
        with a.client().stream("GET", "/api/stream") as stream:
            events = (line for line in stream.iter_lines() if line.startswith("event:"))
            assert set(islice(events, 3)) == {"event: status"}

        servers.start()
        until(lambda: receiver.got("alert.resolved", id=notice["id"]))
        cluster.settle()
        assert a.tiles()["ann"]["conditions"]["sepsis"]["level"] == "low"
    finally:
        cluster.stop()
