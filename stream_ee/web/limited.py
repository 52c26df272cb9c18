"""The backend as it appears to a user who is limited to some care units."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from fastapi import HTTPException

from stream_ee.clinical.condition import Condition
from stream_ee.engine.alert import Alert
from stream_ee.engine.chart import Chart
from stream_ee.engine.subject import Subject
from stream_ee.events.care_units import is_among
from stream_ee.store.history import LAST, DeliveryFilter, History
from stream_ee.web.backend import Backend, Health

T = TypeVar("T")

_UNCHANGED = {
    *("pipeline", "validator", "shadow", "expected_interval", "drift", "user", "audit"),
    *("is_monitored", "shard"),
    "track_record",  # It holds totals, and names nobody.
    # `Session` checks each event first, and a delivery is looked up before it is retried.
    *("submit", "retry"),
}
_NO_DETAIL = "There is a problem. A user who sees every unit can read what it is."


class LimitedBackend:
    """Another unit's subject looks as if it did not exist.

    A method that is neither narrowed here nor listed as unchanged is refused, so that a new one
    cannot give anything away.
    """

    def __init__(self, whole: Backend, units: Sequence[str]) -> None:
        self._whole, self._units = whole, units

    def __getattr__(self, name: str) -> Any:
        if name not in _UNCHANGED:
            raise HTTPException(403, "Only a user who sees every unit may do that.")
        return getattr(self._whole, name)

    def health(self) -> Health:
        health = self._whole.health()
        return health._replace(
            # A source's fault may quote a message, whoever it was about.
            sources=[
                each._replace(fault=each.fault and _NO_DETAIL, warning=each.warning and _NO_DETAIL)
                for each in health.sources
            ],
            destinations=[
                each
                for each in health.destinations
                if any(is_among(unit, each.units) for unit in self._units)
            ],
        )

    def subjects(self) -> Collection[Subject]:
        return [each for each in self._whole.subjects() if is_among(each.unit, self._units)]

    def subject(self, name: str) -> Subject | None:
        subject = self._whole.subject(name)
        return subject if subject and is_among(subject.unit, self._units) else None

    def open_alert(self, subject: str | None, condition: Condition) -> Alert | None:
        return self._if_shown(self._whole.open_alert(subject, condition))

    def find_open_alert(self, id: str) -> Alert | None:
        return self._if_shown(self._whole.find_open_alert(id))

    def unmonitored_beds(self) -> list[Alert]:
        return [each for each in self._whole.unmonitored_beds() if self._if_shown(each)]

    async def chart(self, subject: str) -> Chart | None:
        chart = await self._whole.chart(subject)
        unit = chart.spans[-1].unit if chart and chart.spans else None
        return chart if is_among(unit, self._units) else None

    async def read(self, query: Callable[[History], T], hidden: Collection[str] = ()) -> T:
        own = self._units, [each.name for each in self.health().destinations]
        return await self._whole.read(lambda past: query(past.limited_to(*own)), hidden)

    async def send_test(self, by: str, destination: str | None = None) -> None:
        for each in self.health().destinations:
            if destination in (None, each.name):
                await self._whole.send_test(by, each.name)

    async def retry_all(self, destination: str | None = None) -> None:
        wanted = DeliveryFilter(undelivered=True)
        for delivery in await self.read(lambda past: past.deliveries(wanted, LAST, LAST)):
            if destination in (None, delivery.destination):
                await self._whole.retry(delivery.seq)

    def _if_shown(self, alert: Alert | None) -> Alert | None:
        if alert and alert.subject:
            return alert if self.subject(alert.subject) else None
        return alert if alert and (not alert.unit or is_among(alert.unit, self._units)) else None
