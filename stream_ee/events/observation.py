"""What a format's reader gives for one value. It is syntax only: resolver.py finds its meaning."""

from typing import NamedTuple

from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import Millis

CRITICAL_FLAGS = "HH", "LL", "AA"
"""HL7's interpretation codes for a critical value, which FHIR uses too."""


class Code(NamedTuple):
    system: str
    code: str


class What(NamedTuple):
    """What was measured or given. A text here may be a code or a name."""

    codes: tuple[Code, ...]
    specimen: tuple[str, ...] = ()
    site: tuple[str, ...] = ()
    """The measuring site, the method and the device."""
    drug: tuple[str, ...] | None = None
    """For a drug that was given, its names and its route."""


class Observation(NamedTuple):
    what: What
    label: str
    """The sender's code, as a refusal may quote it."""
    value: float | str | None = None
    """A number, or text such as `>15`. None if there is none that is one number or word."""
    unit: str = ""
    answer: tuple[str, ...] = ()
    """The codes and names of a coded value."""
    critical: bool = False
    """Whether the sender flags it as critical."""
    name: str = ""
    """The sender's name for the code, for telling a person."""


class ChannelValue(NamedTuple):
    """A usable value, in its channel's default unit. A second-best source has rank 0."""

    channel: str
    rank: int
    number: float
    bound: Bound | None = None
    issued: Millis | None = None
    """When the result was released, if the sender says."""
    source: str = ""
    """Which test or dose it is, where another may give the same channel for the same time."""
