"""Reports the problems of a file of HL7 or FHIR, whose unknown codes may be hundreds."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from stream_ee.events.problem import Problem
from stream_ee.formats.account import KINDS, reason_for
from stream_ee.formats.long_table import Part

_MOST_CODES = 20


class UnusedValues:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._unknown: dict[int, Counter[str]] = defaultdict(Counter)

    def add(self, part: int, line: int | None, problem: Problem, where: str = "") -> None:
        """One value that is not used. `where` places it in a file that has no lines."""
        own, is_unknown = self._parts[part], problem.code == "unknown_channel"
        kind = reason_for(problem.code, problem.channel)
        if problem.critical:
            own.report(f"critical {kind}", line, f"{where}{problem.critical}. It is left out")
        elif problem.code not in (*KINDS, "added"):
            own.report(kind, line, where + problem.text)
        if is_unknown:
            self._unknown[part][problem.channel or "?"] += 1
        if problem.code == "added":
            own.problems.account.used += 1
        else:
            own.leave_out(kind)

    def close(self) -> None:
        for part, counts in self._unknown.items():
            codes = ", ".join(code[:50] for code, _ in counts.most_common(_MOST_CODES))
            more = f" and {rest:,} others" if (rest := len(counts) - _MOST_CODES) > 0 else ""
            text = f"no channel has these codes: {codes}{more}. A profile's codes can add them"
            self._parts[part].report("unknown codes", None, text)
