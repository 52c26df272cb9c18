"""Shards on the same three servers, each with a worker and a standby, and all at the same load.

Shards are added as it goes, and the newest is measured. So each that is measured has had the same
readings, while all the others took as many. A figure is the median of three runs.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.figure import Figure
from benchmarks.live import stored, wire
from benchmarks.loads import cpu_for_each, enqueue, send_at, until_scored
from benchmarks.wards import readings
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR
from stream_ee.cluster.local import Servers
from stream_ee.events.inputs import Reading
from tests.cluster.drill import Cluster
from tests.processes import Daemon, Receiver

_PREFIXES = "north", "east", "south", "west"
_RATES = 10, 100
"""Readings a second, for each shard."""
_SECONDS, _RUNS = 10, 3
_BACKLOG = 100_000


class _Cost(NamedTuple):
    worker: float
    """Milliseconds of CPU for a reading, of the busier in the shard."""
    servers: float
    """The same, of the three together, for a reading of any shard."""
    memory: float
    disk: float
    """Both in megabytes."""


class _Shard(NamedTuple):
    prefix: str
    cluster: Cluster
    feed: Iterator[Reading]


def measure(data: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        folder, receiver = Path(stack.enter_context(TemporaryDirectory())), Receiver().start()
        stack.callback(receiver.stop)
        servers = stack.enter_context(Servers(folder / "nats"))
        shards: list[_Shard] = []
        costs: dict[tuple[int, int], _Cost] = {}
        for prefix in _PREFIXES:
            (folder / prefix).mkdir()
            settings = {"prefix": prefix, "shards": " ".join(_PREFIXES)}
            cluster = Cluster(servers, folder / prefix, "--webhook", receiver.url, **settings)
            stack.enter_context(cluster).add()
            cluster.add()
            cluster.settle()
            shards.append(_Shard(prefix, cluster, readings(data, 100, 120, now(), HOUR)))
            _load(servers, shards[-1:], 500, 1)  # To warm up.
            for rate in _RATES if len(shards) != 3 else ():
                runs = [_load(servers, shards, rate, _SECONDS) for _ in range(_RUNS)]
                costs[len(shards), rate] = _Cost(*map(median, zip(*runs, strict=True)))
        for (count, rate), cost in costs.items():
            if count > 1:
                where = f"with {count} shards at {rate} a second each"
                yield from _compare(cost, costs[1, rate], where, ["worker", "memory", "disk"])
        yield from _beside_a_backlog(servers, shards, data)


def _beside_a_backlog(servers: Servers, shards: Sequence[_Shard], data: Path) -> Iterator[Figure]:
    *others, last = shards
    for shard in others:
        for worker in shard.cluster.workers:
            worker.kill()
    before = _load(servers, [last], _RATES[-1], _SECONDS)
    waiting = readings(data, 1000, _BACKLOG // 1000, now())
    enqueue(servers.all[0], [wire(each, others[0].prefix) for each in waiting])
    where = f"while {_BACKLOG:,} messages wait for another shard"
    after = _load(servers, [last], _RATES[-1], _SECONDS)
    yield from _compare(after, before, where, ["worker", "servers"])


def _load(servers: Servers, shards: Sequence[_Shard], rate: int, seconds: int) -> _Cost:
    count, workers = rate * seconds, shards[-1].cluster.workers
    feeds = [[wire(each, shard.prefix) for each in islice(shard.feed, count)] for shard in shards]
    totals = [stored(shard.cluster.workers[0]) + count for shard in shards]
    with cpu_for_each(count, [each.process.pid for each in (*workers, *servers.all)]) as used:
        messages = [message for turn in zip(*feeds, strict=True) for message in turn]
        send_at(rate * len(shards), messages, [each.mqtt_port for each in servers.all])
        for shard, total in zip(shards, totals, strict=True):
            until_scored(shard.cluster.workers, total)
    memory = max(psutil.Process(each.process.pid).memory_info().rss for each in workers)
    disk = max(map(_disk, workers))
    return _Cost(max(used[:2]), sum(used[2:]) / len(shards), memory / 1e6, disk / 1e6)


def _disk(worker: Daemon) -> int:
    """The database without SQLite's write-ahead log, which has a fixed size and would hide it."""
    [(size,)] = worker.query(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    )
    return int(size)


def _compare(cost: _Cost, alone: _Cost, where: str, fields: Sequence[str]) -> Iterator[Figure]:
    names = {
        "worker": ("a worker's CPU for a reading", "ms"),
        "servers": ("the servers' CPU for a reading", "ms"),
        "memory": ("a worker's memory", "MB"),
        "disk": ("a worker's disk", "MB"),
    }
    for field in fields:
        (what, unit), ours, theirs = names[field], getattr(cost, field), getattr(alone, field)
        detail = f"{ours:.3g} and {theirs:.3g} {unit}"
        if field == "worker":
            detail += f"; the servers {cost.servers:.3g} and {alone.servers:.3g} ms"
        yield Figure(f"{what} {where}, beside one shard's", ours / theirs, 1.2, "×", True, detail)
