"""Each channel's latest value."""

from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Bound, Measurements, Stay
from stream_ee.clinical.stuck import stuck_since
from stream_ee.clinical.time import Millis
from stream_ee.features.feature_state import FeatureState
from stream_ee.models.fit import added_channels
from stream_ee.web.views.time import Time


class LatestValue(BaseModel):
    channel: str
    time: Time
    value: float
    bound: Bound | None = Field(description="The value is a limit, as in `>15`.")
    text: str = Field(description="As the ward writes it, without the unit.")
    beyond: Literal["low", "high"] | None = Field(description="The threshold that it has passed.")
    critical: bool = Field(description="It is beyond the limit of a deterioration rule.")
    doubted: bool = Field(description="It looks like a sensor's fault, so no model uses it.")
    expired: bool = Field(description="Too much older than the newest reading to count.")
    old: bool = Field(False, description="On a tile: a vital sign after 2 hours, or else 12.")
    stuck_since: Time | None = Field(description="The sensor has repeated this value since then.")


def last_measured(profile: Profile, stay: Stay, state: FeatureState | None) -> dict[str, Millis]:
    """For each channel that has a value, the key channels first. A `state` saves the search."""
    measurements = stay.measurements
    if state:
        last = state.last_measured()
    else:
        last = np.full(len(profile.channels), -np.inf)
        np.maximum.at(last, measurements.channels, measurements.times.astype(float))
    times, first, index = last.tolist(), int(measurements.times[0]), profile.index
    return {name: int(time) for name in _in_order(profile) if (time := times[index[name]]) >= first}


def latest_value(
    profile: Profile, stay: Stay, name: str, time: Millis, doubted: bool
) -> LatestValue:
    """`time` is when the channel was last measured."""
    measurements, channel, index = stay.measurements, profile.channels[name], profile.index[name]
    _, channels, values = measurements.between(time, time)
    value = float(values[channels.tolist().index(index)])
    bound = stay.bounds.get((time, index))
    expired = int(measurements.times[-1]) - time > channel.expires
    return LatestValue(
        channel=name,
        time=time,
        value=value,
        bound=bound,
        text=f"{bound}{value:g}" if bound else channel.show(value),
        beyond=channel.beyond(value),
        critical=not (expired or doubted)
        and profile.is_critical(name, value, stay.demographics.age),
        doubted=doubted,
        expired=expired,
        stuck_since=stuck_since(profile, measurements, name),
    )


@lru_cache
def key_channels(profile: Profile) -> list[str]:
    """The channels that a site added to its profile, and then the vital signs."""
    vital = [name for name, channel in profile.channels.items() if channel.kind == "vital"]
    return list(dict.fromkeys([*added_channels(profile), *vital, *profile.ee_channels]))


def measured(profile: Profile, measurements: Measurements) -> list[str]:
    """The channels that have a value, the key ones first."""
    counts = np.bincount(measurements.channels, minlength=len(profile.channels)).tolist()
    return [name for name in _in_order(profile) if counts[profile.index[name]]]


@lru_cache
def _in_order(profile: Profile) -> list[str]:
    return list(dict.fromkeys([*key_channels(profile), *profile.channels]))
