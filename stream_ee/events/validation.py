"""From what a sender gave to an event, whatever it was encoded in.

A fault that makes a whole event unusable raises a `Refusal`. One that loses only a value or a
field is added to `problems`, and the rest is kept.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from stream_ee.clinical.channel import Channel, Refusal
from stream_ee.clinical.profile import Named, Profile
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Admission, Marker, Reading
from stream_ee.events.times import wire_time, zone_named
from stream_ee.events.values import (
    MAX_LABEL,
    Value,
    channel_for,
    demographic_channels,
    read_conditions,
    read_name,
    read_quantity,
    read_sex,
)

# Finding the nearest name is slow, so one message cannot ask for many.
_MAX_SUGGESTIONS = 8
# Beside a value, such a key would change what the number means. Others are the sender's business.
_TELLING = re.compile(r"units?.*|uom?|u|comparator|scale|time(stamp)?", re.IGNORECASE)


class Problem(NamedTuple):
    """`channel` is the profile's name or, for `unknown_channel`, the start of the sender's."""

    code: str
    text: str
    channel: str | None = None


class Validator:
    """A value is a number, text such as `">15"` or `"101 °F"`, or `{"value": …, "unit": …}`."""

    def __init__(self, profile: Profile, timezone: str | None = None) -> None:
        self.profile = profile
        self._zone = zone_named(timezone) if timezone else None
        self._as_it_stands = {name: each.as_it_stands for name, each in profile.channels.items()}
        self.find = lru_cache(1024)(profile.find)
        self._unknown = lru_cache(1024)(profile.unknown)

    def time(self, given: object, now: Millis) -> Millis:
        """ISO 8601 or a Unix time, from a clock that is not clearly wrong."""
        return wire_time(given, self._zone, now)

    def reading(
        self,
        subject: str,
        time: Millis,
        given: Mapping[str, Any],
        problems: list[Problem],
        withdraw: Iterable[str] = (),
        corrected: Millis | None = None,
        replayed: bool = False,
    ) -> Reading | None:
        """None if nothing in it can be used."""
        values, bounds = self.values(given, problems)
        withdrawn = [named.name for name in withdraw if (named := self._channel(name, problems))]
        if withdrawn and (both := sorted(values.keys() & withdrawn)):
            raise Refusal("ambiguous", f"{both[0]} is both given and withdrawn")
        if not values and not withdrawn:
            return None
        return Reading(
            subject=subject,
            time=time,
            values=values,
            bounds=bounds or None,
            withdrawn=tuple(withdrawn),
            corrected=corrected,
            replayed=replayed,
        )

    def values(
        self, given: Mapping[str, Any], problems: list[Problem]
    ) -> tuple[dict[str, float], dict[str, Bound]]:
        """The usable values by channel, and the bound of each that is a limit."""
        values: dict[str, float] = {}
        bounds: dict[str, Bound | None] = {}
        for name, each in given.items():
            usual = self._as_it_stands.get(name)
            if usual and type(each) in (float, int) and usual[0] <= each <= usual[1]:
                values[name] = each
                if bounds:
                    bounds[name] = None
            elif named := self._channel(name, problems):
                channel = channel_for(self.profile, named.name, each)
                try:
                    value = _quantity(self.profile.channels[channel], each)
                except Refusal as refusal:
                    problems.append(Problem(refusal.code, f"{channel} {refusal}", channel))
                    continue
                if named.rank or channel not in values:
                    values[channel], bounds[channel] = value
        return values, {name: bound for name, bound in bounds.items() if bound} if bounds else {}

    def admission(
        self, subject: str, time: Millis, given: Mapping[str, Any], problems: list[Problem]
    ) -> Admission:
        fields: dict[str, Any] = {"update": given.get("update") is True}
        numbers = demographic_channels(self.profile)
        words = {"sex": read_sex, "bed": read_name, "unit": read_name, "known": read_conditions}
        for field in (*words, *numbers):
            if (each := given.get(field)) in (None, ""):
                continue
            try:
                if field in numbers:
                    fields[field] = _quantity(numbers[field], each).number
                else:
                    fields[field] = words[field](each)  # type: ignore[operator]
            except Refusal as refusal:
                problems.append(Problem(refusal.code, f"{field} {refusal}"))
        return Admission(subject=subject, time=time, **fields)

    def marker(self, subject: str, time: Millis, label: object) -> Marker:
        try:
            return Marker(subject=subject, time=time, label=read_name(label, MAX_LABEL))
        except Refusal as refusal:
            raise Refusal(refusal.code, f"label {refusal}") from None

    def _channel(self, name: str, problems: list[Problem]) -> Named | None:
        if named := self.find(name[:100]):
            return named
        name = name[:60]
        few = len(problems) < _MAX_SUGGESTIONS
        text = self._unknown(name) if few else f"unknown channel {name!r}"
        problems.append(Problem("unknown_channel", text, name))
        return None


def _quantity(channel: Channel, given: object) -> Value:
    if not isinstance(given, dict):
        return read_quantity(channel, given)
    unit, others = given.get("unit"), given.keys() - {"value", "unit"}
    telling = others and any(map(_TELLING.fullmatch, others))
    if "value" not in given or telling or not isinstance(unit, str | None):
        raise Refusal("not_a_number", 'must be a number, or {"value": …, "unit": …}')
    return read_quantity(channel, given["value"], unit and unit.strip()[:60])
