"""The values that stand once a file's messages have been repeated, corrected and withdrawn.

They are settled by the daemon's own rules, so a file gives the chart that its feed would.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Reading
from stream_ee.events.revisions import Revisions
from stream_ee.formats.account import KINDS
from stream_ee.formats.long_table import Part, Row


class _Charted(NamedTuple):
    number: float
    delay: Millis
    part: int
    line: int


class Charts:
    def __init__(self, profile: Profile, parts: Sequence[Part]) -> None:
        self._profile, self._parts = profile, parts
        self._revisions: dict[str, Revisions] = defaultdict(lambda: Revisions(profile))
        self._values: dict[tuple[str, Millis], dict[int, _Charted]] = defaultdict(dict)

    def add(self, subject: str, reading: Reading, part: int, line: int) -> None:
        """Each value that does not stand is counted in its own file's account."""
        revisions, index = self._revisions[subject], self._profile.index
        charted = self._values[subject, reading.time]
        there = {channel: each.number for channel, each in charted.items()}
        try:
            new = revisions.new_in(reading, there, force=False)
        except InputError:
            new = None
        kept = new.values if new else {}
        self._parts[part].leave_out("repeat or older version", len(reading.values) - len(kept))
        if new is None:
            return
        standing, delay = revisions.note(new, there), (new.issued or new.time) - new.time
        for name in standing.withdrawn:
            if old := charted.pop(index[name], None):
                self._parts[old.part].leave_out("withdrawn")
        for name, number in standing.values.items():
            old = charted.get(index[name])
            if old and name in kept and number == kept[name]:
                self._parts[old.part].leave_out("replaced by a later value")
            elif old and name in kept and self._profile.channels[name].kind == "amount":
                self._parts[part].problems.account.used += 1
            elif old and name in kept:
                self._parts[part].leave_out(KINDS["rival"])
            if not (old and old.number == number and name in (new.sources or ())):
                charted[index[name]] = _Charted(number, delay, part, line)

    def rows(self) -> Iterator[Row]:
        """Each part is also told which of its values were issued late."""
        channels = list(self._profile.channels.items())
        for (subject, time), charted in self._values.items():
            bounds = self._revisions[subject].bounds
            for position, (number, delay, part, line) in charted.items():
                name, channel = channels[position]
                text = f"{bounds.get((time, position), '')}{number!r}"
                yield part, line, subject, time, name, text, channel.unit
                if delay:
                    self._parts[part].issued.setdefault(subject, []).append((time, position, delay))
