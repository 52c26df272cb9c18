"""The words that the page shows in each row of a list, so that any of them finds that row.

The page words its rows itself, and a browser test searches for each word that it shows.
"""

from collections.abc import Collection, Iterator

from stream_ee.clinical.condition import default_label
from stream_ee.clinical.profile import Profile
from stream_ee.engine.alert import Alert
from stream_ee.events.inputs import VERDICTS
from stream_ee.events.notification import Notification
from stream_ee.models.names import model_named
from stream_ee.store.history import History, RefusalGroup, StoredDelivery
from stream_ee.web.views.alert import change_views

Words = Iterator[str | None]

_WITHHELD = {
    "shadow": "not sent: shadow mode",
    "known": "not sent: known",
    "comfort_care": "not sent: comfort care",
}
_SILENCED = {"known": "known", "comfort_care": "not paging"}
_DELIVERY_STATES = {
    "pending": "waiting",
    "rerouted": "sent elsewhere",
    "superseded": "replaced by a later one",
    "withheld": _WITHHELD["shadow"],
}


def alert_words(history: History, profile: Profile, shadow: Collection[str], alert: Alert) -> Words:
    yield from (
        alert.condition,
        profile.labels.get(alert.condition, default_label(alert.condition)),
    )
    yield from (alert.subject or (alert.bed and "No subject"), alert.unit)
    yield from (alert.bed and f"bed {alert.bed}", _state(alert, shadow))
    yield from (alert.hold and f"No page: {alert.hold.why}", model_named(alert.evidence.model))
    yield from ("began", alert.latest and "Later, at")
    for evidence in filter(None, (alert.evidence, alert.latest)):
        yield from evidence.reasons
        if evidence.risk is not None:
            yield f"risk {evidence.risk:.{int(evidence.risk < 0.0995)}%}"
    for change in change_views(history.changes(alert)):
        yield from (change.happened, change.by and f"by {change.by}", change.detail)
        yield from ("until" if change.until else None, change.verdict and VERDICTS[change.verdict])
        yield change.withheld and _WITHHELD[change.withheld]


def delivery_words(delivery: StoredDelivery) -> Words:
    notification = Notification.model_validate_json(delivery.body)
    yield from (notification.title(), notification.data.condition, delivery.destination)
    yield from (delivery.state, _DELIVERY_STATES.get(delivery.state), str(delivery.attempts))
    yield delivery.error


def refusal_words(profile: Profile, with_payload: bool, refusal: RefusalGroup) -> Words:
    yield from (refusal.source, refusal.subject, refusal.reason)
    yield refusal.payload.decode(errors="replace") if with_payload else None
    yield f"{refusal.count:,} times since" if refusal.count > 1 else None
    # A reason begins with a channel's name, such as `hr`, where the page shows its label.
    if channel := profile.channels.get(refusal.reason.partition(" ")[0]):
        yield channel.label


def _state(alert: Alert, shadow: Collection[str]) -> str:
    if alert.state == "resolved":
        return alert.state
    if alert.silenced:
        return _SILENCED[alert.silenced]
    if alert.condition in shadow:
        return "in shadow"
    if alert.state == "raised":
        return "notice" if alert.tier == "notice" else "unacknowledged"
    return "snoozed to" if alert.state == "snoozed" else alert.state
