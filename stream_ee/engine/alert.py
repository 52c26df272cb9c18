"""An alert, and one step in its life."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, NamedTuple, TypeAlias

from stream_ee.clinical.condition import TECHNICAL, Condition, default_label
from stream_ee.clinical.paging import Tier
from stream_ee.clinical.time import MINUTE, SECOND, Millis, in_words, iso
from stream_ee.engine.sending_bed import SendingBed
from stream_ee.events.inputs import Verdict
from stream_ee.events.notification import AlertData, Notification
from stream_ee.models.names import model_named

Kind: TypeAlias = Literal["raised", "escalated", "acknowledged", "resolved"]
State: TypeAlias = Kind | Literal["snoozed", "pending"]
"""A pending alert is yet to be raised, and may never be."""
Key: TypeAlias = tuple[str | None, str]
"""What there can be only one open alert for."""
Silence: TypeAlias = Literal["known", "comfort_care"]
Withheld: TypeAlias = Silence | Literal["shadow"]

UNANSWERED, SNOOZE_OVER, SHADOW_OVER = (
    "not acknowledged within",
    "the snooze has run out",
    "shadow mode has ended",
)
"""How the notes begin of pages that depend on what people did, and not on the readings."""

KNOWN, KNOWN_OVER, COMFORT_CARE, COMFORT_CARE_OVER = (
    "known: ",
    "no longer marked as known",
    "comfort care has begun",
    "comfort care has been withdrawn",
)
"""How the notes begin of changes that stop an alert's pages, or let them resume."""

OVERTAKEN = "That alert has just changed. Look at it again."
"""Why an answer to an earlier version of an alert is refused."""

OLD_READING = 10 * MINUTE
"""From this age, a page says how old its reading is."""


class Evidence(NamedTuple):
    """What an alert says, as of one reading."""

    time: Millis
    reasons: tuple[str, ...]
    risk: float | None = None
    kdigo_stage: int | None = None
    model: str | None = None
    simulated: bool = False
    replay_shift: Millis = 0
    """In a replay, how long after its own time the reading arrived."""
    rules: tuple[str, ...] = ()
    """The deterioration rules that are firing."""
    also: tuple[str, ...] = ()
    """The labels of the subject's other conditions that are at `alert`."""


class Hold(NamedTuple):
    """Why an alert is only a notice."""

    why: str
    covered_by: Condition | None = None
    """The subject's other alert, if that one's page stands for both."""
    is_treated: bool = False


@dataclass(slots=True)
class Alert:
    id: str
    subject: str | None
    condition: Condition
    raised: Millis
    onset: Millis
    """The time of the reading that raised it, where `raised` is on the arrival clock."""
    evidence: Evidence
    """What it was raised for. This never changes."""
    stay: int | None = None
    bed: str | None = None
    unit: str | None = None
    state: State = "raised"
    due: Millis | None = None
    """When it escalates, unless someone acts first."""
    silenced: Silence | None = None
    """Why it does not page, if it does not."""
    announced: bool = False
    escalated: bool = False
    """Whether those who get only escalations have heard of it."""
    history: tuple[Kind, ...] = ()
    latest: Evidence | None = None
    """How things stood at its last change, if that differs from `evidence`."""
    before_shadow: Evidence | None = None
    """What receivers were last told, if shadow mode has since hidden it from them."""
    sender: SendingBed | None = None
    """The bed that an `unmonitored` alert is about."""
    label: str = ""
    """The profile's, for a clinical condition."""
    hold: Hold | None = None
    """None for a page. Once it has paged, it is a page until it resolves."""
    verdict: Verdict | None = None
    """What was said of it since it last paged."""

    @property
    def tier(self) -> Tier:
        return "notice" if self.hold else "page"

    @property
    def version(self) -> int:
        return len(self.history)

    @property
    def is_clinical(self) -> bool:
        return self.condition not in TECHNICAL

    @property
    def key(self) -> Key:
        return bed_key(self.sender.place) if self.sender else (self.subject, self.condition)

    @property
    def current(self) -> Evidence:
        return self.latest or self.evidence


def about(reason: str) -> str:
    """What tells a reason from others, while its details change."""
    return reason.partition(": ")[0]


def bed_key(place: str) -> Key:
    return None, f"unmonitored {place}"


def alert_id(about: str | None, condition: Condition, time: Millis, ordinal: int) -> str:
    """The ordinal tells apart two alerts that the same reading time raised."""
    return sha256(f"{about}\n{condition}\n{time}\n{ordinal}".encode()).hexdigest()[:20]


class Change(NamedTuple):
    alert: Alert
    """As it stood just after the change."""
    kind: Kind
    at: Millis
    by: str | None = None
    note: str = ""
    withheld: Withheld | None = None
    """Why nobody was notified, if nobody was."""

    @property
    def id(self) -> str:
        """The notification's `webhook-id`."""
        return f"{self.alert.id}-{self.kind}-{self.alert.history.count(self.kind)}"

    @property
    def is_page(self) -> bool:
        """Whether it asks to wake someone, which it does unless it is `withheld`."""
        return self.kind in ("raised", "escalated") and self.alert.tier == "page"

    def notification(self) -> Notification:
        alert, note = self.alert, self.note
        told = alert.before_shadow or alert.current
        age = max(self.at - told.time - told.replay_shift, 0)
        is_news = self.kind in ("raised", "escalated") and alert.is_clinical
        if is_news and age >= OLD_READING:
            note = "; ".join(filter(None, [note, f"the reading is {in_words(age)} old"]))
        data = AlertData(
            id=alert.id,
            subject=alert.subject,
            stay=alert.stay,
            bed=alert.bed,
            unit=alert.unit,
            condition=alert.condition,
            label=alert.label or default_label(alert.condition),
            tier=alert.tier,
            also=list(told.also),
            risk=told.risk,
            kdigo_stage=told.kdigo_stage,
            time=iso(told.time),
            age_seconds=age // SECOND,
            reasons=list(told.reasons),
            raised_time=iso(alert.evidence.time),
            raised_reasons=list(alert.evidence.reasons),
            model=model_named(told.model),
            simulated=told.simulated,
            by=self.by,
            note=note,
            verdict=alert.verdict,
            snoozed_until=iso(alert.due) if alert.due and alert.state == "snoozed" else None,
        )
        return Notification.model_validate(
            {"type": f"alert.{self.kind}", "timestamp": iso(self.at), "data": data}
        )
