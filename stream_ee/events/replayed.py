"""A replay's own markers.

The first is timed at the recording's first row. It says how far the times were moved, and if empty
rows follow the last reading. A stay that is left open ends with another.
"""

import re
from collections.abc import Iterable
from typing import Literal

from stream_ee.clinical.time import Millis

REPLAY_ENDS = "Replay ends"

Replay = Literal["playing", "ended"]

_MARKER = re.compile(
    r"replay, times moved by ([-+]\d{1,15}) ms(?:, empty for the last (\d{1,11}) ms)?"
)


def replay_marker(shift: Millis, empty_end: Millis = 0) -> str:
    ending = f", empty for the last {empty_end} ms" if empty_end else ""
    return f"replay, times moved by {shift:+d} ms{ending}"


def marker_in_words(label: str) -> str:
    """A person's marker as it is, and a replay's without its numbers, which only programs need."""
    return "Replay begins" if _MARKER.fullmatch(label) else label


def replay_state(markers: Iterable[tuple[Millis, str]], newest: Millis) -> Replay | None:
    """None unless the stay's newest reading, timed `newest`, comes from a replay."""
    state: Replay | None = None
    for time, label in sorted(markers, key=lambda marker: (marker[0], marker[1] == REPLAY_ENDS)):
        if label == REPLAY_ENDS:
            state = "ended" if time >= newest else None
        elif _MARKER.fullmatch(label):
            state = "playing"
    return state


def replay_shifts(markers: Iterable[tuple[Millis, str]]) -> dict[Millis, Millis]:
    """Each replay's shift, by the time at which its recording begins."""
    return {time: int(found[1]) for time, label in markers if (found := _MARKER.fullmatch(label))}


def empty_end(markers: Iterable[tuple[Millis, str]]) -> Millis:
    """For how long the recording went on after its last reading."""
    found = (_MARKER.fullmatch(label) for _, label in markers)
    return max((int(each[2] or 0) for each in found if each), default=0)
