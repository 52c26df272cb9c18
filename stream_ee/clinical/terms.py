"""The rows of a profile that recognise what a sender wrote: a code, a specimen, an answer, a drug.

The shipped rows are in profiles/codes.toml, origins.toml, answers.toml and drugs.toml.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

BLOOD_TESTS = "blood tests"
"""In an origin's list of channels, this stands for every shipped test of blood."""


class CodeMeaning(BaseModel):
    """What a code stands for. It may be written as the channel's name alone."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    channel: str
    second_best: bool = False
    """Its value counts only when there is no better one at that time, as a cuff's does."""
    origin: str | None = None
    unit: str = ""
    """That of a value which states none."""

    @model_validator(mode="before")
    @classmethod
    def _from_its_short_forms(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("second_best"), str):
            return given | {"channel": given["second_best"], "second_best": True}
        return {"channel": given} if isinstance(given, str) else given


class Terms(BaseModel):
    """The words and codes by which senders name one thing.

    >>> venous = Terms(words=("mixed venous",), codes=("MBLD",), unless=("pump",))
    >>> [venous.match([text]) for text in ("Venous, mixed", "mbld", "venous", "mixed venous pump")]
    [True, True, False, False]
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    words: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()

    def match(self, texts: Iterable[str]) -> bool:
        texts = [text.strip().casefold() for text in texts]
        found = not self._codes.isdisjoint(texts) or _has_any(texts, self._words)
        return found and not self.excludes(texts)

    def excludes(self, texts: Iterable[str]) -> bool:
        return _has_any(texts, self._unless)

    @cached_property
    def _codes(self) -> set[str]:
        return {code.casefold() for code in self.codes}

    @cached_property
    def _words(self) -> list[set[str]]:
        return list(map(_words_in, self.words))

    @cached_property
    def _unless(self) -> list[set[str]]:
        return list(map(_words_in, self.unless))


class Origin(Terms):
    """A specimen, a measuring site or a device, and what it means for some channels."""

    best: tuple[str, ...] = ()
    second_best: tuple[str, ...] = ()
    not_for: tuple[str, ...] = ()
    instead: dict[str, str] = {}
    """Another channel that takes the value, as `svo2` takes a mixed venous saturation."""

    @property
    def channels(self) -> set[str]:
        named = {*self.best, *self.second_best, *self.not_for, *self.instead}
        return (named | set(self.instead.values())) - {BLOOD_TESTS}


@lru_cache(4096)
def _words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).casefold()))


def _has_any(texts: Iterable[str], phrases: list[set[str]]) -> bool:
    return any(each and each <= words for words in map(_words_in, texts) for each in phrases)
