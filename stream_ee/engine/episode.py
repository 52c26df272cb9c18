"""Hysteresis: a risk that hovers at the threshold is one episode."""

from dataclasses import dataclass

from stream_ee.clinical.assessment import Level
from stream_ee.clinical.time import Millis

CALM_SLOTS = 2


@dataclass(slots=True)
class Episode:
    """Starts at `alert`, and ends once the level has stayed `low` for two of the model's slots."""

    active: bool = False
    calm_since: Millis | None = None

    def update(self, time: Millis, level: Level, slot: Millis) -> bool:
        """Take the newest assessment, and say whether it starts an episode, which pages."""
        starts = level == "alert" and not self.active
        self.active |= starts
        if level != "low":
            self.calm_since = None
        elif self.calm_since is None:
            self.calm_since = time
        elif time - self.calm_since >= CALM_SLOTS * slot:
            self.active = False
        return starts
