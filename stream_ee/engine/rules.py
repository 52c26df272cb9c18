"""When a subject's clinical alerts are raised, page again and resolve."""

from collections.abc import Collection

from stream_ee.clinical.assessment import Assessment, Reason
from stream_ee.clinical.condition import DEPARTURE, Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import Millis
from stream_ee.engine import split_readings
from stream_ee.engine.active_alerts import ActiveAlerts
from stream_ee.engine.alert import (
    COMFORT_CARE,
    COMFORT_CARE_OVER,
    KNOWN,
    KNOWN_OVER,
    Alert,
    Evidence,
)
from stream_ee.engine.evidence import evidence_of
from stream_ee.engine.hindsight import changed_from, find_grounds
from stream_ee.engine.paging import PagingPolicy
from stream_ee.engine.recovery import Recovery
from stream_ee.engine.rule_state import AlertMemory, Ended, Incomplete, Known
from stream_ee.engine.subject import Subject, View
from stream_ee.engine.uptime import UptimeClock
from stream_ee.engine.worsening import findings_of, forget_slips, worsened
from stream_ee.events.inputs import Admission, Entry, Event, MarkKnown, Reading, Void
from stream_ee.models.pipeline import Pipeline

_RECOVERED = {
    "deterioration": "values have stayed within limits",
    DEPARTURE: "values are back within its own normal",
}


class ClinicalRules:
    def __init__(self, pipeline: Pipeline, alerts: ActiveAlerts, uptime: UptimeClock) -> None:
        self._pipeline, self._alerts, self._uptime = pipeline, alerts, uptime
        self._profile, self._slot = pipeline.profile, pipeline.profile.slot
        self._policy, self._recovery = PagingPolicy(pipeline, alerts), Recovery(pipeline)

    def _reasons(self, view: View, condition: Condition) -> list[Reason]:
        assert view.features is not None
        return self._pipeline.explain(view.features, condition, view.bounds or {})

    def _findings(self, view: View, condition: Condition, reasons: list[Reason]) -> set[str]:
        if view.features is not None and self._profile.is_staged(condition):
            return self._pipeline.kidney_findings(view.features, condition)
        return findings_of(reasons)

    def _named(self, view: View, condition: Condition) -> list[Reason]:
        """The reasons that name findings. A model's name none, and are costly to work out."""
        return [] if condition in self._profile.conditions else self._reasons(view, condition)

    def follow(self, subject: Subject, entry: Entry, newest: Millis | None, corrects: bool) -> None:
        """Run after an event that changed the chart, whose newest reading was timed `newest`."""
        event, state, span = entry.event, subject.state, subject.view.span
        if span and state.known:
            state.known = {c: known for c, known in state.known.items() if known.time >= span.first}
        if span and state.ended:
            state.ended = {c: ended for c, ended in state.ended.items() if ended.time >= span.first}
        if isinstance(event, Admission) and span and event.time >= span.first - 1:
            for condition in () if event.cancelled else event.known:
                mark = MarkKnown(subject=subject.name, condition=condition, reason="on admission")
                self.mark(subject, mark, entry)
        for condition in list(state.memory):
            self._review(subject, condition, entry, corrects)
        if state.comfort_care != bool(subject.latest and subject.latest.comfort_care):
            self._switch_comfort_care(subject, entry)

        part = split_readings.may_be_a_part(state, entry, newest, corrects)
        if isinstance(event, Reading) and event.time == subject.view.time:
            state.arrived = entry.arrived
            self._policy.note_round(state, event)
            state.replay_shift = entry.arrived - event.time if event.replayed else 0
        waiting, state.incomplete, latest = state.incomplete, None, subject.latest
        if latest is None or not (state.memory or latest.has_alert):
            return
        measured = [
            *(waiting.measured if waiting else ()),
            *self._recovery.measured(subject, event),
        ]
        if part:
            has_paged = bool(waiting and waiting.has_paged)
            if not (has_paged or corrects):
                has_paged = self._page_at_once(subject, latest, entry, measured)
            until = self._uptime.time(entry.arrived) + split_readings.WAIT
            time = waiting.time if waiting else latest.time
            state.incomplete = Incomplete(until, time, sorted(set(measured)), has_paged)
        else:
            self._assess_all(subject, entry, measured)

    def _page_at_once(
        self, subject: Subject, latest: Assessment, entry: Entry, measured: Collection[str]
    ) -> bool:
        """Judge deterioration on part of a reading, if it cannot wait. Says whether that paged."""
        event, before = entry.event, len(self._alerts.changes)
        if latest.deterioration_level == "alert" and isinstance(event, Reading):
            reasons = [] if event.backfill else self._reasons(subject.view, "deterioration")
            if split_readings.cannot_wait(self._profile, subject.state, reasons, measured):
                self._assess(subject, "deterioration", latest, entry, measured)
        return len(self._alerts.changes) > before

    def complete(self, subject: Subject, entry: Entry) -> None:
        """Run the rules on a reading whose other parts they were waiting for."""
        waiting, subject.state.incomplete = subject.state.incomplete, None
        if waiting:
            self._assess_all(subject, entry, waiting.measured)

    def end_undeclared(self, subject: Subject, entry: Entry) -> bool:
        """Drop the conditions that have left the profile, and say whether the subject had any."""
        gone = sorted({*subject.state.memory, *subject.state.known} - self._profile.labels.keys())
        for condition in gone:
            self._alerts.end(subject, condition, entry, "the profile no longer has this condition")
            subject.state.known.pop(condition, None)
        return bool(gone)

    def would_review(self, subject: Subject, event: Event) -> bool:
        """Whether the event may take away the grounds of one of the subject's open alerts."""
        memory = subject.state.memory
        return any(changed_from(event) <= self._rests_on(subject, each) for each in memory)

    def _rests_on(self, subject: Subject, condition: Condition) -> Millis:
        revised = subject.state.memory[condition].revised
        return revised.time if revised else self._alerts.open[subject.name, condition].onset

    def mark(self, subject: Subject, mark: MarkKnown, entry: Entry) -> None:
        span, known = subject.view.span, subject.state.known
        if span is None or span.discharged:
            raise InputError(f"{subject.name} has no open stay.")
        if mark.condition not in self._profile.labels:
            raise InputError(f"The condition must be one of {', '.join(self._profile.labels)}.")
        if mark.known:
            within = subject.view.time or max(span.first, entry.arrived)
            findings = subject.findings(self._pipeline) if mark.condition == "deterioration" else []
            known[mark.condition] = Known(mark.reason, entry.by, within, entry.arrived, findings)
        else:
            known.pop(mark.condition, None)
        alert = self._alerts.open.get((subject.name, mark.condition))
        silence = subject.state.silence(mark.condition)
        if alert is None or alert.silenced == silence:
            return
        self.update(subject, alert)
        alert.silenced = silence
        if mark.known:
            self._alerts.acknowledge(alert, entry.arrived, KNOWN + mark.reason, entry.by)
        else:
            self._page_again(alert, entry, KNOWN_OVER)

    def _switch_comfort_care(self, subject: Subject, entry: Entry) -> None:
        """Stop the pages of the subject's open alerts, or let them resume."""
        state, now = subject.state, entry.arrived
        state.comfort_care = not state.comfort_care
        for condition in self._alerts.conditions:
            if (alert := self._alerts.open.get((subject.name, condition))) is None:
                continue
            self.update(subject, alert)
            alert.silenced = state.silence(condition)
            if condition in state.known:
                continue
            if state.comfort_care:
                self._alerts.acknowledge(alert, now, COMFORT_CARE, entry.by)
            elif alert.is_clinical and subject.is_low(self._pipeline, condition, now):
                alert.silenced = "comfort_care"  # So that the record says why nobody heard of it.
                self._alerts.end(subject, condition, entry, "the level is low after comfort care")
            else:
                self._page_again(alert, entry, COMFORT_CARE_OVER)

    def _page_again(self, alert: Alert, entry: Entry, note: str) -> None:
        was_paged = alert.announced and not alert.hold
        page = self._alerts.escalate if was_paged else self._alerts.announce
        page(alert, entry.arrived, note, entry.by)

    def update(self, subject: Subject, alert: Alert) -> None:
        """Give an alert the subject's present bed and, while the level is up, present reasons."""
        latest, condition, evidence = subject.latest, alert.condition, None
        if condition in subject.state.memory:
            evidence = subject.state.memory[condition].revised
            if latest and latest.level(condition) in ("watch", "alert"):
                reasons = self._reasons(subject.view, condition)
                evidence = self._evidence(subject, condition, latest, reasons)
        self._alerts.update(alert, subject, evidence)

    def _review(self, subject: Subject, condition: Condition, entry: Entry, corrects: bool) -> None:
        """End an alert whose stay is over, or that the corrected chart would never have raised."""
        alert, memory = self._alerts.open[subject.name, condition], subject.state.memory[condition]
        span, rests_on = subject.view.span, self._rests_on(subject, condition)
        if span and rests_on < span.first:
            self._alerts.end(subject, condition, entry, "a new stay has begun")
            return
        if changed_from(entry.event) <= rests_on:
            grounds = find_grounds(self._pipeline, subject, condition, min(alert.onset, rests_on))
            if grounds is None:
                self._alerts.end(subject, condition, entry, _why_groundless(entry))
                return
            reasons = self._reasons(grounds[0], condition)
            memory.revised = self._evidence(subject, condition, grounds[1], reasons, grounds[0])
            memory.causes = _channels(reasons)
        if corrects and (latest := subject.latest):
            findings = self._findings(subject.view, condition, self._named(subject.view, condition))
            first = (memory.revised or alert.evidence).risk
            forget_slips(memory, findings, max(latest.risk(condition) or 0, first or 0))

    def _assess_all(self, subject: Subject, entry: Entry, measured: Collection[str]) -> None:
        if latest := subject.latest:
            for condition in self._profile.labels:
                if condition in subject.state.memory or latest.level(condition) == "alert":
                    self._assess(subject, condition, latest, entry, measured)

    def _assess(
        self,
        subject: Subject,
        condition: Condition,
        latest: Assessment,
        entry: Entry,
        measured: Collection[str],
    ) -> None:
        level = latest.episode_level(condition)
        alert = self._alerts.open.get((subject.name, condition))
        memory = subject.state.memory.setdefault(condition, AlertMemory())
        starts = memory.episode.update(latest.time, level, self._slot)
        by_rule = condition == "deterioration"
        reasons = self._named(subject.view, condition) if level == "alert" else []
        findings = self._findings(subject.view, condition, reasons)
        worse = worsened(memory, self._profile, condition, latest, findings)

        known = subject.state.known.get(condition)
        if known and known.findings and not findings.issubset(known.findings):
            # Whoever knew of a fast heart did not know of this.
            del subject.state.known[condition]
            if alert and alert.silenced == "known":
                alert.silenced, memory.paged_at = None, latest.time
                evidence = self._remember(subject, condition, latest, reasons)
                self._alerts.update(alert, subject, evidence)
                self._page_again(alert, entry._replace(by=None), "a finding that was not known")
                return
        if self._policy.was_foretold(memory, condition, latest):
            memory.risk, worse = 1, False
        if starts and alert and alert.hold:
            memory.ready_at = None  # A notice that comes back is judged afresh.
        if level != "alert":
            memory.high_since = None
        elif memory.high_since is None:
            memory.high_since = latest.time

        if not by_rule and (alert is None or (alert.hold and level == "alert")):
            self._consider(subject, condition, latest, entry, worse)
        elif alert is None:
            evidence = self._remember(subject, condition, latest, reasons)
            memory.paged_at = latest.time
            self._alerts.begin(subject, condition, evidence, entry.arrived)
        elif worse or (starts and (by_rule or self._policy.is_past_quiet(memory, latest))):
            reasons = reasons or self._reasons(subject.view, condition)
            evidence = self._remember(subject, condition, latest, reasons)
            if not alert.silenced:
                memory.paged_at = latest.time
                self._alerts.update(alert, subject, evidence)
                note = "it has come back" if starts else "clearly worse than at the last page"
                self._alerts.escalate(alert, entry.arrived, note)
        elif self._recovery.update(subject, condition, latest, measured):
            self._end(subject, alert, latest, entry)

    def _consider(
        self, subject: Subject, condition: Condition, latest: Assessment, entry: Entry, worse: bool
    ) -> None:
        """Raise a model's alert as a page or a notice, or see whether its notice must now page."""
        alert = self._alerts.open.get((subject.name, condition))
        memory = subject.state.memory[condition]
        was_ready = memory.ready_at is not None
        hold = self._policy.unconfirmed(subject, condition, latest)
        if alert and hold:
            return
        if was_ready and not worse:
            # What was no news stays so, unless a risk is left without its treatment.
            hold = self._policy.no_news(subject, condition, latest, alert)
            if hold:
                return
        reasons = self._reasons(subject.view, condition)
        hold = hold or self._policy.groundless(reasons)
        if alert and hold and (was_ready or hold == alert.hold):
            return
        worse = worse and alert is not None
        evidence = self._remember(subject, condition, latest, reasons)
        if not (hold or was_ready):
            memory.ready_at = latest.time
            hold = None if worse else self._policy.no_news(subject, condition, latest, alert)
        if not (hold or subject.state.silence(condition)):
            memory.paged_at = latest.time

        if alert is None:
            self._alerts.begin(subject, condition, evidence, entry.arrived, hold)
        elif hold is None:
            self._alerts.update(alert, subject, evidence)
            note = "clearly worse than at the notice" if worse else ""
            self._alerts.promote(alert, entry.arrived, note)
        elif hold != alert.hold:
            self._alerts.update(alert, subject, evidence)
            self._alerts.hold(alert, hold, entry.arrived)

    def _remember(
        self, subject: Subject, condition: Condition, latest: Assessment, reasons: list[Reason]
    ) -> Evidence:
        """What the alert says now, against which recovery and worsening will be judged."""
        memory = subject.state.memory[condition]
        memory.causes, memory.measured = _channels(reasons), []
        memory.risk = latest.risk(condition) or 0
        return self._evidence(subject, condition, latest, reasons)

    def _end(self, subject: Subject, alert: Alert, latest: Assessment, entry: Entry) -> None:
        """Resolve it as recovered. If it paged, that is remembered for a while."""
        condition, state = alert.condition, subject.state
        memory = state.memory[condition]
        if memory.paged_at is not None:
            in_shadow = condition in self._alerts.shadow
            state.ended[condition] = Ended(latest.time, memory.risk, [*memory.findings], in_shadow)
        calm = _RECOVERED.get(condition, "the risk has stayed low")
        self._alerts.end(subject, condition, entry._replace(by=None), calm)

    def _evidence(
        self,
        subject: Subject,
        condition: Condition,
        at: Assessment,
        reasons: list[Reason],
        view: View | None = None,
    ) -> Evidence:
        view, shadow = view or subject.view, self._alerts.shadow
        return evidence_of(self._pipeline, subject, condition, view, at, reasons, shadow)


def _channels(reasons: list[Reason]) -> list[str]:
    return [reason.channel for reason in reasons if reason.channel]


def _why_groundless(entry: Entry) -> str:
    match entry.event:
        case Void(reason=reason):
            return f"its readings were voided: {reason}"
        case Admission():
            return "its admission was corrected"
        case Reading(withdrawn=withdrawn) if withdrawn:
            return "its readings were withdrawn"
    return "its readings were corrected or completed, and would not have raised it"
