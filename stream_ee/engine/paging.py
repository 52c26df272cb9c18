"""The paging policy: whether a model's alert wakes someone, or is a notice and why.

Every time here is a reading's own, so a replay at any speed gives the same pages. Deterioration
never comes here. docs/paging.md has the policy in words.
"""

from stream_ee.clinical.applied_limits import signs_of_life
from stream_ee.clinical.assessment import Assessment, Reason
from stream_ee.clinical.condition import Condition, in_a_sentence
from stream_ee.clinical.time import in_words
from stream_ee.engine.active_alerts import ActiveAlerts
from stream_ee.engine.alert import Alert, Hold
from stream_ee.engine.rule_state import AlertMemory, Ended, RuleState
from stream_ee.engine.subject import Subject
from stream_ee.engine.worsening import is_worse_than
from stream_ee.events.inputs import Reading
from stream_ee.models.pipeline import Pipeline


class PagingPolicy:
    def __init__(self, pipeline: Pipeline, alerts: ActiveAlerts) -> None:
        self._pipeline, self._alerts = pipeline, alerts
        self._profile, self._paging = pipeline.profile, pipeline.profile.paging
        self._vital_signs = frozenset(signs_of_life(pipeline.profile))

    def note_round(self, state: RuleState, reading: Reading) -> None:
        if not self._vital_signs.isdisjoint(reading.values):
            state.note_round(reading.time)

    def unconfirmed(
        self, subject: Subject, condition: Condition, latest: Assessment
    ) -> Hold | None:
        """A risk must last. A measured fact need not, nor may it wait for a round hours away."""
        state, lasts = subject.state, self._paging.lasts
        since = state.memory[condition].high_since
        has_lasted = since is not None and latest.time - since >= lasts
        is_slow = max(state.round_gap, latest.time - state.round_at) > 2 * lasts
        if has_lasted or is_slow or latest.is_established(condition):
            return None
        return self._treated(subject, condition) or Hold(f"it has not lasted {in_words(lasts)}")

    def groundless(self, reasons: list[Reason]) -> Hold | None:
        """Whoever is woken needs something to look at."""
        findings = [reason for reason in reasons if reason.channel]
        if not self._paging.needs_finding or any(each.is_news for each in findings):
            return None
        return Hold("its findings are old or mild" if findings else "no finding is abnormal")

    def no_news(
        self, subject: Subject, condition: Condition, latest: Assessment, alert: Alert | None
    ) -> Hold | None:
        """Whether people know already. It is not asked of a subject who has got worse."""
        memory = subject.state.memory[condition]
        if alert and alert.state != "raised" and not alert.silenced:
            return Hold("someone has answered its notice")
        if alert and (hold := alert.hold) and memory.ready_at not in (None, latest.time):
            # It does not become news when dialysis pauses, or the alert that covered it eases.
            cover = self._ended(subject, hold.covered_by or "", condition)
            has_eased = cover is not None and cover.time >= (memory.ready_at or 0)
            if has_eased or (hold.is_treated and latest.is_established(condition)):
                return hold
        return (
            self._treated(subject, condition)
            or self._paged_with_another(subject, condition, latest)
            or self._paged_lately(subject, condition, memory)
        )

    def is_past_quiet(self, memory: AlertMemory, latest: Assessment) -> bool:
        """Whether an open alert's last page is so old that the same thing is news again."""
        return memory.paged_at is None or latest.time - memory.paged_at >= self._paging.quiet

    def was_foretold(self, memory: AlertMemory, condition: Condition, latest: Assessment) -> bool:
        """Whether what a recent page warned of has now come true, which is no news."""
        has_come = memory.risk < 1 and latest.is_established(condition)
        return has_come and not self.is_past_quiet(memory, latest)

    def _treated(self, subject: Subject, condition: Condition) -> Hold | None:
        features, index = subject.view.features, self._pipeline.layout.index
        for name in self._paging.treated_by.get(condition, ()):
            if features is not None and features[index[f"given.{name}"]]:
                return Hold(
                    f"it is being treated: {self._profile.channels[name].label}", is_treated=True
                )
        return None

    def _paged_with_another(
        self, subject: Subject, condition: Condition, latest: Assessment
    ) -> Hold | None:
        memory, label = subject.state.memory[condition], self._profile.labels[condition]
        for other, theirs in subject.state.memory.items():
            alert = self._alerts.open.get((subject.name, other))
            if alert is None or theirs.paged_at is None or memory.ready_at is None:
                continue
            was_heard = self._counts(other in self._alerts.shadow, condition) and not alert.silenced
            # A measured fact is never covered by a page that did not name it.
            was_told = label in alert.current.also or not latest.is_established(condition)
            is_recent = max(memory.ready_at - theirs.paged_at, 0) < self._paging.together
            if was_heard and was_told and is_recent:
                return Hold(f"someone was paged for {in_a_sentence(alert.label)}", other)
        return None

    def _paged_lately(
        self, subject: Subject, condition: Condition, memory: AlertMemory
    ) -> Hold | None:
        ended, quiet = self._ended(subject, condition, condition), self._paging.quiet
        if ended is None or memory.ready_at is None or memory.ready_at - ended.time >= quiet:
            return None
        if is_worse_than(memory, ended):
            return None
        return Hold(f"it is back within {in_words(quiet)}, and no worse than at the last page")

    def _ended(self, subject: Subject, other: Condition, condition: Condition) -> Ended | None:
        ended = subject.state.ended.get(other)
        return ended if ended and self._counts(ended.in_shadow, condition) else None

    def _counts(self, in_shadow: bool, condition: Condition) -> bool:
        """Nobody heard a page in shadow, but a silent trial must count pages as if they had."""
        return not in_shadow or condition in self._alerts.shadow
