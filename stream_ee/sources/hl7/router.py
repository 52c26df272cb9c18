"""Decides whose readings a message holds, and what an ADT message changes.

Each method returns a `RoutingPlan`, and changes nothing itself. The plan's events and its
changes to the census are then stored together.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Discharge, Event, Marker, Reading, Unusable
from stream_ee.events.validation import Problem
from stream_ee.formats.hl7 import movements
from stream_ee.formats.hl7.mapping import AdtEvent, Merge, Results
from stream_ee.formats.hl7.movements import Movements, Occupancy
from stream_ee.formats.hl7.site import Site
from stream_ee.sources.hl7 import charts
from stream_ee.store.census import Census


@dataclass
class RoutingPlan:
    subject: str | None = None
    events: list[Event] = field(default_factory=list)
    writes: list[partial[None]] = field(default_factory=list)
    """The changes to the census."""
    problems: list[Problem] = field(default_factory=list)
    error: Problem | None = None
    """Why nothing in the message could be used."""


class Router:
    def __init__(self, census: Census, site: Site, profile: Profile) -> None:
        self._census, self._site, self._channels = census, site, list(profile.channels)

    def results(self, results: Results, now: Millis) -> RoutingPlan | None:
        """None if they are about someone, or some bed, outside the site's units."""
        if results.subject:
            plan = self._of_patient(results, self._census.survivor(results.subject))
        elif not results.location.unit or self._site.includes(results.location):
            plan = self._of_bed(results, results.location.key or "", now)
        else:
            plan = None
        if plan:
            plan.problems += results.problems
            if results.problems and not results.readings and not results.markers:
                plan.error = results.problems[0]
                if plan.subject and self._census.has_stay(plan.subject):
                    plan.events.append(Unusable(subject=plan.subject, reason=plan.error.text))
        return plan

    def adt_event(self, event: AdtEvent, control_id: str, now: Millis) -> RoutingPlan:
        census = self._census
        subject = census.survivor(event.subject)
        digest = hashlib.sha256(f"{control_id} {event.movement!r}".encode()).digest()[:16]
        if census.has_received(subject, digest):
            return RoutingPlan()
        old = census.movements(subject)
        new = movements.with_movement(old, event.movement, census.has_stay(subject))
        if not new:
            return RoutingPlan()
        plan = RoutingPlan(subject, problems=event.problems)
        plan.writes.append(partial(census.receive, subject, digest))
        if new != old:
            self._move(plan, subject, old, new, now)
        return plan

    def merge(self, merge: Merge, now: Millis) -> RoutingPlan:
        """The surviving id gets the retired one's values, markers and movements."""
        census = self._census
        retired, subject = census.survivor(merge.retired), census.survivor(merge.subject)
        if reverses_a_merge := merge.retired == subject != merge.subject:
            subject = merge.subject
        if retired == subject or not (census.is_known(retired) or census.is_known(subject)):
            return RoutingPlan()
        chart, plan = census.chart(retired), RoutingPlan(subject)
        if reverses_a_merge and (ended := census.chart(subject).last_discharge):
            plan.events.append(Discharge(subject=subject, time=ended, cancelled=True))
        own, others = census.movements(subject), census.movements(retired)
        arrivals, departures = _notes_to_send(subject, own, both := movements.merged(own, others))
        plan.events += arrivals + departures
        if not others and not census.has_stay(subject):
            ends = [span.last for span in chart.spans if span.discharged]
            plan.events += [Discharge(subject=subject, time=time) for time in ends]
        old = movements.occupancies(subject, own) + movements.occupancies(retired, others)
        new = movements.occupancies(subject, both)
        taken = self._reassign(plan, old, new, now, {retired: subject})
        # A value that was once voided there must not pass for a duplicate.
        corrected = now if census.has_voids(subject) else None
        plan.events += charts.copies(chart, self._channels, subject, corrected, taken[retired])
        for span in chart.spans:
            plan.events += [Marker(subject=subject, time=t, label=text) for t, text in span.markers]
        if chart.spans:
            plan.events += charts.retire(chart, f"merged into {subject}", now)
        plan.events += _notes_to_send(retired, others, [])[0]
        if others:
            plan.writes.append(partial(census.set_movements, retired, []))
            plan.writes.append(partial(census.set_movements, subject, both))
        plan.writes.append(partial(census.merge, subject, retired))
        return plan

    def _of_patient(self, results: Results, subject: str) -> RoutingPlan | None:
        events: list[Reading | Marker] = [*results.readings, *results.markers]
        if subject != results.subject:
            events = [each.model_copy(update={"subject": subject}) for each in events]
        if not (self._site.includes(results.location) or self._census.has_stay(subject)):
            # A result may come back after its patient has left.
            events = [each for each in events if self._census.was_in_unit(subject, each.time)]
            if not events:
                return None
        return RoutingPlan(subject, list(events))

    def _of_bed(self, results: Results, bed: str, now: Millis) -> RoutingPlan:
        readings = results.readings
        in_bed = self._census.in_bed(bed, readings[0].time if readings else now)
        plan = RoutingPlan(None if readings else movements.occupant(in_bed, now))
        for reading in readings:
            subject = movements.occupant(in_bed, reading.time)
            plan.writes.append(partial(self._census.keep, bed, reading, subject, now))
            if subject:
                plan.subject = subject
                plan.events.append(reading.model_copy(update={"subject": subject}))
            else:
                shared = any(each.first <= reading.time < each.end for each in in_bed)
                why = "two patients were said to be" if shared else "nobody was"
                text = f"a reading was held, as {why} in the bed {bed} at its time"
                plan.problems.append(Problem("held", text))
        return plan

    def _move(
        self, plan: RoutingPlan, subject: str, old: Movements, new: Movements, now: Millis
    ) -> None:
        arrivals, departures = _notes_to_send(subject, old, new)
        plan.events += arrivals
        was, will_be = (movements.occupancies(subject, each) for each in (old, new))
        self._reassign(plan, was, will_be, now, {})
        # A discharge comes last, once the readings that were not this subject's have gone.
        plan.events += departures
        plan.writes.append(partial(self._census.set_movements, subject, new))

    def _reassign(
        self,
        plan: RoutingPlan,
        old: list[Occupancy],
        new: list[Occupancy],
        now: Millis,
        renamed: dict[str, str],
    ) -> dict[str, set[tuple[Millis, str]]]:
        """Give the readings from each bed to whoever is now known to have been in it.

        Returns the time and channel of each value that is taken from a subject.
        """
        taken: dict[str, set[tuple[Millis, str]]] = defaultdict(set)
        given: list[Reading] = []
        changes: list[tuple[str | None, int]] = []
        moved = {each.subject for each in old}
        for bed, (first, end) in _changed_times(old, new).items():
            in_bed = [each for each in self._census.in_bed(bed, first) if each.subject not in moved]
            in_bed += [each for each in new if each.bed == bed]
            for kept in self._census.readings(bed, first, end):
                was = kept.subject and renamed.get(kept.subject, kept.subject)
                if (subject := movements.occupant(in_bed, kept.time)) == was:
                    continue
                reading = kept.reading
                changes.append((subject, kept.seq))
                if kept.subject:
                    taken[kept.subject].update((kept.time, name) for name in reading.values)
                if subject:
                    # A value that returns to a chart would otherwise pass for a duplicate.
                    corrected = now if was or kept.moved else reading.corrected
                    update = {"subject": subject, "corrected": corrected, "backfill": True}
                    given.append(reading.model_copy(update=update))
        for name, values in taken.items():
            if values and name not in renamed:
                reason = "ADT says that the patient was not in the bed that it came from"
                plan.events += charts.voids(
                    self._census.chart(name), self._channels, values, reason
                )
        plan.events += sorted(given, key=lambda each: each.time)
        plan.writes.append(partial(self._census.reassign, changes))
        return taken


def _notes_to_send(subject: str, old: Movements, new: Movements) -> tuple[list[Event], list[Event]]:
    """New admissions and what is cancelled, then new discharges."""
    was, will_be = movements.notes(subject, old), movements.notes(subject, new)
    added = [note for note in will_be if note not in was]
    gone = [note.model_copy(update={"cancelled": True}) for note in was if note not in will_be]
    admissions = [note for note in added if not isinstance(note, Discharge)]
    return [*admissions, *gone], [note for note in added if isinstance(note, Discharge)]


def _changed_times(old: list[Occupancy], new: list[Occupancy]) -> dict[str, tuple[Millis, Millis]]:
    """For each bed, a period outside which its occupants are as they were."""
    edges: dict[str, set[tuple[str, Millis, bool]]] = defaultdict(set)
    for each in set(old) ^ set(new):
        if each.bed:
            edges[each.bed] ^= {(each.subject, each.first, True), (each.subject, each.end, False)}
    times = {bed: [time for _, time, _ in own] for bed, own in edges.items()}
    return {bed: (min(own), max(own)) for bed, own in times.items() if own}
