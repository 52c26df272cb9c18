"""Why a value or a field was not used, and whether someone must be told."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import has_no_signal
from stream_ee.events.inputs import Reading, Uncharted
from stream_ee.events.observation import ChannelValue, Observation
from stream_ee.events.values import with_signs

NO_FAULT = frozenset(
    ("unknown_channel", "ignored", "other_specimen", "other_site", "other_drug", "not_measured")
)
"""The codes of what a sound feed sends all the time, and is of no use here."""

MOST_REASONS = 50
"""For one alert."""

_IN_DOUBT = "unknown_unit", "ambiguous", "unknown_specimen", "not_a_number"
_NUMBER_FIRST = re.compile(
    r"([<>]?)=? ?([0-9]{1,9}(?:\.[0-9]+)?(?:e[+-][0-9][0-9])?)(?:$| (\S*)|[(*;]|,\s)"
)
_FROM_A_LOOSE_SENSOR = "implausible", "missing", "not_a_number", "other_site"


class Problem(NamedTuple):
    """`channel` is the profile's name or, for `unknown_channel`, the start of the sender's."""

    code: str
    text: str
    channel: str | None = None
    critical: str | None = None
    """What to tell a person, if the value might have paged. A colon follows what it is of."""
    test: str = ""
    """Tells the result from the patient's others, so that a correction can find it."""


def unread(profile: Profile, observation: Observation, refusal: Refusal) -> Problem:
    """The problem of a value that the resolver refused."""
    name, number, shown = refusal.channel, observation.value, None
    channel = profile.channels.get(name or "")
    text = refusal.text if channel else f"the code {observation.label} {refusal}"
    # Only the number is taken from a text such as "7.9 haemolysed", as the rest may be anything.
    found = _NUMBER_FIRST.match(with_signs(number)) if isinstance(number, str) else None
    written = (found and found[3]) or ""
    unit = observation.unit or (written if channel and channel.knows(written) else "")
    if isinstance(number := float(found[2]) if found else number, float):
        shown = f"{found[1] if found else ''}{number:g} {unit[:20]}".strip()
    if observation.critical:
        is_noise = channel and channel.kind == "vital" and refusal.code in _FROM_A_LOOSE_SENSOR
        told = not is_noise and refusal.code != "ignored"
        finding = f"{shown or 'the result'} is flagged as critical"
    else:
        told = False
        if channel and isinstance(number, float) and refusal.code in _IN_DOUBT:
            if refusal.code == "not_a_number":
                with suppress(Refusal):
                    number = channel.value(number, unit or None)
            told = is_critical(profile, name, number)
            if refusal.code == "ambiguous" and not unit:
                told &= number >= (channel.other_unit_below or number)
        finding = f"{shown} may be critical"
    if not told:
        return Problem(refusal.code, text, name or observation.label)
    about = channel.label if channel else observation.name or observation.label
    why = refusal.text.partition(". ")[0] if channel else "Its code is not known"
    if refusal.code == "other_specimen":
        about, why = why.removesuffix(" is not used"), "It is not charted"
    critical = f"{about.replace(':', ' ')}: {finding}. {why[0].upper()}{why[1:]}"
    return Problem(refusal.code, text, name or observation.label, critical)


def unplaced(profile: Profile, value: ChannelValue, code: str, text: str) -> Problem:
    """The problem of a good value whose time or subject is not known."""
    name, channel = value.channel, profile.channels[value.channel]
    shown = f"{value.bound or ''}{channel.show(value.number)} {channel.unit}".strip()
    critical = f"{channel.label}: {shown} is critical. {text[0].upper()}{text[1:]}"
    return Problem(code, text, name, critical if is_critical(profile, name, value.number) else None)


def all_unplaced(profile: Profile, reading: Reading, code: str, text: str) -> list[Problem]:
    """A problem for each value of a reading whose time or subject is not known."""
    bounds = reading.bounds or {}
    values = (ChannelValue(n, 1, value, bounds.get(n)) for n, value in reading.values.items())
    return [unplaced(profile, each, code, text) for each in values]


def is_critical(profile: Profile, name: str | None, number: float) -> bool:
    if name not in profile.channels or has_no_signal(name, number):
        return False
    least, greatest = profile.channels[name].plausible
    return least <= number <= greatest and profile.is_critical(name, number)


def uncharted(subject: str | None, problems: Iterable[Problem]) -> list[Uncharted]:
    """The event that tells someone of the values that might have paged, if any might."""
    reasons = tuple(dict.fromkeys(each.critical for each in problems if each.critical))
    return [Uncharted(subject=subject, reasons=reasons[:MOST_REASONS])] if reasons else []


def at_bed(problems: Iterable[Problem], bed: str) -> list[Problem]:
    return [
        p._replace(critical=with_origin(p.critical, f"in {bed}")) for p in problems if p.critical
    ]


def with_origin(reason: str, origin: str) -> str:
    """For an alert with no subject, since the same test from another bed or patient is news."""
    return reason.replace(": ", f" {origin.replace('^', ' ').replace(': ', ' ')}: ", 1)
