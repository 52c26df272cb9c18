"""Turns one request's results into readings, given the results that came before."""

from stream_ee.clinical.profile import Named
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Reading
from stream_ee.events.observation import ChannelValue
from stream_ee.events.readings import readings_of
from stream_ee.events.resolver import Resolver
from stream_ee.formats.fhir.records import Result, ResultStatus
from stream_ee.formats.fhir.versions import Moment, Versions
from stream_ee.store.fhir_records import FhirRecords


class ReadingChanges:
    def __init__(self, resolver: Resolver, stored: FhirRecords, results: list[Result]) -> None:
        self._resolver = resolver
        moments = {(each.subject, each.time) for each in results if each.subject}
        for each in results:
            if each.status >= ResultStatus.CORRECTED:
                moments.update(stored.find(Result, each.id))
        known = [pair for moment in moments for pair in stored.of(Result, *moment).items()]
        self._before, self._after = Versions(known), Versions(known)
        self._changed: dict[Moment, list[Result]] = {}

    def add(self, result: Result) -> None:
        for each in self._after.add(result):
            self._changed.setdefault((each.subject, each.time), []).append(each)

    def records(self) -> list[tuple[Result, bool]]:
        """A first result with no value is not kept, as it may be all that names its subject."""
        return [
            (result, self._after.at[moment][result])
            for moment, results in self._changed.items()
            for result in results
            if result.values or result.status >= ResultStatus.CORRECTED or self._before.at[moment]
        ]

    def readings(self, now: Millis) -> list[Reading]:
        """Only what has changed, so a value that was voided on the ward page stays voided."""
        return [each for moment in self._changed for each in self._readings(moment, now)]

    def _readings(self, moment: Moment, now: Millis) -> list[Reading]:
        before, after = self._standing(self._before, moment), self._standing(self._after, moment)
        revisions = [
            each for each in self._changed[moment] if each.status >= ResultStatus.CORRECTED
        ]
        revised = {channel for each in revisions for channel in each.channels}
        earlier = {channel for each in self._before.at[moment] for channel in each.channels}
        earlier |= before.keys()
        new = {n: v for n, v in after.items() if n not in before or v[:4] != before[n][:4]}
        # A revision of something that never came as FHIR may be about a value from elsewhere.
        withdrawn = (before.keys() | (revised - earlier)) - after.keys()
        corrected = now if withdrawn or new.keys() & (earlier | revised) else None
        return readings_of(*moment, new.values(), map(Named, sorted(withdrawn)), corrected)

    def _standing(self, versions: Versions, moment: Moment) -> dict[str, ChannelValue]:
        """The rivals are settled here, so the chart need not know which is second best."""
        values = versions.standing(self._resolver, moment, [])
        return {name: each._replace(rank=1) for name, each in values.items()}
