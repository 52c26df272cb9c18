"""Folds events into state. The same events give the same result, whatever the batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import MINUTE, SECOND, Millis, in_words
from stream_ee.engine import handover, split_readings, uncharted
from stream_ee.engine.active_alerts import LONGEST_SNOOZE, ActiveAlerts
from stream_ee.engine.alert import (
    OVERTAKEN,
    SHADOW_OVER,
    SNOOZE_OVER,
    UNANSWERED,
    Alert,
    Change,
    Evidence,
)
from stream_ee.engine.chart import Chart
from stream_ee.engine.doubtful_hour import settled
from stream_ee.engine.faults import FaultRules
from stream_ee.engine.no_data import NoDataRules
from stream_ee.engine.rule_state import RuleState
from stream_ee.engine.rules import ClinicalRules
from stream_ee.engine.subject import Subject, View
from stream_ee.engine.unmonitored import UnmonitoredRules
from stream_ee.engine.uptime import UptimeClock
from stream_ee.events.inputs import (
    BROKER,
    HL7,
    Acknowledge,
    Admission,
    ChartEvent,
    ClockStep,
    Entry,
    Handover,
    Marker,
    MarkKnown,
    Reading,
    Release,
    Retirement,
    SourceDown,
    SourceUp,
    Start,
    Tick,
    Uncharted,
    Unmonitored,
    Unusable,
)
from stream_ee.models.pipeline import Pipeline

MOST_SUBJECTS = 50_000
CROWD = 1200
"""With more subjects than this, a short stay's features are worked out afresh, to save memory."""

_LINGER = 5 * SECOND
"""How long a discharged subject is held, so that a run of late messages loads it once."""


class Timing(NamedTuple):
    escalate_after: Millis = 15 * MINUTE
    broker_grace: Millis = 10 * SECOND
    expected_interval: Millis | None = None
    """Instead of the profile's."""


class Issued(NamedTuple):
    subject: str
    stay: int
    assessment: Assessment
    arrived: Millis
    model: str


class _Step(NamedTuple):
    """An event that is on its chart, if it has one, and waits for the rules to run."""

    entry: Entry
    view: View | None = None
    corrects: bool = False
    looks_back: bool = False
    """Its rules may read the chart, which must not move on before then."""


@dataclass
class BatchResult:
    """Everything that a batch of events changed, for one transaction to store."""

    journal: list[Entry] = field(default_factory=list)
    issued: list[Issued] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    moved: list[Alert] = field(default_factory=list)
    """The alerts that have gone over to another subject, in a merge."""
    noted: dict[str, Alert] = field(default_factory=dict)
    """By id, the alerts that are different with no change that anyone is told of."""
    subjects: dict[str, Subject] = field(default_factory=dict)
    refused: list[tuple[Entry, str]] = field(default_factory=list)
    duplicates: int = 0


class Engine:
    def __init__(
        self,
        pipeline: Pipeline,
        timing: Timing,
        uptime: UptimeClock | None = None,
        alerts: Iterable[Alert] = (),
    ) -> None:
        self.pipeline, self.timing = pipeline, timing
        self.interval = timing.expected_interval or pipeline.profile.expected_interval
        self.uptime = uptime or UptimeClock()
        self.subjects: dict[str, Subject] = {}
        self.alerts = ActiveAlerts(pipeline.profile.labels, timing.escalate_after, alerts)
        self._clinical = ClinicalRules(pipeline, self.alerts, self.uptime)
        self._no_data = NoDataRules(pipeline.profile, self.alerts, self.uptime, self.interval)
        self._unmonitored = UnmonitoredRules(
            pipeline.profile, self.alerts, self.uptime, self.interval
        )
        self._faults = FaultRules(self.alerts)
        self._outage: Evidence | None = None

    def load(self, subjects: Sequence[Subject]) -> None:
        """Take back stored subjects. A discharged one must be loaded before its next event."""
        views = self.views(subjects)
        assessments = self._assess(views)
        for subject, view, latest in zip(subjects, views, assessments, strict=True):
            subject.view, subject.latest = view, latest
            self.subjects[subject.name] = subject

    def views(self, subjects: Sequence[Subject]) -> list[View]:
        """The slow part of `load`. It changes only these subjects, so a thread may do it first."""
        new = sum(subject.name not in self.subjects for subject in subjects)
        crowded = len(self.subjects) + new > CROWD
        return [subject.advance(self.pipeline, crowded) for subject in subjects]

    def reset(self, names: list[str], stored: list[Subject], alerts: Iterable[Alert]) -> None:
        """After `fold` has raised, forget what it did to these subjects and to the alerts."""
        self.alerts.open = {alert.key: alert for alert in alerts}
        self.alerts.changes, self.alerts.noted = [], {}
        for name in names:
            del self.subjects[name]
        self.load(stored)

    def has_open_stay(self, name: str) -> bool:
        return name in self.subjects and self.subjects[name].active

    def fold(self, entries: Iterable[Entry]) -> BatchResult:
        """Chart the events, predict once for them all, then run the rules after each in turn."""
        outcome = BatchResult(changes=self.alerts.changes, noted=self.alerts.noted)
        steps: list[_Step] = []
        looking_back: set[str] = set()
        entry = None
        for entry in entries:
            name = getattr(entry.event, "subject", None) or ""
            if name in looking_back:
                self._run(steps, outcome)
                steps, looking_back = [], set()
            try:
                step = self._chart(entry)
            except InputError as error:
                outcome.refused.append((entry, str(error)))
                continue
            if step is None:
                outcome.duplicates += 1
                continue
            steps.append(step)
            if step.looks_back:
                looking_back.add(name)
        self._run(steps, outcome)

        self.alerts.changes, self.alerts.noted = [], {}
        if entry and isinstance(entry.event, Tick):
            self._forget(entry.arrived, outcome)
        return outcome

    def follow(self, entry: Entry, view: View, latest: Assessment | None) -> None:
        """Run the rules after an event that was assessed elsewhere, and changed nothing earlier.

        Its subject must be held already. The next `fold` gives the changes to the alerts.
        """
        self._follow(entry, view, latest, False, BatchResult())

    def _chart(self, entry: Entry) -> _Step | None:
        event = entry.event
        if isinstance(event, Unusable | Uncharted | Retirement | Handover) and event.subject:
            self._subject(event.subject, entry)
        if not isinstance(event, ChartEvent):
            return _Step(entry)
        subject = self._subject(event.subject, entry)
        if isinstance(event, Reading) and event.other_time:
            event = settled(self.pipeline.profile, subject.chart, event)
            entry = entry._replace(event=event)
        newest = subject.chart.columns.newest
        added = subject.chart.add(event, force=entry.by is not None)
        if added is None:
            return None
        time = event.time if isinstance(event, Reading) else None
        if added.event is not event:
            entry = entry._replace(event=added.event)
        view = subject.advance(self.pipeline, crowded=len(self.subjects) > CROWD)
        if newest is None or (time is not None and time > newest):
            return _Step(entry, view, added.corrects)
        # A step that has yet to run may raise an alert, but only one that is older than the newest
        # reading is reviewed against the chart.
        changes_the_past = added.corrects or time != newest
        unforeseen = changes_the_past and view.time != subject.view.time
        looks_back = unforeseen or self._clinical.would_review(subject, event)
        return _Step(entry, view, added.corrects, looks_back)

    def _subject(self, name: str, entry: Entry) -> Subject:
        if name not in self.subjects:
            if len(self.subjects) >= MOST_SUBJECTS:
                raise InputError(
                    f"{MOST_SUBJECTS:,} subjects have open stays, which is the limit. "
                    "Discharge those who have left."
                )
            self.subjects[name] = Subject(Chart(name, self.pipeline.profile), RuleState())
        subject = self.subjects[name]
        subject.touched = entry.arrived
        return subject

    def _assess(self, views: Sequence[View | None]) -> list[Assessment | None]:
        """With one prediction for all the views that have a reading."""
        scored = {
            i: (view.time, view.features)
            for i, view in enumerate(views)
            if view and view.time is not None and view.features is not None
        }
        found: dict[int, Assessment] = {}
        if scored:
            times, features = zip(*scored.values(), strict=True)
            found = dict(zip(scored, self.pipeline.assess(times, np.array(features)), strict=True))
        return [found.get(i) for i in range(len(views))]

    def _run(self, steps: Sequence[_Step], out: BatchResult) -> None:
        assessments = self._assess([step.view for step in steps])
        for (entry, view, corrects, _), latest in zip(steps, assessments, strict=True):
            try:
                if view:
                    self._follow(entry, view, latest, corrects, out)
                elif not self._react(entry, out):
                    continue
                out.journal.append(entry)
            except InputError as error:
                out.refused.append((entry, str(error)))

    def _follow(
        self, entry: Entry, view: View, latest: Assessment | None, corrects: bool, out: BatchResult
    ) -> None:
        event = entry.event
        assert isinstance(event, ChartEvent)
        subject = out.subjects[event.subject] = self.subjects[event.subject]
        if latest and view.span:
            read = isinstance(event, Reading) and event.time >= view.span.first
            if read or latest != subject.latest:
                model = self.pipeline.name
                out.issued.append(
                    Issued(subject.name, view.span.number, latest, entry.arrived, model)
                )
        if split_readings.completes(subject.state, entry):
            self._clinical.complete(subject, entry)
        newest, subject.view, subject.latest = subject.view.time, view, latest
        never_admitted = isinstance(event, Admission) and event.cancelled and not view.span
        if view.discharged or never_admitted:
            self.alerts.end_stay(subject, entry)
            return
        if view.span:
            self._no_data.follow(subject, entry, newest)
        self._clinical.follow(subject, entry, newest, corrects)

    def _react(self, entry: Entry, out: BatchResult) -> bool:
        """Handle an event that is not for a chart, and say whether it changed anything."""
        now = entry.arrived
        match entry.event:
            case Tick() as tick:
                return self._tick(tick, entry, out)
            case Acknowledge() as event:
                self._acknowledge(event, entry, out)
            case MarkKnown() as event:
                if event.subject not in self.subjects:
                    raise InputError(f"{event.subject} has no open stay.")
                self._clinical.mark(self.subjects[event.subject], event, entry)
                out.subjects[event.subject] = self.subjects[event.subject]
            case Unusable() as event:
                subject = self.subjects[event.subject]
                if not (self._no_data.refuse(subject, event, now) or event.future):
                    return False
                out.subjects[subject.name] = subject
            case Uncharted(subject=None, reasons=reasons):
                return uncharted.tell(self.alerts, None, reasons, now)
            case Uncharted(subject=str(name), reasons=reasons, transferred=transferred):
                subject = self.subjects[name]
                if subject.view.discharged:
                    # Someone may still be on the device. Only HL7 can tell that from a late report.
                    reasons = uncharted.after_discharge(subject, reasons)
                    comfort_care = subject.latest and subject.latest.comfort_care
                    is_wanted = entry.source != HL7 or (transferred and not comfort_care)
                    return is_wanted and uncharted.tell(self.alerts, None, reasons, now)
                if not uncharted.tell(self.alerts, subject, reasons, now):
                    return False
                self._no_data.expect(subject, now)
                out.subjects[name] = subject
            case Unmonitored() as event:
                return self._unmonitored.hear(event, now)
            case Release() as event:
                self._unmonitored.release(event, now)
            case Retirement() as event:
                subject = out.subjects[event.subject] = self.subjects[event.subject]
                handover.retire(self.alerts, subject, event, entry)
            case Handover() as event:
                subject = out.subjects[event.subject] = self.subjects[event.subject]
                out.moved += handover.take_over(self.alerts, subject, event, entry)
            case Start() as start:
                for subject in self.subjects.values():
                    if self._clinical.end_undeclared(subject, entry):
                        out.subjects[subject.name] = subject
                self._start(start, now)
            case ClockStep(by=by):
                self.alerts.postpone(by)
                self._outage = self._outage and self._outage._replace(time=self._outage.time + by)
            case SourceDown(source=source, reason=reason):
                self.uptime.pause(now, source)
                if source == BROKER:
                    self._outage = Evidence(self._outage.time if self._outage else now, (reason,))
            case SourceUp(source=source):
                self.uptime.resume(now, source)
                if source == BROKER:
                    self._outage = None
                    if down := self.alerts.open.get((None, "broker_down")):
                        self.alerts.resolve(down, now, "the broker is back")
        return True

    def _start(self, start: Start, now: Millis) -> None:
        if now < start.since:
            self.alerts.postpone(now - start.since)
        self.uptime.pause(start.since)
        self.uptime.resume(now)
        self.uptime.pause(now, BROKER)
        self._outage = Evidence(now, ("the broker has not answered since the start",))
        self.alerts.shadow = start.shadow
        handover.mend(self.alerts, self.subjects)
        for alert in self.alerts.open.values():
            is_withheld = alert.silenced or alert.condition in start.shadow
            if not (alert.announced or is_withheld or alert.state == "pending"):
                self.alerts.announce(self._updated(alert), now, SHADOW_OVER)

    def _tick(self, tick: Tick, entry: Entry, out: BatchResult) -> bool:
        now, changes = entry.arrived, self.alerts.changes
        before, uptime, changed = len(changes), self.uptime.time(now), False
        clocks = self._no_data.clocks(tick, now)
        for subject in self.subjects.values():
            waiting = subject.state.incomplete
            if waited := waiting is not None and waiting.until <= uptime:
                self._clinical.complete(subject, entry)
            if self._no_data.tick(subject, clocks, entry) or waited:
                out.subjects[subject.name], changed = subject, True
        changed |= self._unmonitored.tick(now)
        self._faults.tick(tick.faults, uptime, now)
        outage = self._outage
        down = outage and now - outage.time >= self.timing.broker_grace
        if outage and down and (None, "broker_down") not in self.alerts.open:
            self.alerts.begin(None, "broker_down", outage, now)
        for alert in list(self.alerts.open.values()):
            if uncharted.is_over(alert, now):
                self.alerts.resolve(alert, now, "it was answered, and nothing new has come since")
            elif alert.due is not None and alert.due <= now and not self._is_calm(alert, now):
                unanswered = f"{UNANSWERED} {in_words(self.timing.escalate_after)}"
                note = SNOOZE_OVER if alert.state == "snoozed" else unanswered
                self.alerts.escalate(self._updated(alert), now, note)
        # By id, since the order in which subjects are held does not outlast a restart.
        changes[before:] = sorted(changes[before:], key=lambda change: change.alert.id)
        return changed or len(changes) > before

    def _is_calm(self, alert: Alert, now: Millis) -> bool:
        """While the level is `low` there is nothing to wake a second person for."""
        if alert.subject and alert.is_clinical:
            return self.subjects[alert.subject].is_low(self.pipeline, alert.condition, now)
        return False

    def _acknowledge(self, event: Acknowledge, entry: Entry, out: BatchResult) -> None:
        alert = next((a for a in self.alerts.open.values() if a.id == event.alert), None)
        if alert is None or alert.state == "pending":
            raise InputError("That alert is not open.")
        if event.version not in (None, alert.version):
            raise InputError(OVERTAKEN)
        if event.snooze is not None and not 0 < event.snooze <= LONGEST_SNOOZE:
            raise InputError(f"A snooze lasts {in_words(LONGEST_SNOOZE)} at most.")
        if alert.silenced == "comfort_care":
            raise InputError("The subject has comfort care, so nothing pages.")
        if alert.silenced:
            raise InputError("That condition is marked as known, so it does not page.")
        alert.verdict = event.verdict or alert.verdict
        if event.verdict == "not_real" and alert.subject and alert.is_clinical:
            # Such a page stands for no other alert, and makes nothing later old news.
            subject = out.subjects[alert.subject] = self.subjects[alert.subject]
            subject.state.memory[alert.condition].paged_at = None
        self.alerts.acknowledge(
            self._updated(alert), entry.arrived, event.note, entry.by, event.snooze
        )

    def _updated(self, alert: Alert) -> Alert:
        if alert.subject:
            self._clinical.update(self.subjects[alert.subject], alert)
        return alert

    def _forget(self, now: Millis, out: BatchResult) -> None:
        self.subjects = {
            name: subject
            for name, subject in self.subjects.items()
            if subject.active or now - subject.touched < _LINGER or name in out.subjects
        }


def warm_up(pipeline: Pipeline) -> None:
    """Compile what a reading, a late one and an alert need, before a real one waits on it."""
    for predictor, spec in pipeline.models.values():
        predictor.contributions(row := np.zeros((1, len(spec.features))))
        predictor.log_odds(row)
    values, slot = dict.fromkeys(pipeline.profile.channels, 1.0), pipeline.profile.slot
    readings = (Reading(subject="-", time=n * slot, values=values) for n in (0, *range(2, 9), 1))
    ended = Marker(subject="-", time=5 * slot, label="baseline end")
    Engine(pipeline, Timing()).fold([*(Entry(0, each) for each in readings), Entry(0, ended)])
