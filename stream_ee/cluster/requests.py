"""How `stream-ee user` changes a cluster: it leaves the change in a worker's data folder.

The worker appends it to the log, and leaves an answer. So the command needs no password for the
servers, and is allowed to those who may write the folder, as it is with a single daemon.
"""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import Callable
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
_POLL_SECONDS = 0.1
_SECONDS_TO_BE_TAKEN, _SECONDS_TO_BE_ANSWERED = 5, 30


def request_changes(users: Users) -> Changes:
    """What may be asked for. The names are fixed, as the worker may be of another release."""
    return Changes(
        {"Users.put": users.put, "Users.revoke": users.revoke, "Users.restore": users.restore}
    )


def ask_worker(folder: Path, users: Users, change: partial[None]) -> None:
    """Return once the cluster has made the change."""
    request = folder / _FOLDER / f"{secrets.token_hex(8)}.request"
    answer = request.with_suffix(".answer")
    write_private(request, request_changes(users).encode(change).decode())
    try:
        _wait_for(lambda: not request.exists(), _SECONDS_TO_BE_TAKEN)
    finally:
        with suppress(FileNotFoundError):
            request.unlink()
            raise InputError(
                f"{folder} belongs to a cluster, and its worker is not running. Nothing was "
                "changed. Start the worker, or run this on the data folder of another."
            )
    if not _wait_for(answer.exists, _SECONDS_TO_BE_ANSWERED):
        raise InputError(
            "The cluster has not answered. The change may still be made: see `stream-ee user list`."
        )
    refusal = answer.read_text(encoding="utf-8").strip()
    answer.unlink()
    if refusal:
        raise InputError(refusal)


async def answer_requests(folder: Path, writer: Writer) -> None:
    requests, allowed = folder / _FOLDER, request_changes(Users(writer.db))
    requests.mkdir(0o700, exist_ok=True)
    while True:
        for request in requests.glob("*.request"):
            with suppress(FileNotFoundError):  # The command has given up.
                line = request.read_bytes()
                request.unlink()
                refusal = await _make(allowed.decode(line), writer)
                write_private(request.with_suffix(".answer"), refusal)
        await asyncio.sleep(_POLL_SECONDS)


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
        time.sleep(_POLL_SECONDS)
    return condition()
