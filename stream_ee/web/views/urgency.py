"""The ward's order: who needs someone most."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, get_args

from stream_ee.clinical.bedside import NEWS2_EMERGENCY

if TYPE_CHECKING:
    from stream_ee.web.views.tile import Tile

Rank = Literal[
    "low",
    "unknown",
    "stuck_sensor",
    "known",
    "watch",
    "notice",
    "no_data",
    "page",
    "unanswered_no_data",
    "earlier_deterioration",
    "critical_value",
    "unanswered_page",
    "unanswered_earlier_deterioration",
    "deterioration",
    "unanswered_deterioration",
]
"""From the bottom up. A subject takes the highest that applies."""

_HEIGHT = {rank: height for height, rank in enumerate(get_args(Rank))}
_PER_RANK = 100**5
"""An urgency is a rank's height, and then five signs of danger of two digits each."""


def rank_of(tile: "Tile") -> Rank:
    return "known" if tile.comfort_care else max(_ranks(tile), key=_HEIGHT.__getitem__)


def urgency_of(tile: "Tile") -> int:
    # Calm subjects stay in order of bed, so that their tiles do not move with each reading.
    if _HEIGHT[tile.rank] < _HEIGHT["watch"]:
        return _HEIGHT[tile.rank] * _PER_RANK
    views = (view for name, view in tile.conditions.items() if name not in tile.known)
    risks = [view.risk or (view.score or 0) / 10 for view in views]
    urgency = _HEIGHT[tile.rank]
    for sign in (
        _is_recent(tile),
        sum(value.critical and not value.old for value in tile.values),
        tile.news2 or 0,
        sum(alert.condition in tile.conditions and not alert.known for alert in tile.alerts),
        int(100 * max(risks, default=0)),
    ):
        urgency = 100 * urgency + min(sign, 99)
    return urgency


def top_of(rank: Rank) -> int:
    """The urgency that comes first within a rank."""
    return (_HEIGHT[rank] + 1) * _PER_RANK - 1


def _is_recent(tile: "Tile") -> bool:
    """A newer value that is well says nothing of a danger that was last seen hours ago."""
    worst = [value for value in tile.values if value.critical] or tile.values
    return not all(value.old for value in worst)


def _ranks(tile: "Tile") -> Iterator[Rank]:
    alerts = {alert.condition: alert for alert in tile.alerts}
    yield "low" if tile.monitored else "no_data"
    if no_data := alerts.get("no_data"):
        yield "unanswered_no_data" if no_data.unanswered else "no_data"
    if uncharted := alerts.get("uncharted"):
        yield "unanswered_page" if uncharted.unanswered else "critical_value"
    if any(value.stuck_since is not None for value in tile.values):
        yield "stuck_sensor"
    # A mark that covers every finding stops every page, so only the wall can tell of a new one.
    if not ((known := tile.known.get("deterioration")) and known.findings):
        is_emergency = "deterioration" in tile.reasons and (tile.news2 or 0) >= NEWS2_EMERGENCY
        if is_emergency or any(value.critical for value in tile.values):
            yield "critical_value" if _is_recent(tile) else "watch"
    for condition, view in tile.conditions.items():
        # An open alert outlasts its level: a risk that dips, or data that stops, is no recovery.
        alert = alerts.get(condition)
        level = "alert" if alert else view.level
        unanswered = alert is not None and alert.unanswered
        if level in ("watch", "alert") and condition in tile.known:
            yield "known"
        elif level in ("unknown", "watch"):
            yield level
        elif level != "alert":
            continue
        elif alert and (alert.tier == "notice" or alert.verdict == "not_real"):
            yield "notice" if alert.tier == "notice" else "watch"
        elif condition != "deterioration":
            yield "unanswered_page" if unanswered else "page"
        elif view.level in ("watch", "alert") and _is_recent(tile):
            yield "unanswered_deterioration" if unanswered else "deterioration"
        else:
            yield "unanswered_earlier_deterioration" if unanswered else "earlier_deterioration"
