"""`stream-ee export --all-shards`: each shard exports its own data, and the command joins them.

The command leaves a request in a worker's data folder, as `stream-ee user` does. The worker
fetches each shard's part into that folder, and the command deletes them when it has read them. The
command holds a lock meanwhile, so the worker can tell if it was killed, and delete them instead.
"""

import asyncio
import getpass
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, aclosing, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.calls import PIECE_BYTES, Calls, Reply
from stream_ee.cluster.requests import POLL_SECONDS, leave_request, taken_requests
from stream_ee.cluster.shard_backend import ShardBackend
from stream_ee.notify.signing import write_private
from stream_ee.store.archive import Archive
from stream_ee.store.database import make_private

EXPORT = "export"
"""The kind of call, and of request."""

_FOLDER = ".exports"
_SILENCE_SECONDS = 30
_AUDITED_AT_ONCE = 1000


class ExportRequest(BaseModel):
    option: Literal["--as-issued", "--alerts"] | None
    by: str


class _Head(BaseModel):
    """The first piece of a shard's part."""

    is_simulated: bool


class _Answer(BaseModel):
    shards: list[str] = []
    warnings: list[str] = []
    refusal: str | None = None


@contextmanager
def parts_from_worker(
    folder: Path, option: Literal["--as-issued", "--alerts"] | None, warn: Callable[[str], None]
) -> Iterator[dict[str, Path]]:
    """Each shard's CSV file, once they are all whole."""
    request = ExportRequest(option=option, by=_account())
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock(folder, timeout=5))
        except Timeout:
            raise InputError(f"Another export of all shards is still using {folder}.") from None
        parts = folder / _FOLDER / leave_request(folder, EXPORT, request.model_dump_json()).stem
        stack.callback(shutil.rmtree, parts, ignore_errors=True)
        answer = _wait_for_answer(parts)
        if answer.refusal:
            raise InputError(f"Nothing was exported. {answer.refusal}")
        for warning in answer.warnings:
            warn(warning)
        yield {shard: parts / f"{number}.csv" for number, shard in enumerate(answer.shards)}


def _lock(folder: Path, timeout: float) -> FileLock:
    return FileLock(folder / "export.lock", timeout=timeout, mode=0o600)


def _account() -> str:
    try:
        return f"export by {getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return "export"


def _wait_for_answer(parts: Path) -> _Answer:
    """The worker touches the parts' folder for as long as it is at work."""
    heard = time.time()
    while not (answer := parts / "answer").exists():
        with suppress(FileNotFoundError):
            heard = parts.stat().st_mtime
        if time.time() - heard > _SILENCE_SECONDS:
            return _Answer(refusal="The worker has stopped, or its disk is full.")
        time.sleep(POLL_SECONDS)
    return _Answer.model_validate_json(answer.read_bytes())


async def fetch_exports(folder: Path, calls: Calls) -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(_delete_abandoned(folder))
        async for request, text in taken_requests(folder, EXPORT):
            group.create_task(_fetch(folder / _FOLDER / request.stem, text, calls))


async def _delete_abandoned(folder: Path) -> None:
    while True:
        if (folder / _FOLDER).exists():
            with suppress(Timeout), _lock(folder, timeout=0):
                shutil.rmtree(folder / _FOLDER, ignore_errors=True)
        await asyncio.sleep(1)


async def _fetch(parts: Path, request: bytes, calls: Calls) -> None:
    answer = _Answer(shards=list(calls.shards))
    try:
        make_private(parts)
        if not calls.shards:
            raise InputError("This folder's worker has no setting shards.")
        for number, shard in enumerate(calls.shards):
            with (parts / f"{number}.csv").open("wb") as file:
                async with aclosing(calls.pieces(shard, EXPORT, request)) as pieces:
                    head = _Head.model_validate_json(await anext(p async for p in pieces if p))
                    if head.is_simulated:
                        answer.warnings.append(f"{shard}'s model was trained on simulated data.")
                    async for piece in pieces:
                        file.write(piece)
                        os.utime(parts)
    except FileNotFoundError:
        return  # The command has given up.
    except (InputError, OSError) as error:
        answer = _Answer(refusal=str(error))
    with suppress(OSError):
        write_private(parts / "answer", answer.model_dump_json())


async def answer_export(
    backend: ShardBackend, folder: Path, caller: str, text: bytes, reply: Reply
) -> None:
    """In a process of its own, since scoring every stay again must not hold up the readings."""
    request = ExportRequest.model_validate_json(text)
    await backend.check_current()
    head = _Head(is_simulated=backend.pipeline.simulated and not request.option)
    await reply(head.model_dump_json().encode())
    command = "-Pm", "stream_ee", "export", f"--data-dir={folder}", *filter(None, [request.option])
    process = await asyncio.create_subprocess_exec(
        sys.executable, *command, stdin=DEVNULL, stdout=PIPE, limit=PIECE_BYTES
    )
    try:
        assert process.stdout
        # Its first bytes show that it has its view of the store, so the audit misses nobody.
        piece = await process.stdout.read(PIECE_BYTES)
        await _audit(backend, folder, f"{request.by} ({caller})")
        while piece:
            await reply(piece)
            piece = await process.stdout.read(PIECE_BYTES)
        if await process.wait():
            raise InputError("its export failed, and its worker's log says why.")
    finally:
        with suppress(ProcessLookupError):
            process.kill()


async def _audit(backend: ShardBackend, folder: Path, by: str) -> None:
    def subjects() -> list[str]:
        with Archive(folder) as archive:
            return archive.subjects()

    names = await asyncio.to_thread(subjects)
    for start in range(0, len(names), _AUDITED_AT_ONCE):
        if not await backend.audit(by, "exported", names[start : start + _AUDITED_AT_ONCE]):
            raise InputError("nothing is exported while its audit cannot be written.")
