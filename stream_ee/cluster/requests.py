"""How `stream-ee user` changes a cluster: it leaves the change in a worker's data folder.

The worker appends it to the log, and leaves an answer. So the command needs no password for the
servers, and is allowed to those who may write the folder, as it is with a single daemon.
"""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.changes import Changes
from stream_ee.notify.signing import write_private
from stream_ee.store.users import Users
from stream_ee.store.writer import Writer

_FOLDER = "requests"
POLL_SECONDS = 0.1
_SECONDS_TO_BE_TAKEN, _SECONDS_TO_BE_ANSWERED = 5, 30


def request_changes(users: Users) -> Changes:
    """What may be asked for. The names are fixed, as the worker may be of another release."""
    return Changes(
        {"Users.put": users.put, "Users.revoke": users.revoke, "Users.restore": users.restore}
    )


def ask_worker(folder: Path, users: Users, change: partial[None]) -> None:
    """Return once the cluster has made the change."""
    line = request_changes(users).encode(change).decode()
    answer = leave_request(folder, "request", line).with_suffix(".answer")
    if not _wait_for(answer.exists, _SECONDS_TO_BE_ANSWERED):
        raise InputError(
            "The cluster has not answered. The change may still be made: see `stream-ee user list`."
        )
    refusal = answer.read_text(encoding="utf-8").strip()
    answer.unlink()
    if refusal:
        raise InputError(refusal)


def leave_request(folder: Path, kind: str, text: str) -> Path:
    """Return the name that its file had, once the worker has taken it."""
    request = folder / _FOLDER / f"{secrets.token_hex(8)}.{kind}"
    write_private(request, text)
    try:
        _wait_for(lambda: not request.exists(), _SECONDS_TO_BE_TAKEN)
    finally:
        with suppress(FileNotFoundError):
            request.unlink()
            raise InputError(
                f"{folder} belongs to a cluster, and its worker is not running. Nothing was "
                "changed. Start the worker, or run this on the data folder of another."
            )
    return request


async def taken_requests(folder: Path, kind: str) -> AsyncIterator[tuple[Path, bytes]]:
    (folder / _FOLDER).mkdir(0o700, exist_ok=True)
    while True:
        for request in (folder / _FOLDER).glob(f"*.{kind}"):
            with suppress(FileNotFoundError):  # The command has given up.
                text = request.read_bytes()
                request.unlink()
                yield request, text
        await asyncio.sleep(POLL_SECONDS)


async def answer_requests(folder: Path, writer: Writer) -> None:
    allowed = request_changes(Users(writer.db))
    async for request, line in taken_requests(folder, "request"):
        refusal = await _make(allowed.decode(line), writer)
        write_private(request.with_suffix(".answer"), refusal)


async def _make(change: partial[Any], writer: Writer) -> str:
    try:
        await writer.write(change)
    except InputError as error:
        return str(error)
    except sqlite3.OperationalError as error:
        return f"Nothing was changed: {error}."
    return ""


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return condition()
