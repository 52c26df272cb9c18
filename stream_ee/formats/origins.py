"""Finds the specimen, site or device in a heading such as `pH (venous)` or `Urine creatinine`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from stream_ee.clinical.profile import Profile, blood_tests
from stream_ee.clinical.terms import BLOOD_TESTS
from stream_ee.events.resolver import Resolver

_WORD = re.compile(r"[^\W_]+")
_IN_BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]")
_GAP = re.compile(r"[\s_,:-]+")

resolver_for = lru_cache(4)(Resolver)


def names_an_origin(text: str, profile: Profile) -> bool:
    return any(origin.match([text]) for _, origin in profile.all_origins)


@lru_cache(maxsize=1024)
def names_a_specimen(text: str, profile: Profile) -> bool:
    """Whether this says what a blood gas was measured in, as `venous` and `urine` do."""
    return any(
        not {BLOOD_TESTS, "pao2"}.isdisjoint(origin.not_for + origin.best) and origin.match([text])
        for _, origin in profile.all_origins
    )


def bears_on(text: str, channel: str, profile: Profile) -> bool:
    """`Rectal temp` is a temperature, but `Urine weight` is not the subject's weight."""
    return channel in blood_tests() or any(
        channel in origin.channels and origin.match([text]) for _, origin in profile.all_origins
    )


def tells_of(text: str, channel: str, profile: Profile) -> bool:
    """Whether this is a site of the channel's or, for a test of blood, any specimen."""
    return any(
        origin.match([text])
        for _, origin in profile.all_origins
        if channel in origin.channels
        or (channel in blood_tests() and ("pao2" in origin.channels or not origin.channels))
    )


def in_brackets(heading: str, profile: Profile) -> Iterator[tuple[str, str]]:
    """Each origin that stands in brackets, with the heading that is left without it."""
    for found in _IN_BRACKETS.finditer(heading):
        if _is_only_an_origin(found[1], profile):
            yield found[1], heading[: found.start()] + heading[found.end() :]


def at_either_end(name: str, profile: Profile) -> Iterator[tuple[str, str]]:
    """Each origin that begins or ends a name, with the rest of the name."""
    for gap in _GAP.finditer(name):
        before, after = name[: gap.start()], name[gap.end() :]
        for origin, rest in (before, after), (after, before):
            if _is_only_an_origin(origin, profile):
                yield origin, rest


def _is_only_an_origin(text: str, profile: Profile) -> bool:
    words = _WORD.findall(text.casefold())
    return _vocabulary(profile).issuperset(words) and names_an_origin(text, profile)


@lru_cache(maxsize=4)
def _vocabulary(profile: Profile) -> set[str]:
    phrases = (phrase for _, origin in profile.all_origins for phrase in origin.words)
    return set(_WORD.findall(" ".join(phrases).casefold()))
