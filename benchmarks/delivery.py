"""How soon, and how fast, notifications reach a webhook."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure
from benchmarks.live import send_steadily, stored, ward, wire
from benchmarks.wards import readings
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE
from stream_ee.events.inputs import Reading
from tests.processes import until


def measure(data: Path) -> Iterator[Figure]:
    yield _latency(data)
    for subjects in 100, 1000:
        yield _lone_critical_value(data, subjects)
    for subjects in 100, 1000:
        yield _during_a_backlog(data, subjects)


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


def _lone_critical_value(data: Path, subjects: int) -> Figure:
    """On a ward that has six hours of readings, 100 subjects each get a potassium of 8."""
    history = list(readings(data, subjects, 6, now() - MINUTE, HOUR))
    names = list(dict.fromkeys(each.subject for each in history))[:100]
    with ward() as (broker, daemon, receiver):
        daemon.start()
        broker.publish([wire(each) for each in history])
        daemon.settle(broker)
        results = (Reading(subject=name, time=now(), values={"potassium": 8}) for name in names)
        sent = send_steadily(broker, results, 20)
        daemon.settle(broker)
    waits = [
        heard - sent[key]
        for _, heard, notification in receiver.attempts
        if (alert := notification["data"])["condition"] == "deterioration"
        if (key := (alert["subject"], alert["time"])) in sent
    ]
    detail = f"the slowest of {len(waits)}; the median is {np.median(waits):.3f} s"
    work = f"a critical result that comes alone, to its webhook, with {subjects:,} subjects"
    return Figure(work, max(waits), 0.2, "s", True, detail, 2)


def _during_a_backlog(data: Path, subjects: int) -> Figure:
    """Every tenth message pages, so that there is always something to deliver."""
    end, messages = now(), []
    for n, each in enumerate(readings(data, subjects, 48, end, HOUR)):
        if not n % 9:
            values = {"potassium": 8.0, "sodium": 140.0}
            messages.append(wire(Reading(subject=f"critical{n}", time=end, values=values)))
        messages.append(wire(each))
    with ward() as (broker, daemon, receiver):
        daemon.start().stop()
        broker.publish(messages)
        daemon.launch()
        until(lambda: stored(daemon), pause=0.005)
        start = time.perf_counter()
        until(lambda: stored(daemon) == len(messages), seconds=600, pause=0.02)
        seconds, delivered = time.perf_counter() - start, len(receiver.accepted)
        detail = (
            f"{delivered:,} of {daemon.count('outbox'):,}, "
            f"beside {len(messages) / seconds:,.0f} readings a second"
        )
    work = f"webhooks during a backlog of {len(messages):,} readings"
    return Figure(work, delivered / seconds, 200, "a second", detail=detail, before=20)


def _creatinine(subject: int, time: int, value: float) -> Reading:
    """With a second value, since the rules wait for the rest of a reading that has only one."""
    return Reading(subject=f"kidney{subject}", time=time, values={"creatinine": value, "bun": 20})
