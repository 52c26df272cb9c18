"""The account of values: each one that was given is either used, or left out for a reason."""

from collections import Counter
from dataclasses import dataclass, field

_MOST_REASONS = 5


@dataclass
class Account:
    """What became of the values in some files. Accounts add up.

    >>> total = Account(90, Counter({"unreadable time": 2})) + Account(8, Counter({"repeat": 1}))
    >>> total.given, str(total)
    (101, '98 of 101 values were used. Left out: unreadable time (2), repeat (1).')
    >>> str(Account(1200))
    '1,200 of 1,200 values were used. Nothing was left out.'
    """

    used: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of values, by reason."""
    passed_over: list[str] = field(default_factory=list)
    """The files and sheets that were not read, so that their values could not be counted."""

    @property
    def given(self) -> int:
        return self.used + self.left_out.total()

    @property
    def is_whole(self) -> bool:
        """Whether nothing was left out."""
        return not (self.left_out or self.passed_over)

    def __add__(self, other: "Account") -> "Account":
        return Account(
            self.used + other.used,
            self.left_out + other.left_out,
            self.passed_over + other.passed_over,
        )

    def __str__(self) -> str:
        reasons = [f"{reason} ({values:,})" for reason, values in self.left_out.most_common()]
        return (
            f"{self.used:,} of {self.given:,} values were used."
            + f" Left out: {_first_few(reasons)}." * bool(reasons)
            + f" Not read: {_first_few(self.passed_over)}." * bool(self.passed_over)
            + " Nothing was left out." * self.is_whole
        )


def _first_few(texts: list[str]) -> str:
    more = len(texts) - _MOST_REASONS
    return ", ".join(texts[:_MOST_REASONS]) + f" and {more:,} more" * (more > 0)
