"""The deaths, shocks and starts of dialysis in a stay. The numbers are in adverse_events.toml."""

import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from stream_ee.clinical.channel import name_key
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import DAY, HOUR, Millis
from stream_ee.cohorts.episodes import History, Verdict
from stream_ee.cohorts.label_rules.courses import channels_of
from stream_ee.cohorts.label_rules.support import dialysis, shock
from stream_ee.cohorts.stays import CohortStay, stay_at
from stream_ee.events.replayed import replay_shifts
from stream_ee.formats.outcome_columns import DEATH
from stream_ee.formats.outcomes import Outcome

Kind: TypeAlias = Literal["death", "shock", "dialysis"]
AdverseEvents: TypeAlias = dict[Kind, list[Millis]]
"""A stay's, after admission. A kind has no entry if nothing was recorded that could show it."""


class Window(NamedTuple):
    """Which events of a kind count, and which pages count as coming before one."""

    label: str
    event: Kind
    within_days: float = np.inf
    after_readings_hours: float = np.inf
    from_hours: float = np.inf
    until_hours: float = 0

    def counts(self, event: Millis, admitted: Millis, last_reading: Millis) -> bool:
        return (
            event - admitted <= self.within_days * DAY
            and event - last_reading <= self.after_readings_hours * HOUR
        )

    def holds(self, page: Millis, event: Millis) -> bool:
        """A page at the very time of the event was caused by it."""
        return self.until_hours * HOUR < event - page <= self.from_hours * HOUR


_FILE = tomllib.loads(
    files("stream_ee.clinical").joinpath("rules/adverse_events.toml").read_text("utf-8")
)
WINDOWS = {name: Window(**row) for name, row in _FILE["windows"].items()}


def adverse_events(
    profile: Profile, stays: Sequence[CohortStay], outcome: Outcome
) -> list[AdverseEvents]:
    """For each of one subject's stays. What the outcomes say overrides the recordings."""
    histories = [History.of(profile, each) for each in stays]
    events = [dict(_charted(profile, each)) for each in histories]
    if stays and (last := histories[-1]).died is not None and DEATH not in outcome.endpoints:
        death = last.discharged if last.died else None
        outcome = outcome._replace(endpoints={**outcome.endpoints, DEATH: death})
    kinds: tuple[Kind, ...] = ("shock", "dialysis")
    for kind in kinds:
        if (times := _given(profile, outcome, kind)) is None:
            continue
        for own in events:
            own[kind] = []
        for time in (_on_the_stays_clock(each, stays) for each in times):
            position = stay_at(time, stays)
            if time >= stays[position].admitted + profile.slot:
                events[position][kind].append(time)
    if stays and DEATH in outcome.endpoints:
        for own in events:
            own["death"] = []
        if outcome.death is not None:
            time = _on_the_stays_clock(outcome.death, stays)
            # The day of a death begins before its last readings.
            time = max(time, stays[-1].period[1]) if outcome.death_is_a_day else time
            events[stay_at(time, stays)]["death"].append(time)
    return events


def _given(profile: Profile, outcome: Outcome, kind: Kind) -> Sequence[Millis] | None:
    """From a column such as `Shock onset`, or a condition of that name or label rule."""
    for name, time in outcome.endpoints.items():
        if name_key(name) == kind:
            return [] if time is None else [time]
    names = [kind, *(name for name, each in profile.conditions.items() if each.label_rule == kind)]
    return next((outcome.onsets[name] for name in names if name in outcome.onsets), None)


def _on_the_stays_clock(time: Millis, stays: Sequence[CohortStay]) -> Millis:
    """After a replay, the outcomes may be on the recording's clock or on the replay's."""
    shifts = [shift for each in stays for shift in replay_shifts(each.stay.markers).values()]
    moved = [time, *(time + shift for shift in shifts)]
    return min(moved, key=lambda each: abs(each - stays[-1].period[1]))


def _charted(profile: Profile, history: History) -> Iterator[tuple[Kind, list[Millis]]]:
    """Those that `label` would find, if the stay has an entry that could show one."""
    charted = set(history.whole.measurements.channels.tolist())
    has_vasopressors = not charted.isdisjoint(channels_of(profile, "vasopressor"))
    if has_vasopressors and profile.index["lactate"] in charted:
        yield "shock", _new(history, shock(profile, history))
    if profile.index["dialysis"] in charted:
        yield "dialysis", _new(history, dialysis(profile, history))


def _new(history: History, verdict: Verdict) -> list[Millis]:
    return [each.onset for each in verdict.episodes if each.onset > history.start]
