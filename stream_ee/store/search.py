"""Finds text by its words, in any order, and whatever their case and accents."""

import re
import unicodedata
from collections.abc import Iterable

# Unicode does not count these as a letter with an accent. The ward page has the same list.
_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"})


def words_of(text: str) -> list[str]:
    """
    >>> words_of("Müller-Sørensen, JOSÉ")
    ['muller', 'sorensen', 'jose']
    """
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text).casefold().translate(_LETTERS)
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"[^\W_]+", text.lower())


class _LetterKeys(dict[int, str | None]):
    """A table for `str.translate`, filled as letters are met. A search may read a million rows."""

    def __missing__(self, code: int) -> str | None:
        self[code] = "".join(words_of(chr(code))) or None
        return self[code]


_LETTER_KEYS = _LetterKeys()


def search_key(text: str) -> str:
    """The same for `Pig-07` and `pig 07`."""
    return text.translate(_LETTER_KEYS)


def matches(words: list[str], texts: Iterable[str | None]) -> bool:
    """Whether each word is somewhere in the texts."""
    keys = " ".join(map(search_key, filter(None, texts)))
    return all(map(keys.__contains__, words))
