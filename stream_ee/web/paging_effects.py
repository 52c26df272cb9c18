"""Questions about an action that changes who is paged by more than it seems to."""

from collections.abc import Collection, Iterator

from stream_ee.clinical.condition import default_label, in_a_sentence
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import Millis, iso
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import Reading, Void
from stream_ee.web.access import Session


def about_paging(caller: Session, action: Reading | Void) -> Iterator[str]:
    subject, profile = caller.backend.subject(action.subject), caller.backend.pipeline.profile
    if not (subject and (span := subject.view.span) and (newest := subject.view.time)):
        return
    for channel, if_begun, if_ended in _switches(profile, subject.name):
        since = max(span.first, newest - profile.channels[channel].expires)
        recent = subject.chart.columns.get().between(since, newest)
        before = _by_time(recent.of(profile.index[channel]))
        after = {t: value for t, value in _after(action, channel, before).items() if t >= since}
        if _is_on(before) != _is_on(after):
            yield if_begun if _is_on(after) else if_ended
    if isinstance(action, Void):
        yield from _about_grounds(caller, subject, action)


def about_open_pages(caller: Session, name: str) -> Iterator[str]:
    """Before a discharge. That is the usual answer to `no_data`, so it is left out."""
    for condition in (*caller.backend.pipeline.profile.labels, "uncharted"):
        alert = None if condition in caller.hidden else caller.backend.open_alert(name, condition)
        if alert and alert.tier == "page" and alert.state != "pending" and not alert.silenced:
            label = in_a_sentence(alert.label or default_label(condition))
            state = alert.state if alert.state in ("acknowledged", "snoozed") else "unacknowledged"
            why = f": {'; '.join(alert.current.reasons)}" if alert.current.reasons else ""
            yield f"This ends the open {label} page of {iso(alert.raised)}, which is {state}{why}."


def about_known(caller: Session, name: str, conditions: Collection[str]) -> Iterator[str]:
    """With no findings to cover, a mark on deterioration covers all that are to come."""
    if "deterioration" not in conditions:
        return
    subject = caller.backend.subject(name)
    if not (subject and subject.findings(caller.backend.pipeline)):
        yield f"This stops every deterioration page for {name} in this stay, however ill they get."


def _switches(profile: Profile, name: str) -> Iterator[tuple[str, str, str]]:
    """Each channel that holds back pages, with what to say if it begins and if it ends."""
    if profile.treatment_index("comfort_care") >= 0:
        yield (
            "comfort_care",
            f"This puts {name} on comfort care, so nobody will be paged for them.",
            f"This withdraws comfort care, so {name} will page again, at once for an open alert.",
        )
    for condition, label in profile.labels.items():
        for channel in profile.paging.treated_by.get(condition, ()):
            treatment, alert = profile.channels[channel].label, in_a_sentence(label)
            yield (
                channel,
                f"This counts {treatment} as given, so a new {alert} alert may not page.",
                f"This no longer counts {treatment} as given, so {alert} may page.",
            )


def _after(action: Reading | Void, channel: str, was: dict[Millis, float]) -> dict[Millis, float]:
    if isinstance(action, Void):
        return {time: value for time, value in was.items() if not action.covers(time, [channel])}
    return was | {action.time: action.values[channel]} if channel in action.values else was


def _about_grounds(caller: Session, subject: Subject, void: Void) -> Iterator[str]:
    for condition, memory in subject.state.memory.items():
        alert = caller.backend.open_alert(subject.name, condition)
        if alert and condition not in caller.hidden:
            rests_on = memory.revised.time if memory.revised else alert.onset
            if void.covers(rests_on, memory.causes):
                yield f"The open {in_a_sentence(alert.label)} alert rests on this, and may end."


def _by_time(values: Measurements) -> dict[Millis, float]:
    return dict(zip(values.times.tolist(), values.values.tolist(), strict=True))


def _is_on(values: dict[Millis, float]) -> bool:
    return bool(values) and values[max(values)] > 0
