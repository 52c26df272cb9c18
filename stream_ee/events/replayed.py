"""The marker with which a replay records how far it moved a recording's times.

It is timed at the recording's first row. It also says if empty rows follow the last reading.
"""

import re
from collections.abc import Iterable

from stream_ee.clinical.time import Millis

_MARKER = re.compile(
    r"replay, times moved by ([-+]\d{1,15}) ms(?:, empty for the last (\d{1,11}) ms)?"
)


def replay_marker(shift: Millis, empty_end: Millis = 0) -> str:
    ending = f", empty for the last {empty_end} ms" if empty_end else ""
    return f"replay, times moved by {shift:+d} ms{ending}"


def marker_in_words(label: str) -> str:
    """A person's marker as it is, and a replay's without its numbers, which only programs need."""
    return "Replay begins" if _MARKER.fullmatch(label) else label


def replay_shifts(markers: Iterable[tuple[Millis, str]]) -> dict[Millis, Millis]:
    """Each replay's shift, by the time at which its recording begins."""
    return {time: int(found[1]) for time, label in markers if (found := _MARKER.fullmatch(label))}


def empty_end(markers: Iterable[tuple[Millis, str]]) -> Millis:
    """For how long the recording went on after its last reading."""
    found = (_MARKER.fullmatch(label) for _, label in markers)
    return max((int(each[2] or 0) for each in found if each), default=0)
