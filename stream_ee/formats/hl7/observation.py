"""Reads an OBX segment, or the RXA of a dose, as an observation with a status."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, TypeAlias

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.events.observation import CRITICAL_FLAGS, Code, Observation, What
from stream_ee.formats.hl7.message import Hl7Message, Segment
from stream_ee.formats.hl7.patient import Order

Action: TypeAlias = Literal["give", "correct", "withdraw", "unobtainable", "skip"]

# HL7 table 0085. Monitors send R (not verified), since no person has checked their values.
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("", "F", "P", "R", "S", "U", "V", "B"), "give"),
    **dict.fromkeys(("C", "A"), "correct"),
    **dict.fromkeys(("D", "W"), "withdraw"),
    "X": "unobtainable",
    **dict.fromkeys(("I", "N", "O"), "skip"),
}
# Table 0322: complete, partly given, refused and not given.
_WAS_GIVEN = {"": True, "CP": True, "PA": True, "RE": False, "NA": False}
# IHE PCD's flags in OBX-8 for a value that is not the patient's.
_NOT_MEASURED = {"INV", "TEST", "DEMO"}
_SAYS_THE_SPECIMEN = {"31208-2", "66746-9"}
_PER = {"S": "s", "M": "min", "H": "h", "D": "d"}
_LONGEST = 300
_MOST_TEXTS = 20
_PLAIN = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]+)?")


class OrderReader:
    """Reads the segments of one order, which share a specimen and may describe each other."""

    def __init__(self, order: Order, codes: Codes) -> None:
        self._codes = codes
        self._specimen = _texts(order.spm, 4) + _texts(order.spm, 8)
        self._specimen += order.obr.subcomponents(15)[:2] if order.obr.raw(15) else ()
        # In IHE PCD-01, a row with no value stands for a device, or for a pressure as a whole.
        self._parents: dict[str, Segment] = {}
        for obx in order.results:
            if not obx.raw(5):
                self._parents[_path(obx)] = obx
            elif obx.raw(3).partition(obx.separators[1])[0] in _SAYS_THE_SPECIMEN:
                self._specimen += _texts(obx, 5)
        self._parents.pop("", None)
        self._specimen = self._specimen[:_MOST_TEXTS]
        others = (_texts(each, 1 if each.name == "RXR" else 2) for each in order.drug)
        self._drug = tuple(text for texts in others for text in texts)[:_MOST_TEXTS]

    def parents(self, obx: Segment) -> list[Segment]:
        """The rows above this one in OBX-4's tree, the nearest first."""
        return (
            [self._parents[p] for p in _above(obx) if p in self._parents] if self._parents else []
        )

    def result(self, obx: Segment, parents: Sequence[Segment] = ()) -> Observation:
        fields = [obx.raw(3), obx.raw(4), obx.raw(6), obx.raw(17), obx.raw(20)]
        for each in parents:
            fields += each.raw(3), each.raw(20)
        text = obx.separators[0].join(fields)[: 10 * _LONGEST]
        what, label, unit, name = _described(
            text, obx.separators, obx.encoding, self._specimen, self._codes
        )
        answer = _texts(obx, 5) if obx.raw(2) in ("CE", "CWE", "CNE") else ()
        critical = bool(obx.raw(8)) and not _flags(obx).isdisjoint(CRITICAL_FLAGS)
        return Observation(what, label, _value(obx), unit, answer, critical, name)

    def dose(self, rxa: Segment) -> Observation:
        """RXA-12 makes the amount a rate: `H1` is each hour, and `M30` each half hour."""
        codes, name = _coded(rxa, 5)
        drug = _texts(rxa, 5) + self._drug
        amount = float(rxa.get(6)) if _PLAIN.fullmatch(rxa.get(6)) else None
        unit = _unit(rxa, 7, self._codes)
        if (per := rxa.get(12)[:20]) and unit and "/" not in unit.replace("/kg", ""):
            counted = re.fullmatch(r"([SMHD])([1-9][0-9]{0,4})?", per.upper())
            unit += f"/{_PER[counted[1]] if counted else per.lstrip('/')}"
            amount = amount and amount / int((counted and counted[2]) or 1)
        label = f"{codes[0].code}^{name}".strip("^")[:100]
        return Observation(What(codes, drug=drug), label, amount, unit)


def action(obx: Segment) -> Action:
    if (found := _ACTIONS.get(obx.get(11).upper())) is None:
        raise Refusal("bad_status", "has a status in OBX-11 that HL7 does not define")
    is_void = found == "give" and obx.raw(8) and not _NOT_MEASURED.isdisjoint(_flags(obx))
    return "skip" if is_void else found


def dose_action(rxa: Segment) -> Action:
    """RXA-21 says whether the record is new, updated or deleted."""
    if (was_given := _WAS_GIVEN.get(rxa.get(20).upper())) is None:
        raise Refusal("bad_status", "has a status in RXA-20 that HL7 does not define")
    match rxa.get(21).upper():
        case "D":
            return "withdraw"
        case "U":
            return "correct" if was_given else "withdraw"
    return "give" if was_given else "skip"


def count_values(message: Hl7Message) -> int:
    return sum(s.name == "RXA" or (s.name == "OBX" and has_value(s)) for s in message.segments)


def has_value(obx: Segment) -> bool:
    return (raw := obx.raw(5)).isalnum() or raw.strip(obx.separators + ' "') != ""


@lru_cache(4096)
def _described(
    text: str, separators: str, encoding: str, specimen: tuple[str, ...], codes: Codes
) -> tuple[What, str, str, str]:
    """What a result is of, its label, its unit and its name. A feed repeats a few without end.

    `text` has the fields of its code, its path and its unit, and then those of its site.
    """
    fields = Segment(separators[0] + text, separators, encoding)
    coded, name = _coded(fields, 1)
    site = _texts(fields, *range(4, fields.size))
    site = site[:_MOST_TEXTS]
    if "." in (path := fields.raw(2)):
        site += path, path.rpartition(".")[0]
    label = f"{coded[0].code}^{name}^{coded[0].system}".strip("^")[:100] or "?"
    return What(coded, specimen, site), label, _unit(fields, 3, codes), name[:60]


def _coded(row: Segment, field: int) -> tuple[tuple[Code, ...], str]:
    """The first code, and the alternative that often follows a local one. Then the name."""
    code, name, system, other, _, other_system = row.components(field, 6)
    if system.count(":") >= 3:  # A LOINC name with a ^ in it, which pushed the system out.
        system = ""
    return (Code(system, code), *([Code(other_system, other)] if other else [])), name


def _unit(row: Segment, field: int, codes: Codes) -> str:
    code, text, system = (part[:_LONGEST] for part in row.components(field, 3))
    if code.endswith("10") and text[:1].isdigit() and "/" in text and "/" not in code:
        return f"{code}^{text}"  # 10^9/L, sent without escaping the ^
    return codes.unit(system, code, text)


def _value(obx: Segment) -> float | str | None:
    """None for several values, a range or a ratio."""
    if _PLAIN.fullmatch(raw := obx.raw(5)):
        return float(raw)
    first, *others = obx.repetitions(5, 4)
    text = first[0]
    if obx.get(2) == "SN" or text in ("<", ">", "<=", ">="):
        if first[2] not in ("", "+") or first[3]:
            return None
        text = text.removeprefix("=") + first[1]
    if text.startswith("(") and text.endswith(")"):  # as a monitor shows a mean pressure
        text = text[1:-1].strip()
    if any(map(any, others)) or not text:
        return None
    return float(text) if _PLAIN.fullmatch(text) else text[:_LONGEST]


def _texts(segment: Segment, *fields: int) -> tuple[str, ...]:
    """The codes and names in coded fields, without their systems."""
    coded = (segment.components(field, 5) for field in fields if segment.raw(field))
    return tuple(text[:_LONGEST] for parts in coded for text in parts[:2] + parts[3:] if text)


def _flags(obx: Segment) -> set[str]:
    return {flag.upper() for (flag,) in obx.repetitions(8, 1)}


def _path(obx: Segment) -> str:
    """Its place in the tree. `1.2.0.0` is the same as `1.2`."""
    return re.sub(r"(\.0)+$", "", obx.raw(4)[:60])


def _above(obx: Segment) -> Iterator[str]:
    path = _path(obx)
    while path := path.rpartition(".")[0]:
        yield path
