"""NEWS2, qSOFA and SIRS, from each channel's latest value. The criteria are rules/bedside.toml."""

import math
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.profile import Profile
from stream_ee.entropy.kernels.compiler import compiled

NEWS2, QSOFA, SIRS, NEWS2_MISSING = range(4)
BEDSIDE_SIZE = 4

_RULES = tomllib.loads(files(__package__).joinpath("rules/bedside.toml").read_text("utf-8"))
NEWS2_EMERGENCY: int = _RULES["news2_emergency"]
_SCORE, _PART, _CHANNEL, _SCALE, _LOWEST, _HIGHEST, _POINTS = range(7)
# Enough to undo binary error: 100.4 °F converts to a hair over 38 °C.
_DECIMALS = 6


def bedside_criteria(profile: Profile, age: float | None = None) -> NDArray[np.float64]:
    """The table that `bedside_scores` takes. It is empty for animals and children."""
    applies = profile.species == _RULES["species"] and (age is None or age >= _RULES["min_age"])
    return _table(tuple(profile.channels), applies)


@cache
def _table(channels: tuple[str, ...], applies: bool) -> NDArray[np.float64]:
    return np.array(list(_rows(channels)) if applies else [], np.float64).reshape(-1, _POINTS + 1)


def _rows(channels: tuple[str, ...]) -> Iterator[tuple[float, ...]]:
    for score, name in ((NEWS2, "news2"), (QSOFA, "qsofa"), (SIRS, "sirs")):
        for part, criteria in enumerate(_RULES[name].values()):
            for rule in criteria:
                yield (
                    score,
                    part,
                    channels.index(rule["channel"]) if rule["channel"] in channels else -1,
                    10 ** rule.get("decimals", _DECIMALS),
                    rule.get("at_least", math.nextafter(rule.get("above", -math.inf), math.inf)),
                    rule.get("at_most", math.nextafter(rule.get("below", math.inf), -math.inf)),
                    rule.get("points", 1),
                )


@compiled()
def bedside_scores(
    criteria: NDArray[np.float64], latest: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Fill `out` at NEWS2, QSOFA, SIRS and NEWS2_MISSING, which `missing_parts` puts in words.

    `latest` has a value for each channel of the profile, NaN where there is none or it has
    expired. A score sums the parts present, and is NaN when none is.
    """
    out[NEWS2] = out[QSOFA] = out[SIRS] = np.nan
    out[NEWS2_MISSING] = 0
    points = -1.0
    for i in range(len(criteria)):
        score, part, channel = int(criteria[i, _SCORE]), criteria[i, _PART], criteria[i, _CHANNEL]
        if channel >= 0 and not math.isnan(latest[int(channel)]):
            scale = criteria[i, _SCALE]
            value = math.floor(latest[int(channel)] * scale + 0.5 + 1e-9) / scale
            holds = criteria[i, _LOWEST] <= value <= criteria[i, _HIGHEST]
            points = max(points, criteria[i, _POINTS] if holds else 0.0)
        if i + 1 < len(criteria) and criteria[i + 1, _PART] == part:
            continue
        if points >= 0:
            out[score] = points if math.isnan(out[score]) else out[score] + points
        elif score == NEWS2:
            out[NEWS2_MISSING] += 1 << int(part)
        points = -1.0


@cache
def missing_parts(missing: int) -> str:
    """The channels that NEWS2 lacked, with spaces between them."""
    return " ".join(name for part, name in enumerate(_RULES["news2"]) if missing >> part & 1)
