"""A daemon with Mosquitto and a receiver, each in its own process, and ways to feed it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.wards import HUMAN
from stream_ee.clinical.time import iso
from stream_ee.events.inputs import Reading
from stream_ee.formats.messages.parse import payload
from stream_ee.formats.messages.topics import topic
from tests.processes import Daemon, Mosquitto, Receiver


@contextmanager
def ward() -> Iterator[tuple[Mosquitto, Daemon, Receiver]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker, receiver = Mosquitto(folder / "broker").start(), Receiver().start()
        arguments = ("--profile", "human", "--broker", broker.url, "--webhook", receiver.url)
        daemon = Daemon(folder / "data", *arguments)
        for stop in (broker.stop, receiver.stop, daemon.kill):
            stack.callback(stop)
        yield broker, daemon, receiver


def wire(reading: Reading, prefix: str = "stream-ee") -> tuple[str, bytes]:
    kind, body = payload(reading, HUMAN)
    return topic(prefix, reading.subject, kind), body


def stored(daemon: Daemon) -> int:
    return daemon.query("SELECT max(seq) FROM assessments")[0][0] or 0


def send_steadily(
    broker: Mosquitto, feed: Iterable[Reading], rate: int
) -> dict[tuple[str, str], float]:
    device = Client(CallbackAPIVersion.VERSION2)
    device.connect("127.0.0.1", broker.port)
    device.loop_start()
    sent, start = {}, time.time()
    for n, reading in enumerate(feed):
        time.sleep(max(start + n / rate - time.time(), 0))
        sent[reading.subject, iso(reading.time)] = time.time()
        receipt = device.publish(*wire(reading), qos=1)
    receipt.wait_for_publish()
    device.disconnect()
    device.loop_stop()
    return sent
