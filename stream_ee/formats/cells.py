"""What one cell says: a channel's value, a detail of the subject, or nothing usable."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from stream_ee.clinical.channel import Channel, Refusal
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.units import unit_key
from stream_ee.events.values import (
    MAX_LABEL,
    NOTHING,
    DecimalMark,
    Value,
    channel_for,
    demographic_channels,
    read_conditions,
    read_name,
    read_quantity,
    read_sex,
    readings_of,
    typed,
)
from stream_ee.formats.amounts import split_rate
from stream_ee.formats.headings import PRESSURES, Meaning, meaning
from stream_ee.formats.long_table import Texts
from stream_ee.formats.mapping import FileMapping

# A value's rank is 0 from a second-best source such as a cuff, and otherwise 1 or one of these.
PER_KG_AND_HOUR, PER_HOUR, RUNNING_TOTAL = -2, -1, 2
UNKNOWN = "unknown channel"
_PRESSURES = re.compile(r"([\d.,]+) ?/ ?([\d.,]+) ?(?:\(([\d.,]+)\))? ?([A-Za-z ]*)")
_ENDS_IN_A_UNIT = re.compile(r"(.*\d)\s*(\D*/.*)")


class Cell(NamedTuple):
    """`role` is `measured` for a value, `refused` for a fault, or a detail such as `age`."""

    role: str
    channel: int | None = None
    number: float | None = None
    bound: str | None = None
    rank: int | None = None
    """Of two values for one time and channel, the one of higher rank is kept."""
    text: str | None = None
    """A value's unit as written, a detail that is not a number, or why the cell was refused."""
    kind: str | None = None
    """The kind of refusal, by which problems are counted."""


def decimal_marks(
    texts: Iterable[str], delimiter: str | None, mapping: FileMapping
) -> tuple[DecimalMark, ...]:
    """The decimal marks that a table may be using. `38,5` shows a comma; `1,200` shows nothing."""
    if mapping.decimal and (delimiter or mapping.decimal == "."):
        return (mapping.decimal,)
    shown: set[str] = set()
    for text in texts:
        new = ("." in text and "." not in shown) or ("," in text and "," not in shown)
        if new and len(allowed := readings_of(typed(text[:60]))) == 1:
            shown |= allowed.keys()
    if shown == {"."}:
        return (".",)
    # A workbook's own numbers come with a point, whatever its cells of text have.
    if shown == {","} and delimiter:
        return (",",)
    return (".", ",") if shown or delimiter == ";" else ()


class CellReader:
    def __init__(
        self, profile: Profile, mapping: FileMapping, marks: tuple[DecimalMark, ...]
    ) -> None:
        self._profile, self._mapping, self._marks = profile, mapping, marks
        # The files of one data set repeat each other's cells.
        self.read = lru_cache(50_000)(self._read)
        self._meaning = lru_cache(4096)(lambda heading: meaning(heading, profile, mapping))

    def _read(
        self, heading: str, text: str, unit: str, specimen: Texts = (), site: Texts = ()
    ) -> tuple[Cell, ...]:
        """An empty cell gives nothing, and a pressure such as `120/80 (93)` each of its parts."""
        text, unit = text.strip(), "" if unit.strip().casefold() in NOTHING else unit.strip()
        found = self._meaning(heading)
        words = self._profile.channels[found.name].words if found.role == "measured" else ()
        empty = text.casefold() in NOTHING and text.casefold() not in map(str.casefold, words)
        if empty or found.role in ("ignore", "sepsis_label") or text in self._mapping.missing:
            return ()
        if found.role in PRESSURES and (written := _PRESSURES.fullmatch(typed(text))):
            *numbers, own_unit = written.groups("")
            return tuple(
                cell
                for number, name in zip(numbers, PRESSURES[found.role], strict=True)
                if number
                for cell in self.read(f"{name} ({found.unit or ''})", f"{number} {own_unit}", unit)
            )
        try:
            if found.role == "measured":
                return (self._value(found, text, unit),)
            return (self._detail(found, heading, text, unit or found.unit),)
        except Refusal as refusal:
            kind = f"{found.name} {refusal.code.replace('_', ' ')}"
            return (Cell("refused", text=f"{found.name} {refusal}", kind=kind),)

    def _value(self, found: Meaning, text: str, unit: str) -> Cell:
        name = channel_for(self._profile, found.name, text, unit or found.unit)
        channel, rank = self._profile.channels[name], found.rank
        if found.unit and unit and unit_key(found.unit) != unit_key(unit):
            raise Refusal("ambiguous", f"is said to be in both {found.unit} and {unit[:40]}")
        unit = given = unit or found.unit or ""
        if found.cumulative:
            channel, rank = _without_limits(self._profile, found.name), RUNNING_TOTAL
        elif channel.kind == "amount":
            if not unit and (written := _ENDS_IN_A_UNIT.fullmatch(text[:60])):
                text, unit = written.groups()
            if rate := split_rate(channel, unit):
                unit, rank = rate.unit, PER_KG_AND_HOUR if rate.per_kg else PER_HOUR
        number, bound = self._number(channel, text, unit)
        return Cell("measured", self._profile.index[name], number, bound, rank, given or None)

    def _detail(self, found: Meaning, heading: str, text: str, unit: str | None) -> Cell:
        role, name = found.role, found.name[:60]
        if channel := demographic_channels(self._profile).get(role):
            return Cell(role, number=self._number(channel, text, unit).number)
        match role:
            case "sex":
                return Cell(role, text=read_sex(text))
            case "bed" | "care_unit":
                return Cell(role, text=read_name(text))
            case "marker":
                return Cell(role, text=read_name(text, MAX_LABEL))
            case "known":
                return Cell(role, text=" ".join(read_conditions(text)))
        if role in PRESSURES:
            raise Refusal("not_a_number", f"{text[:40]!r} is not written as 120/80 or 120/80 (93)")
        if not name:
            text = "a value with no channel's name is left out"
            return Cell("refused", text=text, kind="no channel name")
        if role == "unknown":
            return Cell("refused", text=name, kind=f"{UNKNOWN} {name!r}")
        return Cell(
            "refused", text=f"{heading.strip()[:60]!r} is not used", kind=f"unused {name!r}"
        )

    def _number(self, channel: Channel, text: str, unit: str | None) -> Value:
        return read_quantity(channel, text, unit or None, self._marks, self._mapping.beyond_limit)


@lru_cache(maxsize=16)
def _without_limits(profile: Profile, name: str) -> Channel:
    """A running total grows beyond what is plausible for one entry."""
    least = -1e9 if profile.channels[name].plausible[0] < 0 else 0
    return Channel.model_validate(profile.channels[name].model_dump() | {"plausible": (least, 1e9)})
