"""What each channel did in a shift, if that is worth handing over."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from importlib.resources import files
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from stream_ee.clinical.channel import Channel
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements, Stay
from stream_ee.clinical.time import DAY, Millis
from stream_ee.web.chunks import joined
from stream_ee.web.views.time import Time
from stream_ee.web.views.treatment import treatment_kinds
from stream_ee.web.views.value import LatestValue, latest_value

_FILE = tomllib.loads(
    files("stream_ee.clinical").joinpath("rules/handover.toml").read_text("utf-8")
)
_LOOK_BACK = 2 * DAY
"""How long before the shift a result may be, to be compared with the next."""
_BRIEF = 100
"""One in so many values is left out at each extreme, so that a monitor's blip is no news."""


class Step(BaseModel):
    channel: str = Field(description="A drug may have two, for different units.")
    value: float
    time: Time | None = Field(description="When it was set. Null if that was before the shift.")


class Trend(BaseModel):
    latest: LatestValue
    was: float | None = Field(None, description="When the shift began, if it has moved since.")
    reached: list[float] = Field([], description="Extremes well beyond both `was` and `latest`.")
    total: float | None = Field(None, description="Of an amount.")
    times: list[Time] = Field([], description="Of each dose, or of a state's last switch.")
    steps: list[Step] = Field([], description="A rate's first, lowest, highest and last two.")
    steps_left_out: int = 0


def trends(
    profile: Profile,
    stay: Stay,
    measured: Mapping[str, Millis],
    doubted: Collection[str],
    start: Millis,
) -> Iterator[Trend]:
    """`measured` says when each channel last was. Only the shift and the days before are read."""
    shift = stay.measurements.between(start, int(stay.measurements.times[-1]))
    earlier = stay.measurements.between(start - _LOOK_BACK, start - 1)
    kinds = treatment_kinds(profile)
    for name, time in measured.items():
        channel, kind, pair = profile.channels[name], kinds.get(name), _pair(profile, name)
        if kind == "comfort_care" or name != max(pair, key=lambda each: measured.get(each, 0)):
            continue
        if time < start - min(channel.expires, _LOOK_BACK):
            continue
        own = _of(profile, shift, pair)
        latest = latest_value(profile, stay, name, time, name in doubted)
        if channel.kind == "amount" or kind == "amount":
            trend = Trend(latest=latest, total=own.values.sum()) if len(own.times) else None
        elif kind == "dose":
            given = own.times[own.values != 0].tolist()
            trend = Trend(latest=latest, times=given) if given else None
        else:
            # A vital sign is measured so often that its first value in the shift will do.
            before = _of(profile, earlier if channel.kind != "vital" else shift.between(1, 0), pair)
            if kind == "rate":
                before = before.between(start - channel.expires, start)
            course = joined([own, before.where(slice(-1, None))])
            trend = (
                _rate(profile, latest, course, start)
                if kind == "rate"
                else _value(channel, latest, course, start)
            )
        if trend:
            yield trend


def _pair(profile: Profile, name: str) -> list[str]:
    """The channel, with any that holds the same drug in other units. The later value stands."""
    if not profile.channels[name].treatment:
        return [name]
    return [
        other
        for other, channel in profile.channels.items()
        if name in (other, channel.other_units_in) or profile.channels[name].other_units_in == other
    ]


def _of(profile: Profile, found: Measurements, names: list[str]) -> Measurements:
    return found.where(np.logical_or.reduce([found.channels == profile.index[n] for n in names]))


def _rate(
    profile: Profile, latest: LatestValue, course: Measurements, start: Millis
) -> Trend | None:
    """`course` begins with the rate that was running at `start`, if one was."""
    if not course.values.any():
        return None
    course = course.where(slice(int(np.argmax(course.values > 0)), None))
    names = list(profile.channels)

    def written(row: tuple[int, int, float]) -> tuple[int, str] | None:
        _, index, value = row
        return (index, profile.channels[names[index]].show(value)) if value else None

    rows = zip(*(column.tolist() for column in course), strict=True)
    steps = [
        Step(channel=names[index], value=value, time=time if time >= start else None)
        for time, index, value in (next(same) for _, same in groupby(rows, written))
    ]
    places = range(len(steps))
    kept = {0, *places[-2:]}
    for name in {step.channel for step in steps}:
        own = {place: steps[place].value for place in places if steps[place].channel == name}
        kept |= {extreme(own, key=own.__getitem__) for extreme in (min, max)}
    shown = [steps[place] for place in sorted(kept)]
    return Trend(latest=latest, steps=shown, steps_left_out=len(steps) - len(shown))


def _value(
    channel: Channel, latest: LatestValue, course: Measurements, start: Millis
) -> Trend | None:
    trend = Trend(latest=latest)
    if channel.words:
        trend.times = _last_switch(course.times, course.values)
        trend.was = float(course.values[0]) if course.values[0] != latest.value else None
        # Only the first word, such as `no` or `alert`, goes without saying.
        is_said = latest.value != next(iter(channel.words.values())) and not latest.expired
        return trend if trend.times or is_said or latest.critical else None
    if latest.time < start:
        return trend if latest.critical else None
    first = float(course.values[0])
    if _has_moved(latest.channel, channel, first, latest.value):
        trend.was = first
    own = course.between(start, latest.time).values
    skip = len(own) // _BRIEF
    least, greatest = np.partition(own, (skip, -1 - skip))[[skip, -1 - skip]].tolist()
    ends = min(first, latest.value), max(first, latest.value)
    trend.reached = [
        extreme
        for extreme, end in zip((least, greatest), ends, strict=True)
        if not ends[0] <= extreme <= ends[1]
        and channel.beyond(extreme)
        and _has_moved(latest.channel, channel, end, extreme)
    ]
    is_new = channel.kind == "lab" and course.times[0] >= start and latest.beyond
    return trend if trend.was is not None or trend.reached or is_new or latest.critical else None


def _has_moved(name: str, channel: Channel, was: float, now: float) -> bool:
    """A move within a channel's thresholds is no news."""
    step = _FILE["moves_by"].get(name, abs(was) * _FILE["otherwise_percent"] / 100)
    is_judged = (channel.low, channel.high) != (None, None)
    matters = not is_judged or any(map(channel.beyond, (was, now)))
    return was != now and round(abs(now - was), 6) >= step and matters


def _last_switch(times: NDArray[np.int64], states: NDArray[np.generic]) -> list[Millis]:
    return [int(time) for time in times[1:][states[1:] != states[:-1]][-1:]]
