"""What every source of live input offers the daemon, and what the daemon offers it."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from stream_ee.events.inputs import Entry
from stream_ee.store.refusals import RefusedInput

BATCH = 512
"""The most entries that a source passes to `Inbox.record` at once. MQTT has its own limit."""


class SourceHealth(NamedTuple):
    """How one source is doing now."""

    name: str
    """As in `Entry.source`, such as `mqtt` or `file`."""
    address: str
    """Where it reads from, such as a URL or a path. It holds no secret."""
    fault: str | None = None
    """Why it takes no readings, while it takes none. It may name a subject or a path."""
    warning: str | None = None
    """Something to put right that does not stop readings."""


class Inbox(Protocol):
    """Where a source puts what it receives."""

    async def record(
        self,
        entries: Sequence[Entry],
        refusals: Sequence[RefusedInput] = (),
        writes: Sequence[partial[None]] = (),
    ) -> object:
        """Return once all of it is stored. Only then may the source acknowledge it.

        `writes` change the source's own tables, and are called within the same transaction.
        Each is a change as `Writer.write` takes it.
        """

    def journal(self, subject: str) -> Iterable[Entry]:
        """What is already stored about a subject, oldest first."""

    def load_state(self, key: str) -> str | None:
        """The text that `save_state` last kept under this key, in this run or an earlier one."""

    def save_state(self, key: str, text: str) -> bool:
        """Keep a text across restarts. False means that the disk is full: try again later."""


class Source(Protocol):
    """One way in for readings, such as an MQTT broker or a watched file."""

    def health(self) -> SourceHealth: ...

    async def run(self, inbox: Inbox) -> None:
        """Take input until cancelled.

        If this raises, the daemon logs the error, shows it as the source's fault, and calls it
        again after a pause. The other sources carry on.
        """

    async def check(self) -> SourceHealth:
        """Try the source once, for `stream-ee check`. Store nothing and disturb no daemon."""
