"""What a partition's owner made of one batch, and how every worker stores it."""

from typing import NamedTuple

from stream_ee.clinical.time import Millis
from stream_ee.cluster.inputs import Inputs
from stream_ee.engine.uptime import UptimeClock
from stream_ee.events.inputs import Entry
from stream_ee.store.batch_rows import BatchRows, insert_rows
from stream_ee.store.database import get_meta, set_meta
from stream_ee.store.retention import erase_some
from stream_ee.store.rows import UPTIME
from stream_ee.store.store import Store


class Decisions(NamedTuple):
    partition: int
    time: Millis
    last_input: int
    """The partition's waiting inputs up to this id are dealt with."""
    rows: BatchRows
    refused: list[tuple[Entry, str]]
    uptime: UptimeClock


class SharedStore:
    """The changes to a store that only a cluster makes. The methods commit nothing."""

    def __init__(self, store: Store, inputs: Inputs) -> None:
        self._store, self._db, self._inputs = store, store.db, inputs

    def decide(self, decisions: Decisions) -> Decisions:
        number = decisions.partition
        insert_rows(self._db, decisions.rows)
        self._inputs.remove(number, decisions.last_input)
        set_meta(self._db, f"uptime {number}", UPTIME.dump_json(decisions.uptime).decode())
        set_meta(self._db, f"alive {number}", str(decisions.time))
        return decisions

    def erase(self, before: Millis) -> bool:
        """A subject with an event on its way is kept, as its owner may have loaded it already."""
        return erase_some(self._store, before, keep=self._inputs.subjects())

    def uptime(self, partition: int) -> UptimeClock:
        """Each partition's clocks begin as those of the daemon whose folder began the cluster."""
        stored = get_meta(self._db, f"uptime {partition}")
        return UPTIME.validate_json(stored) if stored else self._store.uptime()

    def last_alive(self, partition: int) -> Millis | None:
        stored = get_meta(self._db, f"alive {partition}")
        return int(stored) if stored else self._store.last_alive()
