"""An alert, and who did what to it."""

from collections.abc import Collection, Iterable, Iterator

from pydantic import BaseModel, Field

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.paging import Tier
from stream_ee.engine.alert import (
    COMFORT_CARE,
    COMFORT_CARE_OVER,
    KNOWN,
    KNOWN_OVER,
    Alert,
    Change,
    Kind,
    State,
    Withheld,
)
from stream_ee.events.inputs import Verdict
from stream_ee.models.names import model_named
from stream_ee.store.history import History
from stream_ee.web.issued import IssuedCache
from stream_ee.web.views.time import Time

_RESUMED = {KNOWN_OVER: "unmarked as known", COMFORT_CARE_OVER: "comfort care ended"}


class EvidenceView(BaseModel):
    time: Time
    risk: float | None
    kdigo_stage: int | None
    reasons: list[str]


class AlertView(BaseModel):
    id: str
    version: int = Field(description="Give it as `seen` when you answer the alert.")
    subject: str | None
    stay: int | None
    bed: str | None
    unit: str | None
    condition: Condition
    state: State
    tier: Tier = Field(description="A page wakes someone. A notice waits, and may become a page.")
    why_notice: str | None = Field(description="Why it is not a page. Null for a page.")
    verdict: Verdict | None = Field(description="The last one given since it was raised or paged.")
    raised: Time
    onset: Time = Field(description="The time of the reading that raised it.")
    due: Time | None = Field(description="When it pages again, unless someone acts first.")
    known: bool = Field(description="It does not page: it is marked as known, or `comfort_care`.")
    comfort_care: bool
    shadow: bool = Field(description="The condition is in shadow mode, so it does not page.")
    time: Time = Field(description="The time of the reading that `risk` and `reasons` are about.")
    risk: float | None
    kdigo_stage: int | None
    reasons: list[str] = Field(description="Those for which it was raised.")
    latest: EvidenceView | None = Field(description="As of its last change, if that differs.")
    model: str | None
    simulated: bool

    @property
    def unanswered(self) -> bool:
        return self.tier == "page" and self.state in ("raised", "escalated") and not self.known


class ChangeView(BaseModel):
    kind: Kind
    state: State
    tier: Tier = Field(description="A notice that becomes a page is `raised` again.")
    why_notice: str | None
    verdict: Verdict | None = Field(description="Only if this acknowledgement gave a new one.")
    at: Time
    by: str | None
    note: str
    happened: str = Field(description="In the ward's words, such as `marked as known`.")
    detail: str = Field(description="What there is to add to `happened`, which is often the note.")
    until: Time | None = Field(description="The end of the snooze that this change began.")
    withheld: Withheld | None = Field(description="Why nobody was notified.")


class AnsweredAlert(AlertView):
    changes: list[ChangeView]


class AlertHistory(AnsweredAlert):
    began: Time = Field(description="Since when the level had been watch or alert, unbroken.")


def alert_view(alert: Alert, shadow: Collection[str]) -> AlertView:
    own = {name: getattr(alert, name) for name in AlertView.model_fields if hasattr(alert, name)}
    own["latest"] = alert.latest and EvidenceView(**alert.latest._asdict())
    own["why_notice"] = alert.hold and alert.hold.why
    own |= {"known": bool(alert.silenced), "comfort_care": alert.silenced == "comfort_care"}
    evidence = alert.evidence._replace(model=model_named(alert.evidence.model))
    return AlertView(**own, **evidence._asdict(), shadow=alert.condition in shadow)


def answered_alert(alert: Alert, history: History, shadow: Collection[str]) -> AnsweredAlert:
    changes = list(change_views(history.changes(alert)))
    return AnsweredAlert(**dict(alert_view(alert, shadow)), changes=changes)


def alert_history(
    alert: Alert, history: History, issued: IssuedCache, shadow: Collection[str]
) -> AlertHistory:
    answered = answered_alert(alert, history, shadow)
    return AlertHistory(**dict(answered), began=issued.began(history, alert))


def change_views(changes: Iterable[Change]) -> Iterator[ChangeView]:
    before: Alert | None = None
    for change in changes:
        alert = change.alert
        happened, detail = _in_words(change, before)
        yield ChangeView(
            **change._asdict(),
            happened=happened,
            detail=detail,
            state=alert.state,
            tier=alert.tier,
            why_notice=alert.hold.why if alert.hold else None,
            until=alert.due if alert.state == "snoozed" else None,
            # An alert keeps its verdict through a colleague's snooze, who did not give it.
            verdict=None if before and alert.verdict == before.verdict else alert.verdict,
        )
        before = alert


def _in_words(change: Change, before: Alert | None) -> tuple[str, str]:
    """To the engine and to receivers, whatever stops the pages is an acknowledgement."""
    alert, note = change.alert, change.note
    if change.kind == "acknowledged" and alert.silenced:
        if note == COMFORT_CARE:
            return "comfort care started", ""
        if note.startswith(KNOWN):
            return "marked as known", note.removeprefix(KNOWN)
    if change.kind != "acknowledged" and note in _RESUMED:
        return _RESUMED[note], "page sent" if change.is_page and not change.withheld else ""
    if alert.state != "raised":
        return alert.state, note
    if alert.tier == "notice":
        return "still a notice" if before else "raised as a notice", note
    return "became a page" if before and before.tier == "notice" else "raised", note
