import asyncio
import json
import shutil
import ssl
import subprocess
import tomllib
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from unittest.mock import Mock
from uuid import uuid4

import aiomqtt
import nats
import pytest
import trustme
from nats.errors import Error as NatsError
from paho.mqtt.publish import multiple
from stream_ee_sim.replay import replay
from stream_ee_sim.schedule import Schedule
from stream_ee_sim.swine import simulate_cohort

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import DAY, SECOND
from stream_ee.cluster.address import NatsAddress
from stream_ee.cluster.connection import JetStream
from stream_ee.cluster.device_queue import STREAM
from stream_ee.cluster.devices import DeviceSource
from stream_ee.cluster.local import Servers
from stream_ee.daemon.settings import Settings
from stream_ee.formats.messages.parse import Parser
from stream_ee.formats.read import read_recordings
from stream_ee.sources.broker import Broker
from tests.daemon.feeds import kidney_injury
from tests.processes import DEPLOY, eventually, until

SWINE = load_profile("swine")
START = (now() - DAY) // SECOND * SECOND


class Inbox:
    def __init__(self):
        self.events, self.refusals, self.batches = [], [], []
        self.open = asyncio.Event()
        self.open.set()

    async def record(self, entries, refusals=()):
        self.batches.append(len(entries))
        await self.open.wait()
        self.events += [entry.event for entry in entries]
        self.refusals += refusals

    @property
    def seconds(self):
        return [(event.time - START) // SECOND for event in self.events]


def reading(second):
    return json.dumps({"time": START + second * SECOND, "values": {"hr": 80}})


async def publish(server, prefix, seconds, subject="pig", qos=1, **credentials):
    async with aiomqtt.Client("localhost", server.mqtt_port, timeout=60, **credentials) as device:
        for second in seconds:
            await device.publish(f"{prefix}/{subject}/readings", reading(second), qos)


async def publish_bytes(server, topic, qos):
    """No MQTT library sends a topic in Latin-1, but a small device may."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.mqtt_port)
    writer.write(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")
    await reader.readexactly(4)
    body = bytes([0, len(topic)]) + topic + b"\0\1" * qos + b"{}"
    writer.write(bytes([0x30 + 2 * qos, len(body)]) + body)
    await reader.readexactly(4 * qos)
    writer.close()


@pytest.fixture
def prefix():
    return f"site/{uuid4().hex}"


@pytest.fixture
async def sources(prefix):
    """Makes a prepared source, on connections of its own."""

    async def make(url, prefix=prefix, **settings):
        address = NatsAddress(Settings(profile="swine", broker=url, **settings))
        jetstream = await stack.enter_async_context(JetStream.at(address, prefix))
        source = DeviceSource(jetstream, url, prefix, Parser(SWINE))
        await source.prepare()
        return source

    async with AsyncExitStack() as stack:
        yield make


@asynccontextmanager
async def running(source, inbox=None):
    inbox = inbox or Inbox()
    task = asyncio.create_task(source.run(inbox))
    try:
        yield inbox
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_messages_wait_for_a_worker_which_is_at_fault_until_it_has_them(
    shared_servers, sources, prefix
):
    source = await sources(shared_servers.url)
    await publish(shared_servers.all[0], prefix, range(600))
    inbox = Inbox()
    inbox.open.clear()
    async with running(source, inbox):
        await eventually(lambda: inbox.batches)
        assert source.health().fault
        inbox.open.set()
        await eventually(lambda: not source.health().fault)
        assert inbox.seconds == list(range(600))
        assert max(inbox.batches) <= 512
    assert source.health().fault


async def test_a_worker_that_keeps_up_with_a_queue_that_is_never_empty_is_not_at_fault(
    shared_servers, sources, prefix
):
    class Busy(Inbox):
        async def record(self, entries, refusals=()):
            await super().record(entries, refusals)
            await publish(shared_servers.all[0], prefix, range(2 * len(entries) + 10))

    source = await sources(shared_servers.url)
    await publish(shared_servers.all[0], prefix, range(10))
    async with running(source, Busy()):
        await eventually(lambda: not source.health().fault)


@pytest.mark.parametrize("other", ["site", "{}/north"])
async def test_a_prefix_that_overlaps_another_clusters_is_refused(
    shared_servers, sources, prefix, other
):
    await sources(shared_servers.url)
    with pytest.raises(InputError, match="would take the other's messages"):
        await sources(shared_servers.url, other.format(prefix))


async def test_the_next_worker_first_takes_what_the_last_had_not_stored(
    shared_servers, sources, prefix
):
    first, second = await sources(shared_servers.url), await sources(shared_servers.url)
    stuck = Inbox()
    stuck.open.clear()
    await publish(shared_servers.all[0], prefix, range(10))
    async with running(first, stuck):
        await eventually(lambda: stuck.batches)
        await publish(shared_servers.all[1], prefix, range(10, 20))
    async with running(second) as inbox:
        await eventually(lambda: not second.health().fault)
        assert inbox.seconds == list(range(20))


async def test_a_message_that_the_consumer_has_passed_over_is_still_taken(
    shared_servers, sources, prefix
):
    """In an election a consumer can forget what it has delivered, and never send that again."""
    source = await sources(shared_servers.url)
    await publish(shared_servers.all[0], prefix, range(10))
    api = source._jetstream.api
    passing = await api.pull_subscribe_bind(durable=source._queue._consumer, stream=STREAM)
    assert await passing.fetch(3)
    async with running(source) as inbox:
        await eventually(lambda: not source.health().fault)
    assert inbox.seconds == list(range(10))
    assert await source._queue.oldest(10) == ([], True)


async def test_messages_that_could_not_be_deleted_are_not_taken_twice(
    shared_servers, sources, prefix, monkeypatch
):
    source = await sources(shared_servers.url)
    delete, failures = source._queue.delete, [NatsError()] * 3

    async def fail_half_way(messages):
        await delete(messages[:1] if failures else messages)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(source._queue, "delete", fail_half_way)
    await publish(shared_servers.all[0], prefix, range(10))
    async with running(source) as inbox:
        await eventually(lambda: not source.health().fault)
    assert (inbox.seconds, failures) == (list(range(10)), [])


async def test_a_message_whose_delete_is_lost_unnoticed_is_not_taken_twice(
    shared_servers, sources, prefix, monkeypatch
):
    source = await sources(shared_servers.url)
    delete, left = source._queue.delete, []

    async def lose_half(messages):
        await delete(messages[::-2])
        left.append(len(messages))

    monkeypatch.setattr(source._queue, "delete", lose_half)
    await publish(shared_servers.all[0], prefix, range(200))
    async with running(source) as inbox:
        await eventually(lambda: left and not left[-1])
    assert inbox.seconds == list(range(200))


async def test_two_clusters_on_the_same_servers_each_take_only_their_own(
    shared_servers, sources, prefix
):
    ours, theirs = [await sources(shared_servers.url, each) for each in (prefix, f"{prefix}-2")]
    for second in range(0, 30, 3):
        await publish(shared_servers.all[0], prefix, [second])
        await publish(shared_servers.all[0], f"{prefix}-2", [second + 1, second + 2])
    for source, is_ours in (ours, True), (theirs, False):
        async with running(source) as inbox:
            await eventually(lambda source=source: not source.health().fault)
        assert inbox.seconds == [n for n in range(30) if (n % 3 == 0) == is_ours]


async def test_another_clusters_messages_add_few_requests_and_change_no_order(
    shared_servers, sources, prefix, monkeypatch
):
    ours, _ = [await sources(shared_servers.url, each) for each in (prefix, f"{prefix}-2")]
    # Sparse, then dense, then after a long gap: the spacing of one batch misleads for the next.
    gaps = [9] * 300 + [0] * 300 + [2000] + [3] * 199
    async with await nats.connect(shared_servers.all[0].url) as client:
        ours_at, theirs_at = (
            f"$MQTT.msgs.{prefix}{end}.pig.readings".replace("/", ".") for end in ("", "-2")
        )
        for second, gap in enumerate(gaps):
            for _ in range(gap):
                await client.publish(theirs_at, b"{}")
            await client.request(ours_at, reading(second).encode(), 60)
    ask = Mock(wraps=ours._queue._from)
    monkeypatch.setattr(ours._queue, "_from", ask)
    async with running(ours) as inbox:
        await eventually(lambda: len(inbox.events) >= len(gaps))
    assert inbox.seconds == list(range(len(gaps)))
    assert ask.call_count < 2 * len(gaps)


async def test_each_message_is_taken_once_whatever_its_qos(shared_servers, sources, prefix):
    source = await sources(shared_servers.url)
    async with running(source) as inbox:
        await eventually(lambda: not source.health().fault)
        for second, qos in enumerate([1, 0, 1, 0]):
            await publish(shared_servers.all[second % 3], prefix, [second], qos=qos)
            await eventually(lambda second=second: second in inbox.seconds)
        assert inbox.seconds == [0, 1, 2, 3]


async def test_an_odd_topic_is_read_or_refused_and_stops_nothing(shared_servers, sources, prefix):
    source = await sources(shared_servers.url)
    names = {"*": "*", ">": ">", "Åsa猪": "Åsa猪", "a%2Eb%20c": "a.b c", "a%2Fb": "a/b"}
    async with running(source) as inbox:
        await publish_bytes(shared_servers.all[0], f"{prefix}/Zoë/readings".encode("latin-1"), 1)
        await eventually(lambda: inbox.refusals)
        for name in ["", "a/b", *names]:
            await publish(shared_servers.all[0], prefix, [0], name)
        await eventually(lambda: len(inbox.events) == len(names))
    assert [event.subject for event in inbox.events] == list(names.values())
    assert [refusal.source for refusal in inbox.refusals] == [
        f"{prefix}/{name}/readings" for name in ("Zo\x1a", "", "a/b")
    ]


async def test_a_topic_that_is_not_utf8_loses_no_reading_at_qos_0(shared_servers, sources, prefix):
    source, server = await sources(shared_servers.url), shared_servers.all[0]
    async with running(source) as inbox:
        while not inbox.events:
            await publish(server, prefix, [0], qos=0)
        await publish_bytes(server, f"{prefix}/Zoë/readings".encode("latin-1"), 0)
        await publish(server, prefix, [1, 2], qos=0)
        await eventually(lambda: inbox.refusals and inbox.seconds[-2:] == [1, 2])


async def test_a_tab_or_line_break_in_a_topic_is_refused_and_holds_up_nothing(
    servers, sources, prefix
):
    source = await sources(servers.url)
    leader = servers.leader(STREAM)  # No other server can pass such a message on to be stored.
    for second, name in enumerate(["pig", "a\tb", "pig", "a\r", "a\n", "pig"]):
        await publish(leader, prefix, [second], name)
    async with running(source) as inbox:
        await eventually(lambda: 5 in inbox.seconds and not source.health().fault)
    assert inbox.seconds == [0, 2, 5]
    assert {refusal.source.split("/")[2] for refusal in inbox.refusals} == {"a\tb", "a\r", "a\n"}


@pytest.mark.parametrize("prefix", ["a.b", "a b", "a\tb", "*", "a/>", "/a", "a//b"])
def test_a_prefix_that_nats_cannot_carry_is_refused(prefix):
    with pytest.raises(InputError, match="NATS cannot carry the prefix"):
        DeviceSource(JetStream(prefix), "nats://127.0.0.1", prefix, Parser(SWINE))


async def test_replay_escapes_the_names_that_nats_refuses(
    shared_servers, sources, prefix, tmp_path
):
    path = tmp_path / "pigs.csv"
    path.write_text("subject,time (min),hr\na,0,90\npig 1.2,0,91\npig 1.2,5,92\n")
    recordings, warnings = read_recordings([path], SWINE), []
    broker = Broker.at(shared_servers.all[0].mqtt_url)
    async with running(await sources(shared_servers.url)) as inbox:
        await replay(recordings, SWINE, broker, end=START, prefix=prefix, warn=warnings.append)
        sent = [due.message for due in Schedule(recordings, SWINE, 0, end=START).messages()]
        await eventually(lambda: all(message in inbox.events for message in sent))
    assert "%2E and %20" in warnings[-1]


async def test_a_servers_death_during_a_replay_loses_nothing(servers, sources, prefix):
    recordings = simulate_cohort(10, 10).recordings(SWINE)
    sent = [due.message for due in Schedule(recordings, SWINE, 0, end=START).messages()]
    victim = servers.leader(STREAM)
    others = [server for server in servers.all if server is not victim]
    source = await sources(",".join(s.url for s in [victim, *others]))

    def kill_half_way(items, description, total):
        for position, item in enumerate(items):
            if position == total // 2:
                victim.kill()
            yield item

    async with running(source) as inbox:
        await replay(
            recordings,
            SWINE,
            Broker.at(victim.mqtt_url),
            end=START,
            prefix=prefix,
            progress=kill_half_way,
            others=[Broker.at(server.mqtt_url) for server in others],
        )
        await eventually(lambda: sent[-1] in inbox.events and not source.health().fault)
    firsts = dict.fromkeys(event.model_dump_json() for event in inbox.events)
    assert list(firsts) == [message.model_dump_json() for message in sent]


@pytest.fixture(scope="module")
def deployed(nats_program, tmp_path_factory):
    """The files in deploy/cluster, with secrets. Each password is its user's name and `!`."""
    folder = tmp_path_factory.mktemp("deployed") / "cluster"
    shutil.copytree(DEPLOY / "cluster", folder, ignore=shutil.ignore_patterns("secrets"))
    (secrets := folder / "secrets").mkdir()
    authority = trustme.CA()
    authority.cert_pem.write_to_path(secrets / "ca.crt")
    certificate = authority.issue_cert("localhost", "127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(secrets / "server.crt")
    certificate.private_key_pem.write_to_path(secrets / "server.key")
    passwords = (folder / "passwords.example.conf").read_text()
    for user in ("worker", "server", "interface", "monitor-1"):
        name = f"{user.upper().replace('-', '_')}_PASSWORD"
        passwords = passwords.replace(f'#{name}: ""', f'{name}: "{user}!"')
    (secrets / "passwords.conf").write_text(passwords)
    with Servers(folder / "data", folder / "nats.conf") as servers:
        yield folder, servers, ssl.create_default_context(cafile=secrets / "ca.crt")


async def test_the_deployed_servers_let_each_user_do_only_its_own_work(deployed, sources):
    folder, servers, tls = deployed
    worker = tomllib.loads((folder / "stream-ee.toml").read_text())["broker_username"]
    url = servers.url.replace("nats://", "tls://")
    source = await sources(
        url,
        "stream-ee",
        broker_ca=folder / "secrets/ca.crt",
        broker_username=worker,
        broker_password="worker!",
    )

    def device(user, password=None):
        return {"username": user, "password": password or f"{user}!", "tls_context": tls}

    async with running(source) as inbox:
        await publish(servers.all[0], "stream-ee", [0], "pig-08", **device("monitor-1"))
        await publish(servers.all[1], "stream-ee", [1], "pig-07", **device("monitor-1"))
        await publish(servers.all[2], "stream-ee", [2], "pig-08", **device("interface"))
        await eventually(lambda: 2 in inbox.seconds)
    assert inbox.seconds == [1, 2]
    assert "Publish Violation" in servers.all[0].log.read_text()

    port = servers.all[0].mqtt_port
    for user in ("monitor-1", "interface", "server"):
        async with aiomqtt.Client("localhost", port, **device(user)) as client:
            assert (await client.subscribe("stream-ee/#"))[0].is_failure
    for stranger in (device("monitor-1", "wrong"), {"tls_context": tls}):
        with pytest.raises(aiomqtt.MqttError, match="authori"):
            await publish(servers.all[0], "stream-ee", [3], **stranger)
    with pytest.raises(NatsError, match="Authorization Violation"):
        await nats.connect(
            url.split(","), tls=tls, user="interface", password="interface!", allow_reconnect=False
        )


def test_the_deployed_servers_wait_for_their_disks_if_they_can(deployed):
    _, servers, _ = deployed
    for server in servers.all:
        config, is_old = (
            server.ask("jsz")["config"],
            server.ask("varz")["version"].startswith("2.9."),
        )
        assert config["store_dir"].startswith(str(server.data))
        assert config.get("sync_always") == (None if is_old else True)


def test_a_worker_with_the_deployed_settings_pages(deployed, daemons, receiver):
    folder, servers, tls = deployed
    (folder / "secrets/broker-password").write_text("worker!")
    (folder / "secrets/webhook-secret").write_text(receiver.secret)
    config = folder / "stream-ee.toml"
    config.write_text(config.read_text().replace("https://pager.example.org/ward", receiver.url))
    worker = daemons("--config", config, "--broker", servers.url.replace("nats:", "tls:")).start()
    messages = [(topic, json.dumps(body), 1) for topic, body in kidney_injury("ann")]
    user = {"username": "interface", "password": "interface!"}
    multiple(messages, "localhost", servers.all[0].mqtt_port, auth=user, tls=tls)
    until(lambda: receiver.got(subject="ann", condition="aki"))
    assert worker.stop() == 0


def test_the_deployed_service_reads_its_variables_and_connects_to_its_server(deployed):
    folder, servers, _ = deployed
    options = (folder / "mosquitto_pub.example").read_text()
    for old, new in {
        "nats-1.example.org": "localhost",
        "8883": str(servers.all[0].mqtt_port),
        "SERVER_PASSWORD": "server!",
    }.items():
        options = options.replace(old, new)
    (folder / "secrets/mosquitto_pub").write_text(options)
    if not shutil.which("mosquitto_pub"):
        pytest.skip(
            "needs mosquitto_pub: install it, for example with apt install mosquitto-clients"
        )
    unit = (folder / "stream-ee-nats.service").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in unit if line.startswith(("Env", "Exec")))
    script = f"""
        set -ae; . ./nats.env; {settings["Environment"]}; PATH=$PATH:/usr/sbin
        nats-server -c nats.conf -t
        {settings["ExecStartPost"].removeprefix("-")}
    """
    subprocess.run(["sh", "-c", script], cwd=folder, check=True)
