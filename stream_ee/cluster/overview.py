"""What the workers' statuses add up to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stream_ee.cluster.roster import WorkerStatus
from stream_ee.sources.source import SourceHealth

# The roles. Each is one worker's at a time.
DEVICES, DELIVERY, UPKEEP = "devices", "delivery", "upkeep"


class Overview(NamedTuple):
    workers: Sequence[WorkerStatus]
    partitions: int
    servers: Mapping[str, bool]
    """Whether each is up."""
    silent_shards: Sequence[str]

    @property
    def unowned(self) -> set[int]:
        return set(range(self.partitions)).difference(*(each.partitions for each in self.workers))

    @property
    def devices(self) -> SourceHealth | None:
        return next((each.devices for each in self.workers if each.devices), None)

    @property
    def destinations(self) -> dict[str, str | None] | None:
        found = (each.destinations for each in self.workers if each.destinations is not None)
        return next(found, None)

    @property
    def gap(self) -> str | None:
        if self.unowned and self.partitions == 1:
            return "no worker is scoring"
        if count := len(self.unowned):
            have = "has" if count == 1 else "have"
            return f"{count} of the cluster's {self.partitions} partitions {have} no worker"
        return "no worker is sending notifications" if self.destinations is None else None

    @property
    def faults(self) -> tuple[str, ...]:
        """What someone must be called to put right, though all subjects here may be monitored."""
        found = [
            f"The NATS server {name} is down, cut off or out of disk space: "
            "the loss of another would stop all monitoring."
            for name, is_up in self.servers.items()
            if not is_up
        ]
        found += [
            f"The shard {name} does not answer, so its subjects may not be monitored: "
            "have them checked in person, and look at its workers. "
            "This does not affect other shards' subjects."
            for name in self.silent_shards
        ]
        for each in self.workers:
            if each.fault:
                found.append(f"The worker {each.name} takes no work: {each.fault}.")
            if each.clock_fault:
                found.append(f"On the worker {each.name}, {each.clock_fault}.")
        return tuple(found)

    @property
    def warnings(self) -> list[str]:
        """The faults, and what else to put right."""
        found = [*self.faults, *(each.warning for each in self.workers if each.warning)]
        if len(self.servers) == 1:
            found.append("There is one NATS server. Its loss would stop all monitoring.")
        if sum(not each.fault for each in self.workers) == 1:
            found.append("Only one worker is running, so none would take over from it.")
        if len({each.settings for each in self.workers}) > 1:
            found.append(
                "The workers differ in their destinations, timing, retention or shards. "
                "So who is paged, and when, can depend on which worker has the subject."
            )
        return found
