"""Work spread over processes, with results in order and only a few of them held at a time."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_work: Callable[[Any], Any]


def in_order(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, fork: bool = True
) -> Iterator[Result]:
    """`map`, where `work` reaches each process once, however much it carries.

    Unlike joblib's and multiprocessing's maps, this one waits for a slow reader of its results.
    Work that uses Polars needs `fork=False`, as Polars can hang in a forked process.
    """
    tasks = iter(tasks)
    # The first task runs here: a small job starts no process, and forks inherit compiled code.
    yield from map(work, tasks if jobs == 1 else islice(tasks, 1))
    if not (second := list(islice(tasks, 1))):
        return
    context = multiprocessing.get_context("fork" if fork and sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start, (work,))
    running: deque[Future[Result]] = deque()
    try:
        for task in chain(second, tasks):
            running.append(pool.submit(_run, task))
            if len(running) > 2 * jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool:
        raise OSError("A worker process died, perhaps for lack of memory. Try --jobs 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: Any) -> Any:
    return _work(task)
