"""Notices when the daemon itself could not take readings, so that no subject is blamed for it."""

from collections.abc import Sequence

from stream_ee.clinical.time import SECOND, Millis
from stream_ee.events.inputs import Entry, SourceDown, SourceUp
from stream_ee.logs import log

LONGEST_GAP = 2 * SECOND
"""A working daemon handles a batch at least twice a second, since a tick is one."""


class StallDetector:
    """A *stall* is a long gap between two batches.

    The process was frozen, the machine was asleep, or the disk was full. Time in a stall does
    not count towards `no_data`.
    """

    def __init__(self, logs: bool = True) -> None:
        self._logs = logs
        self._previous_batch: Millis | None = None
        self._resumed: Millis = 0

    def account_for(self, entries: Sequence[Entry], now: Millis) -> Sequence[Entry]:
        """The batch to fold now. After a stall, it begins with the events that tell of it."""
        previous, self._previous_batch = self._previous_batch, now
        stall = []
        if previous is not None and now - previous > LONGEST_GAP:
            reason = f"the daemon stood still for {(now - previous) / SECOND:,.0f} s"
            if self._logs:
                log.warning("Readings were held up", reason=reason)
            down = SourceDown(source=None, reason=reason)
            stall = [Entry(previous, down), Entry(now, SourceUp(source=None))]
            self._resumed = now
        if not stall and (not entries or entries[0].arrived >= self._resumed):
            return entries
        # An entry that waited through the stall would look as old as the stall was long.
        return [*stall, *(e._replace(arrived=max(e.arrived, self._resumed)) for e in entries)]
