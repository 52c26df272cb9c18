"""Tells a simulator's subject from a real one, so that what is said of it can be labelled."""

from collections.abc import Sequence
from typing import Protocol

from stream_ee.clinical.time import Millis


class Marked(Protocol):
    """A stay or a recording."""

    @property
    def subject(self) -> str: ...

    @property
    def markers(self) -> Sequence[tuple[Millis, str]]: ...


def is_simulated(stay: Marked) -> bool:
    """The simulators give their animals this name, or begin the recording with this marker."""
    marked = any(label == "simulated animal" for _, label in stay.markers)
    return marked or stay.subject.startswith(("sim-pig-", "sim-mouse-"))
