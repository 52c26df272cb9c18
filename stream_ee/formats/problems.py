"""What was left out of a file or is in doubt. Each kind is reported once, with a count."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from stream_ee.formats.account import NO_CHANNEL, Account
from stream_ee.formats.kinds import is_parquet

MAX_KINDS = 200
_MOST_UNKNOWN = 15
"""A laboratory has hundreds of tests with no channel. They must not crowd out the other kinds."""


def place(path: Path, sheet: str | None = None, line: int | None = None) -> str:
    """Such as `pigs.csv line 14`, or `pigs.xlsx sheet 'Day 1' row 14`."""
    where = f"{path} sheet {sheet!r}" if sheet else str(path)
    return f"{where} {'row' if sheet or is_parquet(path) else 'line'} {line}" if line else where


def _has_room(kinds: Collection[str], kind: str, most_unknown: int) -> bool:
    unknown = (each.startswith(NO_CHANNEL) for each in kinds)
    return len(kinds) < MAX_KINDS and (
        not kind.startswith(NO_CHANNEL) or sum(unknown) < most_unknown
    )


class FileProblem(str):
    """A sentence for the user that also knows its kind, and how many cases it stands for."""

    kind: str
    cases: int
    first: str


class Problems:
    """One file's problems: the first of each kind, with a count. And the account of its values."""

    def __init__(self) -> None:
        self.account = Account()
        self._first: dict[str, str] = {}
        self._cases: dict[str, int] = defaultdict(int)

    def add(self, kind: str, place: str, text: str, cases: int = 1) -> None:
        if kind not in self._first and _has_room(self._first, kind, _MOST_UNKNOWN):
            self._first[kind] = f"{place}: {text}{'' if text.endswith(('.', '?')) else '.'}"
        self._cases[kind if kind in self._first else ""] += cases

    def extend(self, later: "Problems") -> None:
        """Adds the problems of later rows, but not their account."""
        for kind, cases in later._cases.items():
            if kind and kind not in self._first and _has_room(self._first, kind, _MOST_UNKNOWN):
                self._first[kind] = later._first[kind]
            self._cases[kind if kind in self._first else ""] += cases

    def leave_out(self, reason: str, values: int = 1) -> None:
        """Counts values that are not used. It warns of nothing, which is what `add` is for."""
        reasons = self.account.left_out
        if values:
            others = NO_CHANNEL if reason.startswith(NO_CHANNEL) else "other reasons"
            fits = reason in reasons or _has_room(reasons, reason, MAX_KINDS // 2)
            reasons[reason if fits else others] += int(values)

    def take_back(self, reason: str, values: int) -> None:
        """Leaves out values that were counted as used, such as those that another file replaces."""
        self.account.used -= values
        self.leave_out(reason, values)

    @property
    def kinds(self) -> set[str]:
        return set(self._first)

    def listed(self) -> list[str]:
        problems: list[str] = []
        for kind, first in self._first.items():
            more = self._cases[kind] - 1
            problem = FileProblem(f"{first} ({more:,} more like it)" if more else first)
            problem.kind, problem.cases, problem.first = kind, more + 1, first
            problems.append(problem)
        if others := self._cases.get(""):
            problems.append(f"And {others:,} problems of yet other kinds in the same file.")
        return problems


class ProblemSummary:
    """Warns of the first problem of each kind among many files, and counts the rest."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._more: dict[str, int] = {}

    def add(self, problems: Iterable[str]) -> None:
        for problem in problems:
            kind, cases = getattr(problem, "kind", problem), getattr(problem, "cases", 1)
            if kind in self._more:
                self._more[kind] += cases
            else:
                self._more[kind] = 0
                self._warn(str(problem))

    def close(self) -> None:
        if counts := [f"{kind} ({cases:,})" for kind, cases in self._more.items() if cases]:
            self._warn(
                f"More of the same in other files: {', '.join(counts)}. "
                "`stream-ee check FILE…` lists them."
            )
