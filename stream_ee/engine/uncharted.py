"""When someone is told of a value that might have paged, and that is on no chart."""

from stream_ee.clinical.time import HOUR, Millis
from stream_ee.engine.active_alerts import ActiveAlerts
from stream_ee.engine.alert import Alert, Evidence
from stream_ee.engine.subject import Subject

QUIET = 6 * HOUR
"""An acknowledged alert stays open this long after its last page, as a monitor repeats itself."""

_MOST_REASONS = 10


def tell(alerts: ActiveAlerts, subject: Subject | None, reason: str, now: Millis) -> bool:
    """Page, unless the open alert is already about the same thing. Says whether it was news."""
    if "deterioration" in alerts.shadow:
        return False
    alert = alerts.open.get((subject.name if subject else None, "uncharted"))
    if alert is None:
        alerts.begin(subject, "uncharted", Evidence(now, (reason,)), now)
        return True
    told = alert.current.reasons
    if alert.known or len(told) >= _MOST_REASONS or _about(reason) in map(_about, told):
        return False
    evidence = Evidence(now, (reason, *told))
    if subject:
        alerts.update(alert, subject, evidence)
    else:
        alert.latest = evidence
    alerts.escalate(alert, now, "another value is not on the chart")
    return True


def is_over(alert: Alert, now: Millis) -> bool:
    """No reading can show that such a value has been dealt with, so only a person ends it."""
    answered = alert.state == "acknowledged" or alert.known
    return alert.condition == "uncharted" and answered and now - alert.current.time >= QUIET


def _about(reason: str) -> str:
    return reason.partition(": ")[0]
