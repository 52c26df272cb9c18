"""A cluster on this one machine: three NATS servers, and each worker in its own process."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.figure import Figure
from benchmarks.live import ward, wire
from benchmarks.loads import Message, cpu_for_each, enqueue, send_at, until_scored
from benchmarks.wards import HUMAN, readings
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, SECOND
from stream_ee.cluster.local import Servers
from stream_ee.formats.read import read_recordings
from tests.cluster.drill import Cluster, Drill, Feed
from tests.processes import Daemon, Receiver, until

_LOADS = {
    "to warm up": (1000, None),
    "at 10 a second": (60, 10),
    "at 100 a second": (600, 100),
    "at 1,000 a second": (5000, 1000),
    "in a backlog of 2,000": (2000, None),
    "in a backlog of 20,000": (20_000, None),
}
"""How many readings, and at what rate."""


def measure(data: Path) -> Iterator[Figure]:
    messages = [wire(each) for each in readings(data, 500, 60, now(), HOUR)]
    yield from _beside_a_daemon(messages)
    yield _one_connection(messages[:3000])
    yield from _pauses(data)


@contextmanager
def _cluster() -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder, receiver = Path(stack.enter_context(TemporaryDirectory())), Receiver().start()
        stack.callback(receiver.stop)
        servers = stack.enter_context(Servers(folder / "nats"))
        cluster = stack.enter_context(Cluster(servers, folder, "--webhook", receiver.url))
        cluster.add()
        cluster.add()
        cluster.settle()
        yield cluster


def _beside_a_daemon(messages: Sequence[Message]) -> Iterator[Figure]:
    with ward() as (broker, daemon, _):
        alone = _costs(messages, [daemon.start()], [], [broker.port], broker.publish)
    with _cluster() as cluster:
        servers = cluster.servers.all
        ports = [each.mqtt_port for each in servers]
        pids = [each.process.pid for each in servers]
        shared = _costs(messages, cluster.workers, pids, ports, partial(enqueue, servers[0]))
    for load in islice(_LOADS, 1, None):
        (theirs,), (standby, worker) = alone[load], sorted(shared[load][:2])
        detail = (
            f"{worker:.2f} and {theirs:.2f} ms; the standby {standby:.2f}, "
            f"and the three servers {sum(shared[load][2:]):.2f}"
        )
        work = f"a worker's CPU for a reading {load}, beside a single daemon's"
        before = 3 if "backlog" in load else None
        yield Figure(work, worker / theirs, 1.5, "×", True, detail, before)


def _costs(
    messages: Sequence[Message],
    daemons: Sequence[Daemon],
    servers: Sequence[int],
    ports: Sequence[int],
    queue: Callable[[Sequence[Message]], None],
) -> dict[str, list[float]]:
    """Under each load, each daemon's CPU for a reading, and then each server's."""
    costs, sent = {}, 0
    for load, (count, rate) in _LOADS.items():
        part, sent = messages[sent : sent + count], sent + count
        with cpu_for_each(count, [*(each.process.pid for each in daemons), *servers]) as used:
            if rate:
                send_at(rate, part, ports)
            else:
                with _frozen(daemons):
                    queue(part)
            until_scored(daemons, sent)
        costs[load] = used
    return costs


@contextmanager
def _frozen(daemons: Sequence[Daemon]) -> Iterator[None]:
    for each in daemons:
        each.process.send_signal(signal.SIGSTOP)
    yield
    for each in daemons:
        each.process.send_signal(signal.SIGCONT)


def _one_connection(messages: Sequence[Message]) -> Figure:
    """A server takes a connection's next message only once it has replicated the one before."""
    with _cluster() as cluster:
        device = Client(CallbackAPIVersion.VERSION2)
        device.connect("127.0.0.1", cluster.servers.all[0].mqtt_port)
        device.loop_start()
        until(device.is_connected)
        start = time.perf_counter()
        receipts = [device.publish(*message, qos=1) for message in messages]
        receipts[-1].wait_for_publish(600)
        rate = len(messages) / (time.perf_counter() - start)
        device.disconnect()
        device.loop_stop()
    detail = "the target is the load at which latency is measured; a worker scores meanwhile"
    return Figure("one MQTT connection to a cluster", rate, 200, "a second", detail=detail)


def _pauses(data: Path) -> Iterator[Figure]:
    files = sorted((data / "physionet2019" / "training_setA").iterdir())[:500]
    with _cluster() as cluster, ExitStack() as stack:
        feed = Feed(cluster.servers, read_recordings(files, HUMAN), now() // SECOND * SECOND)
        stack.callback(feed.stop)
        drill = Drill(cluster, feed)
        for failure in drill.failures:
            failure()
    detail = "the longest for any partition, in one run at 100 messages a second"
    for what, seconds in drill.pauses.items():
        yield Figure(f"the pause in scoring when {what}", seconds, 15, "s", True, detail)
