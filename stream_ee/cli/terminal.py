"""Progress and warnings, on standard error so that results can be piped."""

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import Progress

if TYPE_CHECKING:
    from stream_ee.formats.account import Account

T = TypeVar("T")

# Users' text is printed as it is, never read as Rich's markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 5


def warn(text: str) -> None:
    console.print(text, style="yellow")


def show_account(account: "Account") -> None:
    from stream_ee.formats.account import in_full

    console.print(in_full(account))


def progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Pass `items` through, with a bar on a terminal and an occasional line in a log."""
    if console.is_terminal:
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total, description=description)
        return
    shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            console.print(f"{description}: {done:,} of {total:,}")
