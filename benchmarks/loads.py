"""Ways to load a cluster or a daemon, and to see what that costs."""

import asyncio
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import nats
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.live import stored
from stream_ee.cluster.local import Server
from tests.processes import Daemon, until

Message: TypeAlias = tuple[str, bytes]


def send_at(rate: int, messages: Sequence[Message], ports: Sequence[int]) -> None:
    """Over a connection to each port. A topic keeps to one, so its messages stay in order."""
    devices = [Client(CallbackAPIVersion.VERSION2) for _ in ports]
    for device, port in zip(devices, ports, strict=True):
        device.connect("127.0.0.1", port)
        device.loop_start()
        until(device.is_connected)
    receipts, start = [], time.perf_counter()
    for n, (topic, body) in enumerate(messages):
        time.sleep(max(start + n / rate - time.perf_counter(), 0))
        receipts.append(devices[zlib.crc32(topic.encode()) % len(ports)].publish(topic, body, 1))
    for receipt in receipts:
        receipt.wait_for_publish(600)
    for device in devices:
        device.disconnect()
        device.loop_stop()


def enqueue(server: Server, messages: Sequence[Message]) -> None:
    """Straight into the servers' MQTT queue, as a thousand devices would fill it, not one."""

    async def send() -> None:
        headers = {"Nmqtt-Pub": "1"}
        async with await nats.connect(server.url) as client:
            for position, (topic, body) in enumerate(messages, 1):
                subject = f"$MQTT.msgs.{topic.replace('/', '.')}"
                if position % 1000:
                    await client.publish(subject, body, headers=headers)
                else:
                    await client.request(subject, body, timeout=60, headers=headers)

    asyncio.run(send())


def until_scored(daemons: Sequence[Daemon], count: int) -> None:
    until(lambda: all(stored(each) >= count for each in daemons), seconds=600)


@contextmanager
def cpu_for_each(count: int, pids: Sequence[int]) -> Iterator[list[float]]:
    """After the block, the list has each process's milliseconds of CPU, divided by `count`."""

    def spent(pid: int) -> float:
        return 1000 * float(sum(psutil.Process(pid).cpu_times()[:2])) / count

    before, used = list(map(spent, pids)), list[float]()
    yield used
    used += [spent(pid) - earlier for pid, earlier in zip(pids, before, strict=True)]
