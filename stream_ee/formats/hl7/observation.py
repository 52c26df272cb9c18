"""Reads one OBX segment: what was measured, its value and unit, and what its status asks for."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from stream_ee.clinical.channel import Channel, Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.clinical.profile import Named, Profile
from stream_ee.formats.hl7.message import Segment

Action: TypeAlias = Literal["give", "correct", "withdraw", "skip"]

# HL7 table 0085. Monitors send R (not verified), since no person has checked their values.
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("", "F", "P", "R", "S", "U", "V", "B"), "give"),
    **dict.fromkeys(("C", "A"), "correct"),
    **dict.fromkeys(("D", "W"), "withdraw"),
    **dict.fromkeys(("X", "I", "N", "O"), "skip"),
}
# IHE PCD's flags in OBX-8 for a value that is not the patient's.
_NOT_MEASURED = {"INV", "TEST", "DEMO"}
_LONGEST_FIELD = 1000
_NUMBER_FIRST = re.compile(r"[<>≤≥= +\-]*[0-9.,]+(?:[eE][+-]?[0-9]+)? *(.*)")
_PLAIN = re.compile(r"[0-9]{1,9}(?:\.[0-9]+)?")


class ObxReader:
    """Looks up codes and units. A feed repeats a few of them without end, so they are cached."""

    def __init__(self, profile: Profile) -> None:
        self._codes = Codes(profile)
        self._channel = lru_cache(4096)(self._find_channel)
        self._unit = lru_cache(1024)(self._find_unit)

    def channel(self, obx: Segment) -> Named | None:
        return self._channel(obx.raw(3)[:_LONGEST_FIELD], obx.separators)

    def unit(self, obx: Segment) -> str:
        return self._unit(obx.raw(6)[:_LONGEST_FIELD], obx.separators)

    def _find_channel(self, field: str, separators: str) -> Named | None:
        """By the first code or else by the alternative, which often follows a local one."""
        code, _, system, other, _, other_system = Segment(field, separators).components(0, 6)
        if system.count(":") >= 3:  # A LOINC name with a ^ in it, which pushed the system out.
            system = ""
        meant = self._codes.meaning(system, code) or self._codes.meaning(other_system, other)
        return meant and Named(meant.channel, int(not meant.second_best))

    def _find_unit(self, field: str, separators: str) -> str:
        code, text, system = Segment(field, separators).components(0, 3)
        if code.endswith("10") and text[:1].isdigit() and "/" in text and "/" not in code:
            return f"{code}^{text}"  # 10^9/L, sent without escaping the ^
        return self._codes.unit(system, code, text)


def code(obx: Segment) -> tuple[str, str]:
    """The system and the code in OBX-3."""
    identifier, _, system = obx.components(3, 3)
    return system[:60], identifier[:60]


def action(obx: Segment) -> Action:
    if (found := _ACTIONS.get(obx.get(11).upper())) is None:
        raise Refusal("bad_status", "has a status in OBX-11 that HL7 does not define")
    flags = {flag.upper() for (flag,) in obx.repetitions(8, 1)} if obx.raw(8) else ()
    return "skip" if found == "give" and not _NOT_MEASURED.isdisjoint(flags) else found


def value(obx: Segment, channel: Channel) -> float | str | None:
    """What the `Validator` should read, or None if the field is empty.

    Free text may name a person, and a refusal is stored. So no text gets past here.
    """
    if _PLAIN.fullmatch(raw := obx.raw(5)):
        return float(raw)
    first, *others = obx.repetitions(5, 4)
    if any(map(any, others)):
        raise Refusal("not_a_number", "has several values in OBX-5")
    text = first[0]
    if obx.get(2) == "SN" or text in ("<", ">", "<=", ">="):
        if first[2] not in ("", "+") or first[3]:
            raise Refusal("not_a_number", "is a range or a ratio, not one number")
        text = text.removeprefix("=") + first[1]
    if text.startswith("(") and text.endswith(")"):  # as a monitor shows a mean pressure
        text = text[1:-1].strip()
    if not text:
        return None
    number = _NUMBER_FIRST.fullmatch(text[:100])
    if number and (len(number[1]) <= 2 or channel.knows(number[1])):
        return text
    words = {word.casefold() for word in channel.words}
    for each in text, first[1]:
        if each.casefold() in words:
            return each
    raise Refusal("not_a_number", "is text in OBX-5, not a number")
