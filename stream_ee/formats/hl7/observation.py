"""Reads an OBX segment, or the RXA of a dose, as an observation with a status."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, TypeAlias

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.events.observation import Code, Observation, What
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
# IHE PCD's flags in OBX-8 for a value that is not the patient's, and HL7's for a critical one.
_NOT_MEASURED = {"INV", "TEST", "DEMO"}
_CRITICAL = {"HH", "LL", "AA"}
_SAYS_THE_SPECIMEN = {"31208-2", "66746-9"}
_PER = {"S": "s", "M": "min", "H": "h", "D": "d"}
_LONGEST = 300
_PLAIN = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]+)?")


class OrderReader:
    """Reads the segments of one order, which share a specimen and may describe each other."""

    def __init__(self, order: Order, codes: Codes) -> None:
        self._order, self._codes = order, codes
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

    def parents(self, obx: Segment) -> list[Segment]:
        """The rows above this one in OBX-4's tree, the nearest first."""
        return (
            [self._parents[p] for p in _above(obx) if p in self._parents] if self._parents else []
        )

    def result(self, obx: Segment) -> Observation:
        codes, name = _coded(obx.raw(3)[:_LONGEST], obx.separators, obx.encoding)
        site = tuple(text for each in self.parents(obx) for text in _texts(each, 3, 20))
        if obx.size > 17:
            site += _texts(obx, 17, 20)
        if "." in (path := obx.raw(4)[:_LONGEST]):
            site += path, path.rpartition(".")[0]
        is_coded = obx.raw(2) in ("CE", "CWE", "CNE")
        return Observation(
            What(codes, self._specimen, site),
            f"{codes[0].code}^{name}^{codes[0].system}".strip("^")[:100],
            _value(obx),
            self._unit(obx, 6),
            _texts(obx, 5) if is_coded else (),
            bool(obx.raw(8)) and not _CRITICAL.isdisjoint(_flags(obx)),
            name[:60],
        )

    def dose(self, rxa: Segment) -> Observation:
        """RXA-12 makes the amount a rate: `H1` is each hour, and `M30` each half hour."""
        codes, name = _coded(rxa.raw(5)[:_LONGEST], rxa.separators, rxa.encoding)
        others = (_texts(each, 1 if each.name == "RXR" else 2) for each in self._order.drug)
        drug = (*rxa.components(5, 5)[1::3], codes[0].code, *(t for ts in others for t in ts))
        amount = float(rxa.get(6)) if _PLAIN.fullmatch(rxa.get(6)) else None
        unit = self._unit(rxa, 7)
        if (per := rxa.get(12)[:20]) and unit and "/" not in unit.replace("/kg", ""):
            counted = re.fullmatch(r"([SMHD])([1-9][0-9]{0,4})?", per.upper())
            unit += f"/{_PER[counted[1]] if counted else per.lstrip('/')}"
            amount = amount and amount / int((counted and counted[2]) or 1)
        label = f"{codes[0].code}^{name}".strip("^")[:100]
        return Observation(What(codes, drug=drug), label, amount, unit)

    def _unit(self, row: Segment, field: int) -> str:
        return _unit(self._codes, row.raw(field)[:_LONGEST], row.separators, row.encoding)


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
    return obx.raw(5).strip(obx.separators + ' "') != ""


@lru_cache(4096)
def _coded(field: str, separators: str, encoding: str) -> tuple[tuple[Code, ...], str]:
    """The first code, and the alternative that often follows a local one. Then the name."""
    code, name, system, other, _, other_system = Segment(field, separators, encoding).components(
        0, 6
    )
    if system.count(":") >= 3:  # A LOINC name with a ^ in it, which pushed the system out.
        system = ""
    return (Code(system, code), *([Code(other_system, other)] if other else [])), name


@lru_cache(1024)
def _unit(codes: Codes, field: str, separators: str, encoding: str) -> str:
    code, text, system = Segment(field, separators, encoding).components(0, 3)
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
