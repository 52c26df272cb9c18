"""The tile of a bed that sends and is not monitored."""

from pydantic import BaseModel, Field

from stream_ee.clinical.profile import Profile
from stream_ee.engine.alert import Alert
from stream_ee.engine.sending_bed import HeldValue
from stream_ee.events.problem import is_critical
from stream_ee.web.views.alert import AlertView, alert_view
from stream_ee.web.views.time import Time
from stream_ee.web.views.urgency import Rank, top_of


class BedValue(BaseModel):
    channel: str
    time: Time
    text: str = Field(description="As the ward writes it, without the unit.")
    critical: bool


class BedTile(BaseModel):
    id: str
    bed: str | None
    unit: str | None
    rank: Rank
    urgency: int = Field(description="As in a `Tile`. The bed comes first within its rank.")
    cause: str
    advice: str
    sending: bool = Field(description="False if only a critical value is left to be answered.")
    values: list[BedValue] = Field(description="Each channel's latest, and its last critical one.")
    alert: AlertView | None = Field(description="Null until someone is paged.")


def bed_tile(profile: Profile, alert: Alert) -> BedTile:
    bed = alert.sender
    assert bed
    critical = [(name, value) for name, (value, _) in bed.critical.items()]
    latest = [(name, bed.values[name]) for name in profile.channels if name in bed.values]
    view = None if alert.state == "pending" else alert_view(alert, ())
    rank: Rank = "no_data"
    if critical:
        rank = "deterioration" if view and view.unanswered else "critical_value"
    return BedTile(
        id=alert.id,
        bed=alert.bed,
        unit=alert.unit,
        rank=rank,
        urgency=top_of(rank),
        cause=bed.cause,
        advice=bed.advice,
        sending=bed.heard is not None,
        values=[
            _value(profile, *each, each in critical) for each in dict.fromkeys(critical + latest)
        ],
        alert=view,
    )


def _value(profile: Profile, name: str, held: HeldValue, has_paged: bool) -> BedValue:
    text = f"{held.bound}{held.value:g}" if held.bound else profile.channels[name].show(held.value)
    critical = has_paged or is_critical(profile, name, held.value)
    return BedValue(channel=name, time=held.time, text=text, critical=critical)
