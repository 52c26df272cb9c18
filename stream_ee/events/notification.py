"""What a webhook receives."""

from datetime import UTC, datetime, tzinfo
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, Field

from stream_ee.clinical.condition import DEPARTURE, TECHNICAL, Condition, default_label
from stream_ee.clinical.paging import Tier
from stream_ee.events.care_units import bed_in_words
from stream_ee.events.inputs import VERDICTS, Verdict


def sent_id(id: str, shard: str | None) -> str:
    """The `webhook-id`. Two shards' ids can be alike, and a receiver drops a repeated one."""
    return f"{id}-{sha256(shard.encode()).hexdigest()[:8]}" if shard else id


class AlertData(BaseModel):
    id: str
    subject: str | None = None
    stay: int | None = None
    bed: str | None = None
    unit: str | None = None
    condition: Condition = Field(examples=["deterioration", "sepsis", "aki", *TECHNICAL, "test"])
    label: str = Field("", description="The condition in words.")
    tier: Tier = Field("page", description="A page should wake someone. A notice can wait.")
    also: list[str] = Field([], description="The labels of the subject's other alerts.")
    risk: float | None = None
    kdigo_stage: int | None = None
    time: str = Field(description="The time of the reading that `risk` and `reasons` are about.")
    age_seconds: int = Field(0, description="How old that reading was at this change.")
    reasons: list[str]
    raised_time: str | None = Field(None, description="The time of the reading that raised it.")
    raised_reasons: list[str] = Field([], description="What it was raised for. They never change.")
    model: str | None = None
    simulated: bool = Field(False, description="The model was trained on simulated data.")
    by: str | None = Field(None, description="The person who caused this change, if one did.")
    note: str = Field("", description="Why this change happened, or that person's note.")
    verdict: Verdict | None = Field(None, description="What the last acknowledgement said.")
    snoozed_until: str | None = None
    url: str | None = Field(None, description="Opens this alert. It asks its reader to sign in.")
    shard: str | None = Field(
        None,
        description="Only from a shard. Ids and subjects are unique only within one.",
        exclude_if=lambda shard: shard is None,
    )


class Notification(BaseModel):
    type: Literal["alert.raised", "alert.escalated", "alert.acknowledged", "alert.resolved", "test"]
    timestamp: str
    data: AlertData

    def title(self) -> str:
        return f"{self._event()} ({self.data.shard})" if self.data.shard else self._event()

    def _event(self) -> str:
        data = self.data
        if self.type == "test":
            return "Test notification"
        if data.condition == "monitoring_stopped":
            return (
                "Monitoring is back" if self.type == "alert.resolved" else "Monitoring has stopped"
            )
        change = self.type.replace("alert.", "notice " if data.tier == "notice" else "alert ")
        what = f"{data.label or default_label(data.condition)} {change}"
        about = ", ".join(
            filter(None, [data.subject, data.unit, data.bed and bed_in_words(data.bed)])
        )
        return f"{what}: {about}" if about else what

    def lines(self, zone: tzinfo = UTC) -> list[str]:
        """The details for a person to read, with times in `zone`."""

        def clock(time: str | None) -> str:
            if time is None:
                return "an unknown time"
            local = datetime.fromisoformat(time).astimezone(zone)
            return f"{local:%H:%M %Z} on {local.day} {local:%b}"

        data = self.data
        present = [f"risk {data.risk:.0%} at {clock(data.time)}"] if data.risk is not None else []
        if data.condition in ("deterioration", DEPARTURE):
            present = [f"reading of {clock(data.time)}"]
        present += data.reasons
        if data.raised_reasons and data.raised_reasons != data.reasons:
            first = "; ".join(data.raised_reasons)
            present.append(f"raised at {clock(data.raised_time)} for: {first}")
        present += [f"also at alert: {', '.join(data.also)}"] if data.also else []
        lines = [
            VERDICTS[data.verdict] if data.verdict and self.type == "alert.acknowledged" else "",
            data.note,
            f"by {data.by}" if data.by else "",
            f"snoozed until {clock(data.snoozed_until)}" if data.snoozed_until else "",
            # A resolution repeats the old risk and reasons, which would read as the present ones.
            *([] if self.type == "alert.resolved" else present),
            "model trained on simulated data" if data.simulated else "",
            data.url or "",
        ]
        return [line for line in lines if line]
