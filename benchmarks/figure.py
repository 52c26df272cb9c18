"""One measured figure beside its target and its baseline."""

from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    value: float
    target: float
    unit: str = "×"
    at_most: bool = False
    detail: str = ""
    """The raw measurements behind the value."""
    before: float | None = None
    """The last release's value, on a machine like the one in docs/performance.md."""

    @property
    def met(self) -> bool:
        return self.value <= self.target if self.at_most else self.value >= self.target
