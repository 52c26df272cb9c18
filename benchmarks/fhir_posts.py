"""How many FHIR resources a second the daemon takes over HTTP, alone and in bundles."""

import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks.figure import Figure
from benchmarks.wards import HUMAN
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import DAY
from stream_ee.formats.read import read_recordings
from tests.formats.fhir.resources import bundle, resources_of
from tests.processes import STREAM_EE, Daemon, free_port

CASES = (
    (1, 1, 3, 200, None),
    (1, 8, 8, 1000, 258),
    (1, 8, 80, 1000, 258),
    (100, 1, 16, 2000, None),
    (1000, 1, 160, 2000, None),
)
"""Resources in a request, senders, stays, the target, and the last release's figure."""


def measure(data: Path) -> Iterator[Figure]:
    files = iter(sorted((data / "physionet2012" / "set-a").iterdir()))
    with TemporaryDirectory() as scratch:
        # A daemon needs one source besides FHIR.
        daemon = Daemon(Path(scratch) / "data", "--profile", "human", "--hl7", free_port()).start()
        try:
            add = ["user", "add", "feed", "--role", "responder", "--data-dir", daemon.folder]
            token = subprocess.check_output([STREAM_EE, *add], text=True).strip()
            for size, senders, stays, target, before in CASES:
                own = [next(files) for _ in range(stays)]
                feeds = [_resources(own[n::senders]) for n in range(senders)]
                yield _post_all(daemon, token, feeds, size, target)._replace(before=before)
        finally:
            daemon.kill()


def _resources(files: list[Path]) -> list[dict[str, Any]]:
    return [
        resource
        for each in read_recordings(files, HUMAN)
        for resource in resources_of(each, HUMAN, now() - 3 * DAY - each.origin)
    ]


def _post_all(
    daemon: Daemon, token: str, feeds: list[list[dict[str, Any]]], size: int, target: int
) -> Figure:
    bodies = [
        [
            json.dumps(bundle(*feed[n : n + size]) if size > 1 else feed[n]).encode()
            for n in range(0, len(feed), size)
        ]
        for feed in feeds
    ]
    count, process = sum(map(len, feeds)), psutil.Process(daemon.process.pid)
    cpu, start = sum(process.cpu_times()[:2]), time.perf_counter()
    with ThreadPoolExecutor(len(feeds)) as senders:
        list(senders.map(partial(_post, daemon.url, token), bodies))
    seconds, cpu = time.perf_counter() - start, sum(process.cpu_times()[:2]) - cpu
    who = f"{len(feeds)} senders" if len(feeds) > 1 else "one sender"
    return Figure(
        f"FHIR over HTTP, {size:,} in each request, from {who}",
        count / seconds,
        target,
        "resources/s",
        detail=f"{count:,} resources; {cpu / count * 1e6:,.0f} µs of the daemon's CPU for each",
    )


def _post(url: str, token: str, bodies: list[bytes]) -> None:
    """On one connection, each request after the answer to the last."""
    headers = {"authorization": f"Bearer {token}", "content-type": "application/fhir+json"}
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        for body in bodies:
            connection.request("POST", "/fhir", body, headers)
            response = connection.getresponse()
            answer = response.read()
            assert response.status < 300, answer
