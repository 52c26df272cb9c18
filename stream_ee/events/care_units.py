"""Care units, such as `MICU`. Users and destinations can be limited to some of them."""

from collections.abc import Iterable
from functools import lru_cache

NO_UNIT = "none"
"""In a list of units, this stands for the subjects that have none."""


@lru_cache(maxsize=1024)
def unit_key(unit: str | None) -> str:
    """The same for `Cardiac ICU` and `cardiac  icu`."""
    return " ".join((unit or NO_UNIT).casefold().split())


def is_among(unit: str | None, units: Iterable[str] | None) -> bool:
    """`units` is None for someone who is not limited."""
    return units is None or unit_key(unit) in map(unit_key, units)


def bed_in_words(bed: str) -> str:
    """Many sites have the word in the bed's name already.

    >>> bed_in_words("4B"), bed_in_words("Bed 12")
    ('bed 4B', 'Bed 12')
    """
    return bed if "bed" in bed.casefold().split() else f"bed {bed}"
