"""Finds text by its words, in any order, and whatever their case and accents.

The ward page finds its tiles by the same rules, in `search.js`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import pairwise

# Unicode does not count these as a letter with an accent.
_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"})
_LONG_NUMBER = 3
"""So many digits may be part of an id."""


def words_of(text: str) -> list[str]:
    """
    >>> words_of("Müller-Sørensen, JOSÉ")
    ['muller', 'sorensen', 'jose']
    """
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text).casefold().translate(_LETTERS)
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"[^\W_]+", text.lower())


class _PlainLetters(dict[int, str]):
    """A table for `str.translate`, filled as letters are met. A search may read a million rows."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        other = "" if unicodedata.combining(letter) else letter if letter.isspace() else "-"
        self[code] = "".join(words_of(letter)) or other
        return self[code]


_PLAIN = _PlainLetters()


def search_key(text: str) -> str:
    """The same for `Pig-07` and `pig 07`."""
    return "".join(text.translate(_PLAIN).replace("-", "").split())


def name_words(name: str) -> list[str]:
    """The same for `Ann Smith` and `Smith, Ann`. Numbers keep their order."""
    return sorted(words_of(name), key=lambda word: word if word.isalpha() else "")


def finder(search: str) -> Callable[[Iterable[str | None]], bool]:
    """A test of whether some texts hold every word of the search.

    Letters find a word that begins with them. A short number, or a bed's, finds only itself.

    >>> [finder("ann bed 7")([name, bed]) for name, bed in [("Anna", "bed 07"), ("Ann", "bed 70")]]
    [True, False]
    """
    words = words_of(search)
    patterns = [re.compile(_pattern(word, before)) for before, word in pairwise(["", *words])]

    def found(texts: Iterable[str | None]) -> bool:
        plain = "\n".join(filter(None, texts)).translate(_PLAIN)
        return all(pattern.search(plain) for pattern in patterns)

    return found


def _pattern(word: str, before: str) -> str:
    """Punctuation may be left out, as in `obrien` and `pig7`."""
    parts, is_bed = [], before == "bed" and not word.isalpha()
    for digits, letters in re.findall("([0-9]+)|([^0-9]+)", word):
        if letters:
            parts.append("(?<![a-z])" + "-?".join(letters))
        elif is_bed or len(digits) < _LONG_NUMBER:
            parts.append(f"(?<![0-9])0*{int(digits)}(?![0-9])")
        else:
            parts.append("0*" + "-?".join(digits))
    return "bed.*" * is_bed + "[- ]?".join(parts)
