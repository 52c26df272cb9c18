"""From an MQTT payload to a message, and back."""

import codecs
import json
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.errors import explain, json_fault
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import Millis, iso
from stream_ee.events.clock_change import IN_DOUBT, doubt_about, other_meaning
from stream_ee.events.inputs import Discharge, Message, Reading
from stream_ee.events.problem import Problem, all_unplaced
from stream_ee.events.validation import Validator
from stream_ee.events.values import check_subject, demographic_channels
from stream_ee.formats.messages.wire import (
    KINDS,
    MAX_BYTES,
    MAX_DEPTH,
    Timed,
    WireAdmission,
    WireMarker,
    WireReading,
)


class Parsed(NamedTuple):
    """With no message, the problems say why. With one, they name the parts that were lost."""

    message: Message | None
    problems: list[Problem]


class Parser:
    def __init__(self, profile: Profile, timezone: str | None = None) -> None:
        self._profile, self._validator = profile, Validator(profile, timezone)

    def parse(self, kind: str, subject: str, payload: bytes, now: Millis) -> Parsed:
        problems: list[Problem] = []
        try:
            check_subject(subject)
            sent = _outline(kind, payload)
            try:
                time = self._validator.time(sent.time, now)
            except Refusal as refusal:
                lost = self._critical_in(sent, subject, now, refusal)
                return Parsed(None, lost or [Problem(refusal.code, refusal.text)])
            if sent.model_extra:
                self._check_extras(sent, subject, problems)
            message: Message | None
            if isinstance(sent, WireReading):
                message = self._reading(subject, time, sent, now, problems)
            elif isinstance(sent, WireAdmission):
                self._check_care_unit(sent)
                message = self._validator.admission(subject, time, dict(sent), problems)
            elif isinstance(sent, WireMarker):
                message = self._validator.marker(subject, time, sent.label)
            else:
                message = Discharge(subject=subject, time=time)
            if message and other_meaning(time):
                problems.append(Problem(IN_DOUBT, doubt_about(time)))
            return Parsed(message, problems)
        except Refusal as refusal:
            return Parsed(None, [Problem(refusal.code, refusal.text)])

    def _reading(
        self, subject: str, time: Millis, sent: WireReading, now: Millis, problems: list[Problem]
    ) -> Reading | None:
        if not (sent.values or sent.withdraw):
            raise Refusal("bad_message", "values: a reading needs at least one")
        corrected = self._time_of(sent.corrected, now, "corrected", "the correction was made")
        try:
            issued = self._time_of(sent.issued, now, "issued", "the results were released")
        except Refusal as refusal:
            problems.append(Problem(refusal.code, refusal.text))
            issued = None
        values: dict[str, Any] = sent.values
        if isinstance(specimen := (sent.model_extra or {}).get("specimen"), str):
            values = {
                name: _of_specimen(each, specimen) if self._is_a_test(name) else each
                for name, each in values.items()
            }
        return self._validator.reading(
            subject, time, values, problems, sent.withdraw, corrected, sent.replayed, issued
        )

    def _critical_in(self, sent: Timed, subject: str, now: Millis, why: Refusal) -> list[Problem]:
        """The values that might have paged, of a reading whose time cannot be used."""
        problems: list[Problem] = []
        if isinstance(sent, WireReading) and not sent.replayed:
            with suppress(Refusal):
                if reading := self._reading(subject, now, sent, now, problems):
                    problems += all_unplaced(self._profile, reading, why.code, why.text)
        return [each._replace(code=why.code, text=why.text) for each in problems if each.critical]

    def _is_a_test(self, name: str) -> bool:
        named = self._validator.find(name[:100])
        return bool(named and self._profile.channels[named.name].kind == "lab")

    def _time_of(self, given: object, now: Millis, field: str, what: str) -> Millis | None:
        try:
            return None if given is None else self._validator.time(given, now)
        except Refusal as refusal:
            raise Refusal(refusal.code, f"{field} must say when {what}: {refusal}") from None

    def _check_care_unit(self, sent: WireAdmission) -> None:
        """`{"weight_kg": 154, "unit": "lb"}` must not become 154 kg in a unit called lb."""
        for name, channel in demographic_channels(self._profile).items():
            if sent.unit and getattr(sent, name) and channel.knows(str(sent.unit)[:40]):
                advice = f'Send {name} as {{"value": …, "unit": …}}'
                raise Refusal("ambiguous", f"unit names the care unit. {advice}")

    def _check_extras(self, sent: Timed, subject: str, problems: list[Problem]) -> None:
        """A sender may add fields of its own, but not ones that would change the meaning."""
        extras = sent.model_extra or {}
        if str(extras.get("subject", subject)) != subject:
            raise Refusal("bad_subject", "the message names another subject than its topic does")
        unit = extras.get("unit") or extras.get("units")
        if unit and (
            not isinstance(unit, str)
            or any(channel.knows(unit[:40]) for channel in self._profile.channels.values())
        ):
            raise Refusal("ambiguous", 'a unit belongs with its value: {"value": …, "unit": …}')
        admits = isinstance(sent, WireAdmission)
        if stray := [
            name[:40]
            for name in extras
            if name != "subject" and (admits or self._validator.find(name[:100]))
        ]:
            known = ", ".join(type(sent).model_fields)
            problems.append(
                Problem("unknown_field", f"{stray[:5]} not read: the fields are {known}")
            )


def _of_specimen(given: object, specimen: str) -> dict[str, object]:
    return {"specimen": specimen} | (given if isinstance(given, dict) else {"value": given})


def payload(message: Message, profile: Profile) -> tuple[str, bytes]:
    """The kind and the payload that `Parser.parse` turns into this very message."""
    fields = message.model_dump(exclude={"type", "subject"}, exclude_none=True)
    fields["time"] = iso(message.time)
    numbers, channels = (
        (fields["values"], profile.channels)
        if isinstance(message, Reading)
        else (fields, demographic_channels(profile))
    )
    for name in numbers.keys() & channels.keys():
        least, greatest = channels[name].as_it_stands
        if channels[name].unit and not least <= numbers[name] <= greatest:
            numbers[name] = {"value": numbers[name], "unit": channels[name].unit}
    for name, bound in fields.pop("bounds", {}).items():
        numbers[name] = {"value": f"{bound}{message.values[name]!r}", "unit": channels[name].unit}  # type: ignore[union-attr]
    if "withdrawn" in fields:
        fields["withdraw"] = fields.pop("withdrawn")
    kind = {"reading": "readings", "admission": "admit"}.get(message.type, message.type)
    return kind, json.dumps(fields, separators=(",", ":")).encode()


def _outline(kind: str, payload: bytes) -> Timed:
    if kind not in KINDS:
        raise Refusal("bad_topic", f"a topic must end in one of {', '.join(KINDS)}")
    if len(payload) > MAX_BYTES:
        raise Refusal("too_large", f"the message has {len(payload):,} bytes, over {MAX_BYTES:,}")
    try:
        sent = from_json(payload.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        if "recursion limit" not in str(error):
            text = f"the message is not JSON in UTF-8: {json_fault(error)}"
            raise Refusal("bad_json", text) from None
        raise _too_deep() from None
    if payload.count(b"{") + payload.count(b"[") > MAX_DEPTH and _deeper(sent, MAX_DEPTH):
        raise _too_deep()
    if not isinstance(sent, dict):
        raise Refusal("bad_message", 'the message must be an object, such as {"time": …}')
    try:
        return KINDS[kind].model_validate(sent)
    except ValidationError as error:
        raise Refusal("bad_message", explain(error)) from None


def _too_deep() -> Refusal:
    return Refusal("too_deep", f"the message is nested over {MAX_DEPTH} deep")


def _deeper(sent: object, depth: int) -> bool:
    if not isinstance(sent, dict | list):
        return False
    parts = sent.values() if isinstance(sent, dict) else sent
    return depth == 0 or any(_deeper(part, depth - 1) for part in parts)
