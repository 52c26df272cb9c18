"""A cluster on this one machine: three NATS servers, and each worker in its own process."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import nats
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.figure import Figure
from benchmarks.wards import HUMAN, readings
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, SECOND
from stream_ee.cluster.local import Server, Servers
from stream_ee.formats.messages.parse import payload
from stream_ee.formats.messages.topics import topic
from stream_ee.formats.read import read_recordings
from tests.cluster.drill import Cluster, Drill, Feed
from tests.processes import Receiver, until

Messages = Sequence[tuple[str, bytes]]


class _Run(NamedTuple):
    rate: float
    """Readings a second."""
    workers: list[float]
    """Each one's CPU time for a reading, in microseconds, the busiest first."""
    servers: float
    """The same, for the three servers together."""

    def __str__(self) -> str:
        each = " and ".join(f"{worker:.0f}" for worker in self.workers)
        return (
            f"{self.rate:,.0f} a second, {each} µs of CPU each, and the servers {self.servers:.0f}"
        )


def measure(data: Path) -> Iterator[Figure]:
    messages = [
        (topic("stream-ee", each.subject, "readings"), payload(each, HUMAN)[1])
        for each in readings(data, 1000, 24, now(), HOUR)
    ]
    one, two = _throughput(messages, 1), _throughput(messages, 2)
    detail = f"one worker: {one}; two: {two}"
    yield Figure(
        "two workers' rate beside one's, on one machine", two.rate / one.rate, 1, detail=detail
    )
    work = "the busier of two workers' CPU time for a reading, beside one worker's"
    yield Figure(work, two.workers[0] / one.workers[0], 1, at_most=True, detail="the same runs")
    yield _one_connection(messages[:3000])
    yield from _pauses(data)


@contextmanager
def _cluster(workers: int) -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder, receiver = Path(stack.enter_context(TemporaryDirectory())), Receiver().start()
        stack.callback(receiver.stop)
        servers = stack.enter_context(Servers(folder / "nats"))
        cluster = stack.enter_context(Cluster(servers, folder, "--webhook", receiver.url))
        for _ in range(workers):
            cluster.add()
        cluster.settle()
        yield cluster


def _throughput(messages: Messages, workers: int) -> _Run:
    """From the first message sent until every worker's folder holds the last assessment."""
    with _cluster(workers) as cluster:
        parts = [*cluster.workers, *cluster.servers.all]
        processes = [psutil.Process(each.process.pid) for each in parts]
        before, start = [sum(each.cpu_times()[:2]) for each in processes], time.perf_counter()
        asyncio.run(_queue(cluster.servers.all[0], messages))
        until(
            lambda: all(each.count("assessments") == len(messages) for each in cluster.workers),
            seconds=600,
            pause=0.1,
        )
        rate = len(messages) / (time.perf_counter() - start)
        used = [
            1e6 * (sum(each.cpu_times()[:2]) - earlier) / len(messages)
            for each, earlier in zip(processes, before, strict=True)
        ]
    return _Run(rate, sorted(used[:workers], reverse=True), sum(used[workers:]))


async def _queue(server: Server, messages: Messages) -> None:
    """Straight into the servers' MQTT queue, as a thousand devices would fill it, not one."""
    async with await nats.connect(server.url) as client:
        for position, (name, body) in enumerate(messages, 1):
            subject = f"$MQTT.msgs.{name.replace('/', '.')}"
            if position % 1000:
                await client.publish(subject, body)
            else:
                await client.request(subject, body, timeout=60)


def _one_connection(messages: Messages) -> Figure:
    """A server takes a connection's next message only once it has replicated the one before."""
    with _cluster(2) as cluster:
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
    detail = "the target is the load at which latency is measured; two workers score meanwhile"
    return Figure("one MQTT connection to a cluster", rate, 200, "a second", detail=detail)


def _pauses(data: Path) -> Iterator[Figure]:
    files = sorted((data / "physionet2019" / "training_setA").iterdir())[:500]
    with _cluster(2) as cluster, ExitStack() as stack:
        feed = Feed(cluster.servers, read_recordings(files, HUMAN), now() // SECOND * SECOND)
        stack.callback(feed.stop)
        drill = Drill(cluster, feed)
        for failure in drill.failures:
            failure()
    detail = "the longest for any partition, in one run at 100 messages a second"
    for what, seconds in drill.pauses.items():
        yield Figure(f"the pause in scoring when {what}", seconds, 15, "s", True, detail)
