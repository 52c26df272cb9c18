"""A stay's readings as a list, and the filters that choose among them."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Bound, Measurements
from stream_ee.clinical.time import Millis
from stream_ee.engine.chart import Chart
from stream_ee.web.chunks import chunks
from stream_ee.web.value_search import search_values
from stream_ee.web.views.time import Time


class ReadingView(BaseModel):
    time: Time
    values: dict[str, float]
    bounds: dict[str, Bound] = Field(description="The values that are limits, as in `>15`.")
    version: str = Field("", description="Give it as `seen` to correct or void the reading.")


class ReadingFilter(NamedTuple):
    first: Millis
    last: Millis
    channel: str | None
    search: str
    abnormal: bool


async def newest_readings(
    profile: Profile, chart: Chart, wanted: ReadingFilter, limit: int
) -> list[ReadingView]:
    """The whole of each reading that has a wanted value. It looks no further back than it must."""
    names = list(profile.channels)
    found: list[ReadingView] = []
    async for chunk in chunks(chart, wanted.first, wanted.last):
        times = _matching(profile, chunk, wanted).times[-limit * len(names) :]
        for time in np.unique(times)[::-1][: limit - len(found)].tolist():
            values = values_at(chunk, time, names)
            bounds = {n: b for n in values if (b := chart.bounds.get((time, profile.index[n])))}
            found.append(ReadingView(time=time, values=values, bounds=bounds))
        if len(found) == limit:
            break
    return found


def values_at(measurements: Measurements, time: Millis, names: list[str]) -> dict[str, float]:
    _, channels, values = (column.tolist() for column in measurements.between(time, time))
    return {names[channel]: value for channel, value in sorted(zip(channels, values, strict=True))}


def _matching(profile: Profile, found: Measurements, wanted: ReadingFilter) -> Measurements:
    if wanted.channel is not None:
        found = found.of(profile.index[wanted.channel])
    if wanted.search:
        found = search_values(profile, found, wanted.search)
    if wanted.abnormal:
        limits = [(each.low, each.high) for each in profile.channels.values()]
        low, high = np.array(limits, float).T.take(found.channels, axis=1)
        found = found.where((found.values < low) | (found.values > high))
    return found
