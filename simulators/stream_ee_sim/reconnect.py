"""Keeps a replay going when its connection breaks."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import cycle
from typing import TypeVar

from stream_ee.clinical.errors import InputError
from stream_ee.network import why_it_failed

Address = TypeVar("Address")

_RECONNECTIONS = 60
TRYING_AGAIN = f"Trying again, up to {_RECONNECTIONS} times."


async def reconnecting(
    addresses: Sequence[Address],
    send: Callable[[Address, Callable[[], None]], Awaitable[None]],
    on_loss: Callable[[Address], None],
    explain: Callable[[Address, str], str],
) -> None:
    """Try `send` on each address in turn, until it returns.

    `send` calls its second argument when the other end answers. Until one has, each address is
    tried only once, so that a wrong one is reported without delay.
    """
    tries_left, answered = len(addresses), asyncio.Event()
    for address in cycle(addresses):
        answered.clear()
        try:
            await send(address, answered.set)
            return
        except (OSError, EOFError) as error:
            if answered.is_set():
                tries_left = _RECONNECTIONS
                on_loss(address)
            elif not (tries_left := tries_left - 1):
                is_raw = isinstance(error, EOFError) or error.errno or not str(error)
                reason = why_it_failed(error) if is_raw else str(error)
                raise InputError(explain(address, reason)) from None
        await asyncio.sleep(1 / len(addresses))
