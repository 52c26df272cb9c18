"""How soon, and how fast, notifications reach a webhook."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure
from benchmarks.live import send_steadily, ward, wire
from benchmarks.wards import readings
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE
from stream_ee.events.inputs import Reading


def measure(data: Path) -> Iterator[Figure]:
    yield _latency(data)


def _latency(data: Path) -> Figure:
    """Every twentieth reading is a creatinine that has tripled, so that it must raise an alert."""
    end = now()
    background = readings(data, 1000, 6, end)
    with ward() as (broker, daemon, receiver):
        daemon.start()
        first = (_creatinine(n, end - HOUR, 0.8) for n in range(300))
        broker.publish([wire(each) for each in first])
        daemon.settle(broker)
        sent = send_steadily(
            broker,
            (
                next(background) if n % 20 else _creatinine(n // 20, end - MINUTE, 2.6)
                for n in range(6000)
            ),
            200,
        )
        daemon.settle(broker)
    waits = [
        1000 * (heard - sent[alert["subject"], alert["time"]])
        for _, heard, notification in receiver.attempts
        if notification["type"] == "alert.raised" and (alert := notification["data"])
        if alert["subject"].startswith("kidney")
    ]
    detail = f"{len(waits)} alerts in 30 s; the median is {np.median(waits):.0f} ms"
    work = "reading to webhook at 200 a second, 99th percentile"
    return Figure(work, float(np.percentile(waits, 99)), 100, "ms", True, detail)


def _creatinine(subject: int, time: int, value: float) -> Reading:
    """With a second value, since the rules wait for the rest of a reading that has only one."""
    return Reading(subject=f"kidney{subject}", time=time, values={"creatinine": value, "bun": 20})
