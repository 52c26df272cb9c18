"""What deterioration.py found, as levels, notes and reasons in the ward's words."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.artefacts import CHECKED
from stream_ee.clinical.assessment import Level, Reason
from stream_ee.clinical.deterioration import EACH_RULE, SUMMARY, UNKNOWN, Breach, Summary
from stream_ee.clinical.limit import EQUIVALENT, SCORES, Clause, Limit, Sides
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import in_words
from stream_ee.clinical.vasopressors import ASSUMED_WEIGHT

_LEVELS: tuple[Level, ...] = ("unknown", "low", "watch", "alert")
_NO_WEIGHT = f"there is no weight, so the dose is for {ASSUMED_WEIGHT:g} kg"
EARLY, SEVERE = ", early", ", severe"
_GRADES = (EARLY, "", SEVERE)
"""What follows the system in a finding, the mildest first. A higher one pages again."""
_Item = TypeVar("_Item")


class RuleExplainer:
    """A *row* is what `describe_deterioration` wrote for one reading."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._rules = list(profile.deterioration.items())
        self._note = lru_cache(maxsize=1024)(self._write_note)

    def levels_and_notes(self, rows: NDArray[np.float64]) -> tuple[list[Level], list[str]]:
        # Rounded up, so that the smallest dose counts.
        levels, _, _, _, *causes = np.ceil(rows[:, : len(SUMMARY)]).T.astype(int).tolist()
        return [_LEVELS[level] for level in levels], list(map(self._note, levels, *causes))

    def reasons(
        self, row: NDArray[np.float64], age: float, bounds: Mapping[str, Bound]
    ) -> list[Reason]:
        """The rules that are firing, and then the pending ones, which have no `finding`.

        A graver rule speaks for the milder one on its channel, and a firing rule for a pending one.
        """
        summary = _summary(row)
        found = list(self._breaches(row, bounds))
        breached = _members(int(summary.firing) | int(summary.pending), self._rules)
        if summary.dose and all(rule.channel != EQUIVALENT for _, rule in breached):
            found.append(Reason(_on_vasopressors(summary.dose)))
        if summary.no_weight:
            found.append(Reason(_NO_WEIGHT))
        if found and summary.too_young:
            found.append(Reason(f"judged by adults' limits, at age {age:.0f}"))
        return found

    def doubted(self, row: NDArray[np.float64]) -> list[str]:
        return _members(int(_summary(row).doubted), CHECKED)

    def _breaches(self, row: NDArray[np.float64], bounds: Mapping[str, Bound]) -> Iterator[Reason]:
        summary, rules = _summary(row), list(enumerate(self._rules))
        firing, pending = (_members(int(bits), rules) for bits in (summary.firing, summary.pending))
        firing.sort(key=lambda each: -_GRADES.index(_grade(each[1][1])))
        pending.sort(key=lambda each: each[1][1].severe)
        failed, said = {rule.system for _, (_, rule) in firing}, set[tuple[str, str]]()
        for i, (name, rule) in firing + pending:
            system = rule.system or name
            if (rule.channel, system) in said:
                continue
            said.add((rule.channel, system))
            breach = _breach(row, i)
            channel = rule.channel if rule.channel in self._profile.channels else None
            shown = self._value(rule, breach.value, bounds.get(rule.channel, ""))
            text = ", ".join([shown, self._finding(rule, breach), *self._when(rule)])
            text += "" if rule.system else f" (rule {name})"
            if int(summary.firing) >> i & 1:
                yield Reason(text, channel, system + _grade(rule), name)
            elif channel in self.doubted(row):
                yield Reason(f"{shown}, which may be the sensor", channel)
            else:
                # A low mean pressure beside a firing systolic one needs no more confirming.
                beyond = rule.is_passed_by(breach.value) or rule.move is not None
                unconfirmed = beyond and system not in failed and not int(summary.standing) >> i & 1
                yield Reason(text + ", not confirmed" * unconfirmed, channel)

    def _finding(self, rule: Limit, breach: Breach) -> str:
        """As in `under 48 for 5 min` or `down from 15 in 2 h`."""
        lasted = f" for {in_words(round(breach.held))}" if breach.held > 0 else ""
        if rule.move is None:
            return _limit(rule, breach.value) + lasted
        channel = self._profile.channels.get(rule.channel)
        start = channel.show(breach.start) if channel else f"{breach.start:.3g}"
        way = "up from" if rule.move.sign > 0 else "down from"
        if rule.from_baseline:
            return f"{way} a baseline of {start}{lasted}"
        way = "from" if channel and channel.words else way
        return f"{way} {start} in {in_words(round(breach.held))}"

    def _when(self, rule: Limit) -> Iterator[str]:
        for name, clause in rule.when.items():
            channel = self._profile.channels.get(name)
            yield f"with {channel.label if channel else SCORES[name]} {_clause(clause)}"

    def _value(self, rule: Limit, value: float, bound: str) -> str:
        channel = self._profile.channels.get(rule.channel)
        if channel is None and rule.channel == EQUIVALENT:
            return _on_vasopressors(value)
        if channel is None:
            return f"{SCORES[rule.channel]} {value:.0f}"
        number = channel.show(value)
        # Rounded to 48, a mean pressure of 47.6 would not look under its limit.
        quoted = () if rule.move or channel.words else (*rule.allowed, *rule.calm)
        if bound or (quoted and float(number) in quoted):
            is_clear = not bound and float(f"{value:.3g}") not in quoted
            number = f"{value:.3g}" if is_clear else f"{value:.6g}"
        is_plain = channel.unit in ("/min", "mmHg") and channel.kind == "vital"
        unit = "" if is_plain or channel.unit == "fraction" else channel.unit
        return f"{channel.label} {bound}{number} {unit}".strip().replace(" %", "%")

    def _write_note(
        self,
        level: int,
        no_baseline: int,
        unmeasured: int,
        doubted: int,
        too_young: int,
        dose: int,
        no_weight: int,
    ) -> str:
        profile, notes = self._profile, []
        if too_young:
            notes.append(f"the limits are for adults, from age {profile.deterioration_min_age:g}")
        elif level == UNKNOWN and not unmeasured:
            notes.append("the profile has no deterioration rule for this subject")
        if systems := [rule.system or name for name, rule in _members(unmeasured, self._rules)]:
            cause = "too little recent data: " if level == UNKNOWN and not too_young else ""
            notes.append(f"{cause}{', '.join(systems)} not measured lately")
        if lacking := {rule.channel: None for _, rule in _members(no_baseline, self._rules)}:
            notes.append(f"no baseline for {', '.join(profile.channels[n].label for n in lacking)}")
        if labels := [profile.channels[name].label for name in _members(doubted, CHECKED)]:
            notes.append(f"{', '.join(labels)} in doubt: check the subject and the sensor")
        if dose:
            notes.append("vasopressors are running")
        if no_weight:
            notes.append(_NO_WEIGHT)
        return "; ".join(notes)


def _grade(rule: Limit) -> str:
    return _GRADES[2 if rule.severe else int(rule.is_critical)]


def _summary(row: NDArray[np.float64]) -> Summary:
    return Summary(*row[: len(SUMMARY)].tolist())


def _breach(row: NDArray[np.float64], rule: int) -> Breach:
    return Breach(*row[len(SUMMARY) :].reshape(-1, len(EACH_RULE))[rule].tolist())


def _on_vasopressors(equivalent: float) -> str:
    return f"on vasopressors equal to noradrenaline {equivalent:.3g} µg/kg/min"


def _limit(rule: Limit, value: float) -> str:
    if not rule.is_passed_by(value):
        return f"{'under' if value < rule.calm[0] else 'over'} {rule.watch:g}"
    return _side(rule, is_lower=value < rule.allowed[0])


def _clause(clause: Clause) -> str:
    return clause.word or _side(clause, is_lower=clause.allowed[1] == np.inf)


def _side(rule: Sides, is_lower: bool) -> str:
    if is_lower:
        return f"at or under {rule.at_most:g}" if rule.below is None else f"under {rule.below:g}"
    return f"at or over {rule.at_least:g}" if rule.above is None else f"over {rule.above:g}"


def _members(bits: int, items: Iterable[_Item]) -> list[_Item]:
    return [item for i, item in enumerate(items) if bits >> i & 1]
